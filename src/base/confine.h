/* Gives up privileges for good, before a process parses bytes that a target controls. A system call
 * that a level does not allow fails with ENOSYS; an open() that it does not allow, with EACCES.
 * Descriptors that are already open keep working. No level can use the network, run a program, open
 * a file for writing, or change another process through ptrace or process_vm_writev. */
#pragma once

#include "base/base.h"

enum confinement {
	/* Has its descriptors: it can open nothing, and has no capabilities. Under a sanitizer it
	 * must leave by _exit(), since the check for leaks opens files. */
	CONFINE_READER,
	/* Opens files to read, though not with openat2(), whose flags a filter cannot see. It loads
	 * BPF programs and sets probes, which takes CAP_SYS_ADMIN; what a BPF program may do is the
	 * kernel's to limit. It signals only itself. */
	CONFINE_TRACER,
	/* A tracer that has started a command, and so may signal other processes. */
	CONFINE_LAUNCHER,
};

/* Call it with no other thread running: capabilities belong to threads. Children inherit it. A
 * tracer may go on to become a reader. */
int confine(enum confinement level, struct error *error);
