/* Finds leakd's JSON in logs as shippers save them: among other lines, behind prefixes, in any JSON
 * wrapper, split by a container runtime, spread over lines, or compressed with gzip. */
#pragma once

#include "model/fleet.h"

#define LOGS_LARGEST_RECORD (64 * MIB) /* a line, or a JSON value that is spread over lines */

/* Adds the findings of a file, or of standard input for "-". What is lost or damaged gives a note,
 * and makes the fleet's report incomplete. Command lines are dropped. A subject that names no host
 * gets its wrapper's, or else the file's name. */
int logs_read(const char *path, struct fleet *fleet, struct error *error);
