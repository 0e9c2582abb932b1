#include "support.h"

#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

/* What this test must undo. Criterion runs each test in a process of its own. */
static struct {
	pid_t owner;
	struct child groups[512];
	size_t group_count;
	char folder[64];
	void **kept;
	size_t kept_count;
} leftovers;

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	(void)status, (void)type, (void)walk;
	remove(path);
	return 0;
}

__attribute__((destructor)) static void remove_leftovers(void)
{
	if (leftovers.owner != getpid())
		return;
	for (size_t i = 0; i < leftovers.group_count; i++)
		kill(-leftovers.groups[i].pid, SIGKILL);
	if (leftovers.folder[0])
		nftw(leftovers.folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

/* Holds on to memory until the test ends, so that tests need not free it. */
static void *keep(void *memory)
{
	void **slot = ARRAY_APPEND(leftovers.kept, leftovers.kept_count);

	if (!slot || !memory)
		abort();
	return *slot = memory;
}

static unsigned slowness(void)
{
	return (unsigned)strtoul(getenv("LEAKD_TEST_SLOWNESS") ?: "1", NULL, 10);
}

uint64_t wait_deadline(void)
{
	return clock_now() + 120 * SECOND * slowness();
}

void wait_between_polls(unsigned milliseconds)
{
	usleep(1000 * milliseconds * slowness());
}

struct child child_start(const char *const *words)
{
	struct child child = { .out = memfd_create("out", MFD_CLOEXEC),
			       .err = memfd_create("err", MFD_CLOEXEC) };

	cr_assert(child.out >= 0 && child.err >= 0);
	fcntl(child.out, F_SETFL, O_APPEND);
	fcntl(child.err, F_SETFL, O_APPEND);
	child.pid = fork();
	cr_assert(child.pid >= 0);
	if (child.pid == 0) {
		setsid();
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
		dup2(child.out, STDOUT_FILENO);
		dup2(child.err, STDERR_FILENO);
		execvp(words[0], (char *const *)words);
		perror(words[0]);
		_exit(127);
	}
	cr_assert(leftovers.group_count < COUNT(leftovers.groups));
	leftovers.owner = getpid();
	leftovers.groups[leftovers.group_count++] = child;
	snprintf(child.pid_text.text, sizeof(child.pid_text.text), "%d", child.pid);
	return child;
}

static char *read_output(int file)
{
	char *text = NULL;

	if (file_read(&text, GIB, "/proc/self/fd/%d", file) < 0)
		abort();
	return text;
}

bool child_printed(int file, const char *text)
{
	AUTO(free) char *output = read_output(file);

	return strstr(output, text) != NULL;
}

const char *children_logs(void)
{
	const char *logs = "";

	for (size_t i = 0; i < leftovers.group_count; i++) {
		AUTO(free) char *log = read_output(leftovers.groups[i].err);

		if (log[0])
			logs = keep(text_format("%s\n%s", logs, log));
	}
	return logs;
}

bool child_is_alive(const struct child *child)
{
	siginfo_t ending = { 0 };

	return waitid(P_PID, child->pid, &ending, WEXITED | WNOHANG | WNOWAIT) == 0 &&
	       ending.si_pid == 0;
}

struct child child_start_ready(const char *const *words)
{
	struct child child = child_start(words);

	WAIT_FOR(child_printed(child.out, "ready\n") || !child_is_alive(&child));
	cr_assert(child_printed(child.out, "ready\n"), "%s did not start: %s", words[0],
		  (char *)keep(read_output(child.err)));
	return child;
}

struct outcome child_finish(struct child *child)
{
	siginfo_t ending = { 0 };
	struct outcome outcome;

	/* The group is killed while its leader is a zombie, before its id can be reused. */
	cr_assert(TEMP_FAILURE_RETRY(waitid(P_PID, child->pid, &ending, WEXITED | WNOWAIT)) == 0);
	kill(-child->pid, SIGKILL);
	waitpid(child->pid, NULL, 0);
	for (size_t i = 0; i < leftovers.group_count; i++)
		if (leftovers.groups[i].pid == child->pid)
			leftovers.groups[i] = leftovers.groups[--leftovers.group_count];
	outcome = (struct outcome){ ending.si_status + (ending.si_code == CLD_EXITED ? 0 : 128),
				    keep(read_output(child->out)), keep(read_output(child->err)) };
	close(TAKE_FD(child->out));
	close(TAKE_FD(child->err));
	/* The daemon outlives its children's faults, so its exit status would not show them. */
	cr_expect_not(text_contains_any(outcome.err, WORDS("Sanitizer:", ": runtime error: ")),
		      "%s", outcome.err);
	return outcome;
}

struct outcome run_program(const char *const *words)
{
	struct child child = child_start(words);

	return child_finish(&child);
}

const char *leakd_path(void)
{
	return getenv("LEAKD") ? getenv("LEAKD") : BUILD_DIR "/leakd";
}

const char *scratch_folder(void)
{
	if (!leftovers.folder[0]) {
		snprintf(leftovers.folder, sizeof(leftovers.folder), "/var/tmp/leakd-test-XXXXXX");
		cr_assert(mkdtemp(leftovers.folder));
		leftovers.owner = getpid();
	}
	return leftovers.folder;
}

const char *scratch_file(const char *name, const char *contents)
{
	const char *path = keep(text_format("%s/%s", scratch_folder(), name));
	AUTO(fclose) FILE *file = fopen(path, "we");

	cr_assert(file && fputs(contents, file) >= 0);
	return path;
}
