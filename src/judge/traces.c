#include "judge/traces.h"

#include "judge/judge.h"
#include "judge/thresholds.h"

static const struct size_record *record_of(const struct trace_evidence *trace, enum measure measure)
{
	static const struct size_record none;

	for (size_t i = 0; i < trace->size_count; i++)
		if (trace->sizes[i].measure == measure)
			return &trace->sizes[i];
	return &none;
}

/* NULL when out of memory. */
static struct series *series_of(const struct size_record *record)
{
	AUTO(series_free) struct series *series = NULL;
	int result = series_new(&series);

	for (size_t i = 0; result != -ENOMEM && i < record->count; i++)
		result = series_add(series, record->samples[i].time, record->samples[i].bytes);
	return result == -ENOMEM ? NULL : TAKE(series);
}

/* Judges `evidence` with the sizes of one measure. */
static int judge_measure(const struct trace_evidence *trace, enum measure measure,
			 struct evidence evidence, struct finding *finding)
{
	const struct size_record *record = record_of(trace, measure);
	AUTO(series_free) struct series *sizes = series_of(record);
	struct series *pools[HEAP_POOL_COUNT] = { NULL };
	int result;

	for (int pool = 0; evidence.heap && pool < HEAP_POOL_COUNT; pool++)
		evidence.pools[pool] = pools[pool] =
			series_of(record_of(trace, MEASURE_POOLS + pool));
	evidence.subject = &trace->subject;
	evidence.min_span = TRACE_MIN_SPAN;
	evidence.sizes = sizes;
	evidence.noise_bytes = record->noise;
	result = sizes ? judge(&evidence, finding) : -ENOMEM;
	for (int pool = 0; pool < HEAP_POOL_COUNT; pool++)
		series_free(pools[pool]);
	return result;
}

static bool is_undecided(const struct trace_evidence *trace, enum measure measure)
{
	CLEARED(finding) struct finding trial;

	finding_init(&trial);
	return judge_measure(trace, measure, (struct evidence){ 0 }, &trial) < 0 ||
	       trial.verdict == VERDICT_UNDECIDED;
}

/* The rate at which a measure climbs, by its curve alone; 0 if it does not. */
static double climb_of(const struct trace_evidence *trace, enum measure measure)
{
	CLEARED(finding) struct finding trial;

	finding_init(&trial);
	if (record_of(trace, measure)->count == 0 ||
	    judge_measure(trace, measure, (struct evidence){ 0 }, &trial) < 0)
		return 0;
	return trial.verdict == VERDICT_LEAK || trial.growing ? trial.growth_bytes_per_second : 0;
}

/* Whether ever more processes account for their family's growth. */
static bool piles_up(const struct trace_evidence *trace)
{
	const struct size_record *family = record_of(trace, MEASURE_FAMILY);
	const struct size_record *number = record_of(trace, MEASURE_POPULATION);
	double rate = climb_of(trace, MEASURE_FAMILY), gained;
	size_t count = number->count;
	struct line late;

	if (!(rate > 0) || count < 2 || climb_of(trace, MEASURE_SIZE) > MOST_SHARE * rate)
		return false;
	gained = number->samples[count - 1].bytes - number->samples[0].bytes;
	late = line_fit(number->samples + count / 2, count - count / 2);
	return gained >= LEAST_NEWCOMERS && late.slope > 2 * late.slope_error &&
	       late.slope * family->samples[family->count - 1].bytes /
			       number->samples[count - 1].bytes >
		       LARGE_SHARE * rate;
}

/* Where processes are costly to list, there are at first too few counts to show a climb. */
static bool may_pile_up(const struct trace_evidence *trace)
{
	const struct size_record *number = record_of(trace, MEASURE_POPULATION);
	size_t last = number->count - 1;

	return number->count >= 2 &&
	       number->samples[last].bytes - number->samples[last / 2].bytes >= LEAST_NEWCOMERS &&
	       is_undecided(trace, MEASURE_FAMILY);
}

/* A cache of the kernel's that grows faster must not hide a leak. */
static enum measure worst_measure(const struct trace_evidence *trace)
{
	double counted;

	if (trace->subject.type == SUBJECT_PROCESS)
		return piles_up(trace) ? MEASURE_FAMILY : MEASURE_SIZE;
	counted = climb_of(trace, MEASURE_SIZE);
	if (climb_of(trace, MEASURE_REMAINDER) > REMAINDER_MARGIN * counted)
		return MEASURE_REMAINDER;
	return counted == 0 && climb_of(trace, MEASURE_RECLAIMABLE) > 0 ? MEASURE_RECLAIMABLE
									: MEASURE_SIZE;
}

static int judge_trace(const struct trace_evidence *trace, const struct trace_rules *rules,
		       struct finding *finding)
{
	const struct size_record *number = record_of(trace, MEASURE_POPULATION);
	const struct size_record *counted = record_of(trace, MEASURE_DESCRIPTORS);
	AUTO(series_free) struct series *counts = counted->count ? series_of(counted) : NULL;
	enum measure measure = worst_measure(trace);
	bool detailed = measure == MEASURE_SIZE && trace->first_detail.time > 0 &&
			trace->last_detail.time > 0;
	const struct evidence evidence = {
		.reclaimable = measure == MEASURE_RECLAIMABLE,
		.piling = measure == MEASURE_FAMILY,
		.may_pile = measure == MEASURE_SIZE && may_pile_up(trace),
		.known_growth = rules->known_growth,
		.limit = trace->limit,
		.first_detail = detailed ? &trace->first_detail : NULL,
		.last_detail = detailed ? &trace->last_detail : NULL,
		.trace = trace,
		.heap = measure == MEASURE_SIZE && trace->objects.is_managed ? &trace->objects
									     : NULL,
		.descriptors = { counts, &trace->first_look, &trace->last_look,
				 rules->known_descriptor_growth },
		.suppressions = rules->suppressions,
	};
	int result = judge_measure(trace, measure, evidence, finding);

	finding_keep_top(finding, rules->top);
	if (result < 0 || !(evidence.piling || evidence.may_pile))
		return result;
	return REMARK(&finding->notes, evidence.piling ? "family_piles_up" : "family_may_pile_up",
		      number->samples[0].bytes, number->samples[number->count - 1].bytes);
}

int judge_traces(const struct trace_report *traces, const struct trace_rules *rules,
		 struct report *report)
{
	int result;

	*report = (struct report){ .time = traces->time,
				   .lost_events = traces->lost_events,
				   .table_overflows = traces->table_overflows,
				   .subjects = traces->subjects };
	result = remarks_add_all(&report->notes, &traces->notes);
	for (size_t i = 0; result == 0 && i < traces->trace_count; i++) {
		struct finding *finding = report_add_finding(report);

		if (!finding)
			return -ENOMEM;
		result = judge_trace(&traces->traces[i], rules, finding);
		/* The process has a later program, which has a finding of its own. */
		if (traces->traces[i].replaced && finding->verdict != VERDICT_LEAK)
			finding_clear(&report->findings[--report->finding_count]);
		else
			report->undecided += finding->verdict == VERDICT_UNDECIDED;
	}
	report_sort_findings(report);
	return result;
}
