/* Remarks on a target's files and symbols. */
#include "output/words/words.h"

const struct wording ground_words[] = {
	{ 0 },
};
