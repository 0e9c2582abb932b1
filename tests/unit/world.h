/* A made-up host for the monitor to watch. A test sets what each process and cgroup holds as a
 * function of time, and the totals above them follow. */
#pragma once

#include "output/phrase.h"
#include "survey/container.h"
#include "survey/surveyor.h"

#include <criterion/criterion.h>
#include <math.h>
#include <string.h>

#define WALL_START 1.7e9
#define CLOCK_START 1000.0
#define INTERVAL 10
#define MIN_SPAN 600
#define NOISE (256 * KIB)
#define RATE 100e3

enum { HOST, SLICE, SERVICE, OTHER, GROUPS, MOST_PROCESSES = 400 };
#define KEY(group) ((group) ? 2 * (uint64_t)(group) + 1 : 0)

struct actor {
	struct process_counters counters;
	struct process_detail detail; /* sizes of zero follow the counters */
	int group;
	bool gone, killed, crashed, out_of_scope;
	uint64_t launch, version;
	uint32_t descriptor_limit, in_flight; /* its sockets are as many as its hint says */
	unsigned counts;
	unsigned looks;
};

static struct world {
	double time, wall_jump, cpu_seconds, look_cost, holdings_cost;
	struct actor actors[MOST_PROCESSES];
	struct group_counters own[GROUPS]; /* limits, and the parts that are not a process's */
	struct group_counters totals[GROUPS];
	struct process_counters living[MOST_PROCESSES];
	bool blind_to_kills, unprivileged;
	struct holdings holdings;
	struct observation observation;
	struct monitor *monitor;
	unsigned changes[MOST_PROCESSES]; /* all that each process has had */
} world;

static const char *const paths[GROUPS] = { NULL, "/a.slice", "/a.slice/shop.service",
					   "/a.slice/other.service" };
static const int parents[GROUPS] = { HOST, HOST, SLICE, SLICE };

static inline struct actor *actor_of(pid_t pid)
{
	return &world.actors[pid - 100];
}

static inline struct actor *actor(int number, const char *comm)
{
	struct actor *found = &world.actors[number];

	if (found->counters.pid == 0) {
		*found = (struct actor){ .group = SERVICE };
		found->counters = (struct process_counters){ .pid = 100 + number,
							     .parent = 1,
							     .start_ticks = 1 + number,
							     .anonymous = 20 * MIB,
							     .threads = 1,
							     .noise = NOISE };
		snprintf(found->counters.comm, sizeof(found->counters.comm), "%s", comm);
	}
	return found;
}

static inline void charge(int group, enum part part, uint64_t bytes, bool firm)
{
	for (bool done = false; !done; done = group == HOST, group = parents[group]) {
		world.totals[group].parts[part] += bytes;
		world.totals[group].usage += bytes;
		world.totals[group].firm += firm ? bytes : 0;
		world.totals[group].working_set += firm ? bytes : 0;
	}
}

static void world_observe(struct observation *observation)
{
	size_t count = 0;

	for (int group = 0; group < GROUPS; group++) {
		world.totals[group] = world.own[group];
		memset(world.totals[group].parts, 0, sizeof(world.totals[group].parts));
		for (enum part part = 0; part < PART_COUNT; part++)
			charge(group, part, world.own[group].parts[part], part < PART_SLAB_CACHE);
	}
	for (struct actor *next = world.actors; next < world.actors + MOST_PROCESSES; next++) {
		if (next->counters.pid == 0 || next->gone)
			continue;
		charge(next->group, PART_ANONYMOUS,
		       next->counters.anonymous - next->detail.lazy_free, true);
		charge(next->group, PART_ANONYMOUS, next->detail.lazy_free, false);
		next->counters.cgroup = KEY(next->group);
		if (!next->out_of_scope)
			world.living[count++] = next->counters;
	}
	*observation = (struct observation){ CLOCK_START + world.time,
					     WALL_START + world.time + world.wall_jump,
					     world.living,
					     count,
					     world.totals,
					     GROUPS };
}

