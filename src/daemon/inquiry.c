#include "daemon/inquiry.h"

#include "daemon/announce.h"

#include <malloc.h>
#include <math.h>
#include <signal.h>
#include <string.h>

#define ALLOWANCE_SECONDS 60 /* of the budget, that may be saved up or owed */
#define LONGEST_NAME 100

static void on_attach(void *context)
{
	struct inquiry *inquiry = context;

	inquiry->attached = true;
	inquiry->attachments++;
	log_line("attaching to %s, which grows %s, within %.3g%% of a core", inquiry->subject.text,
		 inquiry->pace.text, 100 * inquiry->budget);
}

/* Each report gives its totals since the trace began. */
static void count(struct inquiry *inquiry, struct inquiry_totals totals)
{
	struct allowance *allowance = &inquiry->allowance;
	double spent = totals.target_seconds - inquiry->counted.target_seconds;

	allowance->share = inquiry->budget;
	allowance->capacity = ALLOWANCE_SECONDS * allowance->share;
	allowance_charge(allowance, survey_clock(), spent);
	allowance->balance = fmax(allowance->balance, -allowance->capacity);
	inquiry->target_seconds += spent;
	inquiry->records->lost_events += totals.lost_events - inquiry->counted.lost_events;
	inquiry->records->table_overflows +=
		totals.table_overflows - inquiry->counted.table_overflows;
	inquiry->counted = totals;
}

static void on_report(struct report *report, bool final, void *context)
{
	struct inquiry *inquiry = context;
	struct record *record = table_find(&inquiry->records->table, inquiry->key);
	struct finding *finding = NULL;

	for (size_t i = 0; !finding && i < report->finding_count; i++)
		if (report->findings[i].subject.pid == inquiry->pid)
			finding = &report->findings[i];
	if (!finding)
		return;
	count(inquiry, (struct inquiry_totals){
			       fmax(finding->cost.target_share * finding->cost.traced_seconds,
				    inquiry->counted.target_seconds),
			       report->lost_events, report->table_overflows });
	remarks_add_all(&finding->notes, &report->notes);
	if (record && record->dossier &&
	    traced_offer(&record->dossier->evidence, finding, inquiry->serial, final,
			 inquiry->growth)) {
		record_review(inquiry->records, record, 0);
		inquiry->on_change(inquiry->key, inquiry->context);
	}
}

static void bar_program(struct inquiry *inquiry, const char *name,
			const struct investigation_outcome *outcome)
{
	const char *signal = sigabbrev_np(outcome->crash_signal);
	int result = consent_bar(inquiry->consent, outcome->program, name,
				 outcome->path ? outcome->path : "", outcome->crash_signal);

	log_line("%s crashed with SIG%s while it was probed; it is not probed again until 'leakd "
		 "resume --allow %s'",
		 inquiry->subject.text, signal ? signal : "?", name);
	if (result < 0)
		log_line("cannot save that %s is barred: %s; a restart of leakd will forget it",
			 name, strerror(-result));
}

static void log_end(const struct inquiry *inquiry, const struct dossier *dossier,
		    const struct investigation_outcome *outcome)
{
	const char *why = outcome->failure.text[0] ? outcome->failure.text : outcome->stopped;
	const char *barred =
		consent_barred_name(inquiry->consent, outcome->program, inquiry->name.text);

	if (inquiry->attached)
		log_line("detached from %s after %s%s%s%s", inquiry->subject.text,
			 format_duration(survey_clock() - inquiry->started_at).text,
			 why ? ": " : "", why ? why : "",
			 dossier ? announce_blame(&dossier->evidence.finding).text : "");
	else if (barred)
		log_line("not probing %s: its program crashed while probed; 'leakd resume --allow "
			 "%s' allows it",
			 inquiry->subject.text, barred);
	else if (outcome->failure.text[0])
		log_line("cannot probe %s: %s", inquiry->subject.text, why);
}

static void end_turn(const struct inquiry *inquiry, struct dossier *dossier,
		     const struct investigation_outcome *outcome)
{
	bool failed = outcome->failure.text[0];
	enum turn_ending ending = TURN_INTERRUPTED;

	if (outcome->program != 0)
		dossier->program = outcome->program;
	dossier->name = inquiry->name;
	dossier->crash_signal = outcome->crash_signal;
	if (!outcome->stopped && !failed && !inquiry->attached)
		return; /* barred: it is due as soon as it is allowed */
	if (failed || !outcome->stopped)
		remarks_clear(&dossier->obstacle);
	if (failed)
		REMARK(&dossier->obstacle, "investigation_failed", outcome->failure.text);
	if (!outcome->stopped)
		ending = !failed && traced_names_cause(&dossier->evidence) ? TURN_SETTLED
									   : TURN_FAILED;
	dossier->scanned = inquiry->owners && !failed && !outcome->stopped;
	turn_end(&dossier->turns, ending, inquiry->growth, inquiry->records->settings->min_span,
		 survey_clock());
}

