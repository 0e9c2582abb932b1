/* What leakd concludes, as data: made by trace, watch and trend; kept by the store; printed by
 * report. Every string is owned by its struct and may be NULL. Strings hold a target's bytes as
 * they came: whoever prints one cleans it. An unknown number is NAN, or 0 if it is an integer. */
#pragma once

#include "model/census.h"
#include "model/descriptors.h"
#include "model/remark.h"

#include <jansson.h>

enum subject_type { SUBJECT_PROCESS, SUBJECT_CGROUP, SUBJECT_HOST, SUBJECT_SERIES };
enum ending { ENDING_NONE, ENDING_EXIT, ENDING_OOM_KILL, ENDING_HOST_REBOOT };

enum verdict {
	VERDICT_UNDECIDED,
	VERDICT_STABLE,
	VERDICT_PLATEAU,
	VERDICT_RECLAIMABLE,
	VERDICT_LEAK,
};

enum kind {
	KIND_UNKNOWN,
	KIND_HEAP,
	KIND_MAPPING,
	KIND_THREAD_STACKS,
	KIND_FRAGMENTATION,
	KIND_COPY_ON_WRITE,
	KIND_LAZY_FREE,
	KIND_PAGE_CACHE,
	KIND_SHARED_MEMORY,
	KIND_KERNEL_SLAB,
	KIND_SOCKET_BUFFERS,
	KIND_PROCESSES,
	KIND_DESCRIPTORS,
};

enum source {
	SOURCE_MALLOC,
	SOURCE_MMAP,
	SOURCE_FAULT,
	SOURCE_GO_HEAP,
	SOURCE_KERNEL,
	SOURCE_CENSUS,
	SOURCE_DESCRIPTOR,
};
enum role { ROLE_BOUNDED, ROLE_HINT, ROLE_LEAK };
enum reachability { REACHABILITY_UNKNOWN, REACHABILITY_LOST, REACHABILITY_HELD };

struct subject {
	enum subject_type type;
	enum ending ended;
	double started_at, ended_at; /* seconds since the epoch */
	pid_t pid;		     /* as leakd sees it */
	pid_t inner_pid;	     /* in its own PID namespace, where that differs */
	pid_t host_pid;		     /* in the first PID namespace, where that differs */
	int crash_signal; /* SIGSEGV or the like, if it died of that while it was traced */
	char *comm;
	char *name;	    /* as an operator says it: script, title or file. Never arguments. */
	char *command_line; /* may hold secrets */
	char *cgroup, *unit, *container_id, *container, *pod, *pod_namespace;
	char *host;    /* or Kubernetes node */
	char *image;   /* of its container */
	char *version; /* of its executable: the package's, or else the build id */
};

struct frame {
	char *function; /* NULL where no symbol covers the address */
	char *module;	/* the file's base name */
	char *file, *build_id;
	unsigned line;
	uint64_t offset; /* the address in the module's own terms, as addr2line takes it */
	bool inlined;	 /* into the next frame */
	bool inferred;	 /* reached by a rule derived from code, not from unwind tables */
	bool own;	 /* the application's code, not a system library's or a runtime's */
	/* What debug information alone says, and a fingerprint must not depend on. */
	bool debug_named;    /* its function; for an inlined frame, that it is there at all */
	bool debug_disowned; /* that it is not `own` */
};

struct block {
	uint64_t address, size;
	double age_seconds;
};

struct site {
	enum source source;
	enum role role;
	enum reachability reachability;
	bool estimated;		     /* scaled up from bursts or samples */
	bool truncated;		     /* the stack goes on past its last frame here */
	uint64_t bytes, count;	     /* outstanding */
	uint64_t allocations, frees; /* seen */
	uint64_t smallest, largest;  /* block sizes seen */
	double bytes_per_second;
	double bytes_per_second_error; /* half of a 95% interval, when estimated */
	double oldest_seconds;
	char *descriptor_type;	 /* of those that it opened; its bytes are then the kernel's */
	double count_per_second; /* of them */
	struct remarks note;	 /* why this role, or what these blocks are */
	struct remarks held_by;	 /* the root that leads to its blocks */
	struct frame *frames;	 /* innermost first */
	size_t frame_count;
	uint64_t uncut_fingerprint; /* where a log kept only some of its frames; or 0 */
	struct block *blocks;	    /* listed on request, oldest first */
	size_t block_count;
};

struct holder {
	char *path, *type;
	char *contents; /* the types inside */
	uint64_t count;
	double items_per_second, bytes_per_second;
	/* The rest is known only from a census. */
	char *name;		 /* for a long path, its last field: "StandardManager.sessions" */
	char *place;		 /* the file or module of its variable */
	enum step root;		 /* where its path starts: a variable, a stack or the runtime */
	uint64_t bytes;		 /* that it keeps; none is counted for two holders */
	uint64_t item_bytes;	 /* that one of its contents keeps */
	uint64_t shared_bytes;	 /* of `bytes`: what something else holds too */
	char *shared_with;	 /* the path that holds most of that */
	char *trail;		 /* from it to the bulk: "[…] → Session.history → Array" */
	char *made_by, *made_at; /* the function and line that allocated most of it */
	uint64_t key, address;	 /* as its branch has them; not saved */
};

/* A measurement behind a verdict or kind: "threads", "descriptors", "page_cache". */
struct counter {
	char *name;
	bool is_bytes;
	double value, per_second;
};

struct sample {
	double time; /* seconds; since the epoch in a finding's history */
	double bytes;
};

struct texts {
	char **items;
	size_t count;
};

