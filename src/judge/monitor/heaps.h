/* What the monitor is told of processes' managed heaps, and what it says back. A look counts from
 * the next round on. */
#pragma once

#include "judge/monitor/monitor.h"
#include "model/heap_signals.h"

/* Whatever was not read is NULL. */
struct heap_look {
	double time;	     /* on the clock of observations */
	const char *name;    /* "Java 21" */
	const char *runtime; /* "hotspot", if it has a reader */
	const struct heap_signals *signals;
	struct census *census; /* which the monitor takes */
	const char *trouble;   /* why something was not read */
	bool was_census;       /* one was tried */
	bool keeps_garbage;
};

void monitor_hear_heap(struct monitor *monitor, uint64_t key, struct heap_look *look);
/* It may have a managed heap that no look has been made at, so a level size does not clear it. This
 * holds for the next round only. */
void monitor_miss_heap(struct monitor *monitor, uint64_t key);

/* For whoever decides when to look. */
struct heap_brief {
	uint64_t program;	 /* shared by the processes of one executable */
	double age;		 /* of the process, in seconds */
	double seconds_to_limit; /* the runtime's own, at a guess; or NAN */
	size_t censuses;	 /* that are kept, from earlier runs of leakd too */
	double first_counted_at, counted_at;
	bool rises, is_level;
	bool stirs;	   /* its signals or its size have risen, whatever censuses last said */
	bool explains;	   /* its holders account for the growth, and probes would add nothing */
	bool names_holder; /* it is a leak, and holders account for it */
};

struct heap_brief monitor_heap_brief(const struct monitor *monitor, uint64_t key);
