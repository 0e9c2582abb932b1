/* The daemon's parts that need no running daemon: evidence, turns, consent and the outlet. */
#include "daemon/daemon.h"
#include "daemon/outlet.h"
#include "daemon/records.h"
#include "daemon/turns.h"
#include "judge/traced.h"
#include "support.h"

#include <criterion/redirect.h>
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <string.h>

#define RATE 1000.0
#define MIN_SPAN 600.0

static struct finding traced(enum role role, double explained, double seconds)
{
	struct finding finding;
	struct site *site;

	finding_init(&finding);
	finding.verdict = role == ROLE_LEAK ? VERDICT_LEAK : VERDICT_UNDECIDED;
	finding.kind = KIND_MAPPING;
	finding.growth_bytes_per_second = RATE;
	finding.explained = explained;
	finding.cost.traced_seconds = seconds;
	site = ARRAY_APPEND(finding.sites, finding.site_count);
	site->role = role;
	site->bytes_per_second = explained * RATE;
	REMARK(&finding.blind_spots, BARE_SENTENCE, "No debug information.");
	return finding;
}

static bool offer(struct traced *evidence, struct finding finding, uint64_t serial, bool final)
{
	bool taken = traced_offer(evidence, &finding, serial, final, RATE);

	finding_clear(&finding);
	return taken;
}

static struct finding merged(enum verdict verdict, enum kind kind, double growth)
{
	CLEARED(traced) struct traced evidence = { 0 };
	struct finding finding;

	offer(&evidence, traced(ROLE_LEAK, 1, 10), 1, true);
	finding_init(&finding);
	finding.verdict = verdict;
	finding.kind = kind;
	finding.growth_bytes_per_second = growth;
	cr_assert_eq(traced_merge(&evidence, &finding), 0);
	cr_assert(finding.verdict == verdict && finding.site_count == 1);
	return finding;
}

Test(evidence, the_growth_of_memory_is_noted_once)
{
	CLEARED(traced) struct traced evidence = { 0 };
	CLEARED(finding) struct finding finding;
	struct finding seen = traced(ROLE_LEAK, 1, 10);

	REMARK(&seen.notes, "memory_grows_too", 2 * RATE);
	offer(&evidence, seen, 1, true);
	finding_init(&finding);
	finding.verdict = VERDICT_LEAK;
	REMARK(&finding.notes, "memory_grows_too", RATE);
	cr_assert_eq(traced_merge(&evidence, &finding), 0);
	cr_expect_eq(finding.notes.count, 1);
}

Test(evidence, better_is_never_replaced_by_worse)
{
	CLEARED(traced) struct traced evidence = { 0 };

	cr_assert(offer(&evidence, traced(ROLE_HINT, 0, 5), 1, false));
	cr_assert(offer(&evidence, traced(ROLE_LEAK, 0.95, 60), 1, true));
	cr_assert(!offer(&evidence, traced(ROLE_BOUNDED, 0, 2), 2, false));
	cr_assert(!offer(&evidence, traced(ROLE_LEAK, 0.4, 600), 2, true));
	cr_assert(!offer(&evidence, traced(ROLE_LEAK, 0.95, 6), 3, false));
	cr_assert(offer(&evidence, traced(ROLE_LEAK, 0.93, 20), 3, true));
}

Test(evidence, a_trace_may_correct_itself_but_not_as_its_target_dies)
{
	CLEARED(traced) struct traced evidence = { 0 };
	struct finding last = traced(ROLE_BOUNDED, 0, 30);

	offer(&evidence, traced(ROLE_LEAK, 1, 10), 1, false);
	last.subject.ended = ENDING_OOM_KILL;
	cr_assert(!offer(&evidence, last, 1, true));
	cr_assert(!offer(&evidence, traced(ROLE_HINT, 0, 12), 1, false));
	cr_assert(offer(&evidence, traced(ROLE_BOUNDED, 0, 30), 1, false));
	cr_assert_eq(traced_explains(&evidence, RATE), 0);
}

Test(evidence, owners_outlive_their_trace)
{
	CLEARED(traced) struct traced evidence = { 0 };
	struct finding scanned = traced(ROLE_LEAK, 1, 10);

	scanned.sites[0].reachability = REACHABILITY_HELD;
	ARRAY_APPEND(scanned.holders, scanned.holder_count)->path = strdup("sessions");
	offer(&evidence, scanned, 1, true);
	cr_assert(offer(&evidence, traced(ROLE_LEAK, 1, 20), 2, true));
	cr_assert_eq(evidence.finding.holder_count, 1);
	cr_assert_eq(evidence.finding.sites[0].reachability, REACHABILITY_HELD);
}

