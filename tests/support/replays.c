#include "replays.h"

#include "judge/traces.h"
#include "reports.h"

#define EPOCH 1.7e9

void stage_init(struct stage *stage)
{
	*stage = (struct stage){ .session = { &stage->options, .signals = -1 } };
	trace_evidence_init(&stage->trace);
	stage->trace.heap.seen = true;
	cr_assert(modules_new(&stage->session.modules) == 0 &&
		  stacks_new(&stage->session.stacks) == 0);
	for (enum source source = 0; source <= SOURCE_FAULT; source++)
		cr_assert_eq(ledger_new(0, 70000, source != SOURCE_MALLOC, &stage->ledgers[source]),
			     0);
	for (uint32_t stack = 2; stack <= 5; stack++) {
		AUTO(free) char *name = text_format("site%u", stack);
		location_t location;

		cr_assert_eq(modules_intern_frame(stage->session.modules, &(struct frame){ name },
						  &location),
			     0);
		cr_assert_eq(stacks_intern(stage->session.stacks, &location, 1, true), stack);
	}
}

void stage_clear(struct stage *stage)
{
	for (size_t i = 0; i < COUNT(stage->ledgers); i++)
		ledger_free(stage->ledgers[i]);
	trace_evidence_clear(&stage->trace);
	session_clear(&stage->session);
}

void stage_sample(struct stage *stage, double time, double bytes)
{
	stage->trace.time = EPOCH + time;
	stage->trace.cost.traced_seconds = time;
	cr_assert_eq(trace_evidence_sample(&stage->trace, MEASURE_SIZE, 128 * KIB,
					   (struct sample){ EPOCH + time, bytes }),
		     0);
}

void stage_ramp(struct stage *stage, double seconds, double bytes, double rate)
{
	for (int i = 0; i <= 4 * seconds; i++)
		stage_sample(stage, i / 4.0, bytes + rate * i / 4);
}

static bool go_on(void *context)
{
	(void)context;
	return true;
}

struct finding stage_judge(struct stage *stage)
{
	const struct site_source from = {
		&stage->session, { stage->ledgers[0], stage->ledgers[1], stage->ledgers[2] }, go_on
	};

	cr_assert_eq(sites_gather(&from, &stage->trace), 0);
	return replay_evidence(&stage->trace);
}

struct finding replay_evidence(struct trace_evidence *trace)
{
	AUTO(json_decref)
	json_t *json =
		trace_report_to_json(&(struct trace_report){ .traces = trace, .trace_count = 1 });
	CLEARED(trace_report) struct trace_report read = { 0 };
	CLEARED(report) struct report report = { 0 };
	struct finding finding;

	cr_assert_eq(trace_report_from_json(json, &read, NULL), 0);
	cr_assert_eq(judge_traces(&read, &(struct trace_rules){ 0 }, &report), 0);
	cr_assert_eq(finding_copy(&report.findings[0], &finding), 0);
	return finding;
}

double rate_of(const struct finding *finding, enum role role, const char *function)
{
	double rate = 0;

	for (const struct site *site = finding->sites; site < finding->sites + finding->site_count;
	     site++)
		if (site->role == role &&
		    (!function ||
		     (site->frame_count > 0 && strcmp(site->frames[0].function, function) == 0)))
			rate += site->bytes_per_second;
	return rate;
}
