/* What the monitor's files share. All that the monitor learns of the system comes through `struct
 * senses`, so every decision can be tested by replay.
 *
 * A round runs in this order: take in the groups, then the processes; end what has gone; judge
 * processes, then groups from the leaves up; forecast; list the entries. */
#pragma once

#include "judge/shift.h"
#include "judge/thresholds.h"
#include "judge/trend/trend.h"
#include "survey/monitor/monitor.h"

#include <math.h>

/* One survey. */
struct observation {
	double time, wall_time;
	const struct process_counters *processes;
	size_t process_count;
	const struct group_counters *groups; /* the host first, and each after its parent */
	size_t group_count;
	uint64_t own_cgroup;
};

struct senses {
	int (*observe)(struct survey *survey, struct observation *observation);
	int (*name_process)(const struct survey *survey, const struct process_counters *process,
			    struct subject *subject);
	int (*name_cgroup)(const char *path, struct subject *subject);
	enum oom_evidence (*oom_evidence)(struct survey *survey,
					  const struct process_counters *last);
	int (*read_process)(pid_t pid, struct process_counters *counters);
	int (*read_detail)(pid_t pid, struct process_detail *detail);
	int (*read_holdings)(pid_t pid, struct holdings *holdings);
	int (*fullest_tmpfs)(pid_t pid, struct held_file *mount);
	int (*read_slabs)(struct slab_cache **caches, size_t *count);
	double (*cpu_seconds)(void);
};

/* A series with its latest judgement. */
struct track {
	struct series *series;
	struct track_facts {
		struct trend trend;
		double value, time, first_time;
		double judged_value, judged_at;
		/* A surge is an unbroken rise. It shows sudden growth before a long history can. */
		double surge_value, surge_at, peak_before_surge, peak;
		double surge_pace; /* 0 unless it has gone past every earlier peak */
		uint32_t rises, pauses;
		bool hasty; /* called a leak before min_span, because its limit is near */
	} is;
};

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
	uint64_t capacity, swap_free;
	bool confined, was_confined; /* its own limit is its nearest; and was, a survey ago */
	double shadowed_until;	     /* its anonymous growth may be that of something in it */
	double reclaimable_until;    /* its verdict stands through a lull until then */
	double shared_leaks_since;   /* 0 while its shared memory does not */
	char *culprit;		     /* a sentence */
	double culprit_due;
	double culprit_debt; /* CPU seconds */
	struct slab_cache *slabs;
	size_t slab_count;
	/* Sums over what is in it, made anew each round. */
	struct tally {
		double explained[PART_COUNT]; /* growth that belongs to something more specific */
		double gained[PART_COUNT];    /* bytes, by cgroups in it, during the part's leak */
		double drift;		      /* processes' growth that is too slight to judge */
		double settled, eager;	      /* the growth of leaks; and of all that rises */
		double lasting, steepest; /* its own total's, if that leaks; and one subject's */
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
	struct group *group; /* NULL for a process */
	struct facts {
		struct monitor_entry entry;
		struct process_counters counters;
		double first_seen, last_seen, levelled_off_at, seconds_needed;
		double room;	  /* bytes until the nearest limit */
		uint64_t lineage; /* shared by the processes that take each other's place */
		uint64_t named_at_faults;
		uint64_t resting_bytes, resting_shared; /* before it began to rise */
		uint32_t surveys, restarts, first_threads, first_descriptors;
		enum ending last_life_ended;
		bool rising; /* towards a limit, whatever the verdict */
		bool kill_inferred, ended_unseen;
		bool maps_what_exists; /* it maps more of shared memory that is not its own growth
					*/
		uint64_t limit_bytes, limit_used_bytes;
		double limit_growth, limit_fastest; /* of all under that limit, and of one */
	} is;
	char *limit_name;
	bool in_scope, excluded, restored, wants_name;
	bool found_at_start;
	/* Made anew each round. */
	uint64_t round;
	struct monitor_entry before;
	struct watched *above, *parent; /* its group, and its parent process */
	uint32_t children;
	bool has_forked_child;
	double child_copying;
};

