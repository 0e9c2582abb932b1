#pragma once

#include "model/finding.h"

/* Starts a program in a process group of its own, with default signal handling, `input` as its
 * standard input, and `output` as its standard output. Returns its PID or a negative errno. */
pid_t launch_with_input(const char *path, char *const *words, const json_t *input, int output);
/* How the OOM killer ranks a process: from -1000, never, to 1000, first. */
void launch_set_oom_score(pid_t pid, int score);
/* Where the kernel kills all of this cgroup at once, as in a pod, exempts the caller, so that an
 * investigation that outgrows the limit dies alone. Elsewhere it does nothing. */
void launch_outlive_group(void);
/* A wait status in words: "exited with status 1", "was killed by SIGSEGV". */
struct label launch_describe_status(int status);
