/* Splits text into rows of cells. */
#pragma once

#include "base/base.h"

#define MOST_COLUMNS 1024
#define LONGEST_ROW (256 * KIB)

/* Reads rows in order. It is large: keep it off the stack. */
struct sheet {
	const char *text, *next;
	char separator;		/* a space stands for any run of blanks */
	size_t line, next_line; /* where this row and the next begin, from 1 */
	size_t count;		/* cells, not counting empty ones at the end */
	const char *cells[MOST_COLUMNS];
	char row[LONGEST_ROW + 1];
};

/* A new string: UTF-8 from UTF-16, with no byte-order mark, plain line ends and plain spaces. */
int sheet_decode(const char *bytes, size_t size, char **text, struct error *error);
void sheet_start(struct sheet *sheet, const char *text, char separator);
/* Reads the next row that is not empty. 1 if there is one, and 0 at the end. */
int sheet_next(struct sheet *sheet, struct error *error);
/* Unquoted and trimmed; empty past the end of the row. */
const char *sheet_cell(const struct sheet *sheet, size_t column);
