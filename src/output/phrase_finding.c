/* The words for a subject, its verdict and a whole report. */
#include "model/trace_evidence.h"
#include "output/heap/phrases.h"
#include "output/phrase.h"
#include "output/words/words.h"

#include <math.h>
#include <string.h>

#define A_YEAR (365 * 86400.0)
#define CURRENT_SECONDS 60 /* younger evidence needs no word on its age */
#define MOST_NAMED 3

static const char *separator(const struct phrase *phrase, const char *between)
{
	return phrase->text[0] ? between : "";
}

const char *phrase_verdict(const struct finding *finding)
{
	if (finding->heap.unjudged)
		return "heap";
	return finding->growing ? "growing" : verdict_name(finding->verdict);
}

struct label phrase_age(const struct finding *finding)
{
	if (finding->age_seconds >= CURRENT_SECONDS && !finding->subject.ended)
		return format_label("%s ago", format_duration(finding->age_seconds).text);
	return (struct label){ "" };
}

const char *phrase_name(const struct subject *subject)
{
	const char *const names[] = { subject->name, subject->comm, subject->unit,
				      subject->container, subject->cgroup };

	for (size_t i = 0; i < COUNT(names); i++)
		if (names[i] && names[i][0])
			return names[i];
	return subject_type_name(subject->type);
}

static void add_detail(struct phrase *phrase, const struct subject *subject, const char *what,
		       const char *value)
{
	if (value && strcmp(value, phrase_name(subject)) != 0)
		phrase_add(phrase, "%s%s%s", separator(phrase, ", "), what, value);
}

struct phrase phrase_details(const struct subject *subject)
{
	struct phrase phrase = { "" };

	if (subject->pid)
		phrase_add(&phrase, "pid %d", subject->pid);
	if (subject->inner_pid)
		phrase_add(&phrase, ", %d in its namespace", subject->inner_pid);
	if (subject->host_pid)
		phrase_add(&phrase, ", %d on the host", subject->host_pid);
	if (subject->type == SUBJECT_CGROUP || subject->type == SUBJECT_HOST)
		add_detail(&phrase, subject, "", subject_type_name(subject->type));
	if (subject->pod)
		phrase_add(&phrase, "%spod %s%s%s", separator(&phrase, ", "),
			   subject->pod_namespace ? subject->pod_namespace : "",
			   subject->pod_namespace ? "/" : "", subject->pod);
	if (subject->container)
		phrase_add(&phrase, "%scontainer %s", separator(&phrase, ", "), subject->container);
	else if (subject->container_id)
		add_detail(&phrase, subject, "container ",
			   phrase_fit(subject->container_id, 13).text);
	else if (subject->unit)
		add_detail(&phrase, subject, "unit ", subject->unit);
	else if (subject->type == SUBJECT_CGROUP && !subject->pod)
		add_detail(&phrase, subject, "", subject->cgroup);
	return phrase;
}

struct phrase phrase_subject(const struct subject *subject)
{
	struct phrase phrase = phrase_fit(phrase_name(subject), 100);
	struct phrase details = phrase_details(subject);

	if (details.text[0])
		phrase_add(&phrase, " (%s)", details.text);
	return phrase;
}

static const char *what_grows(enum kind kind)
{
	static const char *const nouns[] = {
		[KIND_UNKNOWN] = "memory",
		[KIND_HEAP] = "heap",
		[KIND_MAPPING] = "mapped memory",
		[KIND_THREAD_STACKS] = "thread stack memory",
		[KIND_FRAGMENTATION] = "fragmented heap",
		[KIND_COPY_ON_WRITE] = "copy-on-write memory",
		[KIND_LAZY_FREE] = "lazily freed memory",
		[KIND_PAGE_CACHE] = "page cache",
		[KIND_SHARED_MEMORY] = "shared memory",
		[KIND_KERNEL_SLAB] = "kernel slab memory",
		[KIND_SOCKET_BUFFERS] = "socket buffer memory",
		[KIND_PROCESSES] = "memory of ever more processes",
		[KIND_DESCRIPTORS] = "descriptors' kernel memory",
	};

	return nouns[kind];
}

