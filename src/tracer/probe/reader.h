/* Reads a ring buffer a slice at a time, so that a flood cannot hold up its caller. */
#pragma once

#include "tracer/probe/probe.h"

#include <bpf/libbpf.h>
#include <string.h>

struct reader {
	probe_handler handler;
	void *context;
	struct ring_buffer *ring;
	size_t drained_bytes;
};

int reader_open(struct reader *reader, const struct bpf_map *ring);
bool reader_drain(struct reader *reader); /* returns whether more is waiting */
int reader_explain_failure(int cause, struct error *error);
