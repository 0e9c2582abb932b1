/* The names of properties that stand in a program's source. V8 does not record whether a property's
 * name was written there or computed from data, so only names that are found there are shown. */
#pragma once

#include "lang/v8/objects.h"

struct v8_vocabulary {
	struct table words, scripts;
	size_t characters;
};

void v8_vocabulary_init(struct v8_vocabulary *vocabulary);
void v8_vocabulary_clear(struct v8_vocabulary *vocabulary);
/* Reads a script's source, unless it has before. Past 64 Mi characters in all, it reads no more. */
void v8_vocabulary_add(struct v8_vocabulary *vocabulary, struct v8 *v8, uint64_t script);
/* Whether some source has `.name`, `#name`, `name:`, `name =` or `name;`, outside quotes.
 * With `only_own`, Node's and the dependencies' scripts do not count. */
bool v8_vocabulary_has(const struct v8_vocabulary *vocabulary, struct v8 *v8, uint64_t string,
		       bool only_own);
