#include "judge/traced.h"

#include "judge/ruling.h"
#include "judge/thresholds.h"

#include <math.h>
#include <string.h>

#define ABOUT_EQUAL 0.1
#define OLD_SECONDS 600 /* evidence this old says so */
#define SWAP(a, b) ((a) = TAKE_AND_SET(b, a))

void traced_clear(struct traced *best)
{
	if (best->present)
		finding_clear(&best->finding);
	*best = (struct traced){ 0 };
}

static bool has_role(const struct finding *finding, enum role role)
{
	for (size_t i = 0; i < finding->site_count; i++)
		if (finding->sites[i].role == role)
			return true;
	return false;
}

static double explained_now(const struct finding *traced, double growth)
{
	double then = traced->growth_bytes_per_second;

	return then > 0 && growth > OUTRUN_FACTOR * then ? traced->explained * then / growth
							 : traced->explained;
}

static double share_blamed(const struct finding *traced, double growth)
{
	return has_role(traced, ROLE_LEAK) ? fmin(fmax(explained_now(traced, growth), 0), 1) : 0;
}

double traced_explains(const struct traced *best, double growth)
{
	return best->present ? share_blamed(&best->finding, growth) : 0;
}

static bool names_cause(const struct finding *traced)
{
	return has_role(traced, ROLE_LEAK) || traced->holder_count > 0 ||
	       traced->kind == KIND_FRAGMENTATION;
}

bool traced_names_cause(const struct traced *best)
{
	return best->present && names_cause(&best->finding);
}

static double worth(const struct finding *traced, double growth)
{
	if (has_role(traced, ROLE_LEAK))
		return 3 + share_blamed(traced, growth);
	if (names_cause(traced))
		return 2.5;
	if (history_has_lead(traced))
		return 2.25;
	return has_role(traced, ROLE_HINT) ? 2 : traced->site_count > 0;
}

static bool supersedes(const struct traced *held, const struct finding *offered, uint64_t serial,
		       bool final, double growth)
{
	double gain = worth(offered, growth) - worth(&held->finding, growth);

	/* A longer look at a living process may correct a shorter one, but a verdict from bursts
	 * wavers: a cause is given up only after as long again without it. At its end, a process
	 * frees what it had kept, or cannot be read any more. */
	if (serial == held->serial && !offered->subject.ended && offered->site_count > 0)
		return names_cause(offered) || !names_cause(&held->finding) ||
		       offered->cost.traced_seconds >= 2 * held->finding.cost.traced_seconds;
	if (fabs(gain) > ABOUT_EQUAL)
		return gain > 0;
	if (serial == held->serial ||
	    offered->cost.traced_seconds >= held->finding.cost.traced_seconds)
		return true;
	return final && share_blamed(offered, growth) >= EXPLAINED_ENOUGH;
}

/* Owners are looked for only now and then, so they outlive the trace that found them. */
static void inherit_owners(struct finding *older, struct finding *newer)
{
	if (newer->holder_count == 0) {
		SWAP(newer->holders, older->holders);
		SWAP(newer->holder_count, older->holder_count);
	}
	for (struct site *site = newer->sites; site < newer->sites + newer->site_count; site++) {
		for (size_t i = 0; i < older->site_count && !site->reachability; i++) {
			if (site_name_hash(site) != site_name_hash(&older->sites[i]))
				continue;
			site->reachability = older->sites[i].reachability;
			SWAP(site->held_by, older->sites[i].held_by);
		}
	}
}

bool traced_offer(struct traced *best, struct finding *finding, uint64_t serial, bool final,
		  double growth)
{
	struct site_history history;

	if (history_compare(&best->history, finding, serial, growth) < 0 ||
	    (best->present && !supersedes(best, finding, serial, final, growth)))
		return false;
	history = best->history;
	if (best->present)
		inherit_owners(&best->finding, finding);
	traced_clear(best);
	*best = (struct traced){ true, serial, *finding, history };
	finding_init(finding);
	return true;
}

static bool is_about_the_same(const struct finding *traced, const struct finding *finding)
{
	return (traced->kind == KIND_DESCRIPTORS) == (finding->kind == KIND_DESCRIPTORS);
}

/* Counters cannot tell the heap from a mapping, or a leak from fragmentation; a trace can. What
 * they can tell, they know from a longer history. */
