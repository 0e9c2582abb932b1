#include "tracer/check.h"

#include "proc/process.h"

#include <elf.h>
#include <fcntl.h>
#include <string.h>

static bool is_32_bit(pid_t pid, pid_t thread)
{
	AUTO(close) int program = file_open(O_RDONLY, "/proc/%d/task/%d/exe", pid, thread);
	unsigned char identity[EI_NIDENT];

	return program >= 0 && read(program, identity, sizeof(identity)) == sizeof(identity) &&
	       memcmp(identity, ELFMAG, SELFMAG) == 0 && identity[EI_CLASS] == ELFCLASS32;
}

int check_process(pid_t pid, uint64_t start_ticks, struct error *error)
{
	struct process_identity identity;
	struct process_counters counters = { 0 };
	pid_t thread;

	if (process_read_identity(pid, &identity) < 0)
		return error_set(error, -ESRCH,
				 "cannot trace %d: no such process; give its PID as this PID "
				 "namespace sees it",
				 pid);
	if (identity.leader != pid)
		return error_set(error, -EINVAL,
				 "cannot trace %d: it is a thread; trace its process, %d", pid,
				 identity.leader);
	if (pid == getpid())
		return error_set(error, -EINVAL,
				 "cannot trace %d: that is leakd itself; give another PID", pid);
	if (process_read_stat(pid, &counters) == -ENOTSUP)
		return error_set(
			error, -EINVAL,
			"cannot trace %d: it is a kernel thread; use 'leakd trace --kernel'", pid);
	thread = process_living_thread(pid);
	if (thread < 0)
		return error_set(error, -ESRCH,
				 "cannot trace %d: it is a zombie, which has exited and holds no "
				 "memory; trace a running process",
				 pid);
	if (start_ticks != 0 && counters.start_ticks != start_ticks)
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
