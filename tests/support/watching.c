#include "watching.h"

#include "reports.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>

const char *state_folder(void)
{
	static char path[128];

	snprintf(path, sizeof(path), "%s/state", scratch_folder());
	return path;
}

struct child watch_start(const char *const *flags)
{
	const char *words[32] = { leakd_path(),	 "watch",	"--config",   "/dev/null",
				  "--interval",	 "250ms",	"--min-span", "4s",
				  "--state-dir", state_folder() };
	struct child daemon;

	for (size_t i = 0; flags[i]; i++)
		words[10 + i] = flags[i];
	daemon = child_start(words);
	WAIT_FOR(child_printed(daemon.err, "leakd: watching") || !child_is_alive(&daemon));
	cr_assert(child_is_alive(&daemon), "%s", child_finish(&daemon).err);
	return daemon;
}

struct outcome watch_stop(struct child *daemon)
{
	struct outcome outcome;

	kill(daemon->pid, SIGTERM);
	outcome = child_finish(daemon);
	cr_assert_eq(outcome.status, 0, "status %d: %s", outcome.status, outcome.err);
	return outcome;
}

const struct finding *stored_finding(pid_t pid)
{
	static struct report report;
	struct outcome outcome;

	wait_between_polls(200); /* it is called in loops, beside other tests */
	outcome = leakd_run("report", "--state-dir", state_folder(), "--all", "--format", "json");
	cr_assert_eq(outcome.status, 0, "%s", outcome.err);
	report_clear(&report);
	report = last_report(outcome.out);
	for (size_t i = 0; i < report.finding_count; i++)
		if (report.findings[i].subject.pid == pid)
			return &report.findings[i];
	return NULL;
}

bool stored_as(pid_t pid, enum verdict verdict)
{
	const struct finding *finding = stored_finding(pid);

	return finding && finding->verdict == verdict;
}

bool stored_blame(pid_t pid, const char *function)
{
	const struct finding *finding = stored_finding(pid);
	const struct site *site = finding ? site_with(finding, WORDS(function)) : NULL;

	return site && site->role == ROLE_LEAK;
}

size_t times_printed(int file, const char *text)
{
	AUTO(free) char *output = NULL;

	cr_assert_eq(file_read(&output, GIB, "/proc/self/fd/%d", file), 0);
	return occurrences(output, text);
}

bool is_probed(pid_t pid)
{
	AUTO(close) int memory = file_open(O_RDONLY, "/proc/%d/mem", pid), file = -1;
	AUTO(free) char *maps = NULL;
	unsigned long start = 0, end = 0, offset = 0;
	char path[256] = "", running[4096], stored[4096];

	cr_assert_eq(file_read(&maps, MIB, "/proc/%d/maps", pid), 0);
	for (char *rest = maps, *line; !strstr(path, "/libc.so") && (line = strsep(&rest, "\n"));)
		sscanf(line, "%lx-%lx r-xp %lx %*s %*s %255s", &start, &end, &offset, path);
	file = file_open(O_RDONLY, "%s", path);
	for (; start < end; start += sizeof(stored), offset += sizeof(stored)) {
		cr_assert(pread(memory, running, sizeof(running), (off_t)start) > 0 &&
			  pread(file, stored, sizeof(stored), (off_t)offset) > 0);
		if (memcmp(running, stored, sizeof(stored)) != 0)
			return true;
	}
	return false;
}

pid_t investigation_of(const struct child *daemon)
{
	AUTO(free) char *children = NULL;

	cr_assert_eq(
		file_read(&children, KIB, "/proc/%d/task/%d/children", daemon->pid, daemon->pid),
		0);
	return (pid_t)strtol(children, NULL, 10);
}
