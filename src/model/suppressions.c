/* The suppression file of docs/suppressions.md: one rule a line, each of one or more terms. */
#include "model/suppressions.h"

#include <fnmatch.h>
#include <string.h>

#define LARGEST_FILE MIB
#define MOST_TERMS 8
#define BLANKS " \t\r"
#define TERM_SEPARATOR " && "

enum key { KEY_FUNCTION, KEY_MODULE, KEY_FILE, KEY_PROCESS, KEY_FINGERPRINT };

static const char *const key_names[] = { "function", "module", "file", "process", "fingerprint" };

struct term {
	enum key key;
	const char *pattern;
};

struct rule {
	struct term terms[MOST_TERMS];
	size_t term_count;
};

struct suppressions {
	char *text; /* the patterns point into it */
	struct rule *rules;
	size_t rule_count;
};

static char *trim(char *text)
{
	size_t length = strlen(text);

	while (length > 0 && strchr(BLANKS, text[length - 1]))
		text[--length] = '\0';
	return text + strspn(text, BLANKS);
}

static int parse_term(char *text, struct term *term, struct error *error)
{
	const char *key = trim(strsep(&text, ":"));
	size_t index = 0;

	while (index < COUNT(key_names) && strcmp(key_names[index], key) != 0)
		index++;
	if (!text || index == COUNT(key_names))
		return error_set(error, -EINVAL,
				 "'%.60s' is not a rule: start with function:, module:, file:, "
				 "process: or fingerprint:",
				 key);
	*term = (struct term){ (enum key)index, trim(text) };
	if (!term->pattern[0])
		return error_set(error, -EINVAL, "%s: needs a pattern after it", key);
	if (term->key == KEY_FINGERPRINT &&
	    (strlen(term->pattern) != 16 || strspn(term->pattern, "0123456789abcdef") != 16))
		return error_set(error, -EINVAL,
				 "'%.60s' is not a fingerprint: copy the 16 digits that follow "
				 "'site' in a report",
				 term->pattern);
	return 0;
}

static int parse_rule(char *line, struct rule *rule, struct error *error)
{
	int result = 0;

	for (char *next; result == 0 && line; line = next) {
		next = strstr(line, TERM_SEPARATOR);
		if (next) {
			*next = '\0';
			next += strlen(TERM_SEPARATOR);
		}
		if (rule->term_count == MOST_TERMS)
			return error_set(error, -EINVAL, "a rule has at most %d terms", MOST_TERMS);
		result = parse_term(line, &rule->terms[rule->term_count++], error);
	}
	return result;
}

int suppressions_parse(const char *name, const char *text, struct suppressions **suppressions,
		       struct error *error)
{
	AUTO(suppressions_free) struct suppressions *parsed = calloc(1, sizeof(*parsed));
	char *rest = parsed ? parsed->text = strdup(text) : NULL;

	if (!rest)
		return error_set(error, -ENOMEM, "%s: out of memory", name);
	if (text_starts_with(rest, "\xef\xbb\xbf"))
		rest += 3;
	for (size_t number = 1; rest; number++) {
		char *line = trim(strsep(&rest, "\n"));
		struct error cause;
		struct rule *rule;

		if (!line[0] || line[0] == '#')
			continue;
		rule = ARRAY_APPEND(parsed->rules, parsed->rule_count);
		if (!rule)
			return error_set(error, -ENOMEM, "%s: out of memory", name);
		if (parse_rule(line, rule, &cause) < 0)
			return error_set(error, -EINVAL, "%s:%zu: %s", name, number, cause.text);
	}
	*suppressions = TAKE(parsed);
	return 0;
}

int suppressions_load(const char *path, struct suppressions **suppressions, struct error *error)
{
	AUTO(free) char *text = NULL;
	int result = file_read(&text, LARGEST_FILE, "%s", path);

	if (result == -EFBIG)
		return error_set(error, result, "%s: a suppression file holds at most 1 MiB", path);
	if (result < 0)
		return error_set(error, result, "cannot read suppressions from %s: %s", path,
				 strerror(-result));
	return suppressions_parse(path, text, suppressions, error);
}

void suppressions_free(struct suppressions *suppressions)
{
	if (!suppressions)
		return;
	free(suppressions->text);
	free(suppressions->rules);
	free(suppressions);
}

/* A name copied from a report matches itself, though it has brackets as in operator new[]. */
static bool matches(const char *pattern, const char *text)
{
	return text && (strcmp(pattern, text) == 0 || fnmatch(pattern, text, 0) == 0);
}

static bool frame_matches(const struct term *term, const struct frame *frame)
{
	if (term->key == KEY_FUNCTION)
		return matches(term->pattern, frame->function);
	if (term->key == KEY_MODULE)
		return matches(term->pattern, frame->module);
	return frame->file && (matches(term->pattern, frame->file) ||
			       matches(term->pattern, basename(frame->file)));
}

/* With no site, only a term about the process can match. */
static bool term_matches(const struct term *term, const struct subject *subject,
			 const struct site *site)
{
	if (term->key == KEY_PROCESS)
		return matches(term->pattern, subject->name) ||
		       matches(term->pattern, subject->comm);
	if (site && term->key == KEY_FINGERPRINT) {
		uint64_t wanted = strtoull(term->pattern, NULL, 16);

		return wanted == site_fingerprint(site) || wanted == site_name_hash(site);
	}
	for (size_t i = 0; site && i < site->frame_count; i++)
		if (frame_matches(term, &site->frames[i]))
			return true;
	return false;
}

bool suppressions_match(const struct suppressions *suppressions, const struct subject *subject,
			const struct site *site)
{
	for (size_t i = 0; i < suppressions->rule_count; i++) {
		const struct rule *rule = &suppressions->rules[i];
		size_t matched = 0;

		while (matched < rule->term_count &&
		       term_matches(&rule->terms[matched], subject, site))
			matched++;
		if (matched == rule->term_count)
			return true;
	}
	return false;
}
