/* /proc/PID/maps and smaps: entry by entry, or as a list. */
#pragma once

#include "base/heartbeat.h"
#include "model/finding.h"
#include "proc/mounts.h"

#include <limits.h>

struct mapping {
	uint64_t start, end;
	bool readable, writable, executable, shared;
	bool shared_memory; /* shared, with no disk behind it: tmpfs, memfd, System V or anonymous
			     */
	const char *path;   /* "" if anonymous; "[heap]" */
	uint64_t offset, device, inode;
	/* Set by target/image.h. */
	struct module *module; /* NULL unless it is part of a loaded ELF file */
	uint64_t bias;	       /* what is added to the module's addresses */
};

/* What smaps adds to a mapping. Sizes are bytes. */
struct mapping_usage {
	uint64_t anonymous, proportional, swap;
	bool not_inherited; /* MADV_DONTFORK */
};

/* For text from elsewhere, set `file` alone. */
struct maps_reader {
	FILE *file;
	pid_t thread;
	bool knows_tmpfs;
	struct tmpfs_devices tmpfs;
	char line[PATH_MAX + 128];
};

/* `name` is "maps" or "smaps". The reader may be closed even if this fails. */
int maps_open(pid_t thread, const char *name, struct maps_reader *reader);
static inline void maps_close_cleanup(struct maps_reader *reader)
{
	fclose_cleanup(&reader->file);
}
/* False at the end, which comes early if the thread exits. The path lasts until the next call. */
bool maps_next(struct maps_reader *reader, struct mapping *mapping);
bool smaps_next(struct maps_reader *reader, struct mapping *mapping, struct mapping_usage *usage);

#define MAPS_MAX_DATA (128 * 1024) /* past this many mappings, only code is listed */
#define MAPS_MAX_CODE (16 * 1024)  /* and only this much more of it */

struct maps {
	struct mapping *items; /* sorted, and never overlapping */
	size_t count, omitted;
	struct texts paths;
	struct heartbeat heartbeat; /* for maps_read(); optional */
};

/* Fills an empty list; clear it even on failure. */
int maps_read(struct maps_reader *reader, struct maps *maps);
struct mapping *maps_find(const struct maps *maps, uint64_t address);
void maps_clear(struct maps *maps);
