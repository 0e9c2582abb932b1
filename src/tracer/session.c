#include "tracer/session.h"

#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <time.h>

#define MOST_UNREAD_BYTES 16384
#define USUAL_TRAP_SECONDS 2.5e-6

double session_clock(void)
{
	return (double)clock_now() / SECOND;
}

double session_cpu_seconds(void)
{
	return clock_seconds(CLOCK_PROCESS_CPUTIME_ID);
}

/* The signals stay blocked afterwards, so that a second Ctrl-C cannot cut a report short. */
static int catch_signals(struct session *session)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGHUP);
	sigaddset(&signals, SIGTSTP);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	session->signals = signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
	return session->signals < 0 ? -errno : 0;
}

int session_open(struct session *session, struct error *error)
{
	int result = features_find(&session->features, error);

	if (result < 0)
		return result;
	if ((result = catch_signals(session)) < 0 ||
	    (result = modules_new(&session->modules)) < 0 ||
	    (result = stacks_new(&session->stacks)) < 0 ||
	    (result = dead_man_init(&session->dead_man)) < 0)
		return error_set(error, result, "cannot start a trace: %s", strerror(-result));
	session->to_wall = clock_wall_seconds() - session_clock();
	session->cpus = (int)sysconf(_SC_NPROCESSORS_ONLN);
	return 0;
}

void session_clear(struct session *session)
{
	retirees_clear(&session->retirees);
	probe_free(session->probe);
	stacks_free(session->stacks);
	modules_free(session->modules);
	dead_man_clear(&session->dead_man);
	close_cleanup(&session->signals);
}

void session_begin(struct session *session)
{
	double duration = session->options->duration;

	session->began_at = session->reported_at = session_clock();
	session->cpu_at_start = session_cpu_seconds();
	session->end = duration > 0 ? session->began_at + duration : INFINITY;
}

void session_read_signals(struct session *session)
{
	struct signalfd_siginfo signal;

	while (read(session->signals, &signal, sizeof(signal)) == sizeof(signal))
		*(signal.ssi_signo == SIGTSTP ? &session->suspended : &session->interrupted) = true;
}

double session_slowness(const struct session *session)
{
	return fmin(fmax(session->costs.trap / USUAL_TRAP_SECONDS, 1), 10);
}

void session_stay_alive(struct session *session, double seconds)
{
	double delay = session->finished ? 0 : seconds * session_slowness(session);
	double dies_at = delay > 0 ? session_clock() + delay : 0;

	if (fabs(dies_at - session->dies_at) < 0.5)
		return;
	dead_man_push(&session->dead_man, delay);
	session->dies_at = dies_at;
}

double session_next_report(const struct session *session)
{
	double period = session->options->report_every, next = session->reported_at + period;

	/* One that falls with the final report is left to that. */
	return period <= 0 || next >= session->end - 0.1 * fmin(1, period) ? INFINITY : next;
}

bool session_takes_report(struct session *session)
{
	double now = session_clock();

	if (now < session_next_report(session))
		return false;
	session->reported_at =
		now - fmod(now - session->reported_at, session->options->report_every);
	return true;
}

/* As when a pager has stopped reading. */
bool session_output_may_block(void)
{
	struct pollfd output = { STDOUT_FILENO, POLLOUT };
	struct stat status;
	int unread = 0;

	if (fstat(STDOUT_FILENO, &status) == 0 && S_ISFIFO(status.st_mode))
		ioctl(STDOUT_FILENO, FIONREAD, &unread);
	return unread > MOST_UNREAD_BYTES || poll(&output, 1, 0) == 0;
}

int session_deliver(const struct session *session, int result, const struct trace_report *report,
		    bool final, struct error *error)
{
	session_erase_progress(session);
	if (result == 0)
		result = session->options->on_report(report, final, session->options->context);
	if (result < 0)
		return error_set(error, result, "cannot write the report: %s", strerror(-result));
	return result;
}

void session_erase_progress(const struct session *session)
{
	if (session->options->progress)
		fputs("\r\033[K", stderr);
}
