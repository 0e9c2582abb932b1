/* What the store's files share: the connection, and a short way to run statements on it. */
#pragma once

#include "store/store.h"

#include <sqlite3.h>

#define STORE_FILE "leakd.db"
#define LAST_SEEN "(SELECT max(seen_at) FROM runs WHERE runs.boot = subjects.boot)"

struct store {
	sqlite3 *database;
	char *path;
	char *boot;
	int64_t run; /* 0 for a reader */
	int failure; /* the first since database_finish(): a negative errno, or 0 */
};

DEFINE_CLEANUP(sqlite3_stmt *, sqlite3_finalize)

/* A statement's parameter. A NAN and a NULL text are SQL's NULL. */
struct parameter {
	int type;
	int64_t integer; /* or a blob's size */
	double real;
	const void *bytes;
};

// clang-format off
#define INTEGER(value) { SQLITE_INTEGER, .integer = (int64_t)(value) }
#define REAL(value) { SQLITE_FLOAT, .real = (value) }
#define TEXT(value) { SQLITE_TEXT, .bytes = (value) }
#define BLOB(value, size) { SQLITE_BLOB, .integer = (int64_t)(size), .bytes = (value) }
#define WITH(...) ((const struct parameter[]){ __VA_ARGS__, { 0 } })
// clang-format on

/* After a failure these do nothing, and give NULL, false or 0, so that a series of them needs one
 * check, at its end. `parameters` may be NULL; their texts must outlast the statement. */
sqlite3_stmt *database_query(struct store *store, const char *sql,
			     const struct parameter *parameters);
bool database_next(struct store *store, sqlite3_stmt *rows); /* whether there is another row */
/* Gives the first column of the first row; 0 if there is no row. */
int64_t database_run(struct store *store, const char *sql, const struct parameter *parameters);
void database_script(struct store *store, const char *sql);
void database_begin(struct store *store); /* unless a transaction is open */
/* Opens `path` with SQLite's `flags`, closing any earlier connection. */
void database_connect(struct store *store, const char *path, int flags);
void database_check(struct store *store, int result); /* a negative one is a failure */
/* Returns the failure, if any, and forgets it, having rolled back and filled `error`. */
int database_finish(struct store *store, struct error *error);

/* Reads the finding in the first column. -EUCLEAN if it is not one. */
int database_finding(sqlite3_stmt *row, struct finding *finding);

/* Checks that this is a store that this version can read, and says whether it is behind. */
bool schema_check(struct store *store);
void schema_migrate(struct store *store);

/* Whether the store is behind, as after store_keep_unsaved(). Fills an empty report if it can. */
bool unsaved_read(const struct store *store, struct report *report);
/* Saves those findings, but for any that the store has as new. */
void unsaved_take_in(struct store *store);
/* The row id of the subject that a finding with this key belongs to, made if need be. */
int64_t subject_place(struct store *store, uint64_t key, const char *boot, enum ending ended);
/* Makes the last finding of an earlier boot say so. */
void ending_by_reboot(struct finding *finding, double last_seen);
/* Ends every subject of an earlier boot, and lists those that were growing, if asked. */
void ending_of_earlier_boots(struct store *store, struct report *interrupted);
/* Adds a version to the subject with this row id, or replaces its latest. */
void version_save(struct store *store, int64_t subject, const struct finding *finding, bool grew);
