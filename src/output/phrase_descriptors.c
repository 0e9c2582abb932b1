/* The words for descriptors, which are counted rather than weighed. */
#include "output/phrase.h"

#include <math.h>

struct label phrase_hourly(double per_second, const char *unit)
{
	if (!(per_second > 0))
		return (struct label){ "-" };
	return format_label("+%s%s/h", format_count(llround(fmin(per_second * 3600, 1e18))).text,
			    unit);
}

struct label phrase_pace(const struct finding *finding)
{
	return finding->kind == KIND_DESCRIPTORS
		       ? phrase_hourly(finding->descriptors.per_second, " fd")
		       : phrase_growth(finding->growth_bytes_per_second);
}

static struct phrase types_growing(const struct descriptors *descriptors)
{
	struct phrase phrase = { "" };

	for (int type = 0; type < DESCRIPTOR_TYPES; type++) {
		double share = descriptors->opening.of[type] / descriptors->per_second;

		if (!(share > 0))
			continue;
		phrase_add(&phrase, "%s%s", phrase.text[0] ? ", " : "", descriptor_type_name(type));
		if (share < 0.99)
			phrase_add(&phrase, " %s", phrase_share(share).text);
	}
	return phrase;
}

struct phrase phrase_descriptors(const struct finding *finding)
{
	const struct descriptors *descriptors = &finding->descriptors;
	double seconds = descriptors->seconds_to_limit;
	struct phrase phrase = phrase_of(
		"%sdescriptors ", finding->subject.type == SUBJECT_PROCESS ? "" : "one process's ");

	if (descriptors->count == 0)
		return (struct phrase){ "" };
	if (descriptors->per_second > 0)
		phrase_add(&phrase, "%s %s (%s)%s; ", finding->subject.ended ? "grew" : "grow",
			   phrase_hourly(descriptors->per_second, "").text,
			   types_growing(descriptors).text,
			   !descriptors->leaks	 ? ", not shown to be a leak"
			   : finding->suppressed ? ", which suppressions accept"
						 : "");
	else
		phrase_add(&phrase, "have run out: ");
	phrase_add(&phrase, "%s open", format_count(descriptors->count).text);
	if (descriptors->limit)
		phrase_add(&phrase, " of a limit of %s", format_count(descriptors->limit).text);
	if (seconds >= 1)
		phrase_add(&phrase, ", reached in about %s", format_duration(seconds).text);
	else if (seconds >= 0)
		phrase_add(&phrase, ", reached now");
	return phrase;
}

struct phrase phrase_descriptors_beside(const struct finding *finding)
{
	struct label bytes = format_bytes((double)finding->descriptors.estimated_kernel_bytes);
	bool leads = finding->kind == KIND_DESCRIPTORS;
	struct phrase phrase = leads ? (struct phrase){ "" } : phrase_descriptors(finding);

	if (finding->descriptors.per_second > 0)
		phrase_add(&phrase,
			   "%sthey hold an estimated %s of kernel memory, besides queued data",
			   leads ? "" : "; ", bytes.text);
	if (leads && finding->limit_bytes && finding->seconds_to_limit >= 0)
		phrase_add(&phrase, "; a memory limit of %s comes first, in about %s",
			   format_bytes((double)finding->limit_bytes).text,
			   format_duration(finding->seconds_to_limit).text);
	return phrase;
}

struct phrase phrase_descriptor_site(const struct finding *finding, const struct site *site)
{
	double share = site->count_per_second / finding->descriptors.per_second;
	struct phrase phrase = { "" };

	if (site->role != ROLE_LEAK)
		phrase_add(&phrase, "A hint, not proof: ");
	else if (share > 0 && share <= 1.25)
		phrase_add(&phrase,
			   "%s of the new descriptors: ", phrase_share(fmin(share, 1)).text);
	phrase_add(&phrase, "%s%s (%s) opened here and left open",
		   site->estimated ? "an estimated " : "",
		   phrase_hourly(site->count_per_second, "").text,
		   site->descriptor_type ?: "other");
	return phrase;
}
