#include "cli/cli.h"

#include <signal.h>
#include <string.h>

/* The linker marks both ends of the table that COMMAND fills. */
extern const struct command *const commands[] __asm__("__start_leakd_commands");
extern const struct command *const commands_end[] __asm__("__stop_leakd_commands");

#define LAST_RANK 20

static void list_commands(FILE *out, bool for_shell)
{
	for (int rank = 0; rank <= LAST_RANK; rank++)
		for (const struct command *const *next = commands; next < commands_end; next++)
			if ((*next)->rank == rank && (*next)->summary)
				fprintf(out, for_shell ? "%s\t%s\n" : "  %-8s %s\n", (*next)->name,
					(*next)->summary);
}

static void print_help(FILE *out)
{
	fputs("Usage: leakd COMMAND [OPTION...]\n\n"
	      "Finds what leaks memory, how long it has, and which code is to blame.\n\n",
	      out);
	list_commands(out, false);
	fputs("\n'leakd COMMAND --help' lists a command's options.\n", out);
}

static int run_command(const char *name, int argc, char **argv)
{
	for (const struct command *const *next = commands; next < commands_end; next++)
		if (strcmp((*next)->name, name) == 0)
			return (*next)->run(argc, argv);
	log_line("unknown command '%s'; 'leakd --help' lists the commands", name);
	return EXIT_USAGE;
}

static void ignore_signal(int number)
{
	(void)number;
}

int main(int argc, char **argv)
{
	/* A closed pipe is reported as an error. Unlike SIG_IGN, a handler is not passed on by
	 * exec. */
	signal(SIGPIPE, ignore_signal);
	if (argc < 2) {
		print_help(stderr);
		return EXIT_USAGE;
	}
	if (strcmp(argv[1], "help") == 0 && argc > 2)
		return run_command(argv[2], 2, (char *[]){ argv[2], "--help", NULL });
	if (text_matches(argv[1], "--help|-h|help")) {
		print_help(stdout);
		return EXIT_DONE;
	}
	if (text_starts_with(argv[1], "--help=" HELP_AFTER)) {
		list_commands(stdout, true);
		return EXIT_DONE;
	}
	if (strcmp(argv[1], "--version") == 0) {
		puts("leakd " LEAKD_VERSION);
		return EXIT_DONE;
	}
	return run_command(argv[1], argc - 1, argv + 1);
}
