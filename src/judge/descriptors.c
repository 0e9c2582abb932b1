#include "judge/descriptors.h"

#include "judge/thresholds.h"
#include "model/trace_evidence.h"

#include <string.h>

/* The slab objects behind one descriptor on 64-bit Linux, rounded: a file, and for most a dentry,
 * an inode and the object itself. A pipe's are shared by its two ends. */
static const double kernel_bytes[DESCRIPTOR_TYPES] = {
	[DESCRIPTOR_OTHER] = 512,   [DESCRIPTOR_SOCKET] = 3072, [DESCRIPTOR_PIPE] = 1280,
	[DESCRIPTOR_FILE] = 256,    [DESCRIPTOR_EVENTFD] = 512, [DESCRIPTOR_EPOLL] = 768,
	[DESCRIPTOR_TIMERFD] = 768, [DESCRIPTOR_INOTIFY] = 768, [DESCRIPTOR_PIDFD] = 1024,
};

static double bytes_of(const struct by_type *counts)
{
	double bytes = 0;

	for (int type = 0; type < DESCRIPTOR_TYPES; type++)
		bytes += counts->of[type] * kernel_bytes[type];
	return bytes;
}

double descriptor_bytes(const struct descriptor_look *look)
{
	return bytes_of(&look->open) / MAX(look->count, 1);
}

double descriptors_most_rate(const struct descriptor_ruling *ruling, enum part part)
{
	const double *rates = ruling->figures.opening.of;

	if (part == PART_SOCKETS)
		return rates[DESCRIPTOR_SOCKET] * FULLEST_SOCKET;
	/* Pipes and Unix sockets queue their data in the kernel's own memory. */
	return (rates[DESCRIPTOR_SOCKET] + rates[DESCRIPTOR_PIPE]) * FULLEST_PIPE +
	       KERNEL_ESTIMATE_SLACK * ruling->bytes_per_second;
}

struct trend_rules descriptors_rules(double min_span, const struct descriptor_look *look,
				     double count)
{
	return (struct trend_rules){ min_span, DESCRIPTOR_NOISE,
				     .room = look->limit ? fmax(look->limit - count, 1) : 0,
				     .besides = POOL_DESCRIPTORS };
}

/* Divides `total` as the weights are, leaving out those below a share. False if there are none. */
static bool divide(double total, const struct by_type *weights, double least, struct by_type *parts)
{
	double all = 0, kept = 0;

	for (int type = 0; type < DESCRIPTOR_TYPES; type++)
		all += fmax(weights->of[type], 0);
	for (int type = 0; type < DESCRIPTOR_TYPES; type++)
		kept += parts->of[type] = weights->of[type] > least * all ? weights->of[type] : 0;
	for (int type = 0; kept > 0 && type < DESCRIPTOR_TYPES; type++)
		parts->of[type] *= total / kept;
	return kept > 0;
}

static void find_types(const struct descriptor_evidence *seen, struct descriptors *figures)
{
	const struct by_type *open = &seen->last->open;
	struct by_type gains;

	for (int type = 0; type < DESCRIPTOR_TYPES; type++)
		gains.of[type] = open->of[type] - seen->first->open.of[type];
	if (!divide(figures->count, open, 0, &figures->open))
		figures->open.of[DESCRIPTOR_OTHER] = figures->count;
	if (!divide(figures->per_second, &gains, LEAST_TYPE_SHARE, &figures->opening))
		divide(figures->per_second, &figures->open, LEAST_TYPE_SHARE, &figures->opening);
	for (int type = 0; type < DESCRIPTOR_TYPES; type++)
		figures->open.of[type] = round(figures->open.of[type]);
	figures->estimated_kernel_bytes = (uint64_t)bytes_of(&figures->open);
}

/* A pool is opened at one time, and a connection that follows load is closed before long. Bursts
 * may have been on in only a few moments: where the count has shown the leak, two far apart do. */
