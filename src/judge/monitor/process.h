/* Gives each process a verdict and a kind, and tells its groups what growth it accounts for. */
#pragma once

#include "judge/monitor/roster.h"

void processes_judge(struct monitor *monitor);
