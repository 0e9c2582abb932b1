#include "tracer/uprobe/kernel.h"

#include <linux/bpf.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define THREAD_STACK_SIZE (256 * KIB)

int kernel_link_uprobes(const struct link_request *request)
{
	long fd = syscall(SYS_bpf, BPF_LINK_CREATE, request, sizeof(*request));

	return fd < 0 ? -errno : (int)fd;
}

int kernel_open_event(struct perf_event_attr attributes, pid_t thread)
{
	long fd;

	attributes.size = sizeof(attributes);
	attributes.disabled = 1;
	fd = syscall(SYS_perf_event_open, &attributes, thread, -1, -1, PERF_FLAG_FD_CLOEXEC);
	return fd < 0 ? -errno : (int)fd;
}

int kernel_event_source(const char *name)
{
	AUTO(free) char *text = NULL;
	int result = file_read(&text, 64, "/sys/bus/event_source/devices/%s/type", name);

	return result < 0 ? result : (int)strtol(text, NULL, 10);
}

int kernel_set_program(int event, int program)
{
	int result;

	if (event < 0 || ioctl(event, PERF_EVENT_IOC_SET_BPF, program) == 0)
		return event;
	result = -errno;
	close(event);
	return result;
}

static int exit_at_once(void *argument)
{
	(void)argument;
	return 0;
}

pid_t kernel_make_zombie(void)
{
	_Alignas(16) char stack[16 * KIB];
	pid_t child = clone(exit_at_once, stack + sizeof(stack),
			    CLONE_VM | CLONE_VFORK | CLONE_FILES, NULL);
	siginfo_t ended;

	if (child < 0 || waitid(P_PID, (id_t)child, &ended, WEXITED | WNOWAIT | __WCLONE) < 0)
		return -errno;
	return child;
}

void kernel_reap_zombie(pid_t zombie)
{
	if (zombie > 0)
		waitpid(zombie, NULL, __WCLONE);
}

int dead_man_init(struct dead_man *dead_man)
{
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL };

	dead_man->exists = timer_create(CLOCK_MONOTONIC, &event, &dead_man->timer) == 0;
	return dead_man->exists ? 0 : -errno;
}

void dead_man_clear(struct dead_man *dead_man)
{
	if (TAKE_AND_SET(dead_man->exists, false))
		timer_delete(dead_man->timer);
}

void dead_man_push(struct dead_man *dead_man, double seconds)
{
	uint64_t delay = seconds > 0 ? (uint64_t)(seconds * SECOND) + 1 : 0;
	struct itimerspec due = { .it_value = { (time_t)(delay / SECOND),
						(long)(delay % SECOND) } };

	if (dead_man->exists)
		timer_settime(dead_man->timer, 0, &due, NULL);
}

static void *run_helper(void *argument)
{
	struct helper *helper = argument;

	helper->run(helper->argument);
	helper->running = false;
	return NULL;
}

int helper_start(struct helper *helper, void (*run)(void *argument), void *argument)
{
	pthread_attr_t attributes;
	sigset_t all, previous;
	int result;

	helper_join(helper);
	helper->run = run;
	helper->argument = argument;
	helper->running = true;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, THREAD_STACK_SIZE);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &previous);
	result = pthread_create(&helper->thread, &attributes, run_helper, helper);
	pthread_sigmask(SIG_SETMASK, &previous, NULL);
	pthread_attr_destroy(&attributes);
	helper->joinable = result == 0;
	if (result)
		helper->running = false;
	return -result;
}

void helper_join(struct helper *helper)
{
	if (TAKE_AND_SET(helper->joinable, false))
		pthread_join(helper->thread, NULL);
}
