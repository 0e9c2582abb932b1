/* Remarks on files of sizes. */
#include "output/words/words.h"

const struct wording import_words[] = {
	{ "column_left_out", "The column \"{0}\" was not judged; --column picks it." },
	{ "footer_left_out", "Line {0} and any after it have no time, and were left out." },
	{ "grown_for", "It has grown for the last {0:duration} of the series." },
	{ "input_damaged", "{0} has {1:#record} that cannot be read; at line {2}, {3}." },
	{ "input_incomplete", "{0} holds a report that is itself incomplete." },
	{ "input_without_findings",
	  "{0} has no findings, which does not show that nothing leaks there." },
	{ "levelled_off_after", "It levelled off {0:duration} after its first sample." },
	{ "percentages_only", "It is at {0}%, and changes by {1} points a day. For bytes, give the "
			      "whole with --limit." },
	{ "shorter_than_min_span",
	  "The series covers less than --min-span, which is {0:duration}." },
	{ "sizes_taken_as_bytes",
	  "The sizes have no unit, and were taken as bytes. If they are not, give --unit." },
	{ 0 },
};
