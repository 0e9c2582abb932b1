/* Lists the processes in a scope, by BPF or through /proc. */
#include "survey/survey.h"
#include "proc/kernel_log.h"
#include "survey/batching.h"
#include "survey/groups.h"
#include "survey/iterator.h"

#include <linux/magic.h>
#include <string.h>
#include <sys/statfs.h>

enum { MOST_PROCESSES = 1 << 22, RECHECK_EVERY = 6 };

/* What is remembered of a process in scope from one pass to the next. */
struct member {
	uint64_t start_ticks, pass;
	uint64_t cgroup, cgroup_token;
};

struct survey {
	enum scope_type type;
	pid_t root;
	uint64_t root_start_ticks;
	char *directory;
	struct iterator *iterator;
	const char *why_no_iterator; /* a remark's code */
	struct kernel_log log;
	struct batching batching;
	struct groups groups;
	struct table members; /* by PID */
	struct process_counters *processes;
	uint64_t pass;
	bool sees_host_pids;
};

double survey_clock(void)
{
	return (double)clock_now() / SECOND;
}

void survey_free(struct survey *survey)
{
	if (!survey)
		return;
	iterator_free(survey->iterator);
	kernel_log_close(&survey->log);
	groups_clear(&survey->groups);
	table_clear(&survey->members);
	free(survey->processes);
	free(survey->directory);
	free(survey);
}

static int check_root(struct survey *survey, struct error *error)
{
	struct process_counters root;
	int result = survey->root > 0 ? process_read_stat(survey->root, &root) : -ESRCH;

	if (result == -ENOTSUP)
		return error_set(error, result,
				 "cannot follow %d: it is a kernel thread, with no memory of its "
				 "own; name a process",
				 survey->root);
	if (result < 0)
		return error_set(error, result, "cannot follow %d: %s", survey->root,
				 result == -ESRCH ? "no such process" : strerror(-result));
	if (process_read_sizes(&root) < 0)
		return error_set(error, -ESRCH,
				 "cannot follow %d: it is a zombie or a thread; name a running "
				 "process",
				 survey->root);
	survey->root_start_ticks = root.start_ticks;
	return 0;
}

static int check_directory(struct survey *survey, const char *path, struct error *error)
{
	struct statfs system;
	AUTO(close) int members = -1;

	survey->directory = realpath(path, NULL);
	if (!survey->directory || statfs(survey->directory, &system) < 0)
		return error_set(
			error, -errno,
			"cannot follow cgroup %s: %s; name a directory under /sys/fs/cgroup", path,
			strerror(errno));
	if (system.f_type == CGROUP_SUPER_MAGIC || system.f_type == CGROUP2_SUPER_MAGIC)
		members = file_open(0, "%s/cgroup.procs", survey->directory);
	if (members == -EACCES)
		return error_set(error, members, "cannot follow cgroup %s: %s; run as root", path,
				 strerror(EACCES));
	if (members < 0)
		return error_set(error, -EINVAL,
				 "cannot follow %s: it is not a cgroup; name a directory under "
				 "/sys/fs/cgroup",
				 path);
	return 0;
}

static int check_proc(struct error *error)
{
	char self[32] = "";

	if (readlink("/proc/self", self, sizeof(self) - 1) < 0 ||
	    strtol(self, NULL, 10) != getpid())
		return error_set(error, -ENOENT,
				 "cannot list processes: /proc is missing, or belongs to another "
				 "PID namespace; mount this namespace's");
	return 0;
}

static void choose_method(struct survey *survey)
{
	const char *disabled = getenv("LEAKD_DISABLE");
	int result;

	if (disabled && strstr(disabled, "task_iterator")) {
		survey->why_no_iterator = "iterator_disabled";
	} else if (survey->type != SCOPE_PROCESS || !survey->sees_host_pids) {
		result = iterator_new(survey->type == SCOPE_TREE, &survey->iterator);
		if (result == -EPERM || result == -EACCES)
			survey->why_no_iterator = "iterator_needs_root";
		else if (result < 0)
			survey->why_no_iterator = "iterator_unsupported";
	}
	if (!survey->iterator)
		kernel_log_open(&survey->log);
}

