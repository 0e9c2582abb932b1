#include "base/confine.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/landlock.h>
#include <seccomp.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#define BIT(number) (1ULL << (number))
#define PROBING                                                                                    \
	(BIT(CAP_SYS_ADMIN) | BIT(CAP_BPF) | BIT(CAP_PERFMON) | BIT(CAP_IPC_LOCK) |                \
	 BIT(CAP_SYS_PTRACE) | BIT(CAP_DAC_READ_SEARCH) | BIT(CAP_SYSLOG) | BIT(CAP_SYS_NICE))
#define WRITING (O_ACCMODE | O_CREAT | O_TRUNC)
#define IOCTL_FAMILY 0xff00
#define PAGEMAP_SCAN_AND_PROCMAP_QUERY 0x6610 /* and 0x6611 */

DEFINE_CLEANUP(scmp_filter_ctx, seccomp_release)

/* Each level has the calls of those before it. */
static const struct level {
	uint64_t capabilities;
	const char *calls;
} levels[] = {
	[CONFINE_READER] = { 0,
			     "read readv pread64 preadv preadv2 write writev lseek close dup dup2 "
			     "dup3 fcntl fstat newfstatat statx fstatfs getdents64 pipe2 poll "
			     "ppoll brk mmap munmap mremap mprotect madvise mincore futex clone "
			     "rseq set_robust_list wait4 waitid exit exit_group restart_syscall "
			     "rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending "
			     "rt_sigtimedwait sigaltstack getpid getppid gettid getuid geteuid "
			     "getgid getegid getrandom getrusage getcpu getpriority uname sysinfo "
			     "times time gettimeofday clock_gettime clock_getres clock_nanosleep "
			     "nanosleep sched_yield sched_getaffinity timer_create timer_settime "
			     "timer_delete" },
	[CONFINE_TRACER] = { PROBING,
			     "bpf perf_event_open pidfd_open get_robust_list process_vm_readv stat "
			     "lstat statfs getdents access faccessat faccessat2 readlink "
			     "readlinkat getcwd "
			     "name_to_handle_at fadvise64 memfd_create ftruncate epoll_create1 "
			     "epoll_ctl epoll_wait epoll_pwait eventfd2 signalfd4 prctl "
			     "seccomp capget capset landlock_create_ruleset "
			     "landlock_restrict_self" },
	[CONFINE_LAUNCHER] = { PROBING | BIT(CAP_KILL), "kill pidfd_send_signal" },
};

/* What is allowed, or refused with `refusal`, when one argument's bits under a mask have a value.
 */
struct rule {
	enum confinement from;
	int call;
	unsigned argument;
	uint32_t mask, value;
	int refusal;
};

static int add_rules(scmp_filter_ctx filter, enum confinement level)
{
	const int opening = level == CONFINE_READER ? EACCES : 0;
	const struct rule rules[] = {
		{ CONFINE_READER, SCMP_SYS(openat), 2, WRITING, O_RDONLY, opening },
		{ CONFINE_READER, SCMP_SYS(openat), 2, O_WRONLY, O_WRONLY, EACCES },
		{ CONFINE_READER, SCMP_SYS(openat), 2, O_RDWR, O_RDWR, EACCES },
		{ CONFINE_READER, SCMP_SYS(tgkill), 0, ~0U, (uint32_t)getpid() },
		{ CONFINE_READER, SCMP_SYS(prlimit64), 0, ~0U, 0 },
		{ CONFINE_READER, SCMP_SYS(ioctl), 1, ~0U, TCGETS },
		{ CONFINE_READER, SCMP_SYS(ioctl), 1, ~0U, TIOCGWINSZ },
		{ CONFINE_READER, SCMP_SYS(ioctl), 1, ~0U, FIONREAD },
		{ CONFINE_READER, SCMP_SYS(ioctl), 1, 0xfffe, PAGEMAP_SCAN_AND_PROCMAP_QUERY },
		{ CONFINE_TRACER, SCMP_SYS(ioctl), 1, IOCTL_FAMILY, _IO('$', 0) }, /* perf events */
		{ CONFINE_TRACER, SCMP_SYS(setpriority), 1, ~0U, 0 },
		{ CONFINE_TRACER, SCMP_SYS(sched_setaffinity), 0, ~0U, 0 },
#ifdef __x86_64__
		/* uretprobe, which a tracer's probes on itself call. Some kernels filter it. */
		{ CONFINE_TRACER, 335 },
#endif
#ifdef __SANITIZE_ADDRESS__
		/* Its runtime has its own way to open, and stops its own threads to find leaks. */
		{ CONFINE_TRACER, SCMP_SYS(open), 1, WRITING, O_RDONLY },
		{ CONFINE_TRACER, SCMP_SYS(ptrace) },
#endif
	};
	int result = 0;

	for (const struct rule *rule = rules; result == 0 && rule < rules + COUNT(rules); rule++)
		if (level >= rule->from)
			result = seccomp_rule_add(filter,
						  rule->refusal ? SCMP_ACT_ERRNO(rule->refusal)
								: SCMP_ACT_ALLOW,
						  rule->call, rule->mask != 0,
						  SCMP_CMP(rule->argument, SCMP_CMP_MASKED_EQ,
							   rule->mask, rule->value));
	return result;
}

