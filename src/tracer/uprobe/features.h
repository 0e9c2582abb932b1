/* What this kernel and these privileges allow, each found by trying it. LEAKD_DISABLE, a list of
 * names such as "sessions,kprobes", turns features off to force their fallbacks. */
#pragma once

#include "tracer/uprobe/tracefs.h"

enum uprobe_method { UPROBE_SESSION, UPROBE_MULTI, UPROBE_TRACEFS, UPROBE_PERF };

struct features {
	bool privileges, btf, target_files, ring_buffer, task_iterator;
	bool sessions, uprobe_multi, tracefs, perf_uprobes;
	bool return_probes; /* false where they would kill a target under seccomp */
	bool kprobes, tracepoints, perf_faults;
	bool kernel_reads;	      /* false under lockdown */
	struct tracefs tracefs_files; /* with `tracefs`; open for the life of the process */
};

/* Fails, with the cause and the remedy, if nothing can be traced; fills `features` either way.
 * -EINVAL if LEAKD_DISABLE is wrong. It also raises RLIMIT_MEMLOCK, and silences libbpf unless
 * LEAKD_DEBUG is set. */
int features_find(struct features *features, struct error *error);

struct feature_status {
	const char *name, *purpose;
	const char *remedy; /* NULL unless it is known to be missing */
	bool available, required;
	bool known; /* false if it takes privileges to tell */
};

/* Describes the features in turn, from index 0. False after the last. */
bool features_describe(const struct features *features, size_t index,
		       struct feature_status *status);
const char *uprobe_method_name(enum uprobe_method method);

#define ATTACH_TYPE_UPROBE_MULTI 48
#define ATTACH_TYPE_UPROBE_SESSION 57