int survey_new(const struct scope *scope, struct survey **survey, struct error *error)
{
	AUTO(survey_free) struct survey *made = calloc(1, sizeof(*made));
	const struct process_counters *processes;
	int result = check_proc(error);
	size_t count;

	if (!made)
		return error_set(error, -ENOMEM, "cannot start a survey: out of memory");
	*made = (struct survey){ .type = scope->type,
				 .root = scope->pid,
				 .log.fd = -1,
				 .batching = batching_find(),
				 .sees_host_pids = process_own_pid_namespace() == 0 };
	table_init(&made->members, sizeof(struct member), MOST_PROCESSES);
	if (result == 0 && (scope->type == SCOPE_PROCESS || scope->type == SCOPE_TREE))
		result = check_root(made, error);
	if (result == 0 && scope->type == SCOPE_CGROUP)
		result = check_directory(made, scope->path, error);
	if (result < 0)
		return result;
	result = groups_init(&made->groups, scope->type == SCOPE_HOST, made->directory);
	choose_method(made);
	/* A tree's members must be known before any of them is orphaned. */
	if (result == 0 && scope->type == SCOPE_TREE)
		result = survey_processes(made, &processes, &count);
	if (result < 0)
		return error_set(error, result, "cannot start a survey: %s", strerror(-result));
	*survey = TAKE(made);
	return 0;
}

/* Sizes are read later, and only for those in scope. */
static int sight_one(pid_t pid, struct sighting **sightings, size_t *count)
{
	struct process_counters counters;
	int result = process_read_stat(pid, &counters);

	/* A process that could not be read must not pass for one that has ended. */
	if (result < 0)
		return result == -ENOMEM || result == -EMFILE || result == -ENFILE ? result : 0;
	if (!ARRAY_APPEND(*sightings, *count))
		return -ENOMEM;
	(*sightings)[*count - 1].counters = counters;
	return 0;
}

static int sight(const struct survey *survey, const struct table *listed,
		 struct sighting **sightings, size_t *count)
{
	AUTO(free) pid_t *pids = NULL;
	size_t pid_count = 0;
	int result;

	if (survey->iterator)
		return iterator_read(survey->iterator, sightings, count);
	if (survey->type == SCOPE_PROCESS)
		return sight_one(survey->root, sightings, count);
	result = process_list(SIZE_MAX, &pids, &pid_count);
	for (size_t i = 0; result == 0 && i < pid_count; i++)
		if (survey->type != SCOPE_CGROUP || table_find(listed, pids[i]))
			result = sight_one(pids[i], sightings, count);
	return result;
}

static bool is_in_scope(const struct survey *survey, const struct table *listed,
			const struct sighting *sighting)
{
	const struct process_counters *process = &sighting->counters;
	const struct member *known, *parent;

	if (survey->type == SCOPE_HOST)
		return true;
	if (survey->type == SCOPE_CGROUP)
		return table_find(listed, process->pid);
	if (process->pid == survey->root && process->start_ticks == survey->root_start_ticks)
		return true;
	if (survey->type == SCOPE_PROCESS)
		return false;
	known = table_find(&survey->members, process->pid);
	if (sighting->descendant || (known && known->start_ticks == process->start_ticks))
		return true;
	parent = table_find(&survey->members, process->parent);
	return parent && parent->pass == survey->pass;
}

static int admit(struct survey *survey, struct sighting *sighting)
{
	struct member *member = table_insert(&survey->members, sighting->counters.pid);

	if (!member)
		return -ENOMEM;
	if (member->start_ticks != sighting->counters.start_ticks)
		*member = (struct member){ .start_ticks = sighting->counters.start_ticks };
	member->pass = survey->pass;
	sighting->member = true;
	if (survey->type == SCOPE_TREE && survey->iterator && !sighting->descendant)
		iterator_follow(survey->iterator, sighting);
	return 0;
}

static int admit_all(struct survey *survey, const struct table *listed, struct sighting *sightings,
		     size_t count)
{
	/* Once PIDs have wrapped round, a child can come before its parent. */
	for (bool again = true; TAKE_AND_SET(again, false);) {
		for (struct sighting *next = sightings; next < sightings + count; next++) {
			if (next->member || !is_in_scope(survey, listed, next))
				continue;
			if (admit(survey, next) < 0)
				return -ENOMEM;
			again = survey->type == SCOPE_TREE;
		}
	}
	return 0;
}

static bool was_seen(uint64_t pid, void *member, void *survey)
{
	(void)pid;
	return ((struct member *)member)->pass == ((struct survey *)survey)->pass;
}

