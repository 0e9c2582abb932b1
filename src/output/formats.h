/* The writers behind report_print(). Each gets a report whose strings are clean, and leaves write
 * errors for the caller to find on the stream. */
#pragma once

#include "output/phrase.h"
#include "output/report.h"

int text_write(const struct report *report, FILE *out);
int html_write(const struct report *report, FILE *out);
int pprof_write(const struct report *report, FILE *out);
int folded_write(const struct report *report, FILE *out);

/* True if a row in a table says all that there is to say. */
bool finding_is_quiet(const struct finding *finding);
/* True if there are so many of those that a row is all that they get. */
bool report_is_tabled(const struct report *report);

/* Where text goes, and the escapes that style it there: empty ones off a terminal. */
struct page {
	FILE *out;
	const char *strong, *faint, *alarm, *caution, *calm, *plain;
};

struct page page_for(FILE *out);
/* Prints `text` after `label`, wrapped at spaces, with later lines indented as far as the first. */
void text_paragraph(const struct page *page, const char *label, const char *text);
/* Prints the stack of one of a finding's sites. It leaves out what those of `above` have said,
 * which are the sites printed in full before it. */
void text_stack(const struct page *page, const struct site *site, const struct site *const *above,
		size_t above_count);
void text_sites(const struct page *page, const struct finding *finding);
