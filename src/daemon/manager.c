/* The daemon's start, its timers and signals, and its end: one thread, on one event loop. */
#include "daemon/alarm.h"
#include "daemon/control.h"
#include "daemon/daemon.h"
#include "daemon/keeper.h"
#include "daemon/launch.h"
#include "daemon/notify.h"
#include "daemon/outlet.h"
#include "daemon/schedule.h"
#include "daemon/server/server.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>

#define FINAL_GRACE 20.0 /* for an investigation's last report, before it is killed */
#define SHORT_GRACE 3.0
#define OUTPUT_PATIENCE 5.0
#define REPORT_BACKLOG (64 * KIB)
#define MOST_SUBJECTS (1 << 22) /* the kernel's own bound on PIDs */
#define TRIGGER_COUNT 8		/* the timers, then the signals */

enum timer { TIMER_SURVEY, TIMER_REPORT, TIMER_END, TIMER_WATCHDOG };

struct manager {
	struct settings settings, first_settings;
	const struct settings_source *source;
	struct event_base *loop;
	struct event *triggers[TRIGGER_COUNT];
	int folder; /* holds the lock */
	struct server *server;
	struct outlet *reports;
	struct notifier notifier;
	struct consent consent;
	struct records records;
	struct keeper keeper;
	struct schedule schedule;
	struct control control;
	struct alarms alarms;
	double started_at, survey_seconds;
	uint64_t survey_failures;
	int output_result; /* of the last report */
	bool stopping;
};

static struct monitor_rules rules_of(const struct settings *settings)
{
	return (struct monitor_rules){ settings->interval, settings->min_span,
				       settings->exclusions.items, settings->exclusions.count };
}

static void set_timer(struct manager *manager, enum timer timer, double seconds)
{
	time_t whole = (time_t)seconds;

	if (seconds > 0)
		event_add(
			manager->triggers[timer],
			&(struct timeval){ whole, (suseconds_t)((seconds - (double)whole) * 1e6) });
}

static void publish(struct manager *manager)
{
	const struct inquiry *inquiry = &manager->schedule.inquiry;
	const struct keeper *keeper = &manager->keeper;
	CLEARED(report) struct report report = { 0 };

	if (!manager->server || records_gather(&manager->records, true, &report) < 0)
		return;
	server_publish(manager->server, &report,
		       &(struct server_status){
			       .interval = manager->settings.interval,
			       .survey_seconds = manager->survey_seconds,
			       .budget = manager->settings.budget,
			       .target_cpu_seconds = inquiry->target_seconds,
			       .surveys = manager->records.surveys,
			       .survey_failures = manager->survey_failures,
			       .investigations = inquiry->attachments,
			       .investigation_failures = inquiry->failures,
			       .investigations_running = inquiry->key != 0,
			       .censuses = manager->schedule.heaps.censuses,
			       .heap_failures = manager->schedule.heaps.failures,
			       .heap_cpu_seconds = manager->schedule.heaps.cpu_seconds,
			       .oom_kills = manager->records.oom_kills,
			       .store_bytes = keeper->store ? store_size(keeper->store) : 0,
			       .paused = manager->consent.paused,
			       .store_failing = keeper->trouble.text[0] != '\0',
		       });
}

static void survey(struct manager *manager)
{
	struct records *records = &manager->records;
	bool was_failing = remarks_find(&records->troubles, "survey_failed");
	uint64_t before = records->living;
	double began = survey_clock();
	struct error error;

	remarks_remove(&records->troubles, "survey_failed");
	if (records_survey(records, &error) < 0) {
		if (!was_failing)
			log_line("a survey failed: %s", error.text);
		REMARK(&records->troubles, "survey_failed", error.text);
		manager->survey_failures++;
		keeper_save_now(&manager->keeper, 0);
		return;
	}
	manager->survey_seconds = records->surveyed_at - began;
	if (before > 0 && records->living == 0)
		log_line("nothing is left in the scope");
	alarm_review(&manager->alarms, records);
	if (!manager->stopping)
		schedule_review(&manager->schedule);
	keeper_after_survey(&manager->keeper);
	publish(manager);
	control_listen(&manager->control); /* in case the disk was full at the start */
}

/* After news from an investigation, its end, or the operator's word. */
static void on_change(uint64_t key, void *context)
{
	struct manager *manager = context;
	bool idle = !manager->schedule.inquiry.running;

	keeper_save_now(&manager->keeper, key);
	control_hold(&manager->control, manager->consent.paused && !idle);
	if (idle && manager->stopping)
		event_base_loopbreak(manager->loop);
	else if (idle)
		schedule_review(&manager->schedule);
	publish(manager);
}

