/* What the server says, apart from how it is carried. */
#pragma once

#include "daemon/server/server.h"
#include "output/report.h"

struct snapshot {
	struct report report; /* its strings are clean */
	struct server_status status;
	uint64_t published; /* by clock_now(); 0 until the daemon has published */
};

struct route {
	const char *path, *content_type;
	enum format format; /* of a report, which is private, and kept until the next snapshot */
	/* For the other pages, which anyone may read and which vary with time. */
	int (*write)(const struct snapshot *snapshot, uint64_t now, FILE *out);
};

#define ROUTE_COUNT 9
extern const struct route routes[ROUTE_COUNT];

/* Writes the body. Returns an HTTP status, or a negative errno. */
int route_write(const struct route *route, const struct snapshot *snapshot, FILE *out);
int health_write(const struct snapshot *snapshot, uint64_t now, FILE *out); /* as a route does */
