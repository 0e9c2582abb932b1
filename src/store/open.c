/* Finds, locks, creates and opens a store. Nothing is written to a file until a read-only look has
 * shown it to be a sound store of a version that is known. */
#include "proc/process.h"
#include "store/database.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#define SYSTEM_FOLDER "/var/lib/leakd"

DEFINE_CLEANUP(DIR *, closedir)

char *store_default_folder(void)
{
	const char *state = getenv("XDG_STATE_HOME"), *home = getenv("HOME");

	if (geteuid() != 0 && state && state[0] == '/')
		return text_format("%s/leakd", state);
	if (geteuid() != 0 && home && home[0] == '/')
		return text_format("%s/.local/state/leakd", home);
	return strdup(SYSTEM_FOLDER);
}

void store_close(struct store *store)
{
	if (!store)
		return;
	sqlite3_close(store->database);
	free(store->path);
	free(store->boot);
	free(store);
}

static int make_folders(const char *folder)
{
	AUTO(free) char *path = strdup(folder);

	if (!path)
		return -ENOMEM;
	for (char *slash = path; *slash && (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		mkdir(path, 0755); /* a failure shows below */
		*slash = '/';
	}
	return mkdir(path, 0700) < 0 && errno != EEXIST ? -errno : 0;
}

static bool holds_only_ours(const char *folder)
{
	AUTO(closedir) DIR *listing = opendir(folder);

	for (const struct dirent *entry; listing && (entry = readdir(listing));)
		if (!text_matches(entry->d_name, "leakd.*|.|..|lost+found"))
			return false;
	return listing != NULL;
}

/* A folder with other uses keeps its mode; the store's files are private either way. */
static int keep_private(int fd, const char *folder, struct error *error)
{
	struct stat status;

	if (fstat(fd, &status) < 0)
		return error_set(error, -errno, "cannot use %s: %m", folder);
	if ((status.st_mode & 077) == 0)
		return 0;
	if (!(status.st_mode & S_ISVTX) && holds_only_ours(folder) && fchmod(fd, 0700) == 0)
		return 0;
	if (status.st_mode & S_IWOTH)
		return error_set(error, -EPERM,
				 "cannot keep the store in %s: every user can write there; give "
				 "--state-dir a folder of its own",
				 folder);
	return 0;
}

int store_lock_folder(const char *folder, struct error *error)
{
	int result = make_folders(folder);
	AUTO(close) int fd = result < 0 ? result : file_open(O_RDONLY | O_DIRECTORY, "%s", folder);

	if (fd < 0)
		return error_set(error, fd,
				 "cannot keep the store in %s: %s; choose another --state-dir",
				 folder, strerror(-fd));
	/* `leakd pause` holds the lock for a moment, and so may a daemon that has just been killed.
	 */
	for (int tries = 0; flock(fd, LOCK_EX | LOCK_NB) < 0; tries++) {
		if (errno == EWOULDBLOCK && tries < 10 && usleep(50000) == 0)
			continue;
		if (errno != EWOULDBLOCK)
			return error_set(error, -errno, "cannot lock %s: %m", folder);
		return error_set(error, -EBUSY,
				 "another leakd watch is already using %s; stop it, or choose "
				 "another --state-dir",
				 folder);
	}
	result = keep_private(fd, folder, error);
	return result < 0 ? result : TAKE_FD(fd);
}

static struct store *store_new(const char *folder, const char *boot)
{
	AUTO(store_close) struct store *store = calloc(1, sizeof(*store));
	AUTO(free) char *real = realpath(folder, NULL);

	if (!store)
		return NULL;
	/* "./" keeps SQLite from taking a relative name for a URI. */
	store->path = text_format("%s%s/" STORE_FILE, real || folder[0] == '/' ? "" : "./",
				  real ? real : folder);
	store->boot = strdup(boot ? boot : process_boot_id().text);
	return store->path && store->boot ? TAKE(store) : NULL;
}

/* 0 for a file with something in it, and -ENOENT for none or an empty one. */
static int find_file(const char *path)
{
	struct stat status;

	if (lstat(path, &status) < 0)
		return -errno;
	if (!S_ISREG(status.st_mode))
		return -EUCLEAN;
	return status.st_size > 0 ? 0 : -ENOENT;
}

/* A store that was copied without its log is complete, and nobody is writing to it. Opened in the
 * ordinary way, it would have new files made beside it. */
static void connect_alone(struct store *store)
{
	sqlite3_str *builder = sqlite3_str_new(NULL);
	char *address;

	sqlite3_str_appendall(builder, "file:");
	for (const char *next = store->path; *next; next++)
		sqlite3_str_appendf(builder, *next == '/' ? "%c" : "%%%02x", (unsigned char)*next);
	sqlite3_str_appendall(builder, "?immutable=1");
	address = sqlite3_str_finish(builder);
	database_check(store, address ? 0 : -ENOMEM);
	database_connect(store, address, SQLITE_OPEN_READONLY | SQLITE_OPEN_URI);
	sqlite3_free(address);
}

/* Returns whether its schema is behind. */
static bool connect_to_read(struct store *store)
{
	AUTO(free) char *log = text_format("%s-wal", store->path);

	database_check(store, log ? find_file(store->path) : -ENOMEM);
	if (log && access(log, F_OK) == 0)
		database_connect(store, store->path, SQLITE_OPEN_READONLY);
	else
		connect_alone(store);
	return schema_check(store);
}

int store_open_reader(const char *folder, struct store **store, struct error *error)
{
	AUTO(free) char *chosen = folder ? strdup(folder) : store_default_folder();
	AUTO(store_close) struct store *opened = chosen ? store_new(chosen, NULL) : NULL;

	if (!opened)
		return error_set(error, -ENOMEM, "cannot open the store: out of memory");
	connect_to_read(opened);
	if (opened->failure == -ENOENT && !folder && geteuid() != 0 &&
	    access(SYSTEM_FOLDER, F_OK) == 0)
		return store_open_reader(SYSTEM_FOLDER, store, error);
	if (opened->failure == -ENOENT || opened->failure == -ENOTDIR)
		return error_set(error, -ENOENT,
				 "there is no store in %s; start 'leakd watch', or give its "
				 "--state-dir",
				 chosen);
	if (opened->failure)
		return database_finish(opened, error);
	*store = TAKE(opened);
	return 0;
}

/* The log of a store that has been moved aside must not be replayed into a new one. */
static void set_aside(const char *path, const char *suffix)
{
	char from[PATH_MAX], to[PATH_MAX];

	snprintf(from, sizeof(from), "%s%s", path, suffix);
	snprintf(to, sizeof(to), "%s%s.old", path, suffix);
	rename(from, to);
}

/* Made under another name, so that a kill leaves either no store or a whole one. SQLite syncs the
 * folder when it makes the log, before the first commit. */
static void create(struct store *store)
{
	AUTO(close) int fd = -1;
	char draft[PATH_MAX];

	snprintf(draft, sizeof(draft), "%s.new", store->path);
	unlink(draft);
	fd = file_open(O_RDWR | O_CREAT | O_EXCL, "%s", draft);
	database_check(store, fd == -EDQUOT ? -ENOSPC : fd);
	database_connect(store, draft, SQLITE_OPEN_READWRITE);
	database_script(store, "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = MEMORY");
	schema_migrate(store);
	database_script(store, "PRAGMA journal_mode = WAL");
	sqlite3_close(TAKE(store->database));
	if (store->failure)
		return;
	set_aside(store->path, "-wal");
	set_aside(store->path, "-shm");
	if (fsync(fd) < 0 || rename(draft, store->path) < 0)
		database_check(store, errno == EDQUOT ? -ENOSPC : -errno);
}

static void connect_to_write(struct store *store)
{
	bool behind;

	if (find_file(store->path) == -ENOENT)
		create(store);
	behind = connect_to_read(store);
	if (!database_run(store, "SELECT quick_check = 'ok' FROM pragma_quick_check(1)", NULL))
		database_check(store, -EUCLEAN);
	if (!store->failure && chmod(store->path, 0600) < 0)
		database_check(store, -errno);
	database_connect(store, store->path, SQLITE_OPEN_READWRITE);
	database_script(store, "PRAGMA journal_mode = WAL;"
			       "PRAGMA synchronous = FULL;"
			       "PRAGMA foreign_keys = ON;"
			       "PRAGMA temp_store = MEMORY;"
			       "PRAGMA cache_size = -1024;"
			       "PRAGMA wal_autocheckpoint = 256;"
			       "PRAGMA journal_size_limit = 0");
	if (behind)
		schema_migrate(store);
}

int store_open_writer(const char *folder, const char *boot, struct store **store,
		      struct report *interrupted, struct error *error)
{
	AUTO(store_close) struct store *opened = store_new(folder, boot);
	struct utsname system = { 0 };

	if (!opened)
		return error_set(error, -ENOMEM, "cannot open the store: out of memory");
	uname(&system);
	connect_to_write(opened);
	database_begin(opened);
	database_run(opened,
		     "INSERT INTO runs (boot, host, started_at, seen_at) VALUES (?1, ?2, ?3, ?3)",
		     WITH(TEXT(opened->boot), TEXT(system.nodename), REAL(clock_wall_seconds())));
	opened->run = database_run(opened, "SELECT last_insert_rowid()", NULL);
	unsaved_take_in(opened);
	ending_of_earlier_boots(opened, interrupted);
	database_script(opened, "COMMIT");
	if (opened->failure)
		return database_finish(opened, error);
	*store = TAKE(opened);
	return 0;
}
