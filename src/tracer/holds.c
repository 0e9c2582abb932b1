#include "tracer/holds.h"

#include "proc/process.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <time.h>

#define STOP_PATIENCE 2 /* seconds */
#define STOP_POLL_MICROSECONDS 100

static void untie(struct leash *leash)
{
	for (size_t i = 0; leash->group && i < COUNT(leash->ends); i++)
		fcntl(leash->ends[i], F_SETFL, 0);
	for (size_t i = 0; leash->group && i < COUNT(leash->ends); i++)
		close(leash->ends[i]);
	leash->group = 0;
}

static bool aim(const struct leash *leash)
{
	const struct f_owner_ex owner = { F_OWNER_PGRP, leash->group };

	for (size_t i = 0; i < COUNT(leash->ends); i++)
		if (fcntl(leash->ends[i], F_SETOWN_EX, &owner) < 0 ||
		    fcntl(leash->ends[i], F_SETSIG, SIGCONT) < 0 ||
		    fcntl(leash->ends[i], F_SETFL, O_ASYNC) < 0)
			return false;
	return true;
}

static void tie(struct leash *leash, pid_t group)
{
	if (pipe2(leash->ends, O_CLOEXEC) < 0)
		return;
	leash->group = group;
	if (!aim(leash))
		untie(leash);
}

static bool is_gone(pid_t who)
{
	return kill(who, 0) < 0 && errno == ESRCH;
}

void leashes_tie(struct leashes *leashes, struct probe *probe, pid_t group)
{
	bool tied = group == 0; /* its leader is outside this PID namespace */

	for (size_t i = 0; i < LEASHES; i++) {
		struct leash *leash = &leashes->items[i];

		if (leash->group && is_gone(leash->group) && is_gone(-leash->group)) {
			probe_set_leash(probe, i, 0);
			untie(leash);
		}
		/* The number may have passed to another process since it was tied. */
		if (leash->group && leash->group == group)
			tied = aim(leash);
	}
	for (size_t i = 0; !tied && i < LEASHES; i++) {
		if (leashes->items[i].group)
			continue;
		tie(&leashes->items[i], group);
		probe_set_leash(probe, i, leashes->items[i].group);
		tied = true;
	}
}

void leashes_clear(struct leashes *leashes)
{
	for (size_t i = 0; i < LEASHES; i++)
		untie(&leashes->items[i]);
}

/* The state in which it comes to rest, or 0 if it has not by the deadline. */
static char await_rest(pid_t pid, pid_t thread, double deadline)
{
	do {
		AUTO(free) char *stat = NULL;
		const char *name_end =
			file_read(&stat, 4096, "/proc/%d/task/%d/stat", pid, thread) < 0
				? NULL
				: strrchr(stat, ')');

		if (!name_end)
			return 'X';
		if (strchr("TtZX", name_end[2]))
			return name_end[2];
		usleep(STOP_POLL_MICROSECONDS);
	} while (clock_seconds(CLOCK_MONOTONIC) < deadline);
	return 0;
}

bool holds_is_stopped(pid_t pid)
{
	return await_rest(pid, pid, 0) == 'T';
}

bool holds_await_stop(pid_t pid)
{
	double deadline = clock_seconds(CLOCK_MONOTONIC) + STOP_PATIENCE;
	AUTO(free) pid_t *threads = NULL;
	size_t count = 0;
	bool stopped = await_rest(pid, pid, deadline) == 'T' &&
		       process_list_threads(pid, SIZE_MAX, &threads, &count) == 0;

	for (size_t i = 0; stopped && i < count; i++)
		stopped = await_rest(pid, threads[i], deadline) != 0;
	return stopped;
}

void holds_continue_mimic(pid_t pid, const char *comm)
{
	AUTO(free) char *children = NULL;

	if (!text_matches(comm, "su|runuser|sudo|nsenter|unshare") || !holds_is_stopped(pid))
		return;
	if (file_read(&children, KIB, "/proc/%d/task/%d/children", pid, pid) < 0 ||
	    process_living_thread((pid_t)strtol(children, NULL, 10)) < 0)
		kill(pid, SIGCONT);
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
