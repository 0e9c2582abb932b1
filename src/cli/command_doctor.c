/* leakd doctor: what this kernel and these privileges allow, and what to change. */
#include "cli/cli.h"
#include "output/report.h"
#include "tracer/uprobe/features.h"

#include <jansson.h>
#include <sys/utsname.h>

struct diagnosis {
	struct utsname system;
	struct features features;
	struct error error; /* empty if leakd can trace */
};

/* How an ordinary process would be probed, or NULL. */
static const char *usual_method(const struct features *features)
{
	const bool works[] = {
		[UPROBE_SESSION] = features->sessions,
		[UPROBE_MULTI] = features->uprobe_multi,
		[UPROBE_TRACEFS] = features->tracefs,
		[UPROBE_PERF] = features->perf_uprobes,
	};

	for (size_t i = 0; i < COUNT(works); i++)
		if (works[i])
			return uprobe_method_name((enum uprobe_method)i);
	return NULL;
}

static void print_answer(const struct diagnosis *diagnosis)
{
	const char *method = usual_method(&diagnosis->features);

	if (diagnosis->error.text[0])
		printf("NOT READY  %s\n", diagnosis->error.text);
	else if (!method)
		puts("LIMITED  no uprobes can be attached, so leakd sees mappings but not malloc");
	else
		printf("READY  leakd can trace here, and attaches its probes with %s\n", method);
}

static int print_text(const struct diagnosis *diagnosis)
{
	struct feature_status status;

	print_answer(diagnosis);
	printf("\nLinux %s on %s\n", diagnosis->system.release, diagnosis->system.machine);
	for (size_t i = 0; features_describe(&diagnosis->features, i, &status); i++) {
		const char *missing = status.known ? "no" : "?";

		printf("  %-4s %-14s %s\n", status.available ? "yes" : missing, status.name,
		       status.purpose);
		if (status.remedy)
			printf("%22s→ %s\n", "", status.remedy);
	}
	if (!diagnosis->features.privileges)
		puts("\nIt takes privileges to try those marked ?.");
	return 0;
}

static int print_json(const struct diagnosis *diagnosis)
{
	const char *problem = diagnosis->error.text[0] ? diagnosis->error.text : NULL;
	json_t *features = json_object();
	json_auto_t *root = NULL;
	struct feature_status status;

	for (size_t i = 0; features_describe(&diagnosis->features, i, &status); i++)
		json_object_set_new(
			features, status.name,
			json_pack("{s:o, s:b, s:s, s:s*}", "available",
				  status.known ? json_boolean(status.available) : json_null(),
				  "required", status.required, "purpose", status.purpose, "remedy",
				  status.remedy));
	root = json_pack("{s:i, s:s, s:s, s:b, s:s*, s:s*, s:o}", "schema", 1, "kernel",
			 diagnosis->system.release, "machine", diagnosis->system.machine, "ready",
			 !problem, "problem", problem, "uprobe_method",
			 usual_method(&diagnosis->features), "features", features);
	return json_write_line(root, stdout);
}

static int run(int argc, char **argv)
{
	enum format format = FORMAT_TEXT;
	const struct option_spec options[] = {
		{ "format", &option_text_or_json, &format, "text (the default) or json" },
	};
	const struct usage usage = { "[--format F]",
				     "Tries each kernel feature that leakd uses, and says what to "
				     "change. Exits with 1 if leakd cannot trace.",
				     options, COUNT(options) };
	struct diagnosis diagnosis = {};
	int first_operand, result = options_parse(&usage, argc, argv, &first_operand);

	if (result != OPTIONS_PARSED)
		return result;
	uname(&diagnosis.system);
	if (features_find(&diagnosis.features, &diagnosis.error) == -EINVAL) {
		log_line("%s", diagnosis.error.text);
		return EXIT_USAGE;
	}
	result = format == FORMAT_JSON ? print_json(&diagnosis) : print_text(&diagnosis);
	if (stream_finish(stdout, result) < 0)
		return failure("cannot write to standard output: check where it leads");
	return diagnosis.error.text[0] ? EXIT_FAILED : EXIT_DONE;
}

COMMAND(doctor, 10, "show what this kernel and these privileges allow", run);
