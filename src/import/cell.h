/* Reads the numbers, sizes and times in a table's cells, as people and their tools spell them. */
#pragma once

#include "base/base.h"

/* A cell can be read in two ways: with a decimal point or comma, and the day or the month first. */
enum way { WAY_POINT, WAY_COMMA, WAY_DAY_FIRST = 0, WAY_MONTH_FIRST, WAYS };
enum dimension { DIMENSION_NONE, DIMENSION_BYTES, DIMENSION_SECONDS, DIMENSION_PERCENT };

/* Those from CONTENT_SIZE on are values, and those from CONTENT_NUMBER on can be times. */
enum content {
	CONTENT_MISSING, /* empty, null, NaN and the like */
	CONTENT_TEXT,
	CONTENT_UNIT,
	CONTENT_SIZE,
	CONTENT_SHARE,
	CONTENT_SIZE_AND_LIMIT, /* 233MiB / 2GiB */
	CONTENT_NUMBER,
	CONTENT_DURATION,
	CONTENT_CLOCK,
	CONTENT_DATE,
	CONTENT_DATE_AND_CLOCK,
	CONTENT_COUNT,
};

struct unit {
	enum dimension dimension;
	double factor;
};

enum content cell_content(const char *cell);
bool cell_is_missing(const char *cell);
/* In bytes, seconds or percent, or NAN. `unit` is replaced by the cell's own, if it has one. */
double cell_number(const char *cell, enum way way, struct unit *unit);
bool cell_unit(const char *cell, struct unit *unit); /* a unit's name and nothing else */

/* The last unit of this dimension among a heading's words: "RSS (MiB)", "elapsed_minutes". */
bool heading_unit(const char *heading, enum dimension dimension, struct unit *unit);
/* Whether one of a heading's words is among `words`, each of which has a space on both sides. */
bool heading_has(const char *heading, const char *words);
bool heading_names_time(const char *heading);
