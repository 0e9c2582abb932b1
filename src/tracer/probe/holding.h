/* Steers bpf/holds.h, which stops what leakd launched until leakd has looked at it. */
#pragma once

#include "tracer/probe/probe.h"

#include "leashes.h"

void probe_allow_holds(struct probe *probe, bool allowed);
/* Lets a process group be held, as one of LEASHES; 0 for none. */
void probe_set_leash(struct probe *probe, size_t index, pid_t group);
bool probe_saw_escape(const struct probe *probe); /* a descendant ran a program unheld */
void probe_note_escape(struct probe *probe);
/* Makes ready to hold the forks of a command that has yet to run, and of its descendants. */
int probe_watch_forks(struct probe *probe, pid_t command);
void probe_follow_forks(struct probe *probe, int slot, bool follow);
/* Appends the registers of every thread of a process that is held at its exit. */
int probe_read_registers(struct probe *probe, int slot, uint64_t **values, size_t *count);
