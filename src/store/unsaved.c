/* Room for one report, set aside while the disk has some. When the store fails, the file changes
 * its name, which takes no room and tells readers that the store is behind. */
#include "store/database.h"

#include <fcntl.h>
#include <string.h>

#define RESERVE_FILE "leakd.reserve"
#define UNSAVED_FILE "leakd.unsaved"
#define RESERVE_BYTES (256 * KIB)
#define OVERWRITE (O_WRONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)

void store_reserve(int folder)
{
	AUTO(close) int fd = -1;

	unlinkat(folder, UNSAVED_FILE, 0);
	fd = openat(folder, RESERVE_FILE, OVERWRITE, 0600);
	posix_fallocate(fd, 0, RESERVE_BYTES);
}

void store_keep_unsaved(int folder, const struct report *report)
{
	AUTO(close) int fd = -1;
	struct report part = *report;

	renameat(folder, RESERVE_FILE, folder, UNSAVED_FILE);
	fd = openat(folder, UNSAVED_FILE, OVERWRITE, 0600);
	do { /* the worst findings, as many as fit */
		AUTO(json_decref) json_t *json = report_to_json(&part);
		AUTO(free) char *text = json_dumps(json, JSON_FLAGS);
		size_t size = text ? strlen(text) + 1 : 0;

		if (size > 0 && size <= RESERVE_BYTES && pwrite(fd, text, size, 0) == (ssize_t)size)
			return;
	} while (TAKE_AND_SET(part.finding_count, part.finding_count / 2) > 0);
}

bool unsaved_read(const struct store *store, struct report *report)
{
	AUTO(json_decref) json_t *json = NULL;
	AUTO(free) char *text = NULL;
	int folder_length = (int)(strlen(store->path) - strlen(STORE_FILE));

	if (file_read(&text, RESERVE_BYTES, "%.*s" UNSAVED_FILE, folder_length, store->path) ==
	    -ENOENT)
		return false;
	json = json_loads(text, 0, NULL);
	report_from_json(json, report, NULL);
	return true;
}
