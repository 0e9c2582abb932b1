/* One page that needs no other file and fetches nothing. It is meant to be passed on, so it leaves
 * out command lines. */
#include "output/html.h"
#include "output/heap/print.h"

#include <inttypes.h>

#define SHORT_STACK 16
#define MOST_OPEN 3 /* sites whose stacks are shown without a click */

static void print_verdict(FILE *out, const struct finding *finding)
{
	fprintf(out, "<span class='verdict %s'>%s</span> ", verdict_name(finding->verdict),
		phrase_verdict(finding));
}

void html_stack(FILE *out, const struct site *site)
{
	const struct frame *own = site_own_frame(site);

	fputs("<table class=stack>\n", out);
	for (size_t i = 0; i < site->frame_count; i++) {
		const struct frame *frame = &site->frames[i];

		fputs(frame == own ? "<tr class=own><td>→" : "<tr><td>", out);
		html_between(out, "<td>", phrase_function(frame).text, "");
		html_between(out, "<td class=faint title='", frame->file, "'>");
		html_between(out, "", phrase_place(frame).text, "\n");
	}
	if (site->truncated)
		fputs("<tr><td><td class=faint>… the stack is cut short here\n", out);
	fputs("</table>\n", out);
}

static void print_site(FILE *out, const struct finding *finding, size_t index)
{
	const struct site *site = &finding->sites[index];
	const struct frame *best = site_best_frame(site);
	bool is_open = index == 0 || (index < MOST_OPEN && site->frame_count <= SHORT_STACK);

	fprintf(out, "<details class=%s%s>", role_name(site->role),
		site->role != ROLE_BOUNDED && is_open ? " open" : "");
	html_between(out, "<summary><code class=own>",
		     best ? phrase_short_function(best, 80).text : "(no stack)",
		     "</code> &ndash; ");
	html_between(out, "", phrase_site(finding, site).text, "</summary>\n");
	html_if_any(out, "<p>", phrase_site_owner(site).text, "</p>\n");
	html_if_any(out, "<p>", phrase_remarks(site->note.items, site->note.count).text, "</p>\n");
	html_stack(out, site);
	fprintf(out, "<p class=faint>%s; site <code>%s</code></p>\n", phrase_site_size(site).text,
		site_fingerprint_label(site).text);
	for (size_t i = 0; i < site->block_count; i++)
		fprintf(out, "<code>0x%" PRIx64 "</code> %s B, %s old<br>\n",
			site->blocks[i].address, format_count(site->blocks[i].size).text,
			format_duration(site->blocks[i].age_seconds).text);
	fputs("</details>\n", out);
}

static void print_texts(FILE *out, const char *before, const struct remarks *remarks,
			const char *after)
{
	for (size_t i = 0; i < remarks->count; i++)
		html_if_any(out, before, phrase_remarks(&remarks->items[i], 1).text, after);
}

static void print_remarks(FILE *out, const struct finding *finding)
{
	fputs("<dl>\n", out);
	print_texts(out, "<dt>Note<dd>", &finding->notes, "\n");
	print_texts(out, "<dt>Blind spot<dd>", &finding->blind_spots, "\n");
	html_if_any(out, "<dt>Counters<dd>", phrase_counters(finding).text, "\n");
	html_if_any(out, "<dt>Totals<dd>", phrase_totals(finding).text, "\n");
	html_if_any(out, "<dt>Uses<dd>", phrase_uses(finding).text, "\n");
	html_if_any(out, "<dt>Cost<dd>", phrase_cost(&finding->cost).text, "\n");
	fputs("</dl>\n", out);
}

