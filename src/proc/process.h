/* Processes and threads through /proc: stat, status and the lists. None of these waits for a
 * process's mmap lock. */
#pragma once

#include "model/counters.h"

/* Its main thread may have exited. -ESRCH if it is gone, a zombie or a kernel thread. */
int process_read(pid_t pid, struct process_counters *counters);
/* The two halves of process_read(). The first gives -ENOTSUP for a kernel thread; the second adds
 * sizes and the inner PID to what the first gave. */
int process_read_stat(pid_t pid, struct process_counters *counters);
int process_read_sizes(struct process_counters *counters);
int process_parse_stat(const char *text, struct process_counters *counters);
double process_started_at(const struct process_counters *counters); /* since the epoch */

struct process_identity {
	pid_t leader;	 /* differs from the number asked for, if that is a thread's */
	pid_t inner_pid; /* in its own PID namespace */
	uid_t owner;	 /* of the files that it makes */
};

int process_read_identity(pid_t pid, struct process_identity *identity);
/* A thread of `pid` that still has its address space: `pid` itself, unless the main thread has
 * exited. /proc/THREAD/maps and map_files work through it. -ESRCH if there is none. */
pid_t process_living_thread(pid_t pid);

/* The numbers in a folder of /proc, in a new array of at most `most`. */
int process_list(size_t most, pid_t **pids, size_t *count);
int process_list_threads(pid_t pid, size_t most, pid_t **threads, size_t *count);
int process_list_descriptors(pid_t thread, size_t most, int **descriptors, size_t *count);
uint32_t process_count_descriptors(pid_t thread); /* 0 if they cannot be read */

/* About the caller. */
uint64_t process_own_bytes(const char *key); /* "VmRSS:" or "VmData:"; 0 if it cannot be read */
uint32_t process_own_pid_namespace(void);    /* its inode number; 0 for the first */
struct label process_boot_id(void);	     /* "unknown" if it cannot be read */
