/* Reads a history of sizes from CSV, in the forms that docs/trend.md lists, and judges it. */
#pragma once

#include "model/finding.h"

#define TREND_FILE_MOST_BYTES (64 * MIB)

/* What the user has settled. Any text may be NULL, and is then worked out from the file. */
struct trend_file_options {
	const char *column, *time_column; /* a heading, part of one, or a number from 1 */
	const char *series;		  /* only rows with a cell that says this */
	const char *unit, *time_unit;
	const char *decimal;	/* "point" or "comma" */
	const char *date_order; /* "dmy" or "mdy" */
	uint64_t limit;		/* bytes, or 0 */
	double min_span;
};

struct trend_file {
	struct sample *samples; /* in order of time; at least one */
	size_t count;
	char *heading;	      /* of the size column, or NULL */
	bool is_percent;      /* the sizes are percentages, not bytes */
	bool is_dated;	      /* times are since the epoch, not since some unknown start */
	struct remarks notes; /* what was assumed or left out */
};

/* -EINVAL, with the reason, if an option has a value that means nothing. */
int trend_file_check(const struct trend_file_options *options, struct error *error);
/* An error names the line and the cause, and the option that settles an ambiguity. */
int trend_file_parse(const char *bytes, size_t size, const struct trend_file_options *options,
		     struct trend_file *file, struct error *error);
void trend_file_clear(struct trend_file *file);
/* Fills in an initialised finding, as of the last sample. */
int trend_file_judge(const struct trend_file *file, const struct trend_file_options *options,
		     struct finding *finding);
