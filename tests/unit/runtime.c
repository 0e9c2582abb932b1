/* The pure parts of src/lang, and a process that has no runtime. */
#include "lang/cpython/cpython.h"
#include "lang/go/population.h"
#include "lang/language.h"
#include "runtimes.h"

#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <sys/mman.h>

static double uniform(uint64_t *seed)
{
	*seed = hash_word(*seed + 1);
	return (double)(*seed >> 11) / (double)(1ULL << 53);
}

/* Members of weight 1 arrive at random, and each leaves with some chance a second. */
static struct population_change finish(struct population *population)
{
	struct population_change change = population_change(population);

	free(population->sizes.buckets);
	return change;
}

static struct population_change follow(uint64_t seed, double arrivals, double leaving)
{
	struct population history = { 0 };
	double live = 0, departed = 0;

	for (int second = -100; second <= 60; second++) {
		for (int i = (int)live; leaving > 0 && i > 0; i--)
			if (uniform(&seed) < leaving)
				live--, departed++;
		for (int i = 0; i < 50; i++)
			live += uniform(&seed) < arrivals / 50;
		if (second >= 0)
			population_add(&history, second,
				       (struct headcount){ live, live, live, departed });
	}
	return finish(&history);
}

Test(population, chance_seldom_looks_steady_and_error_bars_hold)
{
	unsigned false_alarms = 0, found = 0, covered = 0;

	for (uint64_t seed = 0; seed < 500; seed++) {
		struct population_change leak = follow(seed, 1, 0);

		false_alarms += follow(seed, 2, 0.05).steady + follow(seed, 2, 0.5).steady;
		found += leak.steady;
		covered += fabs(leak.per_second - 1) <= leak.error;
	}
	cr_expect_leq(false_alarms, 3);
	cr_expect_geq(found, 490);
	cr_expect(covered >= 455 && covered < 495, "%u of 500", covered);
}

static bool is_steady(double (*shape)(int second))
{
	struct population history = { 0 };

	for (int second = 0; second < 1000; second++)
		population_add(&history, second,
			       (struct headcount){ shape(second), shape(second) });
	cr_assert_eq(population_change(&history).span, 999);
	return finish(&history).steady;
}

static double ramp(int second)
{
	return second;
}

static double step(int second)
{
	return second > 300 ? 1000 : 0;
}

static double plateau(int second)
{
	return MIN(second, 600);
}

static double sawtooth(int second)
{
	return second % 334;
}

Test(population, only_a_ramp_is_steady)
{
	cr_expect(is_steady(ramp));
	cr_expect_not(is_steady(step));
	cr_expect_not(is_steady(plateau));
	cr_expect_not(is_steady(sawtooth));
	cr_expect(isnan(population_change(&(struct population){ 0 }).per_second));
}

Test(cpython, strings_of_any_width_become_utf8_cut_between_characters)
{
	const struct cpython_layout *layout = cpython_layout_for(12);
	struct {
		uint64_t references, type, length, hash, state, utf8[2];
		uint32_t text[3];
	} wide = { .length = 3, .state = 4 << 2 | 0x20, .text = { 0xe9, 0x20ac, 0x1f40d } };
	AUTO(memory_close) struct memory *memory = NULL;
	char text[16];

	cr_assert(memory_open(getpid(), &memory) == 0);
	cr_assert(cpython_read_string(memory, layout, (uintptr_t)&wide, text, sizeof(text)) == 0);
	cr_expect_str_eq(text, "é€🐍");
	cr_assert(cpython_read_string(memory, layout, (uintptr_t)&wide, text, 9) == 0);
	cr_expect_str_eq(text, "é€");
	wide.state = 3 << 2 | 0x20;
	cr_expect_eq(cpython_read_string(memory, layout, (uintptr_t)&wide, text, 9), -EINVAL);
	cr_expect_eq(cpython_read_string(memory, layout, 8, text, 9), -EFAULT);
}

Test(cpython, any_table_of_lines_gives_a_line_in_range)
{
	uint64_t seed = 0;

	for (unsigned round = 0; round < 6000; round++) {
		size_t size = round % 40;
		AUTO(free) uint8_t *table = malloc(size + !size);

		for (size_t i = 0; i < size; i++)
			table[i] = (uint8_t)(256 * uniform(&seed));
		cr_assert_leq(cpython_line_at(round % 3, table, size, (unsigned)seed, round % 100),
			      INT32_MAX);
	}
}

Test(runtime, changes_nothing_for_a_native_program)
{
	AUTO(modules_free) struct modules *modules = NULL;
	AUTO(image_free) struct image *image = NULL;
	AUTO(runtime_free) struct runtime *runtime = NULL;
	const location_t native[] = { 1, 2, 3 };
	const uint64_t words[] = { 8, 8 };
	location_t woven[2];
	struct script_layout layout = { 1 };
	struct trace_evidence evidence = { 0 };

	cr_assert(modules_new(&modules) == 0 && image_new(modules, getpid(), &image) == 0);
	cr_assert(runtime_new(modules, image, getpid(), &runtime) == 0);
	cr_expect_not(runtime_is_managed(runtime));
	cr_expect_not(runtime_owns(runtime, image_locate(image, (uintptr_t)ramp)));
	runtime_script_layout(runtime, &layout);
	cr_expect_eq(layout.runtime_address, 0);
	cr_expect_eq(runtime_weave(runtime, native, 3, words, 2, woven, COUNT(woven)), 2);
	cr_expect_arr_eq(woven, native, sizeof(woven));
	runtime_sample(runtime, 0);
	cr_expect(runtime_add_evidence(runtime, &evidence) == 0 && !evidence.runtime);
}

