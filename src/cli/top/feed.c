#include "cli/top/feed.h"

#include <math.h>

#define MOST_ROWS 500	    /* of a survey; a finding takes a few KiB */
#define SILENT_SECONDS 300  /* a daemon that has not written for this long is not running */
#define RECENT_SECONDS 3600 /* a kill stays in view for this long */

static bool daemon_is_running(struct store *store)
{
	AUTO(free) struct store_run *runs = NULL;
	size_t count = 0;

	return store_runs(store, &runs, &count, NULL) == 0 && count > 0 &&
	       !runs[count - 1].finished &&
	       clock_wall_seconds() - runs[count - 1].seen_at < SILENT_SECONDS;
}

int feed_open(const struct top_options *options, struct feed *feed, struct error *error)
{
	const struct monitor_rules rules = { options->interval, options->min_span };

	*feed = (struct feed){ 0 };
	if (options->folder)
		return store_open_reader(options->folder, &feed->store, error);
	if (options->scope.type == SCOPE_HOST &&
	    store_open_reader(options->usual_folder, &feed->store, NULL) == 0 &&
	    daemon_is_running(feed->store))
		return 0;
	store_close(TAKE(feed->store));
	return surveyor_new(&options->scope, &rules, &feed->surveyor, error);
}

static int read_store(struct feed *feed, struct report *report, struct error *error)
{
	double now = clock_wall_seconds();
	bool running = daemon_is_running(feed->store);
	struct store_query query = { .all = true, .since = running ? now - RECENT_SECONDS : 0 };
	int result = store_read(feed->store, &query, report, error);
	size_t kept = 0;

	if (result < 0)
		return result;
	for (size_t i = 0; i < report->finding_count; i++) {
		struct finding *finding = &report->findings[i];

		if (finding->subject.ended == ENDING_EXIT && finding->verdict != VERDICT_LEAK)
			finding_clear(finding);
		else
			report->findings[kept++] = *finding;
	}
	report->finding_count = kept;
	feed->origin = phrase_of("%s, %s ago",
				 running ? "from the daemon"
					 : "the daemon is not running; as it left things",
				 format_duration(fmax(now - report->time, 1)).text);
	report->time = now; /* which each row's age counts from */
	return 0;
}

static int compare_entries(const void *left, const void *right)
{
	const struct monitor_entry *a = *(void *const *)left, *b = *(void *const *)right;

	return keys_compare((double[]){ a->verdict == VERDICT_LEAK, fmax(a->bytes_per_second, 0),
					(double)a->bytes },
			    (double[]){ b->verdict == VERDICT_LEAK, fmax(b->bytes_per_second, 0),
					(double)b->bytes },
			    3);
}

static int take_survey(struct feed *feed, struct report *report, struct error *error)
{
	AUTO(free) const struct monitor_entry **ranked = NULL;
	const struct monitor_entry *entries;
	size_t count;
	int result = surveyor_run(feed->surveyor, error);

	if (result < 0)
		return result;
	monitor_entries(surveyor_monitor(feed->surveyor), &entries, &count);
	ranked = calloc(count + 1, sizeof(void *));
	if (!ranked)
		return error_set(error, -ENOMEM, "out of memory");
	for (size_t i = 0; i < count; i++) {
		if (entries[i].ended)
			continue;
		ranked[report->subjects++] = &entries[i];
		report->undecided += entries[i].verdict == VERDICT_UNDECIDED;
	}
	qsort(ranked, report->subjects, sizeof(void *), compare_entries);
	for (size_t i = 0; i < MIN(report->subjects, MOST_ROWS); i++) {
		struct finding *finding = report_add_finding(report);

		if (!finding ||
		    monitor_finding(surveyor_monitor(feed->surveyor), ranked[i]->key, finding) < 0)
			return error_set(error, -ENOMEM, "out of memory");
	}
	report->time = clock_wall_seconds();
	feed->origin = (struct phrase){ "surveying by itself, with no probes" };
	return 0;
}

int feed_refresh(struct feed *feed, struct error *error)
{
	CLEARED(report) struct report report = { 0 };
	struct report clean;
	int result =
		feed->store ? read_store(feed, &report, error) : take_survey(feed, &report, error);

	if (result < 0)
		return result;
	if (report_copy_clean(&report, &clean) < 0)
		return error_set(error, -ENOMEM, "out of memory");
	report_clear(&feed->report);
	feed->report = clean;
	return 0;
}

void feed_clear(struct feed *feed)
{
	store_close(feed->store);
	surveyor_free(feed->surveyor);
	report_clear(&feed->report);
}
