/* Attaches the probes on the kernel's mapping, fault and descriptor paths: kprobes where the kernel
 * has them, and otherwise a tracepoint and perf events. */
#include "tracer/probe/loaded.h"

#include <bpf/bpf.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>

#if defined(__x86_64__)
#define SYSCALL_FUNCTION(name) "__x64_sys_" name
#else
#define SYSCALL_FUNCTION(name) "__arm64_sys_" name
#endif

static int keep_link(struct channel_links *channel, struct bpf_link *link)
{
	int result = link ? ARRAY_PUSH(channel->links, channel->count, link) : -errno;

	if (result < 0)
		bpf_link__destroy(link);
	return result;
}

static int attach_mapping_kprobes(struct probe *probe, struct channel_links *channel)
{
	static const char *const functions[] = { SYSCALL_FUNCTION("munmap"),
						 SYSCALL_FUNCTION("mremap"),
						 SYSCALL_FUNCTION("mmap"),
						 SYSCALL_FUNCTION("brk") };
	struct bpf_program *leave = probe->bpf->progs.mapping_by_kprobe;
	struct bpf_program *enter = probe->bpf->progs.mapping_entry_by_kprobe;
	int result = 0;

	for (size_t i = 0; result == 0 && i < COUNT(functions); i++) {
		result = keep_link(channel, bpf_program__attach_kprobe(leave, true, functions[i]))
				 ?: keep_link(channel, bpf_program__attach_kprobe(enter, false,
										  functions[i]));
	}
	return result;
}

static int attach_mapping_tracepoint(struct probe *probe, struct channel_links *channel)
{
	if (!probe->features.tracepoints)
		return -EOPNOTSUPP;
	return keep_link(channel, bpf_program__attach(probe->bpf->progs.mapping_by_tracepoint));
}

static int attach_fault_kprobe(struct probe *probe, struct channel_links *channel)
{
	return keep_link(channel, bpf_program__attach_kprobe(probe->bpf->progs.fault_by_kprobe,
							     false, "handle_mm_fault"));
}

static int attach_fault_events(struct probe *probe, struct channel_links *channel)
{
	struct perf_event_attr faults = { .type = PERF_TYPE_SOFTWARE,
					  .size = sizeof(faults),
					  .config = PERF_COUNT_SW_PAGE_FAULTS,
					  .sample_period = 1,
					  .sample_type = PERF_SAMPLE_ADDR };
	int result = probe->features.perf_faults ? 0 : -EOPNOTSUPP;

	for (int cpu = 0; result == 0 && cpu < probe->cpus; cpu++) {
		AUTO(close)
		int event = (int)syscall(SYS_perf_event_open, &faults, -1, cpu, -1,
					 PERF_FLAG_FD_CLOEXEC);
		struct bpf_link *link;

		if (event < 0 && errno == ENODEV) /* the CPU is offline */
			continue;
		if (event < 0)
			return -errno;
		link = bpf_program__attach_perf_event(probe->bpf->progs.fault_by_perf, event);
		if (link)
			event = -1; /* the link has taken it */
		result = keep_link(channel, link);
	}
	return result;
}

static int attach_descriptor_kprobe(struct probe *probe, struct channel_links *channel)
{
	return keep_link(channel, bpf_program__attach_kprobe(probe->bpf->progs.descriptor_by_kprobe,
							     false, "fd_install"));
}

static int attach_descriptor_tracepoint(struct probe *probe, struct channel_links *channel)
{
	if (!probe->features.tracepoints)
		return -EOPNOTSUPP;
	return keep_link(channel, bpf_program__attach(probe->bpf->progs.descriptor_by_tracepoint));
}

static const struct {
	int (*by_kprobe)(struct probe *probe, struct channel_links *channel);
	int (*otherwise)(struct probe *probe, struct channel_links *channel);
	const char *other_name;
} ways[CHANNELS] = {
	[CHANNEL_MAPPINGS] = { attach_mapping_kprobes, attach_mapping_tracepoint, "a tracepoint" },
	[CHANNEL_FAULTS] = { attach_fault_kprobe, attach_fault_events, "perf events" },
	[CHANNEL_DESCRIPTORS] = { attach_descriptor_kprobe, attach_descriptor_tracepoint,
				  "a tracepoint" },
};

static void close_links(void *context)
{
	struct channel_links *channel = context;

	while (channel->count > 0)
		bpf_link__destroy(channel->links[--channel->count]);
	free(TAKE(channel->links));
}

int probe_start_channel(struct probe *probe, enum channel which)
{
	struct channel_links *channel = &probe->channels[which];
	int result;

	if (channel->closer.running)
		return -EBUSY;
	result = (probe->features.kprobes ? ways[which].by_kprobe : ways[which].otherwise)(probe,
											   channel);
	if (result < 0) {
		close_links(channel);
		return result == -EBUSY ? -EIO : result;
	}
	probe->bpf->bss->channel_on[which] = ++channel->starts;
	return 0;
}

/* Closing a kprobe waits for grace periods, which would hold up the end of an allocator burst. */
void probe_stop_channel(struct probe *probe, enum channel which)
{
	struct channel_links *channel = &probe->channels[which];

	probe->bpf->bss->channel_on[which] = 0;
	if (!channel->closer.running && channel->count > 0 &&
	    helper_start(&channel->closer, close_links, channel) < 0)
		close_links(channel);
}

void probe_close_channels(struct probe *probe)
{
	for (int which = 0; which < CHANNELS; which++) {
		helper_join(&probe->channels[which].closer);
		close_links(&probe->channels[which]);
	}
}

const char *probe_channel_method(const struct probe *probe, enum channel which)
{
	return probe->features.kprobes ? "kprobes" : ways[which].other_name;
}

uint64_t probe_host_hits(const struct probe *probe, enum channel which)
{
	uint64_t by_cpu[probe->cpus], hits = 0;
	uint32_t key = which;

	if (bpf_map_lookup_elem(bpf_map__fd(probe->bpf->maps.host_hits), &key, by_cpu) < 0)
		return 0;
	for (int cpu = 0; cpu < probe->cpus; cpu++)
		hits += by_cpu[cpu];
	return hits;
}
