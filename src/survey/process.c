/* One process's counters, through /proc. */
#include "survey/internal.h"
#include "target/memory.h"

#include <math.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#define FIRST_PID_NAMESPACE 0xeffffffcU /* its inode number is fixed */
#define STATUS_LIMIT MIB		/* it lists every group that the process is in */

enum { PF_FORKNOEXEC = 0x40, PF_KTHREAD = 0x200000 };
enum { STAT_PARENT = 4, STAT_FLAGS = 9, STAT_FAULTS = 10, STAT_THREADS = 20, STAT_START = 22 };

double survey_clock(void)
{
	return (double)clock_now() / SECOND;
}

bool in_first_pid_namespace(void)
{
	struct stat status;

	return stat("/proc/self/ns/pid", &status) < 0 || status.st_ino == FIRST_PID_NAMESPACE;
}

struct batching batching_find(void)
{
	struct utsname system = { 0 };

	uname(&system);
	return (struct batching){ .cpus = MAX(1, sysconf(_SC_NPROCESSORS_ONLN)),
				  .by_thread = strverscmp(system.release, "6.2") < 0 };
}

/* Each thread, or each CPU, holds back up to a batch. Those remainders are independent, so their
 * sum strays by far less than the worst case when there are many. */
double batching_noise(const struct batching *batching, uint32_t threads)
{
	double holders = batching->by_thread ? MAX(threads, 1) : (double)batching->cpus;
	double batch = batching->by_thread ? 64 : MAX(32, 2 * batching->cpus);

	return batch * getpagesize() * MIN(holders, 2 * sqrt(holders));
}

double survey_noise_bytes(const struct process_counters *counters)
{
	struct batching batching = batching_find();

	return batching_noise(&batching, counters->threads);
}

int process_parse_stat(const char *text, struct process_counters *counters)
{
	const char *open = strchr(text, '('), *close = strrchr(text, ')'), *next = close;
	uint64_t fields[STAT_START + 1];

	if (!open || !close || close < open)
		return -EINVAL;
	for (size_t field = 3; field <= STAT_START; field++) {
		next = strchr(next, ' ');
		if (!next)
			return -EINVAL;
		fields[field] = strtoull(++next, NULL, 10);
	}
	if (fields[STAT_FLAGS] & PF_KTHREAD)
		return -ENOTSUP;
	*counters = (struct process_counters){
		.pid = (pid_t)strtol(text, NULL, 10),
		.parent = (pid_t)fields[STAT_PARENT],
		.start_ticks = fields[STAT_START],
		.minor_faults = fields[STAT_FAULTS],
		.threads = (uint32_t)fields[STAT_THREADS],
		.forked = fields[STAT_FLAGS] & PF_FORKNOEXEC,
	};
	memcpy(counters->comm, open + 1,
	       MIN((size_t)(close - open - 1), sizeof(counters->comm) - 1));
	return 0;
}

int process_read_stat(pid_t pid, struct process_counters *counters)
{
	AUTO(free) char *text = NULL;
	int result = file_read(&text, SMALL_FILE, "/proc/%d/stat", pid);

	if (result < 0)
		return result == -ENOENT ? -ESRCH : result;
	return process_parse_stat(text, counters);
}

uint64_t bytes_field(const char *text, const char *key)
{
	uint64_t kib = 0;

	text_field(text, key, &kib);
	return kib * KIB;
}

static pid_t innermost_pid(const char *status, pid_t outer)
{
	const char *line = strstr(status, "\nNSpid:");
	const char *last = line ? memrchr(line, '\t', strcspn(line + 1, "\n") + 1) : NULL;

	return last ? (pid_t)strtol(last, NULL, 10) : outer;
}

/* The counters of a process that is being torn down would read as a sudden recovery. */
static bool is_being_killed(const char *status)
{
	const char *line = strstr(status, "\nShdPnd:");

	return line && strtoull(line + strlen("\nShdPnd:"), NULL, 16) & 1U << (SIGKILL - 1);
}

int process_read_sizes(struct process_counters *counters)
{
	AUTO(free) char *status = NULL;
	uint64_t value = 0;

	if (file_read(&status, STATUS_LIMIT, "/proc/%d/status", counters->pid) < 0)
		return -ESRCH;
	if (text_field(status, "Tgid:", &value) < 0 || (pid_t)value != counters->pid)
		return -ESRCH;
	counters->inner_pid = innermost_pid(status, counters->pid);
	if (text_field(status, "RssAnon:", &value) < 0) {
		pid_t thread = process_living_thread(counters->pid);

		free(TAKE(status));
		if (thread < 0 || file_read(&status, STATUS_LIMIT, "/proc/%d/task/%d/status",
					    counters->pid, thread) < 0)
			return -ESRCH;
		counters->threads -= counters->threads > 1; /* the leader is still counted */
	}
	if (text_field(status, "RssAnon:", &value) < 0 || is_being_killed(status))
		return -ESRCH;
	counters->anonymous = value * KIB;
	counters->file = bytes_field(status, "RssFile:");
	counters->shared = bytes_field(status, "RssShmem:");
	counters->swap = bytes_field(status, "VmSwap:");
	if (text_field(status, "FDSize:", &value) == 0)
		counters->descriptor_hint = (uint32_t)value;
	return 0;
}

int survey_read_process(pid_t pid, struct process_counters *counters)
{
	struct process_counters read;
	int result = process_read_stat(pid, &read);

	if (result == 0)
		result = process_read_sizes(&read);
	if (result < 0)
		return result == -ENOTSUP ? -ESRCH : result;
	read.host_pid = in_first_pid_namespace() ? pid : 0;
	*counters = read;
	return 0;
}