static int world_read_detail(pid_t pid, struct process_detail *detail)
{
	struct actor *looked_at = actor_of(pid);

	looked_at->looks++;
	if (world.unprivileged)
		return -EACCES;
	world.cpu_seconds += world.look_cost;
	*detail = looked_at->detail;
	detail->anonymous = looked_at->counters.anonymous;
	if (detail->private_dirty == 0)
		detail->private_dirty = detail->proportional =
			detail->anonymous - detail->lazy_free;
	return 0;
}

static enum departure world_departure(const struct process_counters *last)
{
	const struct actor *lost = actor_of(last->pid);

	if (!lost->gone && lost->counters.start_ticks == last->start_ticks)
		return DEPARTURE_MOVED;
	if (world.blind_to_kills)
		return DEPARTURE_UNKNOWN;
	return lost->killed    ? DEPARTURE_OOM_KILLED
	       : lost->crashed ? DEPARTURE_KILLED
			       : DEPARTURE_EXITED;
}

static void world_count(struct actor *counted, struct descriptor_question *asked)
{
	uint32_t count = counted->counters.descriptor_hint;

	counted->counts++;
	asked->count = count;
	if (asked->looks)
		asked->look = (struct descriptor_look){ asked->time,
							count,
							counted->descriptor_limit ?: 1000000,
							.open.of[DESCRIPTOR_SOCKET] = count,
							.since = asked->look.time,
							.closed = MIN(asked->look.count,
								      counted->in_flight) };
}

static void world_answer(void *context, struct question *question)
{
	const struct process_counters *process = &question->process;
	const char *cgroup =
		process->pid >= 100 ? paths[actor_of(process->pid)->group] : question->cgroup;
	double start = world.cpu_seconds;

	(void)context;
	if (question->type == ASK_NAMES) {
		question->names =
			(struct subject){ process->pid ? SUBJECT_PROCESS : SUBJECT_CGROUP,
					  .pid = process->pid,
					  .comm = process->pid ? strdup(process->comm) : NULL };
		question->result = cgroup ? survey_name_cgroup(cgroup, &question->names) : 0;
	} else if (question->type == ASK_TITLE) {
		question->title =
			(struct title){ strdup(process->comm), strdup("run --token hunter2"),
					1 + actor_of(process->pid)->launch,
					1 + actor_of(process->pid)->version };
	} else if (question->type == ASK_DEPARTURE) {
		question->departure = world_departure(process);
	} else if (question->type == ASK_DETAIL) {
		question->result = world_read_detail(process->pid, &question->detail);
	} else if (question->type == ASK_HOLDINGS) {
		world.cpu_seconds += world.holdings_cost;
		question->holdings = world.holdings;
	} else if (question->type == ASK_DESCRIPTORS) {
		world_count(actor_of(process->pid), &question->descriptors);
	} else if (question->type == ASK_TMPFS) {
		question->tmpfs = (struct held_file){ GIB, "/dev/shm" };
	} else {
		struct slab_cache *caches = question->slabs.caches = calloc(2, sizeof(*caches));

		caches[0] = (struct slab_cache){ GIB, "inode_cache" };
		caches[1] = (struct slab_cache){ world.totals[HOST].parts[PART_KERNEL], "filp" };
		question->slabs.count = 2;
	}
	question->cpu_seconds = world.cpu_seconds - start;
}

static void answer_at_once(void)
{
	struct question question;

	while (monitor_ask(world.monitor, &question)) {
		world_answer(NULL, &question);
		monitor_hear(world.monitor, &question);
	}
}

static inline struct monitor *world_monitor(enum scope_type type, uint64_t boot)
{
	struct monitor *monitor;

	cr_assert_eq(monitor_new(&(struct monitor_setting){ boot, 99, type == SCOPE_TREE },
				 &(struct monitor_rules){ INTERVAL, MIN_SPAN }, &monitor),
		     0);
	return monitor;
}

