/* The probes that are planned for real processes. Nothing is attached. */
#include "tracer/uprobe/plan.h"
#include "output/phrase.h"
#include "support.h"

#include <string.h>

#define PRELOADED(library, ...) WORDS("env", ("LD_PRELOAD=" library), __VA_ARGS__)

static struct {
	struct modules *modules;
	struct image *image;
	struct plan plan;
} made;

static void clear(void)
{
	plan_clear(&made.plan);
	image_free(TAKE(made.image));
	modules_free(TAKE(made.modules));
}

TestSuite(plan, .fini = clear);

static const struct plan *plan_for(const char *const *words, struct plan_options options)
{
	const struct plan *plan = &made.plan;

	clear();
	options.pid = child_start_ready(words).pid;
	cr_assert_eq(modules_new(&made.modules), 0);
	cr_assert_eq(image_new(made.modules, options.pid, &made.image), 0);
	cr_assert_eq(plan_make(made.image, &options, &made.plan), 0);
	for (size_t i = 0; i < plan->count; i++)
		for (size_t j = 0; j < i; j++)
			cr_assert_neq(plan->uprobes[i].address, plan->uprobes[j].address);
	return plan;
}

#define PLAN(words, ...) plan_for(words, (struct plan_options){ __VA_ARGS__ })

static const struct uprobe *entry(const struct plan *plan, const char *function)
{
	for (size_t i = 0; i < plan->count; i++)
		if (strcmp(plan->uprobes[i].function, function) == 0 &&
		    plan->uprobes[i].point.action != POINT_RETURN)
			return &plan->uprobes[i];
	return NULL;
}

static void expect_only(const struct plan *plan, const char *allocator)
{
	cr_assert_eq(plan->allocators.count, 1, "%zu allocators beside %s", plan->allocators.count,
		     allocator);
	cr_expect_str_eq(plan->allocators.items[0], allocator);
	cr_expect_eq(plan->layout, strcmp(allocator, "glibc") ? HEAP_OPAQUE : HEAP_GLIBC);
	cr_expect_eq(plan->blind_spots.count, 0, "%s", allocator);
	cr_assert(entry(plan, "malloc") && entry(plan, "free"), "%s", allocator);
	cr_expect_not(entry(plan, "free")->return_probe);
#ifdef __x86_64__
	cr_expect(entry(plan, "malloc")->emulated && entry(plan, "free")->emulated);
#endif
}

Test(plan, finds_the_c_library_shared_or_static)
{
	expect_only(PLAN(WORDS(TARGET("families"), "simple")), "glibc");
	cr_expect(entry(&made.plan, "_dl_debug_state"));
	expect_only(PLAN(WORDS(TARGET("families-static"), "simple")), "glibc");
	cr_expect_not(entry(&made.plan, "_dl_debug_state"));
	expect_only(PLAN(WORDS(TARGET("families-musl"), "simple")), "musl");
	cr_expect(entry(&made.plan, "_dl_debug_state"));
	expect_only(PLAN(WORDS(TARGET("families-musl-static"), "simple")), "musl");
}

Test(plan, leaves_alone_a_c_library_that_is_interposed)
{
	const char *target = TARGET("families");

	expect_only(PLAN(PRELOADED("libjemalloc.so.2", target, "simple")), "jemalloc");
	expect_only(PLAN(PRELOADED("libtcmalloc_minimal.so.4", target, "simple")), "tcmalloc");
	expect_only(PLAN(PRELOADED("libmimalloc.so.2", target, "simple")), "mimalloc");
	expect_only(PLAN(WORDS(TARGET("families-jemalloc"), "simple")), "jemalloc");
}

Test(plan, keeps_the_c_library_beside_a_prefixed_allocator)
{
	const struct plan *plan = PLAN(WORDS(TARGET("families-prefixed"), "extended"));

	cr_expect(entry(plan, "malloc") && entry(plan, "_rjem_malloc") &&
		  entry(plan, "_rjem_sdallocx"));
	cr_expect_eq(plan->layout, HEAP_OPAQUE);
}

