/* Remarks on the daemon and its store. */
#include "output/words/words.h"

const struct wording daemon_words[] = {
	{ 0 },
};
