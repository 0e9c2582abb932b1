/* Room for one report, set aside while the disk has some. When the store fails, the file changes
 * its name, which takes no room and tells readers that the store is behind. */
#include "proc/process.h"
#include "store/database.h"

#include <fcntl.h>
#include <math.h>
#include <string.h>

#define RESERVE_FILE "leakd.reserve"
#define UNSAVED_FILE "leakd.unsaved"
#define RESERVE_BYTES (256 * KIB)
#define OVERWRITE (O_RDWR | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)

void store_reserve(int folder)
{
	AUTO(close) int fd = -1;

	unlinkat(folder, UNSAVED_FILE, 0);
	fd = openat(folder, RESERVE_FILE, OVERWRITE, 0600);
	posix_fallocate(fd, 0, RESERVE_BYTES);
}

/* A report whose findings also have their key and boot. */
static json_t *load(int fd)
{
	AUTO(free) char *text = calloc(1, RESERVE_BYTES + 1);

	return text && pread(fd, text, RESERVE_BYTES, 0) > 0 ? json_loads(text, 0, NULL) : NULL;
}

static bool has_subject(const json_t *findings, const json_t *finding)
{
	const json_t *other;
	size_t index;

	json_array_foreach (findings, index, other)
		if (json_equal(json_object_get(other, "key"), json_object_get(finding, "key")) &&
		    json_equal(json_object_get(other, "boot"), json_object_get(finding, "boot")))
			return true;
	return false;
}

void store_keep_unsaved(int folder, const char *boot, const struct report *report,
			const uint64_t *keys)
{
	AUTO(json_decref) json_t *json = report_to_json(report), *earlier = NULL;
	AUTO(json_decref) json_t *boot_name = json_string(boot ?: process_boot_id().text);
	json_t *findings = json_object_get(json, "findings"), *finding;
	AUTO(close) int fd = -1;
	size_t index;

	renameat(folder, RESERVE_FILE, folder, UNSAVED_FILE);
	fd = openat(folder, UNSAVED_FILE, OVERWRITE, 0600);
	json_array_foreach (findings, index, finding) {
		json_object_set_new(finding, "key", json_integer((json_int_t)keys[index]));
		json_object_set(finding, "boot", boot_name);
	}
	/* The disk may have stayed full through a restart. */
	earlier = load(fd);
	json_array_foreach (json_object_get(earlier, "findings"), index, finding)
		if (!has_subject(findings, finding))
			json_array_append(findings, finding);
	for (size_t count = json_array_size(findings);; count /= 2) {
		AUTO(free) char *text = NULL;
		size_t size;

		while (json_array_remove(findings, count) == 0)
			continue;
		text = json_dumps(json, JSON_FLAGS);
		size = text ? strlen(text) + 1 : 0;
		if ((size > 0 && size <= RESERVE_BYTES &&
		     pwrite(fd, text, size, 0) == (ssize_t)size) ||
		    count == 0)
			return;
	}
}

static int open_unsaved(const struct store *store)
{
	return file_open(O_RDONLY | O_NOFOLLOW | O_NONBLOCK, "%.*s" UNSAVED_FILE,
			 (int)(strlen(store->path) - strlen(STORE_FILE)), store->path);
}

bool unsaved_read(const struct store *store, struct report *report)
{
	AUTO(close) int fd = open_unsaved(store);
	AUTO(json_decref) json_t *json = load(fd);

	report_from_json(json, report, NULL);
	return fd != -ENOENT;
}

void unsaved_take_in(struct store *store)
{
	AUTO(close) int fd = open_unsaved(store);
	AUTO(json_decref) json_t *json = load(fd);
	CLEARED(report) struct report report = { 0 };

	report_from_json(json, &report, NULL);
	for (size_t i = 0; i < report.finding_count; i++) {
		const json_t *saved = json_array_get(json_object_get(json, "findings"), i);
		const char *boot = json_string_value(json_object_get(saved, "boot"));
		uint64_t key = (uint64_t)json_integer_value(json_object_get(saved, "key"));
		const struct finding *finding = &report.findings[i];

		/* JSON rounds times. */
		if (boot && !database_run(store,
					  "SELECT 1 FROM subjects WHERE key = ? AND boot = ?"
					  " AND written_at > ? - 0.01 AND ended >= ?",
					  WITH(INTEGER(key), TEXT(boot),
					       REAL(fmax(finding->time, finding->subject.ended_at)),
					       INTEGER(finding->subject.ended != ENDING_NONE))))
			version_save(store, subject_place(store, key, boot, finding->subject.ended),
				     finding, true);
	}
}