/* NULL unless a scan at its exit decided it. */
static const struct counter *lost_at_exit(const struct finding *finding)
{
	for (size_t i = 0; i < finding->counter_count; i++)
		if (strcmp(finding->counters[i].name ?: "", LOST_AT_EXIT) == 0)
			return &finding->counters[i];
	return NULL;
}

static void add_growth(struct phrase *phrase, const struct finding *finding)
{
	if (lost_at_exit(finding) && !(finding->growth_bytes_per_second > 0)) {
		phrase_add(phrase, "it had lost %s when it exited",
			   format_bytes(lost_at_exit(finding)->value).text);
		return;
	}
	phrase_add(phrase, "%s %s",
		   finding_is_of_heap(finding)
			   ? phrase_heap_pool(&finding->heap, finding->heap.pool)
			   : what_grows(finding->kind),
		   finding->subject.ended ? "grew" : "grows");
	if (finding->growth_bytes_per_second > 0)
		phrase_add(phrase, " %s", format_rate(finding->growth_bytes_per_second).text);
}

static void add_verdict(struct phrase *phrase, const struct finding *finding)
{
	struct label span = format_duration(finding->span_seconds);
	bool has_span = finding->span_seconds > 0;

	switch (finding->verdict) {
	case VERDICT_LEAK:
		add_growth(phrase, finding);
		break;
	case VERDICT_RECLAIMABLE:
		add_growth(phrase, finding);
		phrase_add(phrase, ", but the kernel can take it back");
		break;
	case VERDICT_PLATEAU:
		phrase_add(phrase, "%s grew, then levelled off", what_grows(finding->kind));
		if (finding->levelled_off_at > EARLIEST_DATE)
			phrase_add(phrase, " at %s", phrase_time(finding->levelled_off_at).text);
		if (finding->levelled_off_at > 0 && finding->time > finding->levelled_off_at)
			phrase_add(phrase, ", flat for %s",
				   format_duration(finding->time - finding->levelled_off_at).text);
		break;
	case VERDICT_STABLE:
		if (finding->suppressed) {
			add_growth(phrase, finding);
			phrase_add(phrase, ", which suppressions accept");
			break;
		}
		if (lost_at_exit(finding))
			phrase_add(phrase, "it had lost no block when it exited");
		else
			phrase_add(phrase, "no lasting growth%s%s", has_span ? " in " : "",
				   has_span ? span.text : "");
		break;
	case VERDICT_UNDECIDED:
		if (finding->growing) {
			add_growth(phrase, finding);
			phrase_add(phrase, ", not shown to be a leak%s%s", has_span ? " in " : "",
				   has_span ? span.text : "");
			break;
		}
		phrase_add(phrase, "too little evidence%s%s", has_span ? " after " : "",
			   has_span ? span.text : "");
		if (finding->seconds_needed > 0 && !finding->subject.ended)
			phrase_add(phrase, ", needs about %s more",
				   format_duration(finding->seconds_needed).text);
		if (finding->growth_bytes_per_second * 3600 >= 1)
			phrase_add(phrase, "; %s so far",
				   phrase_growth(finding->growth_bytes_per_second).text);
		break;
	}
}

static uint64_t size_of(const struct finding *finding)
{
	return finding->heap.leads ? finding->heap.pool_bytes : finding->bytes;
}

/* Returns the word for getting there. */
static const char *add_limit(struct phrase *phrase, const struct finding *finding)
{
	struct label limit = format_bytes((double)finding->limit_bytes);
	struct label used = format_bytes((double)finding->limit_used_bytes);
	bool is_host = finding->limit_name && strcmp(finding->limit_name, "host") == 0;
	bool is_shared = (double)finding->limit_used_bytes > 1.1 * (double)size_of(finding);

	if (finding->heap.meets_limit)
		phrase_add(phrase, "%s", phrase_heap_meeting(finding).text);
	else if (is_shared && is_host)
		phrase_add(phrase, "; the host has used %s of %s", used.text, limit.text);
	else if (is_shared)
		phrase_add(phrase, "; its cgroup has used %s of a %s limit", used.text, limit.text);
	else
		phrase_add(phrase, is_host ? " of the host's %s" : " of a %s limit", limit.text);
	return is_host ? "full" : "reached";
}

