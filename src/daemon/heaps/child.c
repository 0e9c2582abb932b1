#include "daemon/heaps/child.h"

#include "base/confine.h"
#include "heap/census.h"
#include "lang/runtime.h"
#include "model/shape_table.h"
#include "output/report.h"

#include <malloc.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>

#define ATTEMPTS 3
#define TYPES_KEPT 100
#define LEAST_BRANCH_BYTES (16.0 * KIB) /* the daemon keeps a dozen censuses of each heap */
#define WALKER_SHARE 0.75 /* of the memory: the rest is for the reader's caches and names */

struct child {
	struct modules *modules;
	struct image *image;
	struct runtime *runtime;
	struct heap_reader *reader;
	const char *name; /* NULL unless the process is managed */
	double setup_seconds;
	bool unwalkable;
};

/* Whatever is opened by name is opened here. Its start time is checked last, when the descriptors
 * can no longer come to mean another process. */
static int open_heap(struct child *child, pid_t pid, uint64_t start_ticks, struct error *error)
{
	struct process_counters counters;
	int result = modules_new(&child->modules) ?: image_new(child->modules, pid, &child->image);

	result = result ?: runtime_new(child->modules, child->image, pid, &child->runtime);
	if (result == 0)
		result = runtime_open_heap(child->runtime, &child->reader, &child->name, error);
	if (process_read(pid, &counters) < 0 || counters.start_ticks != start_ticks)
		return -ESRCH;
	return result;
}

static void add_error(json_t *answer, int code, const struct error *error, bool lasts)
{
	json_object_set_new(answer, "error",
			    text_to_json(error->text[0] ? error->text : strerror(-code)));
	json_object_set_new(answer, "failed", json_boolean(!lasts));
}

static void add_signals(const struct child *child, json_t *answer)
{
	const struct heap_methods *methods = child->reader->methods;
	union signal_words read = { 0 };
	int result = methods->signals ? methods->signals(child->reader, &read.signals) : -ENOTSUP;
	json_t *words;

	if (result == -ESRCH)
		add_error(answer, result, &(struct error){ "" }, false);
	if (result < 0)
		return;
	words = json_array();
	for (size_t i = 0; i < SIGNAL_WORDS; i++)
		json_array_append_new(words, json_integer((json_int_t)(read.words[i] & INT64_MAX)));
	json_object_set_new(answer, "signals", words);
}

static void add_census(struct child *child, uint64_t memory, json_t *answer)
{
	struct mallinfo2 held = mallinfo2();
	uint64_t left = memory - MIN(memory, held.uordblks + held.hblkhd);
	const struct census_options options = {
		.most_memory = MAX((uint64_t)((double)left * WALKER_SHARE), MIB),
		.attempts = ATTEMPTS,
	};
	CLEARED(census) struct census census = { 0 };
	struct error error = { "" };
	int result = census_take(child->reader, &options, &census, &error)
			     ?: census_trim(&census, TYPES_KEPT,
					    LEAST_BRANCH_BYTES / (double)MAX(census.live_bytes, 1));

	child->unwalkable = result == -ENOTSUP;
	if (result < 0)
		add_error(answer, result, &error, child->unwalkable);
	else
		json_object_set_new(
			answer, "census",
			shape_to_json(&census_shape, &census, &(struct json_style){ 0 }));
}

static int send_answer(struct child *child, json_t *answer)
{
	if (child->name) {
		json_object_set_new(answer, "name", text_to_json(child->name));
		json_object_set_new(answer, "keeps_garbage",
				    json_boolean(runtime_keeps_garbage(child->runtime)));
	}
	if (child->reader)
		json_object_set_new(answer, "runtime",
				    json_string(child->reader->methods->runtime));
	json_object_set_new(answer, "setup", json_real(TAKE_AND_SET(child->setup_seconds, 0)));
	json_object_set_new(answer, "gauged",
			    json_boolean(child->reader && child->reader->methods->signals));
	json_object_set_new(answer, "walkable", json_boolean(child->reader && !child->unwalkable));
	malloc_trim(0); /* before the daemon looks at what it holds */
	return stream_finish(stdout, json_write_line(answer, stdout));
}

int heap_child_serve(json_t *job, struct error *error)
{
	struct child child = { 0 };
	struct error cause = { "" };
	json_int_t start_ticks;
	struct order order;
	int pid, opened, result;

	if (json_unpack(job, "{si sI}", "heap", &pid, "start_ticks", &start_ticks) < 0)
		return error_set(error, -EINVAL, "the job cannot be read");
	prctl(PR_SET_NAME, "leakd-heap");
	result = confine(CONFINE_TRACER, error);
	if (result < 0)
		return result;
	opened = open_heap(&child, pid, (uint64_t)start_ticks, &cause);
	result = child.reader ? confine(CONFINE_READER, error) : 0;
	if (result < 0)
		return result;
	child.setup_seconds = clock_seconds(CLOCK_PROCESS_CPUTIME_ID);
	while (result == 0 && read(STDOUT_FILENO, &order, sizeof(order)) == sizeof(order)) {
		AUTO(json_decref) json_t *answer = json_object();

		if (opened == 0 && order.census_memory)
			add_census(&child, order.census_memory, answer);
		if (opened == 0)
			add_signals(&child, answer);
		else if (opened != -ENOENT)
			add_error(answer, opened, &cause,
				  opened == -ENOTSUP || opened == -EACCES || opened == -EPERM);
		result = send_answer(&child, answer);
	}
	_exit(result < 0);
}