static int on_request(enum request request, const char *name, struct error *answer, void *context)
{
	struct manager *manager = context;
	int result;

	/* First, since saving waits for the disk. */
	if (request == REQUEST_PAUSE)
		inquiry_stop(&manager->schedule.inquiry, "probing is paused", SHORT_GRACE);
	result = consent_apply(&manager->consent, request, name, answer);
	log_line("%s", answer->text);
	on_change(0, manager);
	return result;
}

static void stop(struct manager *manager)
{
	/* A second signal does not wait for the last report. */
	inquiry_stop(&manager->schedule.inquiry, "leakd is stopping",
		     manager->stopping ? 0 : FINAL_GRACE);
	manager->stopping = true;
	heaps_stop(&manager->schedule.heaps);
	notifier_send(&manager->notifier, "STOPPING=1");
	event_del(manager->triggers[TIMER_REPORT]);
	event_del(manager->triggers[TIMER_END]);
	if (!manager->schedule.inquiry.running)
		event_base_loopbreak(manager->loop);
}

static int send_report(struct manager *manager, bool final)
{
	CLEARED(report) struct report report = { 0 };
	AUTO(free) char *text = NULL;
	size_t size = 0;
	AUTO(fclose) FILE *out = open_memstream(&text, &size);
	int result = out ? records_gather(&manager->records, final, &report) : -ENOMEM;

	if (result >= 0)
		result = report_print(&report, manager->settings.format, out);
	if (result < 0)
		return result;
	return outlet_send(manager->reports, text, size, final ? SIZE_MAX : REPORT_BACKLOG);
}

static void report(struct manager *manager)
{
	const struct settings *settings = &manager->settings;
	double left = manager->started_at + settings->duration - survey_clock();
	struct record *record;
	int result;

	/* One that falls due with the end would only repeat the final one. */
	if (!format_repeats(settings->format) ||
	    (settings->duration > 0 && left <= MIN(settings->report_every / 2, 0.5)))
		return;
	result = send_report(manager, false);
	if (result == -EAGAIN && manager->output_result != result)
		log_line("standard output is not being read; still watching, and skipping reports "
			 "until it is");
	else if (result < 0 && manager->output_result != result)
		log_line("cannot write a report: %s; still watching", strerror(-result));
	manager->output_result = result;
	for (size_t cursor = 0;
	     result >= 0 && (record = table_next(&manager->records.table, &cursor, NULL));)
		record->printed = record->last != NULL;
}

static void adopt(struct manager *manager, struct settings *fresh)
{
	struct settings old = manager->settings;
	bool trace_again = settings_allocators_differ(&old, fresh);
	struct record *record;

	settings_keep_fixed(&old, fresh);
	manager->settings = *fresh;
	if (old.interval != fresh->interval)
		set_timer(manager, TIMER_SURVEY, fresh->interval);
	if (old.report_every != fresh->report_every && !manager->stopping)
		set_timer(manager, TIMER_REPORT, fresh->report_every);
	if (settings_probe_differently(&old, fresh))
		inquiry_stop(&manager->schedule.inquiry, "the settings have changed", SHORT_GRACE);
	/* The next survey says who is still in scope. */
	manager->schedule.held_at_survey = manager->records.surveys;
	manager->keeper.pruned_at = 0;
	for (size_t cursor = 0; (record = table_next(&manager->records.table, &cursor, NULL));) {
		record->changed |= record->grew; /* suppressions may have changed */
		if (record->dossier && trace_again)
			record->dossier->turns.not_before = 0;
	}
	if (!manager->first_settings.state_folder)
		manager->first_settings = old;
	else
		settings_clear(&old);
}

/* Takes all of the new settings, or none. */
static void reload(struct manager *manager)
{
	struct error error = { "out of memory" };
	struct settings fresh = { 0 };
	struct monitor_rules rules;
	int result;

	notifier_send(&manager->notifier,
		      phrase_of("RELOADING=1\nMONOTONIC_USEC=%llu", clock_now() / 1000ULL).text);
	result = manager->source->load(manager->source->context, &fresh, &error);
	rules = rules_of(&fresh);
	if (result >= 0 && monitor_set_rules(manager->records.monitor, &rules) >= 0) {
		adopt(manager, &fresh);
		log_line("reloaded the settings");
	} else {
		settings_clear(&fresh);
		log_line("%s; the old settings stay", error.text);
	}
	notifier_send(&manager->notifier, "READY=1");
}

static void feed_watchdog(struct manager *manager)
{
	notifier_send(&manager->notifier, "WATCHDOG=1");
}

