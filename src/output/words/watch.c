/* Remarks on the survey and its verdicts. */
#include "output/words/words.h"

const struct wording watch_words[] = {
	{ "advice_dentry_cache",
	  "Nothing to fix: the kernel drops cached directory entries and inodes when it needs the "
	  "room. Lookups of ever new names fill this cache." },
	{ 0 },
};
