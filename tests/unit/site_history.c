/* Go's sites across investigations, each of which is too short to see them grow. */
#include "judge/traced.h"
#include "support.h"

#include <string.h>

#define GROWTH 8000.0
#define BLOCK 1024

static struct traced best;

static void tear_down(void)
{
	traced_clear(&best);
}

TestSuite(site_history, .fini = tear_down);

static void add_site(struct finding *finding, enum source source, const char *function,
		     double mebibytes, double freed_mebibytes)
{
	struct site *site = ARRAY_APPEND(finding->sites, finding->site_count);
	struct frame *frame = ARRAY_APPEND(site->frames, site->frame_count);

	*frame = (struct frame){ strdup(function), .own = true };
	site->source = source;
	site->role = source == SOURCE_FAULT ? ROLE_HINT : ROLE_BOUNDED;
	site->estimated = true;
	site->bytes = (uint64_t)(mebibytes * MIB);
	site->count = site->bytes / BLOCK;
	site->frees = (uint64_t)(freed_mebibytes * MIB / BLOCK);
}

/* Each is longer than the last, and has a hint at pages. With no size, the profile was not read. */
static const struct site *investigate(int minute, double mebibytes, double freed_mebibytes)
{
	CLEARED(finding) struct finding finding;

	finding_init(&finding);
	finding.time = 1e9 + 60 * minute;
	finding.cost.traced_seconds = 30 + minute;
	add_site(&finding, SOURCE_FAULT, "runtime.memclr", 3, 0);
	if (mebibytes > 0) {
		add_site(&finding, SOURCE_GO_HEAP, "main.load", 40, 0);
		add_site(&finding, SOURCE_GO_HEAP, "main.evaluate", mebibytes, freed_mebibytes);
	}
	traced_offer(&best, &finding, (uint64_t)minute + 1, true, GROWTH);
	return best.finding.sites;
}

Test(site_history, a_site_that_grew_between_two_reports_is_blamed)
{
	const struct site *site;

	cr_expect_eq(investigate(0, 5, 0)->source, SOURCE_FAULT);
	site = investigate(10, 9.5, 0);
	cr_assert_str_eq(site->frames->function, "main.evaluate");
	cr_expect_eq(site->role, ROLE_LEAK);
	cr_expect_float_eq(site->bytes_per_second, 4.5 * MIB / 600, 1);
	cr_expect_gt(traced_explains(&best, GROWTH), 0.9);
	cr_assert_eq(best.finding.site_count, 2);
	cr_expect_eq(site[1].role, ROLE_BOUNDED);
	cr_expect_eq(investigate(12, 9.5, 0)->role, ROLE_LEAK);
	cr_expect_eq(investigate(14, 0, 0)->role, ROLE_LEAK);
}

Test(site_history, a_site_that_turns_over_is_first_a_hint_which_pages_do_not_displace)
{
	const struct site *site;

	investigate(0, 5, 100);
	site = investigate(10, 9.5, 200);
	cr_expect(site->source == SOURCE_GO_HEAP && site->role == ROLE_HINT);
	cr_expect_eq(investigate(15, 0, 0)->source, SOURCE_GO_HEAP);
	cr_expect_eq(investigate(20, 14, 300)->role, ROLE_LEAK);
}

Test(site_history, the_noise_of_samples_is_not_growth)
{
	static const double sizes[] = { 20, 23, 18, 24, 21, 25, 19 };

	for (int i = 0; i < (int)COUNT(sizes); i++)
		cr_expect_eq(investigate(10 * i, sizes[i], 100 * i)->source, SOURCE_FAULT);
}