struct roll {
	struct watched **items;
	size_t count;
};

struct monitor {
	const struct senses *senses;
	struct survey *survey;
	pid_t self;
	uint64_t boot;
	double interval, min_span;
	struct texts exclusions;
	struct table subjects; /* by key */
	struct table by_pid;
	struct table lineages; /* ended processes whose successors carry their history on */
	struct watched *tree;  /* all of a tree's processes as one group; never listed */
	struct roll groups, processes, ended; /* this round's; groups in the observation's order */
	struct monitor_entry *entries;
	size_t entry_count;
	uint64_t round, own_cgroup;
	double now, wall_offset;
	double allowance; /* CPU seconds that looks may still take */
	bool overflowed;
};

#define FOR_EACH(name, roll)                                                                       \
	for (struct watched **name##_at = (roll).items, *name;                                     \
	     name##_at && name##_at < (roll).items + (roll).count && (name = *name##_at);          \
	     name##_at++)

static inline bool is_growth(enum verdict verdict)
{
	return verdict == VERDICT_LEAK || verdict == VERDICT_RECLAIMABLE;
}

static inline bool is_listed(const struct watched *watched)
{
	return watched->in_scope && !watched->excluded;
}

/* monitor.c */
int monitor_new_with(const struct senses *senses, const struct scope *scope, uint64_t boot,
		     const struct monitor_rules *rules, struct monitor **monitor);
struct watched *monitor_find(const struct monitor *monitor, uint64_t key);
int monitor_adopt(struct monitor *monitor, struct watched *watched); /* takes it, on success */

/* watched.c */
struct watched *watched_new(enum subject_type type, uint64_t key, double now);
void watched_free(struct watched *watched);
DEFINE_CLEANUP(struct watched *, watched_free)
enum { MOST_TRACKS = PART_COUNT + 2 };
size_t watched_tracks(const struct watched *watched, struct track *tracks[MOST_TRACKS]);
void watched_apply_exclusions(const struct monitor *monitor, struct watched *watched);
int watched_name(struct monitor *monitor, struct watched *watched);

/* track.c */
struct track_rules {
	double min_span, noise;
	double room; /* bytes until the nearest limit; INFINITY if it cannot run into one */
};

int track_add(struct track *track, double time, double value, const struct track_rules *rules);
void track_judge(struct track *track, const struct track_rules *rules);
void track_clear(struct track *track);
bool track_rises(const struct track *track);
double track_pace(const struct track *track); /* its growth if it rises, and otherwise 0 */

/* intake.c */
int intake(struct monitor *monitor, const struct observation *observation);

/* ending.c */
int endings_settle(struct monitor *monitor);
void endings_bury(struct monitor *monitor);
void lineage_inherit(struct monitor *monitor, struct watched *process);
void lineages_init(struct monitor *monitor, size_t most);
void lineages_clear(struct monitor *monitor);

/* look.c */
int look_if_due(struct monitor *monitor, struct watched *process);
struct memory_detail look_detail(const struct look *look);
struct shift looks_shift(const struct looks *looks); /* from the first to the last */

/* judge_process.c, judge_group.c, culprit.c, forecast.c */
int processes_judge(struct monitor *monitor);
int groups_record(struct monitor *monitor); /* before processes are judged */
void groups_judge(struct monitor *monitor);
double part_rate(const struct group *group, enum part part);
void culprits_find(const struct monitor *monitor, enum verdict verdict); /* those that are due */
struct watched *culprit_spawner(const struct monitor *monitor, const struct watched *group);
bool group_holds(const struct monitor *monitor, const struct watched *group,
		 const struct watched *process);
void forecast_room(struct watched *group);
int forecast(struct monitor *monitor);