static bool keeps_opening(const struct opener *opener, double rate, bool leak_is_shown)
{
	unsigned moments = opener->moments;

	if (moments == 0 || opener->rate < LEAST_OPENER_SHARE * rate)
		return false;
	if (leak_is_shown && opener->seen < THIN_OPENER_SAMPLE * opener->count && opener->estimated)
		return moments >> __builtin_ctz(moments) >> (LEAST_OPENER_MOMENTS - 1);
	return __builtin_popcount(moments) >= LEAST_OPENER_MOMENTS &&
	       moments >> OPENER_MOMENTS / 2 && moments & 3;
}

static double rate_kept(const struct trace_evidence *trace, double rate, bool leak_is_shown)
{
	double kept = 0;

	for (size_t i = 0; trace && i < trace->opener_count; i++)
		if (keeps_opening(&trace->openers[i], rate, leak_is_shown))
			kept += trace->openers[i].rate;
	return kept;
}

/* Scales the openers' rates to the counted one: down always, and up as far as a sample can err. */
static double fit_of(const struct trace_evidence *trace, double rate)
{
	double all = 0, seen = 0;

	for (size_t i = 0; i < trace->opener_count; i++) {
		all += trace->openers[i].rate;
		seen += trace->openers[i].estimated ? trace->openers[i].seen : 0;
	}
	return fmin(rate / all, seen > 0 ? 1 + OPENER_SAMPLING_ERRORS / sqrt(seen) : 1);
}

void descriptors_judge(const struct evidence *evidence, const struct trend *counted,
		       struct descriptor_ruling *ruling)
{
	const struct descriptor_evidence *seen = &evidence->descriptors;
	const struct descriptor_look *look = seen->last;
	double count = seen->counts->last_bytes, began = series_first_time(seen->counts);
	double span = seen->counts->last_time - began,
	       gain = series_gain_since(seen->counts, began);
	bool spent = look->limit > 0 && count >= SPENT_SHARE * look->limit;
	struct trend *trend = &ruling->trend;
	double rate;

	*ruling = (struct descriptor_ruling){ *counted,
					      { .seconds_to_limit = NAN },
					      .seconds_to_limit = NAN };
	if (!trend->growing && seen->known_rate > 0)
		*trend = trend_of_growth(false, began, seen->known_rate);
	/* They have stopped growing only because no more can be opened. */
	if (spent && !trend->growing && gain >= LARGE_SHARE * count)
		*trend = trend_of_growth(true, began, gain / span);
	if (!trend->growing && !spent)
		return;
	rate = trend->growing ? trend->bytes_per_second : 0;
	ruling->turns_over = look->closed > DESCRIPTOR_NOISE &&
			     look->closed > MOST_SHARE * rate * (look->since - trend->started_at);
	if (ruling->turns_over)
		trend->verdict = VERDICT_UNDECIDED;
	if (trend->steady && gain >= POOL_DESCRIPTORS &&
	    rate_kept(evidence->trace, rate, false) >= CONFIRMING_SHARE * rate)
		trend->verdict = VERDICT_LEAK;
	ruling->figures = (struct descriptors){ trend->verdict == VERDICT_LEAK, (uint32_t)count,
						look->limit, rate, NAN };
	if (look->limit > 0 && rate > 0)
		ruling->figures.seconds_to_limit = fmax(look->limit - count, 0) / rate;
	find_types(seen, &ruling->figures);
	ruling->bytes_per_second = bytes_of(&ruling->figures.opening);
}

static int rank(const struct trend *trend)
{
	return trend->verdict == VERDICT_LEAK
		       ? 2
		       : trend->verdict == VERDICT_UNDECIDED && trend->growing;
}

void descriptors_weigh(struct descriptor_ruling *ruling, const struct ruling *memory, double room)
{
	ruling->leads = rank(&ruling->trend) > rank(&memory->trend);
	ruling->memory_rate = rank(&memory->trend) ? memory->trend.bytes_per_second : 0;
	ruling->seconds_to_limit = memory->seconds_to_limit;
	if (ruling->leads && isfinite(room))
		ruling->seconds_to_limit = room / (ruling->bytes_per_second + ruling->memory_rate);
	if (ruling->leads || ruling->figures.leaks)
		ruling->seconds_to_limit =
			fmin(ruling->seconds_to_limit, ruling->figures.seconds_to_limit);
}

