/* Building and ordering findings. */
#include "model/shape.h"

#include <math.h>
#include <stdarg.h>
#include <string.h>

/* text_clean() leaves room for the worst case, which a copy that is kept should not hold. */
static char *clean_tightly(const char *text)
{
	AUTO(free) char *clean = text_clean(text);

	return clean ? strdup(clean) : NULL;
}

int report_copy_clean(const struct report *from, struct report *to)
{
	int result = shape_copy(&report_shape, from, to, clean_tightly);

	for (size_t i = 0; i < to->finding_count; i++)
		if (to->findings[i].time > 0)
			to->findings[i].age_seconds =
				floor(fmax(to->time - to->findings[i].time, 0));
	return result;
}

struct finding *report_add_finding(struct report *report)
{
	struct finding *finding = ARRAY_APPEND(report->findings, report->finding_count);

	if (finding)
		finding_init(finding);
	return finding;
}

int finding_add_counter(struct finding *finding, const char *name, bool is_bytes, double value,
			double per_second)
{
	AUTO(free) char *copy = strdup(name);
	struct counter *counter =
		copy ? ARRAY_APPEND(finding->counters, finding->counter_count) : NULL;

	if (!counter)
		return -ENOMEM;
	*counter = (struct counter){ TAKE(copy), is_bytes, value, per_second };
	return 0;
}

int texts_add(struct texts *texts, const char *format, ...)
{
	AUTO(free) char *text = NULL;
	va_list arguments;

	va_start(arguments, format);
	if (vasprintf(&text, format, arguments) < 0)
		text = NULL;
	va_end(arguments);
	if (!text)
		return -ENOMEM;
	for (size_t i = 0; i < texts->count; i++)
		if (text_equal(texts->items[i], text))
			return 0;
	if (!ARRAY_APPEND(texts->items, texts->count))
		return -ENOMEM;
	texts->items[texts->count - 1] = TAKE(text);
	return 0;
}

int keys_compare(const double *left, const double *right, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		double first = isnan(left[i]) ? -INFINITY : left[i];
		double second = isnan(right[i]) ? -INFINITY : right[i];

		if (first != second)
			return first > second ? -1 : 1;
	}
	return 0;
}

static int compare_sites(const void *left, const void *right)
{
	const struct site *sites[] = { left, right };
	double keys[2][3];

	for (size_t i = 0; i < 2; i++) {
		keys[i][0] = sites[i]->role;
		keys[i][1] = sites[i]->bytes_per_second;
		keys[i][2] = (double)sites[i]->bytes;
	}
	return keys_compare(keys[0], keys[1], COUNT(keys[0]));
}

void finding_sort_sites(struct finding *finding)
{
	if (finding->site_count > 1)
		qsort(finding->sites, finding->site_count, sizeof(struct site), compare_sites);
}

#define SLIGHT_FACTOR 100 /* a site gives its place to one that holds this many times more */

/* Thousands of hints of a block each must not hide the site that holds most of the memory. */
static void rescue_heavy_sites(struct finding *finding, size_t top)
{
	struct site *sites = finding->sites;

	for (size_t i = top, place = top - 1; i < finding->site_count && place > 0; i++) {
		struct site slight = sites[place];

		if (slight.role == ROLE_LEAK || sites[i].bytes / SLIGHT_FACTOR <= slight.bytes)
			continue;
		sites[place--] = TAKE_AND_SET(sites[i], slight);
	}
	qsort(sites, top, sizeof(*sites), compare_sites);
}

void finding_keep_top(struct finding *finding, size_t top)
{
	finding_sort_sites(finding);
	if (top > 0 && finding->site_count > top)
		rescue_heavy_sites(finding, top);
	for (; top > 0 && finding->site_count > top; finding->omitted_sites++)
		site_clear(&finding->sites[--finding->site_count]);
}

/* A kill that has happened is the most urgent; the forecast of one that exited means nothing. */
static double urgency(const struct finding *finding)
{
	if (finding->subject.ended == ENDING_OOM_KILL)
		return 1;
	return finding->subject.ended == ENDING_NONE ? -finding->seconds_to_limit : NAN;
}

static int compare_findings(const void *left, const void *right)
{
	static const double ranks[] = {
		[VERDICT_LEAK] = 4,    [VERDICT_RECLAIMABLE] = 3, [VERDICT_UNDECIDED] = 2,
		[VERDICT_PLATEAU] = 1, [VERDICT_STABLE] = 0,
	};
	const struct finding *findings[] = { left, right };
	double keys[2][5];

	for (size_t i = 0; i < 2; i++) {
		keys[i][0] = findings[i]->growing ? ranks[VERDICT_LEAK] - 0.5
						  : ranks[findings[i]->verdict];
		keys[i][1] = urgency(findings[i]);
		keys[i][2] = findings[i]->growth_bytes_per_second;
		keys[i][3] = (double)findings[i]->bytes;
		keys[i][4] = -(double)findings[i]->subject.pid;
	}
	return keys_compare(keys[0], keys[1], COUNT(keys[0]));
}

void report_sort_findings(struct report *report)
{
	if (report->finding_count > 1)
		qsort(report->findings, report->finding_count, sizeof(struct finding),
		      compare_findings);
}
