/* Finds the scope that a selector means on this host. */
#include "survey/container.h"
#include "survey/name.h"
#include "survey/survey.h"

#include <string.h>

enum { EXAMPLES = 3 };

struct match {
	pid_t pid, parent;
	char *cgroup; /* of the unit, pod or container that was asked for; NULL for a process */
};

struct matches {
	struct match *items;
	size_t count;
};

/* The path down to the first component that holds `text`. */
static char *path_through(const char *path, const char *text)
{
	const char *at = path && text ? strstr(path, text) : NULL;

	return at ? strndup(path, (size_t)(strchrnul(at, '/') - path)) : NULL;
}

static char *cgroup_meant(const struct selector *selector, const struct subject *subject)
{
	struct label uid;

	if (selector->name)
		return selector_fits_container(selector->name, subject)
			       ? path_through(subject->cgroup, subject->container_id)
			       : NULL;
	if (selector->unit)
		return path_through(subject->cgroup, subject->unit);
	if (!subject->cgroup || !container_parse_pod_uid(subject->cgroup, &uid))
		return path_through(subject->cgroup, subject->container_id);
	uid.text[strcspn(uid.text, "-")] = '\0'; /* the drivers differ in what follows */
	return path_through(subject->cgroup, uid.text);
}

static int consider(const struct selector *selector, const struct hierarchy *hierarchy, pid_t pid,
		    struct matches *matches)
{
	struct process_counters process;
	struct subject subject = { 0 };
	int result;

	if (pid <= 0 || pid == getpid() || process_read(pid, &process) < 0)
		return 0;
	result = name_fully(hierarchy, pid, &subject);
	if (result == 0 && selector_fits(selector, &subject))
		result = ARRAY_PUSH(matches->items, matches->count,
				    { pid, process.parent, cgroup_meant(selector, &subject) });
	subject_clear(&subject);
	return result == -ENOMEM ? result : 0;
}

/* Whether an earlier match means the same cgroup, or any match is its parent. */
static bool is_covered(const struct matches *matches, const struct match *match)
{
	for (const struct match *other = matches->items; other < matches->items + matches->count;
	     other++) {
		if (match->cgroup && other < match && other->cgroup &&
		    strcmp(match->cgroup, other->cgroup) == 0)
			return true;
		if (!match->cgroup && other->pid == match->parent)
			return true;
	}
	return false;
}

static int choose(const struct matches *matches, const char *wanted, const struct match **chosen,
		  struct error *error)
{
	struct label examples = { "" };
	size_t distinct = 0;

	for (const struct match *match = matches->items; match < matches->items + matches->count;
	     match++) {

		if (is_covered(matches, match) || ++distinct > EXAMPLES)
			continue;
		*chosen = match;
		examples = format_label("%s%spid %d", examples.text, distinct > 1 ? ", " : "",
					match->pid);
	}
	if (distinct == 0)
		return error_set(error, -ESRCH,
				 "nothing that is running fits %s; check the name, or use -p PID",
				 wanted);
	if (distinct > 1)
		return error_set(
			error, -ENOTUNIQ,
			"%zu unrelated things fit %s (%s%s); narrow it down, or use -p PID",
			distinct, wanted, examples.text, distinct > EXAMPLES ? " and more" : "");
	return 0;
}

static char *describe(const struct selector *selector)
{
	const char *const options[] = { "--name", "--unit", "--pod" };
	const char *const values[] = { selector->name, selector->unit, selector->pod };
	char *text = strdup("");

	for (size_t i = 0; text && i < COUNT(options); i++) {
		AUTO(free) char *before = values[i] ? text : NULL;

		if (before)
			text = text_format("%s%s%s %s", before, *before ? " " : "", options[i],
					   values[i]);
	}
	return text;
}

static void matches_clear(struct matches *matches)
{
	for (size_t i = 0; i < matches->count; i++)
		free(matches->items[i].cgroup);
	free(matches->items);
}

int survey_resolve(const struct selector *selector, struct scope *scope, char **path,
		   struct error *error)
{
	CLEARED(hierarchy) struct hierarchy hierarchy = { 0 };
	CLEARED(matches) struct matches matches = { 0 };
	AUTO(free) char *wanted = describe(selector);
	AUTO(free) pid_t *pids = NULL;
	size_t count = 0;
	const struct match *chosen = NULL;
	int result = wanted ? hierarchy_find(NULL, &hierarchy) : -ENOMEM;

	result = result ?: process_list(SIZE_MAX, &pids, &count);
	for (size_t i = 0; result == 0 && i < count; i++)
		result = consider(selector, &hierarchy, pids[i], &matches);
	if (result < 0)
		return error_set(error, result, "cannot list processes: %s", strerror(-result));
	result = choose(&matches, wanted, &chosen, error);
	if (result < 0 || !chosen)
		return result;
	*path = chosen->cgroup ? hierarchy_directory(&hierarchy, chosen->cgroup) : NULL;
	if (*path)
		*scope = (struct scope){ .type = SCOPE_CGROUP, .path = *path };
	else if (chosen->cgroup)
		return error_set(error, -ENOENT,
				 "the cgroup of %s is out of sight; mount the host's "
				 "/sys/fs/cgroup, or use --tree %d",
				 wanted, chosen->pid);
	else if (matches.count == 1 && selector->name)
		*scope = (struct scope){ .type = SCOPE_PROCESS, .pid = chosen->pid };
	else
		*scope = (struct scope){ .type = SCOPE_TREE, .pid = chosen->pid };
	return 0;
}
