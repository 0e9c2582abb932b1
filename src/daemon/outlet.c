#include "daemon/outlet.h"

#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>

#define LOG_BACKLOG MIB

struct parcel {
	struct parcel *next;
	size_t size;
	char bytes[];
};

struct outlet {
	int fd;
	pthread_t thread;
	uint64_t dropped_lines; /* under the log stream's own lock */
	pthread_mutex_t lock;	/* guards the rest */
	pthread_cond_t changed;
	struct parcel *first, **end;
	size_t waiting;
	int failure;
	bool closing;
};

static ssize_t write_some(int fd, const char *bytes, size_t size)
{
	for (;;) {
		ssize_t written = write(fd, bytes, MIN(size, PIPE_BUF));

		if (written >= 0 || (errno != EAGAIN && errno != EINTR))
			return written < 0 ? -errno : written;
		poll(&(struct pollfd){ fd, POLLOUT }, 1, -1);
	}
}

/* Called with the lock held, which it lets go of while it writes. */
static void deliver(struct outlet *outlet, const struct parcel *parcel)
{
	for (size_t done = 0; done < parcel->size && outlet->failure == 0;) {
		ssize_t written;

		pthread_mutex_unlock(&outlet->lock);
		written = write_some(outlet->fd, parcel->bytes + done, parcel->size - done);
		pthread_mutex_lock(&outlet->lock);
		if (written < 0) {
			outlet->failure = (int)written;
		} else {
			done += (size_t)written;
			outlet->waiting -= (size_t)written;
		}
		pthread_cond_broadcast(&outlet->changed);
	}
}

static void drop_first(struct outlet *outlet)
{
	struct parcel *parcel = outlet->first;

	outlet->first = parcel->next;
	if (!outlet->first)
		outlet->end = &outlet->first;
	free(parcel);
}

static void *run(void *context)
{
	struct outlet *outlet = context;

	pthread_mutex_lock(&outlet->lock);
	while (outlet->first || !outlet->closing) {
		if (!outlet->first) {
			pthread_cond_wait(&outlet->changed, &outlet->lock);
			continue;
		}
		deliver(outlet, outlet->first);
		drop_first(outlet);
	}
	pthread_mutex_unlock(&outlet->lock);
	return NULL;
}

int outlet_new(int fd, struct outlet **outlet)
{
	AUTO(free) struct outlet *made = malloc(sizeof(*made));
	sigset_t all, before;
	int result;

	if (!made)
		return -ENOMEM;
	*made = (struct outlet){ .fd = fd,
				 .lock = PTHREAD_MUTEX_INITIALIZER,
				 .changed = PTHREAD_COND_INITIALIZER,
				 .end = &made->first };
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	result = -pthread_create(&made->thread, NULL, run, made);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (result == 0)
		*outlet = TAKE(made);
	return result;
}

static int drain(struct outlet *outlet, double patience)
{
	int result = 0;

	pthread_mutex_lock(&outlet->lock);
	outlet->closing = true;
	pthread_cond_broadcast(&outlet->changed);
	while (result == 0 && outlet->waiting > 0 && outlet->failure == 0) {
		uint64_t due = clock_now() + (uint64_t)(patience * SECOND);

		result = -pthread_cond_clockwait(&outlet->changed, &outlet->lock, CLOCK_MONOTONIC,
						 &(struct timespec){ due / SECOND, due % SECOND });
	}
	result = outlet->failure < 0 ? outlet->failure : result;
	pthread_mutex_unlock(&outlet->lock);
	return result;
}

int outlet_close(struct outlet *outlet, double patience)
{
	int result = outlet ? drain(outlet, patience) : 0;

	/* Cancelling would load libgcc_s, so a thread that is stuck in a write is left to the exit
	 * that follows, with its outlet. */
	if (!outlet || result == -ETIMEDOUT)
		return result;
	pthread_join(outlet->thread, NULL);
	free(outlet);
	return result;
}

int outlet_send(struct outlet *outlet, const void *bytes, size_t size, size_t backlog)
{
	struct parcel *parcel = NULL;
	int result;

	pthread_mutex_lock(&outlet->lock);
	result = outlet->failure == 0 && outlet->waiting > backlog ? -EAGAIN : outlet->failure;
	if (result == 0 && !(parcel = malloc(sizeof(*parcel) + size)))
		result = -ENOMEM;
	if (parcel) {
		*parcel = (struct parcel){ .size = size };
		memcpy(parcel->bytes, bytes, size);
		*outlet->end = parcel;
		outlet->end = &parcel->next;
		outlet->waiting += size;
		pthread_cond_broadcast(&outlet->changed);
	}
	pthread_mutex_unlock(&outlet->lock);
	return result;
}

static ssize_t write_log(void *context, const char *bytes, size_t size)
{
	struct outlet *outlet = context;
	char line[96];

	if (outlet->dropped_lines > 0) {
		snprintf(line, sizeof(line),
			 "leakd: %s lines of this log went unread, and are lost\n",
			 format_count(outlet->dropped_lines).text);
		if (outlet_send(outlet, line, strlen(line), LOG_BACKLOG) == 0)
			outlet->dropped_lines = 0;
	}
	outlet->dropped_lines += outlet_send(outlet, bytes, size, LOG_BACKLOG) < 0;
	return (ssize_t)size;
}

FILE *outlet_open_log(struct outlet *outlet)
{
	FILE *log = fopencookie(outlet, "w", (cookie_io_functions_t){ .write = write_log });

	if (log)
		setvbuf(log, NULL, _IOLBF, 0);
	return log;
}
