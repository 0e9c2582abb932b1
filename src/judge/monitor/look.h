/* Decides when a process's page tables are worth reading, and keeps what was read. Reading them
 * takes time in proportion to its size and holds its mmap lock, so cheap counters must call for it
 * first, and the gap grows while nothing new turns up. */
#pragma once

#include "judge/monitor/roster.h"
#include "judge/shift.h"

bool look_is_due(const struct monitor *monitor, const struct watched *process);
bool look_is_affordable(const struct monitor *monitor, const struct watched *process);
void look_hear(struct monitor *monitor, struct watched *process, const struct question *answer);
struct shift looks_shift(const struct looks *looks); /* from the first to the last */
