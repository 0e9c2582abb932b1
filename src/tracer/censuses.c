#include "tracer/censuses.h"

#include "heap/census.h"

#include <string.h>

/* Of leakd's own budget, which the probes' upkeep draws on too: most of it until a verdict can be
 * reached. */
#define EARLY_SHARE 0.8
#define LATER_SHARE 0.4
#define EARLY_CENSUSES 5
#define INSISTED_BUDGET 0.25 /* of a core */
#define IN_A_TRACE 7	     /* intervals, where they are cheap */
#define LEAST_INTERVAL 2.0
#define LONGEST_FIRST_INTERVAL 30.0
#define USUAL_MEMORY (512 * MIB)
#define ATTEMPTS 2
#define MOST_FINISHED 4 /* targets whose last census is taken whatever it costs */

/* A runtime that is only starting is asked again. */
static bool open_reader(struct program *program)
{
	struct heap_record *record = &program->noted.objects;
	const char *name;
	int result;

	if (program->heap_reader || record->is_unreadable || !runtime_is_managed(program->runtime))
		return program->heap_reader;
	session_stay_alive(program->session, REPORT_PATIENCE);
	record->is_managed = true;
	record->keeps_garbage = runtime_keeps_garbage(program->runtime);
	result = runtime_open_heap(program->runtime, &program->heap_reader, &name,
				   &(struct error){ "" });
	record->is_unreadable = result == -ENOTSUP;
	if (result == 0)
		record->runtime = strdup(program->heap_reader->methods->runtime);
	return result == 0;
}

static void read_signals(struct program *program)
{
	struct heap_reader *reader = program->heap_reader;
	struct heap_signals signals = { 0 };
	double time = session_clock() + program->session->to_wall;

	if (!reader->methods->signals || reader->methods->signals(reader, &signals) < 0)
		return;
	heap_record_note(&program->noted.objects, &signals);
	for (int pool = 0; pool < HEAP_POOL_COUNT; pool++)
		if (signals.pools[pool].live_bytes > 0)
			trace_evidence_sample(
				&program->noted, MEASURE_POOLS + pool, 0,
				(struct sample){ time, (double)signals.pools[pool].live_bytes });
}

static double share_of_core(const struct session *session, const struct heap_record *record)
{
	const struct trace_options *options = session->options;

	if (options->owners || options->budget == 0)
		return fmax(INSISTED_BUDGET, options->budget);
	return options->budget * session_slowness(session) *
	       (record->census_count < EARLY_CENSUSES ? EARLY_SHARE : LATER_SHARE);
}

static double interval_of(const struct program *program)
{
	double planned = program->session->options->duration / IN_A_TRACE;

	return fmax(fmax(LEAST_INTERVAL, fmin(planned, LONGEST_FIRST_INTERVAL)),
		    (session_clock() - program->began_at) / (IN_A_TRACE + 1));
}

static size_t count_readable(const struct targets *targets)
{
	size_t count = 0;

	FOR_EACH_TARGET (target, targets)
		count += target->program && target->program->heap_reader;
	return count;
}

/* A heap past the limits would be past them again, and partial censuses give no rates. */
static void take(struct bursts *bursts, struct program *program)
{
	const struct session *session = bursts->session;
	struct heap_record *record = &program->noted.objects;
	const struct census_options options = {
		.most_memory = session->options->owners ? 0 : USUAL_MEMORY,
		.attempts = ATTEMPTS,
		.pause = bursts_keep_up,
		.context = bursts,
	};
	double began = session_clock(), cpu = session_cpu_seconds();
	CLEARED(census) struct census census;
	struct error error;
	int result = census_take(program->heap_reader, &options, &census, &error);

	cpu = session_cpu_seconds() - cpu;
	bursts->censuses.share = share_of_core(session, record);
	allowance_charge(&bursts->censuses, began, cpu);
	program->census_at = began + fmax(result == 0 ? interval_of(program) : LEAST_INTERVAL / 2,
					  cpu * (double)count_readable(bursts->targets) /
						  bursts->censuses.share);
	if (result == -ENOTSUP || (result == 0 && census.partial))
		program->census_at = INFINITY;
	if (result == -ENOTSUP)
		REMARK(&program->noted.blind_spots, "no_census", error.text);
	if (result == 0 && !(census.partial && record->census_count > 0))
		heap_record_add(record, &census);
}

void censuses_tend(struct bursts *bursts, struct target *target)
{
	struct program *program = target->program;
	double now = session_clock();

	if (!bursts->session->options->censuses || !open_reader(program))
		return;
	read_signals(program);
	/* One that falls near the end is left to the final report. */
	if (now >= program->census_at && allowance_permits(&bursts->censuses, now) &&
	    (bursts->session->end - now > interval_of(program) / 2 ||
	     program->noted.objects.census_count == 0))
		take(bursts, program);
}

void censuses_finish(struct bursts *bursts, struct target *target)
{
	struct program *program = target->program;
	const struct heap_record *record = &program->noted.objects;
	double now = session_clock();

	if (!bursts->session->options->censuses || !open_reader(program) ||
	    isinf(program->census_at))
		return;
	if (record->census_count > 0 &&
	    now + bursts->session->to_wall - record->censuses[record->census_count - 1].time <
		    interval_of(program) / 3)
		return;
	if (count_readable(bursts->targets) <= MOST_FINISHED || now >= program->census_at)
		take(bursts, program);
}
