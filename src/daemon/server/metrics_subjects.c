/* Metrics about subjects and their sites. PIDs would make a new series at each restart, so subjects
 * go by their names alone, and those with the same names are added up into one group. */
#include "daemon/server/metrics.h"
#include "output/phrase.h"

#include <math.h>
#include <string.h>

#define MOST_GROUPS 100
#define MOST_SITES 5 /* in a group */
#define MOST_HOLDERS 3
#define LONGEST_LABEL 100
#define ONE_KILL_SECONDS 30 /* the ends of a group may be seen in successive surveys */

enum {
	LEAKING,
	GROWING,
	BYTES,
	GROWTH,
	LIMIT,
	TIME_LEFT,
	BLIND_SPOTS,
	KILLED_AT,
	SITE_GROWTH,
	SITE_BYTES,
	HEAP_BYTES,
	HEAP_GROWTH,
	HEAP_LIMIT,
	HOLDER_BYTES,
	HOLDER_GROWTH,
	DESCRIPTORS,
	DESCRIPTOR_GROWTH,
	DESCRIPTOR_LIMIT,
	SITE_DESCRIPTOR_GROWTH,
	COLUMNS
};

static const struct {
	const char *name, *help;
} columns[] = {
	[LEAKING] = { "leakd_subject_leaking", "How many living subjects with these names leak." },
	[GROWING] = { "leakd_subject_growing", "How many grow, but are not known to leak." },
	[BYTES] = { "leakd_subject_memory_bytes", "The subject's size, swap included." },
	[GROWTH] = { "leakd_subject_growth_bytes_per_second", "How fast the subject grows now." },
	[LIMIT] = { "leakd_subject_limit_bytes", "The limit that the subject is heading for." },
	[TIME_LEFT] = { "leakd_subject_time_to_limit_seconds",
			"The time until that limit is reached, at the present rate." },
	[BLIND_SPOTS] = { "leakd_subject_blind_spots", "Things that leakd could not see in the "
						       "subject; the report names them." },
	[KILLED_AT] = { "leakd_subject_oom_kill_timestamp_seconds",
			"When the kernel last killed a subject with these names." },
	[SITE_GROWTH] = { "leakd_site_growth_bytes_per_second",
			  "How fast a call path's memory grew when it was last traced." },
	[SITE_BYTES] = { "leakd_site_outstanding_bytes",
			 "What a call path had outstanding when it was last traced." },
	[DESCRIPTORS] = { "leakd_subject_descriptors",
			  "Open descriptors, where they grow or have run out." },
	[DESCRIPTOR_GROWTH] = { "leakd_subject_descriptors_per_second", "How fast those grow." },
	[DESCRIPTOR_LIMIT] = { "leakd_subject_descriptor_limit", "The most that may be open." },
	[SITE_DESCRIPTOR_GROWTH] = { "leakd_site_descriptors_per_second",
				     "How fast a call path left descriptors open when it was last "
				     "traced." },
	[HEAP_BYTES] = { "leakd_heap_live_bytes", "What is live in the subject's managed heap." },
	[HEAP_GROWTH] = { "leakd_heap_growth_bytes_per_second", "How fast that grows." },
	[HEAP_LIMIT] = { "leakd_heap_limit_bytes",
			 "The most that the runtime lets its heap hold." },
	[HOLDER_BYTES] = { "leakd_holder_bytes",
			   "What a holder in a growing heap kept alive at the last census." },
	[HOLDER_GROWTH] = { "leakd_holder_growth_bytes_per_second", "How fast that grows." },
};

/* The subjects, or their sites or holders, that have one set of labels. */
struct row {
	char *labels;
	const struct finding *worst; /* of the living subjects */
	size_t site_rows, holder_rows;
	double values[COLUMNS]; /* over the living; NAN where none has one */
};

struct rows {
	struct row items[MOST_GROUPS * (1 + MOST_SITES + MOST_HOLDERS)];
	size_t count, groups, omitted;
};

void metrics_describe(FILE *out, const char *name, const char *help)
{
	fprintf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name,
		text_ends_with(name, "_total") ? "counter" : "gauge");
}

