#include "survey/groups.h"
#include "proc/counters.h"
#include "survey/batching.h"
#include "survey/kubelet.h"

#include <string.h>

enum {
	MOST_CGROUPS = 20000,
	THOROUGH_EVERY = 6, /* surveys between walks of the hierarchy, and readings of a limit */
	CHARGE_BATCH = 64,  /* the pages that each CPU may hold back */
};

struct followed {
	struct group_counters counters;
	char *path, *directory;
	uint64_t kept_for; /* the round that wants it */
	bool read;
};

int groups_init(struct groups *groups, bool whole_host, const char *directory)
{
	struct batching by_cpu = { .cpus = batching_find().cpus };
	int result;

	*groups = (struct groups){ .noise = batching_noise(&by_cpu, 0) };
	groups->noise = MAX(groups->noise, 2.0 * CHARGE_BATCH * getpagesize());
	table_init(&groups->followed, sizeof(struct followed), MOST_CGROUPS);
	result = hierarchy_find(directory, &groups->hierarchy);
	if (whole_host)
		directory = groups->hierarchy.mount;
	if (result == 0 && directory)
		groups->scope_path = hierarchy_path_at(&groups->hierarchy, directory);
	groups->whole_host = whole_host;
	return result;
}

static bool forget(uint64_t key, void *value, void *context)
{
	struct followed *followed = value;

	(void)key, (void)context;
	free(followed->path);
	free(followed->directory);
	return false;
}

void groups_clear(struct groups *groups)
{
	table_filter(&groups->followed, forget, NULL);
	table_clear(&groups->followed);
	hierarchy_clear(&groups->hierarchy);
	free(TAKE(groups->list));
	free(TAKE(groups->scope_path));
}

/* Not so for the true root, which the host stands for, nor where the controller is off. */
static bool is_charged(const struct groups *groups, const char *directory)
{
	bool first_version = groups->hierarchy.version == 1;
	AUTO(free)
	char *sign =
		text_format("%s/%s", directory, first_version ? "release_agent" : "memory.current");

	return sign && (access(sign, F_OK) == 0) != first_version;
}

static uint64_t follow_one(struct groups *groups, const char *path, size_t length, uint64_t parent)
{
	uint64_t key = hash_bytes(0, path, length) | 1;
	AUTO(free) char *directory = NULL;
	AUTO(free) char *copy = NULL;
	struct followed *followed;

	if (table_find(&groups->followed, key))
		return key;
	copy = strndup(path, length);
	directory = copy ? hierarchy_directory(&groups->hierarchy, copy) : NULL;
	if (!directory || !is_charged(groups, directory))
		return parent;
	followed = table_insert(&groups->followed, key);
	if (!followed)
		return parent;
	followed->counters = (struct group_counters){
		.key = key,
		.parent = parent,
		.path = copy,
		.in_scope = groups->scope_path && path_below(copy, groups->scope_path),
		.noise = groups->noise,
	};
	followed->path = TAKE(copy);
	followed->directory = TAKE(directory);
	return key;
}

uint64_t groups_follow(struct groups *groups, const char *path)
{
	uint64_t key = follow_one(groups, "/", 1, 0);

	for (const char *end = path; *end && end[1];) {
		end = strchrnul(end + 1, '/');
		key = follow_one(groups, path, (size_t)(end - path), key);
	}
	return key;
}

bool groups_keep(struct groups *groups, uint64_t key)
{
	struct followed *followed = table_find(&groups->followed, key);
	bool known = key == 0 || followed;

	while (followed && followed->kept_for != groups->round + 1) {
		followed->kept_for = groups->round + 1;
		followed = table_find(&groups->followed, followed->counters.parent);
	}
	return known;
}

static int discover(const char *directory, void *context)
{
	struct groups *groups = context;
	AUTO(free) char *path = hierarchy_path_at(&groups->hierarchy, directory);

	if (path)
		groups_keep(groups, groups_follow(groups, path));
	return groups->followed.count == MOST_CGROUPS;
}

struct reading {
	struct groups *groups;
	bool killed; /* the OOM killer ran somewhere since the last one */
	int result;
};

static bool read_followed(uint64_t key, void *value, void *context)
{
	struct followed *followed = value;
	struct reading *reading = context;
	struct groups *groups = reading->groups;
	bool thorough = !followed->read || reading->killed ||
			(key / 2 + groups->round) % THOROUGH_EVERY == 0;
	int result;

	if (!followed->counters.in_scope && followed->kept_for != groups->round)
		return forget(key, value, NULL);
	result = counters_read_cgroup(groups->hierarchy.version, followed->directory, thorough,
				      &followed->counters);
	if (result == -ENOENT || result == -ENODEV || (result < 0 && !followed->read))
		return forget(key, value, NULL);
	followed->read = true;
	if (ARRAY_PUSH(groups->list, groups->count, followed->counters) < 0)
		reading->result = -ENOMEM;
	return true;
}

static int by_path(const void *left, const void *right)
{
	const struct group_counters *a = left, *b = right;

	return strcmp(a->path, b->path);
}

/* The kubelet guards both the node and the cgroup of all pods. */
static void note_kubelet(struct groups *groups)
{
	for (size_t i = 1; i < groups->count; i++) {
		struct group_counters *pods = &groups->list[i];

		if (strcmp(pods->path, "/kubepods") != 0 &&
		    strcmp(pods->path, "/kubepods.slice") != 0)
			continue;
		if (!groups->reserve)
			groups->reserve = MAX(kubelet_reserve(groups->list[0].limit), 1);
		pods->reserve = groups->list[0].reserve = groups->reserve;
	}
}

int groups_read(struct groups *groups)
{
	struct group_counters host = { .in_scope = groups->whole_host, .noise = groups->noise };
	struct reading reading = { groups, .result = counters_read_host(&host) };
	const struct followed *top;

	free(TAKE(groups->list));
	groups->count = 0;
	if (reading.result < 0)
		return reading.result;
	if (!ARRAY_APPEND(groups->list, groups->count))
		return -ENOMEM;
	groups->list[0] = host;
	reading.killed = TAKE_AND_SET(groups->oom_kills, host.oom_kills) != host.oom_kills;
	if (groups->scope_path && groups->round % THOROUGH_EVERY == 0) {
		AUTO(free)
		char *start = hierarchy_directory(&groups->hierarchy, groups->scope_path);

		if (start)
			hierarchy_walk(start, discover, groups);
	}
	for (size_t cursor = 0; (top = table_next(&groups->followed, &cursor, NULL));)
		if (top->counters.in_scope)
			groups_keep(groups, top->counters.key);
	groups->round++;
	table_filter(&groups->followed, read_followed, &reading);
	note_kubelet(groups);
	qsort(groups->list + 1, groups->count - 1, sizeof(*groups->list), by_path);
	return reading.result;
}
