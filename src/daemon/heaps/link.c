#include "daemon/heaps/link.h"

#include "daemon/heaps/child.h"
#include "daemon/launch.h"
#include "model/shape_table.h"
#include "survey/survey.h"

#include <math.h>
#include <sys/socket.h>
#include <time.h>

#define SIGNALS_PATIENCE 30.0
#define CENSUS_PATIENCE 120.0
#define CHECK_MICROSECONDS 100000

struct link {
	link_answer *on_answer;
	void *context;
	struct worker worker;
	int status;
	enum errand errand;
	double give_up_at;
	double cpu_seconds, charged_seconds;
	uint64_t memory, most_memory;
};

/* From outside, so that a child that dies or lies is charged all the same. */
static void measure(struct link *link)
{
	struct process_counters counters;
	clockid_t clock;

	if (link->worker.pid == 0)
		return;
	if (clock_getcpuclockid(link->worker.pid, &clock) == 0)
		link->cpu_seconds = fmax(link->cpu_seconds, clock_seconds(clock));
	if (process_read(link->worker.pid, &counters) == 0)
		link->memory = process_size(&counters);
}

/* The link may be gone afterwards. */
static void answer(struct link *link, struct heap_look *look, struct errand_result *result)
{
	double cost;

	measure(link);
	cost = link->cpu_seconds - TAKE_AND_SET(link->charged_seconds, link->cpu_seconds);
	result->errand = TAKE_AND_SET(link->errand, ERRAND_NONE);
	result->setup_cost = fmin(fmax(result->setup_cost, 0), cost);
	result->cost = cost - result->setup_cost;
	look->time = survey_clock();
	look->was_census = result->errand == ERRAND_CENSUS;
	event_del(link->worker.checking);
	link->on_answer(look, result, link->context);
}

static void fail(struct link *link, const char *cause)
{
	answer(link, &(struct heap_look){ .trouble = cause },
	       &(struct errand_result){ .failed = true,
					.overflowed = link->memory > link->most_memory });
}

static void take_line(struct link *link, const char *line, size_t length)
{
	AUTO(json_decref) json_t *json = json_loadb(line, length, 0, NULL);
	CLEARED(census) struct census census = { 0 };
	json_t *signals = NULL, *counted = NULL;
	int gauged = 0, walkable = 0, failed = 1, keeps_garbage = 0;
	union signal_words read = { 0 };
	struct heap_look look = { 0 };
	double setup = 0;

	if (json_unpack(json, "{s?s s?s s?b s?F s?b s?b s?o s?o s?s s?b}", "name", &look.name,
			"runtime", &look.runtime, "keeps_garbage", &keeps_garbage, "setup", &setup,
			"gauged", &gauged, "walkable", &walkable, "signals", &signals, "census",
			&counted, "error", &look.trouble, "failed", &failed) < 0 ||
	    (counted && (shape_from_json(&census_shape, counted, &census, NULL) < 0 ||
			 !census.runtime || !census_is_sound(&census)))) {
		fail(link, "its reader sent an answer that cannot be read");
		return;
	}
	for (size_t i = 0; i < SIGNAL_WORDS; i++)
		read.words[i] = (uint64_t)json_integer_value(json_array_get(signals, i));
	look.signals = signals ? &read.signals : NULL;
	look.keeps_garbage = keeps_garbage;
	look.census = counted ? &census : NULL;
	answer(link, &look,
	       &(struct errand_result){ .setup_cost = setup,
					.failed = look.trouble && failed,
					.has_signals = gauged,
					.walkable = walkable,
					.partial = census.partial != CUT_NONE });
}

/* Returns whether it gave an answer. */
static bool take_input(struct link *link)
{
	AUTO(free) char *line = NULL;
	size_t length;
	int got = worker_read(&link->worker);

	if (got >= 0 || errno != EAGAIN)
		event_del(link->worker.reading);
	if (link->errand == ERRAND_NONE)
		return false;
	line = evbuffer_readln(link->worker.input, &length, EVBUFFER_EOL_LF);
	if (line)
		take_line(link, line, length);
	else if (got > 0)
		fail(link, "its reader sent an answer of over 4 MiB");
	return line || got > 0;
}

static void on_readable(int fd, short what, void *context)
{
	(void)fd, (void)what;
	take_input(context);
}

static void on_check(int fd, short what, void *context)
{
	struct link *link = context;
	struct error cause = { "" };

	(void)fd, (void)what;
	if (take_input(link))
		return;
	measure(link);
	if (link->worker.pid == 0)
		error_set(&cause, 0, "its reader %s", launch_describe_status(link->status).text);
	else if (survey_clock() >= link->give_up_at)
		error_set(&cause, 0, "its reader was stuck, and was killed");
	else if (link->memory > link->most_memory)
		error_set(&cause, 0, "its reader needed more than %s; raise --investigation-memory",
			  format_bytes((double)link->most_memory).text);
	if (cause.text[0])
		fail(link, cause.text);
}

int link_open(struct event_base *loop, const struct monitor_entry *entry, uint64_t memory,
	      link_answer *on_answer, void *context, struct link **link)
{
	AUTO(json_decref) json_t *job = NULL;
	AUTO(link_free) struct link *made = malloc(sizeof(*made));
	int ends[2], result;

	if (!made)
		return -ENOMEM;
	*made = (struct link){ on_answer, context, { on_readable, on_check, made } };
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return -errno;
	job = json_pack("{si sI}", "heap", entry->pid, "start_ticks",
			(json_int_t)entry->start_ticks);
	result = worker_start(&made->worker, loop, ends, job, memory);
	if (result == 0)
		*link = TAKE(made);
	return result;
}

void link_free(struct link *link)
{
	if (link)
		worker_clear(&link->worker);
	free(link);
}

/* An order that cannot be sent is never answered, and so fails at a check. */
void link_order(struct link *link, enum errand errand, uint64_t memory)
{
	const struct order order = { errand == ERRAND_CENSUS ? MAX(memory, 1) : 0 };

	link->errand = errand;
	link->most_memory = memory;
	link->give_up_at =
		survey_clock() + (errand == ERRAND_CENSUS ? CENSUS_PATIENCE : SIGNALS_PATIENCE);
	send(event_get_fd(link->worker.reading), &order, sizeof(order), MSG_NOSIGNAL);
	event_add(link->worker.checking, &(struct timeval){ 0, CHECK_MICROSECONDS });
}

enum errand link_errand(const struct link *link)
{
	return link->errand;
}

uint64_t link_memory(const struct link *link)
{
	return link->memory;
}

pid_t link_pid(const struct link *link)
{
	return link->worker.pid;
}

double link_charged_seconds(const struct link *link)
{
	return link->charged_seconds;
}

void link_reaped(struct link *link, int status, double cpu_seconds)
{
	link->cpu_seconds = fmax(link->cpu_seconds, cpu_seconds);
	link->worker.pid = 0;
	link->status = status;
	link->memory = 0;
}
