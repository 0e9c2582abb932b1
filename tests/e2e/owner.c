/* Native scans of real processes. */
#include "output/phrase.h"
#include "output/words/words.h"
#include "owner_scene.h"

#include <signal.h>

#define OWNERS (TARGET("owners"))
#define JEMALLOC "LD_PRELOAD=libjemalloc.so.2"

/* `text` is part of the root if the blocks are held, and a blind spot's code if that is unknown. */
static void expect_native(const char *const *words, bool sparse, enum reachability reachability,
			  const char *text)
{
	SCENE scene = { 0 };
	const struct trace_evidence *evidence;
	const struct site_evidence *site;
	AUTO(free) char *held_by = NULL;

	start_native(&scene, words, sparse, NULL);
	evidence = find(&scene);
	site = evidence->sites;
	held_by = remarks_words(site->held_by.items, site->held_by.count);
	cr_expect_eq(site->reachability, reachability, "%s %s: %d, by %s. %s", words[1], words[2],
		     site->reachability, held_by,
		     evidence->blind_spots.count ? evidence->blind_spots.items[0].code : "");
	cr_assert_eq(site->holding_count, reachability == REACHABILITY_HELD, "%s", words[1]);
	if (site->reachability == REACHABILITY_HELD && text)
		cr_expect(strstr(held_by, text) && text_starts_with(held_by, site->holdings->path),
			  "%s %s: %s", words[1], words[2], held_by);
	else if (text)
		cr_expect(remarks_find(&evidence->blind_spots, text), "%s %s", words[1], words[2]);
	else
		cr_expect_eq(evidence->blind_spots.count, 0);
}

static void expect_everywhere(const char *way, enum reachability reachability, const char *text)
{
	expect_native(WORDS(OWNERS, way), false, reachability, text);
	expect_native(WORDS(OWNERS, way, "thread"), true, reachability, text);
}

Test(native, dropped_blocks_are_lost)
{
	expect_everywhere("drop", REACHABILITY_LOST, NULL);
	expect_native(WORDS(OWNERS, "huge"), false, REACHABILITY_LOST, NULL);
}

Test(native, structures_that_point_only_to_each_other_are_lost)
{
	expect_everywhere("cycles", REACHABILITY_LOST, NULL);
}

Test(native, freed_chunks_and_dead_stack_hold_nothing)
{
	expect_everywhere("stale", REACHABILITY_LOST, NULL);
	expect_everywhere("cached", REACHABILITY_LOST, NULL);
}

Test(native, a_stack_with_no_mapping_for_its_guard_is_known)
{
	expect_native(WORDS(OWNERS, "unguarded", "thread"), false, REACHABILITY_LOST, NULL);
}

Test(native, stale_pointers_to_chunk_headers_hold_nothing)
{
	expect_everywhere("old-links", REACHABILITY_LOST, NULL);
}

Test(native, globals_hold_through_blocks_that_the_ledger_never_saw)
{
	expect_everywhere("list", REACHABILITY_HELD, "open_items");
	expect_everywhere("table", REACHABILITY_HELD, "item_table");
	expect_everywhere("inner", REACHABILITY_HELD, "inner_links");
}

Test(native, threads_hold)
{
	expect_everywhere("storage", REACHABILITY_HELD, "the local storage of thread");
	expect_everywhere("stack", REACHABILITY_HELD, "the stack of thread");
}

Test(native, unknown_memory_lowers_the_claim)
{
	expect_everywhere("pool", REACHABILITY_HELD, "pool (probably");
	expect_everywhere("hidden-pool", REACHABILITY_UNKNOWN, "held_by_unknown_memory");
}

Test(native, freed_blocks_are_not_lost)
{
	expect_native(WORDS(OWNERS, "freed"), false, REACHABILITY_UNKNOWN, NULL);
}

Test(native, another_allocator)
{
	expect_native(WORDS("env", JEMALLOC, OWNERS, "cycles"), false, REACHABILITY_LOST, NULL);
	expect_native(WORDS("env", JEMALLOC, OWNERS, "list"), true, REACHABILITY_HELD,
		      "open_items");
}

Test(native, garbage_in_the_heap_is_passed_over)
{
	expect_native(WORDS(OWNERS, "corrupt"), false, REACHABILITY_HELD, "open_items");
}

static bool refuse(void *context)
{
	(void)context;
	return false;
}

Test(native, a_scan_that_is_stopped_calls_nothing_lost)
{
	SCENE scene = { 0 };

	start_native(&scene, WORDS(OWNERS, "drop"), false, refuse);
	cr_expect_eq(find(&scene)->sites->reachability, REACHABILITY_UNKNOWN);
	cr_expect(remarks_find(&scene.evidence.blind_spots, "scan_cut_short"));
}

Test(native, a_target_that_has_ended_is_a_blind_spot)
{
	SCENE scene = { 0 };

	start_native(&scene, WORDS(OWNERS, "drop"), false, NULL);
	kill(scene.child.pid, SIGKILL);
	child_finish(&scene.child);
	cr_expect(remarks_find(&find(&scene)->blind_spots, "ended_before_scan"));
}

Test(native, a_scan_neither_brings_pages_in_nor_unshares_them)
{
	SCENE scene = { 0 };
	uint64_t resident, private;
	pid_t pid;

	start_native(&scene, WORDS(OWNERS, "forked"), false, NULL);
	pid = scene.child.pid;
	resident = kilobytes(pid, "Rss:");
	private = kilobytes(pid, "Private_Dirty:");
	cr_expect_eq(find(&scene)->sites->reachability, REACHABILITY_LOST);
	cr_expect_lt(kilobytes(pid, "Rss:"), resident + 256);
	cr_expect_lt(kilobytes(pid, "Private_Dirty:"), private + 256);
}

Test(native, a_list_that_only_a_register_holds_is_not_lost)
{
	expect_native(WORDS(OWNERS, "register"), false, REACHABILITY_UNKNOWN, "held_by_register");
}

Test(native, a_list_that_grows_during_the_scan_is_held)
{
	expect_native(WORDS(OWNERS, "running"), false, REACHABILITY_HELD, "open_items");
}

Test(traced, a_trace_tells_lost_from_held)
{
	struct child target = child_start_ready(WORDS(OWNERS, "running"));
	struct outcome outcome = leakd_run("trace", "-p", target.pid_text.text, "--owners",
					   "--duration", "14s", "--format", "json");
	const struct finding *finding = last_report(outcome.out).findings;
	const struct site *lost = site_with(finding, WORDS("lose_one")),
			  *held = site_with(finding, WORDS("keep_one"));

	cr_assert(lost && held && finding->holder_count, "%s", outcome.out);
	cr_expect_eq(lost->reachability, REACHABILITY_LOST, "%s", outcome.out);
	cr_expect_eq(held->reachability, REACHABILITY_HELD, "%s", outcome.out);
	cr_expect_str_eq(finding->holders->path, "open_items");
	cr_expect(child_is_alive(&target));
}
