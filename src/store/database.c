/* Runs statements, and turns SQLite's failures into errno values and sentences. */
#include "store/database.h"

#include <string.h>

#define BUSY_MILLISECONDS 2000

static int errno_of(sqlite3 *database, int code)
{
	int cause = errno;
	int system = database ? sqlite3_system_errno(database) : 0;

	/* SQLite does not record the cause when a commit fails. */
	if (system == 0 && (code & 0xff) == SQLITE_IOERR)
		system = cause;
	switch (code & 0xff) {
	case SQLITE_OK:
	case SQLITE_ROW:
	case SQLITE_DONE:
		return 0;
	case SQLITE_FULL:
		return -ENOSPC;
	case SQLITE_CORRUPT:
	case SQLITE_NOTADB:
	case SQLITE_ERROR: /* a table or column is missing */
		return -EUCLEAN;
	case SQLITE_NOMEM:
		return -ENOMEM;
	case SQLITE_BUSY:
	case SQLITE_LOCKED:
		return -EAGAIN;
	case SQLITE_READONLY:
		return -EROFS;
	default:
		if (system == EDQUOT || system == EFBIG || code == SQLITE_IOERR_SHMSIZE)
			return -ENOSPC;
		return system > 0 ? -system : -EIO;
	}
}

static int bind(sqlite3_stmt *statement, int index, const struct parameter *parameter)
{
	switch (parameter->type) {
	case SQLITE_INTEGER:
		return sqlite3_bind_int64(statement, index, parameter->integer);
	case SQLITE_FLOAT:
		return sqlite3_bind_double(statement, index, parameter->real);
	case SQLITE_TEXT:
		return sqlite3_bind_text(statement, index, parameter->bytes, -1, SQLITE_STATIC);
	default:
		return sqlite3_bind_blob64(statement, index, parameter->bytes,
					   (uint64_t)parameter->integer, SQLITE_STATIC);
	}
}

void database_check(struct store *store, int result)
{
	if (store->failure == 0 && result < 0)
		store->failure = result;
}

sqlite3_stmt *database_query(struct store *store, const char *sql,
			     const struct parameter *parameters)
{
	sqlite3_stmt *statement = NULL;
	int code;

	if (store->failure)
		return NULL;
	code = sqlite3_prepare_v2(store->database, sql, -1, &statement, NULL);
	for (int i = 0; code == SQLITE_OK && parameters && parameters[i].type != 0; i++)
		code = bind(statement, i + 1, &parameters[i]);
	store->failure = errno_of(store->database, code);
	return statement;
}

bool database_next(struct store *store, sqlite3_stmt *rows)
{
	int code = store->failure ? SQLITE_DONE : sqlite3_step(rows);

	database_check(store, errno_of(store->database, code));
	return code == SQLITE_ROW;
}

int64_t database_run(struct store *store, const char *sql, const struct parameter *parameters)
{
	AUTO(sqlite3_finalize) sqlite3_stmt *row = database_query(store, sql, parameters);

	return database_next(store, row) ? sqlite3_column_int64(row, 0) : 0;
}

void database_script(struct store *store, const char *sql)
{
	if (!store->failure)
		store->failure = errno_of(store->database,
					  sqlite3_exec(store->database, sql, NULL, NULL, NULL));
}

void database_begin(struct store *store)
{
	if (!store->failure && sqlite3_get_autocommit(store->database))
		database_script(store, "BEGIN IMMEDIATE");
}

int database_finish(struct store *store, struct error *error)
{
	static const struct {
		int code;
		const char *words;
	} causes[] = {
		{ -ENOSPC, "its disk is full; free some space" },
		{ -EUCLEAN, "it is damaged, or not leakd's, and has been left as it is; move it "
			    "aside, or use another --state-dir" },
		{ -EPROTONOSUPPORT, "a newer leakd wrote it, and it has been left as it is; "
				    "upgrade leakd, or use another --state-dir" },
		{ -EACCES, "permission denied; only its owner can read it, so try sudo" },
		{ -EAGAIN, "another program has locked it; close that program" },
	};
	int result = TAKE_AND_SET(store->failure, 0);
	const char *words = strerror(-result);

	if (result == 0)
		return 0;
	if (store->database && !sqlite3_get_autocommit(store->database))
		sqlite3_exec(store->database, "ROLLBACK", NULL, NULL, NULL);
	for (size_t i = 0; i < COUNT(causes); i++)
		if (causes[i].code == result)
			words = causes[i].words;
	return error_set(error, result, "cannot use the store %s: %s", store->path, words);
}

void database_connect(struct store *store, const char *path, int flags)
{
	int code;

	if (store->failure)
		return;
	sqlite3_close(TAKE(store->database));
	code = sqlite3_open_v2(
		path, &store->database,
		flags | SQLITE_OPEN_NOFOLLOW | SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_EXRESCODE, NULL);
	store->failure = errno_of(store->database, code);
	if (store->failure)
		return;
	sqlite3_busy_timeout(store->database, BUSY_MILLISECONDS);
	/* The file may have come from anywhere: it gets to run no code of its own. */
	sqlite3_db_config(store->database, SQLITE_DBCONFIG_DEFENSIVE, 1, NULL);
	sqlite3_db_config(store->database, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
	sqlite3_db_config(store->database, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
	sqlite3_db_config(store->database, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
	/* With the log's files left in place, a reader never has to make them. */
	sqlite3_file_control(store->database, "main", SQLITE_FCNTL_PERSIST_WAL, &(int){ 1 });
}

int database_finding(sqlite3_stmt *row, struct finding *finding)
{
	const char *text = (const char *)sqlite3_column_text(row, 0);
	AUTO(json_decref) json_t *json = text ? json_loads(text, 0, NULL) : NULL;
	int result = json ? finding_from_json(json, finding, NULL) : -EUCLEAN;

	return result < 0 && result != -ENOMEM ? -EUCLEAN : result;
}
