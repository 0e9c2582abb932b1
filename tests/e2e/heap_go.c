/* Go's heap, as tests/targets/go_holders makes it. LEAKD_TEST_GO_TARGETS names a folder built by
 * another Go. */
#include "heap/census.h"
#include "heaps.h"
#include "lang/runtime.h"
#include "model/holders.h"
#include "runtimes.h"

#include <signal.h>
#include <string.h>

#define EACH 2000 /* objects in each holder */
#define EACH_BYTES (EACH * 256)

struct go_target {
	struct child child;
	double live_bytes; /* by the runtime */
	uint64_t collections;
};

static struct go_target start(const char *build, const char *habit)
{
	AUTO(free)
	char *program = text_format("%s/go_holders_%s",
				    getenv("LEAKD_TEST_GO_TARGETS") ?: TARGET(""), build);
	struct go_target target = { child_start_ready(WORDS(program, habit)) };
	char line[128] = "", *rest;

	cr_assert_gt(pread(target.child.out, line, sizeof(line) - 1, 0), 0);
	target.live_bytes = strtod(line, &rest);
	target.collections = strtoull(rest, NULL, 10);
	cr_assert(target.live_bytes > EACH_BYTES && target.collections > 0, "%s", line);
	return target;
}

static void expect_live_bytes(const struct go_target *target, const struct finding *finding)
{
	expect_sound_census(finding);
	cr_expect_float_eq((double)(finding->heap.live_bytes - finding->heap.outside_bytes),
			   target->live_bytes, target->live_bytes / 50);
}

static const struct branch *branch_at(const struct census *census, const char *path)
{
	const struct branch *largest = NULL;

	for (const struct branch *branch = census->tree;
	     branch < census->tree + census->branch_count; branch++) {
		AUTO(free) char *found = branch_path(census, branch);

		if (strcmp(found, path) == 0 && (!largest || branch->bytes > largest->bytes))
			largest = branch;
	}
	cr_assert_not_null(largest, "nothing is held by %s", path);
	return largest;
}

Test(go_heap, names_holders_as_the_source_does)
{
	static const char *const holders[][2] = {
		{ "main.server.blocked[…].item", "main.InMap" },
		{ "main.server.small[…][…]", "main.InSmallMap" },
		{ "main.server.sink.entries[…]", "main.InInterface" },
		{ "main.server.anything[…][…]", "main.InAny" },
		{ "main.server.pending[…]", "main.InChannel" },
		{ "main.server.queue[…]", "main.InQueue" },
		{ "main.server.recent[…]", "main.InArray" },
		{ "main.server.current[…][…]", "main.InAtomic" },
		{ "main.server.context.val[…][…]", "main.InContext" },
		{ "main.server.latest", "main.Link" },
		{ "main.server.shared" },
		{ "main.server.raw" },
		{ "main.server.callback" },
		{ "pending timers" },
		{ "goroutine main.collect: retries[…]", "main.InLocal" },
	};
	struct go_target target = start("debug", "quiet");
	struct finding finding = heap_finding(&target.child);
	const struct census *heap = &finding.heap;

	expect_live_bytes(&target, &finding);
	for (size_t i = 0; i < COUNT(holders); i++) {
		uint64_t bytes = 0;

		if (holders[i][1]) {
			cr_expect_str_eq(branch_at(heap, holders[i][0])->type, holders[i][1]);
			cr_expect_float_eq((double)type_named(&finding, holders[i][1])->count, EACH,
					   EACH / 100.0, "%s", holders[i][1]);
		}
		for (size_t j = 0; j < heap->branch_count; j++) {
			AUTO(free) char *path = branch_path(heap, &heap->tree[j]);

			if (text_starts_with(path, holders[i][0]))
				bytes = MAX(bytes, heap->tree[j].bytes);
		}
		cr_expect_geq(bytes, EACH_BYTES * 9 / 10, "%s", holders[i][0]);
	}
	cr_expect_null(type_named(&finding, "main.InDead"));
	cr_expect_geq(branch_at(heap, "goroutine main.waitForever")->count, EACH / 10);
	cr_expect_str_eq(branch_at(heap, "main.server.latest")->made_by ?: "", "main.fill");
	cr_expect_null(
		strstr(leakd_run("heap", "-p", target.child.pid_text.text, "--format", "json").out,
		       "hunter"));
}

Test(go_heap, finds_the_locals_of_a_goroutine_that_runs)
{
	struct go_target target = start("debug", "busy");
	struct finding finding;

	/* It holds its slice in a register at times. */
	WAIT_FOR((finding = heap_finding(&target.child), type_named(&finding, "main.InBusy")));
	cr_expect_geq(branch_at(&finding.heap, "goroutine main.spin: working")->bytes, EACH_BYTES);
}

Test(go_heap, a_stripped_program_gives_sizes_roots_and_goroutines)
{
	struct go_target target = start("stripped", "quiet");
	struct finding finding = heap_finding(&target.child);

	expect_live_bytes(&target, &finding);
	cr_expect_geq(type_named(&finding, "block of 256 B")->count, 14 * EACH);
	cr_expect(text_starts_with(finding.holders[0].path, "global at 0x"));
	cr_expect_geq(branch_at(&finding.heap, "goroutine main.collect")->bytes, EACH_BYTES);
	cr_expect_geq(branch_at(&finding.heap, "goroutine main.waitForever")->count, EACH / 10);
}