static int add_calls(scmp_filter_ctx filter, const char *calls)
{
	char name[32];
	int result = 0;

	for (int length; result == 0 && sscanf(calls, "%31s%n", name, &length) == 1;
	     calls += length)
		result = seccomp_rule_add(filter, SCMP_ACT_ALLOW,
					  seccomp_syscall_resolve_name(name), 0);
	return result;
}

/* ENOSYS, so that a C library that tries a newer call goes on to an older one. */
static int filter_calls(enum confinement level)
{
	AUTO(seccomp_release) scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(ENOSYS));
	int result = filter ? add_rules(filter, level) : -ENOMEM;

	for (size_t i = 0; result == 0 && i <= level; i++)
		result = add_calls(filter, levels[i].calls);
	if (result < 0)
		return result;
	seccomp_attr_set(filter, SCMP_FLTATR_API_SYSRAWRC, 1);
	seccomp_attr_set(filter, SCMP_FLTATR_CTL_TSYNC, 1);
	/* Or kernels before 5.16 turn on mitigations that slow all of leakd's work. */
	seccomp_attr_set(filter, SCMP_FLTATR_CTL_SSB, 1);
	return seccomp_load(filter);
}

/* A ruleset with no rules. Only for a reader: Landlock also bars a process from the maps and memory
 * of every process outside it, which a tracer has yet to open. */
static int lock_out_files(void)
{
	const struct landlock_ruleset_attr all = { (LANDLOCK_ACCESS_FS_MAKE_SYM << 1) - 1 };
	AUTO(close) int ruleset = (int)syscall(SYS_landlock_create_ruleset, &all, sizeof(all), 0);

	if (ruleset < 0) /* the kernel lacks it, or a container's own filter hides it */
		return 0;
	return syscall(SYS_landlock_restrict_self, ruleset, 0) < 0 ? -errno : 0;
}

static int keep_capabilities(uint64_t kept)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];

	if (syscall(SYS_capget, &header, sets) < 0)
		return -errno;
	for (size_t i = 0; i < COUNT(sets); i++, kept >>= 32)
		sets[i] = (struct __user_cap_data_struct){ sets[i].effective & (uint32_t)kept,
							   sets[i].permitted & (uint32_t)kept };
	return syscall(SYS_capset, &header, sets) < 0 ? -errno : 0;
}

int confine(enum confinement level, struct error *error)
{
	int result = prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ? -errno : 0;

	if (result == 0 && level == CONFINE_READER)
		result = lock_out_files();
	result = result ?: keep_capabilities(levels[level].capabilities);
	result = result ?: filter_calls(level);
	if (result < 0)
		return error_set(error, result,
				 "cannot give up privileges: %s; leakd needs a kernel with "
				 "CONFIG_SECCOMP_FILTER, and leave to call seccomp and capset",
				 strerror(-result));
	return 0;
}
