#include "proc/maps.h"

#include "proc/fields.h"

#include <string.h>
#include <sys/sysmacros.h>

#define MAX_PATH_BYTES (16 * MIB) /* of all paths together */
#define MAX_LINES (4 * 1024 * 1024)
#define LINES_PER_BEAT 8192

static bool take_number(char **text, int base, char separator, uint64_t *number)
{
	char *end;

	*number = strtoull(*text, &end, base);
	if (end == *text || (*end != separator && *end != '\0'))
		return false;
	*text = end + (*end != '\0');
	return true;
}

static bool parse_line(char *line, struct mapping *mapping)
{
	uint64_t major, minor;

	if (!take_number(&line, 16, '-', &mapping->start) ||
	    !take_number(&line, 16, ' ', &mapping->end) || strnlen(line, 5) < 5)
		return false;
	mapping->readable = line[0] == 'r';
	mapping->writable = line[1] == 'w';
	mapping->executable = line[2] == 'x';
	mapping->shared = line[3] == 's';
	line += 5;
	if (!take_number(&line, 16, ' ', &mapping->offset) ||
	    !take_number(&line, 16, ':', &major) || !take_number(&line, 16, ' ', &minor) ||
	    !take_number(&line, 10, ' ', &mapping->inode))
		return false;
	mapping->device = makedev(major, minor);
	mapping->path = line + strspn(line, " ");
	return mapping->start < mapping->end;
}

int maps_open(pid_t thread, const char *name, struct maps_reader *reader)
{
	*reader = (struct maps_reader){ .thread = thread };
	snprintf(reader->line, sizeof(reader->line), "/proc/%d/%s", thread, name);
	reader->file = fopen(reader->line, "re");
	if (!reader->file)
		return errno == ENOENT ? -ESRCH : -errno;
	return 0;
}

/* A path can be longer than PATH_MAX; the rest of such a line is dropped. */
static bool read_line(FILE *file, char *line, size_t size)
{
	if (!fgets(line, (int)size, file))
		return false;
	line += strcspn(line, "\n");
	for (int next = (unsigned char)*line; next != '\n' && next != EOF;)
		next = getc(file);
	*line = '\0';
	return true;
}

/* The kernel's own tmpfs is mounted nowhere, so its files are known by their names. */
static bool is_in_memory(struct maps_reader *reader, const struct mapping *mapping)
{
	if (text_matches(mapping->path, "/dev/zero*|/dev/shm/*|/memfd:*|/SYSV*|[[]anon_shmem:*"))
		return true;
	if (reader->thread > 0 && !reader->knows_tmpfs && major(mapping->device) == 0) {
		mounts_find_tmpfs(reader->thread, &reader->tmpfs);
		reader->knows_tmpfs = true;
	}
	return mounts_is_tmpfs(&reader->tmpfs, mapping->device);
}

bool maps_next(struct maps_reader *reader, struct mapping *mapping)
{
	do {
		*mapping = (struct mapping){ 0 };
		if (!read_line(reader->file, reader->line, sizeof(reader->line)))
			return false;
	} while (!parse_line(reader->line, mapping));
	mapping->shared_memory = mapping->shared && is_in_memory(reader, mapping);
	return true;
}

bool smaps_next(struct maps_reader *reader, struct mapping *mapping, struct mapping_usage *usage)
{
	char line[256];

	*usage = (struct mapping_usage){ 0 };
	if (!maps_next(reader, mapping))
		return false;
	while (read_line(reader->file, line, sizeof(line))) {
		if (text_starts_with(line, "VmFlags:")) { /* an entry's last line */
			usage->not_inherited = strstr(line, " dc");
			return true;
		}
		usage->anonymous += bytes_field(line, "Anonymous:");
		usage->proportional += bytes_field(line, "Pss:");
		usage->swap += bytes_field(line, "Swap:");
	}
	return false;
}

/* Neighbours mostly share a path, and then share its copy. */
static const char *keep_path(struct maps *maps, const char *path, size_t *kept_bytes)
{
	struct texts *paths = &maps->paths;
	char **copy;

	if (!path[0])
		return "";
	if (paths->count > 0 && strcmp(paths->items[paths->count - 1], path) == 0)
		return paths->items[paths->count - 1];
	if (*kept_bytes > MAX_PATH_BYTES)
		return "[unlisted]";
	*kept_bytes += strlen(path);
	copy = ARRAY_APPEND(paths->items, paths->count);
	return copy ? (*copy = strdup(path)) : NULL;
}

int maps_read(struct maps_reader *reader, struct maps *maps)
{
	struct mapping mapping;
	size_t kept_bytes = 0;
	uint64_t end = 0;

	for (size_t lines = 0; lines < MAX_LINES && maps_next(reader, &mapping); lines++) {
		if (maps->heartbeat.beat && (lines + 1) % LINES_PER_BEAT == 0)
			maps->heartbeat.beat(maps->heartbeat.context);
		/* The kernel lets the process run between reads, so a range can come twice. */
		if (mapping.end <= end)
			continue;
		if (mapping.start < end) {
			mapping.offset += end - mapping.start;
			mapping.start = end;
		}
		end = mapping.end;
		if (maps->count >= MAPS_MAX_DATA + (mapping.executable ? MAPS_MAX_CODE : 0)) {
			maps->omitted++;
			continue;
		}
		mapping.path = keep_path(maps, mapping.path, &kept_bytes);
		if (!mapping.path || ARRAY_PUSH(maps->items, maps->count, mapping) < 0)
			return -ENOMEM;
	}
	return ferror(reader->file) || maps->count == 0 ? -ESRCH : 0;
}

struct mapping *maps_find(const struct maps *maps, uint64_t address)
{
	size_t next = first_above(maps->items, maps->count, sizeof(*maps->items), address);

	return next && address < maps->items[next - 1].end ? &maps->items[next - 1] : NULL;
}

void maps_clear(struct maps *maps)
{
	free(maps->items);
	texts_clear(&maps->paths);
	*maps = (struct maps){ 0 };
}