Test(go_heap, a_stripped_program_gives_the_collectors_figures)
{
	AUTO(modules_free) struct modules *modules = NULL;
	AUTO(image_free) struct image *image = NULL;
	AUTO(runtime_free) struct runtime *runtime = NULL;
	AUTO(heap_reader_close) struct heap_reader *reader = NULL;
	struct heap_signals signals = { 0 };
	const struct heap_level *level = &signals.pools[HEAP_POOL_OBJECTS];
	struct go_target target;
	const char *name;

	setenv("GOMEMLIMIT", "300MiB", 1);
	target = start("stripped", "quiet");
	cr_assert(modules_new(&modules) == 0 && image_new(modules, target.child.pid, &image) == 0 &&
		  image_refresh(image) >= 0 &&
		  runtime_new(modules, image, target.child.pid, &runtime) == 0);
	cr_assert_eq(runtime_open_heap(runtime, &reader, &name, NULL), 0);
	cr_assert_eq(reader->methods->signals(reader, &signals), 0);
	cr_expect_float_eq((double)level->live_bytes, target.live_bytes, target.live_bytes / 50);
	cr_expect(level->used_bytes >= level->live_bytes &&
		  level->used_bytes < 2 * level->live_bytes);
	cr_expect_eq(level->limit_bytes, 300 * MIB);
	/* It also collects every two minutes. */
	cr_expect_leq(signals.collections - target.collections, 1);
}

Test(go_heap, needs_no_collection)
{
	AUTO(free)
	char *program =
		text_format("%s/go_holders_debug", getenv("LEAKD_TEST_GO_TARGETS") ?: TARGET(""));
	struct child target;
	struct finding finding;

	setenv("GOGC", "off", 1);
	target = child_start_ready(WORDS(program, "uncollected"));
	finding = heap_finding(&target);
	cr_expect_eq(branch_at(&finding.heap, "main.server.pending[…]")->count, EACH);
	cr_expect_null(type_named(&finding, "main.InDead"));
	cr_expect_eq(finding.heap.limit_bytes, 0);
}

/* The reader's own methods, with a visit() that has the target change at one point of the walk. */
struct meddler {
	struct heap_methods methods;
	const struct heap_methods *real;
	const struct child *target;
	int signal; /* until it is sent */
};

static int visit_and_meddle(struct heap_reader *reader, struct heap_walk *walk,
			    struct heap_object *object)
{
	struct meddler *meddler = (struct meddler *)reader->methods;
	int result = meddler->real->visit(reader, walk, object);
	struct heap_name name = { 0 };

	if (result == 0 && meddler->signal)
		meddler->real->describe_type(reader, object->type, &name);
	if (strcmp(name.text, "main.Gate") == 0) {
		cr_assert_eq(kill(meddler->target->pid, TAKE_AND_SET(meddler->signal, 0)), 0);
		WAIT_FOR(child_printed(meddler->target->out, "changed"));
	}
	return result;
}

static struct census census_during_change(int signal)
{
	AUTO(modules_free) struct modules *modules = NULL;
	AUTO(image_free) struct image *image = NULL;
	AUTO(runtime_free) struct runtime *runtime = NULL;
	AUTO(heap_reader_close) struct heap_reader *reader = NULL;
	struct go_target target = start("debug", "changing");
	struct meddler meddler;
	struct census census;
	const char *name;

	cr_assert(modules_new(&modules) == 0 && image_new(modules, target.child.pid, &image) == 0 &&
		  image_refresh(image) >= 0 &&
		  runtime_new(modules, image, target.child.pid, &runtime) == 0);
	cr_assert_eq(runtime_open_heap(runtime, &reader, &name, NULL), 0);
	/* The census under test is a reader's second, for which it has to open its DWARF again. */
	cr_assert_eq(census_take(reader, &(struct census_options){ 0 }, &census, NULL), 0);
	census_clear(&census);
	meddler = (struct meddler){ *reader->methods, reader->methods, &target.child, signal };
	meddler.methods.visit = visit_and_meddle;
	meddler.methods.is_spoiled = NULL; /* another walk would meet no change */
	reader->methods = &meddler.methods;
	cr_assert_eq(census_take(reader, &(struct census_options){ 0 }, &census, NULL), 0);
	reader->methods = meddler.real;
	cr_assert_eq(meddler.signal, 0);
	return census;
}

Test(go_heap, reads_an_object_that_is_newer_than_its_cached_page)
{
	struct census census = census_during_change(SIGUSR1);
	uint64_t count = branch_at(&census, "main.changing.late[…].item")->count;

	cr_expect_eq(count, EACH, "%lu are held", count);
}

Test(go_heap, keeps_a_tree_that_is_replaced_and_collected_during_the_walk)
{
	struct census census = census_during_change(SIGUSR2);

	cr_expect_geq(branch_at(&census, "main.changing.index")->bytes, EACH_BYTES);
}

Test(go_heap, survives_damage)
{
	struct go_target target = start("debug", "quiet");

	expect_survives_damage(&target.child, 10);
}
