/* Runs the operator's command for each subject that comes near its limit. Nothing waits for it. */
#pragma once

#include "daemon/records.h"

#define MOST_COMMANDS 4

struct alarms {
	struct running_command {
		pid_t pid; /* 0 for a free slot */
		double started_at;
	} commands[MOST_COMMANDS];
};

void alarm_review(struct alarms *alarms, struct records *records); /* after each survey */
void alarm_reaped(struct alarms *alarms, pid_t pid, int status);   /* for any child */
