/* Brings a scope's surveys to a monitor, and answers its questions. No target can hold that up: a
 * read that may wait for one is made on another thread, which is left behind if it does wait. */
#pragma once

#include "judge/monitor/monitor.h"
#include "survey/survey.h"

struct surveyor;

/* The scope is copied. Refuses one that does not exist. */
int surveyor_new(const struct scope *scope, const struct monitor_rules *rules,
		 struct surveyor **surveyor, struct error *error);
void surveyor_free(struct surveyor *surveyor);
DEFINE_CLEANUP(struct surveyor *, surveyor_free)
struct monitor *surveyor_monitor(const struct surveyor *surveyor); /* which it owns */
/* Takes one survey and has it judged. A failure loses that survey alone. */
int surveyor_run(struct surveyor *surveyor, struct error *error);
/* Adds how the survey is made and what it cannot see, for a report's notes. */
int surveyor_notes(const struct surveyor *surveyor, struct remarks *notes);
/* Whether the host, and leakd's own cgroup, can spare `bytes` for an investigation. If they
 * cannot, `reason` says why. */
bool surveyor_has_room(const struct surveyor *surveyor, uint64_t bytes, struct error *reason);
bool observation_has_room(const struct observation *observation, uint64_t bytes,
			  struct error *reason);
