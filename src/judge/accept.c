#include "judge/accept.h"

#include <math.h>

/* Growth that sites explain this well has no room for another leak above the error of a rate. */
#define FULLY_EXPLAINED 0.8

/* The size, the growth and the time to the limit stay: accepting a leak does not stop it. */
static void accept_leak(struct finding *finding)
{
	finding->verdict = VERDICT_STABLE;
	finding->suppressed = true;
	finding->explained = NAN;
	remarks_clear(&finding->advice);
}

void suppressions_apply(const struct suppressions *suppressions, struct finding *finding)
{
	double blamed = 0, accepted = 0;
	bool blame_remains = false, blame_accepted = false;
	size_t kept = 0;

	if (!suppressions)
		return;
	for (size_t i = 0; i < finding->site_count; i++) {
		struct site *site = &finding->sites[i];
		double rate = site->role == ROLE_LEAK ? fmax(site->bytes_per_second, 0) : 0;

		blamed += rate;
		if (suppressions_match(suppressions, &finding->subject, site)) {
			accepted += rate;
			blame_accepted |= site->role == ROLE_LEAK;
			finding->suppressed_sites++;
			site_clear(site);
		} else {
			blame_remains |= site->role == ROLE_LEAK;
			finding->sites[kept++] = *site;
		}
	}
	finding->site_count = kept;
	if (finding->verdict != VERDICT_LEAK)
		return;
	if (suppressions_match(suppressions, &finding->subject, NULL) ||
	    (blame_accepted && !blame_remains &&
	     !(accepted < FULLY_EXPLAINED * finding->growth_bytes_per_second)))
		accept_leak(finding);
	else if (accepted > 0)
		finding->explained *= 1 - accepted / blamed;
}
