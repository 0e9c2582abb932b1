#include "runtimes.h"
#include "output/phrase.h"

#include <signal.h>
#include <string.h>

#define PATIENCE (90 * SECOND)

const char *installed_program(const char *variable, const char *usual)
{
	const char *program = getenv(variable) ?: usual;

	cr_assert_eq(access(program, X_OK), 0, "%s is not installed", program);
	return program;
}

const char *optional_program(const char *variable, const char *usual)
{
	if (getenv("LEAKD_GUEST") && access(usual, X_OK) != 0)
		cr_skip_test("this guest has no %s", usual);
	return installed_program(variable, usual);
}

/* The latest whole report's first finding. */
static bool read_finding(const char *output, struct finding *finding)
{
	AUTO(free) char *lines = strndup(output, strrchr(output, '\n') + 1 - output);
	struct report report = last_report(lines);
	bool found = report.finding_count > 0 && finding_copy(&report.findings[0], finding) == 0;

	report_clear(&report);
	return found;
}

struct finding trace_until(const struct child *target, bool (*enough)(const struct finding *),
			   const char *flag)
{
	struct child leakd = leakd_start("trace", "-p", target->pid_text.text, "--format", "json",
					 "--report-every", "1s", "--duration", "100s", flag);
	uint64_t deadline = clock_now() + PATIENCE;
	struct finding finding;

	for (;; wait_between_polls(300)) {
		AUTO(free) char *output = NULL;
		const char *last;

		cr_assert(child_is_alive(&leakd), "leakd ended: %s", child_finish(&leakd).err);
		cr_assert(file_read(&output, GIB, "/proc/self/fd/%d", leakd.out) == 0);
		if (strchr(output, '\n') && read_finding(output, &finding)) {
			if (enough(&finding))
				break;
			finding_clear(&finding);
		}
		last = memrchr(output, '\n', MAX(strlen(output), 1) - 1) ?: output;
		cr_assert(clock_now() < deadline, "no report said enough. The last: %.6000s", last);
	}
	kill(leakd.pid, SIGTERM);
	child_finish(&leakd);
	cr_assert(child_is_alive(target), "the target died");
	return finding;
}

const struct frame *frame_named(const struct site *site, const char *part)
{
	for (size_t i = 0; i < site->frame_count; i++)
		if (strstr(site->frames[i].function ?: "", part))
			return &site->frames[i];
	return NULL;
}

const struct frame *first_own_frame(const struct site *site)
{
	for (size_t i = 0; i < site->frame_count; i++)
		if (site->frames[i].own)
			return &site->frames[i];
	return NULL;
}

const struct counter *counter_named(const struct finding *finding, const char *name)
{
	for (size_t i = 0; i < finding->counter_count; i++)
		if (strcmp(finding->counters[i].name, name) == 0)
			return &finding->counters[i];
	return NULL;
}

bool texts_mention(const struct remarks *remarks, const char *part)
{
	for (size_t i = 0; i < remarks->count; i++)
		if (strstr(phrase_remarks(&remarks->items[i], 1).text, part))
			return true;
	return false;
}
