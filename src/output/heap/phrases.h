/* The words for a managed heap and its holders. They take findings whose strings are clean. */
#pragma once

#include "output/phrase.h"

/* Whether the finding is about its managed heap: a bare census, or a verdict that follows it. */
bool finding_is_of_heap(const struct finding *finding);
bool heap_is_ranked_by_growth(const struct finding *finding);
bool finding_holds_growth(
	const struct finding *finding); /* its first holder keeps its heap's leak */
bool holder_is_of_census(const struct holder *holder);

const char *phrase_heap_noun(const struct census *heap); /* live JavaScript heap */
const char *phrase_heap_pool(const struct census *heap, enum heap_pool pool);
struct phrase phrase_heap_meeting(const struct finding *finding); /* of V8's 2 GiB limit */
struct phrase phrase_heap_size(const struct census *heap);	  /* live Go heap is 21 MiB in... */
struct phrase phrase_holder_share(const struct finding *finding,  /* 97% of the growth is kept by */
				  const struct holder *holder);
struct phrase phrase_holder_kind(const struct holder *holder);	   /* a Map in sessions.js */
struct phrase phrase_holder_contents(const struct holder *holder); /* 96 MiB in 48,000 Session... */
struct phrase phrase_holder_trail(const struct holder *holder);	   /* or empty */
struct phrase phrase_holder_origin(const struct holder *holder);   /* or empty */
struct phrase phrase_holder_sharing(const struct holder *holder);  /* or empty */
struct phrase phrase_branch(const struct branch *branch);	   /* history (Array) */
