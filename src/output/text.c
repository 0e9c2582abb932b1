/* The text report: the answer first, then the evidence, then what limits it. */
#include "output/formats.h"
#include "output/heap/print.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#define SPARKLINE_WIDTH 32
#define MOST_IN_FULL 3 /* past this many, subjects with nothing to show go in a table */

static void print_texts(const struct page *page, const char *label, const struct remarks *remarks)
{
	for (size_t i = 0; i < remarks->count; i++)
		text_paragraph(page, label, phrase_remarks(&remarks->items[i], 1).text);
}

static void print_heading(const struct page *page, const struct finding *finding)
{
	const char *const colours[] = {
		[VERDICT_LEAK] = page->alarm,	[VERDICT_UNDECIDED] = page->caution,
		[VERDICT_STABLE] = page->calm,	[VERDICT_RECLAIMABLE] = page->calm,
		[VERDICT_PLATEAU] = page->calm,
	};
	struct phrase sparkline = phrase_sparkline(finding, SPARKLINE_WIDTH);
	struct phrase ending = phrase_ending(&finding->subject);

	fputs(colours[finding->verdict], page->out);
	for (const char *next = phrase_verdict(finding); *next; next++)
		fputc(toupper(*next), page->out);
	fprintf(page->out, "%s  %s%s%s\n", page->plain, page->strong,
		phrase_subject(&finding->subject).text, page->plain);
	fprintf(page->out, "      %s\n", phrase_headline(finding).text);
	text_paragraph(page, "      ", phrase_descriptors_beside(finding).text);
	text_paragraph(page, "      ", ending.text);
	if (sparkline.text[0])
		fprintf(page->out, "      %s  last %s\n", sparkline.text,
			format_duration(finding->history[finding->history_count - 1].time -
					finding->history[0].time)
				.text);
}

static void print_holders(const struct page *page, const struct finding *finding)
{
	for (size_t i = 0, shown = 0; i < finding->holder_count; i++) {
		const struct holder *holder = &finding->holders[i];

		if (holder_is_of_census(holder))
			continue;
		if (shown++ == 0)
			fputs("\n  Kept alive by:\n", page->out);
		fprintf(page->out, "      %s%s%s   %s\n", page->strong,
			holder->path ? holder->path : "(unnamed)", page->plain,
			phrase_holder(holder).text);
	}
}

static void print_remarks(const struct page *page, const struct finding *finding)
{
	struct phrase counters = phrase_counters(finding), seen = phrase_uses(finding);
	struct phrase totals = phrase_totals(finding), cost = phrase_cost(&finding->cost);
	struct phrase advice = phrase_advice(finding);

	if (advice.text[0] || counters.text[0] || seen.text[0] || totals.text[0] || cost.text[0] ||
	    finding->subject.image || finding->notes.count || finding->blind_spots.count)
		fputc('\n', page->out);
	text_paragraph(page, "  What to do  ", advice.text);
	print_texts(page, "  Note        ", &finding->notes);
	print_texts(page, "  Blind spot  ", &finding->blind_spots);
	text_paragraph(page, "  Counters    ", counters.text);
	text_paragraph(page, "  Totals      ", totals.text);
	text_paragraph(page, "  Uses        ", seen.text);
	text_paragraph(page, "  Image       ", finding->subject.image);
	text_paragraph(page, "  Cost        ", cost.text);
}

void finding_print(const struct finding *finding, FILE *out)
{
	struct page page = page_for(out);

	print_heading(&page, finding);
	text_heap(&page, finding);
	print_holders(&page, finding);
	text_sites(&page, finding);
	print_remarks(&page, finding);
}

static void print_row(const struct page *page, const struct finding *finding)
{
	struct label age = phrase_age(finding);

	fprintf(page->out, "%-10s %9s %12s  %s  %s%s%s%s%s\n", phrase_verdict(finding),
		phrase_size(finding->bytes).text,
		phrase_growth(finding->growth_bytes_per_second).text,
		phrase_pad(phrase_sparkline(finding, 12).text, 12).text,
		phrase_subject(&finding->subject).text, finding->subject.ended ? ", ended" : "",
		age.text[0] ? ", as of " : "", age.text, finding->blind_spots.count ? " *" : "");
}

/* Blind spots qualify "stable", so a table must not lose them. */
static int print_table(const struct page *page, const struct report *report)
{
	CLEARED(remarks) struct remarks blind_spots = { 0 };
	int result = 0;

	fprintf(page->out, "%s%-10s %9s %12s  %-12s  %s%s\n", page->strong, "VERDICT", "SIZE",
		"GROWTH", "HISTORY", "SUBJECT", page->plain);
	for (size_t i = 0; result == 0 && i < report->finding_count; i++) {
		const struct finding *finding = &report->findings[i];

		if (!finding_is_quiet(finding))
			continue;
		print_row(page, finding);
		result = remarks_add_all(&blind_spots, &finding->blind_spots);
	}
	print_texts(page, "* Blind spot: ", &blind_spots);
	fputc('\n', page->out);
	return result;
}

bool finding_is_quiet(const struct finding *finding)
{
	for (size_t i = 0; i < finding->site_count; i++)
		if (finding->sites[i].role != ROLE_BOUNDED)
			return false;
	return (finding->verdict == VERDICT_STABLE || finding->verdict == VERDICT_UNDECIDED) &&
	       finding->subject.ended <= ENDING_EXIT && finding->holder_count == 0 &&
	       !finding->growing && !finding->suppressed && !finding->subject.crash_signal;
}

bool report_is_tabled(const struct report *report)
{
	size_t quiet = 0;

	for (size_t i = 0; i < report->finding_count; i++)
		quiet += finding_is_quiet(&report->findings[i]);
	return quiet > MOST_IN_FULL;
}

int text_write(const struct report *report, FILE *out)
{
	struct page page = page_for(out);
	bool tabled = report_is_tabled(report);
	int result = 0;

	for (size_t i = 0; i < report->finding_count; i++) {
		const struct finding *finding = &report->findings[i];

		if (tabled && finding_is_quiet(finding))
			continue;
		finding_print(finding, out);
		fputc('\n', out);
	}
	if (tabled)
		result = print_table(&page, report);
	print_texts(&page, "Note: ", &report->notes);
	text_paragraph(&page, "Warning: ", phrase_losses(report).text);
	fprintf(out, "%s.", phrase_summary(report).text);
	if (report->time > EARLIEST_DATE)
		fprintf(out, " As of %s.", phrase_time(report->time).text);
	fputc('\n', out);
	return result;
}
