/* `leakd pause` and `leakd resume`. */
#include "cli/cli.h"
#include "daemon/daemon.h"
#include "store/store.h"

static int request(const char *given, enum request what, const char *name)
{
	AUTO(free) char *folder = state_folder(given) ?: store_default_folder();
	struct error answer = { "out of memory" };
	int result = folder ? daemon_request(folder, what, name, &answer) : -ENOMEM;

	log_line("%s", answer.text);
	return result < 0 ? EXIT_FAILED : EXIT_DONE;
}

static int run_pause(int argc, char **argv)
{
	const char *folder = NULL;
	const struct option_spec options[] = {
		{ "state-dir", &option_path, &folder, "the daemon's folder (/var/lib/leakd)" },
	};
	const struct usage usage = {
		"[--state-dir DIR]",
		"Has the daemon remove its probes, and returns once they are gone. It goes on "
		"surveying,\n"
		"and probes nothing until 'leakd resume', even if it is restarted.",
		options, COUNT(options)
	};
	int status = options_parse(&usage, argc, argv, NULL);

	return status == OPTIONS_PARSED ? request(folder, REQUEST_PAUSE, NULL) : status;
}

static int run_resume(int argc, char **argv)
{
	const char *folder = NULL, *name = NULL;
	const struct option_spec options[] = {
		{ "allow", &option_text, &name,
		  "instead, allow a program that crashed while probed: a name, path or pattern" },
		{ "state-dir", &option_path, &folder, "the daemon's folder (/var/lib/leakd)" },
	};
	const struct usage usage = { "[--allow NAME] [--state-dir DIR]",
				     "Lets the daemon probe again after 'leakd pause'.", options,
				     COUNT(options) };
	int status = options_parse(&usage, argc, argv, NULL);

	if (status != OPTIONS_PARSED)
		return status;
	return request(folder, name ? REQUEST_ALLOW : REQUEST_RESUME, name);
}

COMMAND(pause, 7, "remove the daemon's probes, until it is resumed", run_pause);
COMMAND(resume, 8, "let the daemon probe again", run_resume);
