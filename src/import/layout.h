/* Works out which columns hold times, sizes and the names of series. */
#pragma once

#include "import/cell.h"
#include "import/sheet.h"
#include "import/trend_file.h"

#define NO_COLUMN (MOST_COLUMNS + 1)

struct column {
	char heading[512];
	enum content content; /* of most of its cells */
	bool rises, falls;
	enum { USE_NONE, USE_SIZE, USE_SPARE_SIZE, USE_NAME } use;
};

struct layout {
	struct sheet sheet;
	const struct row *first, *end; /* the rows below the headings */
	size_t width, heading_count;
	size_t time;	       /* NO_COLUMN under --interval */
	size_t clock;	       /* the time of day, where the date has a column of its own */
	size_t unit;	       /* a column that names the unit */
	bool has_unsure_names; /* text is taken to name series, but no heading or form says so */
	struct column columns[NO_COLUMN + 1];
};

/* Fills in all but the sheet, from zero. A layout is large: keep it off the stack. */
int layout_find(struct layout *layout, const struct trend_file_options *options,
		struct error *error);