static uint64_t cgroup_of(struct survey *survey, const struct sighting *sighting)
{
	pid_t pid = sighting->counters.pid;
	struct member *member = table_find(&survey->members, pid);
	/* /proc gives no sign of a move, so a token that changes now and then stands in. */
	uint64_t token = survey->iterator ? sighting->cgroup_token
					  : 1 + (survey->pass + pid) / RECHECK_EVERY;

	if (member->cgroup_token != token || !groups_keep(&survey->groups, member->cgroup)) {
		AUTO(free) char *path = hierarchy_path_of(&survey->groups.hierarchy, pid);

		if (path)
			member->cgroup = groups_follow(&survey->groups, path);
		member->cgroup_token = token;
		groups_keep(&survey->groups, member->cgroup);
	}
	return member->cgroup;
}

static int list_members(struct survey *survey, struct sighting *sightings, size_t sighting_count,
			size_t *count)
{
	struct process_counters *list =
		reallocarray(survey->processes, survey->members.count + 1, sizeof(*list));
	pid_t self = getpid();

	if (!list)
		return -ENOMEM;
	survey->processes = list;
	*count = 0;
	for (struct sighting *next = sightings; next < sightings + sighting_count; next++) {
		struct process_counters *process = &next->counters;

		if (!next->member || process->pid == self || *count == survey->members.count ||
		    (!survey->iterator && process_read_sizes(process) < 0))
			continue;
		if (survey->sees_host_pids)
			process->host_pid = process->pid;
		process->cgroup = cgroup_of(survey, next);
		process->noise = batching_noise(&survey->batching, process->threads);
		list[(*count)++] = *process;
	}
	return 0;
}

int survey_processes(struct survey *survey, const struct process_counters **processes,
		     size_t *count)
{
	AUTO(free) struct sighting *sightings = NULL;
	size_t sighting_count = 0;
	CLEARED(table) struct table listed;
	int result = 0;

	survey->pass++;
	kernel_log_advance(&survey->log);
	table_init(&listed, 0, MOST_PROCESSES);
	if (survey->type == SCOPE_CGROUP)
		result = hierarchy_walk(survey->directory, hierarchy_read_members, &listed);
	result = result ?: sight(survey, &listed, &sightings, &sighting_count);
	result = result ?: admit_all(survey, &listed, sightings, sighting_count);
	if (result < 0)
		return result;
	table_filter(&survey->members, was_seen, survey);
	result = list_members(survey, sightings, sighting_count, count);
	*processes = survey->processes;
	return result;
}

int survey_observe(struct survey *survey, struct observation *observation)
{
	AUTO(free) char *own = hierarchy_path_of(&survey->groups.hierarchy, getpid());
	struct observation seen = { 0 };
	int result = survey_processes(survey, &seen.processes, &seen.process_count);

	seen.time = survey_clock();
	seen.wall_time = clock_wall_seconds();
	seen.own_cgroup = own ? groups_follow(&survey->groups, own) : 0;
	groups_keep(&survey->groups, seen.own_cgroup);
	result = result ?: groups_read(&survey->groups);
	seen.groups = survey->groups.list;
	seen.group_count = survey->groups.count;
	*observation = result == 0 ? seen : (struct observation){ 0 };
	return result;
}

enum departure survey_departure(struct survey *survey, const struct process_counters *last)
{
	static const enum departure logged[] = {
		[OOM_SPARED] = DEPARTURE_EXITED, [OOM_KILLED] = DEPARTURE_OOM_KILLED
	};

	return survey->iterator ? iterator_departure(survey->iterator, last)
				: logged[kernel_log_oom_evidence(&survey->log, last->pid)];
}

const struct hierarchy *survey_hierarchy(const struct survey *survey)
{
	return &survey->groups.hierarchy;
}

int survey_notes(const struct survey *survey, struct remarks *notes)
{
	bool wants_cgroups = survey->type == SCOPE_HOST || survey->type == SCOPE_CGROUP;
	const struct {
		bool applies;
		const char *code;
	} gaps[] = {
		{ survey->why_no_iterator, survey->why_no_iterator },
		{ !survey->iterator && survey->type == SCOPE_TREE, "orphans_missed" },
		{ !survey->iterator && survey->log.fd < 0, "kills_inferred" },
		{ !survey->sees_host_pids && survey->type == SCOPE_HOST, "other_pids_unseen" },
		{ survey->groups.hierarchy.version == 0, "no_memory_cgroup" },
		{ survey->groups.hierarchy.version != 0 && wants_cgroups &&
			  !survey->groups.scope_path,
		  "cgroup_not_charged" },
	};
	int result = 0;

	for (size_t i = 0; result == 0 && i < COUNT(gaps); i++)
		result = gaps[i].applies ? REMARK(notes, gaps[i].code) : 0;
	return result;
}
