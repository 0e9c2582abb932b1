#include "survey/iterator.h"
#include "proc/process.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <string.h>

#include "survey.skel.h"
#include "survey_record.h"

struct iterator {
	struct survey_bpf *bpf;
	struct task_record *records;
	size_t capacity; /* in bytes */
	uint64_t tick;	 /* in nanoseconds */
};

DEFINE_CLEANUP(struct iterator *, iterator_free)

void iterator_free(struct iterator *iterator)
{
	if (!iterator)
		return;
	survey_bpf__destroy(iterator->bpf);
	free(iterator->records);
	free(iterator);
}

static int load(struct iterator *iterator, bool follows_tree, int summed_cpus)
{
	struct survey_bpf *bpf = survey_bpf__open();
	int result;

	if (!bpf)
		return -errno;
	iterator->bpf = bpf;
	bpf->rodata->follows_tree = follows_tree;
	bpf->rodata->summed_cpus = (uint32_t)summed_cpus;
	if (!follows_tree)
		bpf_map__set_max_entries(bpf->maps.descendants, 1);
	result = survey_bpf__load(bpf);
	if (result < 0)
		return result;
	bpf->links.read_task = bpf_program__attach_iter(bpf->progs.read_task, NULL);
	if (!bpf->links.read_task)
		return -errno;
	/* The pass works without these three. */
	bpf->links.note_victim = bpf_program__attach(bpf->progs.note_victim);
	bpf->links.note_exit = bpf_program__attach(bpf->progs.note_exit);
	if (follows_tree)
		bpf->links.note_fork = bpf_program__attach(bpf->progs.note_fork);
	return 0;
}

/* A time namespace shifts the start times in /proc, and a later kernel may move a counter. */
static int check_against_proc(struct iterator *iterator)
{
	AUTO(free) struct sighting *sightings = NULL;
	struct process_counters self;
	size_t count = 0;
	int result = process_read(getpid(), &self);

	result = result ?: iterator_read(iterator, &sightings, &count);
	for (size_t i = 0; result == 0 && i < count; i++)
		if (sightings[i].counters.pid == self.pid &&
		    sightings[i].counters.start_ticks == self.start_ticks)
			return 0;
	return result < 0 ? result : -EPROTO;
}

int iterator_new(bool follows_tree, struct iterator **iterator)
{
	AUTO(iterator_free) struct iterator *made = calloc(1, sizeof(*made));
	int cpus = libbpf_num_possible_cpus();
	bool sums = cpus > 0 && cpus <= MOST_SUMMED_CPUS;
	libbpf_print_fn_t print;
	int result;

	if (!made)
		return -ENOMEM;
	made->tick = SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
	/* Failing is ordinary here, and libbpf would explain it at length. */
	print = libbpf_set_print(NULL);
	result = load(made, follows_tree, sums ? cpus : 0);
	if (result < 0 && result != -EPERM && sums) {
		survey_bpf__destroy(TAKE(made->bpf));
		result = load(made, follows_tree, 0);
	}
	libbpf_set_print(print);
	result = result ?: check_against_proc(made);
	if (result < 0)
		return result;
	*iterator = TAKE(made);
	return 0;
}

static int read_records(struct iterator *iterator, size_t *count)
{
	AUTO(close) int fd = bpf_iter_create(bpf_link__fd(iterator->bpf->links.read_task));
	size_t size = 0;

	if (fd < 0)
		return fd;
	for (;;) {
		ssize_t got;

		if (size == iterator->capacity) {
			size_t capacity = MAX(64 * KIB, 2 * size);
			void *larger = realloc(iterator->records, capacity);

			if (!larger)
				return -ENOMEM;
			iterator->records = larger;
			iterator->capacity = capacity;
		}
		got = read(fd, (char *)iterator->records + size, iterator->capacity - size);
		if (got == 0)
			break;
		if (got > 0)
			size += (size_t)got;
		else if (errno != EINTR && errno != EAGAIN)
			return -errno;
	}
	*count = size / sizeof(struct task_record);
	return 0;
}

