/* The child's side of an investigation; investigation.h gives the protocol. Whatever touches a
 * target's files happens here, where a hang or a crash costs the daemon nothing. */
#include "daemon/daemon.h"
#include "daemon/heaps/child.h"
#include "daemon/launch.h"
#include "judge/traces.h"
#include "target/memory.h"
#include "tracer/trace.h"
#include "tracer/uprobe/features.h"

#include <fcntl.h>
#include <limits.h>
#include <math.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#define FIRST_PERIOD 2.0
#define LONGEST_PERIOD 60.0
#define LEAST_SECONDS 10
#define SITES_KEPT 16
/* The daemon enforces the bound on resident memory. This one catches a runaway between its looks,
 * and leaves room for debug files and stacks, which are mapped and mostly untouched. */
#define ADDRESS_ALLOWANCE (8 * GIB)

struct session {
	struct trace_options options;
	struct trace_rules rules;
	double started_at;
};

/* Takes the message's reference. */
static int say(json_t *message)
{
	AUTO(json_decref) json_t *json = message;

	return stream_finish(stdout, json_write_line(json, stdout));
}

static bool has_learned_enough(const struct finding *finding, bool owners)
{
	const struct site *worst = finding->site_count > 0 ? &finding->sites[0] : NULL;
	double seconds = finding->cost.traced_seconds;

	/* Growth that no site explains is what an owner scan is for, and that comes at the end. */
	if (owners && seconds >= 3 * LEAST_SECONDS)
		return true;
	if (finding->kind == KIND_FRAGMENTATION || finding->kind == KIND_COPY_ON_WRITE ||
	    finding->kind == KIND_LAZY_FREE)
		return seconds >= 2 * LEAST_SECONDS;
	return seconds >= LEAST_SECONDS && finding->explained >= 0.8 &&
	       !(worst && worst->bytes_per_second_error > 0.2 * worst->bytes_per_second);
}

/* Often at first, so that evidence is on disk early; then less so, as each adds less. The probes
 * that every process on the host pays for wait until the allocator has failed to explain it. */
static int on_report(const struct trace_report *traces, bool final, void *context)
{
	struct session *session = context;
	double age = survey_clock() - session->started_at;
	CLEARED(report) struct report report = { 0 };
	int result = judge_traces(traces, &session->rules, &report);

	session->options.report_every = fmin(fmax(age / 8, FIRST_PERIOD), LONGEST_PERIOD);
	result = result
			 ?: say(json_pack("{so sb}", "report", report_to_json(&report), "final",
					  final));
	if (result < 0 || report.finding_count == 0 || age < 2 * FIRST_PERIOD)
		return result;
	session->options.heap_only &= report.findings[0].explained >= 0.5;
	return has_learned_enough(&report.findings[0], session->options.owners);
}

/* From the file's size and both of its ends, which hold its build id and its section headers: the
 * same in every container and after a reboot, and new after an upgrade. */
static uint64_t identify(int fd)
{
	struct stat status = { 0 };
	char bytes[16 * KIB];
	uint64_t hash;

	fstat(fd, &status);
	hash = (uint64_t)status.st_size;
	for (int end = 0; end < 2; end++) {
		off_t from = end ? MAX(0, status.st_size - (off_t)sizeof(bytes)) : 0;
		ssize_t got = pread(fd, bytes, sizeof(bytes), from);

		hash = hash_bytes(hash, bytes, (size_t)MAX(got, 0));
	}
	return hash | 1;
}

/* Tells the daemon which program this is. Returns 1 if it must not be probed. */
static int introduce(pid_t pid, const struct consent *consent, const char *name,
		     struct error *error)
{
	pid_t thread = process_living_thread(pid);
	AUTO(close) int fd = thread < 0 ? thread : file_open(O_RDONLY, "/proc/%d/exe", thread);
	char link[64], path[PATH_MAX] = "";
	AUTO(free) char *clean = NULL;
	uint64_t program;
	bool refused;
	int result;

