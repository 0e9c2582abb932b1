#include "store/store.h"
#include "output/phrase.h"
#include "support.h"

#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <sqlite3.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>

#define START 1700000000.0
#define FIRST_RELEASE_TIME 1798693644.0 /* half-way through its store */
#define DAY 86400.0
#define QUERY(...) (&(struct store_query){ __VA_ARGS__ })
#define SUCCEEDS(call) cr_assert((call) >= 0, "%s", error.text)

static struct error error;

static struct store *writer(const char *boot)
{
	struct store *store = NULL;

	SUCCEEDS(store_open_writer(scratch_folder(), boot, &store, NULL, &error));
	return store;
}

/* It borrows its strings, so it is not cleared. */
static struct finding process(pid_t pid, enum verdict verdict, double time)
{
	struct finding finding;

	finding_init(&finding);
	finding.subject = (struct subject){ .pid = pid, .comm = "server" };
	finding.verdict = verdict;
	finding.time = time;
	finding.bytes = (uint64_t)(time - START + 1);
	finding.growth_bytes_per_second = verdict == VERDICT_LEAK ? 1000 : 0;
	return finding;
}

static int put(struct store *store, struct finding finding)
{
	return store_put(store, (uint64_t)finding.subject.pid, &finding,
			 finding.verdict == VERDICT_LEAK, &error);
}

static int commit(struct store *store, double time)
{
	return store_commit(store, &(struct report){ .time = time }, false, &error);
}

static void save(struct store *store, struct finding finding)
{
	SUCCEEDS(put(store, finding));
	SUCCEEDS(commit(store, finding.time));
}

static bool is_other(struct store_living *living, void *key)
{
	return living->key != *(uint64_t *)key;
}

static void end(struct store *store, uint64_t key)
{
	SUCCEEDS(store_visit_living(store, is_other, &key, &error));
}

static struct report ask(const struct store_query *query)
{
	AUTO(store_close) struct store *store = NULL;
	struct report report = { 0 };

	SUCCEEDS(store_open_reader(scratch_folder(), &store, &error));
	SUCCEEDS(store_read(store, query, &report, &error));
	return report;
}

static size_t count(const struct store_query *query)
{
	CLEARED(report) struct report report = ask(query);

	return report.finding_count;
}

/* The one finding's numbers, without its strings. */
static struct finding only(const struct store_query *query)
{
	CLEARED(report) struct report report = ask(query);

	cr_assert_eq(report.finding_count, 1);
	return report.findings[0];
}

static const char *path_of(const char *name)
{
	static char path[256];

	snprintf(path, sizeof(path), "%s/%s", scratch_folder(), name);
	return path;
}

static uint64_t file_hash(const char *name)
{
	AUTO(close) int fd = open(path_of(name), O_RDONLY | O_CLOEXEC);
	char bytes[4096];
	uint64_t hash = 0;

	cr_assert(fd >= 0);
	for (ssize_t got; (got = read(fd, bytes, sizeof(bytes))) > 0;)
		hash = hash_bytes(hash, bytes, (size_t)got);
	return hash;
}

static size_t count_private_files(void)
{
	struct stat status;
	glob_t files = { 0 };
	size_t found;

	glob(path_of("*"), 0, NULL, &files);
	for (found = 0; found < files.gl_pathc; found++)
		cr_assert(stat(files.gl_pathv[found], &status) == 0 && (status.st_mode & 077) == 0,
			  "others can use %s", files.gl_pathv[found]);
	globfree(&files);
	return found;
}

static void tamper(const char *sql)
{
	sqlite3 *database;

	cr_assert_eq(sqlite3_open(path_of("leakd.db"), &database), SQLITE_OK);
	cr_assert_eq(sqlite3_exec(database, sql, NULL, NULL, NULL), SQLITE_OK);
	sqlite3_close(database);
}

Test(store, lists_what_ever_grew_or_everything)
{
	AUTO(store_close) struct store *store = writer(NULL);

	save(store, process(1, VERDICT_STABLE, START));
	save(store, process(2, VERDICT_LEAK, START));
	save(store, process(2, VERDICT_PLATEAU, START + 5));
	cr_assert_eq(only(QUERY(0)).verdict, VERDICT_PLATEAU);
	cr_assert_eq(count(QUERY(.all = true)), 2);
	cr_assert_eq(only(QUERY(.all = true, .pid = 1)).subject.pid, 1);
	cr_assert_eq(count(QUERY(.name = "serv*")), 1);
	cr_assert_eq(count(QUERY(.name = "'; DROP TABLE subjects; --")), 0);
	cr_assert_eq(count(QUERY(.unit = "server")), 0);
}