/* Clean text has no newline, which leaves two characters to escape. */
static void print_label(FILE *out, const char *before, const char *value)
{
	struct phrase cut = phrase_fit(value ? value : "", LONGEST_LABEL);

	fprintf(out, "%s=\"", before);
	for (const char *next = cut.text; *next; next++)
		fprintf(out, "%s%c", *next == '"' || *next == '\\' ? "\\" : "", *next);
	fputc('"', out);
}

/* Empty labels are spelled out: under honor_labels, they keep Prometheus from filling in the
 * namespace and pod of leakd itself. */
static char *make_labels(const struct subject *subject, const struct site *site, const char *holder)
{
	const struct frame *frame = site ? site_best_frame(site) : NULL;
	char *labels = NULL;
	size_t size;
	FILE *out = open_memstream(&labels, &size);

	if (!out)
		return NULL;
	print_label(out, "type", subject_type_name(subject->type));
	print_label(out, ",name", phrase_name(subject));
	print_label(out, ",unit", subject->unit);
	print_label(out, ",namespace", subject->pod_namespace);
	print_label(out, ",pod", subject->pod);
	print_label(out, ",container", subject->container);
	if (site) {
		print_label(out, ",fingerprint", site_fingerprint_label(site).text);
		print_label(out, ",function", frame ? phrase_function(frame).text : "");
		print_label(out, ",source", source_name(site->source));
		print_label(out, ",role", role_name(site->role));
	}
	if (holder)
		print_label(out, ",holder", holder);
	if (fclose(out) != 0)
		free(TAKE(labels));
	return labels;
}

static void add_to(double *sum, double value)
{
	if (isfinite(value))
		*sum = isnan(*sum) ? value : *sum + value;
}

/* Takes the labels. Makes the row if need be, unless `*made` is `most` already. */
static struct row *row_for(struct rows *rows, char *given, size_t *made, size_t most)
{
	AUTO(free) char *labels = given;

	for (size_t i = 0; labels && i < rows->count; i++)
		if (strcmp(rows->items[i].labels, labels) == 0)
			return &rows->items[i];
	if (!labels || *made == most)
		return NULL;
	++*made;
	rows->items[rows->count] =
		(struct row){ TAKE(labels), .values = { [0 ... COLUMNS - 1] = NAN } };
	return &rows->items[rows->count++];
}

static void add_heap(struct rows *rows, struct row *group, const struct finding *finding)
{
	const struct census *heap = &finding->heap;

	if (!heap->runtime || heap->partial)
		return;
	add_to(&group->values[HEAP_BYTES], heap->live_bytes ? (double)heap->live_bytes : NAN);
	add_to(&group->values[HEAP_GROWTH], heap->live_bytes_per_second);
	add_to(&group->values[HEAP_LIMIT], heap->limit_bytes ? (double)heap->limit_bytes : NAN);
	for (size_t i = 0; heap->leads && i < finding->holder_count; i++) {
		const struct holder *holder = &finding->holders[i];
		struct row *row =
			row_for(rows, make_labels(&finding->subject, NULL, holder->path ?: ""),
				&group->holder_rows, MOST_HOLDERS);

		if (!row)
			continue;
		add_to(&row->values[HOLDER_BYTES], (double)holder->bytes);
		add_to(&row->values[HOLDER_GROWTH], holder->bytes_per_second);
	}
}

