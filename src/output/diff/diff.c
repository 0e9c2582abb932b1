/* Pairs the subjects of two reports and judges each pair. "Fixed" is the claim that ends an
 * investigation, so it alone needs positive evidence. */
#include "output/diff/parts.h"
#include "output/phrase.h"

#include <math.h>
#include <string.h>

#define SAME_RATE 1.5		    /* a factor; estimates from bursts are a third off at times */
#define VISIBLE_BYTES (512.0 * KIB) /* growth that the kernel's counters cannot hide */
#define VISIBLE_DESCRIPTORS 64
#define LONG_ENOUGH 0.8	   /* of the span that first showed the leak */
#define LEAST_EXPECTED 0.5 /* leaks among the later subjects, had nothing changed */

static bool leaks(const struct party *party)
{
	return party && party->members[0]->verdict == VERDICT_LEAK;
}

static const char *doubt_about_descriptors(const struct descriptors *leak,
					   const struct finding *after)
{
	if (after->descriptors.count > 0)
		return "its descriptors have run out, so they cannot grow";
	if (leak->per_second * after->span_seconds < VISIBLE_DESCRIPTORS)
		return "the later look was too short to have shown descriptors leak this slowly; "
		       "give it longer";
	return NULL;
}

static bool is_too_short(const struct finding *leak, const struct finding *after)
{
	return after->span_seconds < LONG_ENOUGH * leak->span_seconds &&
	       !(leak->growth_bytes_per_second * after->span_seconds >= VISIBLE_BYTES);
}

static const char *doubt_about(const struct party *before, const struct finding *after)
{
	const struct finding *leak = before->members[0];

	if (after->subject.ended == ENDING_OOM_KILL)
		return "it is not called a leak now, but it was killed for lack of memory";
	if (after->suppressed)
		return "it still grows, and suppressions accept that";
	if (after->growing)
		return "it is not called a leak now, but it still grows; give it longer";
	if (after->verdict == VERDICT_UNDECIDED)
		return "the later evidence is too little for a verdict; give it longer";
	if (is_too_short(leak, after))
		return "the later look was too short to have shown a leak this slow; give it "
		       "longer";
	if (leak->kind == KIND_DESCRIPTORS)
		return doubt_about_descriptors(&leak->descriptors, after);
	if (after->verdict != VERDICT_RECLAIMABLE &&
	    after->growth_bytes_per_second > REMAINING_RATE * leak->growth_bytes_per_second)
		return "it is not called a leak now, but it still grows; give it longer";
	return NULL;
}

/* Of many, one has always just started. It says nothing either way. */
static bool is_too_young(const struct party *before, const struct finding *after)
{
	return !after->growing && !after->suppressed && after->subject.ended != ENDING_OOM_KILL &&
	       (after->verdict == VERDICT_UNDECIDED || is_too_short(before->members[0], after));
}

/* Where only a few of a fleet leak, a canary may be steady by chance. */
static double leaking_share(const struct party *party)
{
	size_t judged = 0;

	for (size_t i = 0; i < party->member_count; i++)
		judged += party->members[i]->verdict != VERDICT_UNDECIDED;
	return (double)party->leaking / (double)judged;
}

static const char *doubt_about_fix(const struct party *before, const struct party *after,
				   bool of_fleets)
{
	const char *doubt = NULL;
	size_t young = 0;

	if (!after)
		return of_fleets
			       ? "nothing is recorded of it on the later side; a steady process is "
				 "logged once it has run for min-span"
			       : "the later report does not list it; 'leakd report' lists steady "
				 "subjects only with --all";
	if (party_merely_ended(before, after))
		return "it has ended, and nothing by its name has run since";
	for (size_t i = 0; of_fleets && i < after->member_count; i++)
		young += is_too_young(before, after->members[i]);
	if (2 * young >= after->member_count)
		young = 0;
	for (size_t i = 0; !doubt && i < after->member_count; i++)
		if (!young || !is_too_young(before, after->members[i]))
			doubt = doubt_about(before, after->members[i]);
	if (!doubt && of_fleets &&
	    leaking_share(before) * (double)(after->member_count - young) < LEAST_EXPECTED)
		return "so few leaked before that these may be steady by chance; run it on more";
	return doubt;
}

/* For a party that did not leak before. Its members come worst first. */
static enum result result_without_leak(const struct party *latest)
{
	if (leaks(latest))
		return RESULT_NEW_LEAK;
	if (latest->members[0]->growing)
		return RESULT_GROWING;
	return latest->members[0]->verdict == VERDICT_UNDECIDED ? RESULT_UNJUDGED : RESULT_NO_LEAK;
}