Test(store, a_reader_sees_commits_and_nothing_else)
{
	AUTO(store_close) struct store *store = writer(NULL), *reader = NULL;
	CLEARED(report) struct report before = { 0 }, after = { 0 };

	SUCCEEDS(store_open_reader(scratch_folder(), &reader, &error));
	SUCCEEDS(put(store, process(1, VERDICT_LEAK, START)));
	SUCCEEDS(store_read(reader, QUERY(0), &before, &error));
	SUCCEEDS(commit(store, START));
	SUCCEEDS(store_read(reader, QUERY(0), &after, &error));
	cr_assert(before.finding_count == 0 && after.finding_count == 1);
}

Test(store, answers_for_a_time_and_for_a_run)
{
	double now = clock_wall_seconds();
	struct store *store = writer(NULL);
	struct finding ended = process(1, VERDICT_PLATEAU, now + 2000);
	AUTO(free) struct store_run *runs = NULL;
	size_t run_count;

	for (int second = 0; second <= 1000; second += 10)
		SUCCEEDS(put(store, process(1, VERDICT_LEAK, now + second)));
	SUCCEEDS(commit(store, now + 1000));
	store_close(store);
	store = writer(NULL);
	ended.subject.ended = ENDING_EXIT;
	ended.subject.ended_at = now + 2000;
	save(store, ended);
	SUCCEEDS(store_runs(store, &runs, &run_count, &error));
	store_close(store);

	cr_assert(run_count == 2 && runs[1].id == 2);
	cr_assert_eq(count(QUERY(.until = now - 1)), 0);
	cr_assert_float_eq(only(QUERY(.until = now + 500)).time, now + 460, 41);
	cr_assert_float_eq(only(QUERY(.run = 1)).time, now + 1000, 1);
	cr_assert_eq(only(QUERY(.run = 2)).subject.ended, ENDING_EXIT);
	cr_assert_eq(only(QUERY(0)).subject.ended, ENDING_EXIT);
	cr_assert_eq(only(QUERY(.until = now + 1500)).subject.ended, ENDING_NONE);
	cr_assert_eq(count(QUERY(.since = now + 1999)), 1);
	cr_assert_eq(count(QUERY(.since = now + 2001)), 0);
}

Test(store, a_key_that_returns_is_a_new_subject)
{
	AUTO(store_close) struct store *store = writer(NULL);

	save(store, process(1, VERDICT_LEAK, START));
	end(store, 1);
	save(store, process(1, VERDICT_LEAK, START + 10));
	cr_assert(count(QUERY(0)) == 2);
}

Test(store, says_what_was_growing_before_a_reboot)
{
	CLEARED(report) struct report interrupted = { 0 };
	struct store *store = writer("an earlier boot");

	save(store, process(1, VERDICT_LEAK, START));
	save(store, process(2, VERDICT_STABLE, START + 60));
	store_close(store);
	cr_assert_eq(only(QUERY(0)).subject.ended, ENDING_HOST_REBOOT, "before the daemon is back");

	SUCCEEDS(store_open_writer(scratch_folder(), NULL, &store, &interrupted, &error));
	store_close(store);
	cr_assert(interrupted.finding_count == 1 && interrupted.findings[0].subject.pid == 1);
	cr_assert(strstr(phrase_remarks(&interrupted.findings[0].notes.items[0], 1).text,
			 "before the host restarted"));
	cr_assert_float_eq(only(QUERY(0)).subject.ended_at, START + 60, 1);
	cr_assert_eq(only(QUERY(.all = true, .pid = 2)).subject.ended, ENDING_HOST_REBOOT);
}

static bool check_state(struct store_living *living, void *visits)
{
	cr_assert(living->key == 7 && living->grew && living->finding.subject.pid == 7);
	cr_assert(living->state_size == 3 && memcmp(living->state, "a\0b", 3) == 0);
	return ++*(int *)visits;
}