Test(evidence, blames_only_under_a_leak_verdict)
{
	CLEARED(finding) struct finding leak = merged(VERDICT_LEAK, KIND_HEAP, RATE);
	CLEARED(finding) struct finding level = merged(VERDICT_PLATEAU, KIND_HEAP, 0);
	CLEARED(finding) struct finding unsure = merged(VERDICT_UNDECIDED, KIND_HEAP, RATE);

	cr_assert(leak.sites[0].role == ROLE_LEAK && leak.explained == 1);
	cr_assert(leak.kind == KIND_MAPPING && leak.blind_spots.count == 1);
	cr_assert(level.sites[0].role == ROLE_BOUNDED && isnan(level.explained));
	cr_assert_eq(unsure.sites[0].role, ROLE_HINT);
}

Test(evidence, claims_less_of_growth_that_has_sped_up)
{
	CLEARED(finding)
	struct finding finding = merged(VERDICT_LEAK, KIND_COPY_ON_WRITE, 4 * RATE);

	cr_assert_float_eq(finding.explained, 0.25, 0.01);
	cr_assert_eq(finding.kind, KIND_COPY_ON_WRITE);
}

Test(turns, failures_back_off)
{
	struct turns turns = { 0 };
	double last_wait = 0;

	for (int failure = 0; failure < 40; failure++) {
		turn_end(&turns, TURN_FAILED, RATE, MIN_SPAN, 100);
		cr_assert(!turn_is_due(&turns, RATE, true, MIN_SPAN, 101));
		cr_assert(turns.not_before - 100 >= fmin(2 * last_wait, 6 * 3600));
		last_wait = turns.not_before - 100;
	}
	cr_assert(turn_is_due(&turns, RATE, false, MIN_SPAN, 100 + 6 * 3600));
}

Test(turns, an_explained_leak_rests_until_it_changes)
{
	struct turns turns = { 0 };

	turn_end(&turns, TURN_SETTLED, RATE, MIN_SPAN, 0);
	cr_assert(!turn_is_due(&turns, RATE, false, MIN_SPAN, 1000));
	cr_assert(turn_is_due(&turns, 3 * RATE, false, MIN_SPAN, 1000));
	cr_assert(turn_is_due(&turns, RATE, true, MIN_SPAN, 1000));
	cr_assert(turn_is_due(&turns, RATE, false, MIN_SPAN, 3600));
}

Test(turns, the_urgent_and_the_unknown_go_first)
{
	const struct turns fresh = { .waiting_since = 90 }, seen = { 1, .waiting_since = 50 };
	const struct claim urgent = { &fresh, true }, unknown = { &fresh };
	const struct claim worker = { &fresh, false, true }, again = { &seen };

	cr_assert(claim_goes_first(&urgent, &unknown, MIN_SPAN, 100));
	cr_assert(claim_goes_first(&unknown, &worker, MIN_SPAN, 100));
	cr_assert(claim_goes_first(&worker, &again, MIN_SPAN, 100));
	cr_assert(!claim_goes_first(&unknown, &unknown, MIN_SPAN, 100));
}

/* Five leaks that are never explained, and a new suspect ahead of them at every turn. */
Test(turns, none_starves)
{
	struct turns all[6] = { 0 };
	double now = 1;

	for (int round = 0; round < 200; round++) {
		struct turns *next = &all[0];

		all[0] = (struct turns){ .waiting_since = now };
		for (struct turns *other = all + 1; other < all + COUNT(all); other++) {
			other->waiting_since = other->waiting_since ? other->waiting_since : now;
			if (claim_goes_first(&(struct claim){ other }, &(struct claim){ next },
					     MIN_SPAN, now))
				next = other;
		}
		now += turn_length(next, MIN_SPAN);
		turn_end(next, TURN_INTERRUPTED, RATE, MIN_SPAN, now);
	}
	for (size_t i = 1; i < COUNT(all); i++)
		cr_assert_geq(all[i].taken, 20);
}

static struct consent load_consent(void)
{
	return consent_load(open(scratch_folder(), O_RDONLY | O_CLOEXEC));
}

