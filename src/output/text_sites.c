/* A finding's sites as text: the few that matter most with their stacks, and a line for others. */
#include "output/formats.h"

#include <inttypes.h>
#include <string.h>

#define LEAKS_IN_FULL 3	 /* and any other that is a large part of the growth */
#define LARGE_SHARE 0.15 /* of the measured growth */
#define SMALL_SHARE 0.01 /* of the worst site's growth, or of the bytes outstanding */
#define HINTS_IN_FULL 2	 /* where the leaking sites leave much to explain */
#define WELL_EXPLAINED 0.8
#define MOST_LINES 5 /* for hints, and for sites that do not grow */
#define MOST_LEAK_LINES 20
#define MOST_ABOVE 8

/* `rank` counts the sites of its role that come before it. */
static bool is_in_full(const struct finding *finding, const struct site *site, size_t rank)
{
	if (site->block_count || site->source == SOURCE_DESCRIPTOR)
		return true;
	if (site->role == ROLE_HINT)
		return rank < HINTS_IN_FULL && !(finding->explained >= WELL_EXPLAINED);
	if (site->role == ROLE_BOUNDED ||
	    (rank > 0 && site->bytes_per_second < SMALL_SHARE * finding->sites->bytes_per_second))
		return false;
	return rank < LEAKS_IN_FULL ||
	       (finding->growth_bytes_per_second > 0 &&
		site->bytes_per_second >= LARGE_SHARE * finding->growth_bytes_per_second);
}

static void print_after_stack(const struct page *page, const struct site *site, bool repeats_note)
{
	text_paragraph(page, "    ", phrase_site_owner(site).text);
	text_paragraph(page, "    ",
		       repeats_note ? NULL
				    : phrase_remarks(site->note.items, site->note.count).text);
	fprintf(page->out, "    %s", page->faint);
	if (site->role != ROLE_BOUNDED && site->bytes)
		fprintf(page->out, "%s; ", phrase_site_size(site).text);
	fprintf(page->out, "site %s%s\n", site_fingerprint_label(site).text, page->plain);
	for (size_t i = 0; i < site->block_count; i++)
		fprintf(page->out, "      0x%012" PRIx64 "  %10s B  %s old\n",
			site->blocks[i].address, format_count(site->blocks[i].size).text,
			format_duration(site->blocks[i].age_seconds).text);
}

static void print_in_full(const struct page *page, const struct finding *finding)
{
	const struct site *above[MOST_ABOVE], *previous = NULL;
	size_t ranks[ROLE_LEAK + 1] = { 0 }, above_count = 0;

	for (size_t i = 0; i < finding->site_count; i++) {
		const struct site *site = &finding->sites[i];

		if (!is_in_full(finding, site, ranks[site->role]++))
			continue;
		fprintf(page->out, "\n  %s%s%s\n", site->role == ROLE_LEAK ? page->strong : "",
			phrase_site(finding, site).text, page->plain);
		text_stack(page, site, above, above_count);
		print_after_stack(page, site,
				  previous && remarks_equal(&previous->note, &site->note));
		if (above_count < MOST_ABOVE)
			above[above_count++] = site;
		previous = site;
	}
}

static struct label amount(bool is_size, double value, bool estimated)
{
	return format_label("%s%s", estimated ? "~" : "",
			    (is_size ? format_bytes : format_rate)(value).text);
}

static void print_line(const struct page *page, const struct site *site)
{
	bool is_size = site->role == ROLE_BOUNDED || !(site->bytes_per_second > 0);
	double value = is_size ? (double)site->bytes : site->bytes_per_second;
	static const char *const owners[] = { "", " (lost)", " (held)" };

	fprintf(page->out, "    %12s  %s%s\n", amount(is_size, value, site->estimated).text,
		phrase_site_name(site).text, owners[site->reachability]);
}

/* The small and the many are added up. */
static void print_in_brief(const struct page *page, const struct finding *finding, enum role role)
{
	static const char *const headings[] = {
		[ROLE_LEAK] = "Also leaking",
		[ROLE_HINT] = "Hints, not proof",
		[ROLE_BOUNDED] = "Not growing",
	};
	size_t rank = 0, lines = 0, others = 0;
	bool estimated = false;
	double rest = 0;

	for (size_t i = 0; i < finding->site_count; i++) {
		const struct site *site = &finding->sites[i];
		double value = role == ROLE_BOUNDED ? (double)site->bytes : site->bytes_per_second;
		bool small = role == ROLE_BOUNDED && finding->site_count > 1 &&
			     value < SMALL_SHARE * (double)finding->outstanding_bytes;

		if (site->role != role || is_in_full(finding, site, rank++))
			continue;
		if (lines + others == 0)
			fprintf(page->out, "\n  %s:\n", headings[role]);
		if (lines < (role == ROLE_LEAK ? MOST_LEAK_LINES : MOST_LINES) && !small) {
			print_line(page, site);
			lines++;
			continue;
		}
		others++;
		rest += value;
		estimated |= site->estimated;
	}
	if (others)
		fprintf(page->out, "    %12s  at %s\n",
			amount(role == ROLE_BOUNDED, rest, estimated).text,
			phrase_counted(others, lines ? "other site" : "small site").text);
}

void text_sites(const struct page *page, const struct finding *finding)
{
	struct phrase common = phrase_common_caller(finding);

	if (common.text[0])
		fputc('\n', page->out);
	text_paragraph(page, "  ", common.text);
	print_in_full(page, finding);
	for (int role = ROLE_LEAK; role >= ROLE_BOUNDED; role--)
		print_in_brief(page, finding, (enum role)role);
}