	if (fd < 0)
		return error_set(error, fd, "cannot open its executable: %s", strerror(-fd));
	program = identify(fd);
	refused = consent_barred_name(consent, program, name) != NULL;
	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	clean = text_clean(readlink(link, path, sizeof(path) - 1) > 0 ? path : "");
	result = say(json_pack("{sI ss sb}", "program", (json_int_t)program, "path", clean,
			       "barred", refused));
	return result < 0 ? result : refused;
}

static int trace_with_allocators(struct session *session, const json_t *allocators,
				 struct error *error)
{
	size_t count = json_array_size(allocators), parsed = 0;
	AUTO(free) struct custom_allocator *customs = calloc(count + 1, sizeof(*customs));
	int result = customs ? 0 : -ENOMEM;

	while (result >= 0 && parsed < count) {
		const char *text = json_string_value(json_array_get(allocators, parsed));

		result = custom_allocator_parse(text ? text : "", &customs[parsed], error);
		parsed += result >= 0;
	}
	session->options.customs = customs;
	session->options.custom_count = parsed;
	if (result >= 0)
		result = trace_run(&session->options, error);
	while (parsed > 0)
		custom_allocator_clear(&customs[--parsed]);
	return result;
}

static int trace(json_t *job, struct error *error)
{
	struct session session = { .options = { .scope.type = SCOPE_PROCESS,
						.report_every = FIRST_PERIOD,
						.unattended = true,
						.heap_only = true,
						.filter.top = SITES_KEPT,
						.on_report = on_report,
						.context = &session },
				   .started_at = survey_clock() };
	struct trace_options *options = &session.options;
	struct consent consent = { 0 };
	json_t *allocators;
	const char *name;
	json_int_t start_ticks;
	int owners, result;

	if (json_unpack(job, "{si sI sF sF sF sb so so ss}", "pid", &options->scope.pid,
			"start_ticks", &start_ticks, "budget", &options->budget, "growth",
			&session.rules.known_growth, "descriptors",
			&session.rules.known_descriptor_growth, "owners", &owners, "allocators",
			&allocators, "barred", &consent.barred, "name", &name) < 0)
		return error_set(error, -EINVAL, "the job cannot be read");
	options->start_ticks = (uint64_t)start_ticks;
	options->owners = owners;
	options->known_to_grow = session.rules.known_growth > 0;
	options->descriptors_grow = session.rules.known_descriptor_growth > 0;
	result = introduce(options->scope.pid, &consent, name, error);
	return result != 0 ? MIN(result, 0) : trace_with_allocators(&session, allocators, error);
}

int daemon_investigate(void)
{
	AUTO(json_decref) json_t *job = isatty(STDIN_FILENO) ? NULL : json_loadf(stdin, 0, NULL);
	struct error error = { "" };
	AUTO(free) char *cause = NULL;
	struct features features;
	json_int_t memory;
	rlim_t most;
	int parent, result;

	if (json_unpack(job, "{si sI}", "parent", &parent, "memory", &memory) < 0 ||
	    prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent) {
		log_line("only 'leakd watch' runs this command; 'leakd trace' is the one for "
			 "people");
		return -EINVAL;
	}
	prctl(PR_SET_NAME, "leakd-probe");
	signal(SIGTTOU, SIG_IGN); /* it logs from outside the terminal's foreground group */
	launch_set_oom_score(getpid(), 1000);
	setrlimit(RLIMIT_CORE,
		  &(struct rlimit){ 0, 0 }); /* it holds copies of its target's stacks */
	/* On top of what is mapped already, which under a sanitizer is terabytes. */
	most = (rlim_t)memory + ADDRESS_ALLOWANCE + process_own_bytes("VmData:");
	setrlimit(RLIMIT_DATA, &(struct rlimit){ most, most });
	result = json_object_get(job, "heap")  ? heap_child_serve(job, &error)
		 : json_object_get(job, "pid") ? trace(job, &error)
					       : features_find(&features, &error);
	if (result >= 0)
		return 0;
	cause = text_clean(error.text[0] ? error.text : strerror(-result));
	say(json_pack("{ss}", "error", cause));
	return result;
}
