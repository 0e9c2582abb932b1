#include "tracer/internal.h"

#include <elf.h>
#include <fcntl.h>
#include <string.h>

#define KERNEL_THREAD_FLAG 0x00200000

static bool is_kernel_thread(pid_t pid)
{
	AUTO(free) char *stat = NULL;
	const char *field;

	if (file_read(&stat, 4096, "/proc/%d/stat", pid) < 0)
		return false;
	field = strrchr(stat, ')');
	for (int i = 0; field && i < 7; i++) /* the flags are the seventh field after the name */
		field = strchr(field + 1, ' ');
	return field && strtoul(field, NULL, 10) & KERNEL_THREAD_FLAG;
}

static bool is_32_bit(pid_t pid, pid_t thread)
{
	AUTO(close) int program = file_open(O_RDONLY, "/proc/%d/task/%d/exe", pid, thread);
	unsigned char identity[EI_NIDENT];

	return program >= 0 && read(program, identity, sizeof(identity)) == sizeof(identity) &&
	       memcmp(identity, ELFMAG, SELFMAG) == 0 && identity[EI_CLASS] == ELFCLASS32;
}

int check_process(pid_t pid, uint64_t start_ticks, struct error *error)
{
	AUTO(free) char *status = NULL;
	struct process_counters counters;
	uint64_t leader = pid;
	pid_t thread;

	if (file_read(&status, MIB, "/proc/%d/status", pid) < 0)
		return error_set(error, -ESRCH,
				 "cannot trace %d: no such process; give its PID as this PID "
				 "namespace sees it",
				 pid);
	text_field(status, "Tgid:", &leader);
	if (leader != (uint64_t)pid)
		return error_set(error, -EINVAL,
				 "cannot trace %d: it is a thread; trace its process, %d", pid,
				 (pid_t)leader);
	if (pid == getpid())
		return error_set(error, -EINVAL,
				 "cannot trace %d: that is leakd itself; give another PID", pid);
	if (is_kernel_thread(pid))
		return error_set(
			error, -EINVAL,
			"cannot trace %d: it is a kernel thread; use 'leakd trace --kernel'", pid);
	thread = process_living_thread(pid);
	if (thread < 0)
		return error_set(error, -ESRCH,
				 "cannot trace %d: it is a zombie, which has exited and holds no "
				 "memory; trace a running process",
				 pid);
	if (start_ticks != 0 &&
	    (survey_read_process(pid, &counters) < 0 || counters.start_ticks != start_ticks))
		return error_set(
			error, -ESRCH,
			"cannot trace %d: that process has ended, and its PID is another's", pid);
	if (is_32_bit(pid, thread))
		return error_set(
			error, -ENOEXEC,
			"cannot trace %d: it is a 32-bit program, and only 64-bit ones can "
			"be probed; 'leakd watch' can still judge its growth",
			pid);
	return 0;
}