struct phrase phrase_headline(const struct finding *finding)
{
	bool forecast = !finding->subject.ended && finding->seconds_to_limit >= 0 &&
			strcmp(finding->limit_name ?: "", DESCRIPTOR_LIMIT_NAME) != 0;
	const char *reached = "reached";
	struct label age = phrase_age(finding);
	struct phrase phrase = { "" };

	if (finding->heap.unjudged)
		return phrase_heap_size(&finding->heap);
	if (age.text[0])
		phrase_add(&phrase, "as of %s: ", age.text);
	if (finding->kind == KIND_DESCRIPTORS)
		return phrase_of("%s%s", phrase.text, phrase_descriptors(finding).text);
	add_verdict(&phrase, finding);
	if (finding->bytes)
		phrase_add(&phrase, "; %s %s",
			   finding->subject.ended ? "last"
			   : age.text[0]	  ? "then"
						  : "now",
			   format_bytes((double)size_of(finding)).text);
	if (finding->limit_bytes && (finding->bytes || finding->limit_used_bytes) &&
	    (forecast || finding->subject.ended == ENDING_OOM_KILL))
		reached = add_limit(&phrase, finding);
	else if (forecast)
		phrase_add(&phrase, "; its limit");
	if (forecast && finding->seconds_to_limit > A_YEAR)
		phrase_add(&phrase, ", over a year away");
	else if (forecast && finding->seconds_to_limit < 1)
		phrase_add(&phrase, ", %s now", reached);
	else if (forecast)
		phrase_add(&phrase, ", %s in about %s", reached,
			   format_duration(finding->seconds_to_limit).text);
	return phrase;
}

struct label phrase_time_left(const struct finding *finding)
{
	if (finding->subject.ended == ENDING_OOM_KILL)
		return (struct label){ "killed" };
	if (finding->subject.ended)
		return (struct label){ "ended" };
	if (finding->seconds_to_limit > A_YEAR)
		return (struct label){ "years" };
	if (finding->seconds_to_limit >= 0)
		return format_duration(finding->seconds_to_limit);
	return (struct label){ "-" };
}

struct phrase phrase_ending(const struct subject *subject)
{
	static const char *const endings[] = {
		[ENDING_NONE] = "",
		[ENDING_EXIT] = "ended",
		[ENDING_OOM_KILL] = "killed for lack of memory (OOM)",
		[ENDING_HOST_REBOOT] = "the host went down; last seen",
	};
	struct phrase phrase = { "" };

	if (subject->crash_signal)
		phrase_add(&phrase, "crashed while it was traced (%s)",
			   strsignal(subject->crash_signal));
	else
		phrase_add(&phrase, "%s", endings[subject->ended]);
	if (subject->ended && subject->ended_at > 0)
		phrase_add(&phrase, " at %s", phrase_time(subject->ended_at).text);
	else if (subject->ended == ENDING_HOST_REBOOT)
		phrase_add(&phrase, " before that");
	return phrase;
}

static struct phrase phrase_counter(const struct counter *counter)
{
	double value = fmin(fmax(counter->value, 0), 1e18), hourly = counter->per_second * 3600;
	struct phrase phrase = phrase_of("%s", counter->name ?: "");

	for (char *next = phrase.text; (next = strchr(next, '_'));)
		*next = ' ';
	if (isfinite(counter->value))
		phrase_add(&phrase, " %s",
			   counter->is_bytes ? format_bytes(value).text
					     : format_count((uint64_t)round(value)).text);
	if (!(fabs(hourly) >= 0.5))
		return phrase;
	if (counter->is_bytes)
		phrase_add(&phrase, " (%s)", phrase_growth(counter->per_second).text);
	else
		phrase_add(&phrase, " (%c%s/h)", hourly > 0 ? '+' : '-',
			   format_count((uint64_t)round(fmin(fabs(hourly), 1e18))).text);
	return phrase;
}

