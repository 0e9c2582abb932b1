/* Gathers a process's names. */
#include "survey/internal.h"

#include <fcntl.h>
#include <string.h>
#include <time.h>

enum { ARGUMENTS_READ = 32768, COMMAND_LINE_KEPT = 512 };

static size_t read_arguments(pid_t pid, char *buffer)
{
	for (pid_t thread = pid; thread > 0;) {
		AUTO(close) int fd = file_open(O_RDONLY, "/proc/%d/task/%d/cmdline", pid, thread);
		ssize_t got = fd < 0 ? 0 : read(fd, buffer, ARGUMENTS_READ);

		if (got > 0)
			return (size_t)got;
		if (thread != pid)
			break;
		thread = process_living_thread(pid);
		if (thread == pid)
			break;
	}
	return 0;
}

static char *command_line_from(char *arguments, size_t size)
{
	size = MIN(size, COMMAND_LINE_KEPT);
	for (size_t i = 0; i < size; i++)
		if (arguments[i] == '\0')
			arguments[i] = ' ';
	while (size > 0 && arguments[size - 1] == ' ')
		size--;
	return size > 0 ? strndup(arguments, size) : NULL;
}

static double started_at(uint64_t start_ticks)
{
	struct timespec up;

	clock_gettime(CLOCK_BOOTTIME, &up);
	return clock_wall_seconds() - (double)up.tv_sec - (double)up.tv_nsec / SECOND +
	       (double)start_ticks / (double)sysconf(_SC_CLK_TCK);
}

static int name_cgroups(const struct hierarchy *hierarchy, pid_t pid, struct subject *subject)
{
	AUTO(free) char *cgroups = NULL;
	AUTO(free) char *memory = NULL;
	AUTO(free) char *systemd = NULL;
	int result = 0;

	if (hierarchy_read_cgroups(pid, &cgroups) < 0)
		return 0;
	memory = hierarchy_parse_path(hierarchy, cgroups, "memory");
	if (memory)
		result = survey_name_cgroup(memory, subject);
	if (result < 0 || subject->unit || subject->container_id)
		return result;
	/* Under version 1, a unit has a memory cgroup only if its accounting is on. */
	systemd = hierarchy_parse_path(hierarchy, cgroups, "name=systemd");
	return systemd ? container_parse_cgroup(systemd, subject) : 0;
}

int name_process(const struct hierarchy *hierarchy, const struct process_counters *process,
		 struct subject *subject)
{
	char arguments[ARGUMENTS_READ];
	size_t size = read_arguments(process->pid, arguments);
	struct subject named = {
		.type = SUBJECT_PROCESS,
		.ended = subject->ended,
		.ended_at = subject->ended_at,
		.started_at = started_at(process->start_ticks),
		.pid = process->pid,
		.inner_pid = process->inner_pid != process->pid ? process->inner_pid : 0,
		.host_pid = process->host_pid != process->pid ? process->host_pid : 0,
		.comm = strdup(process->comm),
		.name = title_from(arguments, size, process->comm),
	};

	named.command_line = command_line_from(arguments, size);
	if (!named.comm || !named.name || name_cgroups(hierarchy, process->pid, &named) < 0) {
		subject_clear(&named);
		return -ENOMEM;
	}
	subject_clear(subject);
	*subject = named;
	return 0;
}

int survey_name_process(pid_t pid, struct subject *subject)
{
	struct process_counters process;
	struct hierarchy hierarchy;
	int result = survey_read_process(pid, &process);

	if (result == 0)
		result = hierarchy_find(NULL, &hierarchy);
	if (result < 0)
		return result;
	result = name_process(&hierarchy, &process, subject);
	hierarchy_clear(&hierarchy);
	return result;
}
