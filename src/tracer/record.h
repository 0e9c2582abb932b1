/* Turns the events of the ring buffer into entries in a program's ledgers. */
#pragma once

#include "tracer/program.h"

/* Ignores an event that is another image's, or that a ledger has no use for. */
void record_event(struct program *program, const struct event_head *event);
