#include "daemon/launch.h"

#include "proc/hierarchy.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

/* A file in memory, not a pipe: nobody waits for the program to read it. */
static int input_file(const json_t *input)
{
	AUTO(free) char *text = json_dumps(input, JSON_FLAGS);
	AUTO(close) int fd = memfd_create("input", MFD_CLOEXEC);

	if (!text)
		return -ENOMEM;
	if (fd < 0 || dprintf(fd, "%s\n", text) < 0 || lseek(fd, 0, SEEK_SET) < 0)
		return -errno;
	return TAKE_FD(fd);
}

pid_t launch_with_input(const char *path, char *const *words, const json_t *input, int output)
{
	AUTO(close) int fd = input_file(input);
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t all, none;
	pid_t pid = 0;
	int result;

	if (fd < 0)
		return fd;
	sigfillset(&all);
	sigemptyset(&none);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigdefault(&attributes, &all);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF |
						      POSIX_SPAWN_SETSIGMASK);
	posix_spawn_file_actions_init(&actions);
	result = posix_spawn_file_actions_adddup2(&actions, fd, STDIN_FILENO);
	result = result ?: posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
	result = result ?: posix_spawn(&pid, path, &actions, &attributes, words, environ);
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	return result == 0 ? pid : -result;
}

int worker_start(struct worker *worker, struct event_base *loop, const int ends[2], json_t *job,
		 uint64_t memory)
{
	AUTO(close) int ours = ends[0], theirs = ends[1];
	pid_t pid;

	worker->reading =
		event_new(loop, ours, EV_READ | EV_PERSIST, worker->on_readable, worker->context);
	worker->checking = event_new(loop, -1, EV_PERSIST, worker->on_check, worker->context);
	worker->input = evbuffer_new();
	if (worker->reading)
		evutil_make_socket_nonblocking(TAKE_FD(ours)); /* it is closed with the event */
	if (!worker->reading || !worker->checking || !worker->input ||
	    event_add(worker->reading, NULL) < 0 ||
	    json_object_update_new(job, json_pack("{si sI}", "parent", getpid(), "memory",
						  (json_int_t)memory)) < 0)
		return -ENOMEM;
	pid = launch_with_input("/proc/self/exe", (char *[]){ "leakd", "investigate", NULL }, job,
				theirs);
	worker->pid = MAX(pid, 0);
	return MIN(pid, 0);
}

int worker_read(struct worker *worker)
{
	int got;

	while ((got = evbuffer_read(worker->input, event_get_fd(worker->reading), -1)) > 0 &&
	       evbuffer_get_length(worker->input) <= LONGEST_LINE)
		continue;
	return got;
}

void worker_clear(struct worker *worker)
{
	AUTO(close) int fd = worker->reading ? event_get_fd(worker->reading) : -1;

	if (worker->pid > 0)
		kill(worker->pid, SIGKILL);
	if (worker->reading)
		event_free(worker->reading);
	if (worker->checking)
		event_free(worker->checking);
	if (worker->input)
		evbuffer_free(worker->input);
}

void launch_set_oom_score(pid_t pid, int score)
{
	AUTO(close) int fd = file_open(O_WRONLY, "/proc/%d/oom_score_adj", pid);

	if (fd >= 0)
		dprintf(fd, "%d", score);
}

void launch_outlive_group(void)
{
	CLEARED(hierarchy) struct hierarchy hierarchy = { 0 };
	AUTO(free) char *path = NULL, *directory = NULL, *together = NULL;

	if (hierarchy_find(NULL, &hierarchy) == 0 &&
	    (path = hierarchy_path_of(&hierarchy, getpid())) &&
	    (directory = hierarchy_directory(&hierarchy, path)) &&
	    file_read(&together, KIB, "%s/memory.oom.group", directory) == 0 && together[0] == '1')
		launch_set_oom_score(getpid(), -1000);
}

struct label launch_describe_status(int status)
{
	if (WIFSIGNALED(status))
		return format_label("was killed by SIG%s", sigabbrev_np(WTERMSIG(status)) ?: "RT");
	return format_label("exited with status %d", WEXITSTATUS(status));
}