Test(runtime, an_image_tells_when_mappings_of_files_change_and_no_others)
{
	AUTO(modules_free) struct modules *modules = NULL;
	AUTO(image_free) struct image *image = NULL;
	AUTO(close) int fd = file_open(O_RDONLY, "/proc/self/exe");
	uint64_t before;

	cr_assert(modules_new(&modules) == 0 && image_new(modules, getpid(), &image) == 0);
	cr_assert_geq(image_refresh(image), 0); /* opening the modules has mapped them here */
	before = image_files_hash(image);
	cr_assert_neq(mmap(NULL, MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), MAP_FAILED);
	cr_assert_geq(image_refresh(image), 0);
	cr_expect_eq(image_files_hash(image), before);
	cr_assert_neq(mmap(NULL, 1, PROT_READ, MAP_PRIVATE, fd, 0), MAP_FAILED);
	cr_assert_geq(image_refresh(image), 0);
	cr_expect_neq(image_files_hash(image), before);
}

/* Blocks of 1,000 B, allocated from `oldest` seconds ago. Lower case names are generated code. */
static void add_site(struct trace_evidence *evidence, enum course course, uint64_t count,
		     double oldest, const char *const *functions)
{
	struct site_evidence *site = ARRAY_APPEND(evidence->sites, evidence->site_count);

	*site = (struct site_evidence){ .course = course,
					.bytes = 1000 * count,
					.count = count,
					.allocations = count,
					.smallest = 1000,
					.largest = 1000,
					.oldest = oldest };
	for (; *functions; functions++)
		*ARRAY_APPEND(site->frames, site->frame_count) =
			(struct frame){ strdup(*functions),
					strdup(**functions >= 'a' ? "[jit]" : "node") };
}

static struct trace_evidence two_tiers(uint64_t earlier_count, const char *const *later)
{
	struct trace_evidence evidence = { 0 };

	add_site(&evidence, COURSE_UNCLEAR, 500, 5, later);
	add_site(&evidence, COURSE_BOUNDED, earlier_count, 30,
		 WORDS("Allocate", "Dispatch", "Builtins_Slow", "keep", "serve", "Main"));
	cr_assert_eq(tiers_join(&evidence, "Builtins_"), 0);
	return evidence;
}

Test(tiers, a_group_of_earlier_tiers_counts_once)
{
	CLEARED(trace_evidence) struct trace_evidence evidence = { 0 };

	add_site(&evidence, COURSE_UNCLEAR, 500, 5,
		 WORDS("Allocate", "Builtins_Fast", "serve", "Main"));
	for (int i = 0; i < 2; i++)
		add_site(&evidence, COURSE_GROWING, 2500, 30,
			 WORDS("Allocate", "Dispatch", "Builtins_Slow", "keep", "serve", "Main"));
	evidence.sites[1].merged = true;
	evidence.sites[1].stack = evidence.sites[2].group = 9;
	cr_assert_eq(tiers_join(&evidence, "Builtins_"), 0);
	cr_assert_eq(evidence.site_count, 1);
	cr_expect_eq(evidence.sites[0].count, 3000);
}

Test(tiers, a_path_that_was_recompiled_is_one_site_with_the_fuller_stack)
{
	struct trace_evidence evidence =
		two_tiers(2500, WORDS("Allocate", "Builtins_Fast", "serve", "Main"));

	cr_assert_eq(evidence.site_count, 1);
	cr_expect_str_eq(evidence.sites[0].frames[3].function, "keep");
	cr_expect_eq(evidence.sites[0].course, COURSE_GROWING);
	cr_expect_eq(evidence.sites[0].count, 3000);
	cr_expect_float_eq(evidence.sites[0].rate, 100000, 1);
	trace_evidence_clear(&evidence);
}

Test(tiers, other_paths_and_other_paces_stay_apart)
{
	struct trace_evidence cases[] = {
		two_tiers(2500, WORDS("Allocate", "Builtins_Fast", "log", "serve", "Main")),
		two_tiers(2500, WORDS("Reserve", "Builtins_Fast", "serve", "Main")),
		two_tiers(2500, WORDS("Allocate", "Main")),
		two_tiers(300, WORDS("Allocate", "Builtins_Fast", "serve", "Main")),
	};

	for (size_t i = 0; i < COUNT(cases); i++) {
		cr_expect_eq(cases[i].site_count, 2, "case %zu", i);
		cr_expect_eq(cases[i].sites[0].course, COURSE_UNCLEAR);
		trace_evidence_clear(&cases[i]);
	}
}