static void add_finding(struct rows *rows, const struct finding *finding)
{
	const struct subject *subject = &finding->subject;
	struct row *group = row_for(rows, make_labels(subject, NULL, NULL), &rows->groups,
				    MOST_GROUPS),
		   *row;

	rows->omitted += !group;
	if (group && subject->ended)
		group->values[KILLED_AT] = fmax(group->values[KILLED_AT], subject->ended_at);
	if (!group || subject->ended)
		return;
	if (!group->worst)
		group->worst = finding;
	add_to(&group->values[LEAKING], finding->verdict == VERDICT_LEAK);
	add_to(&group->values[GROWING], finding->growing);
	add_to(&group->values[BYTES], (double)finding->bytes);
	add_to(&group->values[GROWTH], finding->growth_bytes_per_second);
	add_to(&group->values[BLIND_SPOTS], (double)finding->blind_spots.count);
	if (finding->seconds_to_limit >= 0 &&
	    !(group->values[TIME_LEFT] <= finding->seconds_to_limit)) {
		group->values[TIME_LEFT] = finding->seconds_to_limit;
		group->values[LIMIT] = finding->limit_bytes ? (double)finding->limit_bytes : NAN;
	}
	for (const struct site *site = finding->sites; site < finding->sites + finding->site_count;
	     site++) {
		if (site->role == ROLE_BOUNDED ||
		    !(row = row_for(rows, make_labels(subject, site, NULL), &group->site_rows,
				    MOST_SITES)))
			continue;
		add_to(&row->values[SITE_BYTES], (double)site->bytes);
		add_to(&row->values[SITE_GROWTH], site->bytes_per_second);
		add_to(&row->values[SITE_DESCRIPTOR_GROWTH], site->count_per_second ?: NAN);
	}
	if (finding->descriptors.count > 0) {
		add_to(&group->values[DESCRIPTORS], finding->descriptors.count);
		add_to(&group->values[DESCRIPTOR_GROWTH], finding->descriptors.per_second);
		add_to(&group->values[DESCRIPTOR_LIMIT], finding->descriptors.limit ?: NAN);
	}
	add_heap(rows, group, finding);
}

static void print_rows(FILE *out, const struct rows *rows)
{
	const struct row *end = rows->items + rows->count;

	metrics_describe(out, "leakd_subject_info",
			 "Always 1; the labels give the verdict and the kind of memory.");
	for (const struct row *row = rows->items; row < end; row++)
		if (row->worst)
			fprintf(out, "leakd_subject_info{%s,verdict=\"%s\",kind=\"%s\"} 1\n",
				row->labels, verdict_name(row->worst->verdict),
				kind_name(row->worst->kind));
	for (size_t i = 0; i < COLUMNS; i++) {
		metrics_describe(out, columns[i].name, columns[i].help);
		for (const struct row *row = rows->items; row < end; row++)
			if (isfinite(row->values[i]))
				fprintf(out, "%s{%s} %.15g\n", columns[i].name, row->labels,
					row->values[i]);
	}
	metrics_describe(out, "leakd_subjects_omitted",
			 "Findings left out of the metrics, to bound the number of series.");
	fprintf(out, "leakd_subjects_omitted %zu\n", rows->omitted);
}

/* The kernel may kill a whole cgroup at once. That is one event, named for its largest process. */
static bool leads_its_kill(const struct report *report, const struct finding *finding)
{
	const struct subject *subject = &finding->subject;

	if (!subject->cgroup || strcmp(subject->cgroup, "/") == 0)
		return true;
	for (size_t i = 0; i < report->finding_count; i++) {
		const struct subject *other = &report->findings[i].subject;
		const double ours[] = { subject->pid != 0, (double)finding->bytes, subject->pid };
		const double theirs[] = { other->pid != 0, (double)report->findings[i].bytes,
					  other->pid };

		if (other->ended == ENDING_OOM_KILL && text_equal(other->cgroup, subject->cgroup) &&
		    fabs(other->ended_at - subject->ended_at) < ONE_KILL_SECONDS &&
		    keys_compare(theirs, ours, COUNT(ours)) < 0)
			return false;
	}
	return true;
}

void metrics_write_subjects(const struct report *report, FILE *out)
{
	struct rows rows = { .count = 0 };
	size_t leaks = 0;

	for (size_t i = 0; i < report->finding_count; i++) {
		const struct finding *finding = &report->findings[i];

		if (!finding->subject.ended ||
		    (finding->subject.ended == ENDING_OOM_KILL && leads_its_kill(report, finding)))
			add_finding(&rows, finding);
		leaks += finding->verdict == VERDICT_LEAK && !finding->subject.ended;
	}
	metrics_describe(out, "leakd_leaks", "Living subjects that leak, listed or not.");
	fprintf(out, "leakd_leaks %zu\n", leaks);
	print_rows(out, &rows);
	while (rows.count > 0)
		free(rows.items[--rows.count].labels);
}
