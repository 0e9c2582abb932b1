/* Looks for the process, file or cache behind a group's growth. What it finds is the largest
 * candidate, not proof, and its remarks say no more than that. */
#pragma once

#include "judge/monitor/roster.h"

/* The listed member with the most children, or NULL. */
struct watched *culprit_spawner(const struct monitor *monitor, const struct watched *group);
/* Queues the questions of the searches that are due. */
void culprits_seek(struct monitor *monitor);
/* Says which process a group's question is about. False if it is no longer worth asking. */
bool culprit_ask(const struct monitor *monitor, struct watched *group, struct question *question);
void culprit_hear(const struct monitor *monitor, struct watched *group, struct question *answer);
int culprit_describe(const struct monitor *monitor, const struct watched *group,
		     struct remarks *notes);
