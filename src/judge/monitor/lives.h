/* The earlier lives of each workload. */
#pragma once

#include "judge/monitor/roster.h"

void lives_init(struct monitor *monitor);
const struct past *lives_of(const struct monitor *monitor, uint64_t workload); /* or NULL */
/* The rules by which a process's size is judged. They last until a life is added. */
struct trend_rules lives_rules(const struct monitor *monitor, const struct watched *process);
/* Adds a process that has ended. False if there was nothing to learn from it. */
bool lives_add(struct monitor *monitor, const struct watched *process);
