#include "tracer/probe/holding.h"

#include "tracer/probe/loaded.h"

#include <bpf/bpf.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>

#define MOST_THREADS 65536

void probe_allow_holds(struct probe *probe, bool allowed)
{
	probe->bpf->bss->holding = allowed;
}

void probe_set_leash(struct probe *probe, size_t index, pid_t group)
{
	probe->bpf->bss->leashed[index] = group;
}

void probe_note_escape(struct probe *probe)
{
	probe->bpf->bss->escaped = true;
}

bool probe_saw_escape(const struct probe *probe)
{
	return probe->bpf->bss->escaped;
}

int probe_watch_forks(struct probe *probe, pid_t command)
{
	struct trace_bpf *bpf = probe->bpf;
	struct perf_event_attr faults = { .type = PERF_TYPE_SOFTWARE,
					  .size = sizeof(faults),
					  .config = PERF_COUNT_SW_PAGE_FAULTS,
					  .sample_period = 1,
					  .inherit = true,
					  .exclude_kernel = true };
	AUTO(close)
	int event =
		(int)syscall(SYS_perf_event_open, &faults, command, -1, -1, PERF_FLAG_FD_CLOEXEC);

	if (event < 0)
		return -errno;
	bpf->links.hold_newborn = bpf_program__attach_perf_event(bpf->progs.hold_newborn, event);
	if (!bpf->links.hold_newborn)
		return -errno;
	event = -1; /* the link has taken it */
	return 0;
}

void probe_follow_forks(struct probe *probe, int slot, bool follow)
{
	probe->bpf->bss->follows_forks[slot] = follow;
}

int probe_read_registers(struct probe *probe, int slot, uint64_t **values, size_t *count)
{
	volatile struct trace_bpf__bss *shared = probe->bpf->bss;
	int program = bpf_program__fd(probe->bpf->progs.read_next_thread), result = 0;
	LIBBPF_OPTS(bpf_test_run_opts, once);

	shared->thread_cursor = shared->exiting_threads[slot];
	for (int thread = 0; result == 0 && thread < MOST_THREADS; thread++) {
		result = bpf_prog_test_run_opts(program, &once);
		if (result < 0 || shared->thread_cursor == shared->exiting_threads[slot])
			return result;
		for (size_t i = 0; result == 0 && i < SAVED_REGISTERS; i++)
			result = ARRAY_PUSH(*values, *count, shared->thread_registers[i]);
	}
	return result ?: -E2BIG;
}
