/* Remarks on files of sizes. */
#include "output/words/words.h"

const struct wording import_words[] = {
	{ 0 },
};
