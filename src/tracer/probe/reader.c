#include "tracer/probe/reader.h"

#define DRAIN_BYTES (256 * KIB)

static int deliver(void *context, void *event, size_t size)
{
	struct reader *reader = context;

	reader->handler(event, reader->context);
	reader->drained_bytes += size;
	return reader->drained_bytes < DRAIN_BYTES ? 0 : -EAGAIN;
}

int reader_open(struct reader *reader, const struct bpf_map *ring)
{
	reader->ring = ring_buffer__new(bpf_map__fd(ring), deliver, reader, NULL);
	return reader->ring ? 0 : -errno;
}

bool reader_drain(struct reader *reader)
{
	reader->drained_bytes = 0;
	return ring_buffer__consume(reader->ring) == -EAGAIN;
}

int reader_explain_failure(int cause, struct error *error)
{
	return error_set(
		error, cause,
		"cannot load the BPF programs: %s; run 'leakd doctor', or set LEAKD_DEBUG=1 "
		"for the kernel's reason",
		strerror(-cause));
}
