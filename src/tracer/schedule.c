/* What every kind of trace shares: its clocks, its signals and when it reports. */
#include "tracer/internal.h"

#include <math.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <time.h>

#define MOST_UNREAD_BYTES 16384

double trace_clock(void)
{
	return (double)clock_now() / SECOND;
}

double trace_cpu_seconds(void)
{
	return clock_seconds(CLOCK_PROCESS_CPUTIME_ID);
}

/* The signals stay blocked afterwards, so that a second Ctrl-C cannot cut a report short. */
int trace_catch_signals(void)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGHUP);
	sigaddset(&signals, SIGTSTP);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	return signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
}

void trace_read_signals(int signals, bool *interrupted, bool *suspended)
{
	struct signalfd_siginfo signal;

	while (read(signals, &signal, sizeof(signal)) == sizeof(signal))
		*(signal.ssi_signo == SIGTSTP ? suspended : interrupted) = true;
}

/* As when a pager has stopped reading. */
bool trace_output_may_block(void)
{
	struct pollfd output = { STDOUT_FILENO, POLLOUT };
	struct stat status;
	int unread = 0;

	if (fstat(STDOUT_FILENO, &status) == 0 && S_ISFIFO(status.st_mode))
		ioctl(STDOUT_FILENO, FIONREAD, &unread);
	return unread > MOST_UNREAD_BYTES || poll(&output, 1, 0) == 0;
}

struct schedule schedule_start(const struct trace_options *options)
{
	double now = trace_clock();

	return (struct schedule){ .end = options->duration > 0 ? now + options->duration : INFINITY,
				  .reported_at = now };
}

double schedule_next_report(const struct schedule *due, const struct trace_options *options)
{
	double next = due->reported_at + options->report_every;

	/* One that falls with the final report is left to that. */
	if (options->report_every <= 0 || next >= due->end - 0.1 * fmin(1, options->report_every))
		return INFINITY;
	return next;
}

bool schedule_takes_report(struct schedule *due, const struct trace_options *options)
{
	double now = trace_clock();

	if (now < schedule_next_report(due, options))
		return false;
	due->reported_at = now - fmod(now - due->reported_at, options->report_every);
	return true;
}

int trace_deliver(const struct trace_options *options, int result, struct report *report,
		  bool final, struct error *error)
{
	progress_erase(options);
	if (result == 0)
		result = options->on_report(report, final, options->context);
	if (result < 0)
		return error_set(error, result, "cannot write the report: %s", strerror(-result));
	return 0;
}
