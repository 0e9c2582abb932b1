#include "output/heap/diff.h"

#include "model/holders.h"
#include "output/heap/print.h"

#include <math.h>
#include <string.h>

#define MOST_ROWS 8
#define LEAST_OF_CHANGE 0.01
#define LEAST_CHANGE (16.0 * KIB) /* less is the work of the moment */

enum { BEFORE, AFTER };

/* Each side is compared with the other as if that were one second earlier, so its rates are what it
 * has more of. */
struct contrast {
	struct report reports[2];
	struct finding gains[2];
	double seconds; /* NAN unless they are of one process */
};

struct change {
	const char *name, *type;
	double bytes, gain, count_gain; /* the size is that afterwards */
};

static void contrast_clear(struct contrast *contrast)
{
	for (int side = BEFORE; side <= AFTER; side++) {
		report_clear(&contrast->reports[side]);
		finding_clear(&contrast->gains[side]);
	}
}

bool report_is_census(const struct report *report)
{
	return report->finding_count == 1 && report->findings[0].heap.unjudged;
}

static const struct finding *side_of(const struct contrast *contrast, int side)
{
	return contrast->reports[side].findings;
}

/* A variable's gain counts though another lost as much. */
static int find_gains(struct contrast *contrast, int side)
{
	struct census pair[] = { side_of(contrast, !side)->heap, side_of(contrast, side)->heap };
	struct census *heap = &contrast->gains[side].heap;
	double gained = 0;

	pair[0].time = 1;
	pair[1].time = 2;
	pair[0].partial = pair[1].partial = CUT_NONE;
	if (census_compare(pair, 2, heap) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < heap->branch_count; i++) {
		const struct branch *branch = &heap->tree[i];

		if (branch->parent ? heap->tree[branch->parent - 1].step == STEP_SCOPE
				   : branch->step != STEP_SCOPE)
			gained += fmax(branch->bytes_per_second, 0);
	}
	heap->live_bytes_per_second = fmax(heap->live_bytes_per_second, gained);
	return finding_add_holders(&contrast->gains[side], BY_GROWTH);
}

static int contrast_make(const struct diff_side sides[2], struct contrast *contrast)
{
	const struct finding *before, *after;

	for (int side = BEFORE; side <= AFTER; side++)
		if (report_copy_clean(sides[side].report, &contrast->reports[side]) < 0)
			return -ENOMEM;
	before = side_of(contrast, BEFORE);
	after = side_of(contrast, AFTER);
	contrast->seconds = after->heap.time - before->heap.time;
	if (before->subject.pid != after->subject.pid || !(contrast->seconds > 0) ||
	    fabs(before->subject.started_at - after->subject.started_at) > 1)
		contrast->seconds = NAN;
	return find_gains(contrast, BEFORE) ?: find_gains(contrast, AFTER);
}

/* The `index`th largest gain of a side. False after the last that is worth telling. */
static bool holder_change(const struct contrast *contrast, int side, size_t index,
			  struct change *change)
{
	const struct finding *gains = &contrast->gains[side];
	const struct holder *holder = index < gains->holder_count ? &gains->holders[index] : NULL;

	if (holder)
		*change = (struct change){ holder->path, holder->type, (double)holder->bytes,
					   holder->bytes_per_second, holder->items_per_second };
	return holder && change->gain >= LEAST_CHANGE;
}

static bool type_change(const struct contrast *contrast, int side, size_t index,
			struct change *change)
{
	const struct census *heap = &contrast->gains[side].heap;
	const struct census_type *type = index < heap->type_count ? &heap->types[index] : NULL;

	if (type)
		*change = (struct change){ type->name ?: "?", NULL, (double)type->bytes,
					   type->bytes_per_second, type->items_per_second };
	return type &&
	       change->gain >= fmax(LEAST_CHANGE, LEAST_OF_CHANGE * heap->live_bytes_per_second);
}

static const struct listing {
	const char *heading, *key, *name_key;
	bool (*find)(const struct contrast *contrast, int side, size_t index,
		     struct change *change);
} listings[] = {
	{ "Holders", "holders", "path", holder_change },
	{ "Types, by their own bytes", "types", "name", type_change },
};

static bool find_change(const struct listing *listing, const struct contrast *contrast, int side,
			size_t index, struct change *change)
{
	if (!listing->find(contrast, side, index, change))
		return false;
	if (side == BEFORE)
		*change = (struct change){ change->name, change->type,
					   fmax(change->bytes - change->gain, 0), -change->gain,
					   -change->count_gain };
	return true;
}

static struct label with_sign(double number, struct label size)
{
	return format_label("%s%s", number < 0 ? "-" : "+", size.text);
}