static int by_process_then_leader(const void *left, const void *right)
{
	const struct task_record *a = left, *b = right;

	if (a->pid != b->pid)
		return a->pid < b->pid ? -1 : 1;
	return (int)(b->flags & TASK_IS_LEADER) - (int)(a->flags & TASK_IS_LEADER);
}

/* A batched counter can dip below zero. */
static uint64_t bytes_of(int64_t pages)
{
	return (uint64_t)MAX(pages, 0) * (uint64_t)getpagesize();
}

static void describe(const struct iterator *iterator, const struct task_record *leader,
		     const struct task_record *living, struct sighting *sighting)
{
	sighting->counters = (struct process_counters){
		.pid = leader->pid,
		.parent = leader->parent,
		.host_pid = leader->host_pid,
		.inner_pid = leader->inner_pid,
		.start_ticks = leader->started / iterator->tick,
		.threads = leader->threads,
		.forked = leader->flags & TASK_IS_FORKED,
		.anonymous = bytes_of(living->pages.anonymous),
		.file = bytes_of(living->pages.file),
		.shared = bytes_of(living->pages.shared),
		.swap = bytes_of(living->pages.swap),
		.host_thread = living->host_thread,
		.descriptor_hint = living->next_descriptor,
	};
	memcpy(sighting->counters.comm, leader->comm, sizeof(leader->comm) - 1);
	sighting->cgroup_token = hash_word(living->cgroup_token) | 1;
	sighting->started = leader->started;
	sighting->descendant = leader->flags & TASK_IS_DESCENDANT;
}

int iterator_read(struct iterator *iterator, struct sighting **sightings, size_t *count)
{
	size_t record_count = 0;
	int result = read_records(iterator, &record_count);
	const struct task_record *next = iterator->records, *end = next + record_count;

	if (result < 0)
		return result;
	qsort(iterator->records, record_count, sizeof(*next), by_process_then_leader);
	while (next < end) {
		const struct task_record *leader = next, *living = NULL;
		struct sighting *sighting;
		uint64_t faults = 0;

		for (; next < end && next->pid == leader->pid; next++) {
			faults += next->faults;
			if (!living && next->flags & TASK_HAS_MEMORY)
				living = next;
		}
		if (!living || !(leader->flags & TASK_IS_LEADER) || leader->pid <= 0)
			continue;
		sighting = ARRAY_APPEND(*sightings, *count);
		if (!sighting)
			return -ENOMEM;
		describe(iterator, leader, living, sighting);
		sighting->counters.minor_faults = faults;
	}
	return 0;
}

/* If the map is full, the next pass still finds every child whose parent lives. */
void iterator_follow(struct iterator *iterator, const struct sighting *sighting)
{
	bpf_map_update_elem(bpf_map__fd(iterator->bpf->maps.descendants),
			    &sighting->counters.host_pid, &sighting->started, BPF_ANY);
}

static bool is_noted(const struct iterator *iterator, const struct bpf_map *map, pid_t id,
		     const struct process_counters *last)
{
	uint64_t noted_at;

	return bpf_map_lookup_elem(bpf_map__fd(map), &id, &noted_at) == 0 &&
	       noted_at / iterator->tick >= last->start_ticks;
}

enum departure iterator_departure(const struct iterator *iterator,
				  const struct process_counters *last)
{
	const struct survey_bpf *bpf = iterator->bpf;

	if (!bpf->links.note_victim)
		return DEPARTURE_UNKNOWN;
	if (is_noted(iterator, bpf->maps.victims, last->host_pid, last) ||
	    is_noted(iterator, bpf->maps.victims, last->host_thread, last))
		return DEPARTURE_OOM_KILLED;
	return is_noted(iterator, bpf->maps.killed, last->host_pid, last) ? DEPARTURE_KILLED
									  : DEPARTURE_EXITED;
}
