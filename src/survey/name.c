#include "survey/name.h"
#include "proc/process.h"
#include "survey/container.h"
#include "survey/origin.h"
#include "survey/title.h"

#include <ctype.h>
#include <fcntl.h>
#include <limits.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>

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
	if (result < 0 || subject->unit || subject->container_id || subject->container)
		return result;
	/* Under version 1, a unit has a memory cgroup only if its accounting is on. */
	systemd = hierarchy_parse_path(hierarchy, cgroups, "name=systemd");
	return systemd ? container_parse_cgroup(systemd, subject) : 0;
}

int name_process(const struct hierarchy *hierarchy, const struct process_counters *process,
		 struct subject *subject)
{
	*subject = (struct subject){
		.type = SUBJECT_PROCESS,
		.ended_at = NAN,
		.started_at = process_started_at(process),
		.pid = process->pid,
		.inner_pid = process->inner_pid != process->pid ? process->inner_pid : 0,
		.host_pid = process->host_pid != process->pid ? process->host_pid : 0,
		.comm = strdup(process->comm),
		.name = strdup(process->comm),
	};
	return subject->comm && subject->name ? name_cgroups(hierarchy, process->pid, subject)
					      : -ENOMEM;
}

uint64_t name_hash_launch(uint64_t seed, const char *words, size_t size)
{
	for (size_t at = 0, length; at < size; at += length + 1) {
		bool is_hexadecimal = true, has_digit = false;

		for (length = 0; at + length < size && isalnum((uint8_t)words[at + length]);
		     length++) {
			is_hexadecimal &= isxdigit((uint8_t)words[at + length]) != 0;
			has_digit |= isdigit((uint8_t)words[at + length]) != 0;
		}
		if (length > 0 && !(is_hexadecimal && has_digit))
			seed = hash_bytes(seed, words + at, length);
	}
	return seed;
}

int name_read_title(const struct process_counters *process, struct title *title)
{
	AUTO(close) int folder = file_open(O_PATH, "/proc/%d", process->pid);
	char arguments[ARGUMENTS_READ], place[PATH_MAX];
	size_t size = read_arguments(process->pid, arguments);
	ssize_t length = readlinkat(folder, "cwd", place, sizeof(place));
	struct statx file;

	*title = (struct title){
		.name = title_from(arguments, size, process->comm),
		.launch = name_hash_launch(name_hash_launch(1, arguments, size), place,
					   (size_t)MAX(length, 0)),
	};
	title->release = origin_version(process->pid);
	title->command_line = command_line_from(arguments, size);
	if (statx(folder, "exe", AT_STATX_DONT_SYNC, STATX_SIZE | STATX_MTIME, &file) == 0)
		title->version = hash_word(file.stx_size) ^ (uint64_t)file.stx_mtime.tv_sec;
	return title->name ? 0 : -ENOMEM;
}

int name_fully(const struct hierarchy *hierarchy, pid_t pid, struct subject *subject)
{
	CLEARED(subject) struct subject named = { 0 };
	struct process_counters process;
	struct title title;
	int result = process_read(pid, &process) ?: name_process(hierarchy, &process, &named);

	if (result < 0)
		return result;
	result = name_read_title(&process, &title);
	free(TAKE_AND_SET(named.name, title.name));
	named.command_line = title.command_line;
	named.version = title.release;
	named.host = origin_host();
	named.ended = subject->ended;
	named.ended_at = subject->ended_at;
	if (result == 0)
		named = TAKE_AND_SET(*subject, named);
	return result;
}
