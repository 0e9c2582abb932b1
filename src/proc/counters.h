/* The counters and limits of the host, and of a cgroup of either version. */
#pragma once

#include "model/counters.h"

void counters_parse_host(const char *meminfo, const char *sockstat, struct group_counters *host);
void counters_parse_cgroup(int version, const char *stat, struct group_counters *group);
int counters_read_host(struct group_counters *host);
/* `group` holds the last reading. Unless `thorough`, what seldom changes is not read again. */
int counters_read_cgroup(int version, const char *directory, bool thorough,
			 struct group_counters *group);