static void judge(const struct diff *diff, struct comparison *comparison)
{
	const struct party *before = comparison->sides[BEFORE], *after = comparison->sides[AFTER];

	if (!leaks(before)) {
		comparison->result = result_without_leak(after ? after : before);
	} else if (!leaks(after) || party_merely_ended(before, after)) {
		comparison->doubt = doubt_about_fix(before, after, diff->of_fleets);
		if (!comparison->doubt && diff->of_fleets && diff->reports[AFTER].incomplete)
			comparison->doubt = "some of the input is missing or cannot be read";
		comparison->result = comparison->doubt ? RESULT_UNDECIDED : RESULT_FIXED;
	} else if (after->bytes_per_second > SAME_RATE * before->bytes_per_second) {
		comparison->result = RESULT_FASTER;
	} else if (after->bytes_per_second < before->bytes_per_second / SAME_RATE) {
		comparison->result = RESULT_SLOWER;
	} else {
		comparison->result = RESULT_STILL_LEAKING;
	}
}

static void comparison_clear(struct comparison *comparison)
{
	for (int side = BEFORE; side <= AFTER; side++) {
		free(comparison->sides[side] ? comparison->sides[side]->members : NULL);
		free(comparison->sides[side]);
	}
	free(comparison->sites);
	free(comparison->holders);
}

static int judge_all(struct diff *diff)
{
	for (size_t i = diff->comparison_count; i-- > 0;) {
		struct comparison *comparison = &diff->comparisons[i];
		const struct party *before = comparison->sides[BEFORE],
				   *after = comparison->sides[AFTER];

		judge(diff, comparison);
		if (comparison_match_sites(comparison, diff->of_fleets) < 0 ||
		    comparison_match_holders(comparison, diff->of_fleets) < 0)
			return -ENOMEM;
		/* A store still lists what was over before the earlier time. */
		if (before && after && before->members[0]->subject.ended &&
		    party_merely_ended(before, after) && diff->party_counts[BEFORE] > 1) {
			comparison_clear(comparison);
			*comparison = diff->comparisons[--diff->comparison_count];
		}
	}
	return 0;
}

static double highest_rate(const struct comparison *comparison)
{
	double rate = 0;

	for (int side = BEFORE; side <= AFTER; side++)
		if (comparison->sides[side])
			rate = fmax(rate, comparison->sides[side]->bytes_per_second);
	return rate;
}

static int compare_comparisons(const void *left, const void *right)
{
	const struct comparison *first = left, *second = right;

	if (first->result != second->result)
		return (int)first->result - (int)second->result;
	return (highest_rate(first) < highest_rate(second)) -
	       (highest_rate(first) > highest_rate(second));
}

/* The daemon rewrites a steady subject only when it changes, so it has been steady ever since. */
static void extend_steady_spans(struct report *report)
{
	for (size_t i = 0; i < report->finding_count; i++) {
		struct finding *finding = &report->findings[i];

		if (finding->verdict == VERDICT_STABLE && !finding->subject.ended &&
		    finding->time > 0 && report->time > finding->time)
			finding->span_seconds += report->time - finding->time;
	}
}

static int take_side(struct diff *diff, struct table *places, int side,
		     const struct diff_side *from)
{
	diff->names[side] = text_clean(from->name);
	if (!diff->names[side] || report_copy_clean(from->report, &diff->reports[side]) < 0)
		return -ENOMEM;
	report_drop_command_lines(&diff->reports[side]);
	extend_steady_spans(&diff->reports[side]);
	report_sort_findings(&diff->reports[side]);
	return parties_make(diff, places, side);
}

int diff_make(const struct diff_side sides[2], bool pair_lone_subjects, struct diff *diff)
{
	CLEARED(table) struct table places;
	int result = 0;

	*diff = (struct diff){ .of_fleets = sides[BEFORE].is_fleet || sides[AFTER].is_fleet };
	if (sides[BEFORE].is_fleet && sides[AFTER].is_fleet)
		diff->pairing = sides[BEFORE].is_version && sides[AFTER].is_version
					? BY_PROGRAM_ALONE
					: BY_PROGRAM_AND_SERVICE;
	table_init(&places, sizeof(size_t), UINT32_MAX);
	for (int side = BEFORE; result == 0 && side <= AFTER; side++) {
		result = take_side(diff, &places, side, &sides[side]);
		/* One subject listed out of many looked at is not a report about that subject. */
		pair_lone_subjects &=
			diff->party_counts[side] == 1 &&
			sides[side].report->subjects <= sides[side].report->finding_count &&
			/* Unrelated images have the same tags. */
			!(sides[side].is_version && sides[side].report->findings[0].subject.image);
	}
	if (result == 0 && pair_lone_subjects && diff->comparison_count == 2)
		diff->comparisons[0].sides[AFTER] =
			diff->comparisons[--diff->comparison_count].sides[AFTER];
	result = result ?: judge_all(diff);
	if (result < 0)
		diff_clear(diff);
	if (diff->comparison_count > 1)
		qsort(diff->comparisons, diff->comparison_count, sizeof(struct comparison),
		      compare_comparisons);
	return result;
}

void diff_clear(struct diff *diff)
{
	for (size_t i = 0; i < diff->comparison_count; i++)
		comparison_clear(&diff->comparisons[i]);
	free(diff->comparisons);
	for (int side = BEFORE; side <= AFTER; side++) {
		report_clear(&diff->reports[side]);
		free(diff->names[side]);
	}
	*diff = (struct diff){ 0 };
}