struct phrase phrase_counters(const struct finding *finding)
{
	struct phrase phrase = { "" };

	for (size_t i = 0; i < finding->counter_count; i++)
		phrase_add(&phrase, "%s%s", separator(&phrase, ", "),
			   phrase_counter(&finding->counters[i]).text);
	return phrase;
}

struct phrase phrase_uses(const struct finding *finding)
{
	struct phrase phrase = phrase_of("%s", finding->runtime ?: "");

	for (size_t i = 0; i < finding->allocators.count; i++)
		phrase_add(&phrase, "%s%s", separator(&phrase, ", "), finding->allocators.items[i]);
	return phrase;
}

struct phrase phrase_cost(const struct cost *cost)
{
	struct phrase phrase = { "" };

	if (!(cost->traced_seconds > 0))
		return phrase;
	phrase_add(&phrase, "%s of a core from the target and %s in leakd, over %s",
		   phrase_share(cost->target_share).text, phrase_share(cost->own_share).text,
		   format_duration(cost->traced_seconds).text);
	if (cost->coverage >= 0.995)
		phrase_add(&phrase, "; probes on throughout");
	else if (cost->bursts)
		phrase_add(&phrase, "; probes on %s of the time, in %s, the longest %s",
			   phrase_share(cost->coverage).text,
			   phrase_counted(cost->bursts, "burst").text,
			   format_duration(cost->longest_burst_seconds).text);
	if (cost->method)
		phrase_add(&phrase, " (%s)", cost->method);
	return phrase;
}

struct phrase phrase_totals(const struct finding *finding)
{
	struct phrase phrase = { "" };
	uint64_t count = finding->outstanding_count;
	bool estimated = false;

	for (size_t i = 0; i < finding->site_count; i++)
		estimated |= finding->sites[i].estimated;
	if (finding->outstanding_bytes && finding->kind != KIND_DESCRIPTORS)
		phrase_add(&phrase, "%s%s outstanding in %s", estimated ? "about " : "",
			   format_bytes((double)finding->outstanding_bytes).text,
			   phrase_counted(estimated ? phrase_round(count) : count, "block").text);
	if (finding->heap.leads) /* its holders have given their shares */
		return finding->site_count ? phrase : (struct phrase){ "" };
	if (finding->explained > 0 && finding->verdict == VERDICT_LEAK)
		phrase_add(&phrase, "%sthe leaking sites explain %s of the measured growth",
			   separator(&phrase, "; "), phrase_share(finding->explained).text);
	else if (finding->explained == 0 && finding->verdict == VERDICT_LEAK)
		phrase_add(&phrase, "%sno site explains the growth yet", separator(&phrase, "; "));
	if (finding->omitted_sites)
		phrase_add(&phrase, "%s%s left out", separator(&phrase, "; "),
			   phrase_counted(finding->omitted_sites, "smaller site").text);
	if (finding->suppressed_sites)
		phrase_add(&phrase, "%s%s suppressed", separator(&phrase, "; "),
			   phrase_counted(finding->suppressed_sites, "site").text);
	return phrase;
}

struct phrase phrase_remarks(const struct remark *remarks, size_t count)
{
	AUTO(free) char *words = remarks_words(remarks, count);

	return phrase_of("%s", words ?: "");
}

struct phrase phrase_advice(const struct finding *finding)
{
	CLEARED(remarks) struct remarks advice = { 0 };

	advice_add(finding, &advice);
	return phrase_remarks(advice.items, advice.count);
}

enum group { LEAKS, KILLED, GROWING, ACCEPTED, RECLAIMABLE, PLATEAU, UNDECIDED, STABLE, GROUPS };

