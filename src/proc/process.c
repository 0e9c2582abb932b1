#include "proc/process.h"

#include "proc/fields.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#define FIRST_PID_NAMESPACE 0xeffffffcU /* its inode number is fixed */
#define STATUS_LIMIT MIB		/* it lists every group that the process is in */
#define MOST_DESCRIPTORS 100000

enum { PF_FORKNOEXEC = 0x40, PF_KTHREAD = 0x200000 };
enum { STAT_PARENT = 4, STAT_FLAGS = 9, STAT_FAULTS = 10, STAT_THREADS = 20, STAT_START = 22 };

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

/* The last number on a line of status. */
static uint64_t last_number(const char *status, const char *key, uint64_t otherwise)
{
	const char *line = strstr(status, key);
	const char *tab = line ? memrchr(line, '\t', strcspn(line + 1, "\n") + 1) : NULL;

	return tab ? strtoull(tab, NULL, 10) : otherwise;
}

static int read_status(pid_t pid, char **status, struct process_identity *identity)
{
	if (file_read(status, STATUS_LIMIT, "/proc/%d/status", pid) < 0)
		return -ESRCH;
	*identity =
		(struct process_identity){ (pid_t)number_field(*status, "Tgid:"),
					   (pid_t)last_number(*status, "\nNSpid:", (uint64_t)pid),
					   (uid_t)last_number(*status, "\nUid:", 0) };
	return 0;
}

int process_read_identity(pid_t pid, struct process_identity *identity)
{
	AUTO(free) char *status = NULL;

	return read_status(pid, &status, identity);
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
	struct process_identity identity;
	uint64_t value = 0;

	if (read_status(counters->pid, &status, &identity) < 0 || identity.leader != counters->pid)
		return -ESRCH;
	counters->inner_pid = identity.inner_pid;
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
	counters->descriptor_hint = (uint32_t)number_field(status, "FDSize:");
	return 0;
}

int process_read(pid_t pid, struct process_counters *counters)
{
	struct process_counters read;
	int result = process_read_stat(pid, &read);

	result = result ?: process_read_sizes(&read);
	if (result < 0)
		return result == -ENOTSUP ? -ESRCH : result;
	read.host_pid = process_own_pid_namespace() == 0 ? pid : 0;
	*counters = read;
	return 0;
}

/* Takes `folder`, which may be an error. */
static int list_numbers(int folder, size_t most, int **numbers, size_t *count)
{
	AUTO(closedir) DIR *entries = folder < 0 ? NULL : fdopendir(folder);
	AUTO(free) int *found = NULL;
	size_t found_count = 0;

	if (!entries) {
		close_cleanup(&folder);
		return folder < 0 ? folder : -ENOMEM;
	}
	for (const struct dirent *entry; found_count < most && (entry = readdir(entries));) {
		uint64_t number;

		if (parse_count(entry->d_name, &number) == 0 &&
		    ARRAY_PUSH(found, found_count, (int)number) < 0)
			return -ENOMEM;
	}
	*numbers = TAKE(found);
	*count = found_count;
	return 0;
}

int process_list(size_t most, pid_t **pids, size_t *count)
{
	return list_numbers(file_open(O_RDONLY, "/proc"), most, pids, count);
}

int process_list_threads(pid_t pid, size_t most, pid_t **threads, size_t *count)
{
	return list_numbers(file_open(O_RDONLY, "/proc/%d/task", pid), most, threads, count);
}

int process_list_descriptors(pid_t thread, size_t most, int **descriptors, size_t *count)
{
	return list_numbers(file_open(O_RDONLY, "/proc/%d/fd", thread), most, descriptors, count);
}

uint32_t process_count_descriptors(pid_t thread)
{
	AUTO(free) int *descriptors = NULL;
	struct label path;
	struct stat status;
	size_t count = 0;

	/* From Linux 6.2, the folder's size is the count. */
	snprintf(path.text, sizeof(path.text), "/proc/%d/fd", thread);
	if (stat(path.text, &status) == 0 && status.st_size > 0)
		return (uint32_t)status.st_size;
	process_list_descriptors(thread, MOST_DESCRIPTORS, &descriptors, &count);
	return (uint32_t)count;
}

static bool has_address_space(pid_t pid, pid_t thread)
{
	AUTO(free) char *sizes = NULL;

	return file_read(&sizes, 4096, "/proc/%d/task/%d/statm", pid, thread) == 0 &&
	       sizes[0] != '0';
}

pid_t process_living_thread(pid_t pid)
{
	AUTO(free) pid_t *threads = NULL;
	size_t count = 0;

	if (has_address_space(pid, pid))
		return pid;
	process_list_threads(pid, SIZE_MAX, &threads, &count);
	for (size_t i = 0; i < count; i++)
		if (has_address_space(pid, threads[i]))
			return threads[i];
	return -ESRCH;
}

uint64_t process_own_bytes(const char *key)
{
	AUTO(free) char *status = NULL;

	return file_read(&status, STATUS_LIMIT, "/proc/self/status") < 0 ? 0
									 : bytes_field(status, key);
}

uint32_t process_own_pid_namespace(void)
{
	struct stat status;

	if (stat("/proc/self/ns/pid", &status) < 0 || status.st_ino == FIRST_PID_NAMESPACE)
		return 0;
	return (uint32_t)status.st_ino;
}

struct label process_boot_id(void)
{
	struct label id = { "unknown" };
	AUTO(free) char *text = NULL;

	if (file_read(&text, KIB, "/proc/sys/kernel/random/boot_id") == 0)
		snprintf(id.text, sizeof(id.text), "%.*s", (int)strcspn(text, "\n"), text);
	return id;
}

double process_started_at(const struct process_counters *counters)
{
	return clock_wall_seconds() - clock_seconds(CLOCK_BOOTTIME) +
	       (double)counters->start_ticks / (double)sysconf(_SC_CLK_TCK);
}
