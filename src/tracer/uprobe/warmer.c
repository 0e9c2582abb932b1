#include "tracer/uprobe/warmer.h"

#include "tracer/uprobe/kernel.h"

#include <stdatomic.h>
#include <sys/mman.h>

#define INTERVAL_MICROSECONDS 4000
#define MOST_TOUCHES 25

struct warmer {
	struct tracefs tracefs;
	struct tracefs_event event;
	struct helper helper;
	atomic_bool wanted;
};

DEFINE_CLEANUP(struct warmer *, warmer_free)

int warmer_new(struct tracefs tracefs, struct warmer **warmer)
{
	AUTO(warmer_free) struct warmer *made = calloc(1, sizeof(*made));
	AUTO(close) int file = -1;
	int result;

	if (!made)
		return -ENOMEM;
	made->tracefs = tracefs;
	file = memfd_create("leakd-warmer", MFD_CLOEXEC);
	if (file < 0 || ftruncate(file, getpagesize()) < 0)
		return -errno;
	result = tracefs_define(made->tracefs, &(struct probe_place){ file }, 1, false, -1,
				&made->event);
	if (result == 0)
		*warmer = TAKE(made);
	return result;
}

void warmer_free(struct warmer *warmer)
{
	if (!warmer)
		return;
	warmer_stop(warmer);
	helper_join(&warmer->helper);
	tracefs_remove(warmer->tracefs, &warmer->event);
	free(warmer);
}

void warmer_touch(const struct warmer *warmer)
{
	int event = warmer ? tracefs_switch_on(&warmer->event, 0) : -1;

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
	if (!warmer)
		return;
	helper_join(&warmer->helper);
	warmer->wanted = true;
	helper_start(&warmer->helper, keep_warm, warmer);
}

void warmer_stop(struct warmer *warmer)
{
	if (warmer)
		warmer->wanted = false;
}
