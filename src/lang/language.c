/* What every language's folder needs. */
#include "lang/language.h"

#include <string.h>
#include <time.h>

#define SAVED_SECONDS 0.03 /* so that a short trace of a large target gets a few looks */

struct module *image_find_module(const struct image *image, bool (*wanted)(struct module *module))
{
	struct module *executable = image_executable(image);
	size_t count;
	const struct mapping *mappings = image_mappings(image, &count);

	if (executable && wanted(executable))
		return executable;
	for (const struct mapping *mapping = mappings; mapping < mappings + count; mapping++)
		if (mapping->executable && mapping->module && mapping->module != executable &&
		    wanted(mapping->module))
			return mapping->module;
	return NULL;
}

uint64_t image_address_of(const struct image *image, const struct module *module, uint64_t address)
{
	size_t count;
	const struct mapping *mappings = image_mappings(image, &count);

	for (size_t i = 0; i < count; i++)
		if (mappings[i].module == module && mappings[i].executable)
			return mappings[i].bias + address;
	return 0;
}

void sample_within(struct allowance *allowance, double share,
		   void (*read)(struct presence *presence, double seconds),
		   struct presence *presence, double seconds)
{
	double before = clock_seconds(CLOCK_THREAD_CPUTIME_ID);

	if (allowance->share == 0)
		*allowance = allowance_full(seconds, share, SAVED_SECONDS);
	if (!allowance_permits(allowance, seconds))
		return;
	read(presence, seconds);
	allowance_charge(allowance, seconds, clock_seconds(CLOCK_THREAD_CPUTIME_ID) - before);
}

int evidence_add_counter(struct trace_evidence *evidence, const char *name, bool is_bytes,
			 double value, double per_second)
{
	struct counter *counter = ARRAY_APPEND(evidence->counters, evidence->counter_count);

	if (counter)
		*counter = (struct counter){ strdup(name), is_bytes, value, per_second };
	return counter && counter->name ? 0 : -ENOMEM;
}
