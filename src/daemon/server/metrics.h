/* Metrics in Prometheus's text format. */
#pragma once

#include "daemon/server/server.h"

/* All of them. `age` is the report's, in seconds, or NAN if there is none yet. */
void metrics_write(const struct report *report, const struct server_status *status, double age,
		   FILE *out);
/* Their parts. */
void metrics_write_subjects(const struct report *report, FILE *out);
void metrics_describe(FILE *out, const char *name, const char *help);
