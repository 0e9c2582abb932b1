/* Only the ranges are kept in memory; a name is read from its line when it is asked for. */
#include "target/perf_map.h"

#include "proc/process.h"
#include "proc/root.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#define MAX_FILE_BYTES (256 * MIB)
#define MAX_ENTRIES (512 * 1024) /* when full, the older half is dropped */
#define CHUNK_BYTES (64 * KIB)
#define CLOCK_SLACK_SECONDS 2

struct entry {
	uint64_t start;
	uint32_t size, line_offset;
};

struct perf_map {
	int folder, fd;
	char name[32];
	uid_t owner;
	double started_at;
	enum perf_map_state state;
	struct stat status; /* when it was last read */
	struct entry *entries;
	size_t count;
	uint64_t consumed;
	bool cut;
};

static double start_time_of(pid_t pid)
{
	struct process_counters counters;

	return process_read_stat(pid, &counters) < 0 ? 0 : process_started_at(&counters);
}

int perf_map_from_file(int fd, struct perf_map **map)
{
	struct perf_map *made = calloc(1, sizeof(*made));

	if (!made)
		return -ENOMEM;
	made->folder = -1;
	made->fd = fd;
	*map = made;
	return 0;
}

int perf_map_new(pid_t pid, struct perf_map **map)
{
	pid_t thread = process_living_thread(pid);
	AUTO(close) int root = thread < 0 ? thread : root_open(thread);
	struct process_identity identity;
	int result = root < 0 ? root : process_read_identity(pid, &identity);

	result = result ?: perf_map_from_file(-1, map);
	if (result < 0)
		return result;
	(*map)->folder = root_find(root, "/tmp", 0);
	(*map)->owner = identity.owner;
	(*map)->started_at = start_time_of(pid);
	snprintf((*map)->name, sizeof((*map)->name), "perf-%d.map", identity.inner_pid);
	perf_map_hold(*map);
	return 0;
}

void perf_map_free(struct perf_map *map)
{
	if (!map)
		return;
	close_cleanup(&map->folder);
	close_cleanup(&map->fd);
	free(map->entries);
	free(map);
}

static void start_again(struct perf_map *map)
{
	free(TAKE(map->entries));
	map->count = map->consumed = 0;
	map->cut = false;
	map->status.st_size = 0;
}

/* Anyone may write to /tmp, and PIDs are used again. */
static enum perf_map_state examine(const struct perf_map *map, const struct stat *status)
{
	if (!S_ISREG(status->st_mode))
		return PERF_MAP_IRREGULAR;
	if (status->st_uid != map->owner && status->st_uid != 0)
		return PERF_MAP_FOREIGN;
	if ((double)status->st_mtime + CLOCK_SLACK_SECONDS < map->started_at)
		return PERF_MAP_STALE;
	return PERF_MAP_READ;
}

void perf_map_hold(struct perf_map *map)
{
	AUTO(close) int handle = root_find(map->folder, map->name, O_NOFOLLOW);
	struct stat status;
	int fd;

	if (handle < 0)
		map->state = handle == -ENOENT ? PERF_MAP_MISSING : PERF_MAP_UNREADABLE;
	if (handle < 0 || fstat(handle, &status) < 0 ||
	    (map->fd >= 0 && status.st_ino == map->status.st_ino))
		return;
	map->state = examine(map, &status);
	if (map->state != PERF_MAP_READ)
		return;
	fd = root_open_handle(handle);
	if (fd < 0) {
		map->state = PERF_MAP_UNREADABLE;
		return;
	}
	close_cleanup(&map->fd);
	map->fd = fd;
	map->status = status;
	start_again(map);
}

/* Returns the name in "START SIZE NAME", or NULL. */
static const char *parse_line(const char *line, struct entry *entry)
{
	char *size, *name;
	uint64_t length;

	entry->start = strtoull(line, &size, 16);
	length = strtoull(size, &name, 16);
	if (size == line || name == size || *name != ' ' || length == 0 || length > UINT32_MAX)
		return NULL;
	entry->size = (uint32_t)length;
	return name + 1;
}

static const char *read_entry(const struct perf_map *map, const struct entry *entry,
			      char line[PERF_MAP_LINE_SIZE])
{
	ssize_t got = pread(map->fd, line, PERF_MAP_LINE_SIZE - 1, entry->line_offset);
	struct entry now;
	const char *name;

	line[MAX(got, 0)] = '\0';
	line[strcspn(line, "\n")] = '\0';
	name = parse_line(line, &now);
	return name && now.start == entry->start && now.size == entry->size ? name : NULL;
}

static void add_line(struct perf_map *map, const char *line)
{
	struct entry entry = { .line_offset = (uint32_t)map->consumed };

	if (!parse_line(line, &entry))
		return;
	if (map->count == MAX_ENTRIES) {
		map->count /= 2;
		memcpy(map->entries, map->entries + map->count, map->count * sizeof(entry));
		map->cut = true;
	}
	ARRAY_PUSH(map->entries, map->count, entry);
}

/* Takes in the whole lines of the next chunk; a last line may still be being written. */
static bool read_chunk(struct perf_map *map, char *chunk)
{
	ssize_t got = pread(map->fd, chunk, CHUNK_BYTES, (off_t)map->consumed);
	char *line = chunk;

	for (char *end; got > 0 && (end = memchr(line, '\n', (size_t)(chunk + got - line)));
	     line = end + 1) {
		*end = '\0';
		add_line(map, line);
		map->consumed += (uint64_t)(end + 1 - line);
	}
	if (got == CHUNK_BYTES && line == chunk)
		map->consumed += CHUNK_BYTES;
	return got == CHUNK_BYTES;
}

static void catch_up(struct perf_map *map)
{
	char line[PERF_MAP_LINE_SIZE];
	AUTO(free) char *chunk = NULL;
	struct stat status;

	perf_map_hold(map);
	if (map->fd < 0 || fstat(map->fd, &status) < 0 ||
	    (status.st_size == map->status.st_size &&
	     memcmp(&status.st_mtim, &map->status.st_mtim, sizeof(status.st_mtim)) == 0))
		return;
	/* The JVM writes the whole file anew each time. */
	if (map->count == 0 || !read_entry(map, &map->entries[map->count - 1], line))
		start_again(map);
	chunk = malloc(CHUNK_BYTES);
	if (!chunk)
		return;
	map->status = status;
	while (map->consumed < MAX_FILE_BYTES && read_chunk(map, chunk))
		continue;
	map->cut = map->cut || map->consumed >= MAX_FILE_BYTES;
}

int perf_map_find(struct perf_map *map, uint64_t address, char name[PERF_MAP_LINE_SIZE])
{
	catch_up(map);
	for (size_t i = map->count; i-- > 0;) {
		const char *found;

		if (address - map->entries[i].start >= map->entries[i].size)
			continue;
		found = read_entry(map, &map->entries[i], name);
		if (!found || !found[0])
			break;
		memmove(name, found, strlen(found) + 1);
		return 0;
	}
	return -ENOENT;
}

const char *perf_map_name(const struct perf_map *map)
{
	return map->name;
}

enum perf_map_state perf_map_state(struct perf_map *map)
{
	catch_up(map);
	if (map->fd < 0)
		return map->state;
	return map->cut ? PERF_MAP_CUT : PERF_MAP_READ;
}
