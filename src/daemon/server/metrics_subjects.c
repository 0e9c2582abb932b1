/* Metrics about subjects and their sites. PIDs would make a new series at each restart, so subjects
 * go by their names alone, and those with the same names are added up into one group. */
#include "daemon/server/metrics.h"
#include "output/phrase.h"

#include <math.h>
#include <string.h>

#define MOST_GROUPS 100
#define MOST_SITES 5 /* in a group */
#define LONGEST_LABEL 100
#define ONE_KILL_SECONDS 30 /* the ends of a group may be seen in successive surveys */

struct group_site {
	uint64_t fingerprint;
	const struct site *first;
	double bytes, growth;
};

/* Its numbers are over its living members, and NAN where none has one. */
struct group {
	char *labels;
	const struct finding *worst;
	double leaking, growing, bytes, growth, limit, seconds_to_limit, blind_spots, killed_at;
	struct group_site sites[MOST_SITES];
	size_t site_count;
};

struct groups {
	struct group *items;
	size_t count, omitted;
};

void metrics_describe(FILE *out, const char *name, const char *help)
{
	fprintf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name,
		text_ends_with(name, "_total") ? "counter" : "gauge");
}

static void groups_clear(struct groups *groups)
{
	for (size_t i = 0; i < groups->count; i++)
		free(groups->items[i].labels);
	free(groups->items);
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
static char *make_labels(const struct subject *subject)
{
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
	if (fclose(out) != 0)
		free(TAKE(labels));
	return labels;
}

static void add_to(double *sum, double value)
{
	if (isfinite(value))
		*sum = isnan(*sum) ? value : *sum + value;
}

static void add_site(struct group *group, const struct site *site)
{
	uint64_t fingerprint = site_fingerprint(site);
	size_t i = 0;

	while (i < group->site_count && (group->sites[i].fingerprint != fingerprint ||
					 group->sites[i].first->role != site->role))
		i++;
	if (i == MOST_SITES)
		return;
	if (i == group->site_count)
		group->sites[group->site_count++] = (struct group_site){ fingerprint, site };
	add_to(&group->sites[i].bytes, (double)site->bytes);
	add_to(&group->sites[i].growth, site->bytes_per_second);
}

static void add_member(struct group *group, const struct finding *finding)
{
	if (finding->subject.ended == ENDING_OOM_KILL)
		group->killed_at = fmax(group->killed_at, finding->subject.ended_at);
	if (finding->subject.ended)
		return;
	if (!group->worst)
		group->worst = finding;
	add_to(&group->leaking, finding->verdict == VERDICT_LEAK);
	add_to(&group->growing, finding->growing);
	add_to(&group->bytes, (double)finding->bytes);
	add_to(&group->growth, finding->growth_bytes_per_second);
	add_to(&group->blind_spots, (double)finding->blind_spots.count);
	if (finding->seconds_to_limit >= 0 &&
	    !(group->seconds_to_limit <= finding->seconds_to_limit)) {
		group->seconds_to_limit = finding->seconds_to_limit;
		group->limit = finding->limit_bytes ? (double)finding->limit_bytes : NAN;
	}
	for (size_t i = 0; i < finding->site_count; i++)
		if (finding->sites[i].role != ROLE_BOUNDED)
			add_site(group, &finding->sites[i]);
}

static int add_finding(struct groups *groups, const struct finding *finding)
{
	AUTO(free) char *labels = make_labels(&finding->subject);
	size_t i = 0;

	if (!labels)
		return -ENOMEM;
	while (i < groups->count && strcmp(groups->items[i].labels, labels) != 0)
		i++;
	if (i == MOST_GROUPS) {
		groups->omitted++;
		return 0;
	}
	if (i == groups->count) {
		if (!ARRAY_APPEND(groups->items, groups->count))
			return -ENOMEM;
		groups->items[i] = (struct group){ TAKE(labels), NULL, NAN, NAN, NAN,
						   NAN,		 NAN,  NAN, NAN, NAN };
	}
	add_member(&groups->items[i], finding);
	return 0;
}

struct column {
	const char *name;
	size_t offset; /* of a double */
	const char *help;
};

static void print_column(FILE *out, const struct groups *groups, const struct column *column)
{
	metrics_describe(out, column->name, column->help);
	for (size_t i = 0; i < groups->count; i++) {
		double value = *(const double *)((const char *)&groups->items[i] + column->offset);

		if (isfinite(value))
			fprintf(out, "%s{%s} %.15g\n", column->name, groups->items[i].labels,
				value);
	}
}

static void print_site(FILE *out, const struct group *group, const struct group_site *site,
		       const struct column *column)
{
	const struct frame *frame = site_best_frame(site->first);

	fprintf(out, "%s{%s", column->name, group->labels);
	print_label(out, ",fingerprint", site_fingerprint_label(site->first).text);
	print_label(out, ",function", frame ? phrase_function(frame).text : "");
	print_label(out, ",source", source_name(site->first->source));
	print_label(out, ",role", role_name(site->first->role));
	fprintf(out, "} %.15g\n", *(const double *)((const char *)site + column->offset));
}

static void print_sites(FILE *out, const struct groups *groups)
{
	static const struct column columns[] = {
		{ "leakd_site_growth_bytes_per_second", offsetof(struct group_site, growth),
		  "How fast a call path's memory grew when it was last traced." },
		{ "leakd_site_outstanding_bytes", offsetof(struct group_site, bytes),
		  "What a call path had outstanding when it was last traced." },
	};

	for (const struct column *column = columns; column < columns + COUNT(columns); column++) {
		metrics_describe(out, column->name, column->help);
		for (size_t i = 0; i < groups->count; i++)
			for (size_t j = 0; j < groups->items[i].site_count; j++)
				print_site(out, &groups->items[i], &groups->items[i].sites[j],
					   column);
	}
}

static void print_groups(FILE *out, const struct groups *groups)
{
	static const struct column columns[] = {
		{ "leakd_subject_leaking", offsetof(struct group, leaking),
		  "How many living subjects with these names leak." },
		{ "leakd_subject_growing", offsetof(struct group, growing),
		  "How many grow, but are not known to leak: for a dashboard, not for an alert." },
		{ "leakd_subject_memory_bytes", offsetof(struct group, bytes),
		  "The subject's size, swap included." },
		{ "leakd_subject_growth_bytes_per_second", offsetof(struct group, growth),
		  "How fast the subject grows now." },
		{ "leakd_subject_limit_bytes", offsetof(struct group, limit),
		  "The limit that the subject is heading for." },
		{ "leakd_subject_time_to_limit_seconds", offsetof(struct group, seconds_to_limit),
		  "The time until that limit is reached, at the present rate." },
		{ "leakd_subject_blind_spots", offsetof(struct group, blind_spots),
		  "Things that leakd could not see in the subject; the report names them." },
		{ "leakd_subject_oom_kill_timestamp_seconds", offsetof(struct group, killed_at),
		  "When the kernel last killed a subject with these names." },
	};

	metrics_describe(out, "leakd_subject_info",
			 "Always 1; the labels give the verdict and the kind of memory.");
	for (size_t i = 0; i < groups->count; i++)
		if (groups->items[i].worst)
			fprintf(out, "leakd_subject_info{%s,verdict=\"%s\",kind=\"%s\"} 1\n",
				groups->items[i].labels,
				verdict_name(groups->items[i].worst->verdict),
				kind_name(groups->items[i].worst->kind));
	for (size_t i = 0; i < COUNT(columns); i++)
		print_column(out, groups, &columns[i]);
	metrics_describe(out, "leakd_subjects_omitted",
			 "Findings left out of the metrics, to bound the number of series.");
	fprintf(out, "leakd_subjects_omitted %zu\n", groups->omitted);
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

		if (other->ended == ENDING_OOM_KILL && other->cgroup &&
		    strcmp(other->cgroup, subject->cgroup) == 0 &&
		    fabs(other->ended_at - subject->ended_at) < ONE_KILL_SECONDS &&
		    keys_compare(theirs, ours, COUNT(ours)) < 0)
			return false;
	}
	return true;
}

int metrics_write_subjects(const struct report *report, FILE *out)
{
	CLEARED(groups) struct groups groups = { 0 };
	size_t leaks = 0;

	for (size_t i = 0; i < report->finding_count; i++) {
		const struct finding *finding = &report->findings[i];
		bool listed =
			!finding->subject.ended || (finding->subject.ended == ENDING_OOM_KILL &&
						    leads_its_kill(report, finding));

		if (listed && add_finding(&groups, finding) < 0)
			return -ENOMEM;
		leaks += finding->verdict == VERDICT_LEAK && !finding->subject.ended;
	}
	metrics_describe(out, "leakd_leaks", "Living subjects that leak, listed or not.");
	fprintf(out, "leakd_leaks %zu\n", leaks);
	print_groups(out, &groups);
	print_sites(out, &groups);
	return 0;
}
