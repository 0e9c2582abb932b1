#include "proc/kernel_log.h"

#include "proc/process.h"

#include <fcntl.h>
#include <string.h>

enum { RECORDS_AT_ONCE = 20000, FIRST_USER_PRIORITY = 8 };

void kernel_log_open(struct kernel_log *log)
{
	*log = (struct kernel_log){ .fd = -1 };
	if (process_own_pid_namespace() == 0)
		log->fd = file_open(O_RDONLY | O_NONBLOCK, "/dev/kmsg");
	if (log->fd >= 0 && lseek(log->fd, 0, SEEK_END) < 0)
		kernel_log_close(log);
}

void kernel_log_close(struct kernel_log *log)
{
	close_cleanup(&log->fd);
	log->fd = -1;
}

/* Only the start of a message counts: further on, a process's own name could say anything. */
pid_t kernel_log_parse_victim(const char *record)
{
	static const char *const openings[] = {
		"Killed process ",
		"Out of memory: Killed process ",
		"Out of memory (oom_kill_allocating_task): Killed process ",
		"Memory cgroup out of memory: Killed process ",
	};
	const char *message = strchr(record, ';');

	if (!message || strtol(record, NULL, 10) >= FIRST_USER_PRIORITY)
		return 0;
	for (size_t i = 0; i < COUNT(openings); i++)
		if (text_starts_with(message + 1, openings[i]))
			return (pid_t)strtol(message + 1 + strlen(openings[i]), NULL, 10);
	return 0;
}

static void catch_up(struct kernel_log *log)
{
	char record[8192];

	for (int i = 0; i < RECORDS_AT_ONCE; i++) {
		ssize_t got = read(log->fd, record, sizeof(record) - 1);
		pid_t victim;

		if (got < 0 && errno == EPIPE)
			continue; /* some were overwritten */
		if (got <= 0)
			return;
		record[got] = '\0';
		victim = kernel_log_parse_victim(record);
		if (victim > 0)
			log->victims[0][log->victim_count++ % COUNT(log->victims[0])] = victim;
	}
}

void kernel_log_advance(struct kernel_log *log)
{
	/* A victim is gone within a survey or two, and then its PID may be used again. */
	memcpy(log->victims[1], log->victims[0], sizeof(log->victims[0]));
	memset(log->victims[0], 0, sizeof(log->victims[0]));
	if (log->fd >= 0)
		catch_up(log);
}

enum oom_evidence kernel_log_oom_evidence(struct kernel_log *log, pid_t pid)
{
	if (log->fd < 0)
		return OOM_UNKNOWN;
	catch_up(log);
	for (size_t i = 0; i < COUNT(log->victims[0]); i++)
		if (log->victims[0][i] == pid || log->victims[1][i] == pid)
			return OOM_KILLED;
	return OOM_SPARED;
}
