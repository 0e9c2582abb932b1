#include "proc/mounts.h"

#include <string.h>
#include <sys/sysmacros.h>

#define MOUNTS_LIMIT (16 * MIB)

/* The kernel writes a space, tab, newline or backslash in a path as \ooo. */
static char *unescape(char *path)
{
	char *to = path;

	for (const char *from = path; *from; from++) {
		if (from[0] == '\\' && strspn(from + 1, "01234567") >= 3) {
			*to++ = (char)((from[1] - '0') * 64 + (from[2] - '0') * 8 + from[3] - '0');
			from += 3;
		} else {
			*to++ = *from;
		}
	}
	*to = '\0';
	return path;
}

/* ID PARENT MAJOR:MINOR ROOT POINT ... - TYPE SOURCE OPTIONS */
static bool parse_line(char *line, struct mount *mount)
{
	char *rest = strstr(line, " - ");
	unsigned major, minor;
	int root = 0;

	if (!rest)
		return false;
	*rest = '\0';
	rest += strlen(" - ");
	if (sscanf(line, "%*s %*s %u:%u %n", &major, &minor, &root) != 2 ||
	    !strchr(line + root, ' '))
		return false;
	line += root;
	mount->device = makedev(major, minor);
	mount->root = unescape(strsep(&line, " "));
	mount->point = unescape(strsep(&line, " "));
	mount->type = strsep(&rest, " ");
	strsep(&rest, " "); /* the source */
	mount->options = rest;
	return rest != NULL;
}

bool mounts_next(char **cursor, struct mount *mount)
{
	for (char *line; (line = strsep(cursor, "\n"));)
		if (parse_line(line, mount))
			return true;
	return false;
}

char *mounts_read(pid_t pid)
{
	char *text = NULL;

	file_read(&text, MOUNTS_LIMIT, "/proc/%d/mountinfo", pid ?: getpid());
	return text;
}

void mounts_find_tmpfs(pid_t pid, struct tmpfs_devices *devices)
{
	AUTO(free) char *text = mounts_read(pid);
	struct mount mount;

	devices->count = 0;
	for (char *cursor = text; devices->count < MOST_TMPFS && mounts_next(&cursor, &mount);)
		if (strcmp(mount.type, "tmpfs") == 0)
			devices->items[devices->count++] = mount.device;
}

bool mounts_is_tmpfs(const struct tmpfs_devices *devices, dev_t device)
{
	for (size_t i = 0; i < devices->count; i++)
		if (devices->items[i] == device)
			return true;
	return false;
}
