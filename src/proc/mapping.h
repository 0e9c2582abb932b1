/* One line of /proc/PID/maps. */
#pragma once

#include "base/base.h"

struct mapping {
	uint64_t start, end;
	bool readable, writable, executable, shared;
	const char *path;      /* "" if anonymous; "[heap]" */
	struct module *module; /* NULL unless it is part of a loaded ELF file */
	uint64_t bias;	       /* what is added to the module's addresses */
	uint64_t offset, device, inode;
};
