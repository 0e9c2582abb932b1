/* The parts of probing that need no privileges. */
#include "support.h"
#include "tracer/uprobe/attachment.h"
#include "tracer/uprobe/kernel.h"
#include "tracer/uprobe/seccomp.h"

#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/wait.h>

Test(custom_allocator, reads_names_and_arguments)
{
	struct custom_allocator custom;

	cr_assert_eq(custom_allocator_parse("pool_get:2,pool_put", &custom, NULL), 0);
	cr_expect_str_eq(custom.allocate, "pool_get");
	cr_expect_str_eq(custom.release, "pool_put");
	cr_expect(custom.size_argument == 1 && custom.block_argument == 0);
	custom_allocator_clear(&custom);
}

Test(custom_allocator, refuses_anything_else_and_shows_the_form)
{
	const char *const wrong[] = { "",	"get",	"get,",	  ",put", "a,b,c", "a:0,b", "a:7,b",
				      "a,b:12", "a:,b", ":1,put", "a, b", "a,a",   "a:x,b" };

	for (size_t i = 0; i < COUNT(wrong); i++) {
		struct custom_allocator custom = {};
		struct error error = {};

		cr_expect_eq(custom_allocator_parse(wrong[i], &custom, &error), -EINVAL, "%s",
			     wrong[i]);
		cr_expect(strstr(error.text, "ALLOCATE[:N],FREE[:N]") && !custom.allocate);
	}
}

Test(seccomp, knows_the_faulty_releases)
{
	const char *const faulty[] = { "6.11.0-29-generic", "6.11", "6.12.13+", "6.13.2-arch1" };
	const char *const sound[] = {
		"5.11.0", "6.10.14", "6.12.14", "6.13.3", "6.14.0", "7.12.1"
	};

	for (size_t i = 0; i < COUNT(faulty); i++)
		cr_expect(seccomp_release_is_faulty(faulty[i]), "%s", faulty[i]);
	for (size_t i = 0; i < COUNT(sound); i++)
		cr_expect(!seccomp_release_is_faulty(sound[i]), "%s", sound[i]);
}

Test(features, an_unknown_name_is_refused_with_the_known_ones)
{
	struct features features;
	struct error error;

	setenv("LEAKD_DISABLE", "sessions,kprobe", 1);
	cr_assert_eq(features_find(&features, &error), -EINVAL);
	cr_expect(strstr(error.text, "'kprobe'") && strstr(error.text, "perf_faults"), "%s",
		  error.text);
}

Test(features, target_files_are_really_opened)
{
	struct features with, without;

	if (geteuid() != 0)
		cr_skip_test("mounting needs root");
	features_find(&with, NULL);
	cr_assert(unshare(CLONE_NEWNS) == 0 &&
		  mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0);
	cr_assert_eq(mount("empty", "/proc", "tmpfs", 0, NULL), 0);
	cr_expect_lt(features_find(&without, NULL), 0);
	cr_assert_eq(umount("/proc"), 0);
	cr_expect(with.target_files && !without.target_files);
}

Test(dead_man, kills_an_owner_that_is_stopped, .timeout = 60)
{
	pid_t child = fork();
	struct dead_man dead_man;
	int status;

	cr_assert(child >= 0);
	if (child == 0) {
		if (dead_man_init(&dead_man) == 0) {
			dead_man_push(&dead_man, 0.05);
			raise(SIGSTOP);
		}
		_exit(0);
	}
	waitpid(child, &status, 0);
	cr_expect(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}

Test(attachment, names_a_process_that_is_gone)
{
	struct child target = child_start(WORDS("true"));
	const struct uprobe_programs programs = { -1, -1, -1 };
	struct attachment *attachment;
	struct error error;

	child_finish(&target);
	cr_assert_eq(attachment_new(&(struct features){}, &programs, target.pid, NULL, 0,
				    &attachment, &error),
		     -ESRCH);
	cr_expect(strstr(error.text, target.pid_text.text) &&
		  strstr(error.text, "no such process"));
}
