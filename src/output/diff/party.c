/* Which findings are the same service. */
#include "model/selector.h"
#include "output/diff/parts.h"
#include "output/phrase.h"

#include <math.h>
#include <string.h>

/* Workers that are stopped together end within moments of each other. */
#define TOGETHER_SECONDS 5

static uint64_t make_key(const struct subject *subject)
{
	const char *pod = subject->pod;
	/* A scope is named after one login or one container, and does not come back. */
	bool has_unit = !pod && subject->unit && !text_ends_with(subject->unit, ".scope");
	const char *const names[] = {
		pod && subject->type != SUBJECT_PROCESS ? NULL : phrase_name(subject),
		has_unit ? subject->unit : NULL,
		pod ? subject->pod_namespace : NULL,
		subject->container,
	};
	uint64_t key = hash_bytes(subject->type, pod ?: "", pod ? pod_workload_length(pod) : 0);

	for (size_t i = 0; i < COUNT(names); i++)
		key = hash_bytes(key, names[i] ?: "", strlen(names[i] ?: "") + 1);
	return key | 1;
}

static double last_seen(const struct finding *finding)
{
	if (!finding->subject.ended)
		return INFINITY;
	return fmax(fmax(finding->subject.ended_at, finding->time), 0);
}

static struct party *find_party(struct diff *diff, struct table *places, int side,
				const struct subject *subject)
{
	size_t *place = table_insert(places, make_key(subject));
	struct party **party;

	if (!place || (!*place && !ARRAY_APPEND(diff->comparisons, diff->comparison_count)))
		return NULL;
	*place = *place ?: diff->comparison_count;
	party = &diff->comparisons[*place - 1].sides[side];
	if (!*party && (*party = calloc(1, sizeof(**party)))) {
		(*party)->bytes_per_second = NAN;
		(*party)->weight = 1;
		diff->party_counts[side]++;
	}
	return *party;
}

static int join(struct party *party, const struct finding *finding)
{
	party->bytes += (double)finding->bytes;
	if (isnan(party->bytes_per_second))
		party->bytes_per_second = finding->growth_bytes_per_second;
	else if (isfinite(finding->growth_bytes_per_second))
		party->bytes_per_second += finding->growth_bytes_per_second;
	return ARRAY_PUSH(party->members, party->member_count, finding);
}

/* Over those that leak, if any does. They come first. */
static void take_mean(struct party *party)
{
	bool leaks = party->members[0]->verdict == VERDICT_LEAK;
	double rate = 0, bytes = 0;
	size_t count = 0;

	for (; count < party->member_count &&
	       (!leaks || party->members[count]->verdict == VERDICT_LEAK);
	     count++) {
		rate += fmax(party->members[count]->growth_bytes_per_second, 0);
		bytes += (double)party->members[count]->bytes;
	}
	party->weight = 1 / (double)count;
	party->bytes = bytes * party->weight;
	if (!isnan(party->bytes_per_second))
		party->bytes_per_second = rate * party->weight;
}

int parties_make(struct diff *diff, struct table *places, int side)
{
	const struct report *report = &diff->reports[side];

	for (size_t i = 0; i < report->finding_count; i++) {
		struct party *party = find_party(diff, places, side, &report->findings[i].subject);

		if (!party)
			return -ENOMEM;
		party->last_seen = fmax(party->last_seen, last_seen(&report->findings[i]));
	}
	for (size_t i = 0; i < report->finding_count; i++) {
		const struct finding *finding = &report->findings[i];
		struct party *party = find_party(diff, places, side, &finding->subject);

		if ((diff->of_fleets ||
		     last_seen(finding) >= party->last_seen - TOGETHER_SECONDS) &&
		    join(party, finding) < 0)
			return -ENOMEM;
	}
	for (size_t i = 0; diff->of_fleets && i < diff->comparison_count; i++)
		if (diff->comparisons[i].sides[side])
			take_mean(diff->comparisons[i].sides[side]);
	return 0;
}

/* A start time is worked out from the boot's, which moves when the clock is set. */
static bool is_member(const struct party *party, const struct subject *subject)
{
	for (size_t i = 0; i < party->member_count; i++)
		if (party->members[i]->subject.pid == subject->pid &&
		    (!subject->host || !party->members[i]->subject.host ||
		     text_equal(party->members[i]->subject.host, subject->host)) &&
		    fabs(party->members[i]->subject.started_at - subject->started_at) < 2)
			return true;
	return false;
}

bool party_merely_ended(const struct party *before, const struct party *after)
{
	for (size_t i = 0; i < after->member_count; i++)
		if (!after->members[i]->subject.ended ||
		    !is_member(before, &after->members[i]->subject))
			return false;
	return true;
}
