/* Remarks on runtimes and owners. */
#include "output/words/words.h"

const struct wording lang_words[] = {
	{ 0 },
};