Test(store, keeps_state_for_the_living)
{
	AUTO(store_close) struct store *store = writer(NULL);
	int visits = 0;

	for (pid_t pid = 7; pid <= 8; pid++) {
		save(store, process(pid, VERDICT_LEAK, START));
		SUCCEEDS(store_put_state(store, (uint64_t)pid, "a\0b", 3, &error));
	}
	end(store, 8);
	SUCCEEDS(store_visit_living(store, check_state, &visits, &error));
	cr_assert_eq(visits, 1);
}

Test(store, retention_spares_the_living)
{
	AUTO(store_close) struct store *store = writer(NULL);

	save(store, process(1, VERDICT_LEAK, START));
	save(store, process(1, VERDICT_PLATEAU, START + 100));
	save(store, process(2, VERDICT_LEAK, START));
	end(store, 2);
	SUCCEEDS(store_prune(store, GIB, DAY, START + DAY / 2, &error));
	cr_assert_eq(count(QUERY(.until = START + 1)), 2);
	SUCCEEDS(store_prune(store, GIB, DAY, START + 2 * DAY, &error));
	cr_assert_eq(count(QUERY(.until = START + 1)), 0);
	cr_assert_eq(only(QUERY(0)).subject.pid, 1);
}

Test(store, stays_within_its_size_and_keeps_the_leak)
{
	AUTO(store_close) struct store *store = writer(NULL);
	char padding[3000] = "";

	memset(padding, 'x', sizeof(padding) - 1);
	save(store, process(1, VERDICT_LEAK, START));
	for (pid_t pid = 2; pid < 1500; pid++) {
		struct finding passing = process(pid, VERDICT_STABLE, START + pid);

		passing.subject.command_line = padding;
		passing.subject.ended = ENDING_EXIT;
		SUCCEEDS(put(store, passing));
		if (pid % 20 != 0)
			continue;
		SUCCEEDS(commit(store, passing.time));
		if (store_is_crowded(store, MIB))
			SUCCEEDS(store_prune(store, MIB, DAY, passing.time, &error));
		cr_assert_leq(store_size(store), MIB);
	}
	cr_assert_eq(only(QUERY(0)).subject.pid, 1);
	cr_assert(count(QUERY(.all = true, .pid = 1480)) == 1 && count(QUERY(.all = true)) > 100);
}

static void check_refused(int code, const char *words)
{
	uint64_t before = file_hash("leakd.db");
	struct store *store = NULL;

	cr_assert_eq(store_open_writer(scratch_folder(), NULL, &store, NULL, &error), code);
	cr_assert(strstr(error.text, words), "%s", error.text);
	cr_assert_eq(file_hash("leakd.db"), before);
}

Test(store, leaves_a_newer_store_alone)
{
	struct store *store = NULL;

	store_close(writer(NULL));
	tamper("PRAGMA user_version = 999");
	check_refused(-EPROTONOSUPPORT, "newer leakd");
	cr_assert_eq(store_open_reader(scratch_folder(), &store, &error), -EPROTONOSUPPORT);
}

Test(store, leaves_what_is_not_a_store_alone)
{
	scratch_file("leakd.db", "some notes that happen to have this name");
	check_refused(-EUCLEAN, "move it aside");
	unlink(path_of("leakd.db"));
	tamper("CREATE TABLE orders (id)");
	check_refused(-EUCLEAN, "move it aside");
}

Test(store, leaves_a_damaged_store_alone_and_starts_afresh_once_it_is_moved)
{
	struct store *store = writer(NULL);
	AUTO(close) int fd = -1;

	save(store, process(1, VERDICT_LEAK, START));
	store_close(store);
	fd = open(path_of("leakd.db"), O_WRONLY | O_CLOEXEC);
	cr_assert_eq(pwrite(fd, "garbage over a page's header", 28, 5 * 4096), 28);
	check_refused(-EUCLEAN, "damaged");
	unlink(path_of("leakd.db"));
	store_close(writer(NULL));
	cr_assert_eq(count(QUERY(.all = true)), 0);
}

Test(store, one_damaged_finding_does_not_hide_the_rest)
{
	AUTO(store_close) struct store *store = writer(NULL);
	CLEARED(report) struct report report = { 0 };

	save(store, process(1, VERDICT_LEAK, START));
	save(store, process(2, VERDICT_LEAK, START));
	tamper("UPDATE versions SET finding = '{' WHERE id = 1");
	report = ask(QUERY(0));
	cr_assert(report.finding_count == 1 && report.incomplete);
	cr_assert_eq(remarks_find(&report.notes, "findings_damaged")->arguments[1].number, 1,
		     "leaks");
}

