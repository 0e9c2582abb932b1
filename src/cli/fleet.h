/* Logs and saved reports from many hosts, for `report` and `diff`. */
#pragma once

#include "model/fleet.h"

/* Merges files into a fleet that is initialised, and finishes it. It is an error if they hold
 * nothing of leakd's. */
int fleet_load(char *const *paths, size_t count, struct fleet *fleet, struct error *error);
/* Copies the findings of one version. It is an error, which lists the versions, if there are none.
 */
int fleet_take_version(const struct report *all, const char *version, struct report *report,
		       struct error *error);
