/* Findings on disk, in SQLite: the latest for each subject, and earlier versions of it. One daemon
 * writes; any number of readers may look meanwhile. docs/daemon.md describes the format. */
#pragma once

#include "model/finding.h"

#define STORE_DEFAULT_SIZE (256 * MIB)
#define STORE_LEAST_SIZE MIB
#define STORE_DEFAULT_RETENTION (30 * 86400.0)

struct store;

/* /var/lib/leakd for root; otherwise leakd under $XDG_STATE_HOME or ~/.local/state. A new string.
 */
char *store_default_folder(void);
void store_close(struct store *store);
DEFINE_CLEANUP(struct store *, store_close)

/* Reading. */

/* Never creates or changes a store. `folder` may be NULL for the default. The store may be kept
 * open: each read sees what has been committed by then. */
int store_open_reader(const char *folder, struct store **store, struct error *error);

/* All zero asks for the latest finding of each subject that ever grew. Names are shell patterns. */
struct store_query {
	bool all;	  /* also the subjects that never grew */
	pid_t pid;	  /* in any of its PID namespaces */
	const char *name; /* the subject's name, comm or container */
	const char *unit; /* ".service" may be left out */
	const char *pod;  /* POD or NAMESPACE/POD */
	double since;	  /* only subjects seen at this time or later; seconds since the epoch */
	double until;	  /* the findings as they stood at this time */
	int64_t run;	  /* the findings as this run left them */
};

/* Fills an empty report, worst first. One that may lack findings is marked incomplete. */
int store_read(struct store *store, const struct store_query *query, struct report *report,
	       struct error *error);

/* One start of the daemon. Ids count up from 1. */
struct store_run {
	int64_t id;
	double started_at, seen_at; /* `seen_at` is its last sign of life */
	bool finished;		    /* it ended in good order */
};

/* Oldest first, in a new array, which the caller frees whatever the result. */
int store_runs(struct store *store, struct store_run **runs, size_t *count, struct error *error);

/* Reads a time for a query, as seconds since the epoch: "now", an age ("2h" or "2h ago"), a date
 * with or without a time ("2025-03-01 14:30", local unless it ends in Z or an offset), a time of
 * the last 24 hours ("14:30"), or seconds since the epoch. */
int store_parse_time(const char *text, double now, double *time);
#define STORE_TIME_EXPECTED "an age such as 2h, or a time such as 14:30 or '2025-03-01 14:30'"

/* Writing. A full disk gives -ENOSPC, a corrupt store -EUCLEAN and a newer one -EPROTONOSUPPORT. */

/* Makes the folder if need be, keeps it to its owner and locks it. Returns the descriptor that
 * holds the lock, or -EBUSY if another daemon has it. */
int store_lock_folder(const char *folder, struct error *error);

/* Creates, checks or migrates the store, and begins a run. The caller holds the folder's lock.
 * `boot` names this boot of the host; NULL asks the kernel. Subjects of earlier boots are ended as
 * ENDING_HOST_REBOOT, and those that were growing are added to `interrupted`, which may be NULL. */
int store_open_writer(const char *folder, const char *boot, struct store **store,
		      struct report *interrupted, struct error *error);

/* Saves a version of a subject's finding. `key` names the subject within this boot. A version soon
 * after one like it takes its place. A failure drops everything since the last commit. */
int store_put(struct store *store, uint64_t key, const struct finding *finding, bool grew,
	      struct error *error);
/* Makes what was put visible, and safe from a power cut. `summary` gives the run's time, counts
 * and notes, and has no findings. */
int store_commit(struct store *store, const struct report *summary, bool finished,
		 struct error *error);

/* Keeps opaque bytes beside a subject that has been put, until it ends: its history, for the next
 * run to carry on from. */
int store_put_state(struct store *store, uint64_t key, const void *state, size_t size,
		    struct error *error);

/* A subject that has not ended. `visit` may take from the finding, which is empty if it was
 * damaged, and must not use the store. */
struct store_living {
	uint64_t key;
	struct finding finding;
	bool grew;
	const void *state; /* may be NULL */
	size_t state_size;
};

/* `visit` returns whether it may still live. If not, it went while nobody was watching, and is
 * ended as it last stood. */
int store_visit_living(struct store *store,
		       bool (*visit)(struct store_living *living, void *context), void *context,
		       struct error *error);

/* Keeps opaque bytes for a workload, across reboots: its earlier lives. */
int store_put_lives(struct store *store, uint64_t workload, const void *lives, size_t size,
		    struct error *error);
int store_visit_lives(struct store *store,
		      void (*visit)(uint64_t workload, const void *lives, size_t size,
				    void *context),
		      void *context, struct error *error);

/* For a store that fails, as on a full disk. Readers get these findings in place of the stored ones
 * until store_reserve(), which sets aside the room for them, and the next writer to open the store
 * takes them in. Each has its key in `keys`; the last are dropped if there is no room for all.
 * `folder` is the locked descriptor, and `boot` is as for a writer. */
void store_keep_unsaved(int folder, const char *boot, const struct report *report,
			const uint64_t *keys);
void store_reserve(int folder);

/* Drops what is older than `retention` seconds, and then the least useful, until the store's files
 * fit in `size`. Call it between commits. */
int store_prune(struct store *store, uint64_t size, double retention, double now,
		struct error *error);
uint64_t store_size(const struct store *store); /* of its files */
/* Whether the files are close enough to `size` that pruning should not wait. Cheap. */
bool store_is_crowded(const struct store *store, uint64_t size);
