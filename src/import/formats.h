/* The tools whose files say too little about themselves. */
#pragma once

#include "base/base.h"

#include <regex.h>

struct file_format {
	const char *mark;     /* a regular expression for its heading, or else for each row */
	const char *headings; /* for rows that come with none */
	const char *size;     /* that column's heading, for a tool that prints more than a table */
	const char *unit;     /* of bare sizes */
	bool is_stacked;      /* it has a row of headings for each label */
};

/* All zero for an ordinary table. The caller frees the compiled mark. NULL when out of memory. */
const struct file_format *file_format_find(const char *text, regex_t *mark);
/* Rewrites a monitoring system's JSON as CSV, in a new string. */
int json_to_table(const char *text, char **table, struct error *error);
