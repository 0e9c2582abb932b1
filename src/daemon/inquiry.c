/* One investigation as the manager sees it: its job, its reports and its end. */
#include "daemon/manager.h"

#include <malloc.h>
#include <math.h>
#include <string.h>

static void on_attach(void *context)
{
	struct manager *manager = context;
	struct schedule *schedule = &manager->schedule;

	schedule->attached = true;
	manager->status.investigations++;
	log_line("attaching to %s, which grows %s, within %g%% of a core", schedule->subject,
		 format_rate(schedule->growth).text, 100 * manager->settings.budget);
}

static void on_report(struct report *report, bool final, void *context)
{
	struct manager *manager = context;
	struct schedule *schedule = &manager->schedule;
	struct dossier *dossier = dossier_find(manager, schedule->key);

	schedule->lost_events = report->lost_events;
	schedule->table_overflows = report->table_overflows;
	for (size_t i = 0; dossier && i < report->finding_count; i++) {
		struct finding *finding = &report->findings[i];

		if (finding->subject.pid != schedule->pid)
			continue;
		schedule->used_seconds =
			fmax(finding->cost.target_share * finding->cost.traced_seconds, 0);
		remarks_add_all(&finding->notes, &report->notes);
		dossier->obstacle.text[0] = '\0';
		if (traced_offer(&dossier->evidence, finding, schedule->serial, final,
				 schedule->growth))
			keeper_save_now(manager, schedule->key);
		break;
	}
}

static void bar_program(struct manager *manager, const struct investigation_outcome *outcome)
{
	const struct schedule *schedule = &manager->schedule;
	const char *signal = sigabbrev_np(outcome->crash_signal);
	int result = consent_bar(&manager->consent, outcome->program, schedule->name,
				 outcome->path ? outcome->path : "", outcome->crash_signal);

	log_line("%s crashed with SIG%s while it was probed; its program is not probed again until "
		 "'leakd resume --allow %s'",
		 schedule->subject, signal ? signal : "?", schedule->name);
	if (result < 0)
		log_line("cannot save that %s is barred: %s; a restart of leakd will forget it",
			 schedule->name, strerror(-result));
}

static void log_end(const struct manager *manager, const struct dossier *dossier,
		    const struct investigation_outcome *outcome)
{
	const struct schedule *schedule = &manager->schedule;
	const char *why = outcome->failure.text[0] ? outcome->failure.text : outcome->stopped;
	const char *barred = consent_barred_name(&manager->consent, outcome->program);
	AUTO(free)
	char *blame = dossier && dossier->evidence.present
			      ? announce_blame(&dossier->evidence.finding)
			      : NULL;

	if (schedule->attached)
		log_line("detached from %s after %s%s%s%s", schedule->subject,
			 format_duration(survey_clock() - schedule->started_at).text,
			 why ? ": " : "", why ? why : "", blame ? blame : "");
	else if (barred)
		log_line("not probing %s: its program crashed while probed; 'leakd resume --allow "
			 "%s' allows it",
			 schedule->subject, barred);
	else if (outcome->failure.text[0])
		log_line("cannot probe %s: %s", schedule->subject, why);
}

static void end_turn(struct manager *manager, struct dossier *dossier,
		     const struct investigation_outcome *outcome)
{
	const struct schedule *schedule = &manager->schedule;
	enum turn_ending ending = TURN_SETTLED;

	if (outcome->program != 0)
		dossier->program = outcome->program;
	dossier->crash_signal = outcome->crash_signal;
	if (outcome->stopped)
		ending = TURN_INTERRUPTED;
	else if (outcome->failure.text[0])
		ending = TURN_FAILED;
	else if (!schedule->attached)
		return; /* barred: it is due as soon as it is allowed */
	dossier->scanned = schedule->owners && ending == TURN_SETTLED;
	if (ending == TURN_FAILED)
		dossier->obstacle = outcome->failure;
	else if (ending == TURN_SETTLED && !traced_names_cause(&dossier->evidence))
		ending = TURN_FAILED;
	turn_end(&dossier->turns, ending, schedule->growth, manager->settings.min_span,
		 survey_clock());
}