static void merge_kind(struct finding *traced, struct finding *finding)
{
	bool vague = finding->kind == KIND_UNKNOWN || finding->kind == KIND_HEAP ||
		     finding->kind == KIND_MAPPING;

	if (traced->kind == KIND_UNKNOWN || !is_about_the_same(traced, finding) ||
	    (traced->verdict != VERDICT_LEAK && !names_cause(traced)) ||
	    (!vague && traced->kind != finding->kind))
		return;
	finding->kind = traced->kind;
	if (finding->verdict != VERDICT_LEAK)
		return;
	remarks_clear(&finding->advice);
	remarks_add_all(&finding->advice, &traced->advice);
}

/* A trace made during the present growth confirms it, unless the sites that it blames are a small
 * part. */
static bool confirms(const struct finding *traced, const struct finding *finding)
{
	return finding->growing && is_about_the_same(traced, finding) &&
	       traced->time >= finding->growing_since && traced->verdict == VERDICT_LEAK &&
	       traced->cost.traced_seconds >= CONFIRMING_SECONDS &&
	       (!has_role(traced, ROLE_LEAK) || traced->holder_count > 0 ||
		share_blamed(traced, finding->growth_bytes_per_second) >= CONFIRMING_SHARE);
}

static int merge_counters(const struct finding *traced, struct finding *finding)
{
	int result = 0;

	for (size_t i = 0; result >= 0 && i < traced->counter_count; i++) {
		const struct counter *counter = &traced->counters[i];
		bool known = !counter->name;

		for (size_t j = 0; !known && j < finding->counter_count; j++)
			known = strcmp(finding->counters[j].name, counter->name) == 0;
		if (!known)
			result = finding_add_counter(finding, counter->name, counter->is_bytes,
						     counter->value, counter->per_second);
	}
	return result;
}

static bool has_heap_holders(const struct finding *finding)
{
	return finding->heap.leads && finding->holder_count > 0;
}

static int merge(struct finding *traced, struct finding *finding)
{
	int result = merge_counters(traced, finding);

	if (confirms(traced, finding)) {
		finding->verdict = VERDICT_LEAK;
		finding->growing = false;
		finding->descriptors.leaks |= finding->kind == KIND_DESCRIPTORS;
	}
	merge_kind(traced, finding);
	if (!has_heap_holders(finding)) {
		finding->explained =
			is_about_the_same(traced, finding)
				? explained_now(traced, finding->growth_bytes_per_second)
				: NAN;
		SWAP(finding->holders, traced->holders);
		SWAP(finding->holder_count, traced->holder_count);
	}
	finding->outstanding_bytes = traced->outstanding_bytes;
	finding->outstanding_count = traced->outstanding_count;
	finding->omitted_sites = traced->omitted_sites;
	SWAP(finding->sites, traced->sites);
	SWAP(finding->site_count, traced->site_count);
	SWAP(finding->cost, traced->cost);
	SWAP(finding->allocators, traced->allocators);
	if (traced->runtime)
		SWAP(finding->runtime, traced->runtime);
	if (result >= 0)
		result = ruling_withdraw_blame(finding);
	remarks_remove(&traced->notes, "memory_grows_too"); /* the survey has its own figure */
	if (result >= 0)
		result = remarks_add_all(&finding->notes, &traced->notes);
	if (result >= 0)
		result = remarks_add_all(&finding->blind_spots, &traced->blind_spots);
	if (result >= 0 && finding->site_count > 0 && finding->time - traced->time > OLD_SECONDS)
		result = REMARK(&finding->notes, "sites_are_old", finding->time - traced->time);
	return result;
}

/* A trace that blames nothing, beside a managed heap whose holders account for the growth, or in a
 * process that no longer grows: its hints are then the compiler's and the collector's. */
static bool distracts(const struct finding *traced, const struct finding *finding)
{
	if (!finding->heap.runtime || has_role(traced, ROLE_LEAK))
		return false;
	return (has_heap_holders(finding) && finding->explained >= CONFIRMING_SHARE) ||
	       (finding->verdict != VERDICT_LEAK && !finding->growing);
}

int traced_merge(const struct traced *best, struct finding *finding)
{
	struct finding traced;
	int result;

	if (!best->present || distracts(&best->finding, finding))
		return 0;
	finding_init(&traced);
	result = finding_copy(&best->finding, &traced);
	if (result >= 0)
		result = merge(&traced, finding);
	finding_clear(&traced);
	return result;
}
