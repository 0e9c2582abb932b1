/* Frames of the Python 2.7 in LEAKD_TEST_PYTHON2. */
#include "runtimes.h"

#include <string.h>

/* The gap is more than a byte of its table of lines can count, if that is taken as signed. */
#define SERVICE                                                                                    \
	"import sys, time\n"                                                                       \
	"kept = []\n"                                                                              \
	"def keep(number):\n"                                                                      \
	"    size = 4000%s\n"                                                                      \
	"    kept.append(chr(number %% 256) * size)\n"                                             \
	"def serve():\n"                                                                           \
	"    for number in xrange(60000):\n"                                                       \
	"        keep(number)\n"                                                                   \
	"        time.sleep(0.01)\n"                                                               \
	"print 'ready'\n"                                                                          \
	"sys.stdout.flush()\n"                                                                     \
	"serve()\n"
#define GAP 200

static bool names_keep(const struct finding *finding)
{
	return site_with(finding, WORDS("keep", "serve", "<module>", "Py_Main"));
}

static const char *python2(void)
{
	if (!getenv("LEAKD_TEST_PYTHON2"))
		cr_skip_test("Debian 12 has no Python 2: make test-runtimes runs this");
	return installed_program("LEAKD_TEST_PYTHON2", NULL);
}

Test(python2, frames_have_their_functions_and_lines)
{
	const char *python = python2();
	char gap[GAP + 1] = "";
	AUTO(free) char *script = text_format(SERVICE, (char *)memset(gap, '\n', GAP));
	struct child target = child_start_ready(WORDS(python, scratch_file("service.py", script)));
	struct finding finding = trace_until(&target, names_keep, "--exact");
	const struct site *site = site_with(&finding, WORDS("keep", "serve"));

	cr_expect_str_eq(finding.runtime, "Python 2.7");
	cr_expect_eq(first_own_frame(site), frame_named(site, "keep"));
	cr_expect_eq(frame_named(site, "keep")->line, 5 + GAP);
	cr_expect_eq(frame_named(site, "serve")->line, 8 + GAP);
	finding_clear(&finding);
}
