#include "proc/detail.h"

#include "proc/fields.h"
#include "proc/maps.h"
#include "proc/process.h"
#include "proc/root.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>

enum {
	MOST_MAPPINGS = 100000,
	MOST_FILES = 4096,
	LARGEST_GUARD = 64 * KIB,
};

static void read_mappings(pid_t thread, struct process_detail *detail)
{
	AUTO(maps_close) struct maps_reader reader;
	uint64_t guard_end = 0, largest_shared = 0;
	struct mapping mapping;

	if (maps_open(thread, "maps", &reader) < 0)
		return;
	while (detail->mappings < MOST_MAPPINGS && maps_next(&reader, &mapping)) {
		uint64_t size = mapping.end - mapping.start;

		detail->mappings++;
		if (strcmp(mapping.path, "[heap]") == 0)
			detail->heap += size;
		/* A thread's stack is anonymous memory right above a small guard. */
		if (!*mapping.path && mapping.start == guard_end && mapping.writable)
			detail->stacks++;
		if (!*mapping.path && size <= LARGEST_GUARD && !mapping.readable &&
		    !mapping.writable && !mapping.executable)
			guard_end = mapping.end;
		if (size > largest_shared && mapping.shared_memory) {
			largest_shared = size;
			snprintf(detail->shared_file, sizeof(detail->shared_file), "%s",
				 mapping.path);
		}
	}
}

int detail_read(pid_t pid, struct process_detail *detail)
{
	pid_t thread = process_living_thread(pid);
	AUTO(free) char *rollup = NULL;
	int result = thread < 0 ? thread
				: file_read(&rollup, SMALL_FILE, "/proc/%d/task/%d/smaps_rollup",
					    pid, thread);

	if (result < 0)
		return result == -ENOENT ? -ESRCH : result;
	*detail = (struct process_detail){
		.anonymous = bytes_field(rollup, "Anonymous:"),
		.shared = bytes_field(rollup, "Pss_Shmem:"),
		.swap = bytes_field(rollup, "Swap:"),
		.lazy_free = bytes_field(rollup, "LazyFree:"),
		.private_dirty = bytes_field(rollup, "Private_Dirty:"),
		/* Linux 5.3 split the proportional size by type. */
		.proportional =
			bytes_field(rollup, strstr(rollup, "Pss_Anon:") ? "Pss_Anon:" : "Pss:"),
	};
	read_mappings(thread, detail);
	detail->descriptors = process_count_descriptors(thread);
	return 0;
}

static void note_descriptor(int folder, int descriptor, const struct tmpfs_devices *devices,
			    struct holdings *holdings)
{
	struct held_file file = { 0 }, *largest = &holdings->on_disk;
	struct statx status;
	char number[16];

	snprintf(number, sizeof(number), "%d", descriptor);
	if (readlinkat(folder, number, file.path, sizeof(file.path) - 1) < 0)
		return;
	holdings->sockets += text_starts_with(file.path, "socket:");
	/* Cached attributes only: a file server that has hung must not stall the survey. */
	if (file.path[0] != '/' ||
	    statx(folder, number, AT_STATX_DONT_SYNC, STATX_TYPE | STATX_BLOCKS | STATX_SIZE,
		  &status) < 0 ||
	    !S_ISREG(status.stx_mode))
		return;
	file.bytes = MIN(status.stx_blocks * 512, status.stx_size);
	if (text_starts_with(file.path, "/memfd:") ||
	    mounts_is_tmpfs(devices, makedev(status.stx_dev_major, status.stx_dev_minor)))
		largest = &holdings->in_memory;
	if (file.bytes > largest->bytes)
		*largest = file;
}

int detail_read_holdings(pid_t pid, struct holdings *holdings)
{
	pid_t thread = process_living_thread(pid);
	AUTO(close) int folder = thread < 0 ? thread : file_open(O_PATH, "/proc/%d/fd", thread);
	AUTO(free) int *descriptors = NULL;
	struct tmpfs_devices devices;
	size_t count;
	int result = folder < 0
			     ? folder
			     : process_list_descriptors(thread, MOST_FILES, &descriptors, &count);

	if (result < 0)
		return result;
	*holdings = (struct holdings){ .descriptors = process_count_descriptors(thread) };
	mounts_find_tmpfs(thread, &devices);
	for (size_t i = 0; i < count; i++)
		note_descriptor(folder, descriptors[i], &devices, holdings);
	return 0;
}

/* A target may have put anything over its mount point, so nothing but tmpfs itself is asked. */
static uint64_t tmpfs_used(pid_t pid, const struct mount *mount)
{
	AUTO(close) int root = root_open(pid), fd = root_find(root, mount->point, O_NOFOLLOW);
	struct statfs system;
	struct statx status;

	if (fd < 0 || statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, 0, &status) < 0 ||
	    makedev(status.stx_dev_major, status.stx_dev_minor) != mount->device ||
	    fstatfs(fd, &system) < 0)
		return 0;
	return (system.f_blocks - system.f_bfree) * (uint64_t)system.f_bsize;
}

int detail_fullest_tmpfs(pid_t pid, struct held_file *fullest)
{
	AUTO(free) char *text = mounts_read(pid);
	struct held_file found = { 0 };
	struct mount mount;
	int seen = 0;

	for (char *cursor = text; seen < MOST_TMPFS && mounts_next(&cursor, &mount);) {
		uint64_t used;

		if (strcmp(mount.type, "tmpfs") != 0)
			continue;
		seen++;
		used = tmpfs_used(pid, &mount);
		if (used > found.bytes) {
			found.bytes = used;
			snprintf(found.path, sizeof(found.path), "%s", mount.point);
		}
	}
	if (found.bytes == 0)
		return -ENOENT;
	*fullest = found;
	return 0;
}

int detail_read_slabs(struct slab_cache **caches, size_t *count)
{
	AUTO(free) struct slab_cache *found = NULL;
	AUTO(free) char *text = NULL;
	int result = file_read(&text, MIB, "/proc/slabinfo");
	size_t found_count = 0;

	if (result < 0)
		return result;
	/* NAME ACTIVE_OBJECTS ALL_OBJECTS OBJECT_SIZE ... */
	for (char *cursor = text, *line; (line = strsep(&cursor, "\n"));) {
		const char *name = strsep(&line, " ");
		uint64_t active = line ? strtoull(line, &line, 10) : 0;
		struct slab_cache *cache;

		if (active == 0)
			continue;
		cache = ARRAY_APPEND(found, found_count);
		if (!cache)
			return -ENOMEM;
		strtoull(line, &line, 10);
		cache->bytes = active * strtoull(line, NULL, 10);
		snprintf(cache->name, sizeof(cache->name), "%s", name);
	}
	*caches = TAKE(found);
	*count = found_count;
	return 0;
}
