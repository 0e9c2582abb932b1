/* Remarks on censuses. */
#include "output/words/words.h"

const struct wording heap_words[] = {
	{ "census_partial",
	  "The census stopped after {0:#object}, at its limit of {1:objects|memory|time}. The heap "
	  "is larger than this, and so are its holders." },
	{ "forecast_follows_size", "The forecast follows the process's size, which grows {0:rate}: "
				   "faster than its live heap." },
	{ "heap_is_full", "Live objects fill over 90% of the heap's limit, so it has little room "
			  "left to grow in, and the process may be doing little but collect." },
	{ "live_heap_is_flat",
	  "The live objects in its managed heap are not growing: this is {0:native memory, or "
	  "holes "
	  "in the runtime's pools|room that the collector keeps for garbage, or native memory}." },
	{ "heap_unreadable",
	  "leakd cannot read this managed heap, so it cannot tell whether objects "
	  "leak in it, or what holds them." },
	{ "no_census", "leakd cannot count its objects, or see what holds them: {0}." },
	{ "heap_unsettled", "Its managed heap has not been measured often enough to tell whether "
			    "objects leak in it." },
	{ 0 },
};
