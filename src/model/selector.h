/* Picks subjects by the names that operators know them by. */
#pragma once

#include "model/finding.h"

/* What --name, --unit and --pod ask for. Each may be NULL, or a shell pattern. */
struct selector {
	const char *name; /* a comm, script or title; or a container's name */
	const char *unit; /* ".service" may be left off */
	const char *pod;  /* POD or NAMESPACE/POD */
};

/* Whether the subject fits everything that the selector asks for. */
bool selector_fits(const struct selector *selector, const struct subject *subject);
/* By its name, or the start of its id. */
bool selector_fits_container(const char *pattern, const struct subject *subject);

/* How much of a pod's name lasts through a rollout: the api of api-7d9f8c6b5-x2k4q. */
size_t pod_workload_length(const char *pod);
