/* Each feature is found by making the real call. Where success would cost a grace period, the call
 * is given an argument that fails only after everything else has been accepted. */
#include "tracer/uprobe/features.h"
#include "proc/root.h"
#include "tracer/uprobe/kernel.h"
#include "tracer/uprobe/seccomp.h"
#include "tracer/uprobe/tracefs.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <string.h>
#include <sys/resource.h>

#define DISABLE_VARIABLE "LEAKD_DISABLE"

static bool opened(int fd)
{
	close_cleanup(&fd);
	return fd >= 0;
}

/* Loads a program that returns 0, having first read kernel memory if `reads`. */
static int load_program(enum bpf_prog_type type, unsigned attach_type, unsigned target, bool reads)
{
	static const struct bpf_insn code[] = {
		{ BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_1, BPF_REG_10 },
		{ BPF_ALU64 | BPF_ADD, BPF_REG_1, .imm = -8 },
		{ BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_2, .imm = 8 },
		{ BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_3 },
		{ BPF_JMP | BPF_CALL, .imm = BPF_FUNC_probe_read_kernel },
		{ BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0 },
		{ BPF_JMP | BPF_EXIT },
	};
	size_t first = reads ? 0 : COUNT(code) - 2;
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = attach_type,
		    .attach_btf_id = target);

	return bpf_prog_load(type, "leakd_feature", "Dual BSD/GPL", code + first,
			     COUNT(code) - first, &options);
}

static bool try_privileges(void)
{
	return opened(load_program(BPF_PROG_TYPE_KPROBE, 0, 0, false));
}

static bool try_kernel_reads(void)
{
	return opened(load_program(BPF_PROG_TYPE_KPROBE, 0, 0, true));
}

static bool try_btf(void)
{
	return access("/sys/kernel/btf/vmlinux", R_OK) == 0;
}

/* Through a symbolic link, as a target's perf map and debug files are opened. */
static bool try_target_files(void)
{
	AUTO(close) int root = root_open(getpid());

	return opened(root_open_file(root, "/proc/self/stat"));
}

static bool try_ring_buffer(void)
{
	return opened(bpf_map_create(BPF_MAP_TYPE_RINGBUF, NULL, 0, 0, getpagesize(), NULL));
}

static bool try_task_iterator(void)
{
	int target = libbpf_find_vmlinux_btf_id("task", BPF_TRACE_ITER);

	return target > 0 &&
	       opened(load_program(BPF_PROG_TYPE_TRACING, BPF_TRACE_ITER, (unsigned)target, false));
}

static bool try_link(unsigned attach_type)
{
	AUTO(close) int program = load_program(BPF_PROG_TYPE_KPROBE, attach_type, 0, false);
	struct link_request request = { program, .attach_type = attach_type, .path = "/",
					.offsets = &(uint64_t){ 0 }, .count = 1 };

	if (program < 0 || kernel_link_uprobes(&request) != -EBADF)
		return false;
	/* The first kernels filtered by thread, not process. The same fix refused negative ids. */
	request.pid = -1;
	return kernel_link_uprobes(&request) == -EINVAL;
}

static bool try_uprobe_multi(void)
{
	return try_link(ATTACH_TYPE_UPROBE_MULTI);
}

static bool try_sessions(void)
{
	return try_link(ATTACH_TYPE_UPROBE_SESSION);
}

static int try_event_source(const char *source, const char *place)
{
	int type = kernel_event_source(source);

	if (type < 0)
		return -ENODEV;
	return kernel_open_event(
		(struct perf_event_attr){ .type = (uint32_t)type, .config1 = (uintptr_t)place }, 0);
}

static bool try_perf_uprobes(void)
{
	return try_event_source("uprobe", "/dev/null/file") == -ENOTDIR;
}

static bool try_kprobes(void)
{
	int result = try_event_source("kprobe", "leakd_no_such_function");

	return result == -ENOENT || result == -EINVAL || result == -EADDRNOTAVAIL;
}

