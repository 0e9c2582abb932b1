#include "daemon/announce.h"

#include "output/heap/phrases.h"
#include "output/json.h"

#include <math.h>
#include <string.h>

#define LOGGED_SITES 5 /* and holders and types; more sites only if they are blamed */
#define MOST_BLAMED 16
#define FEWEST_FRAMES 16 /* before such sites are dropped to make room */
#define MOST_FRAMES 64
#define LONGEST_LINE 16000 /* container runtimes split lines at 16 KiB */
#define LOGGED_PATH 200

struct phrase announce_blame(const struct finding *finding)
{
	const struct site *site = finding->sites;

	if (finding->site_count > 0 && site->role == ROLE_LEAK && site->descriptor_type)
		return phrase_of("; %s opened in %s",
				 phrase_hourly(site->count_per_second, " descriptors").text,
				 phrase_site_name(site).text);
	if (finding_holds_growth(finding))
		return phrase_of("; %s kept by %s",
				 format_rate(finding->holders[0].bytes_per_second).text,
				 phrase_fit(finding->holders[0].path, LOGGED_PATH).text);
	if (finding->site_count > 0 && site->role == ROLE_LEAK && site->frame_count > 0)
		return phrase_of("; %s allocated in %s", format_rate(site->bytes_per_second).text,
				 phrase_site_name(site).text);
	return (struct phrase){ "" };
}

static void cut_stacks(json_t *sites, size_t frames)
{
	json_t *site;
	size_t index;

	json_array_foreach (sites, index, site)
		while (json_array_remove(json_object_get(site, "frames"), frames) == 0)
			json_object_set_new(site, "truncated", json_true());
}

static void cut_list(json_t *list, size_t kept)
{
	while (json_array_remove(list, kept) == 0)
		continue;
}

/* Shippers cut long lines, and more people can read a log than the store. */
static void log_json(const char *event, const struct finding *finding)
{
	AUTO(json_decref) json_t *json = json_of_finding(finding);
	json_t *sites = json_object_get(json, "sites"), *heap = json_object_get(json, "heap");
	size_t kept = LOGGED_SITES, frames = MOST_FRAMES;
	AUTO(free) char *line = NULL;

	while (kept < MIN(finding->site_count, MOST_BLAMED) &&
	       finding->sites[kept].role == ROLE_LEAK)
		kept++;
	cut_list(json_object_get(json, "holders"), LOGGED_SITES);
	cut_list(json_object_get(heap, "types"), LOGGED_SITES);
	json_object_del(heap, "tree");
	json_object_del(json, "history");
	json_object_set_new(json, "event", json_string(event));
	while (json && frames > 0) {
		cut_list(sites, kept);
		cut_stacks(sites, frames);
		if (finding->site_count > kept)
			json_object_set_new(json, "omitted_sites",
					    number_to_json((double)(finding->omitted_sites +
								    finding->site_count - kept)));
		free(line);
		line = json_dumps(json, JSON_FLAGS);
		if (!line || strlen(line) <= LONGEST_LINE)
			break;
		if (frames <= FEWEST_FRAMES && kept > LOGGED_SITES)
			kept--;
		else
			frames /= 2;
	}
	if (line)
		fprintf(stderr, "%s\n", line);
}

void announce(enum occasion occasion, const struct finding *finding, enum format format)
{
	static const char *const endings[] = {
		[ENDING_EXIT] = "ended",
		[ENDING_OOM_KILL] = "killed for lack of memory",
		[ENDING_HOST_REBOOT] = "was growing before the host restarted",
	};
	const struct {
		const char *event, *headline;
	} occasions[] = {
		[OCCASION_VERDICT] = { "verdict", verdict_name(finding->verdict) },
		[OCCASION_NEAR_LIMIT] = { "near_limit", "near its limit" },
		[OCCASION_PRESSURE] = { "pressure", "short of memory" },
		[OCCASION_ENDED] = { "ended", endings[finding->subject.ended] },
		[OCCASION_STATUS] = { "status", verdict_name(finding->verdict) },
	};
	struct phrase growth = { "" };

	if (format == FORMAT_JSON) {
		log_json(occasions[occasion].event, finding);
		return;
	}
	if (finding->kind != KIND_DESCRIPTORS && finding->verdict != VERDICT_PLATEAU &&
	    finding->verdict != VERDICT_STABLE && finding->growth_bytes_per_second > 0)
		phrase_add(&growth, ", growing %s (%s)",
			   format_rate(finding->growth_bytes_per_second).text,
			   finding->heap.leads
				   ? phrase_heap_pool(&finding->heap, finding->heap.pool)
				   : kind_name(finding->kind));
	if (growth.text[0] && finding->limit_bytes && !finding->subject.ended &&
	    isfinite(finding->seconds_to_limit))
		phrase_add(&growth, "; a limit of %s is about %s away",
			   format_bytes((double)finding->limit_bytes).text,
			   format_duration(finding->seconds_to_limit).text);
	if (finding->descriptors.count > 0)
		phrase_add(&growth, "; %s", phrase_descriptors(finding).text);
	log_line("%s: %s: %s%s%s", occasions[occasion].headline,
		 phrase_subject(&finding->subject).text, format_bytes((double)finding->bytes).text,
		 growth.text, announce_blame(finding).text);
}
