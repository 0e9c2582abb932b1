/* Judges a process's descriptors. Their count goes through the same rules as a size, and then they
 * either lead the finding or stand beside the growth of its memory. */
#pragma once

#include "judge/ruling.h"

struct descriptor_ruling {
	struct trend trend; /* in descriptors, not bytes */
	struct descriptors figures;
	double bytes_per_second; /* of the kernel's memory: an estimate */
	bool turns_over;	 /* what was open a while ago has been closed since */
	bool leads;
	double memory_rate;	 /* at which the process's own memory grows beside them, or 0 */
	double seconds_to_limit; /* theirs or the memory's, whichever is nearer; or NAN */
};

struct trend_rules descriptors_rules(double min_span, const struct descriptor_look *look,
				     double count);
/* `counted` is the trend of `evidence->descriptors.counts` under those rules. */
void descriptors_judge(const struct evidence *evidence, const struct trend *counted,
		       struct descriptor_ruling *ruling);
/* Against what was ruled of the memory, which has `room` bytes left. */
void descriptors_weigh(struct descriptor_ruling *ruling, const struct ruling *memory, double room);
/* After the memory's part of the finding. */
int descriptors_write(const struct descriptor_ruling *ruling, const struct evidence *evidence,
		      struct finding *finding);
double descriptor_bytes(const struct descriptor_look *look); /* behind one, on average */
/* The most that their growth could add to the kernel's memory, were they full of queued data. */
double descriptors_most_rate(const struct descriptor_ruling *ruling, enum part part);

static inline bool descriptors_grow(const struct descriptor_ruling *ruling)
{
	return ruling->trend.growing;
}
