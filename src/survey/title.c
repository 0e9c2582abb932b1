/* Arguments may hold secrets and names go into metrics, so where a word may be an argument it is
 * left out. */
#include "survey/title.h"

#include <ctype.h>
#include <string.h>

enum { MOST_WORDS = 64, TITLE_WORDS = 4, LONGEST_NAME = 80, COMM_LENGTH = 15 };

/* Lists of options are as text_matches() takes them. */
static const struct interpreter {
	const char *name;
	const char *inline_letters; /* short options that put code, not a script, on the line */
	const char *naming;	    /* options whose value is the name */
	const char *valued;	    /* options whose value is the next word */
	const char *plain;	    /* long options known to take no value */
} interpreters[] = {
	{ "python", "c", "-m", "-W|-X|--check-hash-based-pycs", "" },
	{ "pypy", "c", "-m", "-W|-X|--jit", "" },
	{ "node", "ep", "", "-r|--require|--import|--loader|--title|--env-file", "" },
	{ "nodejs", "ep", "", "-r|--require|--import|--loader|--title|--env-file", "" },
	{ "java", "", "-jar|-m|--module",
	  "-cp|-classpath|--class-path|-p|--module-path|"
	  "--add-modules|--add-opens|--add-exports|--add-reads",
	  "--enable-preview" },
	{ "ruby", "e", "", "-I|-r|-C|-E", "--yjit|--jit" },
	{ "perl", "eE", "", "-I", "" },
	{ "php", "rS", "-f", "-c|-d", "" },
	{ "lua", "e", "", "-l", "" },
	{ "dotnet", "", "", "", "" },
	{ "sh", "cs", "", "-o", "" },
	{ "dash", "cs", "", "-o", "" },
	{ "bash", "cs", "", "-o|-O|--rcfile|--init-file", "--login|--norc|--noprofile|--posix" },
};

struct words {
	const char *items[MOST_WORDS];
	size_t count;
	bool retitled; /* one string with spaces, as a program that sets its title leaves it */
};

static const char *base_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash && slash[1] ? slash + 1 : path;
}

static const struct interpreter *interpreter_of(const char *program)
{
	for (size_t i = 0; i < COUNT(interpreters); i++) {
		const char *version = program + strlen(interpreters[i].name);

		if (text_starts_with(program, interpreters[i].name) &&
		    version[strspn(version, "0123456789.")] == '\0')
			return &interpreters[i];
	}
	return NULL;
}

static bool is_plain(const char *word)
{
	for (const char *at = word; *at; at++)
		if (!isalnum((unsigned char)*at) && !strchr("_.[]-", *at))
			return false;
	return isalpha((unsigned char)word[0]) || word[0] == '[';
}

static bool ends_the_search(const struct interpreter *interpreter, const char *option)
{
	if (text_matches(option, "-|--eval|--eval=*|--print|--print=*"))
		return true;
	/* Short options may be bundled, as in -uc, up to the first that takes a value. */
	for (const char *letter = option + 1; isalpha((unsigned char)*letter); letter++) {
		if (strchr(interpreter->inline_letters, *letter))
			return true;
		if (strchr("IMWXdmr", *letter))
			break;
	}
	return false;
}

/* The index of the word that names the script, or 0. */
static size_t find_script(const struct interpreter *interpreter, const struct words *words)
{
	bool may_be_value = false;

	for (size_t i = 1; i < words->count; i++) {
		const char *word = words->items[i];

		/* After an unknown long option, only what looks like a file is taken for one. */
		if (word[0] != '-')
			return !may_be_value || (strchr(word, '.') && !strpbrk(word, ":=@")) ? i
											     : 0;
		if (text_matches(word, interpreter->naming))
			return i + 1 < words->count ? i + 1 : 0;
		may_be_value = false;
		if (text_matches(word, interpreter->valued))
			i++;
		else if (ends_the_search(interpreter, word))
			return 0;
		else if (word[1] == '-' && word[2] && !strchr(word, '='))
			may_be_value = !text_matches(word, interpreter->plain);
	}
	return 0;
}

/* A word, and up to `more` plain words that follow it. */
static char *join(const struct words *words, size_t first, size_t more)
{
	char name[LONGEST_NAME + 1];
	size_t length = (size_t)snprintf(name, sizeof(name), "%s", base_name(words->items[first]));

	for (size_t i = first + 1; i <= first + more && i < words->count; i++) {
		if (length >= LONGEST_NAME || !is_plain(words->items[i]))
			break;
		length += (size_t)snprintf(name + length, sizeof(name) - length, " %s",
					   words->items[i]);
	}
	if (text_ends_with(name, ":"))
		name[strlen(name) - 1] = '\0';
	return strdup(name);
}

static void split(char *text, size_t size, const char *comm, struct words *words)
{
	size_t first = strlen(text);

	while (size > first && (text[size - 1] == '\0' || text[size - 1] == ' '))
		size--;
	/* A lone path may have spaces in it. */
	words->retitled = size == first && strchr(text, ' ') &&
			  !(text[0] == '/' && strncmp(base_name(text), comm, COMM_LENGTH) == 0);
	for (size_t i = 0; words->retitled && i < size; i++)
		if (text[i] == ' ')
			text[i] = '\0';
	for (size_t at = 0; at < size && words->count < MOST_WORDS; at += strlen(text + at) + 1)
		if (text[at])
			words->items[words->count++] = text + at;
}

char *title_from(const char *arguments, size_t size, const char *comm)
{
	AUTO(free) char *text = calloc(1, size + 1);
	const struct interpreter *interpreter;
	struct words words = { 0 };
	const char *program;
	size_t script;

	if (!text)
		return NULL;
	split(memcpy(text, arguments, size), size, comm, &words);
	if (words.count == 0)
		return strdup(comm);
	program = base_name(words.items[0]);
	interpreter = interpreter_of(program);
	script = interpreter ? find_script(interpreter, &words) : 0;
	/* Whatever the options seemed to say, a word with these in it is code and not a file. */
	if (script > 0 && script < words.count && !strpbrk(words.items[script], "\n;='\"{|<>") &&
	    !strchr(base_name(words.items[script]), ' '))
		return join(&words, script, words.retitled && words.count == script + 2);
	if (words.retitled && text_ends_with(program, ":"))
		return join(&words, 0, TITLE_WORDS - 1);
	/* Its program has a path, and it has given itself another name. */
	if (program[0] == '-' || (program != words.items[0] && !text_starts_with(program, comm)))
		return strdup(comm);
	return join(&words, 0, 0);
}
