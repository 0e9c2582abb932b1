/* Starting programs, running leakd and reading what it printed. Tests run from the project's
 * root. A helper that cannot do its job fails the test. */
#pragma once

#include "model/finding.h"

#include <criterion/criterion.h>

#define TARGET(name) BUILD_DIR "/tests/targets/" name
#define WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* A slow machine gets longer to show a condition, and is asked less often: both of these are
 * stretched by $LEAKD_TEST_SLOWNESS. */
uint64_t wait_deadline(void); /* two minutes from now */
void wait_between_polls(unsigned milliseconds);

/* Polls until `condition` holds, and fails the test if it has not by the deadline. */
#define WAIT_FOR(condition)                                                                        \
	for (uint64_t deadline = wait_deadline(); !(condition); wait_between_polls(20))            \
	cr_assert(clock_now() < deadline, "timed out waiting for %s%s", #condition, children_logs())

/* A child in its own process group. The group is killed when the test ends. */
struct child {
	pid_t pid;
	struct label pid_text;
	int out, err; /* files that collect its output */
};

struct outcome {
	int status; /* its exit status, or 128 plus the signal that killed it */
	char *out, *err;
};

struct child child_start(const char *const *words);
struct child child_start_ready(const char *const *words); /* waits until it prints "ready" */
bool child_printed(int file, const char *text);
bool child_is_alive(const struct child *child);
struct outcome child_finish(struct child *child); /* waits for it to end */
struct outcome run_program(const char *const *words);
const char *children_logs(void); /* the standard error of those not yet finished */

/* Asked of the kernel and not of leakd, whose failure to find a feature must fail a test. */
bool kernel_is_before(const char *release);
bool kernel_has_tracefs(void);
void kernel_refuse_openat2(void); /* from now on, as systemd's RestrictSUIDSGID does */

const char *leakd_path(void); /* $LEAKD, or the one that was built */
#define leakd_start(...) child_start(WORDS(leakd_path(), __VA_ARGS__))
#define leakd_run(...) run_program(WORDS(leakd_path(), __VA_ARGS__))

const char *scratch_folder(void); /* this test's own, removed when it ends */
const char *scratch_file(const char *name, const char *contents);

struct report last_report(const char *json_lines);
/* The first site with these functions in its stack, innermost first; or NULL. */
const struct site *site_with(const struct finding *finding, const char *const *functions);
