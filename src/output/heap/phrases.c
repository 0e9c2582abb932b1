#include "output/heap/phrases.h"

#include "model/holders.h"

#include <math.h>
#include <string.h>

#define NOTABLY_OUTSIDE 0.05 /* of the live bytes */
#define NOTABLY_SHARED 0.2   /* of a holder's bytes */

static const struct language_words {
	const char *runtime, *noun, *owner;
} languages[] = {
	{ "v8", "live JavaScript heap", "V8's" },     { "cpython", "live Python heap", "Python's" },
	{ "hotspot", "live Java heap", "the JVM's" }, { "go", "live Go heap", "Go's" },
	{ NULL, "live heap", "the runtime's" },
};

static const struct language_words *words_for(const struct census *heap)
{
	const struct language_words *words = languages;

	while (words->runtime && !text_equal(words->runtime, heap->runtime))
		words++;
	return words;
}

bool finding_is_of_heap(const struct finding *finding)
{
	return finding->heap.unjudged || finding->heap.leads;
}

bool heap_is_ranked_by_growth(const struct finding *finding)
{
	return finding->heap.live_bytes_per_second > 0 &&
	       (finding->holder_count == 0 || finding->holders[0].bytes_per_second > 0);
}

bool finding_holds_growth(const struct finding *finding)
{
	return finding->verdict == VERDICT_LEAK && finding->heap.leads &&
	       finding->holder_count > 0 && finding->holders[0].path &&
	       finding->holders[0].bytes_per_second > 0;
}

bool holder_is_of_census(const struct holder *holder)
{
	return holder->bytes > 0;
}

const char *phrase_heap_noun(const struct census *heap)
{
	return words_for(heap)->noun;
}

const char *phrase_heap_pool(const struct census *heap, enum heap_pool pool)
{
	if (pool == HEAP_POOL_OBJECTS)
		return phrase_heap_noun(heap);
	return pool == HEAP_POOL_CLASSES ? "class metadata (Metaspace)" : "direct buffer memory";
}

struct phrase phrase_heap_meeting(const struct finding *finding)
{
	const struct census *heap = &finding->heap;
	struct phrase phrase = { "" };

	if (heap->limit_pool != heap->pool ||
	    (double)finding->limit_used_bytes < (1 - NOTABLY_OUTSIDE) * (double)heap->pool_bytes)
		phrase_add(&phrase, "; %s is at %s",
			   heap->limit_pool ? phrase_heap_pool(heap, heap->limit_pool)
					    : "the heap without its buffers",
			   format_bytes((double)finding->limit_used_bytes).text);
	phrase_add(&phrase, " of %s %s limit", words_for(heap)->owner,
		   format_bytes((double)finding->limit_bytes).text);
	return phrase;
}

static struct phrase phrase_heap_limit(const struct census *heap)
{
	return phrase_of("%s %s limit", words_for(heap)->owner,
			 format_bytes((double)heap->limit_bytes).text);
}

struct phrase phrase_heap_size(const struct census *heap)
{
	struct phrase phrase =
		phrase_of("%s is %s%s", phrase_heap_noun(heap), heap->partial ? "over " : "",
			  format_bytes((double)heap->live_bytes).text);

	if (heap->objects)
		phrase_add(&phrase, " in %s", phrase_counted(heap->objects, "object").text);
	if (heap->limit_bytes)
		phrase_add(&phrase, ", of %s", phrase_heap_limit(heap).text);
	if ((double)heap->outside_bytes > NOTABLY_OUTSIDE * (double)heap->live_bytes)
		phrase_add(&phrase, "; %s of it is in buffers outside the heap",
			   format_bytes((double)heap->outside_bytes).text);
	return phrase;
}

struct phrase phrase_holder_share(const struct finding *finding, const struct holder *holder)
{
	const struct census *heap = &finding->heap;
	bool grows = heap_is_ranked_by_growth(finding);
	double share = grows ? holder->bytes_per_second / heap->live_bytes_per_second
			     : (double)holder->bytes / (double)MAX(heap->live_bytes, 1);

	return phrase_of("%s%s is kept by", phrase_share(fmin(share, 1)).text,
			 !grows			       ? ""
			 : finding_is_of_heap(finding) ? " of the growth"
						       : " of the live heap's growth");
}

struct phrase phrase_holder_kind(const struct holder *holder)
{
	const char *type =
		holder->type && holder->type[0] ? type_short_name(holder->type) : "object";
	struct phrase phrase = phrase_of("%s %s", strchr("AEIOaeio", type[0]) ? "an" : "a", type);

	if (holder->root == STEP_RUNTIME)
		phrase_add(&phrase, " that native code or the runtime holds");
	if (holder->root == STEP_STACK)
		phrase_add(&phrase, " on a stack");
	if (holder->place && !holder->name)
		phrase_add(&phrase, " in %s", holder->place);
	return phrase;
}

struct phrase phrase_holder_contents(const struct holder *holder)
{
	struct phrase phrase = phrase_of("%s", format_bytes((double)holder->bytes).text);

	if (holder->bytes_per_second > 0)
		phrase_add(&phrase, ", %s", phrase_growth(holder->bytes_per_second).text);
	if (!holder->contents)
		return phrase;
	phrase_add(&phrase, ": %s %s", format_count(holder->count).text,
		   type_short_name(holder->contents));
	if (holder->items_per_second * 3600 >= 1)
		phrase_add(
			&phrase, ", +%s an hour",
			format_count((uint64_t)fmin(holder->items_per_second * 3600, 1e18)).text);
	if (holder->item_bytes)
		phrase_add(&phrase, ", %s each", format_bytes((double)holder->item_bytes).text);
	return phrase;
}

struct phrase phrase_holder_trail(const struct holder *holder)
{
	struct phrase phrase = { "" };

	if ((holder->trail || holder->name) && holder->path)
		phrase_add(&phrase, "%s%s%s", holder->path, holder->trail ? " → " : "",
			   holder->trail ?: "");
	return phrase;
}

struct phrase phrase_holder_origin(const struct holder *holder)
{
	struct phrase phrase = { "" };

	if (holder->made_by)
		phrase_add(&phrase, "mostly made in %s%s%s", holder->made_by,
			   holder->made_at ? ", at " : "", holder->made_at ?: "");
	return phrase;
}

struct phrase phrase_holder_sharing(const struct holder *holder)
{
	double share = (double)holder->shared_bytes / (double)MAX(holder->bytes, 1);
	struct phrase phrase = { "" };

	if (share >= NOTABLY_SHARED)
		phrase_add(&phrase, "%s holds %s of it too",
			   holder->shared_with ?: "something else",
			   phrase_share(fmin(share, 1)).text);
	return phrase;
}

struct phrase phrase_branch(const struct branch *branch)
{
	struct phrase phrase = { "" };

	if (branch->step == STEP_RUNTIME)
		phrase_add(&phrase, "(the runtime)");
	else if (branch->step == STEP_ELEMENT)
		phrase_add(&phrase, "[…]");
	else
		phrase_add(&phrase, "%s", branch->name ?: branch->place ?: "(globals)");
	if (branch->type)
		phrase_add(&phrase, " (%s%s)", branch->type, branch->repeats ? ", repeated" : "");
	return phrase;
}
