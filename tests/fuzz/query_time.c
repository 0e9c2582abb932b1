#include "store/store.h"

#include <math.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	AUTO(free) char *text = strndup((const char *)bytes, size);
	double time;

	if (text && store_parse_time(text, 1700000000, &time) == 0 && !(isfinite(time) && time > 0))
		abort();
	return 0;
}
