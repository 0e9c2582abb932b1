#include "model/selector.h"

#include <fnmatch.h>
#include <string.h>

enum { SHORT_ID = 12 };

static bool fits(const char *pattern, const char *name)
{
	return name && (strcmp(pattern, name) == 0 || fnmatch(pattern, name, FNM_NOESCAPE) == 0);
}

bool selector_fits_container(const char *pattern, const struct subject *subject)
{
	return fits(pattern, subject->container) ||
	       (subject->container_id && strlen(pattern) >= SHORT_ID &&
		text_starts_with(subject->container_id, pattern));
}

static bool fits_unit(const char *pattern, const char *unit)
{
	AUTO(free) char *service = text_format("%s.service", pattern);

	return fits(pattern, unit) || (service && fits(service, unit));
}

static bool fits_pod(const char *pattern, const struct subject *subject)
{
	AUTO(free) char *full = NULL;

	if (!subject->pod || !strchr(pattern, '/'))
		return fits(pattern, subject->pod);
	full = text_format("%s/%s", subject->pod_namespace ?: "", subject->pod);
	return fits(pattern, full);
}

bool selector_fits(const struct selector *selector, const struct subject *subject)
{
	return (!selector->name || fits(selector->name, subject->comm) ||
		fits(selector->name, subject->name) ||
		selector_fits_container(selector->name, subject)) &&
	       (!selector->unit || fits_unit(selector->unit, subject->unit)) &&
	       (!selector->pod || fits_pod(selector->pod, subject));
}

/* Kubernetes ends a pod's name with a hash and a random part, in an alphabet with no vowels. */
size_t pod_workload_length(const char *pod)
{
	size_t length = strlen(pod);

	for (int part = 0; part < 2; part++) {
		const char *dash = memrchr(pod, '-', length);
		size_t size = dash ? length - (size_t)(dash + 1 - pod) : 0;

		if (size < 5 || strspn(dash + 1, "bcdfghjklmnpqrstvwxz2456789") < size)
			break;
		length -= size + 1;
	}
	return length;
}
