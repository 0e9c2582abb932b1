/* A process's open descriptors, by number and type alone: never a path, an address or contents. */
#pragma once

#include "base/base.h"

enum descriptor_type {
	DESCRIPTOR_OTHER,
	DESCRIPTOR_SOCKET,
	DESCRIPTOR_PIPE,
	DESCRIPTOR_FILE,
	DESCRIPTOR_EVENTFD,
	DESCRIPTOR_EPOLL,
	DESCRIPTOR_TIMERFD,
	DESCRIPTOR_INOTIFY,
	DESCRIPTOR_PIDFD,
	DESCRIPTOR_TYPES,
};

struct by_type {
	double of[DESCRIPTOR_TYPES];
};

/* Evidence: a closer look than a count. Past a few hundred descriptors it is of a sample. */
struct descriptor_look {
	double time; /* 0 if there has been none */
	uint32_t count, limit;
	struct by_type open;
	double since;  /* when the look before it was, or 0 */
	double closed; /* how many of those that were open then have been closed */
};

/* What a finding says of them. All zero unless they grow or have run out. */
struct descriptors {
	bool leaks;
	uint32_t count, limit; /* the soft RLIMIT_NOFILE */
	double per_second, seconds_to_limit;
	uint64_t estimated_kernel_bytes; /* leaves out queued data */
	struct by_type open, opening;	 /* the second is each type's part of `per_second` */
};

/* Some of the descriptors that a look found, by which the next tells how many have stayed. */
struct descriptor_marks {
	uint32_t count;
	struct descriptor_mark {
		int number;
		uint32_t identity; /* a hash, never 0 */
	} items[64];
};

#define DESCRIPTOR_LIMIT_NAME "RLIMIT_NOFILE" /* as a finding's `limit_name` */

const char *descriptor_type_name(enum descriptor_type type);