/* What tracing cost and how it was done. All zero for a subject that was not probed. */
struct cost {
	double traced_seconds;
	double target_share; /* of one core, taken from targets */
	double own_share;    /* of one core, used by leakd */
	double coverage;     /* the share of the time with allocator probes on */
	double longest_burst_seconds;
	uint64_t bursts, hits;
	char *method; /* "uprobe sessions, tracepoints" */
};

struct finding {
	struct subject subject;
	double time;	    /* of the latest evidence, in seconds since the epoch */
	double age_seconds; /* of that evidence, in a report that is being shown */
	enum verdict verdict;
	enum kind kind;
	bool growing;	 /* undecided, but rising: worth an investigation, not an alert */
	bool suppressed; /* a leak that the operator has accepted; its verdict is then stable */
	uint64_t bytes;	 /* the size now, swap included */
	double growth_bytes_per_second;
	double span_seconds;	/* of the evidence */
	double seconds_needed;	/* when undecided: how much longer it needs */
	double growing_since;	/* for a leak, or one that is growing, in seconds since the epoch */
	double levelled_off_at; /* for a plateau, in seconds since the epoch */
	uint64_t limit_bytes, limit_used_bytes;
	char *limit_name; /* a cgroup's path, or "host" */
	double seconds_to_limit;
	double explained;
	uint64_t outstanding_bytes, outstanding_count; /* over all sites, shown or not */
	uint64_t omitted_sites, suppressed_sites;
	char *runtime;	       /* "Python 3.11", "Go 1.19" */
	struct remarks advice; /* what to do, where the kind alone does not say */
	struct cost cost;
	struct site *sites; /* worst first */
	size_t site_count;
	struct census heap;
	struct descriptors descriptors;
	struct holder *holders; /* worst first */
	size_t holder_count;
	struct counter *counters;
	size_t counter_count;
	struct sample *history; /* oldest first; enough for a chart */
	size_t history_count;
	struct texts allocators;
	struct remarks notes, blind_spots;
};

struct report {
	double time;
	uint64_t lost_events;	  /* dropped before they reached the ledger */
	uint64_t table_overflows; /* entries that a full table refused or thinned out */
	uint64_t subjects;	  /* how many were looked at, listed or not */
	uint64_t undecided;	  /* how many of those have no verdict yet */
	bool incomplete;	  /* findings may be missing, and a note says why */
	struct remarks notes;
	struct finding *findings; /* worst first */
	size_t finding_count;
};

/* Arrays grow by ARRAY_APPEND. Each _clear frees what a struct owns, and leaves it empty. */
void finding_init(struct finding *finding); /* sets every unknown number to NAN */
void finding_clear(struct finding *finding);
void subject_clear(struct subject *subject);
void site_clear(struct site *site);
void frame_clear(struct frame *frame);
void report_clear(struct report *report);
/* A copy overwrites `to` without freeing what was there, and leaves it empty on failure. */
int subject_copy(const struct subject *from, struct subject *to);
int frame_copy(const struct frame *from, struct frame *to);
int site_copy(const struct site *from, struct site *to);
int finding_copy(const struct finding *from, struct finding *to);
/* To be shown: its strings go through text_clean(), and its findings get their ages. */
int report_copy_clean(const struct report *from, struct report *to);

struct finding *report_add_finding(struct report *report); /* initialised; NULL if out of memory */
int finding_add_counter(struct finding *finding, const char *name, bool is_bytes, double value,
			double per_second);
PRINTF(2, 3) int texts_add(struct texts *texts, const char *format, ...); /* unless it is there */
void texts_clear(struct texts *texts);

/* For qsort: compares keys in turn, the larger first and an unknown one last. */
int keys_compare(const double *left, const double *right, size_t count);
void finding_sort_sites(struct finding *finding);	    /* by role, then rate, then bytes */
void finding_keep_top(struct finding *finding, size_t top); /* sorts its sites; 0 keeps all */
void report_sort_findings(struct report *report); /* by verdict, then urgency, then rate */
/* Names a call path by its functions, so that it is the same on every host and across builds,
 * with or without debug information. Never 0. Sites that differ only by line share one. */
uint64_t site_fingerprint(const struct site *site);
/* The same over all the names that it has: finer, and what release 0.1.0 gave as its fingerprint.
 */
uint64_t site_name_hash(const struct site *site);
struct label site_fingerprint_label(const struct site *site); /* 16 hexadecimal digits */

/* As JSON spells them. */
const char *subject_type_name(enum subject_type type);
const char *source_name(enum source source);
const char *role_name(enum role role);
const char *verdict_name(enum verdict verdict);
const char *kind_name(enum kind kind);

/* The JSON of docs/json.md. Reading ignores fields that it does not know, and overwrites its
 * result as a copy does. Dump with JSON_FLAGS, or 0.99 comes out as 0.98999999999999999. */
#define REPORT_SCHEMA 1
#define JSON_FLAGS (JSON_COMPACT | JSON_REAL_PRECISION(15))
json_t *text_to_json(const char *text); /* cleaned */
json_t *number_to_json(double number);	/* whole from 1,000 up, and four digits below */
json_t *subject_to_json(const struct subject *subject);
/* For the store and for pipes: remarks are codes alone. People get output/json.h. */
json_t *finding_to_json(const struct finding *finding);
json_t *report_to_json(const struct report *report);
int finding_from_json(const json_t *json, struct finding *finding, struct error *error);
int report_from_json(const json_t *json, struct report *report, struct error *error);
DEFINE_CLEANUP(json_t *, json_decref)