static enum group group_of(const struct finding *finding)
{
	static const enum group groups[] = {
		[VERDICT_UNDECIDED] = UNDECIDED, [VERDICT_STABLE] = STABLE,
		[VERDICT_PLATEAU] = PLATEAU,	 [VERDICT_RECLAIMABLE] = RECLAIMABLE,
		[VERDICT_LEAK] = LEAKS,
	};

	if (finding->verdict != VERDICT_LEAK && finding->subject.ended == ENDING_OOM_KILL)
		return KILLED;
	return finding->growing	     ? GROWING
	       : finding->suppressed ? ACCEPTED
				     : groups[finding->verdict];
}

static void add_names(struct phrase *phrase, const struct report *report, enum group group)
{
	size_t named = 0;

	for (size_t i = 0; i < report->finding_count; i++)
		if (group_of(&report->findings[i]) == group && named++ < MOST_NAMED)
			phrase_add(phrase, "%s%s", named > 1 ? ", " : " (",
				   phrase_fit(phrase_name(&report->findings[i].subject), 40).text);
	phrase_add(phrase, named > MOST_NAMED ? ", …)" : ")");
}

/* The all-clear is given only where nothing grew or was killed, and only for what was judged. */
struct phrase phrase_summary(const struct report *report)
{
	static const char *const words[] = {
		[KILLED] = "killed for lack of memory",
		[GROWING] = "growing",
		[ACCEPTED] = "accepted by suppressions",
		[RECLAIMABLE] = "reclaimable",
		[PLATEAU] = "on a plateau",
		[UNDECIDED] = "undecided",
		[STABLE] = "stable",
	};
	uint64_t subjects = MAX(report->subjects, report->finding_count), counts[GROUPS] = { 0 };
	uint64_t unlisted = report->undecided;
	struct label all = phrase_counted(subjects, "subject");
	struct phrase phrase = { "" };

	if (report->finding_count == 1 && report->findings[0].heap.unjudged)
		return (struct phrase){ "One census shows what is large, not what grows" };
	for (size_t i = 0; i < report->finding_count; i++) {
		counts[group_of(&report->findings[i])]++;
		unlisted -= unlisted && report->findings[i].verdict == VERDICT_UNDECIDED;
	}
	counts[UNDECIDED] += MIN(unlisted, subjects - report->finding_count);
	if (counts[LEAKS])
		phrase_add(&phrase, "%s in %s", phrase_counted(counts[LEAKS], "leak").text,
			   all.text);
	else if (counts[KILLED] || counts[GROWING] || report->incomplete)
		phrase_add(&phrase, "No all-clear for %s", all.text);
	else if (subjects == 0)
		phrase_add(&phrase, "Nothing to report: no subject was judged");
	else if (counts[UNDECIDED] == subjects)
		phrase_add(&phrase, "No verdict yet on %s", all.text);
	else if (counts[UNDECIDED])
		phrase_add(&phrase, "No leak found in the %s judged so far",
			   phrase_counted(subjects - counts[UNDECIDED], "subject").text);
	else
		phrase_add(&phrase, "No leak found in %s", all.text);
	for (int group = KILLED, listed = 0; group < GROUPS; group++) {
		if (!counts[group] || (group >= UNDECIDED && counts[group] == subjects))
			continue;
		phrase_add(&phrase, "%s%s %s", listed++ ? ", " : "; ",
			   format_count(counts[group]).text, words[group]);
		if (group <= GROWING)
			add_names(&phrase, report, group);
	}
	if (report->incomplete)
		phrase_add(&phrase, "; this report is incomplete");
	return phrase;
}

struct phrase phrase_losses(const struct report *report)
{
	struct phrase phrase = { "" };

	if (report->lost_events)
		phrase_add(&phrase, "%s lost", phrase_counted(report->lost_events, "event").text);
	if (report->table_overflows)
		phrase_add(&phrase, "%sfull tables refused or thinned out %s",
			   separator(&phrase, ", and "),
			   phrase_counted(report->table_overflows, "record").text);
	if (phrase.text[0])
		phrase_add(&phrase, ": the figures for sites are less certain");
	return phrase;
}
