/* The daemon's state: one struct, used by one thread, on one event loop. Times are seconds on
 * survey_clock() unless they say otherwise. */
#pragma once

#include "daemon/consent.h"
#include "daemon/daemon.h"
#include "daemon/investigation.h"
#include "daemon/outlet.h"
#include "daemon/server/server.h"
#include "daemon/turns.h"
#include "judge/traced.h"
#include "store/store.h"
#include "survey/monitor/monitor.h"

#include <event2/event.h>

#define MOST_DEPARTED 64
#define MOST_COMMANDS 4
#define MOST_CLIENTS 8
#define NOT_PROBED "Not probed: "

/* What is known of a subject that has been a suspect. */
struct dossier {
	struct turns turns;
	struct traced evidence;
	uint64_t program; /* its executable's identity; 0 until an investigation has read it */
	int crash_signal;
	bool scanned;	       /* its last investigation looked for owners */
	bool suppressed;       /* the operator has accepted its leak */
	struct error obstacle; /* why it last went unprobed; or empty */
};

/* What is kept for every living subject, beside the monitor's own. */
struct record {
	uint64_t survey; /* the last one that listed it */
	uint64_t batch;	 /* the store's transaction that last wrote it; 0 if it must be written */
	uint64_t written_bytes;
	double written_at, state_written_at, changed_at, alarmed_at;
	enum verdict logged;
	bool changed; /* since it was written */
	bool grew;
	bool own;	/* an investigation's process */
	bool alarm_due; /* the near-limit command has yet to run for it */
	struct dossier *dossier;
};

/* A subject that grew and has ended. Its investigation may still have a last word. */
struct departed {
	uint64_t key, batch;
	struct finding surveyed;
	struct dossier *dossier;
	bool grew;
	bool printed;
};

struct keeper {
	struct store *store;  /* NULL while it cannot be opened */
	struct error trouble; /* why nothing is being saved; or empty */
	uint64_t batch;
	size_t cursor;
	bool pending;
	double retry_at, committed_at, pruned_at, reconciled_at;
};

struct schedule {
	struct investigation *running;
	uint64_t key; /* of its subject; 0 while the kernel is being tried out */
	uint64_t serial;
	char *subject; /* in words */
	char *name;
	pid_t pid;
	double growth;
	bool owners;
	bool attached;
	double started_at, suspect_at, not_before;
	double used_seconds;		       /* of its target's CPU time */
	uint64_t lost_events, table_overflows; /* of the running one */
	uint64_t held_at_survey;	       /* none starts until this one is past */
	bool kernel_tried;
	struct error cannot_probe; /* why nothing can be probed here; or empty */
};

struct control {
	int fd;
	struct event *accepting;
	struct client {
		struct manager *manager;
		struct event *event; /* NULL for a free slot */
		bool waiting;	     /* for the probes to be gone */
		int result;
		struct error answer;
	} clients[MOST_CLIENTS];
};

struct running_command {
	pid_t pid;
	double started_at;
};

enum timer { TIMER_SURVEY, TIMER_REPORT, TIMER_END, TIMER_WATCHDOG };
#define TRIGGER_COUNT 8 /* the timers, then the signals */

struct manager {
	struct settings settings, first_settings;
	const struct settings_source *source;
	struct event_base *loop;
	struct event *triggers[TRIGGER_COUNT];
	int folder; /* holds the lock */
	struct monitor *monitor;
	struct server *server;
	struct outlet *reports;
	struct notifier *notifier;
	struct consent consent;
	struct keeper keeper;
	struct schedule schedule;
	struct control control;
	struct running_command commands[MOST_COMMANDS];
	struct table records;
	struct departed departed[MOST_DEPARTED]; /* oldest first */
	size_t departed_count;
	uint64_t surveys, lost_events, table_overflows;
	double started_at, surveyed_at;
	struct server_status status; /* its running counts */
	struct error survey_trouble;
	int output_result; /* of the last report */
	bool stopping;
};

/* manager.c and reload.c */
struct monitor_rules manager_rules(const struct settings *settings);
void manager_set_timer(struct manager *manager, enum timer timer, double seconds);
void reload_settings(struct manager *manager);
void manager_on_idle(struct manager *manager); /* an investigation has ended */

/* records.c: subjects, and their findings with the evidence merged in. */
void records_update(struct manager *manager); /* after each survey */
void records_clear(struct manager *manager);
struct dossier *record_dossier(struct record *record); /* made if need be; NULL without memory */
struct departed *departed_find(struct manager *manager, uint64_t key);
struct dossier *dossier_find(struct manager *manager, uint64_t key);
/* Each initialises `finding`, which the caller clears whatever the result. */
int record_finding(struct manager *manager, uint64_t key, struct finding *finding);
int departed_finding(struct manager *manager, const struct departed *departed,
		     struct finding *finding);

/* keeper.c: what goes into the store, and when. */
int keeper_open(struct manager *manager, struct error *error);
void keeper_after_survey(struct manager *manager);
void keeper_save_ending(struct manager *manager, uint64_t key, const struct finding *finding);
void keeper_save_departed(struct manager *manager, struct departed *departed);
/* Commits, with one subject written afresh unless `key` is 0. */
void keeper_save_now(struct manager *manager, uint64_t key);
void keeper_close(struct manager *manager);

/* restore.c: what an earlier run left. */
int restore_open(struct manager *manager, struct error *error);
int restore_end_missing(struct manager *manager, struct error *error);

/* schedule.c: who is investigated, and for how long. */
void schedule_review(struct manager *manager);
void schedule_stop(struct manager *manager, const char *reason, double grace);
const char *schedule_obstacle(const struct manager *manager); /* to all probing; or NULL */
void schedule_clear(struct schedule *schedule);
/* inquiry.c: one investigation, from its start to what is learned from it. */
void inquiry_start(struct manager *manager, const struct monitor_entry *entry);
void inquiry_try_kernel(struct manager *manager);

/* announce.c: the log and the reports. */
char *announce_name(const struct subject *subject);  /* "server (pid 42, unit shop.service)" */
char *announce_blame(const struct finding *finding); /* "; 3 MiB/h allocated in f"; or NULL */
void announce_finding(struct manager *manager, const char *event, const struct finding *finding);
void announce_summary(struct manager *manager, struct report *report); /* all but the findings */
int announce_gather(struct manager *manager, bool all_departed, struct report *report);
void announce_report(struct manager *manager, bool final);

/* alarm.c: the near-limit command. */
void alarm_review(struct manager *manager);
void alarm_reaped(struct manager *manager, pid_t pid, int status);

/* control.c: `leakd pause` and `leakd resume`. */
int control_listen(struct manager *manager);
void control_answer_waiting(struct manager *manager);
void control_close(struct manager *manager);

/* serve.c: --listen. */
int serve_start(struct manager *manager, struct error *error);
void serve_refresh(struct manager *manager);

/* notify.c: systemd's notification socket. NULL, which does nothing, where there is none. */
struct notifier *notifier_new(double *watchdog_seconds);
void notifier_free(struct notifier *notifier);
PRINTF(2, 3) void notifier_send(struct notifier *notifier, const char *format, ...);
