#include "cli/watch_settings.h"
#include "model/suppressions.h"

#include "daemon/server/server.h"
#include "store/store.h"
#include "tracer/uprobe/plan.h"

#include <string.h>

#define UNUSED __attribute__((unused))
#define MOST_OPTIONS 32
#define MOST_LISTED 1000
#define LEAST_INTERVAL 0.05

static int set_address(const char *text, void *value, struct error *error)
{
	*(const char **)value = text;
	return server_check_address(text, error);
}

static int set_tree(const char *text, void *value, struct error *error)
{
	struct scope *scope = value;

	if (scope->type == SCOPE_CGROUP)
		return error_set(error, -EINVAL, "cgroup is set as well; choose one scope");
	scope->type = SCOPE_TREE;
	return option_pid.parse(text, &scope->pid, error);
}

static int set_cgroup(const char *text, void *value, struct error *error)
{
	struct scope *scope = value;

	if (scope->type == SCOPE_TREE)
		return error_set(error, -EINVAL, "tree is set as well; choose one scope");
	scope->type = SCOPE_CGROUP;
	return option_path.parse(text, &scope->path, error);
}

static int add_listed(const char *text, void *value, struct error *error)
{
	struct texts *list = value;

	if (list->count >= MOST_LISTED)
		return error_set(error, -E2BIG, "it is given more than 1,000 times");
	return text[0] ? texts_add(list, "%s", text) : -EINVAL;
}

static int add_allocator(const char *text, void *value, struct error *error)
{
	struct custom_allocator custom = { 0 };
	int result = custom_allocator_parse(text, &custom, error);

	if (result < 0)
		return result;
	custom_allocator_clear(&custom);
	return add_listed(text, value, error);
}

static int set_interval(const char *text, void *value, struct error *error)
{
	int result = option_duration.parse(text, value, error);

	return result >= 0 && *(double *)value < LEAST_INTERVAL ? -ERANGE : result;
}

static int set_large_size(const char *text, void *value, UNUSED struct error *error)
{
	int result = parse_size(text, value);
	uint64_t size = *(uint64_t *)value;

	return result >= 0 && (size < STORE_LEAST_SIZE || size > 1024 * GIB) ? -ERANGE : result;
}

static const struct option_type mode_type = { "MODE", "survey, probe or scan", NULL,
					      CHOICE_AS_ENUM };
static const struct option_type address_type = { "HOST:PORT", "HOST:PORT", set_address };
static const struct option_type tree_type = { "PID", "a process id", set_tree };
static const struct option_type cgroup_type = { "PATH", "a cgroup's folder", set_cgroup };
static const struct option_type pattern_type = { "PATTERN", "a shell pattern", add_listed };
static const struct option_type allocator_type = { "A,F", "ALLOCATE[:N],FREE[:N]", add_allocator };
static const struct option_type interval_type = {
	"D", "a duration of 50ms or more, such as 500ms, 30s or 10m", set_interval
};
static const struct option_type size_type = { "SIZE", "a size from 1M to 1024G", set_large_size };

/* Settings in the making, and the options that fill them. */
struct draft {
	struct settings *settings;
	const char *config, *suppressions;
	bool check;
	struct option_spec options[MOST_OPTIONS];
	size_t count;
	uint32_t seen; /* the options that the file has set */
};

