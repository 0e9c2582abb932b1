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

bool schema_check(struct store *store)
{
	int64_t version = database_run(store, "PRAGMA user_version", NULL);

	if (database_run(store, "PRAGMA application_id", NULL) != APPLICATION_ID || version < 1)
		database_check(store, -EUCLEAN);
	if (version > (int64_t)COUNT(migrations))
		database_check(store, -EPROTONOSUPPORT);
	return version < (int64_t)COUNT(migrations);
}

void schema_migrate(struct store *store)
{
	char stamp[128];

	database_begin(store);
	for (size_t i = database_run(store, "PRAGMA user_version", NULL); i < COUNT(migrations);
	     i++)
		database_script(store, migrations[i]);
	snprintf(stamp, sizeof(stamp),
		 "PRAGMA application_id = %d; PRAGMA user_version = %zu; COMMIT", APPLICATION_ID,
		 COUNT(migrations));
	database_script(store, stamp);
}
