#include "lang/reading.h"

#include <time.h>

#define ALLOWED_DEBT 0.03 /* seconds, so that a short trace of a large target gets a few looks */

bool pace_begin(struct pace *pace, double share, double seconds)
{
	pace->debt = MAX(0, pace->debt - share * (seconds - pace->checked_at));
	pace->checked_at = seconds;
	pace->started_cpu = clock_seconds(CLOCK_THREAD_CPUTIME_ID);
	return pace->debt < ALLOWED_DEBT;
}

void pace_end(struct pace *pace)
{
	pace->debt += clock_seconds(CLOCK_THREAD_CPUTIME_ID) - pace->started_cpu;
}