static void draft_init(struct draft *draft, struct settings *settings)
{
	const struct option_spec options[] = {
		{ "tree", &tree_type, &settings->scope, "watch a process and its descendants" },
		{ "cgroup", &cgroup_type, &settings->scope, "watch a cgroup and all below it" },
		{ "exclude", &pattern_type, &settings->exclusions,
		  "leave out a program, unit, cgroup, container or pod; repeatable" },
		{ "mode", &mode_type, &settings->mode,
		  "survey: counters only; probe: trace suspects; scan (default): and read heaps" },
		{ "budget", &option_percent, &settings->budget,
		  "the share of a core that probes and censuses may take (1)" },
		{ "interval", &interval_type, &settings->interval,
		  "the time between surveys (10s)" },
		{ "min-span", &option_duration, &settings->min_span,
		  "the least history that may be called a leak (10m)" },
		{ "duration", &option_duration, &settings->duration, "stop after this long" },
		{ "report-every", &interval_type, &settings->report_every,
		  "the time between reports on standard output (10m)" },
		{ "format", &option_format, &settings->format,
		  "text, json, html, pprof or folded" },
		{ "log-format", &option_text_or_json, &settings->log_format,
		  "log findings as text or json" },
		{ "listen", &address_type, &settings->listen,
		  "serve metrics and reports over HTTP" },
		{ "listen-token-file", &option_path, &settings->token_file,
		  "a bearer token with which other machines may read the reports" },
		{ "show-command-lines", &option_flag, &settings->show_command_lines,
		  "keep command lines in reports, logs and the store" },
		{ "on-near-limit", &option_text, &settings->near_limit_command,
		  "a shell command to run when a limit is near; it reads the finding as JSON" },
		{ "suppressions", &option_path, &draft->suppressions, "a file of accepted leaks" },
		{ "allocator", &allocator_type, &settings->allocators,
		  "also trace a program's own ALLOCATE[:N],FREE[:N]; repeatable" },
		{ "investigation-memory", &size_type, &settings->investigation_memory,
		  "end an investigation that needs more than this (256M)" },
		{ "state-dir", &option_path, &settings->state_folder,
		  "the store's folder (/var/lib/leakd)" },
		{ "store-size", &size_type, &settings->store_size,
		  "the store's largest size (256M)" },
		{ "retention", &option_duration, &settings->retention,
		  "how long the store keeps what is past (30d)" },
		{ "config", &option_path, &draft->config,
		  "the configuration (" DEFAULT_CONFIG ")" },
		{ "check-config", &option_flag, &draft->check,
		  "print the settings in force, and exit" },
	};

	_Static_assert(COUNT(options) <= MOST_OPTIONS, "one bit of `seen` for each");
	*draft = (struct draft){ settings, .count = COUNT(options) };
	memcpy(draft->options, options, sizeof(options));
	*settings = (struct settings){ .mode = MODE_SCAN,
				       .budget = 0.01,
				       .interval = 10,
				       .min_span = 600,
				       .report_every = 600,
				       .investigation_memory = 256 * MIB,
				       .store_size = STORE_DEFAULT_SIZE,
				       .retention = STORE_DEFAULT_RETENTION };
}

static int parse_flags(struct draft *draft, int argc, char **argv)
{
	const struct usage usage = {
		"[--tree PID | --cgroup PATH] [OPTION...]",
		"Watches the host, or a part of it, for memory that keeps growing, and traces the "
		"suspects\n"
		"to find the code to blame. Each option can also be set in the configuration file.",
		draft->options, draft->count
	};

	return options_parse(&usage, argc, argv, NULL);
}

static const char *keep(struct settings *settings, const char *text)
{
	char *copy = text ? strdup(text) : NULL;

	if (copy && ARRAY_PUSH(settings->strings.items, settings->strings.count, copy) == 0)
		return copy;
	free(copy);
	return NULL;
}

static int set_option(struct draft *draft, const struct option_spec *option, char *value,
		      struct error *error)
{
	bool is_command = option->value == &draft->settings->near_limit_command;
	const char *plain = is_command ? config_plain_command(value) : config_plain_value(value);
	const char *text = keep(draft->settings, plain);

	if (!text)
		return -ENOMEM;
	if ((option->type == &option_path || option->type == &cgroup_type) && text[0] != '/')
		return error_set(error, -EINVAL, "%s: '%.80s' is not valid: expected a path from /",
				 option->name, text);
	return option_set(option, text, error);
}

