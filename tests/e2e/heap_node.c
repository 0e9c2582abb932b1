/* Node's heap and frames, as tests/targets/node_heap.js and node_frames.js make them.
 * LEAKD_TEST_NODE names another Node. */
#include "heap/census.h"
#include "heaps.h"
#include "lang/runtime.h"
#include "model/holders.h"
#include "runtimes.h"

#include <string.h>

#define EACH 2000 /* objects in each holder */

static const char *node(void)
{
	return installed_program("LEAKD_TEST_NODE", "/usr/bin/node");
}

static struct child start_heap(const char *mode, const char *flag)
{
	return child_start_ready(WORDS(node(), flag, "tests/targets/node_heap.js", mode));
}

static double printed_live_bytes(const struct child *target)
{
	AUTO(free) char *printed = NULL;
	uint64_t live;

	cr_assert(file_read(&printed, KIB, "/proc/self/fd/%d", target->out) == 0);
	cr_assert(text_field(printed, "live ", &live) == 0);
	return (double)live;
}

static uint64_t count_of(const struct census *census, const char *type)
{
	for (size_t i = 0; i < census->type_count; i++)
		if (strcmp(census->types[i].name, type) == 0)
			return census->types[i].count;
	return 0;
}

/* An object that moves during a census may be counted twice. */
static bool is_about_each(uint64_t count)
{
	return count >= EACH && count <= EACH + EACH / 20;
}

/* V8 collects when it likes, so this asks until a census has all of `type`. */
static struct report take_census(const struct child *target, const char *type)
{
	struct report report = { 0 };
	uint64_t deadline = wait_deadline(), count = 0;

	while (!is_about_each(count)) {
		struct outcome heap =
			leakd_run("heap", "-p", target->pid_text.text, "--format", "json");

		cr_assert(clock_now() < deadline, "%lu of %s. %s", count, type, heap.err);
		cr_assert_null(strstr(heap.out, "hunter"), "the target's data was printed");
		if (heap.status != 0)
			continue;
		report_clear(&report);
		report = last_report(heap.out);
		count = count_of(&report.findings[0].heap, type);
	}
	return report;
}

static void expect_path(const struct census *census, const char *type, const char *start)
{
	const struct branch *largest = NULL;
	AUTO(free) char *path = NULL;

	for (const struct branch *branch = census->tree;
	     branch < census->tree + census->branch_count; branch++)
		if (branch->type && strcmp(branch->type, type) == 0 &&
		    (!largest || branch->count > largest->count))
			largest = branch;
	cr_assert(largest, "nothing holds %s", type);
	path = branch_path(census, largest);
	cr_expect(text_starts_with(path, start), "%s is held by %s, not %s", type, path, start);
	cr_expect(is_about_each(count_of(census, type)), "%lu of %s", count_of(census, type), type);
}

Test(node_heap, each_kind_of_holder_is_named)
{
	static const char *const holders[][2] = {
		{ "InMap", "sessions[…]" },
		{ "InSet", "members[…]" },
		{ "InField", "audit.entries[…]" },
		{ "InSettings", "app.locals.history[…]" },
		{ "InPrivate", "vault.#contents[…]" },
		{ "InListener", "bus._events[…][…].item" },
		{ "InTimer", "timerList" },
		{ "InPromise", "never[…].item" },
		{ "InClosure", "cache[…]" },
		{ "InAsync", "suspended pump()[…]" },
		{ "InGlobal", "globalThis.registry[…]" },
		{ "InWeakMap", "keys[…][…]" },
		{ "InDictionary", "byToken[…]" },
		{ "InParsed", "parsed[…][…]" },
		{ "InPlugin", "plugins[…]" },
		{ "Revision", "editor.latest" },
	};
	struct child target = start_heap("still", "--expose-gc");
	CLEARED(report) struct report report = take_census(&target, "InMap");
	const struct finding *finding = &report.findings[0];
	double live = printed_live_bytes(&target);

	for (size_t i = 0; i < COUNT(holders); i++)
		expect_path(&finding->heap, holders[i][0], holders[i][1]);
	cr_expect_str_eq(finding->holders[0].path, "uploads");
	cr_expect_str_eq(finding->holders[0].place, "node_heap.js");
	cr_expect_geq(finding->holders[0].bytes, 100 * 100000);
	cr_expect_float_eq((double)(finding->heap.live_bytes - finding->heap.outside_bytes), live,
			   0.05 * live);
}

Test(node_heap, a_local_holds_and_weak_references_do_not)
{
	struct child target = start_heap("blocked", "--max-old-space-size=300");
	CLEARED(report) struct report report = take_census(&target, "InLocal");
	const struct census *census = &report.findings[0].heap;

	expect_path(census, "InLocal", "a local of waitForever()");
	cr_expect_geq(count_of(census, "WeakRef"), EACH);
	cr_expect_lt(count_of(census, "OnlyWeak"), 10); /* a stale word on the stack may hold one */
	cr_expect_eq(census->limit_bytes, 300 * MIB);
}

Test(node_heap, a_worker_is_counted)
{
	struct child target = start_heap("worker", "--no-warnings");
	CLEARED(report) struct report report = take_census(&target, "InWorker");

	expect_path(&report.findings[0].heap, "InWorker", "jobs[…]");
}

