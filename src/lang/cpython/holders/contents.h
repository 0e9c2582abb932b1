/* What a container's newest items are, and what each of them costs. */
#pragma once

#include "lang/cpython/holders/objects.h"

struct contents {
	char types[4 * NAME_SIZE]; /* "bytes, dict", or for a dict "str: Session" */
	double item_bytes;	   /* with what only that item refers to */
};

void contents_sample(struct objects *objects, uint64_t container, uint64_t newest,
		     struct contents *contents);