static void conclude(struct inquiry *inquiry, const struct investigation_outcome *outcome)
{
	const struct record *record = table_find(&inquiry->records->table, inquiry->key);
	struct dossier *dossier = record ? record->dossier : NULL;

	log_end(inquiry, dossier, outcome);
	/* An abort is the program's own decision, as a runtime's is at its heap's limit. A probe
	 * that goes wrong shows as a fault or a trap. */
	if (outcome->crash_signal != 0 && outcome->crash_signal != SIGABRT)
		bar_program(inquiry, inquiry->name.text, outcome);
	if (dossier)
		end_turn(inquiry, dossier, outcome);
	inquiry->failures += !outcome->stopped && outcome->failure.text[0];
}

static void on_end(const struct investigation_outcome *outcome, void *context)
{
	struct inquiry *inquiry = context;

	if (inquiry->key != 0)
		conclude(inquiry, outcome);
	else
		inquiry->kernel_tried = !outcome->stopped;
	/* Only a refusal is for good. After a crash, each investigation finds out for itself. */
	if (inquiry->key == 0 && outcome->refused) {
		inquiry->records->cannot_probe = outcome->failure;
		log_line("surveying only, with no probes: %s", outcome->failure.text);
	}
	investigation_free(TAKE(inquiry->running));
	malloc_trim(0);
	inquiry->on_change(TAKE_AND_SET(inquiry->key, 0), inquiry->context);
}

/* Takes the job's reference. */
static int start(struct inquiry *inquiry, json_t *job)
{
	const struct investigation_listener listener = { on_attach, on_report, on_end, inquiry };
	AUTO(json_decref) json_t *taken = job;

	return investigation_start(inquiry->loop, taken,
				   inquiry->records->settings->investigation_memory, &listener,
				   &inquiry->running);
}

static json_t *job_for(const struct inquiry *inquiry, const struct monitor_entry *entry)
{
	const struct settings *settings = inquiry->records->settings;
	json_t *allocators = json_array();

	for (size_t i = 0; i < settings->allocators.count; i++)
		json_array_append_new(allocators, json_string(settings->allocators.items[i]));
	return json_pack("{si sI sf sf sf sb so sO ss}", "pid", entry->pid, "start_ticks",
			 (json_int_t)entry->start_ticks, "budget", inquiry->budget, "growth",
			 entry->kind == KIND_DESCRIPTORS ? 0 : inquiry->growth, "descriptors",
			 (double)entry->descriptors_per_second, "owners", inquiry->owners,
			 "allocators", allocators, "barred", inquiry->consent->barred, "name",
			 inquiry->name.text);
}

void inquiry_start(struct inquiry *inquiry, struct record *record, double budget)
{
	const struct monitor_entry *entry = &record->entry;
	const struct dossier *dossier = record->dossier;
	struct investigation_outcome outcome = { 0 };
	CLEARED(finding) struct finding finding;
	int result = record_finding(inquiry->records, record, &finding);
	AUTO(free) char *name = text_clean(phrase_name(&finding.subject));

	inquiry->subject = phrase_subject(&finding.subject);
	inquiry->name = phrase_fit(name ? name : "?", LONGEST_NAME);
	inquiry->key = entry->key;
	inquiry->pid = entry->pid;
	inquiry->budget = budget;
	inquiry->serial++;
	inquiry->growth = fmax(entry->bytes_per_second, 0);
	inquiry->pace = entry->kind == KIND_DESCRIPTORS
				? phrase_hourly(entry->descriptors_per_second, " descriptors")
				: format_rate(inquiry->growth);
	/* A scan cuts its trace short, so one that found nothing is followed by a trace alone. */
	inquiry->owners = inquiry->records->settings->mode == MODE_SCAN &&
			  record->verdict == VERDICT_LEAK &&
			  (!dossier->scanned || traced_names_cause(&dossier->evidence));
	inquiry->attached = false;
	inquiry->counted = (struct inquiry_totals){ 0 };
	inquiry->started_at = survey_clock();
	if (result >= 0)
		result = start(inquiry, job_for(inquiry, entry));
	if (result < 0) {
		error_set(&outcome.failure, 0, "no investigation can start: %s", strerror(-result));
		conclude(inquiry, &outcome);
		inquiry->key = 0;
	}
}

void inquiry_try_kernel(struct inquiry *inquiry)
{
	inquiry->kernel_tried = start(inquiry, json_object()) < 0;
}

void inquiry_stop(struct inquiry *inquiry, const char *reason, double grace)
{
	if (inquiry->running)
		investigation_stop(inquiry->running, reason, grace);
}
