/* Turns surveys into findings: whether each process, cgroup and the host leaks, what kind of
 * memory grows, and how soon it meets a limit. It probes nothing and stores nothing.
 *
 * A subject has a key, which is never 0 and stays the same across restarts of leakd. A process's
 * key is made from the boot, its PID and its start time; a cgroup's from its path. */
#pragma once

#include "model/evidence.h"
#include "survey/survey.h"

struct monitor_rules {
	double interval; /* seconds between calls of monitor_survey() */
	double min_span; /* the least history, in seconds, that may be called a leak */
	/* Shell patterns, which are copied. A subject is left out if one matches its comm, name,
	 * unit, cgroup, container, pod or namespace/pod. */
	char *const *exclusions;
	size_t exclusion_count;
};

enum change {
	CHANGE_NEW = 1,	       /* first seen */
	CHANGE_VERDICT = 2,    /* its verdict or kind differs from the last survey's */
	CHANGE_NEAR_LIMIT = 4, /* it has just come near its limit */
	CHANGE_PRESSURE = 8,   /* memory pressure began, or the kernel killed something in it */
	CHANGE_ENDED = 16,     /* gone: its finding can be had until the next survey frees it */
};

/* A subject in brief. */
struct monitor_entry {
	uint64_t key;
	uint64_t service; /* shared by a service's successive processes and its forked workers */
	enum subject_type type;
	enum ending ended;
	pid_t pid;
	uint64_t start_ticks;
	enum verdict verdict;
	enum kind kind;
	uint64_t bytes;
	double bytes_per_second;
	double seconds_to_limit; /* NAN if it is not heading for one */
	unsigned changes;	 /* in the latest survey: a set of enum change */
	bool ever_grew;		 /* it is or was a leak, a plateau or reclaimable */
	bool near_limit;	 /* it grows, and its limit is minutes away */
	bool suspect;		 /* a living process whose growth a trace could explain */
};

struct monitor;

/* The scope is copied. Refuses one that does not exist. */
int monitor_new(const struct scope *scope, const struct monitor_rules *rules,
		struct monitor **monitor, struct error *error);
void monitor_free(struct monitor *monitor);
DEFINE_CLEANUP(struct monitor *, monitor_free)
int monitor_set_rules(struct monitor *monitor, const struct monitor_rules *rules);

/* Takes one survey and judges it. A failure loses that survey alone. */
int monitor_survey(struct monitor *monitor, struct error *error);

/* Every subject, with those that ended in the latest survey. Suspects come first, the most urgent
 * at the front. The array is the monitor's, and lasts until the next survey. */
void monitor_entries(const struct monitor *monitor, const struct monitor_entry **entries,
		     size_t *count);
/* Fills an initialised finding with all but sites, holders and cost: names, verdict, forecast,
 * counters, history, notes and advice. It reads nothing from the system. -ENOENT for an unknown
 * key. A finding takes up to 3 KiB, so a host's should not all be held at once. */
int monitor_finding(const struct monitor *monitor, uint64_t key, struct finding *finding);
/* Adds sentences on how the survey is made and what it cannot see, for a report's notes. */
int monitor_notes(const struct monitor *monitor, struct remarks *notes);

/* Whether the host, and leakd's own cgroup, can spare `bytes` for an investigation. If they
 * cannot, `reason` says why. */
bool monitor_has_room(const struct monitor *monitor, uint64_t bytes, struct error *reason);

/* History across restarts of leakd. Saving gives one subject's state in a new buffer of a few
 * KiB. Restore each saved buffer before the first survey: one from this boot carries on, or ends
 * in that survey if its subject has gone; one from another boot is -ESTALE, and one that is damaged
 * or from another version -EINVAL. Neither failure harms the monitor. */
int monitor_save(const struct monitor *monitor, uint64_t key, void **state, size_t *size);
int monitor_restore(struct monitor *monitor, const void *state, size_t size);

/* For a trace, which has no monitor: what the kernel's page tables say of one process. Reading
 * them holds its mmap lock, so take one look when the trace starts and one for each report. */
int monitor_read_detail(pid_t pid, struct memory_detail *detail);
/* Where the two looks show lazy freeing, copy-on-write or shared memory, sets the finding's
 * verdict, kind, growth, counters and advice, and returns true. */
bool monitor_refine(const struct memory_detail *first, const struct memory_detail *last,
		    struct finding *finding);
