/* The loaded BPF object behind a probe, for the files that implement probe.h. */
#pragma once

#include "tracer/probe/reader.h"
#include "tracer/uprobe/kernel.h"

#include "trace.skel.h"

struct channel_links {
	struct bpf_link **links;
	size_t count;
	uint32_t starts;
	struct helper closer;
};

struct probe {
	struct features features;
	struct trace_bpf *bpf;
	struct reader reader;
	volatile struct process_slot *slots;
	bool taken[PROCESS_SLOTS];
	uint32_t serial;
	int cpus;
	struct channel_links channels[CHANNELS];
};
