/* Go's heap profile and goroutines. LEAKD_TEST_GO_TARGETS names a folder built by another Go. */
#include "output/phrase.h"
#include "runtimes.h"

#include <math.h>
#include <string.h>

#define ORDER_RATE (32768.0 * 100)
#define CATALOGUE_BYTES (32768.0 * 1024)

static struct child start(const char *build, const char *habit)
{
	AUTO(free)
	char *program = text_format("%s/go_service_%s",
				    getenv("LEAKD_TEST_GO_TARGETS") ?: TARGET(""), build);

	return child_start_ready(WORDS(program, habit));
}

static const struct site *go_site(const struct finding *finding, const char *function)
{
	for (const struct site *site = finding->sites; site < finding->sites + finding->site_count;
	     site++)
		if (site->source == SOURCE_GO_HEAP && frame_named(site, function))
			return site;
	return NULL;
}

static bool blames(const struct finding *finding, const char *function)
{
	return go_site(finding, function) && go_site(finding, function)->role == ROLE_LEAK;
}

static bool blames_orders(const struct finding *finding)
{
	return blames(finding, "inventory.Remember");
}

Test(go, blames_the_site_that_grows_in_a_stripped_binary)
{
	struct child target = start("stripped", "orders");
	struct finding finding = trace_until(&target, blames_orders, NULL);
	const struct site *site = go_site(&finding, "inventory.Remember");
	const struct frame *own = first_own_frame(site);

	cr_assert(own && own + 2 < site->frames + site->frame_count);
	cr_expect_str_eq(own[0].function, "example.com/service/inventory.fill");
	cr_expect_str_eq(own[1].function, "example.com/service/inventory.Remember");
	cr_expect_str_neq(own[2].function, own[1].function);
	cr_expect(text_ends_with(own->file, "inventory.go") && own[0].line == 9 &&
		  own[1].line == 14);
	cr_expect(site->estimated && site->bytes_per_second_error > 0);
	cr_expect_lt(fabs(site->bytes_per_second - ORDER_RATE), 3 * site->bytes_per_second_error);
	cr_expect_eq(finding.verdict, VERDICT_LEAK);
	for (size_t i = 0; i < finding.site_count; i++)
		cr_expect_neq(finding.sites[i].source, SOURCE_FAULT);
	cr_expect_not(blames(&finding, "main.render") || blames(&finding, "main.loadCatalogue"));
	cr_expect(text_starts_with(finding.runtime, "Go 1."));
	finding_clear(&finding);
}

static bool shows_catalogue(const struct finding *finding)
{
	return go_site(finding, "main.loadCatalogue");
}

Test(go, shows_at_once_what_piled_up_earlier)
{
	struct child target = start("stripped", "steady");
	struct outcome outcome = leakd_run("trace", "-p", target.pid_text.text, "--duration",
					   "500ms", "--format", "json");
	struct report report = last_report(outcome.out);
	const struct site *site;

	cr_assert(report.finding_count == 1 && shows_catalogue(&report.findings[0]));
	site = go_site(&report.findings[0], "main.loadCatalogue");
	cr_expect_eq(site->role, ROLE_HINT);
	cr_expect_lt(fabs((double)site->bytes / CATALOGUE_BYTES - 1), 0.6);
	report_clear(&report);
}

static bool has_cleared_sites(const struct finding *finding)
{
	const struct site *render = go_site(finding, "main.render");

	for (size_t i = 0; i < finding->site_count; i++)
		cr_assert_neq(
			finding->sites[i].role, ROLE_LEAK, "%s",
			phrase_remarks(finding->sites[i].note.items, finding->sites[i].note.count)
				.text);
	return render && render->role == ROLE_BOUNDED && finding->cost.traced_seconds > 18;
}

Test(go, blames_nothing_in_a_steady_program)
{
	struct child target = start("stripped", "steady");
	struct finding finding = trace_until(&target, has_cleared_sites, NULL);

	cr_assert(counter_named(&finding, "goroutines"));
	cr_expect_lt(counter_named(&finding, "goroutines")->value, 1000);
	finding_clear(&finding);
}

static bool blames_goroutines(const struct finding *finding)
{
	return blames(finding, "main.awaitReply");
}

Test(go, finds_where_goroutines_wait_and_were_started_with_sampling_off)
{
	struct child target = start("unprofiled", "strand");
	struct finding finding = trace_until(&target, blames_goroutines, NULL);
	const struct site *site = go_site(&finding, "main.awaitReply");

	cr_expect_eq(site_with(&finding, WORDS("WaitGroup", "main.awaitReply", "main.subscribe")),
		     site);
	cr_expect_str_eq(first_own_frame(site)->function, "main.awaitReply");
	cr_expect(strstr(phrase_remarks(site->note.items, site->note.count).text,
			 "started by main.subscribe"),
		  "%s", phrase_remarks(site->note.items, site->note.count).text);
	cr_expect_gt(site->count, 300);
	cr_expect_float_eq(counter_named(&finding, "goroutines")->per_second, 100, 40);
	cr_expect(texts_mention(&finding.blind_spots, "heap sampling is off"));
	finding_clear(&finding);
}

static bool hints_at_orders(const struct finding *finding)
{
	return finding->verdict == VERDICT_LEAK && site_with(finding, WORDS("inventory.Remember"));
}

Test(go, gives_only_hints_with_sampling_off)
{
	struct child target = start("unprofiled", "orders");
	struct finding finding = trace_until(&target, hints_at_orders, NULL);

	for (size_t i = 0; i < finding.site_count; i++)
		cr_expect_neq(finding.sites[i].role, ROLE_LEAK);
	cr_expect(texts_mention(&finding.blind_spots, "net/http/pprof"));
	finding_clear(&finding);
}

static bool blames_both_sides(const struct finding *finding)
{
	const struct site *native = site_with(finding, WORDS("lose_in_c"));

	return blames_orders(finding) && native && native->role == ROLE_LEAK;
}

Test(go, a_cgo_program_gets_both_views)
{
	struct child target = start("cgo", "both");
	struct finding finding = trace_until(&target, blames_both_sides, NULL);

	cr_expect_eq(site_with(&finding, WORDS("lose_in_c"))->source, SOURCE_MALLOC);
	finding_clear(&finding);
}