static bool try_tracepoints(void)
{
	AUTO(close) int program = load_program(BPF_PROG_TYPE_RAW_TRACEPOINT, 0, 0, false);

	return program >= 0 && bpf_raw_tracepoint_open("leakd_no_such_event", program) == -ENOENT;
}

static bool try_perf_faults(void)
{
	return opened(load_program(BPF_PROG_TYPE_PERF_EVENT, 0, 0, false)) &&
	       opened(kernel_open_event(
		       (struct perf_event_attr){ .type = PERF_TYPE_SOFTWARE,
						 .config = PERF_COUNT_SW_PAGE_FAULTS },
		       0));
}

#define FIELD(name) offsetof(struct features, name)
#define FEATURE(name) #name, FIELD(name)
#define NOTHING SIZE_MAX

/* A feature comes after the one that it needs. */
static const struct feature {
	const char *name;
	size_t field, needs;
	bool (*try)(void); /* NULL for tracefs, whose files are kept */
	bool required;
	const char *purpose, *remedy;
} table[] = {
	{ FEATURE(privileges), NOTHING, try_privileges, true, "loading BPF programs",
	  "leakd may not load BPF programs; run it as root (sudo), or in a privileged container" },
	{ FEATURE(btf), NOTHING, try_btf, true, "reading kernel structures on any version",
	  "/sys/kernel/btf/vmlinux is missing; mount /sys, or boot Linux 5.10 or later built with "
	  "CONFIG_DEBUG_INFO_BTF" },
	{ FEATURE(target_files), NOTHING, try_target_files, true,
	  "opening programs, debug files and perf maps in a target's root",
	  "files cannot be opened through /proc/PID/root; mount this PID namespace's /proc" },
	{ FEATURE(ring_buffer), FIELD(privileges), try_ring_buffer, true,
	  "sending events from the kernel",
	  "a BPF ring buffer cannot be made; boot Linux 5.10 or later, and raise ulimit -l" },
	{ FEATURE(kernel_reads), FIELD(privileges), try_kernel_reads, true,
	  "reading processes' counters from BPF",
	  "kernel lockdown forbids BPF to read kernel memory; boot with lockdown=integrity" },
	{ FEATURE(task_iterator), FIELD(privileges), try_task_iterator, false,
	  "surveying every process in one pass",
	  "surveys cost more; boot Linux 5.10 or later with BTF" },
	{ FEATURE(uprobe_multi), FIELD(privileges), try_uprobe_multi, false,
	  "attaching a file's probes at once",
	  "probes are attached through tracefs or perf events; Linux 6.10 has it" },
	{ FEATURE(sessions), FIELD(uprobe_multi), try_sessions, false,
	  "skipping needless return traps", "nested calls cost a little more; Linux 6.13 has it" },
	{ FEATURE(perf_uprobes), FIELD(privileges), try_perf_uprobes, false,
	  "probing without uprobe_multi, or after a main thread exits",
	  "it takes CAP_SYS_ADMIN, and a kernel built with CONFIG_UPROBE_EVENTS" },
	{ FEATURE(tracefs), FIELD(privileges), NULL, false, "short bursts without uprobe_multi",
	  "such bursts last several times longer; grant CAP_SYS_ADMIN, or mount tracefs writable "
	  "at "
	  "/sys/kernel/tracing" },
	{ FEATURE(return_probes), NOTHING, seccomp_spares_return_probes, false,
	  "seeing results cheaply, even under seccomp",
	  "return instructions are probed instead, which is slower; Linux 6.12.14 and 6.13.3 fix "
	  "it" },
	{ FEATURE(kprobes), FIELD(privileges), try_kprobes, false,
	  "tracing mappings and faults in the kernel",
	  "tracepoints are used instead, at a small cost to every system call; it takes "
	  "CONFIG_KPROBE_EVENTS" },
	{ FEATURE(tracepoints), FIELD(privileges), try_tracepoints, false,
	  "following forks, execs and mappings", "it takes a kernel built with CONFIG_BPF_EVENTS" },
	{ FEATURE(perf_faults), FIELD(privileges), try_perf_faults, false, "sampling page faults",
	  "it takes CAP_PERFMON, and a seccomp profile that allows perf_event_open" },
};

