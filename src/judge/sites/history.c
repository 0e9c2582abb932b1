#include "judge/sites/history.h"

#include "judge/thresholds.h"

#include <math.h>
#include <string.h>

#define KEY_FRAMES 12

static bool is_comparable(const struct site *site)
{
	return site->source == SOURCE_GO_HEAP && site->estimated &&
	       !remarks_find(&site->note, "go_uncollected");
}

/* What lies inside the application's call varies with the samples that happen to be live. */
static uint64_t key_of(const struct site *site)
{
	size_t first = 0;
	uint64_t key = 0;

	while (first < site->frame_count && !site->frames[first].own)
		first++;
	if (first == site->frame_count)
		first = 0;
	for (size_t i = first; i < MIN(site->frame_count, first + KEY_FRAMES); i++) {
		const char *function = site->frames[i].function ?: "";

		key = hash_bytes(key + site->frames[i].line, function, strlen(function));
	}
	return key | 1;
}

static struct site_mark measure(const struct finding *finding, uint64_t key, uint64_t serial)
{
	struct site_mark now = { key, serial, finding->time, .seen_at = finding->time };

	for (const struct site *site = finding->sites; site < finding->sites + finding->site_count;
	     site++) {
		if (!is_comparable(site) || key_of(site) != key)
			continue;
		now.bytes += (double)site->bytes;
		now.freed_bytes +=
			(double)site->frees * (double)site->bytes / (double)MAX(1, site->count);
	}
	return now;
}

/* The mark with this key; or else the one that has gone unseen the longest. */
static struct site_mark *mark_for(struct site_history *history, uint64_t key)
{
	struct site_mark *stalest = history->marks;

	for (struct site_mark *mark = stalest; mark < history->marks + MOST_SITES_FOLLOWED;
	     mark++) {
		if (mark->key == key)
			return mark;
		if (mark->seen_at < stalest->seen_at)
			stalest = mark;
	}
	return stalest;
}

/* Samples that were there both times add nothing to the noise. Those that came or went do. */
static double noise_between(const struct site_mark *then, const struct site_mark *now)
{
	double replaced = fmin(fmax(now->freed_bytes - then->freed_bytes, 0), then->bytes);

	return sqrt(GO_SAMPLE_BYTES * (fabs(now->bytes - then->bytes) + 2 * replaced));
}

/* Moves the mark on when the site has surely grown. Returns the role that its course earns. */
static enum role follow(struct site_mark *mark, struct site_mark *now)
{
	double gain = now->bytes - mark->bytes, span = now->time - mark->time;
	double noise = noise_between(mark, now);
	bool rose = mark->serial != now->serial && span >= LEAST_COMPARED_SECONDS &&
		    gain >= LEAST_SAMPLES_GAINED * GO_SAMPLE_BYTES;

	mark->seen_at = now->time;
	if (mark->key != now->key || gain < -SURE_DEVIATIONS * noise) {
		*mark = *now;
		return ROLE_BOUNDED;
	}
	if (rose) {
		now->rate = gain / span;
		now->error = 2 * noise / span;
	}
	if (rose && gain >= SURE_DEVIATIONS * noise) {
		now->until = now->time + 2 * span;
		*mark = *now;
	}
	if (now->time >= mark->until)
		return rose && gain >= LIKELY_DEVIATIONS * noise ? ROLE_HINT : ROLE_BOUNDED;
	now->rate = mark->rate;
	now->error = mark->error;
	return ROLE_LEAK;
}

static int promote(struct site *site, enum role role, const struct site_mark *now)
{
	double share = (double)site->bytes / fmax(1, now->bytes);

	site->role = role;
	site->bytes_per_second = share * now->rate;
	site->bytes_per_second_error = share * now->error;
	remarks_clear(&site->note);
	return REMARK(&site->note, role == ROLE_LEAK ? "go_grew_between" : "go_larger_than_before");
}

static void drop_page_hints(struct finding *finding)
{
	size_t kept = 0;

	for (struct site *site = finding->sites; site < finding->sites + finding->site_count;
	     site++) {
		if (site->source == SOURCE_FAULT && site->role != ROLE_LEAK)
			site_clear(site);
		else
			finding->sites[kept++] = *site;
	}
	finding->site_count = kept;
}

int history_compare(struct site_history *history, struct finding *finding, uint64_t serial,
		    double growth)
{
	bool promoted = false;
	int result = 0;

	for (struct site *site = finding->sites;
	     result == 0 && site < finding->sites + finding->site_count; site++) {
		struct site_mark now, *mark;
		enum role role;

		if (!is_comparable(site))
			continue;
		now = measure(finding, key_of(site), serial);
		mark = mark_for(history, now.key);
		if (mark->key != now.key && mark->key && mark->seen_at >= now.time)
			continue;
		role = follow(mark, &now);
		/* In a process that does not grow, memory has only changed hands. */
		if (role == ROLE_LEAK && !(growth > 0))
			role = ROLE_HINT;
		if (role == ROLE_BOUNDED || site->role == ROLE_LEAK)
			continue;
		result = promote(site, role, &now);
		if (role == ROLE_LEAK)
			finding->explained = fmin(1, fmax(0, finding->explained) +
							     site->bytes_per_second / growth);
		promoted = true;
	}
	if (promoted) {
		drop_page_hints(finding);
		finding_sort_sites(finding);
	}
	return result;
}

bool history_has_lead(const struct finding *finding)
{
	for (size_t i = 0; i < finding->site_count; i++)
		if (finding->sites[i].source == SOURCE_GO_HEAP &&
		    finding->sites[i].role == ROLE_HINT && finding->sites[i].bytes_per_second > 0)
			return true;
	return false;
}
