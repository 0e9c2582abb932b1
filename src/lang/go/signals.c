/* The layouts are those of gcControllerState and mstats in Go's runtime package. */
#include "lang/go/signals.h"

#define CONTROLLER_WORDS 32
#define LEAST_HEAP (4 * MIB) /* at GOGC=100 */
#define PAUSES_KEPT 256

enum { PERCENT, MEMORY_LIMIT, HEAP_MINIMUM, EARLIEST_GLOBALS = 8 };
enum { USED_BEFORE_GLOBALS = 5, MARKED_AFTER_GLOBALS = 1 };

void go_signals_locate(struct go_signals *source, const struct presence *go, uint64_t globals_size)
{
	*source = (struct go_signals){ .globals_size = globals_size };
	go_find_variables(go, "runtime.gcTrigger.test", &source->candidates);
}

static void learn_controller(struct go_signals *source, struct memory *memory, uint64_t address)
{
	uint64_t words[CONTROLLER_WORDS];

	if (memory_read(memory, address, words, sizeof(words)) < 0 ||
	    words[HEAP_MINIMUM] != LEAST_HEAP * (uint64_t)(int32_t)words[PERCENT] / 100)
		return;
	for (size_t i = EARLIEST_GLOBALS; i + MARKED_AFTER_GLOBALS < COUNT(words); i++) {
		if (words[i] == source->globals_size) {
			source->controller = address;
			source->globals_word = i;
			return;
		}
	}
}

/* The code reads the time of the last collection. Before that come the count, a ring of the ends of
 * pauses, another of their lengths, their sum, and the end of the last one. */
static void learn_count(struct go_signals *source, struct memory *memory, uint64_t last_time)
{
	uint64_t address = last_time - 16, ends = address - 8 * PAUSES_KEPT, end, last_end;
	uint32_t count;

	if (memory_read(memory, address, &count, sizeof(count)) == 0 && count > 0 &&
	    memory_read(memory, ends + 8ULL * ((count - 1) % PAUSES_KEPT), &end, 8) == 0 &&
	    memory_read(memory, ends - 8 * PAUSES_KEPT - 16, &last_end, 8) == 0 &&
	    end > 1000000000 * SECOND && end == last_end)
		source->count = address;
}

int go_signals_read(struct go_signals *source, struct memory *memory, struct heap_signals *signals)
{
	struct heap_level *level = &signals->pools[HEAP_POOL_OBJECTS];
	uint64_t words[CONTROLLER_WORDS];
	uint32_t count = 0;
	int result;

	for (size_t i = 0; i < source->candidates.count; i++) {
		if (!source->controller)
			learn_controller(source, memory, source->candidates.addresses[i]);
		if (!source->count)
			learn_count(source, memory, source->candidates.addresses[i]);
	}
	if (!source->controller)
		return -ENOTSUP;
	result = memory_read(memory, source->controller, words, sizeof(words));
	if (result == 0 && source->count)
		result = memory_read(memory, source->count, &count, sizeof(count));
	if (result < 0)
		return result;
	level->live_bytes = words[source->globals_word + MARKED_AFTER_GLOBALS];
	level->used_bytes = words[source->globals_word - USED_BEFORE_GLOBALS];
	/* GOMEMLIMIT is soft. Once the live heap has passed it, it says nothing of the end. */
	if (words[MEMORY_LIMIT] < INT64_MAX && words[MEMORY_LIMIT] > level->live_bytes)
		level->limit_bytes = words[MEMORY_LIMIT];
	signals->collections = signals->full_collections = count;
	return 0;
}