static bool has(const struct features *features, size_t field)
{
	return field == NOTHING || *(const bool *)((const char *)features + field);
}

static int refuse_name(const char *name, size_t length, struct error *error)
{
	char known[256] = "";

	for (size_t i = 0, used = 0; i < COUNT(table) && used < sizeof(known); i++)
		used += (size_t)snprintf(known + used, sizeof(known) - used, "%s%s", i ? ", " : "",
					 table[i].name);
	return error_set(error, -EINVAL,
			 DISABLE_VARIABLE " names no feature '%.*s': choose from %s",
			 (int)MIN(length, 64), name, known);
}

/* Sets a bit for each row of the table that is named. */
static int read_disabled(unsigned *disabled, struct error *error)
{
	const char *list = getenv(DISABLE_VARIABLE);

	*disabled = 0;
	while (list && *(list += strspn(list, ", "))) {
		size_t length = strcspn(list, ", "), i = 0;

		while (i < COUNT(table) && (strlen(table[i].name) != length ||
					    strncmp(table[i].name, list, length) != 0))
			i++;
		if (i == COUNT(table))
			return refuse_name(list, length, error);
		*disabled |= 1U << i;
		list += length;
	}
	return 0;
}

bool features_describe(const struct features *features, size_t index, struct feature_status *status)
{
	const struct feature *feature = &table[MIN(index, COUNT(table) - 1)];
	unsigned disabled;

	if (index >= COUNT(table))
		return false;
	read_disabled(&disabled, NULL);
	*status = (struct feature_status){
		feature->name,	   feature->purpose, NULL, has(features, feature->field),
		feature->required, .known = true
	};
	if (status->available)
		return true;
	if (disabled & 1U << index)
		status->remedy = DISABLE_VARIABLE " turns it off; take it out of that variable";
	else if (feature->needs != NOTHING && !features->privileges)
		status->known = false;
	else
		status->remedy = feature->remedy;
	return true;
}

/* Before Linux 5.11, BPF memory counts against this limit. */
static void raise_locked_memory_limit(void)
{
	struct rlimit limit = { RLIM_INFINITY, RLIM_INFINITY };

	if (setrlimit(RLIMIT_MEMLOCK, &limit) == 0 || getrlimit(RLIMIT_MEMLOCK, &limit) < 0)
		return;
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_MEMLOCK, &limit);
}

int features_find(struct features *features, struct error *error)
{
	struct feature_status status;
	unsigned disabled;
	int result = read_disabled(&disabled, error);

	*features = (struct features){};
	if (result < 0)
		return result;
	if (!getenv("LEAKD_DEBUG"))
		libbpf_set_print(NULL);
	raise_locked_memory_limit();
	for (size_t i = 0; i < COUNT(table); i++)
		*(bool *)((char *)features + table[i].field) =
			!(disabled & 1U << i) && has(features, table[i].needs) &&
			(table[i].try ? table[i].try()
				      : tracefs_open(&features->tracefs_files) == 0);
	if (features->tracefs)
		tracefs_sweep(features->tracefs_files);
	for (size_t i = 0; features_describe(features, i, &status); i++)
		if (status.required && !status.available)
			return error_set(error, features->privileges ? -ENOTSUP : -EPERM,
					 "cannot trace without %s: %s", status.name, status.remedy);
	return 0;
}

const char *uprobe_method_name(enum uprobe_method method)
{
	static const char *const names[] = {
		[UPROBE_SESSION] = "sessions",
		[UPROBE_MULTI] = "uprobe_multi",
		[UPROBE_TRACEFS] = "tracefs",
		[UPROBE_PERF] = "perf_uprobes",
	};

	return names[method];
}
