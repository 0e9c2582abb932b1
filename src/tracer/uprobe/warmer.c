#include "tracer/uprobe/warmer.h"

#include <sys/mman.h>

#define INTERVAL_MICROSECONDS 4000
#define MOST_TOUCHES 25

int warmer_init(struct warmer *warmer, struct tracefs tracefs)
{
	AUTO(close) int file = memfd_create("leakd-warmer", MFD_CLOEXEC);

	if (file < 0 || ftruncate(file, getpagesize()) < 0)
		return -errno;
	warmer->tracefs = tracefs;
	return tracefs_define(tracefs, &(struct probe_place){ file }, 1, false, -1, &warmer->event);
}

void warmer_clear(struct warmer *warmer)
{
	warmer_stop(warmer);
	helper_join(&warmer->helper);
	tracefs_remove(warmer->tracefs, &warmer->event);
}

void warmer_touch(const struct warmer *warmer)
{
	int event = warmer->event.name[0] ? tracefs_switch_on(&warmer->event, 0) : -1;

	close_cleanup(&event);
}

static void keep_warm(void *argument)
{
	const struct warmer *warmer = argument;

	for (int i = 0; i < MOST_TOUCHES; i++) {
		usleep(INTERVAL_MICROSECONDS);
		if (!warmer->wanted)
			break;
		warmer_touch(warmer);
	}
}

void warmer_start(struct warmer *warmer)
{
	if (!warmer->event.name[0])
		return;
	helper_join(&warmer->helper);
	warmer->wanted = true;
	helper_start(&warmer->helper, keep_warm, warmer);
}

void warmer_stop(struct warmer *warmer)
{
	warmer->wanted = false;
}