static void on_end(const struct investigation_outcome *outcome, void *context)
{
	struct manager *manager = context;
	struct schedule *schedule = &manager->schedule;
	struct dossier *dossier = dossier_find(manager, schedule->key);

	log_end(manager, dossier, outcome);
	if (outcome->crash_signal != 0)
		bar_program(manager, outcome);
	if (dossier) {
		end_turn(manager, dossier, outcome);
		keeper_save_now(manager, schedule->key);
	}
	/* One that ended just after a burst has spent ahead: the next waits for that to be earned.
	 */
	schedule->not_before =
		fmin(schedule->started_at + schedule->used_seconds / manager->settings.budget,
		     survey_clock() + 60);
	manager->status.investigation_failures += !outcome->stopped && outcome->failure.text[0];
	manager->status.target_cpu_seconds += TAKE_AND_SET(schedule->used_seconds, 0);
	manager->lost_events += TAKE_AND_SET(schedule->lost_events, 0);
	manager->table_overflows += TAKE_AND_SET(schedule->table_overflows, 0);
	schedule_clear(schedule);
	malloc_trim(0);
	manager_on_idle(manager);
}

static json_t *job_for(const struct manager *manager, const struct monitor_entry *entry)
{
	const struct settings *settings = &manager->settings;
	json_t *allocators = json_array();

	for (size_t i = 0; i < settings->allocators.count; i++)
		json_array_append_new(allocators, json_string(settings->allocators.items[i]));
	return json_pack("{si sI sf sf sb so sO}", "pid", entry->pid, "start_ticks",
			 (json_int_t)entry->start_ticks, "budget", settings->budget, "growth",
			 manager->schedule.growth, "owners", manager->schedule.owners, "allocators",
			 allocators, "barred", manager->consent.barred);
}

static int name_subject(struct manager *manager, uint64_t key)
{
	struct schedule *schedule = &manager->schedule;
	const struct subject *subject;
	struct finding finding;
	int result;

	finding_init(&finding);
	result = monitor_finding(manager->monitor, key, &finding);
	subject = &finding.subject;
	schedule->subject = announce_name(subject);
	schedule->name = strdup(subject->name	? subject->name
				: subject->comm ? subject->comm
						: "?");
	finding_clear(&finding);
	return result >= 0 && (!schedule->subject || !schedule->name) ? -ENOMEM : result;
}

void inquiry_start(struct manager *manager, const struct monitor_entry *entry)
{
	const struct investigation_listener listener = { on_attach, on_report, on_end, manager };
	struct schedule *schedule = &manager->schedule;
	AUTO(json_decref) json_t *job = NULL;
	struct dossier *dossier = dossier_find(manager, entry->key);
	int result = name_subject(manager, entry->key);

	schedule->key = entry->key;
	schedule->pid = entry->pid;
	schedule->serial++;
	schedule->growth = fmax(entry->bytes_per_second, 0);
	/* A scan cuts its trace short, so one that found nothing is followed by a trace alone. */
	schedule->owners = manager->settings.mode == MODE_SCAN && entry->verdict == VERDICT_LEAK &&
			   (!dossier->scanned || traced_names_cause(&dossier->evidence));
	schedule->attached = false;
	schedule->started_at = schedule->suspect_at = survey_clock();
	job = job_for(manager, entry);
	if (result >= 0)
		result = investigation_start(manager->loop, job,
					     manager->settings.investigation_memory, &listener,
					     &schedule->running);
	if (result < 0) {
		struct investigation_outcome outcome = { 0 };

		error_set(&outcome.failure, 0, "cannot start an investigation: %s",
			  strerror(-result));
		log_line("%s", outcome.failure.text);
		end_turn(manager, dossier, &outcome);
		schedule_clear(schedule);
	}
}

static void on_kernel_tried(const struct investigation_outcome *outcome, void *context)
{
	struct manager *manager = context;
	struct schedule *schedule = &manager->schedule;

	/* Only a refusal is for good. After a crash, each investigation finds out for itself. */
	schedule->kernel_tried = !outcome->stopped;
	if (outcome->refused) {
		schedule->cannot_probe = outcome->failure;
		log_line("surveying only, with no probes: %s", outcome->failure.text);
	}
	schedule_clear(schedule);
	manager_on_idle(manager);
}

void inquiry_try_kernel(struct manager *manager)
{
	const struct investigation_listener listener = { on_attach, on_report, on_kernel_tried,
							 manager };
	AUTO(json_decref) json_t *job = json_object();

	if (investigation_start(manager->loop, job, manager->settings.investigation_memory,
				&listener, &manager->schedule.running) < 0)
		manager->schedule.kernel_tried = true;
}
