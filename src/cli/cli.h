/* The command line: a table of commands, each with a table of options. */
#pragma once

#include "model/finding.h"

enum exit_status { EXIT_DONE, EXIT_FAILED, EXIT_USAGE, EXIT_LEAK, EXIT_UNDECIDED };

/* A kind of value. `parse` stores it, or returns a negative errno; where it leaves `error` empty,
 * the message is made from `expected`. */
struct option_type {
	const char *placeholder; /* NULL for a flag */
	const char *expected;
	int (*parse)(const char *text, void *value, struct error *error);
	/* `expected` may list the choices, as in "text, json or html". Then the text is kept, or
	 * else its place in the list, as an enum; and `parse`, if there is one, only checks it. */
	enum { NO_CHOICE, CHOICE_AS_TEXT, CHOICE_AS_ENUM } choice;
};

extern const struct option_type option_flag;	     /* bool */
extern const struct option_type option_text;	     /* const char *, not copied */
extern const struct option_type option_path;	     /* const char *, not copied */
extern const struct option_type option_pid;	     /* pid_t */
extern const struct option_type option_count;	     /* uint64_t */
extern const struct option_type option_size;	     /* uint64_t */
extern const struct option_type option_duration;     /* double seconds, above 0 */
extern const struct option_type option_percent;	     /* double share */
extern const struct option_type option_format;	     /* enum format */
extern const struct option_type option_text_or_json; /* enum format */

struct option_spec {
	const char *name;
	const struct option_type *type;
	void *value;
	const char *help;
	char letter;
};

struct usage {
	const char *synopsis; /* what follows "leakd COMMAND" */
	const char *description;
	const struct option_spec *options;
	size_t option_count;
	int most_operands;
	bool operands_are_command; /* options end at the first operand */
};

/* --help=man prints a man page's body, and --help=after:WORD what a shell may offer after WORD. */
#define HELP_AFTER "after:"
#define OPTIONS_PARSED (-1)
/* Parses a command's arguments; argv[0] is its name. Returns OPTIONS_PARSED, with the operands
 * from argv[*first_operand] on; or the status to exit with, having printed help or an error. */
int options_parse(const struct usage *usage, int argc, char **argv, int *first_operand);
/* Sets one option from text, as the command line does. */
int option_set(const struct option_spec *option, const char *text, struct error *error);
struct label option_choice(const struct option_type *type, unsigned place); /* or empty */
/* Prints one line, and returns EXIT_USAGE. */
PRINTF(2, 3) int usage_error(const char *command, const char *format, ...);
#define failure(...) (log_line(__VA_ARGS__), EXIT_FAILED)
int status_of_report(const struct report *report); /* for --fail-on-leak */

/* `given`, or else the state-dir of the default configuration file, as a new string; or NULL. */
char *state_folder(const char *given);

/* A command registers itself with COMMAND, in its own file. Help lists them by `rank`. */
struct command {
	const char *name;
	const char *summary; /* NULL to leave it out of the help */
	int rank;
	int (*run)(int argc, char **argv); /* returns an exit status */
};

#define COMMAND(name, rank, summary, run)                                                          \
	static const struct command command_##name = { #name, summary, rank, run };                \
	__attribute__((used, section("leakd_commands"))) static const struct command               \
		*const command_##name##_entry = &command_##name
