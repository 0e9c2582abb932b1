/* Folded stacks for flame graph tools: "subject;[role];outermost;...;innermost BYTES". */
#include "output/formats.h"

#include <inttypes.h>

/* The format has no escapes, and Rust names such as [u8; 4] hold its separator. */
static void print_name(const char *name, FILE *out)
{
	for (; *name; name++)
		fputc(*name == ';' ? ',' : *name, out);
}

static void print_site(const struct finding *finding, const struct site *site, FILE *out)
{
	const struct subject *subject = &finding->subject;

	print_name(phrase_name(subject), out);
	if (subject->pid)
		fprintf(out, "-%d", subject->pid);
	if (finding->growing)
		fputs(" (growing)", out);
	if (phrase_age(finding).text[0])
		fprintf(out, " (as of %s)", phrase_age(finding).text);
	if (!finding->heap.unjudged)
		fprintf(out, ";[%s]%s", role_name(site->role),
			site->truncated ? ";[cut short]" : "");
	for (size_t i = site->frame_count; i > 0; i--) {
		fputc(';', out);
		print_name(phrase_function(&site->frames[i - 1]).text, out);
	}
	fprintf(out, " %" PRIu64 "\n", site->bytes);
}

int folded_write(const struct report *report, FILE *out)
{
	for (size_t i = 0; i < report->finding_count; i++)
		for (size_t j = 0; j < report->findings[i].site_count; j++)
			if (report->findings[i].sites[j].bytes > 0)
				print_site(&report->findings[i], &report->findings[i].sites[j],
					   out);
	return 0;
}
