/* The store's tables. A store at version N has had the first N migrations. A released migration is
 * never edited: a change is a new one at the end, which keeps the columns that readers use, since
 * they read an older store as it is. */
#include "store/database.h"

#define APPLICATION_ID 0x6c65616b /* "leak" */

static const char *const migrations[] = {
	"CREATE TABLE runs ("
	"  id INTEGER PRIMARY KEY AUTOINCREMENT, boot TEXT NOT NULL, host TEXT,"
	"  started_at REAL NOT NULL, seen_at REAL NOT NULL, finished INTEGER NOT NULL DEFAULT 0,"
	"  summary TEXT);"
	"CREATE TABLE subjects ("
	"  id INTEGER PRIMARY KEY, key INTEGER NOT NULL, boot TEXT NOT NULL,"
	"  grew INTEGER NOT NULL DEFAULT 0, ended INTEGER NOT NULL DEFAULT 0,"
	"  latest INTEGER, changed_at REAL, written_at REAL);"
	"CREATE INDEX subjects_by_key ON subjects (key);"
	"CREATE INDEX subjects_by_age ON subjects (ended, grew, written_at);"
	"CREATE TABLE versions ("
	"  id INTEGER PRIMARY KEY,"
	"  subject INTEGER NOT NULL REFERENCES subjects ON DELETE CASCADE,"
	"  run INTEGER NOT NULL, opened_at REAL NOT NULL, time REAL NOT NULL,"
	"  standing TEXT NOT NULL, finding TEXT NOT NULL);"
	"CREATE INDEX versions_by_subject ON versions (subject, time, run);"
	"CREATE TABLE states ("
	"  subject INTEGER PRIMARY KEY REFERENCES subjects ON DELETE CASCADE,"
	"  state BLOB NOT NULL);",
	"CREATE TABLE workloads ("
	"  key INTEGER PRIMARY KEY, written_at REAL NOT NULL, lives BLOB NOT NULL);",
};

int schema_check(struct store *store, bool *behind)
{
	int64_t application = 0, version = 0;
	int result = database_integer(store, "PRAGMA application_id", NULL, &application);

	if (result >= 0)
		result = database_integer(store, "PRAGMA user_version", NULL, &version);
	if (result < 0)
		return result;
	if (application != APPLICATION_ID || version < 1)
		return -EUCLEAN;
	if (version > (int64_t)COUNT(migrations))
		return -EPROTONOSUPPORT;
	*behind = version < (int64_t)COUNT(migrations);
	return 0;
}

int schema_migrate(struct store *store)
{
	int64_t version = 0;
	char stamp[128];
	int result = database_begin(store);

	if (result >= 0)
		result = database_integer(store, "PRAGMA user_version", NULL, &version);
	for (size_t i = (size_t)version; result >= 0 && i < COUNT(migrations); i++)
		result = database_script(store, migrations[i]);
	snprintf(stamp, sizeof(stamp),
		 "PRAGMA application_id = %d; PRAGMA user_version = %zu; COMMIT", APPLICATION_ID,
		 COUNT(migrations));
	return result < 0 ? result : database_script(store, stamp);
}
