#include "cli/watch_settings.h"

struct command_line {
	int argc;
	char **argv;
};

static int reload(void *context, struct settings *settings, struct error *error)
{
	const struct command_line *line = context;

	return watch_settings_read(line->argc, line->argv, settings, error) == OPTIONS_PARSED
		       ? 0
		       : -EINVAL;
}

static int run_watch(int argc, char **argv)
{
	const struct settings_source source = { reload, &(struct command_line){ argc, argv } };
	CLEARED(settings) struct settings settings = { 0 };
	struct error error;
	int status = watch_settings_read(argc, argv, &settings, &error);

	if (status != OPTIONS_PARSED)
		return status == EXIT_FAILED ? failure("%s", error.text) : status;
	return daemon_run(&settings, &source) < 0 ? EXIT_FAILED : EXIT_DONE;
}

static int run_investigate(int argc, char **argv)
{
	(void)argc, (void)argv;
	return daemon_investigate() < 0 ? EXIT_FAILED : EXIT_DONE;
}

COMMAND(watch, 2, "watch a host, and trace whatever keeps growing", run_watch);
COMMAND(investigate, 2, NULL, run_investigate);
