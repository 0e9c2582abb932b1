#include "tracer/uprobe/seccomp.h"

#include "base/base.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>

bool seccomp_release_is_faulty(const char *release)
{
	unsigned major = 0, minor = 0, patch = 0;

	if (sscanf(release, "%u.%u.%u", &major, &minor, &patch) < 2 || major != 6)
		return false;
	return minor == 11 || (minor == 12 && patch < 14) || (minor == 13 && patch < 3);
}

#ifdef __x86_64__

#define SYSCALL_URETPROBE 335

enum trial { TRIAL_SAFE = 10, TRIAL_FAULTY, TRIAL_UNKNOWN };

/* Made from anywhere but the kernel's trampoline, the call raises SIGILL: proof that it ran. */
static void on_call_made(int signal)
{
	(void)signal;
	_exit(TRIAL_SAFE);
}

static void on_call_exists(int signal)
{
	struct sock_filter refuse[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYSCALL_URETPROBE, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EDOM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = { COUNT(refuse), refuse };

	sigaction(signal, &(struct sigaction){ .sa_handler = on_call_made }, NULL);
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
	    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) < 0)
		_exit(TRIAL_UNKNOWN);
	_exit(syscall(SYSCALL_URETPROBE) < 0 && errno == EDOM ? TRIAL_FAULTY : TRIAL_UNKNOWN);
}

/* Makes the call once to see that it exists, and again under a filter that refuses it. */
static _Noreturn void run_trial(void)
{
	sigset_t others;

	prctl(PR_SET_DUMPABLE, 0);
	sigfillset(&others);
	sigdelset(&others, SIGILL);
	sigprocmask(SIG_SETMASK, &others, NULL);
	sigaction(SIGILL,
		  &(struct sigaction){ .sa_handler = on_call_exists, .sa_flags = SA_NODEFER },
		  NULL);
	/* Under a filter of our own, ENOSYS may be the filter's answer. */
	if (syscall(SYSCALL_URETPROBE) < 0 && errno == ENOSYS && prctl(PR_GET_SECCOMP) == 0)
		_exit(TRIAL_SAFE);
	_exit(TRIAL_UNKNOWN);
}

bool seccomp_spares_return_probes(void)
{
	/* A child that sends no SIGCHLD, so that the caller's own handling of children is
	 * undisturbed. */
	pid_t child = (pid_t)syscall(SYS_clone, 0, NULL, NULL, NULL, 0);
	struct utsname system;
	int status = 0;

	if (child == 0)
		run_trial();
	if (child > 0 && TEMP_FAILURE_RETRY(waitpid(child, &status, __WCLONE)) == child &&
	    WIFEXITED(status) && WEXITSTATUS(status) != TRIAL_UNKNOWN)
		return WEXITSTATUS(status) == TRIAL_SAFE;
	return uname(&system) == 0 && !seccomp_release_is_faulty(system.release);
}

#else

bool seccomp_spares_return_probes(void)
{
	return true;
}

#endif
