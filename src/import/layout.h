/* Works out where a file keeps its times and sizes. */
#pragma once

#include "import/sheet.h"
#include "import/trend_file.h"

#define NO_COLUMN SIZE_MAX

struct layout {
	char separator;
	size_t heading_line; /* 0 if there is none */
	size_t first_line;   /* of the samples */
	size_t width;	     /* the most cells that a row should have */
	size_t time, size;
	size_t clock;	       /* the time of day, where the date has a column of its own */
	size_t unit;	       /* a column that names the unit */
	bool is_numeric;       /* times are numbers, not dates or times of day */
	struct texts headings; /* one for each column that has one, and maybe empty */
};

/* `sheet` has been started on the text, with any separator. The caller clears the headings. */
int layout_find(struct sheet *sheet, const struct trend_file_options *options,
		struct layout *layout, struct error *error);
const char *layout_heading(const struct layout *layout, size_t column);
