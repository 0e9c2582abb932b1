/* A file's text as rows of cells, which count from 1. Cell 0 is the time that a log gave earlier.
 */
#pragma once

#include "import/formats.h"

#define MOST_COLUMNS 1024

struct row {
	uint32_t line;
	uint32_t first, count; /* among the sheet's cells, not counting empty ones at its end */
};

struct sheet {
	const struct file_format *format;
	char separator;	  /* a space stands for any run of blanks */
	struct row *rows; /* none is empty */
	char **cells;	  /* unquoted and trimmed, in `text` */
	size_t row_count, cell_count;
	char *text;
};

int sheet_read(const char *bytes, size_t size, struct sheet *sheet, struct error *error);
void sheet_clear(struct sheet *sheet);
const char *sheet_cell(const struct sheet *sheet, const struct row *row, size_t column); /* or "" */
size_t sheet_values(const struct sheet *sheet, const struct row *row); /* its numbers and times */
