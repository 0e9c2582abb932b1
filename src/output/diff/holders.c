/* What became of each holder. It is all that a managed heap's leak has. */
#include "model/identity.h"
#include "output/diff/parts.h"

#include <math.h>

#define MOST_CHANGES 1000 /* matching is quadratic in this; holders come worst first */
#define LEAST_SHARE 0.05  /* of a subject's growth; less comes and goes between censuses */

static bool is_blamed(const struct finding *member, const struct holder *holder)
{
	return member->verdict == VERDICT_LEAK && holder->bytes_per_second > 0 &&
	       !(holder->bytes_per_second < LEAST_SHARE * member->growth_bytes_per_second);
}

static bool names_its_holders(const struct finding *member)
{
	double rate = 0;

	for (size_t i = 0; i < member->holder_count; i++)
		rate += fmax(member->holders[i].bytes_per_second, 0);
	return rate > 0 && rate >= WHOLLY_EXPLAINED * member->growth_bytes_per_second;
}

static struct holder_change *find_change(struct comparison *comparison, uint64_t hash)
{
	for (size_t i = 0; i < comparison->holder_count; i++)
		if (comparison->holders[i].hash == hash)
			return &comparison->holders[i];
	return NULL;
}

/* Blamed holders open a change. The others only fill in what became of one. */
static int add_holders(struct comparison *comparison, int side, const struct finding *member,
		       bool blamed)
{
	for (size_t i = 0; i < member->holder_count; i++) {
		const struct holder *holder = &member->holders[i];
		struct holder_change *change;

		if (is_blamed(member, holder) != blamed)
			continue;
		change = find_change(comparison, holder_hash(holder));
		if (!change && blamed && comparison->holder_count < MOST_CHANGES &&
		    !(change = ARRAY_APPEND(comparison->holders, comparison->holder_count)))
			return -ENOMEM;
		if (!change || (!blamed && change->is_blamed[side]))
			continue;
		change->hash = holder_hash(holder);
		change->holders[side] = change->holders[side] ?: holder;
		change->is_blamed[side] = blamed;
		tally_add(&change->tallies[side], member, (double)holder->bytes,
			  holder->bytes_per_second, holder->items_per_second);
	}
	return 0;
}

static enum fate fate_of(const struct comparison *comparison, const struct holder_change *change,
			 const bool is_known[2])
{
	if (change->is_blamed[AFTER] && change->is_blamed[BEFORE])
		return FATE_REMAINS;
	if (change->is_blamed[AFTER])
		return is_known[BEFORE] ? FATE_NEW : FATE_UNKNOWN;
	if (comparison->result == RESULT_FIXED)
		return FATE_GONE;
	if (comparison->result == RESULT_UNDECIDED)
		return FATE_UNKNOWN;
	/* Beside a faster leak, its share may be small though it grows as it did. */
	if (change->tallies[AFTER].bytes_per_second >
	    REMAINING_RATE * change->tallies[BEFORE].bytes_per_second)
		return FATE_REMAINS;
	return is_known[AFTER] ? FATE_GONE : FATE_UNKNOWN;
}

int comparison_match_holders(struct comparison *comparison, bool of_fleets)
{
	const bool is_known[] = {
		party_names_its_leaks(comparison->sides[BEFORE], of_fleets, names_its_holders),
		party_names_its_leaks(comparison->sides[AFTER], of_fleets, names_its_holders),
	};

	for (int pass = 0; pass < 4; pass++) {
		const struct party *party = comparison->sides[pass % 2];

		for (size_t i = 0; party && i < party->member_count; i++)
			if (add_holders(comparison, pass % 2, party->members[i], pass < 2) < 0)
				return -ENOMEM;
	}
	for (size_t i = 0; i < comparison->holder_count; i++) {
		struct holder_change *change = &comparison->holders[i];

		for (int side = BEFORE; of_fleets && side <= AFTER; side++)
			tally_take_mean(&change->tallies[side]);
		change->fate = fate_of(comparison, change, is_known);
	}
	return 0;
}
