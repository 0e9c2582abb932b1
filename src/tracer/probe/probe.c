/* Loads the tracer's BPF object, and keeps its maps. */
#include "proc/process.h"
#include "tracer/probe/loaded.h"

#include <bpf/bpf.h>
#include <string.h>
#include <sys/mman.h>

#define SLOTS_BYTES (PROCESS_SLOTS * sizeof(struct process_slot))

static void choose_programs(struct probe *probe)
{
	const struct features *has = &probe->features;
	struct trace_bpf *bpf = probe->bpf;

	bpf_program__set_expected_attach_type(bpf->progs.uprobe_by_session,
					      ATTACH_TYPE_UPROBE_SESSION);
	bpf_program__set_expected_attach_type(bpf->progs.uprobe_by_multi, ATTACH_TYPE_UPROBE_MULTI);
	bpf_program__set_autoload(bpf->progs.uprobe_by_session, has->sessions);
	bpf_program__set_autoload(bpf->progs.uprobe_by_multi, has->uprobe_multi);
	bpf_program__set_autoload(bpf->progs.mapping_entry_by_kprobe, has->kprobes);
	bpf_program__set_autoload(bpf->progs.mapping_by_kprobe, has->kprobes);
	bpf_program__set_autoload(bpf->progs.fault_by_kprobe, has->kprobes);
	bpf_program__set_autoload(bpf->progs.mapping_by_tracepoint,
				  !has->kprobes && has->tracepoints);
	bpf_program__set_autoload(bpf->progs.descriptor_by_kprobe, has->kprobes);
	bpf_program__set_autoload(bpf->progs.descriptor_by_tracepoint,
				  !has->kprobes && has->tracepoints);
	bpf_program__set_autoload(bpf->progs.fault_by_perf, !has->kprobes && has->perf_faults);
	bpf_program__set_autoattach(bpf->progs.mapping_by_tracepoint, false);
	bpf_program__set_autoattach(bpf->progs.descriptor_by_tracepoint, false);
}

static int load(struct probe *probe, size_t ring_bytes, bool scripts)
{
	void *slots;
	int result;

	probe->cpus = libbpf_num_possible_cpus();
	if (probe->cpus < 0)
		return probe->cpus;
	probe->bpf = trace_bpf__open();
	if (!probe->bpf)
		return -errno;
	probe->bpf->rodata->pid_namespace = process_own_pid_namespace();
	probe->bpf->rodata->ring_bytes = ring_bytes;
	probe->bpf->rodata->reads_scripts = scripts;
	bpf_map__set_max_entries(probe->bpf->maps.events, ring_bytes);
	choose_programs(probe);
	result = trace_bpf__load(probe->bpf);
	if (result < 0)
		return result;
	slots = mmap(NULL, SLOTS_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED,
		     bpf_map__fd(probe->bpf->maps.slots), 0);
	if (slots == MAP_FAILED)
		return -errno;
	probe->slots = slots;
	return reader_open(&probe->reader, probe->bpf->maps.events)
		       ?: trace_bpf__attach(probe->bpf);
}

int probe_new(const struct features *features, size_t ring_bytes, bool scripts,
	      probe_handler handler, void *context, struct probe **probe, struct error *error)
{
	AUTO(probe_free) struct probe *made = calloc(1, sizeof(*made));
	int result = -ENOMEM;

	if (made) {
		made->features = *features;
		made->reader = (struct reader){ handler, context };
		result = load(made, ring_bytes, scripts);
	}
	if (result < 0)
		return reader_explain_failure(result, error);
	*probe = TAKE(made);
	return 0;
}

void probe_free(struct probe *probe)
{
	if (!probe)
		return;
	probe_close_channels(probe);
	ring_buffer__free(probe->reader.ring);
	if (probe->slots)
		munmap((void *)probe->slots, SLOTS_BYTES);
	trace_bpf__destroy(probe->bpf);
	free(probe);
}

struct uprobe_programs probe_programs(const struct probe *probe)
{
	return (struct uprobe_programs){
		.session_fd = MAX(-1, bpf_program__fd(probe->bpf->progs.uprobe_by_session)),
		.multi_fd = MAX(-1, bpf_program__fd(probe->bpf->progs.uprobe_by_multi)),
		.perf_fd = bpf_program__fd(probe->bpf->progs.uprobe_by_perf),
	};
}

