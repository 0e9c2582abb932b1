#include "judge/monitor/identity.h"

#include "model/selector.h"

#include <fnmatch.h>
#include <string.h>

static bool is_excluded_by(const char *pattern, const struct subject *subject)
{
	const char *const names[] = { subject->comm, subject->name,	 subject->unit,
				      subject->pod,  subject->container, subject->cgroup };

	for (size_t i = 0; i < COUNT(names); i++)
		if (names[i] &&
		    (strcmp(pattern, names[i]) == 0 ||
		     fnmatch(pattern, names[i], pattern[0] == '/' ? FNM_LEADING_DIR : 0) == 0))
			return true;
	return selector_fits(&(struct selector){ .pod = pattern }, subject) ||
	       selector_fits(&(struct selector){ .unit = pattern }, subject);
}

void identity_exclude(const struct monitor *monitor, struct watched *watched)
{
	watched->excluded = false;
	for (size_t i = 0; i < monitor->exclusions.count && !watched->excluded; i++)
		watched->excluded = is_excluded_by(monitor->exclusions.items[i], &watched->subject);
}

static uint64_t hash_text(uint64_t seed, const char *text)
{
	return hash_bytes(seed, text ? text : "", text ? strlen(text) : 0);
}

/* What outlives the process: its container or its unit. 0 if it has neither. */
static uint64_t owner_of(const struct subject *subject)
{
	if (subject->pod)
		return hash_bytes(
			hash_text(hash_text(1, subject->pod_namespace), subject->container),
			subject->pod, pod_workload_length(subject->pod));
	if (subject->container || subject->container_id)
		return hash_text(2,
				 subject->container ? subject->container : subject->container_id);
	/* A scope is a login or a terminal, whose processes have nothing to do with each other. */
	if (subject->unit && text_ends_with(subject->unit, ".service"))
		return hash_text(3, subject->unit);
	return 0;
}

/* Two programs of one name are one workload only if they were launched alike, by one owner. */
static void place(struct watched *watched)
{
	const struct subject *subject = &watched->subject;
	struct facts *is = &watched->is;
	uint64_t service = owner_of(subject);

	if (is->launch)
		is->entry.workload =
			hash_text(hash_word(service + is->counters.forked) ^ is->launch,
				  subject->name) |
			1;
	/* Otherwise a forked worker goes with its master, and a program with its supervisor. */
	if (!service && watched->parent && is->counters.forked)
		service = watched->parent->is.entry.service;
	if (!service && !watched->group)
		service = hash_text(hash_text(is->counters.parent, subject->cgroup), subject->name);
	if (service)
		is->entry.service = service;
}

#define SWAP(a, b) ((a) = TAKE_AND_SET(b, a))

/* One that has just gone has fewer names than it had. The middle of a pod's name changes with its
 * template, so it is part of the version. */
void identity_hear(struct monitor *monitor, struct watched *watched, struct question *answer)
{
	struct subject *subject = &watched->subject;
	struct facts *is = &watched->is;

	if (answer->result < 0 || is->entry.ended)
		return;
	if (answer->type == ASK_TITLE && answer->title.command_line) {
		const char *pod = subject->pod, *last_part = pod ? strrchr(pod, '-') : NULL;

		SWAP(subject->name, answer->title.name);
		SWAP(subject->command_line, answer->title.command_line);
		SWAP(subject->version, answer->title.release);
		is->launch = answer->title.launch;
		is->version = last_part ? hash_bytes(answer->title.version, pod,
						     (size_t)(last_part - pod))
					: answer->title.version;
	} else if (answer->type == ASK_NAMES && (answer->names.cgroup || !subject->cgroup)) {
		if (is->launch) {
			SWAP(subject->name, answer->names.name);
			SWAP(subject->command_line, answer->names.command_line);
			SWAP(subject->version, answer->names.version);
		}
		SWAP(*subject, answer->names);
	}
	place(watched);
	identity_exclude(monitor, watched);
}
