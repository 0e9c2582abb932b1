/* Bounds how many connections there are and how long each lasts. libevent 2.1 limits neither: its
 * timeout starts again with every byte. */
#pragma once

#include "base/base.h"

#include <event2/bufferevent.h>

#define MOST_CLIENTS 32
#define CLIENT_SECONDS 10
#define LARGEST_REQUEST (8 * KIB)

struct clients {
	struct client {
		struct bufferevent *stream; /* a reference, so that its socket is not reused */
		uint64_t since;
	} slots[MOST_CLIENTS];
};

/* For evhttp_set_bevcb(). With no room, the oldest client goes: idle ones cannot lock others out.
 */
struct bufferevent *clients_admit(struct event_base *base, void *clients);
/* Lets go of the finished connections, and cuts those that began before `oldest`. */
void clients_sweep(struct clients *clients, uint64_t oldest);