/* As a container's first process, the daemon is handed orphans as well. */
static void reap(struct manager *manager)
{
	struct rusage usage;
	int status;

	for (pid_t pid; (pid = wait4(-1, &status, WNOHANG, &usage)) > 0;) {
		struct investigation *running = manager->schedule.inquiry.running;
		double cpu_seconds =
			(double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
			(double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;

		if (running && pid == investigation_pid(running))
			investigation_reaped(running, status);
		else if (!heaps_reaped(&manager->schedule.heaps, pid, status, cpu_seconds))
			alarm_reaped(&manager->alarms, pid, status);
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
	{ SIGHUP, reload },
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
	if (!manager->loop)
		return -ENOMEM;
	for (size_t i = 0; i < TRIGGER_COUNT; i++) {
		int number = triggers[i].signal;

		manager->triggers[i] =
			event_new(manager->loop, number ?: -1,
				  EV_PERSIST | (number ? EV_SIGNAL : 0), on_trigger, manager);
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
	manager->consent = consent_load(manager->folder);
	manager->keeper = (struct keeper){ &manager->records, manager->folder };
	manager->control = (struct control){ manager->loop, manager->folder, on_request, manager };
	manager->schedule.inquiry = (struct inquiry){ manager->loop, &manager->records,
						      &manager->consent, on_change, manager };
	manager->schedule.heaps.inquiry = &manager->schedule.inquiry;
	result = control_listen(&manager->control);
	if (result < 0)
		log_line("'leakd pause' cannot reach this daemon yet: no socket can be made in %s: "
			 "%s",
			 manager->settings.state_folder, strerror(-result));
	return keeper_open(&manager->keeper, error);
}

static int start(struct manager *manager, struct error *error)
{
	const struct settings *settings = &manager->settings;
	const struct monitor_rules rules = rules_of(settings);
	struct records *records = &manager->records;
	CLEARED(remarks) struct remarks obstacle = { 0 };
	int result;

	manager->notifier = notifier_take();
	launch_outlive_group();
	result = make_loop(manager);
	if (result < 0)
		return error_set(error, result, "cannot start: %s", strerror(-result));
	result = surveyor_new(&settings->scope, &rules, &records->surveyor, error);
	records->monitor = result < 0 ? NULL : surveyor_monitor(records->surveyor);
	if (result >= 0)
		result = open_state(manager, error);
	if (result >= 0 && settings->listen)
		result = server_start(settings->listen, settings->token_file, &manager->server,
				      error);
	if (result < 0)
		return result;
	if (manager->server)
		log_line("listening on %s", server_address(manager->server));
	manager->started_at = survey_clock();
	set_timer(manager, TIMER_SURVEY, settings->interval);
	set_timer(manager, TIMER_REPORT, settings->report_every);
	set_timer(manager, TIMER_END, settings->duration);
	set_timer(manager, TIMER_WATCHDOG, manager->notifier.watchdog_seconds / 3);
	survey(manager);
	records_may_probe(records, &obstacle);
	log_line("watching %s every %s, with findings kept in %s%s%s",
		 phrase_counted(records->living, "subject").text,
		 format_duration(settings->interval).text, settings->state_folder,
		 obstacle.count > 0 ? ". " : "",
		 phrase_remarks(obstacle.items, obstacle.count).text);
	notifier_send(&manager->notifier, "READY=1");
	return 0;
}

static void finish(struct manager *manager)
{
	/* To see who has ended since; two surveys in one instant would show nothing. */
	if (survey_clock() - manager->records.surveyed_at >
	    MIN(manager->settings.interval / 10, 0.1))
		survey(manager);
	records_say_last_word(&manager->records);
	keeper_finish(&manager->keeper);
	manager->output_result = send_report(manager, true);
}

static void manager_clear(struct manager *manager)
{
	server_stop(manager->server);
	heaps_stop(&manager->schedule.heaps);
	investigation_free(manager->schedule.inquiry.running);
	control_close(&manager->control);
	store_close(manager->keeper.store);
	close_cleanup(&manager->folder);
	records_clear(&manager->records);
	consent_clear(&manager->consent);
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
	struct manager manager = { .source = source, .folder = -1 };
	FILE *direct = stderr, *queued = NULL;
	struct outlet *log = NULL;
	struct error error;
	int result;

	fill_standard_descriptors();
	if (outlet_new(STDERR_FILENO, &log) == 0 && (queued = outlet_open_log(log)))
		stderr = queued;
	manager.settings = TAKE_AND_SET(*settings, (struct settings){ 0 });
	manager.records = (struct records){ &manager.settings, &manager.consent };
	table_init(&manager.records.table, sizeof(struct record), MOST_SUBJECTS);
	result = manage(&manager, &error);
	if (result < 0)
		log_line("%s", error.text);
	stderr = direct;
	fclose_cleanup(&queued);
	outlet_close(log, OUTPUT_PATIENCE);
	return result;
}
