/* What a trace saw of one subject, before anything is concluded: no verdict, kind or role. It is
 * plain data, so it crosses from the daemon's child as JSON, and a saved one is a replay test.
 * Rates are a second. Strings and unknown numbers are as in finding.h. */
#pragma once

#include "model/evidence.h"

#define TRACE_MIN_SPAN 8 /* seconds of trace before anything is taken to grow */

/* What a site's own record shows, whatever the process as a whole does. */
enum course {
	COURSE_BOUNDED,
	COURSE_UNCLEAR, /* it has risen, but too briefly, rarely or unevenly to tell */
	COURSE_GROWING,
};

/* Why a course is unclear. */
enum doubt {
	DOUBT_NONE,
	DOUBT_TOO_BRIEF,
	DOUBT_TOO_RARE,
	DOUBT_SLOWING,
	DOUBT_REWRITTEN, /* its blocks keep changing, so they may have been freed and reused */
	DOUBT_EMPTIED,	 /* it has given back about as much before */
	DOUBT_UNEVEN,
};

/* Why a site's memory is not simply that code's own. They add up over its blocks. */
#define MARK_POOL 1 /* an allocator or a runtime took it, to hand out to others */
#define MARK_THREAD_STACK 2
#define MARK_IN_ALLOCATOR 4 /* during an allocator's call, as when it extends its heap */
#define MARK_HOUSEKEEPING                                                                          \
	8 /* a runtime's collector or compiler took it, whatever code was running */

/* A site's one large block, which may grow inside itself as a vector does. */
struct filling {
	double bytes;	  /* the block's size; 0 if the site has no such block */
	double rate;	  /* at which its pages are first touched; 0 if they are not */
	double precision; /* the rate's error, over the rate's square root */
	bool outgrew;	  /* too new to have been seen filling, but it replaced a smaller one */
};

/* A named root that leads to a share of one site's blocks. */
struct holding {
	char *path, *type;
	double share;
};

struct amount {
	double bytes, count;
};

struct site_evidence {
	uint32_t stack; /* names its call path within one trace; 0 for a runtime's own sites */
	uint32_t group; /* the `stack` of the merged site that counts it too, or 0 */
	enum source source;
	enum course course;
	enum doubt doubt;
	uint32_t marks;
	bool estimated; /* scaled up from bursts or samples */
	bool resized;	/* the growth is one block's */
	bool doubtful;	/* it may only be replacing older memory, or be freed unseen */
	bool replacing; /* and there are signs that it is */
	bool reusing;	/* the surest sign: it gets the addresses that older blocks give up */
	bool keeps;	/* its blocks stay, though there may be too few to tell a trend */
	bool merged;	/* many stacks that begin alike */
	bool example;	/* merged, and its frames are those of one large member */
	bool inside;	/* its faults are in the mappings of a growing site */
	uint64_t allocations, frees, smallest, largest;
	uint32_t moments; /* a bit for each epoch, neither early nor recent, with blocks left */
	uint32_t kept;	  /* blocks on record, unweighted */
	double bytes, count, oldest;
	double rate, rate_error, count_rate;
	double unseen_rate; /* how fast a bounded site could grow between its samples */
	struct amount recorded,
		hidden;	    /* with a filter: blocks on record, and those that it leaves out */
	struct amount lost; /* at its exit, nothing led to these */
	struct filling filling;

	/* Naming takes time, so only the sites that could be listed have the rest. */
	bool named;
	bool truncated;
	struct frame *frames;
	size_t frame_count;
	struct block *blocks;
	size_t block_count;
	struct remarks note; /* what these blocks are, where a runtime knows */
	enum reachability reachability;
	struct remarks held_by;
	struct holding *holdings; /* largest first */
	size_t holding_count;
};

/* Pages and pools lie beneath the heap's blocks, and only help where those do not explain it. */
static inline bool site_is_beneath(const struct site_evidence *site)
{
	return site->source == SOURCE_FAULT || site->marks & MARK_POOL;
}

/* What it holds that passes the user's filter. */
static inline struct amount site_shown(const struct site_evidence *site)
{
	return (struct amount){
		site->bytes * (1 - site->hidden.bytes / fmax(1, site->recorded.bytes)),
		site->count * (1 - site->hidden.count / fmax(1, site->recorded.count))
	};
}

/* Only such a site can be blamed. */
static inline bool site_is_suspect(const struct site_evidence *site)
{
	return site->course == COURSE_GROWING || site->keeps || site->filling.bytes > 0 ||
	       site->lost.count > 0;
}

