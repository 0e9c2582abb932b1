#include "daemon/outlet.h"

#include <event2/buffer.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>

#define LOG_BACKLOG MIB

struct outlet {
	int fd;
	pthread_t thread;
	uint64_t dropped_lines; /* under the log stream's own lock */
	pthread_mutex_t lock;	/* guards the rest */
	pthread_cond_t changed;
	struct evbuffer *queue;
	int failure;
	bool closing;
};

static ssize_t write_some(int fd, const char *bytes, size_t size)
{
	for (;;) {
		ssize_t written = write(fd, bytes, size);

		if (written >= 0 || (errno != EAGAIN && errno != EINTR))
			return written < 0 ? -errno : written;
		poll(&(struct pollfd){ fd, POLLOUT }, 1, -1);
	}
}

static size_t waiting(const struct outlet *outlet)
{
	return outlet->failure == 0 ? evbuffer_get_length(outlet->queue) : 0;
}

static void *run(void *context)
{
	struct outlet *outlet = context;
	char bytes[PIPE_BUF];

	pthread_mutex_lock(&outlet->lock);
	while (waiting(outlet) > 0 || !outlet->closing) {
		ssize_t size =
			evbuffer_copyout(outlet->queue, bytes, MIN(waiting(outlet), sizeof(bytes)));
		const char *line_end = size > 0 ? memrchr(bytes, '\n', (size_t)size) : NULL;

		if (size <= 0) {
			pthread_cond_wait(&outlet->changed, &outlet->lock);
			continue;
		}
		pthread_mutex_unlock(&outlet->lock);
		/* In whole lines where it can, since others write to the same log. */
		size = write_some(outlet->fd, bytes,
				  (size_t)(line_end ? line_end + 1 - bytes : size));
		pthread_mutex_lock(&outlet->lock);
		outlet->failure = (int)MIN(size, 0);
		evbuffer_drain(outlet->queue, (size_t)MAX(size, 0));
		pthread_cond_broadcast(&outlet->changed);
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
				 .queue = evbuffer_new() };
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	result = made->queue ? -pthread_create(&made->thread, NULL, run, made) : -ENOMEM;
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
	while (result == 0 && waiting(outlet) > 0) {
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
	evbuffer_free(outlet->queue);
	free(outlet);
	return result;
}

int outlet_send(struct outlet *outlet, const void *bytes, size_t size, size_t backlog)
{
	int result;

	pthread_mutex_lock(&outlet->lock);
	result = waiting(outlet) > backlog ? -EAGAIN : outlet->failure;
	if (result == 0 && evbuffer_add(outlet->queue, bytes, size) < 0)
		result = -ENOMEM;
	pthread_cond_broadcast(&outlet->changed);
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
