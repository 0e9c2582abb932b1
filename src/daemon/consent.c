#include "daemon/consent.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>

#define PAUSED_FILE "leakd.paused"
#define BARRED_FILE "leakd.barred"
#define BARRED_DRAFT "leakd.barred.new"
#define CRASHES_THAT_BAR_ALL 2
#define CREATE (O_WRONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)

/* An empty file is how people clear a list. */
static json_t *load_barred(int folder)
{
	AUTO(free) char *text = NULL;
	AUTO(json_decref) json_t *barred = NULL;
	int result = file_read(&text, 16 * MIB, "/proc/self/fd/%d/" BARRED_FILE, folder);

	if (result == -ENOENT || (result == 0 && text[strspn(text, " \t\r\n")] == '\0'))
		return json_object();
	barred = text ? json_loads(text, 0, NULL) : NULL;
	return json_is_object(barred) ? TAKE(barred) : NULL;
}

struct consent consent_load(int folder)
{
	return (struct consent){ folder, faccessat(folder, PAUSED_FILE, F_OK, 0) == 0,
				 load_barred(folder) };
}

void consent_clear(struct consent *consent)
{
	json_decref(TAKE(consent->barred));
}

static int save_barred(const struct consent *consent)
{
	AUTO(close) int fd = openat(consent->folder, BARRED_DRAFT, CREATE | O_TRUNC, 0600);

	errno = fd < 0 ? errno : ENOSPC; /* what a short write means */
	if (fd < 0 || json_dumpfd(consent->barred, fd, JSON_INDENT(2)) < 0 || fsync(fd) < 0 ||
	    renameat(consent->folder, BARRED_DRAFT, consent->folder, BARRED_FILE) < 0)
		return -errno;
	return fsync(consent->folder) < 0 ? -errno : 0;
}

static int save_paused(const struct consent *consent)
{
	AUTO(close) int fd = -1;

	if (consent->paused && (fd = openat(consent->folder, PAUSED_FILE, CREATE, 0600)) < 0)
		return -errno;
	if (!consent->paused && unlinkat(consent->folder, PAUSED_FILE, 0) < 0 && errno != ENOENT)
		return -errno;
	return fsync(consent->folder) < 0 ? -errno : 0;
}

static struct label identity_of(uint64_t program)
{
	return format_label("%016" PRIx64, program);
}

int consent_bar(struct consent *consent, uint64_t program, const char *name, const char *path,
		int signal)
{
	AUTO(free) char *clean_path = text_clean(path);
	AUTO(free) char *key = text_format("%s %s", identity_of(program).text, name);

	if (json_object_set_new(consent->barred, key,
				json_pack("{ss ss si sI}", "name", name, "path", clean_path,
					  "signal", signal, "time",
					  (json_int_t)clock_wall_seconds())) < 0)
		return -ENOMEM;
	return save_barred(consent);
}

static const char *field(const json_t *entry, const char *key)
{
	return json_string_value(json_object_get(entry, key)) ?: "";
}

const char *consent_barred_name(const struct consent *consent, uint64_t program, const char *name)
{
	const struct label identity = identity_of(program);
	size_t others = 0;
	const char *key;
	json_t *entry;

	json_object_foreach(consent->barred, key, entry)
	{
		if (text_starts_with(key, identity.text) &&
		    (strcmp(field(entry, "name"), name) == 0 || ++others == CRASHES_THAT_BAR_ALL))
			return field(entry, "name");
	}
	return NULL;
}

static bool is_named(const char *identity, const json_t *entry, const char *pattern)
{
	const char *path = field(entry, "path");
	const char *names[] = { identity, field(entry, "name"), path, basename(path) };

	for (size_t i = 0; i < COUNT(names); i++)
		if (strcmp(pattern, names[i]) == 0 || fnmatch(pattern, names[i], 0) == 0)
			return true;
	return false;
}

/* Ends the answer with the programs that are still barred. */
static int list_barred(const struct consent *consent, int result, struct error *answer)
{
	const char *identity, *lead = "; barred after a crash: ";
	json_t *entry;

	json_object_foreach(consent->barred, identity, entry)
	{
		size_t used = strlen(answer->text);

		snprintf(answer->text + used, sizeof(answer->text) - used, "%s%s", lead,
			 field(entry, "name"));
		lead = ", ";
	}
	return result;
}

static int allow(struct consent *consent, const char *name, struct error *answer)
{
	size_t before = json_object_size(consent->barred);
	const char *identity;
	json_t *entry;
	void *next;
	int result;

	json_object_foreach_safe(consent->barred, next, identity,
				 entry) if (is_named(identity, entry, name))
		json_object_del(consent->barred, identity);
	if (json_object_size(consent->barred) == before)
		return error_set(answer, -ENOENT, "no program named '%.100s' is barred", name);
	result = save_barred(consent);
	if (result < 0)
		return error_set(answer, result, "cannot save that %.100s is allowed: %s", name,
				 strerror(-result));
	return error_set(answer, 0, "%.100s may be probed again%s", name,
			 consent->paused ? ", after 'leakd resume'" : "");
}

int consent_apply(struct consent *consent, enum request request, const char *name,
		  struct error *answer)
{
	int result;

	if (!consent->barred)
		consent->barred = load_barred(consent->folder);
	if (request == REQUEST_ALLOW)
		return list_barred(consent, allow(consent, name, answer), answer);
	consent->paused = request == REQUEST_PAUSE;
	result = save_paused(consent);
	if (result < 0)
		return error_set(answer, result,
				 "a running daemon has %s, but that cannot be saved for its next "
				 "start: %s",
				 consent->paused ? "paused" : "resumed", strerror(-result));
	if (consent->paused)
		return error_set(answer, 0, "paused: nothing is probed until 'leakd resume'");
	if (!consent->barred)
		return error_set(answer, -EUCLEAN,
				 "nothing is probed yet: mend or empty " BARRED_FILE
				 " in the state folder, and resume again");
	return list_barred(consent, error_set(answer, 0, "resumed"), answer);
}
