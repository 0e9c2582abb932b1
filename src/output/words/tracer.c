/* Remarks on tracing. */
#include "output/words/words.h"

const struct wording tracer_words[] = {
	{ 0 },
};
