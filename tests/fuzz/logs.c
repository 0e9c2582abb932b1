/* Any bytes as a fleet's log, through the merge, every format and a comparison with itself. */
#include "import/logs.h"
#include "model/identity.h"
#include "output/diff/diff.h"
#include "output/fleet.h"

#include <assert.h>
#include <sys/mman.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void compare_with_itself(const struct report *report, bool by_version, FILE *out)
{
	const struct diff_side sides[] = { { "before", report, true, by_version },
					   { "after", report, true, by_version } };
	CLEARED(diff) struct diff diff = { 0 };

	if (diff_make(sides, true, &diff) < 0 || diff_print(&diff, FORMAT_TEXT, out) < 0 ||
	    diff_print(&diff, FORMAT_JSON, out) < 0)
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(close) int fd = memfd_create("log", MFD_CLOEXEC);
	AUTO(fclose) FILE *out = fopen("/dev/null", "we");
	CLEARED(fleet) struct fleet fleet;
	struct error error;

	fleet_init(&fleet);
	if (!out || write(fd, data, size) != (ssize_t)size ||
	    logs_read(format_label("/proc/self/fd/%d", fd).text, &fleet, &error) < 0)
		return 0;
	assert(fleet.records > 0 || fleet.report.incomplete);
	if (fleet_finish(&fleet) < 0)
		abort();
	for (size_t i = 0; i < fleet.report.finding_count; i++)
		subject_has_version(&fleet.report.findings[i].subject, "1234567");
	for (enum format format = FORMAT_TEXT; format <= FORMAT_FOLDED; format++)
		if (fleet_print(&fleet, format, out) < 0)
			abort();
	compare_with_itself(&fleet.report, size % 2, out);
	return 0;
}
