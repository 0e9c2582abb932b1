/* Files of "key value" lines, such as status, meminfo and memory.stat. */
#pragma once

#include "base/base.h"

#include <dirent.h>

DEFINE_CLEANUP(DIR *, closedir)

#define SMALL_FILE (64 * KIB)

/* As text_field(), with 0 for a line that is missing. */
static inline uint64_t number_field(const char *text, const char *key)
{
	uint64_t value = 0;

	text_field(text, key, &value);
	return value;
}

/* Of a line in kB. */
static inline uint64_t bytes_field(const char *text, const char *key)
{
	return number_field(text, key) * KIB;
}
