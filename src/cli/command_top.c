#include "cli/cli.h"
#include "cli/top/top.h"

static int run(int argc, char **argv)
{
	AUTO(free) char *configured = state_folder(NULL);
	struct top_options top = { .usual_folder = configured, .interval = 2, .min_span = 600 };
	const struct option_spec options[] = {
		{ "state-dir", &option_path, &top.folder, "show this daemon's folder" },
		{ "tree", &option_pid, &top.scope.pid, "survey this process and its descendants" },
		{ "cgroup", &option_path, &top.scope.path, "survey this cgroup and all below it" },
		{ "interval", &option_duration, &top.interval, "the time between looks (2s)" },
		{ "min-span", &option_duration, &top.min_span,
		  "the least history that its own survey calls a leak (10m)" },
	};
	const struct usage usage = { "[--state-dir DIR | --tree PID | --cgroup PATH] [OPTION...]",
				     "Shows what grows, fastest first. It reads the daemon's "
				     "findings and stacks; with a\n"
				     "scope, or where no daemon runs, it surveys by itself and "
				     "probes nothing until asked.",
				     options, COUNT(options) };
	int status = options_parse(&usage, argc, argv, NULL);
	struct error error;

	if (status != OPTIONS_PARSED)
		return status;
	if (!!top.folder + !!top.scope.pid + !!top.scope.path > 1)
		return usage_error(argv[0], "give only one of --state-dir, --tree and --cgroup");
	if (top.scope.pid || top.scope.path)
		top.scope.type = top.scope.pid ? SCOPE_TREE : SCOPE_CGROUP;
	return top_run(&top, &error) < 0 ? failure("%s", error.text) : EXIT_DONE;
}

COMMAND(top, 4, "show what grows, live", run);
