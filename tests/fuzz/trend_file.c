#include "import/trend_file.h"
#include "judge/trend/trend.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct trend_file_options options = { .min_span = 10 };
	AUTO(series_free) struct series *series = NULL;
	struct trend_file file;
	struct finding finding;
	struct trend trend;

	if (series_load(bytes, size, &series) == 0)
		series_judge(series, &(struct trend_rules){ .min_span = 10 }, &trend);
	if (trend_file_parse((const char *)bytes, size, &options, &file, NULL) < 0)
		return 0;
	finding_init(&finding);
	if (trend_file_judge(&file, &options, &finding) < 0)
		abort();
	finding_clear(&finding);
	trend_file_clear(&file);
	return 0;
}
