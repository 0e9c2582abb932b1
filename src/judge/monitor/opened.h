/* Descriptors under watch. A process is counted only once the survey's free hint says that it has
 * many, or more than it had, so the others cost nothing. */
#pragma once

#include "judge/descriptors.h"
#include "judge/monitor/roster.h"

struct opened {
	struct track counts;
	struct descriptor_look first, last; /* `first` is from before they began to rise */
	struct descriptor_marks marks;
	struct descriptor_ruling ruling;
	double count_at, look_at;
	uint32_t hint;	  /* at the last count */
	uint64_t told_by; /* the key of a group whose finding answers for them, or 0 */
};

void opened_free(struct opened *opened);
bool opened_is_due(const struct monitor *monitor, const struct watched *process);
bool opened_ask(struct monitor *monitor, const struct watched *process, struct question *question);
void opened_hear(struct monitor *monitor, struct watched *process, const struct question *answer);
/* Before groups are judged, which are told what descriptors account for; and last of all. */
void opened_judge(struct monitor *monitor);
void opened_settle(struct monitor *monitor);
/* Adds to the finding of a process or a group, once the rest is written. */
int opened_describe(const struct monitor *monitor, const struct watched *watched,
		    struct finding *finding);
