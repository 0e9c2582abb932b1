/* A watched subject in brief. */
#pragma once

#include "model/finding.h"

enum change {
	CHANGE_NEW = 1,	       /* first seen */
	CHANGE_VERDICT = 2,    /* its verdict, kind or `growing` differs from the last survey's */
	CHANGE_NEAR_LIMIT = 4, /* it has just come near its limit */
	CHANGE_PRESSURE = 8,   /* memory pressure began, or the kernel killed something in it */
	CHANGE_ENDED = 16,     /* gone: its finding can be had until the next survey frees it */
};

struct monitor_entry {
	/* Never 0, and the same across restarts of leakd. A process's is made from the boot, its
	 * PID and its start time; a cgroup's from its path. */
	uint64_t key;
	uint64_t service;  /* shared by a service's successive processes and its forked workers */
	uint64_t workload; /* shared by the processes that take each other's place, in any boot; 0
			    * if there is none, or it has ended with nothing worth remembering */
	enum subject_type type;
	enum ending ended;
	pid_t pid;
	uint64_t start_ticks;
	enum verdict verdict;
	enum kind kind;
	uint64_t bytes;
	double bytes_per_second;
	double seconds_to_limit;      /* NAN if it is not heading for one */
	unsigned changes;	      /* in the latest survey: a set of enum change */
	float descriptors_per_second; /* 0 unless they grow */
	bool growing;		      /* as in a finding */
	bool ever_grew;		      /* it is or was growing, a leak, a plateau or reclaimable */
	bool near_limit;	      /* it leaks, and its limit is minutes away */
	bool suspect;		      /* a living process whose growth a trace could explain */
};

static inline bool is_growth(const struct monitor_entry *entry)
{
	return entry->verdict == VERDICT_LEAK || entry->verdict == VERDICT_RECLAIMABLE ||
	       entry->growing;
}