Test(consent, outlasts_a_restart)
{
	CLEARED(consent) struct consent first = load_consent(), second = { 0 }, third = { 0 };
	struct error answer;

	cr_assert(!first.paused);
	cr_assert_eq(consent_bar(&first, 1, "web", "/opt/\xff/server", SIGSEGV), 0);
	cr_assert_eq(consent_bar(&first, 2, "worker [1]", "/usr/bin/python3", SIGILL), 0);
	cr_assert_eq(daemon_request(scratch_folder(), REQUEST_PAUSE, NULL, &answer), 0);
	second = load_consent();
	cr_assert(second.paused);
	cr_assert(consent_barred_name(&second, 1, "web") &&
		  !consent_barred_name(&second, 3, "web"));
	cr_assert_eq(consent_apply(&second, REQUEST_ALLOW, "other", &answer), -ENOENT);
	cr_assert(strstr(answer.text, "worker [1]"), "%s", answer.text);
	cr_assert_eq(consent_apply(&second, REQUEST_ALLOW, "server", &answer), 0);
	cr_assert_eq(consent_apply(&second, REQUEST_RESUME, NULL, &answer), 0);
	third = load_consent();
	cr_assert(!third.paused && !consent_barred_name(&third, 1, "web"));
	cr_assert(consent_barred_name(&third, 2, "worker [1]"));
	cr_assert_eq(consent_apply(&third, REQUEST_ALLOW, "worker [1]", &answer), 0);
}

Test(consent, one_scripts_crash_spares_the_others_of_its_interpreter_until_a_second)
{
	CLEARED(consent) struct consent consent = { 0 };

	/* As version 0.1.0 wrote it. */
	scratch_file("leakd.barred", "{\"0000000000000001\": {\"name\": \"cart.js\"}}");
	consent = load_consent();
	cr_assert(consent_barred_name(&consent, 1, "cart.js"));
	cr_assert(!consent_barred_name(&consent, 1, "search.js"));
	cr_assert_eq(consent_bar(&consent, 1, "mail.js", "/usr/bin/node", SIGSEGV), 0);
	cr_assert(consent_barred_name(&consent, 1, "search.js"));
}

Test(consent, a_damaged_list_allows_nothing_until_it_is_emptied)
{
	CLEARED(consent) struct consent consent = { 0 };

	scratch_file("leakd.barred", "{\"cut");
	consent = load_consent();
	cr_assert_null(consent.barred);
	cr_assert_eq(consent_apply(&consent, REQUEST_RESUME, NULL, NULL), -EUCLEAN);
	scratch_file("leakd.barred", "\n");
	cr_assert_eq(consent_apply(&consent, REQUEST_RESUME, NULL, &(struct error){ "" }), 0);
	cr_assert_not_null(consent.barred);
}

Test(records, a_leak_that_wavers_is_one_episode_in_the_log, .init = cr_redirect_stderr)
{
	static const struct {
		double time;
		enum verdict verdict, logged;
	} steps[] = {
		{ 10, VERDICT_UNDECIDED, VERDICT_UNDECIDED },
		{ 20, VERDICT_LEAK, VERDICT_LEAK },
		{ 30, VERDICT_PLATEAU, VERDICT_LEAK },
		{ 40, VERDICT_LEAK, VERDICT_LEAK },
		{ 30 + MIN_SPAN, VERDICT_STABLE, VERDICT_LEAK },
		{ 40 + MIN_SPAN, VERDICT_PLATEAU, VERDICT_PLATEAU },
	};
	struct records records = { &(struct settings){ .min_span = MIN_SPAN } };
	struct finding surveyed;
	struct record record = { .last = &surveyed };

	finding_init(&surveyed);
	for (size_t i = 0; i < COUNT(steps); i++) {
		records.surveyed_at = steps[i].time;
		surveyed.verdict = steps[i].verdict;
		surveyed.growing = steps[i].verdict == VERDICT_UNDECIDED;
		record_review(&records, &record, CHANGE_VERDICT);
		cr_expect_eq(record.logged, steps[i].logged, "step %zu", i);
	}
}

Test(outlet, refuses_rather_than_waits_and_loses_nothing_that_it_took)
{
	static char bytes[100000];
	struct outlet *outlet;
	size_t taken = 0;
	int ends[2];

	cr_assert(pipe(ends) == 0 && outlet_new(ends[1], &outlet) == 0);
	while (outlet_send(outlet, bytes, sizeof(bytes), sizeof(bytes)) == 0)
		cr_assert_lt(taken += sizeof(bytes), 2 * MIB);
	for (ssize_t got; taken > 0; taken -= (size_t)got)
		cr_assert_gt(got = read(ends[0], bytes, sizeof(bytes)), 0);
	close(ends[0]);
	cr_assert_eq(outlet_send(outlet, "x", 1, SIZE_MAX), 0);
	cr_assert_eq(outlet_close(outlet, 60), -EPIPE);
}