static bool count_visit(struct store_living *living, void *visits)
{
	(void)living;
	return ++*(int *)visits;
}

Test(store, a_damaged_finding_does_not_stop_the_next_run)
{
	struct store *store = writer(NULL);
	CLEARED(report) struct report report = { 0 };
	int visits = 0;

	save(store, process(1, VERDICT_LEAK, START));
	tamper("UPDATE versions SET finding = '{'");
	SUCCEEDS(store_visit_living(store, count_visit, &visits, &error));
	cr_assert_eq(visits, 1);
	store_close(store);
	store_close(writer("a later boot"));
	report = ask(QUERY(0));
	cr_assert(report.incomplete);
}

static void keep_unsaved(int folder, const char *boot, struct finding finding)
{
	store_keep_unsaved(folder, boot,
			   &(struct report){ .findings = &finding, .finding_count = 1 },
			   &(uint64_t){ (uint64_t)finding.subject.pid });
}

Test(store, a_later_run_takes_in_unsaved_findings_once)
{
	AUTO(close) int folder = open(scratch_folder(), O_RDONLY | O_CLOEXEC);
	struct store *store = writer("first");

	save(store, process(1, VERDICT_STABLE, START));
	store_close(store);
	store_reserve(folder);
	keep_unsaved(folder, "first", process(1, VERDICT_LEAK, START + 60));
	/* A run that found the disk still full. */
	keep_unsaved(folder, NULL, process(2, VERDICT_LEAK, START + 120));
	for (int runs = 0; runs < 2; runs++)
		store_close(writer(NULL));
	store_reserve(folder);
	cr_assert_eq(count(QUERY(.all = true)), 2);
	cr_assert_eq(only(QUERY(.pid = 1)).verdict, VERDICT_LEAK);
	cr_assert_eq(only(QUERY(.pid = 1)).subject.ended, ENDING_HOST_REBOOT);
	cr_assert_eq(only(QUERY(.pid = 2)).subject.ended, ENDING_NONE);
	store = writer(NULL);
	save(store, process(2, VERDICT_PLATEAU, START + 180));
	store_close(store);
	cr_assert_eq(only(QUERY(.pid = 2)).verdict, VERDICT_PLATEAU);
}

Test(store, an_ending_that_is_both_stored_and_unsaved_is_listed_once)
{
	AUTO(close) int folder = open(scratch_folder(), O_RDONLY | O_CLOEXEC);
	AUTO(store_close) struct store *store = writer(NULL);
	struct finding killed = process(1, VERDICT_LEAK, START);

	killed.subject.ended = ENDING_OOM_KILL;
	killed.subject.ended_at = START + 5;
	save(store, killed);
	keep_unsaved(folder, NULL, killed);
	cr_assert_eq(count(QUERY(0)), 1);
}

Test(store, unsaved_findings_take_the_place_of_stored_ones)
{
	AUTO(close) int folder = open(scratch_folder(), O_RDONLY | O_CLOEXEC);
	AUTO(store_close) struct store *store = writer(NULL);
	struct finding newer = process(1, VERDICT_LEAK, START + 60);
	CLEARED(report) struct report behind = { 0 }, again = { 0 };

	save(store, process(1, VERDICT_STABLE, START));
	save(store, process(2, VERDICT_STABLE, START));
	store_reserve(folder);
	keep_unsaved(folder, NULL, newer);
	behind = ask(QUERY(.all = true));
	cr_assert(behind.incomplete && behind.finding_count == 2);
	cr_assert_eq(behind.findings[0].verdict, VERDICT_LEAK);
	cr_assert_eq(count(QUERY(.pid = 2)), 0);
	store_reserve(folder);
	again = ask(QUERY(0));
	cr_assert(!again.incomplete && again.finding_count == 0);
}

static void check_lives(uint64_t workload, const void *lives, size_t size, void *visits)
{
	cr_assert(workload == UINT64_MAX && size == 3 && memcmp(lives, "c\0d", 3) == 0);
	++*(int *)visits;
}