static inline void world_begin(void)
{
	for (int group = 0; group < GROUPS; group++)
		world.own[group] = (struct group_counters){ .key = KEY(group),
							    .parent = KEY(parents[group]),
							    .path = paths[group],
							    .in_scope = true,
							    .limit = NO_LIMIT,
							    .total_limit = NO_LIMIT,
							    .throttle = NO_LIMIT,
							    .noise = 2 * NOISE };
	world.own[HOST].limit = 16 * GIB;
	world.monitor = world_monitor(SCOPE_HOST, 1);
}

static inline void watch_a_tree(void)
{
	monitor_free(world.monitor);
	world.monitor = world_monitor(SCOPE_TREE, 1);
	for (int group = 0; group < GROUPS; group++)
		world.own[group].in_scope = false;
}

static inline void world_end(void)
{
	monitor_free(world.monitor);
}

static inline const struct monitor_entry *entries_end(const struct monitor_entry **first)
{
	size_t count;

	monitor_entries(world.monitor, first, &count);
	return *first + count;
}

#define FOR_ENTRIES(entry)                                                                         \
	for (const struct monitor_entry *entry, *end = entries_end(&entry); entry < end; entry++)

static inline void survey_with(void (*answer_all)(void))
{
	world_observe(&world.observation);
	cr_assert_eq(monitor_observe(world.monitor, &world.observation), 0);
	answer_all();
	cr_assert_eq(monitor_judge(world.monitor), 0);
	answer_all();
	FOR_ENTRIES (entry)
		if (entry->pid)
			world.changes[entry->pid - 100] |= entry->changes;
	world.time += INTERVAL;
}

static inline void survey_once(void)
{
	survey_with(answer_at_once);
}

/* Runs the statement that follows before each survey, until `world.time` is past `seconds`. */
#define UNTIL(seconds) for (; world.time <= (seconds); survey_once())

static inline uint64_t grown(double bytes_per_second)
{
	return (uint64_t)(bytes_per_second * world.time);
}

static inline struct actor *grow(int number, const char *comm)
{
	struct actor *grower = actor(number, comm);

	grower->counters.anonymous = 20 * MIB + grown(RATE);
	return grower;
}

static inline const struct monitor_entry *find_entry(pid_t pid, uint64_t key)
{
	FOR_ENTRIES (entry)
		if (pid ? entry->pid == pid : key ? entry->key == key : entry->type == SUBJECT_HOST)
			return entry;
	return NULL;
}

#define PROCESS(number) find_entry(100 + (number), 0)
#define GROUP(group) find_entry(0, KEY(group))

static inline size_t count_blamed(void)
{
	size_t count = 0;

	FOR_ENTRIES (entry)
		count += entry->verdict == VERDICT_LEAK || entry->verdict == VERDICT_RECLAIMABLE;
	return count;
}

static inline bool says(const struct monitor_entry *entry, const char *words)
{
	CLEARED(finding) struct finding finding;

	finding_init(&finding);
	cr_assert_eq(monitor_finding(world.monitor, entry->key, &finding), 0);
	for (size_t i = 0; i < finding.notes.count; i++)
		if (strstr(phrase_remarks(&finding.notes.items[i], 1).text, words))
			return true;
	for (size_t i = 0; i < finding.blind_spots.count; i++)
		if (strstr(phrase_remarks(&finding.blind_spots.items[i], 1).text, words))
			return true;
	for (size_t i = 0; i < finding.counter_count; i++)
		if (strcmp(finding.counters[i].name, words) == 0 &&
		    finding.counters[i].per_second > 0)
			return true;
	return false;
}

#define EXPECT(entry, wanted_verdict, wanted_kind)                                                 \
	cr_assert((entry)->verdict == (wanted_verdict) && (entry)->kind == (wanted_kind),          \
		  "%s, %s at %.0f s", verdict_name((entry)->verdict), kind_name((entry)->kind),    \
		  world.time)
#define EXPECT_NEAR(value, wanted)                                                                 \
	cr_assert(fabs((value) / (double)(wanted)-1) < 0.1, "%g, not %g", (double)(value),         \
		  (double)(wanted))
