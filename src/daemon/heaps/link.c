#include "daemon/heaps/link.h"

#include "daemon/heaps/child.h"
#include "daemon/launch.h"
#include "model/shape_table.h"
#include "survey/survey.h"

#include <event2/buffer.h>
#include <math.h>
#include <signal.h>
#include <sys/socket.h>
#include <time.h>

#define LONGEST_LINE (4 * MIB)
#define SIGNALS_PATIENCE 30.0
#define CENSUS_PATIENCE 120.0
#define CHECK_MICROSECONDS 100000

struct link {
	link_answer *on_answer;
	void *context;
	pid_t pid; /* 0 once it has been reaped */
	int fd, status;
	struct event *reading, *checking;
	struct evbuffer *input;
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

	if (link->pid == 0)
		return;
	if (clock_getcpuclockid(link->pid, &clock) == 0)
		link->cpu_seconds = fmax(link->cpu_seconds, clock_seconds(clock));
	if (process_read(link->pid, &counters) == 0)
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
	event_del(link->checking);
	link->on_answer(look, result, link->context);
}

static void fail(struct link *link, const char *cause)
{
	answer(link, &(struct heap_look){ .trouble = cause },
	       &(struct errand_result){ .failed = true });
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
	int got;

	while ((got = evbuffer_read(link->input, link->fd, -1)) > 0 &&
	       evbuffer_get_length(link->input) <= LONGEST_LINE)
		continue;
	if (got >= 0 || errno != EAGAIN)
		event_del(link->reading);
	if (link->errand == ERRAND_NONE)
		return false;
	line = evbuffer_readln(link->input, &length, EVBUFFER_EOL_LF);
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
	if (link->pid == 0)
		error_set(&cause, 0, "its reader %s", launch_describe_status(link->status).text);
	else if (survey_clock() >= link->give_up_at)
		error_set(&cause, 0, "its reader was stuck, and was killed");
	else if (link->memory > link->most_memory)
		error_set(&cause, 0, "its reader needed more than %s; raise --investigation-memory",
			  format_bytes((double)link->most_memory).text);
	if (cause.text[0])
		fail(link, cause.text);
}

static int launch(struct link *link, const struct monitor_entry *entry, uint64_t memory)
{
	AUTO(json_decref) json_t *job = NULL;
	AUTO(close) int child_end = -1;
	int ends[2];
	pid_t pid;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return -errno;
	link->fd = ends[0];
	child_end = ends[1];
	job = json_pack("{si sI si sI}", "parent", getpid(), "memory", (json_int_t)memory, "heap",
			entry->pid, "start_ticks", (json_int_t)entry->start_ticks);
	if (!job || evutil_make_socket_nonblocking(link->fd) < 0)
		return -ENOMEM;
	pid = launch_with_input("/proc/self/exe", (char *[]){ "leakd", "investigate", NULL }, job,
				child_end);
	link->pid = MAX(pid, 0);
	return MIN(pid, 0);
}

int link_open(struct event_base *loop, const struct monitor_entry *entry, uint64_t memory,
	      link_answer *on_answer, void *context, struct link **link)
{
	AUTO(link_free) struct link *made = malloc(sizeof(*made));
	int result;

	if (!made)
		return -ENOMEM;
	*made = (struct link){ on_answer, context, .fd = -1, .input = evbuffer_new() };
	result = made->input ? launch(made, entry, memory) : -ENOMEM;
	if (result < 0)
		return result;
	made->reading = event_new(loop, made->fd, EV_READ | EV_PERSIST, on_readable, made);
	made->checking = event_new(loop, -1, EV_PERSIST, on_check, made);
	if (!made->reading || !made->checking || event_add(made->reading, NULL) < 0)
		return -ENOMEM;
	*link = TAKE(made);
	return 0;
}

void link_free(struct link *link)
{
	if (!link)
		return;
	if (link->pid > 0)
		kill(link->pid, SIGKILL);
	if (link->reading)
		event_free(link->reading);
	if (link->checking)
		event_free(link->checking);
	if (link->input)
		evbuffer_free(link->input);
	close_cleanup(&link->fd);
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
	send(link->fd, &order, sizeof(order), MSG_NOSIGNAL);
	event_add(link->checking, &(struct timeval){ 0, CHECK_MICROSECONDS });
}

enum errand link_errand(const struct link *link)
{
	return link->errand;
}

uint64_t link_memory(const struct link *link)
{
	return link->memory;
}

bool link_reaped(struct link *link, pid_t pid, int status)
{
	if (pid != link->pid)
		return false;
	link->pid = 0;
	link->status = status;
	link->memory = 0;
	return true;
}