static int set_from_file(void *context, const char *name, char *value, struct error *error)
{
	struct draft *draft = context;

	for (size_t i = 0; i < draft->count; i++) {
		const struct option_spec *option = &draft->options[i];

		if (strcmp(option->name, name) != 0 || option->value == &draft->config ||
		    option->value == &draft->check)
			continue;
		if (draft->seen & 1U << i)
			return error_set(error, -EINVAL, "%s is set twice; keep one", name);
		if (option->type != &pattern_type && option->type != &allocator_type)
			draft->seen |= 1U << i;
		return set_option(draft, option, value, error);
	}
	return error_set(error, -EINVAL, "unknown setting '%.80s'; 'leakd watch --help' lists them",
			 name);
}

/* `flags` has had the command line alone. */
static int load(const struct draft *flags, int argc, char **argv, struct draft *draft,
		struct error *error)
{
	struct settings *settings = draft->settings;
	AUTO(free) char *folder = store_default_folder();
	int result = 0;

	if (flags->config || access(DEFAULT_CONFIG, F_OK) == 0)
		result = config_read(flags->config ?: DEFAULT_CONFIG, set_from_file, draft, error);
	if (result < 0)
		return result;
	if (flags->settings->scope.type != SCOPE_HOST)
		settings->scope = (struct scope){ SCOPE_HOST };
	if (parse_flags(draft, argc, argv) != OPTIONS_PARSED)
		return error_set(error, -EINVAL,
				 "the flags and the configuration do not fit together");
	if (!settings->state_folder && !(settings->state_folder = keep(settings, folder)))
		return error_set(error, -ENOMEM, "cannot read the settings: out of memory");
	if (draft->suppressions)
		return suppressions_load(draft->suppressions, &settings->suppressions, error);
	return 0;
}

static void print_text(const char *name, const char *text)
{
	AUTO(free) char *clean = text ? text_clean(text) : NULL;
	const char *quote = "";

	if (clean && strpbrk(clean, "#;") && strcmp(name, "on-near-limit") != 0)
		quote = strchr(clean, '"') ? "'" : "\"";
	if (clean)
		printf("%s = %s%s%s\n", name, quote, clean, quote);
}

static void print_option(const struct option_spec *option)
{
	const struct option_type *type = option->type;
	const struct scope *scope = option->value;
	const struct texts *list = option->value;

	if (type == &tree_type && scope->type == SCOPE_TREE)
		printf("tree = %d\n", scope->pid);
	else if (type == &cgroup_type)
		print_text(option->name, scope->path);
	else if (type == &pattern_type || type == &allocator_type)
		for (size_t i = 0; i < list->count; i++)
			print_text(option->name, list->items[i]);
	else if (type->choice)
		print_text(option->name, option_choice(type, *(unsigned *)option->value).text);
	else if (type == &option_flag)
		print_text(option->name, *(bool *)option->value ? "true" : "false");
	else if (type == &option_percent)
		printf("%s = %.10g%%\n", option->name, 100 * *(double *)option->value);
	else if ((type == &option_duration || type == &interval_type) &&
		 *(double *)option->value > 0)
		printf("%s = %.12gs\n", option->name, *(double *)option->value);
	else if (type == &size_type)
		printf("%s = %llu\n", option->name, (unsigned long long)*(uint64_t *)option->value);
	else if (type == &option_path || type == &option_text || type == &address_type)
		print_text(option->name, *(const char **)option->value);
}

int watch_settings_read(int argc, char **argv, struct settings *settings, struct error *error)
{
	CLEARED(settings) struct settings from_flags;
	struct draft flags, draft;
	int status;

	draft_init(&flags, &from_flags);
	draft_init(&draft, settings);
	status = parse_flags(&flags, argc, argv);
	if (status != OPTIONS_PARSED)
		return status;
	if (load(&flags, argc, argv, &draft, error) < 0)
		return EXIT_FAILED;
	if (!draft.check)
		return OPTIONS_PARSED;
	for (size_t i = 0; i < draft.count; i++)
		if (draft.options[i].value != &draft.config &&
		    draft.options[i].value != &draft.check)
			print_option(&draft.options[i]);
	return EXIT_DONE;
}
