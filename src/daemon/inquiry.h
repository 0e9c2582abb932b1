/* One investigation at a time, as the daemon sees it: its job, its reports, and what its end means
 * for the suspect and for the budget. */
#pragma once

#include "base/allowance.h"
#include "daemon/investigation.h"
#include "daemon/records.h"

/* Its owner sets the first five, and zeroes the rest. */
struct inquiry {
	struct event_base *loop;
	struct records *records;
	struct consent *consent;
	/* Something was learned of the subject with this key, or `running` has ended. */
	void (*on_change)(uint64_t key, void *context);
	void *context;

	struct investigation *running;
	uint64_t key;		     /* of its subject; 0 while the kernel is being tried out */
	struct phrase subject, name; /* the name is clean */
	pid_t pid;
	double growth, started_at;
	struct label pace; /* the growth in words */
	double budget;	   /* its part of the daemon's */
	bool owners, attached;
	struct inquiry_totals {
		double target_seconds;
		uint64_t lost_events, table_overflows;
	} counted; /* of the running one, so far */

	struct allowance allowance; /* of targets' CPU time */
	uint64_t serial, attachments, failures;
	double target_seconds;
	bool kernel_tried;
};

/* The suspect lives and has a dossier, and nothing is running. */
void inquiry_start(struct inquiry *inquiry, struct record *record, double budget);
void inquiry_try_kernel(struct inquiry *inquiry); /* a refusal goes in the records */
/* As investigation_stop(), if one is running. */
void inquiry_stop(struct inquiry *inquiry, const char *reason, double grace);