static int add_sites(const struct descriptor_ruling *ruling, const struct evidence *evidence,
		     struct finding *finding)
{
	const struct trace_evidence *trace = evidence->trace;
	double rate = ruling->figures.per_second, fit = fit_of(trace, rate);
	/* Where a longer history knows of the growth, it has the last word on the blame. */
	bool blames = ruling->figures.leaks || evidence->descriptors.known_rate > 0;

	for (size_t i = 0; i < trace->opener_count; i++) {
		const struct opener *opener = &trace->openers[i];
		bool keeps = keeps_opening(opener, rate, blames);
		struct site *site;

		if (opener->rate < LEAST_OPENER_SHARE * rate || opener->type >= DESCRIPTOR_TYPES)
			continue;
		site = ARRAY_APPEND(finding->sites, finding->site_count);
		if (!site || site_copy(&opener->site, site) < 0 ||
		    !(site->descriptor_type = strdup(descriptor_type_name(opener->type))))
			return -ENOMEM;
		site->source = SOURCE_DESCRIPTOR;
		site->role = keeps && blames ? ROLE_LEAK : ROLE_HINT;
		site->estimated = opener->estimated;
		site->count = (uint64_t)round(fmin(opener->count, ruling->figures.count));
		site->count_per_second = fmin(opener->rate * fit, rate);
		site->bytes = site->count * (uint64_t)kernel_bytes[opener->type];
		site->bytes_per_second = site->count_per_second * kernel_bytes[opener->type];
		site->oldest_seconds = opener->oldest;
	}
	if (ruling->leads)
		finding->explained =
			blames ? fmin(1, fit * rate_kept(trace, rate, true) / rate) : NAN;
	finding_sort_sites(finding);
	return 0;
}

/* Its chart is of the kernel's memory, as its rate is. */
static int lead(const struct descriptor_ruling *ruling, const struct evidence *evidence,
		struct finding *finding)
{
	const struct series *counts = evidence->descriptors.counts;
	const struct descriptors *figures = &ruling->figures;
	struct ruling own = { ruling->trend, KIND_DESCRIPTORS, NAN };
	int result;

	own.trend.bytes_per_second = ruling->bytes_per_second;
	finding->seconds_needed = finding->levelled_off_at = NAN;
	finding->heap.leads = finding->heap.meets_limit = false;
	finding->span_seconds = counts->last_time - series_first_time(counts);
	remarks_clear(&finding->advice);
	free(TAKE(finding->history));
	finding->history_count = 0;
	result = ruling_chart(counts, evidence->to_wall, finding);
	for (size_t i = 0; i < finding->history_count; i++)
		finding->history[i].bytes *=
			(double)figures->estimated_kernel_bytes / figures->count;
	if (result == 0 && ruling->memory_rate > 0)
		result = REMARK(&finding->notes, "memory_grows_too", ruling->memory_rate);
	return result ?: ruling_write(&own, evidence, finding);
}

int descriptors_write(const struct descriptor_ruling *ruling, const struct evidence *evidence,
		      struct finding *finding)
{
	int result = ruling->leads ? lead(ruling, evidence, finding) : 0;

	finding->descriptors = ruling->figures;
	if (result < 0 || !descriptors_grow(ruling))
		return result;
	if (finding->subject.ended)
		finding->descriptors.seconds_to_limit = NAN;
	else
		finding->seconds_to_limit = ruling->seconds_to_limit;
	if (finding->seconds_to_limit == ruling->figures.seconds_to_limit) {
		free(TAKE_AND_SET(finding->limit_name, strdup(DESCRIPTOR_LIMIT_NAME)));
		finding->limit_bytes = finding->limit_used_bytes = 0;
		finding->heap.meets_limit = false;
		remarks_remove(&finding->notes, "kubelet_evicts");
		remarks_remove(&finding->notes, "limit_is_shared");
	}
	if (ruling->turns_over && !ruling->figures.leaks)
		result = REMARK(&finding->notes, "descriptors_turn_over");
	return result < 0 || !evidence->trace ? result : add_sites(ruling, evidence, finding);
}
