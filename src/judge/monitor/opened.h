/* Descriptors under watch. A process is counted only once the survey's free hint says that it has
 * many, or more than it had, so the others cost nothing. */
#pragma once

#include "judge/monitor/roster.h"

void opened_free(struct opened *opened);
bool opened_is_due(const struct monitor *monitor, const struct watched *process);
bool opened_ask(struct monitor *monitor, const struct watched *process, struct question *question);
void opened_hear(struct monitor *monitor, struct watched *process, const struct question *answer);
/* Before groups are judged, which are told what descriptors account for; and last of all. */
void opened_judge(struct monitor *monitor);
void opened_settle(struct monitor *monitor);
/* Adds to the finding of a process or a group, once the rest is written. */
int opened_describe(const struct monitor *monitor, const struct watched *watched,
		    struct finding *finding);
