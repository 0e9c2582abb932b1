/* Writes to a descriptor from a thread of its own, so that a reader who stops reading stalls
 * nothing. O_NONBLOCK would not do: the shell and other writers share that flag. */
#pragma once

#include "base/base.h"

struct outlet;

int outlet_new(int fd, struct outlet **outlet);
/* Waits for what is queued, until none of it has moved for `patience` seconds: then -ETIMEDOUT.
 * Otherwise returns the first failure to write. Accepts NULL. */
int outlet_close(struct outlet *outlet, double patience);
/* Queues all of the bytes; or none, with -EAGAIN, if more than `backlog` bytes are waiting. Once a
 * write has failed, returns that failure. */
int outlet_send(struct outlet *outlet, const void *bytes, size_t size, size_t backlog);
/* A stream of whole lines into the outlet. Lines that do not fit are dropped, and counted in the
 * next that does. */
FILE *outlet_open_log(struct outlet *outlet);
