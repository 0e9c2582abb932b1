/* Which findings are the same service. */
#include "model/fleet.h"
#include "model/identity.h"
#include "output/diff/parts.h"
#include "output/phrase.h"

#include <math.h>
#include <string.h>

/* Workers that are stopped together end within moments of each other. */
#define TOGETHER_SECONDS 5

static uint64_t hash_names(const struct subject *subject)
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
	size_t *place = table_insert(
		places,
		diff->pairing == BY_NAMES
			? hash_names(subject)
			: subject_program_hash(subject, diff->pairing == BY_PROGRAM_AND_SERVICE));
	struct party **party;

	if (!place || (!*place && !ARRAY_APPEND(diff->comparisons, diff->comparison_count)))
		return NULL;
	*place = *place ?: diff->comparison_count;
	party = &diff->comparisons[*place - 1].sides[side];
	if (!*party && (*party = calloc(1, sizeof(**party)))) {
		(*party)->bytes_per_second = NAN;
		diff->party_counts[side]++;
	}
	return *party;
}

static int join(struct party *party, const struct finding *finding)
{
	party->leaking += finding->verdict == VERDICT_LEAK;
	party->bytes += (double)finding->bytes;
	party->descriptors_per_second += finding->descriptors.per_second;
	if (isnan(party->bytes_per_second))
		party->bytes_per_second = finding->growth_bytes_per_second;
	else if (isfinite(finding->growth_bytes_per_second))
		party->bytes_per_second += finding->growth_bytes_per_second;
	return ARRAY_PUSH(party->members, party->member_count, finding);
}

void tally_add(struct tally *tally, const struct finding *member, double bytes,
	       double bytes_per_second, double count_per_second)
{
	tally->members += TAKE_AND_SET(tally->last_counted, member) != member;
	tally->bytes += bytes;
	tally->bytes_per_second += isfinite(bytes_per_second) ? bytes_per_second : 0;
	tally->count_per_second += isfinite(count_per_second) ? count_per_second : 0;
}

void tally_take_mean(struct tally *tally)
{
	double members = (double)MAX(tally->members, 1);

	tally->bytes /= members;
	tally->bytes_per_second /= members;
	tally->count_per_second /= members;
}

/* Over those that leak, if any does. They come first. */
static void take_mean(struct party *party)
{
	struct tally tally = { 0 };

	for (size_t i = 0; i < (party->leaking ?: party->member_count); i++) {
		const struct finding *member = party->members[i];

		tally_add(&tally, member, (double)member->bytes,
			  fmax(member->growth_bytes_per_second, 0), member->descriptors.per_second);
	}
	tally_take_mean(&tally);
	party->bytes = tally.bytes;
	party->descriptors_per_second = tally.count_per_second;
	if (!isnan(party->bytes_per_second))
		party->bytes_per_second = tally.bytes_per_second;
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

static const char *version_of(const struct finding *finding)
{
	return finding->subject.image ?: finding->subject.version;
}

static bool is_replaced(const struct party *before, const struct finding *member,
			const struct finding *newest)
{
	if (member == newest ||
	    !(member->subject.ended || newest->time - member->time > FLEET_SILENT_SECONDS))
		return false;
	return (text_equal(version_of(member), version_of(before->members[0])) &&
		!text_equal(version_of(member), version_of(newest))) ||
	       is_member(before, &member->subject);
}

/* A log that spans a rollout tells also of what was replaced. */
static void drop_replaced(const struct party *before, struct party *after)
{
	const struct finding *newest = after->members[0];
	size_t kept = 0;

	for (size_t i = 0; i < after->member_count; i++) {
		const struct finding *member = after->members[i];

		if (keys_compare((double[]){ !member->subject.ended, member->time },
				 (double[]){ !newest->subject.ended, newest->time }, 2) < 0)
			newest = member;
	}
	for (size_t i = 0; i < after->member_count; i++) {
		const struct finding *member = after->members[i];

		if (is_replaced(before, member, newest))
			after->leaking -= member->verdict == VERDICT_LEAK;
		else
			after->members[kept++] = member;
	}
	after->member_count = kept;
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

		if (!party || ((diff->of_fleets ||
				last_seen(finding) >= party->last_seen - TOGETHER_SECONDS) &&
			       join(party, finding) < 0))
			return -ENOMEM;
	}
	for (size_t i = 0; diff->of_fleets && i < diff->comparison_count; i++) {
		struct party **sides = diff->comparisons[i].sides;

		if (side == AFTER && sides[BEFORE] && sides[AFTER])
			drop_replaced(sides[BEFORE], sides[AFTER]);
		if (sides[side])
			take_mean(sides[side]);
	}
	return 0;
}

bool party_names_its_leaks(const struct party *party, bool of_fleets,
			   bool (*names_its_leak)(const struct finding *member))
{
	size_t named = 0, unnamed = 0;

	for (size_t i = 0; party && i < party->member_count; i++) {
		const struct finding *member = party->members[i];

		if (member->suppressed_sites)
			return false;
		if (member->verdict == VERDICT_LEAK && names_its_leak(member))
			named++;
		else
			unnamed += member->verdict == VERDICT_LEAK ||
				   member->verdict == VERDICT_UNDECIDED;
	}
	return party && (unnamed == 0 || (of_fleets && named > unnamed));
}

bool party_merely_ended(const struct party *before, const struct party *after)
{
	for (size_t i = 0; i < after->member_count; i++)
		if (!after->members[i]->subject.ended ||
		    !is_member(before, &after->members[i]->subject))
			return false;
	return true;
}