Test(plan, probes_a_rare_function_only_where_it_is_imported)
{
	cr_expect(entry(PLAN(WORDS(TARGET("families"), "simple")), "valloc"));
	cr_expect_not(entry(PLAN(WORDS(TARGET("families-operators"))), "valloc"));
	cr_expect_not(entry(&made.plan, "_Znwm"), "libstdc++'s only calls malloc");
}

Test(plan, puts_no_return_probe_on_what_can_throw)
{
	const struct plan *plan = PLAN(PRELOADED("libjemalloc.so.2", TARGET("families-operators")));

	cr_assert(entry(plan, "_Znwm"));
	for (size_t i = 0; i < plan->count; i++)
		cr_expect_not(text_starts_with(plan->uprobes[i].function, "_Z") &&
			      plan->uprobes[i].return_probe);
}

Test(plan, can_do_without_return_probes)
{
	const struct plan *plan =
		PLAN(WORDS(TARGET("families"), "simple"), .no_return_probes = true);

	expect_only(plan, "glibc");
	for (size_t i = 0; i < plan->count; i++)
		cr_expect_not(plan->uprobes[i].return_probe);
}

Test(plan, admits_to_finding_no_allocator)
{
	const struct plan *plan = PLAN(WORDS(TARGET("families-stripped"), "simple"));

	cr_assert(plan->count == 0 && plan->blind_spots.count == 1);
	cr_expect(strstr(phrase_remarks(&plan->blind_spots.items[0], 1).text, "no allocator"));
}

Test(plan, takes_both_halves_of_a_custom_allocator_or_neither)
{
	const struct custom_allocator whole = { "pool_take", "pool_give", 1, 1 };
	const struct custom_allocator half = { "pool_take", "pool_gift", 1, 1 };
	const char *const *words = WORDS(TARGET("families"), "pooled");
	const struct plan *plan = PLAN(words, .customs = &whole, .custom_count = 1);

	cr_assert(entry(plan, "pool_take") && entry(plan, "pool_give"));
	cr_expect_not(entry(plan, "pool_take")->return_probe, "what it calls might throw");
	plan = PLAN(words, .customs = &half, .custom_count = 1);
	cr_expect_not(entry(plan, "pool_take"));
	cr_assert_eq(plan->blind_spots.count, 1);
	cr_expect(strstr(phrase_remarks(&plan->blind_spots.items[0], 1).text, "pool_gift"));
}

Test(plan, sees_an_allocator_that_is_inlined_into_its_wrappers)
{
	const struct plan *plan = PLAN(WORDS(TARGET("inliner")));
	struct module_symbol part;

	cr_assert(entry(plan, "je_malloc_with_usize") && entry(plan, "je_free_with_usize") &&
		  entry(plan, "zmalloc") && entry(plan, "zfree"));
	cr_assert_eq(
		module_symbol_at(
			image_executable(made.image),
			entry(plan, "zfree")->address -
				image_mapping_at(made.image, entry(plan, "zfree")->address)->bias,
			&part),
		0);
	cr_expect_str_eq(part.name, "zfree.part.0");
	cr_assert_eq(plan->blind_spots.count, 1);
	cr_expect_str_eq(plan->blind_spots.items[0].code, "free_inlined");
	cr_expect_str_eq(plan->blind_spots.items[0].arguments[0].text, "expire_entry");
}

Test(plan, leaves_wrappers_alone_if_their_frees_cannot_be_found)
{
	cr_expect_not(entry(PLAN(WORDS(TARGET("inliner-stripped"))), "zmalloc"));
}

Test(plan, passes_over_the_mimalloc_that_cpython_keeps_to_itself)
{
	expect_only(PLAN(WORDS(TARGET("embedder"))), "glibc");
	cr_expect_not(entry(&made.plan, "mi_free"));
}
