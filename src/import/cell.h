/* Reads the numbers, sizes and times in a table's cells, as people and their tools spell them. */
#pragma once

#include "base/base.h"

enum decimal { DECIMAL_POINT, DECIMAL_COMMA, DECIMAL_COUNT };
enum date_order { ORDER_DAY_FIRST, ORDER_MONTH_FIRST, ORDER_COUNT };
enum dimension { DIMENSION_NONE, DIMENSION_BYTES, DIMENSION_SECONDS, DIMENSION_PERCENT };

struct unit {
	enum dimension dimension;
	double factor;
};

struct quantity {
	double number;
	struct unit unit; /* all zero if the cell has none */
};

struct moment {
	double seconds; /* since the epoch; since midnight if it has no date */
	bool has_date, has_clock;
};

bool cell_is_missing(const char *cell); /* empty, null, NaN and the like */
bool cell_quantity(const char *cell, enum decimal decimal, struct quantity *quantity);
bool cell_moment(const char *cell, enum date_order order, struct moment *moment);
bool cell_unit(const char *cell, struct unit *unit); /* a unit's name and nothing else */

/* The last unit of this dimension among a heading's words: "RSS (MiB)", "elapsed_minutes". */
bool heading_unit(const char *heading, enum dimension dimension, struct unit *unit);
/* Whether one of a heading's words is among `words`, each of which has a space on both sides. */
bool heading_has(const char *heading, const char *words);
