/* What the server says, apart from how it is carried. */
#pragma once

#include "daemon/server/server.h"

struct snapshot {
	struct report report; /* its strings are clean */
	struct server_status status;
	uint64_t published; /* by clock_now(); 0 until the daemon has published */
};

struct route {
	const char *path, *content_type;
	/* Writes the body. Returns an HTTP status, or a negative errno. */
	int (*write)(const struct snapshot *snapshot, FILE *out);
	bool varies; /* with time as well as with the snapshot, so it is not kept */
};

#define ROUTE_COUNT 9
extern const struct route routes[ROUTE_COUNT];

int health_write(const struct snapshot *snapshot, uint64_t now, FILE *out); /* as a route does */

/* Prometheus's text format. */
int metrics_write(const struct snapshot *snapshot, FILE *out);
int metrics_write_subjects(const struct report *report, FILE *out);
void metrics_describe(FILE *out, const char *name, const char *help);
