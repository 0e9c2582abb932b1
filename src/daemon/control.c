/* The daemon's end of the control socket, which lies in the state folder and is its owner's alone.
 * A request is one packet: a digit for the enum request, then a name. The answer is one packet too:
 * '+' or '-', then a line. */
#include "daemon/manager.h"

#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>

#define PAUSE_GRACE 3.0 /* for an investigation's last report, before it is killed */
#define REQUEST_SECONDS 5

static void dismiss(struct client *client)
{
	int fd = event_get_fd(client->event);

	event_free(TAKE(client->event));
	close(fd);
	client->waiting = false;
}

void control_answer_waiting(struct manager *manager)
{
	for (struct client *client = manager->control.clients;
	     client < manager->control.clients + MOST_CLIENTS; client++) {
		char packet[sizeof(client->answer.text) + 1];

		if (!client->waiting || (manager->consent.paused && manager->schedule.running))
			continue;
		snprintf(packet, sizeof(packet), "%c%s", client->result < 0 ? '-' : '+',
			 client->answer.text);
		send(event_get_fd(client->event), packet, strlen(packet), MSG_NOSIGNAL);
		dismiss(client);
	}
}

static void on_request(int fd, short what, void *context)
{
	struct client *client = context;
	struct manager *manager = client->manager;
	char packet[512] = "";

	if (!(what & EV_READ) || recv(fd, packet, sizeof(packet) - 1, 0) <= 0 || packet[0] < '0' ||
	    packet[0] > '0' + REQUEST_ALLOW) {
		dismiss(client);
		return;
	}
	/* First, since saving waits for the disk. */
	if (packet[0] == '0' + REQUEST_PAUSE)
		schedule_stop(manager, "probing is paused", PAUSE_GRACE);
	client->result =
		consent_apply(&manager->consent, packet[0] - '0', packet + 1, &client->answer);
	client->waiting = true;
	log_line("%s", client->answer.text);
	control_answer_waiting(manager);
	schedule_review(manager);
	keeper_save_now(manager, 0);
}

static void on_connection(int listener, short what, void *context)
{
	AUTO(close) int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
	struct manager *manager = context;
	struct ucred peer;

	(void)what;
	if (fd < 0 ||
	    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }) < 0 ||
	    (peer.uid != 0 && peer.uid != geteuid()))
		return;
	for (size_t i = 0; i < MOST_CLIENTS; i++) {
		struct client *client = &manager->control.clients[i];

		if (client->event)
			continue;
		*client = (struct client){ manager, event_new(manager->loop, fd, EV_READ,
							      on_request, client) };
		if (client->event) {
			event_add(client->event, &(struct timeval){ REQUEST_SECONDS });
			fd = -1;
		}
		return;
	}
}

int control_listen(struct manager *manager)
{
	struct control *control = &manager->control;
	struct sockaddr_un address = control_address(manager->folder);
	AUTO(close) int fd = -1;

	if (control->accepting)
		return 0;
	fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	unlinkat(manager->folder, CONTROL_SOCKET, 0);
	if (fd < 0 || fchmod(fd, 0600) < 0 ||
	    bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    listen(fd, MOST_CLIENTS) < 0)
		return -errno;
	control->accepting =
		event_new(manager->loop, fd, EV_READ | EV_PERSIST, on_connection, manager);
	if (!control->accepting)
		return -ENOMEM;
	control->fd = TAKE_FD(fd);
	return event_add(control->accepting, NULL) < 0 ? -ENOMEM : 0;
}

void control_close(struct manager *manager)
{
	struct control *control = &manager->control;

	if (!control->accepting)
		return;
	for (size_t i = 0; i < MOST_CLIENTS; i++)
		if (control->clients[i].event)
			dismiss(&control->clients[i]);
	event_free(TAKE(control->accepting));
	close(control->fd);
	unlinkat(manager->folder, CONTROL_SOCKET, 0);
}
