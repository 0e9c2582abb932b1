#include "survey/kubelet.h"

#include "survey/name.h"

#include <math.h>
#include <string.h>

#define DEFAULT_RESERVE (100 * MIB)

/* Where kubeadm, GKE, EKS (in two generations) and AKS keep it. */
static const char *const files[] = {
	"/var/lib/kubelet/config.yaml",
	"/home/kubernetes/kubelet-config.yaml",
	"/etc/kubernetes/kubelet/config.json",
	"/etc/kubernetes/kubelet/kubelet-config.json",
	"/etc/default/kubelet",
};

/* A quantity, such as 100Mi, 0.5G or 5%. A grace period, such as 1m30s, is none. */
static double parse_quantity(const char *text, uint64_t capacity)
{
	static const char prefixes[] = "kMGT";
	char *unit;
	double number = strtod(text, &unit);
	const char *prefix = *unit ? strchr(prefixes, *unit == 'K' ? 'k' : *unit) : NULL;

	if (*unit == '%')
		return number / 100 * (double)capacity;
	if (prefix)
		return number * pow(unit[1] == 'i' ? 1024 : 1000, (double)(prefix - prefixes + 1));
	return unit == text || (*unit && strchr("hms", *unit)) ? NAN : number;
}

uint64_t kubelet_parse_reserve(const char *settings, uint64_t capacity)
{
	static const char key[] = "memory.available";
	double most = NAN;

	for (const char *at = settings; (at = strstr(at, key));) {
		at += strlen(key);
		most = fmax(most, parse_quantity(at + strspn(at, "\"': <"), capacity));
	}
	return most >= 0 && most < (double)capacity ? (uint64_t)most : DEFAULT_RESERVE;
}

uint64_t kubelet_reserve(uint64_t capacity)
{
	for (size_t i = 0; i < COUNT(files) * COUNT(host_roots); i++) {
		AUTO(free) char *text = NULL;

		if (file_read(&text, MIB, "%s%s", host_roots[i % COUNT(host_roots)],
			      files[i / COUNT(host_roots)]) == 0 &&
		    strstr(text, "memory.available"))
			return kubelet_parse_reserve(text, capacity);
	}
	return DEFAULT_RESERVE;
}
