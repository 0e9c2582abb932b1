/* The costly reads: page tables, mappings, open files and slab caches. Each is bounded. */
#include "survey/internal.h"
#include "target/memory.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>

enum {
	MOST_MAPPINGS = 100000,
	MOST_DESCRIPTORS = 100000,
	MOST_FILES = 4096,
	MOST_TMPFS = 64,
	LARGEST_GUARD = 64 * KIB,
};

struct mapping {
	uint64_t start, end;
	const char *permissions, *name;
};

static bool parse_mapping(char *line, struct mapping *mapping)
{
	char *next;

	line[strcspn(line, "\n")] = '\0';
	mapping->start = strtoull(line, &next, 16);
	if (*next != '-')
		return false;
	mapping->end = strtoull(next + 1, &next, 16);
	mapping->permissions = next + strspn(next, " ");
	for (int field = 0; field < 4; field++) {
		next += strspn(next, " ");
		next += strcspn(next, " ");
	}
	mapping->name = next + strspn(next, " ");
	return strlen(mapping->permissions) >= 4;
}

static bool is_shared_memory(const struct mapping *mapping)
{
	static const char *const prefixes[] = { "/dev/shm/", "/memfd:", "/SYSV",       "/dev/zero",
						"/run/",     "/tmp/",	"[anon_shmem:" };

	for (size_t i = 0; mapping->permissions[3] == 's' && i < COUNT(prefixes); i++)
		if (text_starts_with(mapping->name, prefixes[i]))
			return true;
	return false;
}

static void read_mappings(pid_t pid, pid_t thread, struct process_detail *detail)
{
	AUTO(free) char *path = text_format("/proc/%d/task/%d/maps", pid, thread);
	AUTO(fclose) FILE *maps = path ? fopen(path, "re") : NULL;
	uint64_t guard_end = 0, largest_shared = 0;
	AUTO(free) char *line = NULL;
	struct mapping mapping;
	size_t capacity = 0;

	while (maps && detail->mappings < MOST_MAPPINGS && getline(&line, &capacity, maps) > 0 &&
	       parse_mapping(line, &mapping)) {
		uint64_t size = mapping.end - mapping.start;

		detail->mappings++;
		if (strcmp(mapping.name, "[heap]") == 0)
			detail->heap += size;
		/* A thread's stack is anonymous memory right above a small guard. */
		if (!*mapping.name && mapping.start == guard_end &&
		    text_starts_with(mapping.permissions, "rw"))
			detail->stacks++;
		if (!*mapping.name && size <= LARGEST_GUARD &&
		    text_starts_with(mapping.permissions, "---"))
			guard_end = mapping.end;
		if (size > largest_shared && is_shared_memory(&mapping)) {
			largest_shared = size;
			snprintf(detail->shared_file, sizeof(detail->shared_file), "%s",
				 mapping.name);
		}
	}
}

static DIR *open_descriptors(pid_t pid, pid_t thread)
{
	AUTO(free) char *path = text_format("/proc/%d/task/%d/fd", pid, thread);

	return path ? opendir(path) : NULL;
}

static uint32_t count_descriptors(DIR *descriptors)
{
	struct stat status;
	uint32_t count = 0;

	/* From Linux 6.2, the directory's size is the count. */
	if (fstat(dirfd(descriptors), &status) == 0 && status.st_size > 0)
		return (uint32_t)status.st_size;
	for (const struct dirent *entry;
	     count < MOST_DESCRIPTORS && (entry = readdir(descriptors));)
		count += entry->d_name[0] != '.';
	rewinddir(descriptors);
	return count;
}

int survey_read_detail(pid_t pid, struct process_detail *detail)
{
	pid_t thread = process_living_thread(pid);
	AUTO(closedir) DIR *descriptors = NULL;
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
	read_mappings(pid, thread, detail);
	descriptors = open_descriptors(pid, thread);
	if (descriptors)
		detail->descriptors = count_descriptors(descriptors);
	return 0;
}

struct tmpfs_devices {
	dev_t items[MOST_TMPFS];
	size_t count;
};

static void find_tmpfs(pid_t thread, struct tmpfs_devices *devices)
{
	AUTO(free) char *text = NULL;
	struct mount mount;

	file_read(&text, MOUNTS_LIMIT, "/proc/%d/mountinfo", thread);
	for (char *cursor = text; devices->count < MOST_TMPFS && mounts_next(&cursor, &mount);)
		if (strcmp(mount.type, "tmpfs") == 0)
			devices->items[devices->count++] = mount.device;
}

static void note_descriptor(DIR *descriptors, const char *number,
			    const struct tmpfs_devices *devices, struct holdings *holdings)
{
	struct held_file file = { 0 }, *largest = &holdings->on_disk;
	struct statx status;

	if (readlinkat(dirfd(descriptors), number, file.path, sizeof(file.path) - 1) < 0)
		return;
	holdings->sockets += text_starts_with(file.path, "socket:");
	/* Cached attributes only: a file server that has hung must not stall the survey. */
	if (file.path[0] != '/' ||
	    statx(dirfd(descriptors), number, AT_STATX_DONT_SYNC,
		  STATX_TYPE | STATX_BLOCKS | STATX_SIZE, &status) < 0 ||
	    !S_ISREG(status.stx_mode))
		return;
	file.bytes = MIN(status.stx_blocks * 512, status.stx_size);
	if (text_starts_with(file.path, "/memfd:"))
		largest = &holdings->in_memory;
	for (size_t i = 0; i < devices->count; i++)
		if (devices->items[i] == makedev(status.stx_dev_major, status.stx_dev_minor))
			largest = &holdings->in_memory;
	if (file.bytes > largest->bytes)
		*largest = file;
}

int survey_read_holdings(pid_t pid, struct holdings *holdings)
{
	pid_t thread = process_living_thread(pid);
	AUTO(closedir) DIR *descriptors = thread < 0 ? NULL : open_descriptors(pid, thread);
	struct tmpfs_devices devices = { 0 };
	const struct dirent *entry;

	if (!descriptors)
		return thread < 0 ? thread : -EACCES;
	*holdings = (struct holdings){ .descriptors = count_descriptors(descriptors) };
	find_tmpfs(thread, &devices);
	for (int seen = 0; seen < MOST_FILES && (entry = readdir(descriptors)); seen++)
		note_descriptor(descriptors, entry->d_name, &devices, holdings);
	return 0;
}

/* A target may have put anything over its mount point, so nothing but tmpfs itself is asked. */
static uint64_t tmpfs_used(pid_t pid, const struct mount *mount)
{
	AUTO(close)
	int fd = file_open(O_PATH | O_DIRECTORY | O_NOFOLLOW, "/proc/%d/root%s", pid, mount->point);
	struct statfs system;
	struct statx status;

	if (fd < 0 || statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, 0, &status) < 0 ||
	    makedev(status.stx_dev_major, status.stx_dev_minor) != mount->device ||
	    fstatfs(fd, &system) < 0)
		return 0;
	return (system.f_blocks - system.f_bfree) * (uint64_t)system.f_bsize;
}

int survey_fullest_tmpfs(pid_t pid, struct held_file *fullest)
{
	AUTO(free) char *text = NULL;
	struct held_file found = { 0 };
	struct mount mount;
	int seen = 0;

	file_read(&text, MOUNTS_LIMIT, "/proc/%d/mountinfo", pid);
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

int survey_read_slabs(struct slab_cache **caches, size_t *count)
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
