/* The kernel structs that bpf/survey.bpf.c reads. */
#pragma once

#include "vmlinux.h"

#define PF_EXITING 0x4
#define PF_FORKNOEXEC 0x40
#define PF_KTHREAD 0x200000
#define PID_MAX_LIMIT (4 * 1024 * 1024)

enum { MM_FILEPAGES, MM_ANONPAGES, MM_SWAPENTS, MM_SHMEMPAGES, NR_MM_COUNTERS };

typedef struct {
	int counter;
} atomic_t;

struct percpu_counter {
	__s64 count;
	__s32 *counters;
} RELOCATED;

struct bpf_array {
	void *pptrs[1];
} RELOCATED;

struct mm_struct {
	struct percpu_counter rss_stat[NR_MM_COUNTERS];
} RELOCATED;

/* Before Linux 6.2. */
struct mm_rss_stat {
	struct {
		__s64 counter;
	} count[NR_MM_COUNTERS];
} RELOCATED;

struct mm_struct___old {
	struct mm_rss_stat rss_stat;
} RELOCATED;

struct upid {
	int nr;
} RELOCATED;

struct pid {
	unsigned int level;
	struct upid numbers[1];
} RELOCATED;

struct signal_struct {
	atomic_t live;
	unsigned long min_flt;
	struct mm_struct *oom_mm;
} RELOCATED;

struct fdtable {
	unsigned int max_fds;
} RELOCATED;

struct files_struct {
	struct fdtable *fdt;
	unsigned int next_fd;
} RELOCATED;

struct cgroup_subsys_state {
	__u64 serial_nr;
} RELOCATED;

struct cgroup {
	struct cgroup_subsys_state self;
} RELOCATED;

struct css_set {
	struct cgroup *dfl_cgrp;
} RELOCATED;

struct task_struct {
	unsigned int flags;
	int pid, tgid, exit_code;
	struct task_struct *group_leader, *real_parent;
	struct pid *thread_pid;
	struct mm_struct *mm;
	struct signal_struct *signal;
	struct files_struct *files;
	struct css_set *cgroups;
	unsigned long min_flt;
	__u64 start_boottime;
	char comm[16];
} RELOCATED;

struct bpf_iter_meta {
	struct seq_file *seq;
} RELOCATED;

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
} RELOCATED;
