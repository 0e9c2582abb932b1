#include "survey/batching.h"

#include <math.h>
#include <string.h>
#include <sys/utsname.h>

struct batching batching_find(void)
{
	struct utsname system = { 0 };

	uname(&system);
	return (struct batching){ .cpus = MAX(1, sysconf(_SC_NPROCESSORS_ONLN)),
				  .by_thread = strverscmp(system.release, "6.2") < 0 };
}

/* Each thread, or each CPU, holds back up to a batch. Those remainders are independent, so their
 * sum strays by far less than the worst case when there are many. */
double batching_noise(const struct batching *batching, uint32_t threads)
{
	double holders = batching->by_thread ? MAX(threads, 1) : (double)batching->cpus;
	double batch = batching->by_thread ? 64 : MAX(32, 2 * batching->cpus);

	return batch * getpagesize() * MIN(holders, 2 * sqrt(holders));
}
