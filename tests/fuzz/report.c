/* A saved report, through every format and through a comparison with itself. */
#include "output/diff/diff.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(json_decref) json_t *json = json_loadb((const char *)data, size, 0, NULL);
	AUTO(fclose) FILE *out = fopen("/dev/null", "we");
	CLEARED(report) struct report report = { 0 };
	const struct diff_side sides[] = { { "before", &report }, { "after", &report } };
	CLEARED(diff) struct diff diff = { 0 };

	if (!out || !json || report_from_json(json, &report, NULL) < 0)
		return 0;
	for (enum format format = FORMAT_TEXT; format <= FORMAT_FOLDED; format++)
		if (report_print(&report, format, out) < 0)
			abort();
	if (diff_make(sides, true, &diff) < 0 || diff_print(&diff, FORMAT_TEXT, out) < 0 ||
	    diff_print(&diff, FORMAT_JSON, out) < 0)
		abort();
	for (size_t i = 0; i < diff.comparison_count; i++)
		if (diff.comparisons[i].result == RESULT_FIXED)
			abort();
	return 0;
}