Test(store, keeps_earlier_lives_across_reboots_until_retention_ends)
{
	struct store *store = writer("an earlier boot");
	int visits = 0;

	SUCCEEDS(store_put_lives(store, UINT64_MAX, "ab", 2, &error));
	SUCCEEDS(store_put_lives(store, UINT64_MAX, "c\0d", 3, &error));
	SUCCEEDS(commit(store, START));
	store_close(store);
	store = writer(NULL);
	for (int days = 0; days <= 2; days += 2) {
		SUCCEEDS(store_prune(store, GIB, DAY, clock_wall_seconds() + days * DAY, &error));
		SUCCEEDS(store_visit_lives(store, check_lives, &visits, &error));
		cr_assert_eq(visits, 1);
	}
	store_close(store);
}

static void check_first_release(void)
{
	CLEARED(report) struct report all = ask(QUERY(.all = true)), grew = ask(QUERY(0));

	cr_assert(!all.incomplete && all.finding_count == 6 && grew.finding_count == 2);
	for (const struct finding *leak = grew.findings; leak < grew.findings + 2; leak++) {
		cr_assert(leak->verdict == VERDICT_LEAK && leak->kind == KIND_HEAP);
		cr_assert(leak->history_count > 0 && leak->advice.count == 1);
		cr_assert_eq(site_with(leak, WORDS("issue_ticket", "main"))->role, ROLE_LEAK);
		cr_assert_eq(leak->sites[0].frames[0].line, 9);
	}
	cr_assert_eq(only(QUERY(.name = "gone")).subject.ended, ENDING_EXIT);
	cr_assert_eq(only(QUERY(.name = "gone", .until = FIRST_RELEASE_TIME)).subject.ended,
		     ENDING_NONE);
}

/* Version 0.1.0 wrote it, in a minute's watch of two leaks and four other processes. */
Test(store, one_from_the_first_release_opens_whole_before_and_after_its_migration)
{
	struct store *store;

	cr_assert_eq(run_program(WORDS("sh", "-c", "xz -dc $0 >$1", "tests/data/store-0.1.0.db.xz",
				       path_of("leakd.db")))
			     .status,
		     0);
	check_first_release();
	store = writer(NULL);
	SUCCEEDS(store_put_lives(store, 1, "ab", 2, &error));
	SUCCEEDS(commit(store, clock_wall_seconds()));
	store_close(store);
	check_first_release();
}

Test(store, reading_makes_and_changes_nothing)
{
	struct store *store = NULL;
	uint64_t before;

	cr_assert_eq(store_open_reader(scratch_folder(), &store, &error), -ENOENT);
	cr_assert_eq(count_private_files(), 0);
	store = writer(NULL);
	save(store, process(1, VERDICT_LEAK, START));
	store_close(store);
	/* As when the one file is copied to another machine. */
	cr_assert(unlink(path_of("leakd.db-wal")) == 0 && unlink(path_of("leakd.db-shm")) == 0);
	before = file_hash("leakd.db");
	cr_assert_eq(count(QUERY(0)), 1);
	cr_assert(count_private_files() == 1 && file_hash("leakd.db") == before);
}

Test(store, is_private_and_has_one_daemon)
{
	AUTO(close) int lock = -1;
	struct stat status;

	umask(0);
	chmod(scratch_folder(), 0777);
	SUCCEEDS(lock = store_lock_folder(scratch_folder(), &error));
	cr_assert_eq(store_lock_folder(scratch_folder(), &error), -EBUSY);
	store_close(writer(NULL));
	cr_assert(stat(scratch_folder(), &status) == 0 && (status.st_mode & 0777) == 0700);
	cr_assert_eq(count_private_files(), 3);
}

Test(store, does_not_take_over_a_shared_folder)
{
	struct stat status;

	scratch_file("somebody's", "");
	chmod(scratch_folder(), 01777);
	cr_assert_eq(store_lock_folder(scratch_folder(), &error), -EPERM);
	cr_assert(stat(scratch_folder(), &status) == 0 && (status.st_mode & 07777) == 01777);
}

Test(store, does_not_follow_a_link)
{
	const char *other = scratch_file("other", "");
	struct store *store = NULL;

	cr_assert_eq(symlink(other, path_of("leakd.db")), 0);
	cr_assert_lt(store_open_writer(scratch_folder(), NULL, &store, NULL, &error), 0);
	cr_assert_eq(file_hash("other"), 0);
}

