/* The samples of a file as first read, before its ambiguities are settled. */
#pragma once

#include "import/cell.h"
#include "import/layout.h"

#define READINGS 2 /* one for each decimal mark, or for each order of day and month */

struct row {
	double times[READINGS], sizes[READINGS];
	uint32_t line;
	uint32_t label; /* a hash of the words in its other cells */
};

struct quote {
	size_t line; /* 0 if there is none */
	char text[48];
};

/* What a column's cells say about the way to read it. */
struct evidence {
	struct quote against[READINGS]; /* the first cell that cannot be read that way */
	struct quote differing;		/* the first that means two things */
	struct unit unit;		/* for cells that name none; all zero if it is not known */
	struct quote with_unit, without_unit;
};

struct rows {
	struct row *items;
	size_t count, gaps;
	struct evidence times, sizes;
	struct quote footer; /* the first of the rows with no time that end the file */
	bool is_percent, has_date;
};

/* The caller frees the items. */
int rows_read(struct sheet *sheet, const struct layout *layout,
	      const struct trend_file_options *options, struct rows *rows, struct error *error);
