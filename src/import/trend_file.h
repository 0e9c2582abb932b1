/* Reads every history of sizes in a file, as a tool or a spreadsheet saved it, and judges each. */
#pragma once

#include "import/cell.h"
#include "model/finding.h"

#define EARLIEST_EPOCH 1e8 /* smaller numbers count from some other start */

/* What the user has settled. Whatever is NULL or 0 is worked out from the file. */
struct trend_file_options {
	const char *column, *time_column; /* a heading, part of one, or a number from 1 */
	const char *series;		  /* only rows with a cell that says this */
	const char *unit, *time_unit;
	const char *decimal;	/* "point" or "comma" */
	const char *date_order; /* "dmy" or "mdy" */
	uint64_t limit;
	double interval; /* between samples that have no times */
	double min_span;
};

struct file_sample {
	double time, size;
	uint32_t line;
};

struct file_series {
	char *name;		     /* empty, or ending in a space */
	struct file_sample *samples; /* in order of time; at least one */
	size_t count;
	double largest, limit;	  /* the limit is 0 unless the file gives one */
	enum dimension dimension; /* of the sizes: bytes, unless it is percent */
	struct unit unit;	  /* that its heading names */
	bool is_cache;		  /* of a host's memory, which the kernel can take back */
};

struct trend_file {
	struct file_series *series; /* at least one */
	size_t count;
	struct remarks notes; /* what was assumed or left out */
};

/* An error names the line and the cause, and the option that settles an ambiguity. The caller
 * clears `file`, which starts zeroed, whatever the result. */
int trend_file_parse(const char *bytes, size_t size, const struct trend_file_options *options,
		     struct trend_file *file, struct error *error);
void trend_file_clear(struct trend_file *file);
/* Adds a finding for each series, as of its last sample, worst first. */
int trend_file_judge(const struct trend_file *file, const char *file_name,
		     const struct trend_file_options *options, struct report *report);
