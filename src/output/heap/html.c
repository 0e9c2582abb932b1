#include "output/html.h"
#include "output/heap/print.h"

#define MOST_TYPES 20
#define ROW_PIXELS 20
#define NARROWEST 0.0005   /* of the whole */
#define LEAST_GROWING 0.02 /* of the heap's growth, for a box to be red */

static void print_holders(FILE *out, const struct finding *finding)
{
	for (size_t i = 0; i < finding->holder_count; i++) {
		const struct holder *holder = &finding->holders[i];

		if (!holder_is_of_census(holder))
			continue;
		fprintf(out, "<details%s%s>", finding->verdict == VERDICT_LEAK ? " class=leak" : "",
			holder == finding->holders ? " open" : "");
		html_if_any(out, "<summary>", phrase_holder_share(finding, holder).text, "");
		html_if_any(out, " <code class=own>", holder->name ?: holder->path, "</code>");
		html_if_any(out, ", ", phrase_holder_kind(holder).text, "</summary>\n");
		html_if_any(out, "<p>", phrase_holder_contents(holder).text, "</p>\n");
		html_if_any(out, "<p><code>", phrase_holder_trail(holder).text, "</code></p>\n");
		html_if_any(out, "<p>", phrase_holder_origin(holder).text, "</p>\n");
		html_if_any(out, "<p>", phrase_holder_sharing(holder).text, "</p>\n");
		fputs("</details>\n", out);
	}
}

static void print_types(FILE *out, const struct census *heap)
{
	fprintf(out,
		"<h3>Types</h3>\n<table>\n<tr><th>Type<th class=number>Objects"
		"<th class=number>Their own bytes%s\n",
		heap->unjudged ? "" : "<th class=number>Growth");
	for (size_t i = 0; i < MIN(heap->type_count, MOST_TYPES); i++) {
		const struct census_type *type = &heap->types[i];

		html_if_any(out, "<tr><td><code>", type->name ?: "?", "</code>");
		fprintf(out, "<td class=number>%s<td class=number>%s%s%s\n",
			format_count(type->count).text, format_bytes((double)type->bytes).text,
			heap->unjudged ? "" : "<td class=number>",
			heap->unjudged ? "" : phrase_growth(type->bytes_per_second).text);
	}
	fputs("</table>\n", out);
}

struct box {
	double left, next; /* where its next child starts */
	size_t row;
};

static void print_box(FILE *out, const struct finding *finding, const struct box *box,
		      const struct branch *branch, const char *name)
{
	const struct census *heap = &finding->heap;
	bool grows = finding->verdict == VERDICT_LEAK && heap->live_bytes_per_second > 0 &&
		     branch->bytes_per_second >= LEAST_GROWING * heap->live_bytes_per_second;

	fprintf(out, "<button class=heat-%s style='left:%.6f%%;width:%.6f%%;top:%zupx' title='",
		grows ? "leak" : "bounded", 100 * box->left / (double)heap->live_bytes,
		100 * (double)branch->bytes / (double)heap->live_bytes, box->row * ROW_PIXELS);
	html_escape(out, name);
	fprintf(out, ": %s%s%s'>", format_bytes((double)branch->bytes).text, grows ? ", " : "",
		grows ? phrase_growth(branch->bytes_per_second).text : "");
	html_escape(out, name);
	fputs("</button>\n", out);
}

static int print_flame_graph(FILE *out, const struct finding *finding)
{
	const struct census *heap = &finding->heap;
	AUTO(free) struct box *boxes = calloc(heap->branch_count + 1, sizeof(*boxes));
	double narrowest = NARROWEST * (double)heap->live_bytes;
	size_t rows = 0;

	if (!boxes)
		return -ENOMEM;
	for (size_t i = 0; i < heap->branch_count; i++) {
		struct box *parent = &boxes[heap->tree[i].parent];

		boxes[i + 1] = (struct box){ parent->next, parent->next, parent->row + 1 };
		parent->next += (double)heap->tree[i].bytes;
		if ((double)heap->tree[i].bytes >= narrowest)
			rows = MAX(rows, boxes[i + 1].row);
	}
	fprintf(out,
		"<h3>What keeps what</h3>\n<p class=faint>Each box keeps those below it alive%s. "
		"Click a box to zoom, and the top one to go back.</p>\n"
		"<div class=flame style='height:%zupx'>\n",
		finding->verdict == VERDICT_LEAK ? "; <span class='key heat-leak'>these</span> grow"
						 : "",
		(rows + 1) * ROW_PIXELS);
	print_box(out, finding, boxes, &(struct branch){ .bytes = heap->live_bytes },
		  phrase_heap_noun(heap));
	for (size_t i = 0; i < heap->branch_count; i++)
		if ((double)heap->tree[i].bytes >= narrowest)
			print_box(out, finding, &boxes[i + 1], &heap->tree[i],
				  phrase_branch(&heap->tree[i]).text);
	fputs("</div>\n", out);
	return 0;
}

int html_heap(FILE *out, const struct finding *finding)
{
	const struct census *heap = &finding->heap;
	int result = 0;

	if (!heap->runtime)
		return 0;
	if (!heap->unjudged)
		html_if_any(out, "<p>The ", phrase_heap_size(heap).text, ".</p>\n");
	print_holders(out, finding);
	if (heap->branch_count > 0 && heap->live_bytes > 0)
		result = print_flame_graph(out, finding);
	if (heap->type_count > 0)
		print_types(out, heap);
	return result;
}
