/* What became of each call path. */
#include "model/identity.h"
#include "output/diff/parts.h"
#include "output/phrase.h"

#include <math.h>
#include <string.h>

#define MOST_CHANGES 1000 /* matching is quadratic in this; sites come worst first */

/* A refactoring changes a path's callers, and with them its fingerprint, but seldom the function
 * that allocates. */
static bool allocates_alike(const struct site *left, const struct site *right)
{
	const struct frame *first = site_own_frame(left), *second = site_own_frame(right);

	return left->source == right->source && first && second && first->function &&
	       text_equal(first->function, second->function);
}

/* Paths with one fingerprint differ if debug information on both says so. */
static bool named_apart(const struct site_change *change, const struct site *site)
{
	uint64_t known = site_own_name_hash(change->sites[BEFORE] ?: change->sites[AFTER]);
	uint64_t named = site_own_name_hash(site);

	return known != named && known != change->fingerprint && named != change->fingerprint;
}

static int add_site(struct comparison *comparison, int side, const struct finding *member,
		    const struct site *site)
{
	bool may_open = site->role == ROLE_LEAK;
	uint64_t fingerprint = site_fingerprint(site), address = site_address_hash(site);
	struct site_change *change = NULL;

	for (size_t i = 0; address && !change && i < comparison->site_count; i++)
		if (comparison->sites[i].address == address)
			change = &comparison->sites[i];
	for (size_t i = 0; !change && i < comparison->site_count; i++)
		if (comparison->sites[i].fingerprint == fingerprint &&
		    !named_apart(&comparison->sites[i], site))
			change = &comparison->sites[i];
	if (!change && (!may_open || comparison->site_count == MOST_CHANGES))
		return 0;
	if (!change)
		change = ARRAY_APPEND(comparison->sites, comparison->site_count);
	if (!change)
		return -ENOMEM;
	change->fingerprint = change->fingerprint ?: fingerprint;
	change->address = change->address ?: address;
	change->sites[side] = change->sites[side] ?: site;
	if (may_open || change->sites[side]->role != ROLE_LEAK)
		tally_add(&change->tallies[side], member, (double)site->bytes,
			  site->bytes_per_second, site->count_per_second);
	return 0;
}

/* Blamed sites open a change. The others only fill in what became of one. */
static int add_sites(struct comparison *comparison, int side, bool blamed)
{
	const struct party *party = comparison->sides[side];
	int result = 0;

	for (size_t i = 0; party && i < party->member_count; i++)
		for (size_t j = 0; result == 0 && j < party->members[i]->site_count; j++)
			if ((party->members[i]->sites[j].role == ROLE_LEAK) == blamed)
				result = add_site(comparison, side, party->members[i],
						  &party->members[i]->sites[j]);
	return result;
}

static void merge_moved(struct comparison *comparison)
{
	size_t kept = 0;

	for (size_t i = 0; i < comparison->site_count; i++) {
		struct site_change change = comparison->sites[i], *earlier = NULL;

		for (size_t j = 0; !change.sites[BEFORE] && !earlier && j < kept; j++)
			if (!comparison->sites[j].sites[AFTER] &&
			    allocates_alike(comparison->sites[j].sites[BEFORE],
					    change.sites[AFTER]))
				earlier = &comparison->sites[j];
		if (!earlier) {
			comparison->sites[kept++] = change;
			continue;
		}
		earlier->sites[AFTER] = change.sites[AFTER];
		earlier->tallies[AFTER] = change.tallies[AFTER];
	}
	comparison->site_count = kept;
}

/* Holders may be what explains it, a log may have had no room for every site, and a stripped one
 * may be any of the earlier ones. */
static bool names_its_sites(const struct finding *member)
{
	double rate = 0;

	for (size_t i = 0; i < member->site_count; i++) {
		const struct frame *own = site_own_frame(&member->sites[i]);

		if (member->sites[i].role != ROLE_LEAK)
			continue;
		if (own && !own->function)
			return false;
		rate += member->sites[i].bytes_per_second;
	}
	if (member->site_count == 0 ||
	    (member->omitted_sites && member->sites[member->site_count - 1].role == ROLE_LEAK))
		return false;
	return member->heap.leads ? rate >= WHOLLY_EXPLAINED * member->growth_bytes_per_second
				  : member->explained >= WHOLLY_EXPLAINED;
}

static bool is_blamed(const struct site *site)
{
	return site && site->role == ROLE_LEAK;
}

/* Calls that are inlined into one function are one site where there is no debug information. */
static bool may_be_merged(const struct comparison *comparison, const struct site_change *change)
{
	for (size_t i = 0; i < comparison->site_count; i++) {
		const struct site *after = comparison->sites[i].sites[AFTER];

		if (is_blamed(after) && site_own_name_hash(after) == change->fingerprint)
			return true;
	}
	return false;
}

static enum fate fate_of(const struct comparison *comparison, const struct site_change *change,
			 bool is_known)
{
	const struct site *after = change->sites[AFTER];
	const struct frame *frame =
		is_blamed(after) ? NULL : site_best_frame(change->sites[BEFORE]);

	if (is_blamed(after))
		return is_blamed(change->sites[BEFORE]) ? FATE_REMAINS : FATE_NEW;
	if (comparison->result == RESULT_FIXED)
		return FATE_GONE;
	if (comparison->result == RESULT_UNDECIDED)
		return FATE_UNKNOWN;
	if (after)
		return after->role == ROLE_BOUNDED ? FATE_GONE : FATE_UNKNOWN;
	/* A path with no names cannot be found again in another build. */
	return frame && frame->function && is_known && !may_be_merged(comparison, change)
		       ? FATE_GONE
		       : FATE_UNKNOWN;
}

int comparison_match_sites(struct comparison *comparison, bool of_fleets)
{
	bool is_known = party_names_its_leaks(comparison->sides[AFTER], of_fleets, names_its_sites);

	if (add_sites(comparison, BEFORE, true) < 0 || add_sites(comparison, AFTER, true) < 0 ||
	    add_sites(comparison, BEFORE, false) < 0 || add_sites(comparison, AFTER, false) < 0)
		return -ENOMEM;
	merge_moved(comparison);
	for (size_t i = 0; i < comparison->site_count; i++) {
		struct site_change *change = &comparison->sites[i];

		for (int side = BEFORE; of_fleets && side <= AFTER; side++)
			tally_take_mean(&change->tallies[side]);
		change->fate = fate_of(comparison, change, is_known);
	}
	return 0;
}
