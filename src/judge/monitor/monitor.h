/* The judge of a whole scope over time: whether each process, cgroup and the host leaks, what kind
 * of memory grows, and how soon it meets a limit. Like judge(), it is pure, and uses the same
 * rules. It keeps each subject's history, so that a survey costs little, and writes a finding on
 * request.
 *
 * A round is monitor_observe(), then monitor_judge(). After each, whoever has the evidence calls
 * monitor_ask() and monitor_hear() in turn, until there are no more questions. */
#pragma once

#include "judge/monitor/entry.h"
#include "model/observation.h"

struct monitor_rules {
	double interval; /* seconds between rounds */
	double min_span; /* the least history, in seconds, that may be called a leak */
	/* Shell patterns, which are copied. A subject is left out if one matches its comm, name,
	 * unit, cgroup, container, pod or namespace/pod. */
	char *const *exclusions;
	size_t exclusion_count;
};

struct monitor_setting {
	uint64_t boot; /* within which PIDs and start times mean something */
	pid_t self;    /* whose later children are investigations, and not subjects */
	bool is_tree;  /* the scope has no cgroup to answer for its processes as a whole */
};

struct monitor;

int monitor_new(const struct monitor_setting *setting, const struct monitor_rules *rules,
		struct monitor **monitor);
void monitor_free(struct monitor *monitor);
DEFINE_CLEANUP(struct monitor *, monitor_free)
int monitor_set_rules(struct monitor *monitor, const struct monitor_rules *rules);

/* A failure loses that round alone. */
int monitor_observe(struct monitor *monitor, const struct observation *observation);
int monitor_judge(struct monitor *monitor);
bool monitor_ask(struct monitor *monitor, struct question *question);
/* Takes the answer, and clears it. It may come in a later round, after monitor_observe(); until it
 * does, nothing that may wait is asked for the same subject. */
void monitor_hear(struct monitor *monitor, struct question *question);

/* Every subject, with those that ended in the latest round. Suspects come first, the most urgent
 * at the front. The array is the monitor's, and lasts until the next round. */
void monitor_entries(const struct monitor *monitor, const struct monitor_entry **entries,
		     size_t *count);
/* Fills an initialised finding with all but what a trace adds. -ENOENT for an unknown key. A
 * finding takes up to 3 KiB, so a host's should not all be held at once. */
int monitor_finding(const struct monitor *monitor, uint64_t key, struct finding *finding);
int monitor_notes(const struct monitor *monitor, struct remarks *notes); /* for a report */

/* History across restarts of leakd, as new buffers of a few KiB. Restore each before the first
 * round. A subject's state from this boot carries on, or ends in that round if the subject has
 * gone; from another version of leakd, only its series do. One from another boot is -ESTALE, and
 * one that is damaged -EINVAL. No failure harms the monitor. */
int monitor_save(const struct monitor *monitor, uint64_t key, void **state, size_t *size);
int monitor_restore(struct monitor *monitor, const void *state, size_t size);
/* A workload's earlier lives, which hold in any boot. Save them when one has ended. */
int monitor_save_lives(const struct monitor *monitor, uint64_t workload, void **lives,
		       size_t *size);
int monitor_restore_lives(struct monitor *monitor, uint64_t workload, const void *lives,
			  size_t size);
