/* Kills its owner, and so its probes, unless it is pushed back in time: even when the owner is
 * stopped, stuck or frozen. */
#pragma once

struct dead_man;

int dead_man_new(struct dead_man **dead_man);
void dead_man_free(struct dead_man *dead_man);
void dead_man_push(struct dead_man *dead_man, double seconds); /* 0 disarms it */
