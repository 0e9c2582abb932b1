#include "judge/accept.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(free) char *text = strndup((const char *)data, size);
	AUTO(suppressions_free) struct suppressions *suppressions = NULL;
	CLEARED(finding) struct finding finding = { .verdict = VERDICT_LEAK };
	struct site *site = ARRAY_APPEND(finding.sites, finding.site_count);

	*ARRAY_APPEND(site->frames, site->frame_count) =
		(struct frame){ strdup("remember_token"), strdup("libc.so.6"),
				strdup("/service.c") };
	finding.subject.comm = strdup("server");
	if (suppressions_parse("rules", text, &suppressions, NULL) == 0)
		suppressions_apply(suppressions, &finding);
	if (finding.site_count + finding.suppressed_sites != 1)
		abort();
	return 0;
}