Test(node_heap, a_chain_is_found_behind_a_head_that_moves)
{
	struct child target = start_heap("busy", "--max-semi-space-size=1");
	CLEARED(report) struct report report = take_census(&target, "Revision");

	expect_path(&report.findings[0].heap, "Revision", "editor.latest");
}

Test(node_heap, damage_is_survived)
{
	struct child target = start_heap("still", "--expose-gc");

	expect_survives_damage(&target, 10);
}

struct opened {
	struct modules *modules;
	struct image *image;
	struct runtime *runtime;
	struct heap_reader *reader;
};

static struct opened open_heap(const struct child *target)
{
	struct opened opened = { 0 };
	const char *name;

	cr_assert(modules_new(&opened.modules) == 0 &&
		  image_new(opened.modules, target->pid, &opened.image) == 0 &&
		  runtime_new(opened.modules, opened.image, target->pid, &opened.runtime) == 0 &&
		  runtime_open_heap(opened.runtime, &opened.reader, &name, NULL) == 0);
	return opened;
}

static void opened_clear(struct opened *opened)
{
	heap_reader_close(opened->reader);
	runtime_free(opened->runtime);
	image_free(opened->image);
	modules_free(opened->modules);
}

struct interrupter {
	struct heap_methods methods;
	const struct heap_methods *real;
	const struct child *target;
};

static int end_callback_first(struct heap_reader *reader, struct heap_walk *walk)
{
	const struct interrupter *interrupter = (const struct interrupter *)reader->methods;

	scratch_file("release", "");
	WAIT_FOR(child_printed(interrupter->target->out, "resting"));
	return interrupter->real->more_roots(reader, walk);
}

Test(node_heap, variables_are_found_behind_a_timer_that_ran_during_the_walk)
{
	AUTO(free) char *release = text_format("%s/release", scratch_folder());
	struct child target = child_start_ready(
		WORDS(node(), "--expose-gc", "tests/targets/node_timer.js", release));
	CLEARED(opened) struct opened opened = open_heap(&target);
	struct interrupter interrupter = { *opened.reader->methods, opened.reader->methods,
					   &target };
	CLEARED(census) struct census census = { 0 };

	interrupter.methods.more_roots = end_callback_first;
	opened.reader->methods = &interrupter.methods;
	WAIT_FOR(census_take(opened.reader, &(struct census_options){ 0 }, &census, NULL) == 0);
	opened.reader->methods = interrupter.real;
	expect_path(&census, "InScript", "kept[…]");
}

Test(node_heap, signals_need_no_walk)
{
	struct child target = start_heap("still", "--expose-gc");
	CLEARED(opened) struct opened opened = open_heap(&target);
	struct heap_reader *reader = opened.reader;
	struct heap_signals signals = { 0 };
	double live = printed_live_bytes(&target);

	cr_assert_eq(reader->methods->signals(reader, &signals), 0);
	cr_expect_float_eq((double)signals.pools[HEAP_POOL_OBJECTS].live_bytes, live, 0.1 * live);
	cr_expect_gt((double)signals.pools[HEAP_POOL_OBJECTS].limit_bytes, live);
	cr_expect_geq(signals.full_collections, 2);
	cr_expect_geq(signals.collections, signals.full_collections);
}

Test(node_heap, an_unknown_version_is_refused)
{
	struct child target = child_start_ready(WORDS(TARGET("future_v8")));
	struct outcome heap = leakd_run("heap", "-p", target.pid_text.text);

	cr_expect_eq(heap.status, 1);
	cr_expect_str_empty(heap.out);
	cr_expect(strstr(heap.err, "V8 99.1 is not known"), "%s", heap.err);
}

static const struct site *uploads_of(const struct finding *finding)
{
	const struct site *site = site_with(finding, WORDS("keepUpload", "readBody", "onRequest"));

	return site && site->source == SOURCE_MALLOC && site->smallest >= 20000 ? site : NULL;
}

static bool has_uploads(const struct finding *finding)
{
	return uploads_of(finding) != NULL;
}

static void expect_lines(const char *tier)
{
	struct child target =
		child_start_ready(WORDS(node(), "tests/targets/node_frames.js", tier));
	CLEARED(finding) struct finding finding = trace_until(&target, has_uploads, NULL);
	const struct site *site = uploads_of(&finding);
	const struct frame *frame = first_own_frame(site);

	cr_assert(frame && frame + 2 < site->frames + site->frame_count);
	cr_expect_str_eq(frame->function, "keepUpload");
	cr_expect(text_ends_with(frame->file, "/node_frames.js"), "%s", frame->file);
	cr_expect_eq(frame[0].line, 10);
	cr_expect_eq(frame[1].line, 15);
	cr_expect_eq(frame[2].line, 20);
	cr_expect_null(frame_named(site, "Builtins_"));
	for (size_t i = 0; i < finding.site_count; i++)
		cr_expect(finding.sites[i].role == ROLE_LEAK ||
			  !frame_named(&finding.sites[i], "v8::internal::MemoryChunk"));
}

Test(node_frames, interpreted)
{
	expect_lines("interpreted");
}

Test(node_frames, baseline)
{
	expect_lines("baseline");
}

Test(node_frames, optimised)
{
	expect_lines("optimised");
}
