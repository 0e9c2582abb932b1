/* The daemon's start, its timers and signals, and its end. */
#include "daemon/manager.h"
#include "model/suppressions.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#define FINAL_GRACE 20.0
#define OUTPUT_PATIENCE 5.0
#define MOST_SUBJECTS (1 << 22) /* the kernel's own bound on PIDs */

void settings_clear(struct settings *settings)
{
	texts_clear(&settings->exclusions);
	texts_clear(&settings->allocators);
	texts_clear(&settings->strings);
	suppressions_free(settings->suppressions);
	*settings = (struct settings){ 0 };
}

struct monitor_rules manager_rules(const struct settings *settings)
{
	return (struct monitor_rules){ settings->interval, settings->min_span,
				       settings->exclusions.items, settings->exclusions.count };
}

void manager_set_timer(struct manager *manager, enum timer timer, double seconds)
{
	time_t whole = (time_t)seconds;

	if (seconds > 0)
		event_add(
			manager->triggers[timer],
			&(struct timeval){ whole, (suseconds_t)((seconds - (double)whole) * 1e6) });
}

static void survey(struct manager *manager)
{
	size_t before = manager->records.count;
	double began = survey_clock();
	struct error error;

	if (monitor_survey(manager->monitor, &error) < 0) {
		if (strcmp(manager->survey_trouble.text, error.text) != 0)
			log_line("a survey failed: %s", error.text);
		manager->survey_trouble = error;
		manager->status.survey_failures++;
		return;
	}
	manager->survey_trouble.text[0] = '\0';
	manager->surveys++;
	manager->surveyed_at = survey_clock();
	manager->status.survey_seconds = manager->surveyed_at - began;
	records_update(manager);
	if (before > 0 && manager->records.count == 0)
		log_line("nothing is left in the scope");
	alarm_review(manager);
	schedule_review(manager);
	keeper_after_survey(manager);
	serve_refresh(manager);
	control_listen(manager); /* in case the disk was full at the start */
}

void manager_on_idle(struct manager *manager)
{
	control_answer_waiting(manager);
	if (manager->stopping)
		event_base_loopbreak(manager->loop);
	else
		schedule_review(manager);
}

static void stop(struct manager *manager)
{
	/* A second signal does not wait for the last report. */
	schedule_stop(manager, "leakd is stopping", manager->stopping ? 0 : FINAL_GRACE);
	manager->stopping = true;
	notifier_send(manager->notifier, "STOPPING=1");
	event_del(manager->triggers[TIMER_REPORT]);
	event_del(manager->triggers[TIMER_END]);
	if (!manager->schedule.running)
		event_base_loopbreak(manager->loop);
}

static void report(struct manager *manager)
{
	double duration = manager->settings.duration;
	double left = manager->started_at + duration - survey_clock();

	if (!format_repeats(manager->settings.format))
		return;
	/* One that falls due with the end would only repeat the final one. */
	if (duration == 0 || left > MIN(manager->settings.report_every / 2, 0.5))
		announce_report(manager, false);
}

static void feed_watchdog(struct manager *manager)
{
	notifier_send(manager->notifier, "WATCHDOG=1");
}

/* As a container's first process, the daemon is handed orphans as well. */
static void reap(struct manager *manager)
{
	int status;

	for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
		if (manager->schedule.running &&
		    pid == investigation_pid(manager->schedule.running))
			investigation_reaped(manager->schedule.running, status);
		else
			alarm_reaped(manager, pid, status);
	}
}

static const struct trigger {
	int signal; /* 0 for a timer */
	void (*act)(struct manager *manager);
} triggers[TRIGGER_COUNT] = {
	[TIMER_SURVEY] = { 0, survey },
	[TIMER_REPORT] = { 0, report },
	[TIMER_END] = { 0, stop },
	[TIMER_WATCHDOG] = { 0, feed_watchdog },
	{ SIGINT, stop },
	{ SIGTERM, stop },
	{ SIGHUP, reload_settings },
	{ SIGCHLD, reap },
};

static void on_trigger(int fd, short what, void *context)
{
	struct manager *manager = context;

	(void)fd, (void)what;
	for (size_t i = 0; i < TRIGGER_COUNT; i++)
		if (manager->triggers[i] == event_base_get_running_event(manager->loop))
			triggers[i].act(manager);
}

static int make_loop(struct manager *manager)
{
	sigset_t none;

	manager->loop = event_base_new();
	for (size_t i = 0; i < TRIGGER_COUNT; i++) {
		int number = triggers[i].signal;

		manager->triggers[i] = !manager->loop
					       ? NULL
					       : event_new(manager->loop, number ? number : -1,
							   EV_PERSIST | (number ? EV_SIGNAL : 0),
							   on_trigger, manager);
		if (!manager->triggers[i] || (number && event_add(manager->triggers[i], NULL) < 0))
			return -ENOMEM;
	}
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	signal(SIGXFSZ, SIG_IGN); /* a limit on file size is one more full disk */
	return outlet_new(STDOUT_FILENO, &manager->reports);
}

