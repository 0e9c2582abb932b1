/* What became of each call path. */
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
	uint64_t known = site_name_hash(change->sites[BEFORE] ?: change->sites[AFTER]);
	uint64_t named = site_name_hash(site);

	return !site->uncut_fingerprint && known != named && known != change->fingerprint &&
	       named != change->fingerprint;
}

static int add_site(struct comparison *comparison, int side, const struct site *site, bool may_open)
{
	uint64_t fingerprint = site_fingerprint(site);
	double weight = comparison->sides[side]->weight;
	struct site_change *change = NULL;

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
	change->fingerprint = fingerprint;
	if (!change->sites[side])
		change->sites[side] = site;
	change->count_per_second[side] += site->count_per_second * weight;
	change->bytes[side] += (double)site->bytes * weight;
	if (isfinite(site->bytes_per_second))
		change->bytes_per_second[side] += site->bytes_per_second * weight;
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
				result = add_site(comparison, side, &party->members[i]->sites[j],
						  blamed);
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
		earlier->bytes[AFTER] = change.bytes[AFTER];
		earlier->count_per_second[AFTER] = change.count_per_second[AFTER];
		earlier->bytes_per_second[AFTER] = change.bytes_per_second[AFTER];
	}
	comparison->site_count = kept;
}

/* Whether the party's blame is known to be complete: a site missing from it does not leak. */
static bool names_its_leaks(const struct party *party)
{
	for (size_t i = 0; party && i < party->member_count; i++) {
		const struct finding *member = party->members[i];

		if (member->verdict == VERDICT_UNDECIDED || member->suppressed_sites ||
		    (member->verdict == VERDICT_LEAK && !(member->explained >= 0.8)))
			return false;
	}
	return party != NULL;
}

static bool is_blamed(const struct site *site)
{
	return site && site->role == ROLE_LEAK;
}

static enum fate fate_of(const struct comparison *comparison, const struct site_change *change)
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
	return frame && frame->function && names_its_leaks(comparison->sides[AFTER]) ? FATE_GONE
										     : FATE_UNKNOWN;
}

int comparison_match_sites(struct comparison *comparison)
{
	if (add_sites(comparison, BEFORE, true) < 0 || add_sites(comparison, AFTER, true) < 0 ||
	    add_sites(comparison, BEFORE, false) < 0 || add_sites(comparison, AFTER, false) < 0)
		return -ENOMEM;
	merge_moved(comparison);
	for (size_t i = 0; i < comparison->site_count; i++)
		comparison->sites[i].fate = fate_of(comparison, &comparison->sites[i]);
	return 0;
}
