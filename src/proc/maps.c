#include "proc/maps.h"

#include <limits.h>
#include <string.h>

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

	line[strcspn(line, "\n")] = '\0';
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
	mapping->device = major << 32 | minor;
	mapping->path = line + strspn(line, " ");
	return mapping->start < mapping->end;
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

int maps_read(FILE *file, struct maps *maps)
{
	AUTO(free) char *line = NULL;
	size_t capacity = 0, kept_bytes = 0;
	uint64_t end = 0;

	for (size_t lines = 0; lines < MAX_LINES && getline(&line, &capacity, file) > 0; lines++) {
		struct mapping mapping = { 0 }, *slot;

		if (maps->heartbeat.beat && (lines + 1) % LINES_PER_BEAT == 0)
			maps->heartbeat.beat(maps->heartbeat.context);
		/* The kernel lets the process run between reads, so a range can come twice. */
		if (!parse_line(line, &mapping) || mapping.end <= end)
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
		slot = mapping.path ? ARRAY_APPEND(maps->items, maps->count) : NULL;
		if (!slot)
			return -ENOMEM;
		*slot = mapping;
	}
	return ferror(file) || maps->count == 0 ? -ESRCH : 0;
}

static int compare_address(const void *key, const void *item)
{
	const struct mapping *mapping = item;
	uint64_t address = *(const uint64_t *)key;

	return (address >= mapping->end) - (address < mapping->start);
}

struct mapping *maps_find(const struct maps *maps, uint64_t address)
{
	if (maps->count == 0)
		return NULL;
	return bsearch(&address, maps->items, maps->count, sizeof(*maps->items), compare_address);
}

void maps_clear(struct maps *maps)
{
	free(maps->items);
	texts_clear(&maps->paths);
	*maps = (struct maps){ 0 };
}
