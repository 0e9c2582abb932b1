/* Sets a target up for the program that it runs, and keeps up with its changes. */
#pragma once

#include "tracer/bursts.h"

void tend_notice_changes(struct target *target); /* execs and stops */
/* Any program that it ran before is forgotten. */
int tend_set_up(struct bursts *bursts, struct target *target, struct error *error);
void tend_target(struct bursts *bursts, struct target *target);
