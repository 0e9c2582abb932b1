/* The OOM killer's victims, from the kernel's log, for where there is no BPF. */
#pragma once

#include "model/counters.h"

struct kernel_log {
	int fd;
	pid_t victims[2][256]; /* since this survey began, and in the one before */
	size_t victim_count;
};

void kernel_log_open(struct kernel_log *log);
void kernel_log_close(struct kernel_log *log);
void kernel_log_advance(struct kernel_log *log);   /* at the start of each survey */
pid_t kernel_log_parse_victim(const char *record); /* 0 if the record names none */
enum oom_evidence kernel_log_oom_evidence(struct kernel_log *log, pid_t pid);