static int print_finding(FILE *out, const struct finding *finding, size_t number)
{
	int result;

	fprintf(out, "<section id=finding-%zu>\n<h2>", number);
	print_verdict(out, finding);
	html_between(out, "", phrase_name(&finding->subject), " ");
	html_between(out, "<small class=faint>", phrase_details(&finding->subject).text,
		     "</small></h2>\n");
	html_between(out, "<p class=headline>", phrase_headline(finding).text, "</p>\n");
	html_if_any(out, "<p>", phrase_descriptors_beside(finding).text, "</p>\n");
	html_if_any(out, finding->subject.ended == ENDING_EXIT ? "<p>" : "<p class=alarm>",
		    phrase_ending(&finding->subject).text, "</p>\n");
	html_if_any(out, "<p><b>What to do:</b> ", phrase_advice(finding).text, "</p>\n");
	html_chart(out, finding);
	if (html_heap(out, finding) < 0)
		return -ENOMEM;
	for (size_t i = 0, shown = 0; i < finding->holder_count; i++) {
		if (holder_is_of_census(&finding->holders[i]))
			continue;
		if (shown++ == 0)
			fputs("<h3>Kept alive by</h3>\n", out);
		html_between(out, "<p><code>", finding->holders[i].path, "</code> ");
		html_between(out, "", phrase_holder(&finding->holders[i]).text, "</p>\n");
	}
	html_if_any(out, "<p>", phrase_common_caller(finding).text, "</p>\n");
	result = html_flame_graph(out, finding);
	if (finding->site_count)
		fputs("<h3>Where it was allocated</h3>\n", out);
	for (size_t i = 0; i < finding->site_count; i++)
		print_site(out, finding, i);
	print_remarks(out, finding);
	fputs("</section>\n", out);
	return result;
}

static void print_overview(FILE *out, const struct report *report, bool tabled)
{
	fputs("<section class=wide><table class=subjects>\n<tr><th>Verdict<th>Subject"
	      "<th class=number>Size<th class=number>Growth<th class=number>Limit in<th "
	      "class=number>History\n",
	      out);
	for (size_t i = 0; i < report->finding_count; i++) {
		const struct finding *finding = &report->findings[i];
		bool linked = !tabled || !finding_is_quiet(finding);

		fputs("<tr><td>", out);
		print_verdict(out, finding);
		fputs("<td>", out);
		if (linked)
			fprintf(out, "<a href='#finding-%zu'>", i + 1);
		html_between(out, "", phrase_subject(&finding->subject).text, linked ? "</a>" : "");
		html_if_any(out, " <small class=caution>as of ", phrase_age(finding).text,
			    "</small>");
		if (!linked)
			print_texts(out,
				    "<br><small class=faint>Blind spot: ", &finding->blind_spots,
				    "</small>");
		fprintf(out,
			"<td class=number>%s<td class=number>%s<td class=number>%s"
			"<td class='faint number'><code>%s</code>\n",
			phrase_size(finding->bytes).text, phrase_pace(finding).text,
			phrase_time_left(finding).text, phrase_sparkline(finding, 12).text);
	}
	fputs("</table></section>\n", out);
}

void html_begin(FILE *out, const char *title, const struct report *report)
{
	html_between(out,
		     "<!DOCTYPE html>\n<html lang=en>\n<head>\n<meta charset=utf-8>\n"
		     "<meta name=viewport content='width=device-width,initial-scale=1'>\n"
		     "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; "
		     "style-src 'unsafe-inline'; script-src 'unsafe-inline'\">\n"
		     "<title>leakd: ",
		     title, "</title>\n");
	fprintf(out, "<style>\n%s</style>\n</head>\n<body>\n", html_style);
	html_between(out, "<h1>", title, "</h1>\n");
	fprintf(out, "<p class=faint>leakd " LEAKD_VERSION "%s%s</p>\n",
		report->time > 0 ? ", " : "",
		report->time > 0 ? phrase_time(report->time).text : "");
	html_if_any(out, "<p class=caution>", phrase_losses(report).text, "</p>\n");
	print_texts(out, "<p>", &report->notes, "</p>\n");
}

void html_end(FILE *out)
{
	fprintf(out, "<script>\n%s</script>\n</body>\n</html>\n", html_script);
}

int html_write(const struct report *report, FILE *out)
{
	bool tabled = report_is_tabled(report);
	int result = 0;

	html_begin(out, phrase_summary(report).text, report);
	if (report->finding_count > 1)
		print_overview(out, report, tabled);
	for (size_t i = 0; result == 0 && i < report->finding_count; i++)
		if (!tabled || !finding_is_quiet(&report->findings[i]))
			result = print_finding(out, &report->findings[i], i + 1);
	html_end(out);
	return result;
}
