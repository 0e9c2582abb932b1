/* A subject's record, its names, and the service that those put it in. */
#include "survey/monitor/state.h"

#include <fnmatch.h>
#include <string.h>

struct watched *watched_new(enum subject_type type, uint64_t key, double now)
{
	AUTO(watched_free) struct watched *watched = calloc(1, sizeof(*watched));

	if (!watched)
		return NULL;
	watched->subject = (struct subject){ .type = type, .started_at = NAN, .ended_at = NAN };
	watched->is = (struct facts){
		.entry = { .key = key, .service = key, .type = type, .seconds_to_limit = NAN },
		.first_seen = now,
		.last_seen = now,
		.levelled_off_at = NAN,
		.seconds_needed = NAN,
		.room = INFINITY,
	};
	watched->wants_name = true;
	if (type != SUBJECT_PROCESS) {
		watched->group = calloc(1, sizeof(*watched->group));
		if (!watched->group)
			return NULL;
		watched->group->is = (struct group_facts){ NO_PART, NAN, NAN };
	}
	return TAKE(watched);
}

size_t watched_tracks(const struct watched *watched, struct track *tracks[MOST_TRACKS])
{
	size_t count = 0;

	tracks[count++] = (struct track *)&watched->size;
	if (watched->group) {
		for (size_t part = 0; part < PART_COUNT; part++)
			tracks[count++] = &watched->group->parts[part];
		tracks[count++] = &watched->group->population;
	} else if (watched->looks) {
		tracks[count++] = &watched->looks->private_bytes;
	}
	return count;
}

void watched_free(struct watched *watched)
{
	struct track *tracks[MOST_TRACKS];

	if (!watched)
		return;
	for (size_t i = watched_tracks(watched, tracks); i-- > 0;)
		track_clear(tracks[i]);
	if (watched->group) {
		free(watched->group->culprit);
		free(watched->group->slabs);
	}
	subject_clear(&watched->subject);
	free(watched->group);
	free(watched->looks);
	free(watched->limit_name);
	free(watched);
}

static bool is_excluded_by(const char *pattern, const struct subject *subject)
{
	const char *const names[] = { subject->comm, subject->name,	 subject->unit,
				      subject->pod,  subject->container, subject->cgroup };

	for (size_t i = 0; i < COUNT(names); i++)
		if (names[i] &&
		    (strcmp(pattern, names[i]) == 0 ||
		     fnmatch(pattern, names[i], pattern[0] == '/' ? FNM_LEADING_DIR : 0) == 0))
			return true;
	return survey_selects(&(struct selector){ .pod = pattern }, subject) ||
	       survey_selects(&(struct selector){ .unit = pattern }, subject);
}

void watched_apply_exclusions(const struct monitor *monitor, struct watched *watched)
{
	watched->excluded = false;
	for (size_t i = 0; i < monitor->exclusions.count && !watched->excluded; i++)
		watched->excluded = is_excluded_by(monitor->exclusions.items[i], &watched->subject);
}

static uint64_t hash_text(uint64_t seed, const char *text)
{
	return hash_bytes(seed, text ? text : "", text ? strlen(text) : 0);
}

/* Kubernetes ends a pod's name with a hash and a random part, in an alphabet with no vowels. */
static size_t workload_length(const char *pod)
{
	size_t length = strlen(pod);

	for (int part = 0; part < 2; part++) {
		const char *dash = memrchr(pod, '-', length);
		size_t size = dash ? length - (size_t)(dash + 1 - pod) : 0;

		if (size < 5 || strspn(dash + 1, "bcdfghjklmnpqrstvwxz2456789") < size)
			break;
		length -= size + 1;
	}
	return length;
}

/* What outlives the process: its container or its unit. 0 if it has neither. */
static uint64_t owner_of(const struct subject *subject)
{
	if (subject->pod)
		return hash_bytes(
			hash_text(hash_text(1, subject->pod_namespace), subject->container),
			subject->pod, workload_length(subject->pod));
	if (subject->container || subject->container_id)
		return hash_text(2,
				 subject->container ? subject->container : subject->container_id);
	/* A scope is a login or a terminal, whose processes have nothing to do with each other. */
	if (subject->unit && text_ends_with(subject->unit, ".service"))
		return hash_text(3, subject->unit);
	return 0;
}

static void place_in_service(struct watched *watched)
{
	const struct subject *subject = &watched->subject;
	uint64_t service = owner_of(subject);

	/* Otherwise a forked worker goes with its master, and a program with its supervisor. */
	if (!service && watched->parent && watched->is.counters.forked)
		service = watched->parent->is.entry.service;
	if (!service && !watched->group)
		service = hash_text(hash_text(watched->is.counters.parent, subject->cgroup),
				    subject->name);
	if (service)
		watched->is.entry.service = service;
	watched->is.lineage = hash_text(service, subject->name) | 1;
}

int watched_name(struct monitor *monitor, struct watched *watched)
{
	struct subject named = { .type = watched->subject.type,
				 .started_at = NAN,
				 .ended_at = NAN };
	int result = 0;

	if (named.type == SUBJECT_PROCESS)
		result = monitor->senses->name_process(monitor->survey, &watched->is.counters,
						       &named);
	else if (named.type == SUBJECT_CGROUP)
		result = monitor->senses->name_cgroup(watched->group->counters.path, &named);
	/* One that has just gone has fewer names than it had. */
	if (result < 0 || (watched->subject.command_line && !named.command_line)) {
		subject_clear(&named);
		return result;
	}
	subject_clear(&watched->subject);
	watched->subject = named;
	watched->wants_name = false;
	watched->is.named_at_faults = watched->is.counters.minor_faults;
	place_in_service(watched);
	watched_apply_exclusions(monitor, watched);
	return 0;
}