#define OPENER_MOMENTS 6 /* eighths of a trace; what was opened later may only be in use */

/* A stack that opened descriptors of one type which are still open. */
struct opener {
	uint32_t stack, type;
	uint32_t moments; /* a bit for each of those in which it opened some */
	bool estimated;
	double count, oldest;
	double rate;	  /* over those moments */
	uint32_t seen;	  /* the descriptors that the rate rests on */
	struct site site; /* its frames alone */
};

enum measure {
	MEASURE_SIZE,	     /* a process's, or what the kernel counts as its own */
	MEASURE_RECLAIMABLE, /* the kernel's caches */
	MEASURE_REMAINDER,   /* the host's pages that no counter names */
	MEASURE_FAMILY,	     /* the sizes of the traced processes added up, for their parent */
	MEASURE_POPULATION,  /* and how many they are */
	MEASURE_DESCRIPTORS, /* how many a process has open */
	MEASURE_POOLS,	     /* and on: the live bytes of each of a managed heap's pools */
	MEASURES = MEASURE_POOLS + HEAP_POOL_COUNT,
};

struct size_record {
	enum measure measure;
	double noise;		/* how far the counter may be off for no reason */
	struct sample *samples; /* oldest first, in seconds since the epoch */
	size_t count;
};

/* How well the probes saw the allocator. */
struct heap_sight {
	bool seen;	 /* an allocator was found and probed */
	bool exact;	 /* the record is unbroken */
	bool slowed;	 /* bursts may have held it back, by a factor that was not measured */
	double slowdown; /* how many times slower it ran in bursts than between them; or 0 */
	double demand;	 /* the share of a core that the probes take while they are on */
	/* Bytes allocated less bytes freed, old blocks' too. NAN unless a free tells its size. */
	double net_rate, net_rate_error;
	double most_count_change; /* in live blocks a second, up or down; or NAN */
};

/* The scan of a launched program as it exits. */
struct exit_sight {
	bool scanned;
	bool whole;	 /* every block that it ever allocated was seen, and looked for */
	uint64_t unsure; /* blocks that are neither surely held nor surely lost */
	uint64_t copies; /* children that it forked, which ran no other program and were not scanned
			  */
	bool strays;	 /* it is the command, and some of its programs could not be held */
	bool awaited;	 /* it was held at its start, and so its exit was to be scanned */
};

#define LOST_AT_EXIT "lost_at_exit" /* a finding has this counter if such a scan decided it */

/* The least of the sites, past those that are kept. */
struct remainder {
	uint64_t sites;
	double bytes, count, rate;
};

struct trace_evidence {
	struct subject subject;
	double time;
	bool replaced; /* the process has since run another program */
	struct size_record *sizes;
	size_t size_count;
	struct memory_detail first_detail, last_detail; /* their times are NAN if not read */
	struct limit limit;
	struct heap_sight heap;
	struct exit_sight exit;
	struct site_evidence *sites; /* in no order */
	size_t site_count;
	struct remainder unlisted;
	struct descriptor_look first_look, last_look;
	struct opener *openers;
	size_t opener_count;
	uint64_t most_listed; /* sites, as the user asked; 0 for all */
	struct cost cost;
	struct texts allocators;

	/* From runtimes and owner scans. */
	char *runtime;
	bool managed;		    /* it has a garbage collector, or pools of its own */
	struct heap_record objects; /* of its managed heap */
	struct counter *counters;
	size_t counter_count;
	struct remarks notes, blind_spots;
};

/* One moment of a whole trace. */
struct trace_report {
	double time;
	uint64_t lost_events, table_overflows, subjects; /* as in a report */
	bool command_failed; /* a launched one, by itself; a note says how */
	struct remarks notes;
	struct trace_evidence *traces;
	size_t trace_count;
};

/* As for a finding: copying and reading overwrite their result, and leave it empty on failure. */
void trace_evidence_init(struct trace_evidence *trace);
void trace_evidence_clear(struct trace_evidence *trace);
int trace_evidence_copy(const struct trace_evidence *from, struct trace_evidence *to);
/* Adds to the record of that measure, whose older samples thin out. */
int trace_evidence_sample(struct trace_evidence *trace, enum measure measure, double noise,
			  struct sample sample);
void site_evidence_clear(struct site_evidence *site);
void trace_report_clear(struct trace_report *report);
json_t *trace_report_to_json(const struct trace_report *report);
int trace_report_from_json(const json_t *json, struct trace_report *report, struct error *error);
