/* Remarks on censuses. */
#include "output/words/words.h"

const struct wording heap_words[] = {
	{ "census_partial",
	  "The census stopped after {0:#object}, at its limit of {1:objects|memory|time}. The heap "
	  "is larger than this, and so are its holders." },
	{ 0 },
};