Test(store, recovers_from_a_full_disk)
{
	AUTO(store_close) struct store *store = writer(NULL);
	struct rlimit usual;
	int result;

	save(store, process(1, VERDICT_LEAK, START));
	signal(SIGXFSZ, SIG_IGN);
	getrlimit(RLIMIT_FSIZE, &usual);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 4096, usual.rlim_max });
	result = put(store, process(2, VERDICT_LEAK, START));
	result = result < 0 ? result : commit(store, START);
	setrlimit(RLIMIT_FSIZE, &usual);
	cr_assert_eq(result, -ENOSPC, "%s", error.text);
	cr_assert_eq(count(QUERY(0)), 1);
	save(store, process(3, VERDICT_LEAK, START));
	cr_assert_eq(count(QUERY(0)), 2);
}

/* Each transaction gives two subjects the same, next size. */
static void write_until_killed(const char *folder, volatile uint64_t *committed)
{
	struct store *store;

	if (store_open_writer(folder, NULL, &store, NULL, NULL) < 0)
		_exit(1);
	for (uint64_t size = *committed + 1;; *committed = size++) {
		double time = START + (double)size - 1;

		if (put(store, process(1, VERDICT_LEAK, time)) < 0 ||
		    put(store, process(2, VERDICT_LEAK, time)) < 0 || commit(store, time) < 0 ||
		    (size % 5 == 0 && store_prune(store, 128 * KIB, 100, time, NULL) < 0))
			_exit(2);
	}
}

Test(store, loses_nothing_committed_in_a_hundred_kills)
{
	volatile uint64_t *committed =
		mmap(NULL, 8, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	const char *folder = scratch_folder();

	for (uint64_t round = 0; round < 100; round++) {
		CLEARED(report) struct report report = { 0 };
		uint64_t before = *committed;
		int status = 0;
		pid_t pid = fork();

		if (pid == 0)
			write_until_killed(folder, committed);
		/* Half are killed as they start, which includes making the store. */
		while (round >= 10 && round % 2 && *committed == before &&
		       waitpid(pid, &status, WNOHANG) == 0)
			usleep(200);
		cr_assert_eq(status, 0, "round %d: the writer failed", (int)round);
		usleep(hash_word(round + 1) % 8000);
		kill(pid, SIGKILL);
		cr_assert(waitpid(pid, &status, 0) == pid && WIFSIGNALED(status), "round %d: %x",
			  (int)round, status);
		if (*committed == 0)
			continue;
		report = ask(QUERY(0));
		cr_assert_eq(report.finding_count, 2);
		cr_assert_eq(report.findings[0].bytes, report.findings[1].bytes);
		cr_assert_geq(report.findings[0].bytes, *committed);
	}
	cr_assert_geq(*committed, 45);
}

Test(store, reads_times)
{
	static const struct {
		const char *text;
		double time;
	} cases[] = {
		{ "now", START },
		{ "2h", START - 7200 },
		{ "90m ago", START - 5400 },
		{ "1699990000", 1699990000 },
		{ "2023-11-14T22:13:20Z", START },
		{ "2023-11-14T23:13:20.250+01:00", START },
		{ "2023-11-14 17:13:20", START },
		{ "2023-11-14", START - 62000 },
		{ "17:13", START - 20 },
		{ "17:14", START + 40 - DAY },
	};
	static const char *const refused[] = { "",	"5",	      "yesterday",  "2023-02-30",
					       "25:00", "01/02/2024", "2023-11-14x" };
	double time;

	setenv("TZ", "EST5", 1);
	tzset();
	for (size_t i = 0; i < COUNT(cases); i++)
		cr_assert(store_parse_time(cases[i].text, START, &time) == 0 &&
				  time == cases[i].time,
			  "%s", cases[i].text);
	for (size_t i = 0; i < COUNT(refused); i++)
		cr_assert_lt(store_parse_time(refused[i], START, &time), 0, "%s", refused[i]);
	for (uint64_t seed = 1; seed < 2000; seed++) {
		time_t moment = (time_t)(hash_word(seed) % 4000000000U + 1);
		char text[32];

		strftime(text, sizeof(text), "%FT%TZ", gmtime(&moment));
		cr_assert(store_parse_time(text, START, &time) == 0 && time == (double)moment);
	}
}
