#pragma once

#include "base/base.h"

/* Refuses what cannot be traced, and says why. With `start_ticks`, also a PID that was reused. */
int check_process(pid_t pid, uint64_t start_ticks, struct error *error);
