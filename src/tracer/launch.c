#include "tracer/launch.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define END_MILLISECONDS 3000

__attribute__((noreturn)) static void become_command(const struct trace_options *options, int link)
{
	sigset_t none;
	int failure;

	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	prctl(PR_SET_PDEATHSIG, SIGCONT); /* never left stopped, whatever becomes of leakd */
	if (options->command_output_to_errors)
		dup2(STDERR_FILENO, STDOUT_FILENO);
	if (read(link, &failure, 1) != 1)
		_exit(127);
	execvp(options->command[0], options->command);
	failure = errno;
	_exit(write(link, &failure, sizeof(failure)) < 0 ? 126 : 127);
}

int launch_command(struct targets *targets, pid_t *launched, struct leashes *leashes,
		   struct error *error)
{
	const struct trace_options *options = targets->session->options;
	const char *name = options->command[0];
	AUTO(close) int link = -1;
	struct target *target;
	int ends[2], failure, result;
	pid_t child;

	/* The kernel hangs up on a group with a stopped member once none has a parent elsewhere in
	 * its session. So leakd takes in the orphans. */
	if (prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 ||
	    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return error_set(error, -errno, "cannot run %s: %s", name, strerror(errno));
	link = ends[0];
	child = fork();
	if (child == 0) {
		close(link);
		become_command(options, ends[1]);
	}
	failure = errno;
	close(ends[1]);
	if (child < 0)
		return error_set(error, -failure, "cannot run %s: %s", name, strerror(failure));
	*launched = child;
	result = targets_add(targets, child, &target, error);
	if (result < 0)
		return result;
	target->founder = true;
	target->needs_setup = false; /* until it has become the command */
	leashes_tie(leashes, targets->session->probe, getpgrp());
	leashes_tie(leashes, targets->session->probe, child);
	probe_allow_holds(targets->session->probe, true);
	if (options->gate) /* failing that, a fork leaves the answer open, and the report says so */
		probe_watch_forks(targets->session->probe, child);
	if (write(link, "", 1) != 1)
		return error_set(error, -errno, "cannot run %s: %s", name, strerror(errno));
	if (read(link, &failure, sizeof(failure)) == sizeof(failure))
		return error_set(error, -failure,
				 "cannot run %s: %s; check its path and permissions", name,
				 strerror(failure));
	return 0;
}

void launch_reap_orphans(pid_t child)
{
	AUTO(free) char *children = NULL;
	pid_t next;

	if (child == 0 || file_read(&children, MIB, "/proc/self/task/%d/children", getpid()) < 0)
		return;
	for (char *rest = children; (next = (pid_t)strtol(rest, &rest, 10)) > 0;)
		if (next != child)
			waitpid(next, NULL, WNOHANG);
}

void launch_check(const struct trace_options *options, pid_t child, struct trace_report *report)
{
	const char *name = options->command ? options->command[0] : NULL;
	siginfo_t end = { 0 };

	if (!name || report->command_failed ||
	    waitid(P_PID, child, &end, WEXITED | WNOHANG | WNOWAIT) < 0 || end.si_pid == 0 ||
	    (end.si_code == CLD_EXITED && end.si_status == 0))
		return;
	report->command_failed = true;
	if (end.si_code == CLD_EXITED)
		REMARK(&report->notes, "command_failed", name, end.si_status);
	else
		REMARK(&report->notes, "command_killed", name, end.si_status,
		       strsignal(end.si_status));
}

void launch_end(const struct targets *targets, pid_t child)
{
	AUTO(close) int pidfd = -1;
	struct pollfd ending = { .events = POLLIN };

	if (child == 0)
		return;
	FOR_EACH_TARGET (target, targets) {
		if (target->subject.pid == child)
			continue;
		syscall(SYS_pidfd_send_signal, target->pidfd, SIGTERM, NULL, 0);
		syscall(SYS_pidfd_send_signal, target->pidfd, SIGCONT, NULL, 0);
	}
	ending.fd = pidfd = (int)syscall(SYS_pidfd_open, child, 0);
	kill(child, SIGTERM);
	kill(child, SIGCONT);
	poll(&ending, 1, END_MILLISECONDS);
	if (waitpid(child, NULL, WNOHANG) == 0)
		log_line("%s (pid %d) ignored SIGTERM, and is left running",
			 targets->session->options->command[0], child);
}
