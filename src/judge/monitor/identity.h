/* What follows from a subject's names: its service, its workload, and whether it is left out. */
#pragma once

#include "judge/monitor/roster.h"

void identity_exclude(const struct monitor *monitor, struct watched *watched);
/* Takes the answer to ASK_NAMES or ASK_TITLE. */
void identity_hear(struct monitor *monitor, struct watched *watched, struct question *answer);
