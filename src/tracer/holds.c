#include "tracer/holds.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <string.h>

#define STOP_POLLS 2000
#define STOP_POLL_MICROSECONDS 100

int leash_tie(struct leash *leash)
{
	const struct f_owner_ex group = { F_OWNER_PGRP, getpgrp() };

	if (group.pid == 0) /* its leader is outside this PID namespace */
		return -ESRCH;
	if (pipe2(leash->ends, O_CLOEXEC) < 0)
		return -errno;
	leash->tied = true;
	for (size_t i = 0; i < COUNT(leash->ends); i++)
		if (fcntl(leash->ends[i], F_SETOWN_EX, &group) < 0 ||
		    fcntl(leash->ends[i], F_SETSIG, SIGCONT) < 0 ||
		    fcntl(leash->ends[i], F_SETFL, O_ASYNC) < 0)
			return -errno;
	return 0;
}

void leash_clear(struct leash *leash)
{
	for (size_t i = 0; leash->tied && i < COUNT(leash->ends); i++)
		fcntl(leash->ends[i], F_SETFL, 0);
	for (size_t i = 0; leash->tied && i < COUNT(leash->ends); i++)
		close(leash->ends[i]);
	leash->tied = false;
}

bool holds_await_stop(pid_t pid)
{
	for (int poll = 0; poll < STOP_POLLS; poll++) {
		AUTO(free) char *stat = NULL;
		const char *name_end = file_read(&stat, 4096, "/proc/%d/stat", pid) < 0
					       ? NULL
					       : strrchr(stat, ')');

		if (!name_end || strchr("TtZX", name_end[2]))
			return name_end && name_end[2] == 'T';
		usleep(STOP_POLL_MICROSECONDS);
	}
	return false;
}

bool holds_is_tool(pid_t pid)
{
	char link[64], path[PATH_MAX] = "";

	snprintf(link, sizeof(link), "/proc/%d/exe", pid);
	return readlink(link, path, sizeof(path) - 1) > 0 &&
	       text_matches(
		       path,
		       "/bin/*|/sbin/*|/lib/*|/usr/bin/*|/usr/sbin/*|/usr/lib/*|/usr/libexec/*");
}