static int open_state(struct manager *manager, struct error *error)
{
	int result;

	manager->folder = store_lock_folder(manager->settings.state_folder, error);
	if (manager->folder < 0)
		return manager->folder;
	result = control_listen(manager);
	if (result < 0)
		log_line("'leakd pause' cannot reach this daemon yet: no socket can be made in %s: "
			 "%s",
			 manager->settings.state_folder, strerror(-result));
	result = consent_load(&manager->consent, manager->folder, error);
	return result < 0 ? result : keeper_open(manager, error);
}

static int start(struct manager *manager, struct error *error)
{
	const struct settings *settings = &manager->settings;
	const struct monitor_rules rules = manager_rules(settings);
	double watchdog;
	int result;

	manager->notifier = notifier_new(&watchdog);
	result = make_loop(manager);
	if (result < 0)
		return error_set(error, result, "cannot start: %s", strerror(-result));
	result = monitor_new(&settings->scope, &rules, &manager->monitor, error);
	if (result >= 0)
		result = open_state(manager, error);
	if (result >= 0)
		result = serve_start(manager, error);
	if (result < 0)
		return result;
	manager->started_at = survey_clock();
	manager_set_timer(manager, TIMER_SURVEY, settings->interval);
	manager_set_timer(manager, TIMER_REPORT, settings->report_every);
	manager_set_timer(manager, TIMER_END, settings->duration);
	manager_set_timer(manager, TIMER_WATCHDOG, watchdog / 3);
	survey(manager);
	log_line("watching %s subject%s every %s, with findings kept in %s%s",
		 format_count(manager->records.count).text, manager->records.count == 1 ? "" : "s",
		 format_duration(settings->interval).text, settings->state_folder,
		 manager->consent.paused ? "; probing is paused until 'leakd resume'" : "");
	notifier_send(manager->notifier, "READY=1");
	return 0;
}

static void finish(struct manager *manager)
{
	/* To see who has ended since; two surveys in one instant would show nothing. */
	if (survey_clock() - manager->surveyed_at > MIN(manager->settings.interval / 10, 0.1))
		survey(manager);
	keeper_close(manager);
	announce_report(manager, true);
}

static void manager_clear(struct manager *manager)
{
	server_stop(manager->server);
	schedule_clear(&manager->schedule);
	control_close(manager);
	store_close(manager->keeper.store);
	close_cleanup(&manager->folder);
	records_clear(manager);
	consent_clear(&manager->consent);
	monitor_free(manager->monitor);
	notifier_free(manager->notifier);
	for (size_t i = 0; i < TRIGGER_COUNT && manager->triggers[i]; i++)
		event_free(manager->triggers[i]);
	if (manager->loop)
		event_base_free(manager->loop);
	settings_clear(&manager->settings);
	settings_clear(&manager->first_settings);
}

static int manage(struct manager *manager, struct error *error)
{
	int result = start(manager, error), output;

	if (result >= 0) {
		event_base_dispatch(manager->loop);
		finish(manager);
	}
	manager_clear(manager);
	output = outlet_close(manager->reports, OUTPUT_PATIENCE);
	output = output < 0 ? output : manager->output_result;
	if (result < 0 || output == 0)
		return result;
	return error_set(
		error, output, "cannot write the final report: %s; 'leakd report' prints it",
		output == -ETIMEDOUT ? "standard output is not being read" : strerror(-output));
}

/* Or the store could become standard output. */
static void fill_standard_descriptors(void)
{
	int fd;

	while ((fd = open("/dev/null", O_RDWR)) >= 0 && fd <= STDERR_FILENO)
		continue;
	close_cleanup(&fd);
}

int daemon_run(struct settings *settings, const struct settings_source *source)
{
	AUTO(free) struct manager *manager = calloc(1, sizeof(*manager));
	struct error error = { "cannot start: out of memory" };
	FILE *direct = stderr, *queued = NULL;
	struct outlet *log = NULL;
	int result = -ENOMEM;

	fill_standard_descriptors();
	if (outlet_new(STDERR_FILENO, &log) == 0 && (queued = outlet_open_log(log)))
		stderr = queued;
	if (manager) {
		manager->settings = TAKE_AND_SET(*settings, (struct settings){ 0 });
		manager->source = source;
		manager->folder = -1;
		table_init(&manager->records, sizeof(struct record), MOST_SUBJECTS);
		result = manage(manager, &error);
	}
	if (result < 0)
		log_line("%s", error.text);
	stderr = direct;
	fclose_cleanup(&queued);
	outlet_close(log, OUTPUT_PATIENCE);
	return result;
}
