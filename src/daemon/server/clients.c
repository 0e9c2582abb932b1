#include "daemon/server/clients.h"

#include <event2/event.h>
#include <sys/socket.h>

/* The HTTP layer sees the socket end, and frees its side. */
static void release(struct client *client)
{
	shutdown(bufferevent_getfd(client->stream), SHUT_RDWR);
	bufferevent_decref(TAKE(client->stream));
}

/* bufferevent_free() clears the callbacks of a stream that is still referenced. */
static bool is_finished(const struct client *client)
{
	bufferevent_event_cb on_event;

	bufferevent_getcb(client->stream, NULL, NULL, &on_event, NULL);
	return !on_event;
}

void clients_sweep(struct clients *clients, uint64_t oldest)
{
	for (struct client *client = clients->slots; client < clients->slots + MOST_CLIENTS;
	     client++)
		if (client->stream && (client->since < oldest || is_finished(client)))
			release(client);
}

struct bufferevent *clients_admit(struct event_base *base, void *context)
{
	struct bufferevent *stream = bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);
	struct clients *clients = context;
	struct client *chosen = clients->slots;

	if (!stream)
		return NULL;
	clients_sweep(clients, 0);
	for (size_t i = 1; chosen->stream && i < MOST_CLIENTS; i++)
		if (!clients->slots[i].stream || clients->slots[i].since < chosen->since)
			chosen = &clients->slots[i];
	if (chosen->stream)
		release(chosen);
	/* What a client sends after its request is not parsed, and must not pile up. */
	bufferevent_setwatermark(stream, EV_READ, 0, 2 * LARGEST_REQUEST);
	bufferevent_incref(stream);
	*chosen = (struct client){ stream, clock_now() };
	return stream;
}
