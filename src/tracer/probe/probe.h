/* The tracer's BPF side: loads its programs, steers them and reads their events. */
#pragma once

#include "tracer/uprobe/attachment.h"
#include "unwind/unwind.h"

#include "events.h"

struct probe;

/* Gets each event, which lasts only for the call. */
typedef void (*probe_handler)(const struct event_head *event, void *context);

/* Without `scripts` it loads several times faster, and takes no interpreter frames. */
int probe_new(const struct features *features, size_t ring_bytes, bool scripts,
	      probe_handler handler, void *context, struct probe **probe, struct error *error);
void probe_free(struct probe *probe);
DEFINE_CLEANUP(struct probe *, probe_free)

struct uprobe_programs probe_programs(const struct probe *probe);
/* Wakes an edge-triggered poll for events that cannot wait. The others must be fetched. */
int probe_fd(const struct probe *probe);
/* Handles waiting events, for about a millisecond at most. Returns whether more are waiting. */
bool probe_drain(struct probe *probe);
/* A number that this probe has not given out before, for an image, a generation or a burst. */
uint32_t probe_next_serial(struct probe *probe);

/* Returns the process's slot number; -ENOSPC when all are taken. */
int probe_add_process(struct probe *probe, pid_t pid);
void probe_remove_process(struct probe *probe, pid_t pid, int slot);
volatile struct process_slot *probe_slot(const struct probe *probe, int slot);
int probe_add_points(struct probe *probe, uint32_t image, const struct uprobe *uprobes,
		     size_t count);
void probe_remove_points(struct probe *probe, uint32_t image, const struct uprobe *uprobes,
			 size_t count);
/* Stops BPF charging for a forked child's traps. False if it has already, at an exec or exit. */
bool probe_release_heir(struct probe *probe, pid_t pid);
void probe_learn(struct probe *probe, uint32_t generation, const uint64_t *addresses,
		 const struct unwind_rule *rules, size_t count);
/* The registers of a snapshot event by DWARF number, and its bytes. */
void probe_read_snapshot(const struct snapshot_event *event, struct snapshot *snapshot);

/* -EBUSY while the last stop is still under way; other errors are final. */
int probe_start_channel(struct probe *probe, enum channel channel);
void probe_stop_channel(struct probe *probe, enum channel channel); /* without waiting */
void probe_close_channels(struct probe *probe);			    /* stops them, and waits */
const char *probe_channel_method(const struct probe *probe, enum channel channel);
/* Hits by any process so far. CHANNELS asks for forks, execs and exits. */
uint64_t probe_host_hits(const struct probe *probe, enum channel channel);

/* What a hit takes from a target on this machine, in seconds, apart from taking its stack. */
struct hit_costs {
	double trap;
	double step; /* more, where the kernel single-steps the probed instruction */
	double host; /* a kprobe or a tracepoint */
};

/* Measures the costs by probing two functions of leakd's own. */
int probe_calibrate(struct probe *probe, struct modules *modules, struct hit_costs *costs,
		    struct error *error);

/* The same for the kernel's own allocations. Its stacks come as kernel_stack_event. */
struct kernel_probe;

struct kernel_counts {
	uint64_t hits, lost;
	double walk_seconds;
};

int kernel_probe_new(size_t ring_bytes, probe_handler handler, void *context,
		     struct kernel_probe **probe, struct error *error);
void kernel_probe_free(struct kernel_probe *probe);
DEFINE_CLEANUP(struct kernel_probe *, kernel_probe_free)
/* Events flow from when it returns, until a stop begins. */
int kernel_probe_start(struct kernel_probe *probe, struct error *error);
void kernel_probe_stop(struct kernel_probe *probe);
bool kernel_probe_drain(struct kernel_probe *probe);
struct kernel_counts kernel_probe_counts(const struct kernel_probe *probe);

/* The kernel's function names, from /proc/kallsyms. */
struct kernel_symbols {
	char *text;
	struct kernel_symbol *items;
	size_t count;
};

/* Fills an empty list, or leaves it so: -EPERM where their addresses are hidden. */
int kernel_symbols_read(struct kernel_symbols *symbols);
void kernel_symbols_clear(struct kernel_symbols *symbols);
/* Fills in the function and module, which stay the symbols' own. */
void kernel_symbols_find(const struct kernel_symbols *symbols, uint64_t address,
			 struct frame *frame);
