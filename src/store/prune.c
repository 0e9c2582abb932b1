/* Keeps a store within its retention and its size. */
#include "store/database.h"

#include <sys/stat.h>

#define MOST_QUIET_ENDED "10000" /* subjects that came and went without growing */
#define MOST_WORKLOADS "2000"
#define BATCH " LIMIT 32)"
#define SUPERSEDED "id NOT IN (SELECT latest FROM subjects)"

static const char *const expiries[] = {
	("DELETE FROM subjects WHERE ended = 1 AND written_at < ?1 OR id IN (SELECT id FROM "
	 "subjects"
	 " WHERE ended = 1 AND grew = 0 ORDER BY written_at DESC LIMIT -1 OFFSET " MOST_QUIET_ENDED
	 ")"),
	("DELETE FROM versions WHERE id IN (SELECT id FROM versions INDEXED BY versions_by_subject"
	 " WHERE time < ?1) AND " SUPERSEDED),
	"DELETE FROM runs WHERE seen_at < ?1 AND id < (SELECT max(id) FROM runs)",
	("DELETE FROM workloads WHERE written_at < ?1 OR key IN (SELECT key FROM workloads"
	 " ORDER BY written_at DESC LIMIT -1 OFFSET " MOST_WORKLOADS ")"),
};

/* In the order in which they are given up. A living subject's latest finding goes last. */
static const char *const sacrifices[] = {
	("DELETE FROM subjects WHERE id IN (SELECT id FROM subjects WHERE ended = 1 AND grew = 0"
	 " ORDER BY written_at" BATCH),
	"DELETE FROM versions WHERE id IN (SELECT id FROM versions WHERE " SUPERSEDED
	" ORDER BY id LIMIT 256)",
	"DELETE FROM workloads WHERE key IN (SELECT key FROM workloads ORDER BY written_at" BATCH,
	"DELETE FROM states WHERE subject IN (SELECT subject FROM states"
	" JOIN subjects ON id = subject ORDER BY grew" BATCH,
	"DELETE FROM runs WHERE id IN (SELECT id FROM runs"
	" WHERE id < (SELECT max(id) FROM runs) - 100 ORDER BY id" BATCH,
	"DELETE FROM subjects WHERE id IN (SELECT id FROM subjects"
	" ORDER BY grew, ended DESC, written_at LIMIT 4)",
};

static uint64_t bytes_in_use(struct store *store)
{
	return database_run(store,
			    "SELECT (page_count - freelist_count) * page_size"
			    " FROM pragma_page_count, pragma_freelist_count, pragma_page_size",
			    NULL);
}

uint64_t store_size(const struct store *store)
{
	static const char *const suffixes[] = { "", "-wal", "-shm" };
	uint64_t size = 0;

	for (size_t i = 0; i < COUNT(suffixes); i++) {
		AUTO(free) char *path = text_format("%s%s", store->path, suffixes[i]);
		struct stat status;

		if (path && stat(path, &status) == 0)
			size += (uint64_t)status.st_size;
	}
	return size;
}

bool store_is_crowded(const struct store *store, uint64_t size)
{
	return store_size(store) > size / 8 * 7;
}

int store_prune(struct store *store, uint64_t size, double retention, double now,
		struct error *error)
{
	database_begin(store);
	for (size_t i = 0; i < COUNT(expiries); i++)
		database_run(store, expiries[i], WITH(REAL(now - retention)));
	/* The last quarter is for the log, and for what is written before the next pruning. */
	for (size_t next = 0; next < COUNT(sacrifices) && bytes_in_use(store) > size / 4 * 3;
	     next += sqlite3_changes(store->database) == 0)
		database_run(store, sacrifices[next], NULL);
	database_script(store, "PRAGMA incremental_vacuum; COMMIT");
	if (!store->failure && store_is_crowded(store, size))
		sqlite3_wal_checkpoint_v2(store->database, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL,
					  NULL); /* a reader can put it off until the next time */
	return database_finish(store, error);
}