int probe_fd(const struct probe *probe)
{
	return bpf_map__fd(probe->bpf->maps.events);
}

bool probe_drain(struct probe *probe)
{
	return reader_drain(&probe->reader);
}

uint32_t probe_next_serial(struct probe *probe)
{
	if (++probe->serial == 0)
		probe->serial = 1;
	return probe->serial;
}

int probe_add_process(struct probe *probe, pid_t pid)
{
	const bool *vacant = memchr(probe->taken, false, sizeof(probe->taken));
	int slot, result;

	if (!vacant)
		return -ENOSPC;
	slot = (int)(vacant - probe->taken);
	probe->slots[slot] = (struct process_slot){ 0 };
	result = bpf_map_update_elem(bpf_map__fd(probe->bpf->maps.slot_by_pid), &pid, &slot,
				     BPF_NOEXIST);
	if (result < 0)
		return result;
	probe->bpf->bss->latest_process = (uint64_t)pid << 32 | (uint32_t)slot;
	probe->taken[slot] = true;
	return slot;
}

void probe_remove_process(struct probe *probe, pid_t pid, int slot)
{
	if (probe->bpf->bss->latest_process >> 32 == (uint64_t)pid)
		probe->bpf->bss->latest_process = 0;
	bpf_map_delete_elem(bpf_map__fd(probe->bpf->maps.slot_by_pid), &pid);
	probe->taken[slot] = false;
}

volatile struct process_slot *probe_slot(const struct probe *probe, int slot)
{
	return &probe->slots[slot];
}

int probe_add_points(struct probe *probe, uint32_t image, const struct uprobe *uprobes,
		     size_t count)
{
	for (const struct uprobe *uprobe = uprobes; uprobe < uprobes + count; uprobe++) {
		struct address_key key = { uprobe->address, image };
		struct placed_point placed = { uprobe->point, uprobe->return_probe,
					       !uprobe->emulated, uprobe->has_thread_cache };
		int result = bpf_map_update_elem(bpf_map__fd(probe->bpf->maps.points), &key,
						 &placed, BPF_ANY);

		probe->bpf->bss->points_version++;
		if (result < 0)
			return result;
	}
	return 0;
}

void probe_remove_points(struct probe *probe, uint32_t image, const struct uprobe *uprobes,
			 size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct address_key key = { uprobes[i].address, image };

		bpf_map_delete_elem(bpf_map__fd(probe->bpf->maps.points), &key);
		probe->bpf->bss->points_version++;
	}
}

bool probe_release_heir(struct probe *probe, pid_t pid)
{
	return bpf_map_delete_elem(bpf_map__fd(probe->bpf->maps.heirs), &pid) == 0;
}

void probe_learn(struct probe *probe, uint32_t generation, const uint64_t *addresses,
		 const struct unwind_rule *rules, size_t count)
{
	struct address_key keys[UNWIND_MAX_FRAMES];
	uint32_t batch = MIN(count, COUNT(keys));

	for (size_t i = 0; i < batch; i++)
		keys[i] = (struct address_key){ addresses[i], generation };
	/* A rule that fails to go in is missed again, and learned again. */
	if (batch > 0)
		bpf_map_update_batch(bpf_map__fd(probe->bpf->maps.rules), keys, rules, &batch,
				     NULL);
}

void probe_read_snapshot(const struct snapshot_event *event, struct snapshot *snapshot)
{
#if defined(__x86_64__)
	static const uint8_t saved_at[] = { 10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0 };
	const size_t fp = 6, sp = 7;
#else
	static const uint8_t saved_at[] = { 0,	1,  2,	3,  4,	5,  6,	7,  8,	9,  10,
					    11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21,
					    22, 23, 24, 25, 26, 27, 28, 29, 30, 31 };
	const size_t fp = 29, sp = 31;
#endif

	*snapshot = (struct snapshot){ .pc = event->pc,
				       .bytes = (const uint8_t *)(event + 1) +
						(event->sp - event->start),
				       .size = event->size - (event->sp - event->start) };
	if (!(event->stack.head.flags & EVENT_RESUMED))
		for (size_t i = 0; i < COUNT(saved_at); i++)
			snapshot->registers[i] = event->registers[saved_at[i]];
	snapshot->registers[fp] = event->fp;
	snapshot->registers[sp] = event->sp;
}
