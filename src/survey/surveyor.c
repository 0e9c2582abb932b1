#include "survey/surveyor.h"

#include "proc/descriptors.h"
#include "proc/process.h"
#include "survey/clerk.h"
#include "survey/container.h"
#include "survey/name.h"

#include <math.h>
#include <string.h>
#include <time.h>

#define HOST_RESERVE (32.0 * MIB)
#define THRASHING 0.4

struct surveyor {
	struct survey *survey;
	struct monitor *monitor;
	struct clerk clerk;
	struct observation latest;
};

static bool has_moved(const struct process_counters *last)
{
	struct process_counters now;

	return process_read(last->pid, &now) == 0 && now.start_ticks == last->start_ticks;
}

static int count_descriptors(pid_t pid, struct descriptor_question *asked)
{
	int count = descriptors_count(pid);

	if (count < 0)
		return count;
	asked->count = (uint32_t)count;
	if (asked->looks)
		asked->looks = descriptors_look(pid, asked->time, &asked->look, &asked->marks) == 0;
	return 0;
}

/* `survey` is NULL for a question that may wait, whose thread can outlive it. */
static void answer(void *survey, struct question *question)
{
	const struct process_counters *process = &question->process;
	double start = clock_seconds(CLOCK_THREAD_CPUTIME_ID);
	int *result = &question->result;

	switch (question->type) {
	case ASK_NAMES:
		question->names = (struct subject){ SUBJECT_CGROUP, ENDING_NONE, NAN, NAN };
		*result = process->pid ? name_process(survey_hierarchy(survey), process,
						      &question->names)
				       : survey_name_cgroup(question->cgroup, &question->names);
		break;
	case ASK_DEPARTURE:
		question->departure = survey_departure(survey, process);
		if (question->departure != DEPARTURE_OOM_KILLED && has_moved(process))
			question->departure = DEPARTURE_MOVED;
		break;
	case ASK_SLABS:
		*result = detail_read_slabs(&question->slabs.caches, &question->slabs.count);
		break;
	case ASK_TITLE:
		*result = name_read_title(process, &question->title);
		break;
	case ASK_DETAIL:
		*result = detail_read(process->pid, &question->detail);
		break;
	case ASK_HOLDINGS:
		*result = detail_read_holdings(process->pid, &question->holdings);
		break;
	case ASK_DESCRIPTORS:
		*result = count_descriptors(process->pid, &question->descriptors);
		break;
	case ASK_TMPFS:
		*result = detail_fullest_tmpfs(process->pid, &question->tmpfs);
		break;
	}
	question->cpu_seconds = clock_seconds(CLOCK_THREAD_CPUTIME_ID) - start;
}

/* PIDs and start times mean something only within one boot and one PID namespace. Stored keys
 * come from this hash, so the id keeps the newline that its file has. */
static uint64_t boot_identity(void)
{
	struct label id = format_label("%s\n", process_boot_id().text);
	char pid_space[64] = "";

	if (readlink("/proc/self/ns/pid", pid_space, sizeof(pid_space) - 1) < 0)
		pid_space[0] = '\0';
	return hash_bytes(hash_bytes(0, pid_space, strlen(pid_space)), id.text, strlen(id.text));
}

int surveyor_new(const struct scope *scope, const struct monitor_rules *rules,
		 struct surveyor **surveyor, struct error *error)
{
	struct monitor_setting setting = { boot_identity(), getpid(), scope->type == SCOPE_TREE };
	AUTO(surveyor_free) struct surveyor *made = calloc(1, sizeof(*made));
	int result = made ? survey_new(scope, &made->survey, error) : 0;

	if (result < 0)
		return result;
	if (!made || monitor_new(&setting, rules, &made->monitor) < 0)
		return error_set(error, -ENOMEM, "cannot start watching: out of memory");
	made->clerk = (struct clerk){ made->monitor, answer, made->survey };
	*surveyor = TAKE(made);
	return 0;
}

void surveyor_free(struct surveyor *surveyor)
{
	if (!surveyor)
		return;
	clerk_clear(&surveyor->clerk);
	monitor_free(surveyor->monitor);
	survey_free(surveyor->survey);
	free(surveyor);
}

struct monitor *surveyor_monitor(const struct surveyor *surveyor)
{
	return surveyor->monitor;
}

int surveyor_run(struct surveyor *surveyor, struct error *error)
{
	int result = survey_observe(surveyor->survey, &surveyor->latest);

	result = result ?: monitor_observe(surveyor->monitor, &surveyor->latest);
	if (result == 0) {
		clerk_answer_all(&surveyor->clerk);
		result = monitor_judge(surveyor->monitor);
	}
	if (result < 0)
		return error_set(error, result, "cannot take a survey: %s", strerror(-result));
	clerk_answer_all(&surveyor->clerk);
	return 0;
}

int surveyor_notes(const struct surveyor *surveyor, struct remarks *notes)
{
	return monitor_notes(surveyor->monitor, notes) ?: survey_notes(surveyor->survey, notes);
}

bool observation_has_room(const struct observation *observation, uint64_t bytes,
			  struct error *reason)
{
	uint64_t key = observation->own_cgroup;

	if (observation->group_count == 0)
		return !error_set(reason, -EAGAIN, "no survey has shown how much memory is free");
	for (size_t i = observation->group_count; i-- > 0;) {
		const struct group_counters *group = &observation->groups[i];
		double limit = (double)group->limit;
		double spare =
			limit - (double)group->firm - (i ? 0 : MAX(HOST_RESERVE, limit / 100));

		if (i > 0 && group->key != key)
			continue;
		key = group->parent;
		if (spare < (double)bytes)
			return !error_set(reason, -ENOMEM,
					  "%s can spare %s, and an investigation may take %s",
					  i ? "leakd's cgroup" : "the host",
					  format_bytes(MAX(spare, 0)).text,
					  format_bytes((double)bytes).text);
		if (i == 0 && group->pressure >= THRASHING && spare < limit / 10)
			return !error_set(reason, -ENOMEM,
					  "the host spends %.0f%% of its time short of memory",
					  100 * group->pressure);
	}
	return true;
}

bool surveyor_has_room(const struct surveyor *surveyor, uint64_t bytes, struct error *reason)
{
	return observation_has_room(&surveyor->latest, bytes, reason);
}
