#include "import/trend_file.h"
#include "judge/trend/trend.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct trend_file_options options = { .min_span = 10 };
	AUTO(series_free) struct series *series = NULL;
	CLEARED(trend_file) struct trend_file file = { 0 };
	CLEARED(report) struct report report = { 0 };
	struct trend trend;

	if (series_load(bytes, size, &series) == 0)
		series_review(series, &(struct trend_rules){ .min_span = 10 }, &trend);
	if (trend_file_parse((const char *)bytes, size, &options, &file, NULL) == 0 &&
	    trend_file_judge(&file, "fuzz", &options, &report) < 0)
		abort();
	return 0;
}
