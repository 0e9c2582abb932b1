/* A flame graph of outstanding bytes, callers on top. Sorting the sites by their names, outermost
 * first, makes each box a run of neighbours, so no tree is built. */
#include "output/html.h"

#include <string.h>

#define ROW_PIXELS 20
#define DEEPEST 256
#define NARROWEST 0.0005 /* of the whole; this bounds the boxes in a row */

struct graph {
	FILE *out;
	const struct site **sites;
	double total;
};

struct run {
	size_t first, end; /* among the sorted sites */
	double before;	   /* the bytes to its left */
};

/* Empty past the innermost frame, which sorts first. */
static struct phrase name_at(const struct site *site, size_t depth)
{
	if (depth >= site->frame_count)
		return (struct phrase){ "" };
	return phrase_function(&site->frames[site->frame_count - 1 - depth]);
}

static int compare_paths(const void *left, const void *right)
{
	const struct site *first = *(const struct site *const *)left;
	const struct site *second = *(const struct site *const *)right;
	int order = 0;

	for (size_t depth = 0; !order && depth < MAX(first->frame_count, second->frame_count);
	     depth++)
		order = strcmp(name_at(first, depth).text, name_at(second, depth).text);
	return order;
}

/* Returns the box's bytes. */
static double print_box(const struct graph *graph, const struct run *run, size_t row,
			const char *name)
{
	double bytes[ROLE_LEAK + 1] = { 0 }, all = 0;
	const char *heat;

	for (size_t i = run->first; i < run->end; i++) {
		bytes[graph->sites[i]->role] += (double)graph->sites[i]->bytes;
		all += (double)graph->sites[i]->bytes;
	}
	if (all < NARROWEST * graph->total)
		return all;
	if (bytes[ROLE_LEAK] > 0)
		heat = bytes[ROLE_LEAK] < all ? "mixed" : "leak";
	else
		heat = bytes[ROLE_HINT] > 0 ? "hint" : "bounded";
	fprintf(graph->out,
		"<button class=heat-%s style='left:%.6f%%;width:%.6f%%;top:%zupx' title='", heat,
		100 * run->before / graph->total, 100 * all / graph->total, row * ROW_PIXELS);
	html_escape(graph->out, name);
	fprintf(graph->out, ": %s, %s leaking'>", format_bytes(all).text,
		format_bytes(bytes[ROLE_LEAK]).text);
	html_escape(graph->out, name);
	fputs("</button>\n", graph->out);
	return all;
}

static void print_callees(const struct graph *graph, const struct run *caller, size_t depth)
{
	struct run run = { caller->first, caller->first, caller->before };

	for (; depth < DEEPEST && run.first < caller->end; run.first = run.end) {
		struct phrase name = name_at(graph->sites[run.first], depth);
		double bytes = (double)graph->sites[run.end++]->bytes;

		if (name.text[0]) {
			while (run.end < caller->end &&
			       strcmp(name_at(graph->sites[run.end], depth).text, name.text) == 0)
				run.end++;
			bytes = print_box(graph, &run, depth + 1, name.text);
			if (bytes >= NARROWEST * graph->total)
				print_callees(graph, &run, depth + 1);
		}
		run.before += bytes;
	}
}

int html_flame_graph(FILE *out, const struct finding *finding)
{
	AUTO(free) const struct site **sites = calloc(finding->site_count + 1, sizeof(void *));
	struct graph graph = { out, sites };
	struct run all = { 0 };
	bool blamed = false;
	size_t depth = 0;

	if (!sites)
		return -ENOMEM;
	for (size_t i = 0; i < finding->site_count; i++)
		blamed |= finding->sites[i].role == ROLE_LEAK;
	for (size_t i = 0; i < finding->site_count; i++) {
		const struct site *site = &finding->sites[i];

		/* A hint's pages may be the very ones that a leaking site's blocks lie in. */
		if (blamed && site->role == ROLE_HINT)
			continue;
		sites[all.end++] = site;
		graph.total += (double)site->bytes;
		depth = MAX(depth, site->frame_count);
	}
	if (graph.total == 0)
		return 0;
	qsort(sites, all.end, sizeof(void *), compare_paths);
	fprintf(out,
		"<h3>Flame graph</h3>\n<p class=faint>Bytes outstanding at the listed sites, "
		"callers "
		"on top: <span class='key heat-leak'>leaking</span> <span class='key heat-mixed'>"
		"partly leaking</span> <span class='key heat-hint'>hint</span> <span class='key "
		"heat-bounded'>not growing</span>. Click a box to zoom, and the top one to go back."
		"</p>\n<div class=flame style='height:%zupx'>\n",
		(MIN(depth, DEEPEST) + 1) * ROW_PIXELS);
	print_box(&graph, &all, 0, phrase_name(&finding->subject));
	print_callees(&graph, &all, 0);
	fputs("</div>\n", out);
	return 0;
}
