/* What the monitor remembers of one subject. The `is` structs are saved as they lie in memory. */
#pragma once

#include "judge/monitor/entry.h"
#include "judge/monitor/track.h"
#include "model/observation.h"

struct look {
	double time;
	struct process_counters counters;
	struct process_detail detail;
	bool detailed; /* false if the detail may not be read */
};

/* The costly reads of one process. `first` trails `last` by enough growth to tell its kind. */
struct looks {
	struct track private_bytes;
	struct look_facts {
		struct look first, middle, last;
		double gap, next_at;
	} is;
};

#define NO_PART PART_COUNT

struct group {
	struct track parts[PART_COUNT], population;
	struct group_facts {
		enum part blamed;  /* the latest to be, or NO_PART */
		double killed_at;  /* when the OOM killer last ran in it, or NAN */
		double pressed_at; /* when it was last under pressure, or NAN */
		uint64_t kills;	   /* since it was first seen */
		bool pressed;
	} is;
	struct group_counters counters;
	struct limit limit; /* its own, with no name */
	uint64_t swap_free;
	bool confined, was_confined; /* its own limit is its nearest; and was, a survey ago */
	double shadowed_until;	     /* its anonymous growth may be that of something in it */
	double reclaimable_until;    /* its verdict stands through a lull until then */
	double shared_climbs_since;  /* 0 while its shared memory does not */
	struct search *search;	     /* for what is behind its growth */
	struct slab_cache *slabs;    /* the host's, at the last search */
	size_t slab_count;
	/* Sums over what is in it, made anew each round. */
	struct tally {
		double explained[PART_COUNT]; /* growth that belongs to something more specific */
		double gained[PART_COUNT];    /* bytes, by cgroups in it, during the part's climb */
		double drift;		      /* processes' growth that is too slight to judge */
		double settled, eager;	      /* the growth that has lasted; and all that rises */
		double lasting, steepest; /* its own total's, if that climbs; and one subject's */
		uint64_t population, process_bytes, process_swap, process_shared;
		const struct watched *fastest; /* the process that explains the most */
		bool opens_ever_more;	       /* a member has far more descriptors than at first */
		bool kill_is_inner;	       /* a cgroup in it ran into a limit of its own */
	} tally;
};

struct watched {
	struct subject subject;
	struct track size; /* of a group: what counts against its limit */
	struct looks *looks;
	struct managed *managed; /* NULL unless a managed heap was found in it */
	struct opened *opened;	 /* NULL unless its descriptors are counted */
	struct group *group;	 /* NULL for a process */
	struct facts {
		struct monitor_entry entry;
		struct process_counters counters;
		double first_seen, last_seen;
		double room; /* bytes until the nearest limit */
		uint64_t launch, version, resting_faults;
		uint64_t resting_bytes, resting_shared; /* before it began to rise */
		uint32_t surveys, first_threads, first_descriptors;
		bool rising; /* towards a limit, whatever the verdict */
		bool kill_inferred, ended_unseen;
		bool maps_what_exists; /* it maps more of shared memory that is not its own */
		double limit_growth, limit_fastest; /* of all under its limit, and of one */
	} is;
	struct limit limit;	   /* the nearest */
	const struct track *basis; /* of its verdict */
	bool in_scope, excluded, restored, found_at_start;
	/* Sets of question types: to ask in this round, in the next, and asked but not answered. */
	uint8_t wants, defers, awaits;
	enum departure departure;
	bool heap_missed, heap_is_unread; /* as told since the last round, and before it */
	/* Made anew each round. */
	uint64_t round;
	struct {
		enum verdict verdict;
		enum kind kind;
		bool growing, near_limit;
	} before;
	struct watched *above, *parent; /* its group, and its parent process */
	uint32_t children;
	bool has_forked_child;
	double child_copying;
};

struct watched *watched_new(enum subject_type type, uint64_t key, double now);
void watched_free(struct watched *watched);
DEFINE_CLEANUP(struct watched *, watched_free)
enum { MOST_TRACKS = PART_COUNT + 2 };
size_t watched_tracks(const struct watched *watched, struct track *tracks[MOST_TRACKS]);
/* Makes a track's verdict and pace the subject's. */
void watched_follow(struct watched *watched, const struct track *track);

static inline bool is_listed(const struct watched *watched)
{
	return watched->in_scope && !watched->excluded;
}

static inline const char *watched_name(const struct watched *process)
{
	return process->subject.name ? process->subject.name : process->is.counters.comm;
}
