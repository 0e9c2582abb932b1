#include "heaps.h"

#include "heap/census.h"
#include "lang/runtime.h"
#include "model/holders.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#define WOUNDS 200	  /* in a round */
#define DAMAGED_WORDS 8	  /* at the start of an object, where its type and lengths are */
#define MOST_PAUSES 20000 /* some twenty seconds of work; a test's heap takes a hundredth */

struct finding heap_finding(const struct child *target)
{
	struct outcome outcome;

	WAIT_FOR((outcome = leakd_run("heap", "-p", target->pid_text.text, "--format", "json"))
				 .status == 0 ||
		 !strstr(outcome.err, "try again"));
	cr_assert_eq(outcome.status, 0, "%s", outcome.err);
	return last_report(outcome.out).findings[0];
}

const struct census_type *type_named(const struct finding *finding, const char *name)
{
	for (size_t i = 0; i < finding->heap.type_count; i++)
		if (strcmp(finding->heap.types[i].name, name) == 0)
			return &finding->heap.types[i];
	return NULL;
}

const struct holder *holder_named(const struct finding *finding, const char *path)
{
	for (size_t i = 0; i < finding->holder_count; i++)
		if (strcmp(finding->holders[i].path, path) == 0)
			return &finding->holders[i];
	return NULL;
}

void expect_sound_census(const struct finding *finding)
{
	const struct census *heap = &finding->heap;
	AUTO(free) uint64_t *below = calloc(heap->branch_count + 1, sizeof(*below));
	uint64_t typed = 0, held = 0;

	cr_assert(below && census_is_sound(heap));
	for (size_t i = heap->branch_count; i > 0; i--) {
		cr_assert_leq(below[i], heap->tree[i - 1].bytes);
		below[heap->tree[i - 1].parent] += heap->tree[i - 1].bytes;
	}
	for (size_t i = 0; i < heap->type_count; i++)
		typed += heap->types[i].bytes;
	for (size_t i = 0; i < finding->holder_count; i++)
		held += finding->holders[i].bytes;
	cr_assert(below[0] <= heap->live_bytes && typed <= heap->live_bytes &&
		  held <= heap->live_bytes);
}

/* The reader's own methods, with a visit() that notes each object first. */
struct spy {
	struct heap_methods methods;
	const struct heap_methods *real;
	uint64_t *objects;
	size_t count;
};

static int note_visit(struct heap_reader *reader, struct heap_walk *walk,
		      struct heap_object *object)
{
	struct spy *spy = (struct spy *)reader->methods;
	uint64_t *noted = ARRAY_APPEND(spy->objects, spy->count);

	cr_assert_not_null(noted);
	*noted = object->address;
	return spy->real->visit(reader, walk, object);
}

static bool count_pause(void *pauses)
{
	cr_assert_lt(++*(int *)pauses, MOST_PAUSES, "the walk does not end");
	return true;
}

static int take_checked(struct heap_reader *reader, uint64_t *objects)
{
	CLEARED(finding) struct finding finding = { 0 };
	int pauses = 0;
	struct census_options options = { .attempts = 1, .pause = count_pause, .context = &pauses };
	int result = census_take(reader, &options, &finding.heap, NULL);

	if (result < 0)
		return result;
	cr_assert_eq(finding_add_holders(&finding, BY_SIZE), 0);
	expect_sound_census(&finding);
	*objects = finding.heap.objects;
	return 0;
}

/* It may be stopped in the middle of a collection, and is then let go on for a moment. */
static bool stop_and_spy(pid_t pid, struct heap_reader *reader, struct spy *spy, uint64_t *objects)
{
	int result;

	cr_assert(kill(pid, SIGSTOP) == 0 && waitpid(pid, NULL, WUNTRACED) == pid);
	spy->count = 0;
	reader->methods = &spy->methods;
	result = take_checked(reader, objects);
	reader->methods = spy->real;
	cr_assert(result == 0 || result == -EAGAIN, "%s", strerror(-result));
	return result == 0 || kill(pid, SIGCONT) != 0;
}

struct wound {
	uint64_t address, was;
};

static uint64_t harmful_word(const struct spy *spy, int memory, uint64_t was, uint64_t chance)
{
	uint64_t other = spy->objects[(chance >> 8) % spy->count], word = 0;

	switch (chance % 8) {
	case 0:
		return 0;
	case 1:
		return UINT64_MAX >> (chance >> 8) % 64;
	case 2:
		return was ^ 1ULL << (chance >> 8) % 64;
	case 3:
		return other | (was & 7);
	case 4:
		return hash_word(chance);
	default: /* another object's type, length or pointer, in whatever form they have here */
		return pread(memory, &word, 8, (off_t)(other + 8 * (chance % 8 - 5))) == 8 ? word
											   : 1;
	}
}

static void damage(const struct spy *spy, int memory, uint64_t seed, struct wound *wounds)
{
	for (struct wound *wound = wounds; wound < wounds + WOUNDS; wound++) {
		uint64_t chance = hash_word(seed * WOUNDS + (uint64_t)(wound - wounds) + 1), word;

		wound->address =
			spy->objects[(chance >> 8) % spy->count] + 8 * (chance % DAMAGED_WORDS);
		if (pread(memory, &wound->was, 8, (off_t)wound->address) != 8) {
			wound->address = 0;
			continue;
		}
		word = harmful_word(spy, memory, wound->was, hash_word(chance));
		if (pwrite(memory, &word, 8, (off_t)wound->address) != 8)
			wound->address = 0;
	}
}

static size_t heal(int memory, const struct wound *wounds)
{
	size_t healed = 0;

	for (size_t i = WOUNDS; i-- > 0;)
		healed += wounds[i].address &&
			  pwrite(memory, &wounds[i].was, 8, (off_t)wounds[i].address) == 8;
	return healed;
}

void expect_survives_damage(const struct child *target, int rounds)
{
	AUTO(close) int memory = file_open(O_RDWR, "/proc/%d/mem", target->pid);
	AUTO(modules_free) struct modules *modules = NULL;
	AUTO(image_free) struct image *image = NULL;
	AUTO(runtime_free) struct runtime *runtime = NULL;
	AUTO(heap_reader_close) struct heap_reader *reader = NULL;
	struct wound wounds[WOUNDS];
	struct error error = { "" };
	uint64_t before = 0, after = 0;
	const char *name;
	struct spy spy;

	cr_assert(memory >= 0 && modules_new(&modules) == 0 &&
		  image_new(modules, target->pid, &image) == 0 && image_refresh(image) >= 0 &&
		  runtime_new(modules, image, target->pid, &runtime) == 0);
	cr_assert_eq(runtime_open_heap(runtime, &reader, &name, &error), 0, "%s", error.text);
	spy = (struct spy){ *reader->methods, reader->methods };
	spy.methods.visit = note_visit;
	WAIT_FOR(stop_and_spy(target->pid, reader, &spy, &before));
	cr_assert_gt(spy.count, 0);
	for (int round = 0; round < rounds; round++) {
		int result;

		damage(&spy, memory, (uint64_t)round, wounds);
		result = take_checked(reader, &after);
		cr_assert(result != -ENOMEM && result != -ESRCH, "%s", strerror(-result));
		cr_assert_gt(heal(memory, wounds), WOUNDS / 2);
	}
	cr_assert_eq(take_checked(reader, &after), 0);
	cr_expect_float_eq((double)after, (double)before, (double)before / 100);
	free(spy.objects);
}
