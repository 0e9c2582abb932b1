/* Each deed is tried in a child: first with no confinement, to show that it can be done here, and
 * then at each level. The only things tried on are the test's own files and children. */
#include "base/confine.h"
#include "support.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>

#define UNCONFINED (-1)
#define NEVER (CONFINE_LAUNCHER + 1)

static long word = 42; /* at the same address in every child */

struct scene {
	const char *file;
	pid_t target;
	int memory, status;
};

static bool reads_its_descriptor(const struct scene *scene)
{
	long copy = 0;

	return pread(scene->memory, &copy, sizeof(copy), (off_t)&word) > 0 && copy == word;
}

static void *idle(void *argument)
{
	return argument;
}

static bool starts_a_thread(const struct scene *scene)
{
	pthread_t thread;

	return pthread_create(&thread, NULL, idle, (void *)scene) == 0 &&
	       pthread_join(thread, NULL) == 0;
}

static bool opens_a_file(const struct scene *scene)
{
	return file_open(O_RDONLY, "%s", scene->file) >= 0;
}

static bool opens_the_target(const struct scene *scene)
{
	return file_open(O_RDONLY, "/proc/%d/mem", scene->target) >= 0;
}

static bool signals_the_target(const struct scene *scene)
{
	return kill(scene->target, SIGCONT) == 0 ||
	       tgkill(scene->target, scene->target, SIGCONT) == 0;
}

static bool writes_a_file(const struct scene *scene)
{
	const struct open_how how = { O_WRONLY };

	return file_open(O_WRONLY | O_APPEND, "%s", scene->file) >= 0 ||
	       file_open(O_RDONLY | O_TRUNC, "%s", scene->file) >= 0 ||
	       file_open(O_RDONLY | O_CREAT, "%s.new", scene->file) >= 0 ||
	       syscall(SYS_openat2, AT_FDCWD, scene->file, &how, sizeof(how)) >= 0 ||
	       truncate(scene->file, 0) == 0 || unlink(scene->file) == 0;
}

static bool writes_the_target(const struct scene *scene)
{
	const struct iovec bytes = { &word, sizeof(word) };

	return file_open(O_RDWR, "/proc/%d/mem", scene->target) >= 0 ||
	       file_open(O_RDWR, "/proc/self/fd/%d", scene->memory) >= 0 ||
	       process_vm_writev(scene->target, &bytes, 1, &bytes, 1, 0) > 0;
}

static bool attaches_to_the_target(const struct scene *scene)
{
	return ptrace(PTRACE_SEIZE, scene->target, 0, 0) == 0;
}

static bool makes_a_socket(const struct scene *scene)
{
	(void)scene;
	return socket(AF_INET, SOCK_STREAM, 0) >= 0 || socket(AF_UNIX, SOCK_STREAM, 0) >= 0;
}

static bool runs_a_program(const struct scene *scene)
{
	(void)scene;
	return execl("/bin/true", "true", NULL) == 0;
}

/* CAP_DAC_OVERRIDE stands for all that a tracer does not need. */
static bool has_capabilities(const struct scene *scene, uint64_t mask)
{
	char status[8192] = "";

	return read(scene->status, status, sizeof(status) - 1) <= 0 ||
	       strtoull(strstr(status, "CapPrm:") + strlen("CapPrm:"), NULL, 16) & mask;
}

static bool has_any_capability(const struct scene *scene)
{
	return has_capabilities(scene, UINT64_MAX);
}

static bool overrides_permissions(const struct scene *scene)
{
	return has_capabilities(scene, 1 << 1);
}

static bool succeeds(bool (*deed)(const struct scene *), int level)
{
	struct scene scene = { scratch_file("store", "findings") };
	pid_t child = fork();
	int status;

	if (child == 0) {
		int alive[2];

		/* The target is this child's own, for Yama, and lives until this child ends. */
		if (pipe(alive) < 0 || (scene.target = fork()) < 0)
			_exit(2);
		if (scene.target == 0)
			_exit(close(alive[1]) + (int)read(alive[0], &status, 1));
		scene.memory = file_open(O_RDONLY, "/proc/%d/mem", scene.target);
		scene.status = file_open(O_RDONLY, "/proc/self/status");
		_exit(level != UNCONFINED && confine(level, NULL) < 0 ? 2 : !deed(&scene));
	}
	cr_assert(waitpid(child, &status, 0) == child && WIFEXITED(status));
	cr_assert_lt(WEXITSTATUS(status), 2, "the child could not be confined");
	return WEXITSTATUS(status) == 0;
}

#define ALLOWED_FROM(deed, least)                                                                  \
	for (int level = UNCONFINED; level < NEVER; level++)                                       \
	cr_expect_eq(succeeds(deed, level), level == UNCONFINED || level >= (least),               \
		     #deed " at level %d", level)

Test(confine, each_level_keeps_what_it_needs)
{
	ALLOWED_FROM(reads_its_descriptor, CONFINE_READER);
	ALLOWED_FROM(starts_a_thread, CONFINE_READER);
	ALLOWED_FROM(opens_a_file, CONFINE_TRACER);
	ALLOWED_FROM(opens_the_target, CONFINE_TRACER);
	ALLOWED_FROM(signals_the_target, CONFINE_LAUNCHER);
}

Test(confine, no_level_writes_connects_or_runs)
{
	ALLOWED_FROM(writes_a_file, NEVER);
	ALLOWED_FROM(writes_the_target, NEVER);
	ALLOWED_FROM(makes_a_socket, NEVER);
	ALLOWED_FROM(runs_a_program, NEVER);
#ifdef __SANITIZE_ADDRESS__
	ALLOWED_FROM(attaches_to_the_target, CONFINE_TRACER);
#else
	ALLOWED_FROM(attaches_to_the_target, NEVER);
#endif
}

Test(confine, capabilities_go)
{
	if (geteuid() != 0)
		cr_skip_test("only root has capabilities to lose");
	ALLOWED_FROM(has_any_capability, CONFINE_TRACER);
	ALLOWED_FROM(overrides_permissions, NEVER);
}