static void print_listing(const struct listing *listing, const struct contrast *contrast, FILE *out)
{
	struct change change;
	size_t rows = 0;

	for (int side = AFTER; side >= BEFORE; side--) {
		for (size_t i = 0;
		     i < MOST_ROWS && find_change(listing, contrast, side, i, &change); i++) {
			uint64_t count = (uint64_t)fmin(rint(fabs(change.count_gain)), 1e18);

			if (rows++ == 0)
				fprintf(out, "\n  %s\n    %11s %12s %11s\n", listing->heading,
					"change", "objects", "after");
			fprintf(out, "    %11s %12s %11s  %s%s%s%s\n",
				with_sign(change.gain, format_bytes(fabs(change.gain))).text,
				count ? with_sign(change.count_gain, format_count(count)).text : "",
				format_bytes(change.bytes).text, change.name,
				change.type ? " (" : "", change.type ?: "", change.type ? ")" : "");
		}
	}
}

static void print_text(const struct contrast *contrast, FILE *out)
{
	const struct finding *before = side_of(contrast, BEFORE), *after = side_of(contrast, AFTER);
	double gain = (double)after->heap.live_bytes - (double)before->heap.live_bytes;
	struct page page = page_for(out);

	fprintf(out, "HEAP  %s%s%s\n      %s went from %s to %s", page.strong,
		phrase_subject(&after->subject).text, page.plain, phrase_heap_noun(&after->heap),
		format_bytes((double)before->heap.live_bytes).text,
		format_bytes((double)after->heap.live_bytes).text);
	if (contrast->seconds > 0)
		fprintf(out, " in %s, %s\n", format_duration(contrast->seconds).text,
			phrase_growth(gain / contrast->seconds).text);
	else
		fprintf(out, "; the first census was of %s\n",
			phrase_subject(&before->subject).text);
	for (size_t i = 0; i < COUNT(listings); i++)
		print_listing(&listings[i], contrast, out);
	if (before->heap.partial || after->heap.partial)
		fputs("\n  Blind spot  A census was partial, so a change may lie in what it "
		      "counted, not in the heap.\n",
		      out);
}

/* For json_pack's "o*", which leaves out a NULL. */
static json_t *rate_to_json(const struct contrast *contrast, double gain)
{
	return contrast->seconds > 0 ? number_to_json(gain / contrast->seconds) : NULL;
}

static json_t *listing_to_json(const struct listing *listing, const struct contrast *contrast)
{
	AUTO(json_decref) json_t *rows = json_array();
	struct change change;

	for (int side = AFTER; side >= BEFORE; side--)
		for (size_t i = 0; find_change(listing, contrast, side, i, &change); i++)
			if (json_array_append_new(
				    rows,
				    json_pack("{ss ss* so so so so*}", listing->name_key,
					      change.name, "type", change.type, "bytes",
					      number_to_json(change.bytes), "bytes_change",
					      number_to_json(change.gain), "count_change",
					      number_to_json(change.count_gain), "bytes_per_second",
					      rate_to_json(contrast, change.gain))) < 0)
				return NULL;
	return TAKE(rows);
}

static json_t *side_to_json(const struct diff_side *side, const struct finding *finding)
{
	return json_pack("{so so so sI sb}", "source", text_to_json(side->name), "time",
			 number_to_json(finding->heap.time), "subject",
			 subject_to_json(&finding->subject), "live_bytes",
			 (json_int_t)finding->heap.live_bytes, "partial",
			 finding->heap.partial != 0);
}

static int print_json(const struct diff_side sides[2], const struct contrast *contrast, FILE *out)
{
	const struct finding *before = side_of(contrast, BEFORE), *after = side_of(contrast, AFTER);
	double gain = (double)after->heap.live_bytes - (double)before->heap.live_bytes;
	AUTO(json_decref)
	json_t *json = json_pack("{si so so so so*}", "schema", REPORT_SCHEMA, "before",
				 side_to_json(&sides[BEFORE], before), "after",
				 side_to_json(&sides[AFTER], after), "live_bytes_change",
				 number_to_json(gain), "live_bytes_per_second",
				 rate_to_json(contrast, gain));

	for (size_t i = 0; i < COUNT(listings); i++)
		if (json_object_set_new(json, listings[i].key,
					listing_to_json(&listings[i], contrast)) < 0)
			return -ENOMEM;
	return json_write_line(json, out);
}

int censuses_print(const struct diff_side sides[2], enum format format, FILE *out)
{
	CLEARED(contrast) struct contrast contrast = { 0 };
	int result = contrast_make(sides, &contrast);

	if (result < 0)
		return result;
	if (format == FORMAT_JSON)
		result = print_json(sides, &contrast, out);
	else
		print_text(&contrast, out);
	return stream_finish(out, result);
}
