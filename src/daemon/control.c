#include "daemon/control.h"

#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>

#define CONTROL_SOCKET "leakd.control"
#define REQUEST_SECONDS 5

/* Through the descriptor, since a folder's path may be longer than an address can be. */
struct sockaddr_un control_address(int folder)
{
	struct sockaddr_un address = { AF_UNIX };

	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/" CONTROL_SOCKET,
		 folder);
	return address;
}

static void close_event(struct event *event)
{
	AUTO(close) int fd = event_get_fd(event);

	event_free(event);
}

void control_hold(struct control *control, bool holding)
{
	control->holding = holding;
	for (struct caller *caller = control->callers; caller < control->callers + MOST_CALLERS;
	     caller++) {
		char packet[sizeof(caller->answer.text) + 1];

		if (!caller->event || !caller->waiting || holding)
			continue;
		snprintf(packet, sizeof(packet), "%c%s", caller->result < 0 ? '-' : '+',
			 caller->answer.text);
		send(event_get_fd(caller->event), packet, strlen(packet), MSG_NOSIGNAL);
		close_event(TAKE(caller->event));
	}
}

static void on_request(int fd, short what, void *context)
{
	struct caller *caller = context;
	struct control *control = caller->control;
	char packet[512] = "";

	if (!(what & EV_READ) || recv(fd, packet, sizeof(packet) - 1, 0) <= 0 || packet[0] < '0' ||
	    packet[0] > '0' + REQUEST_ALLOW) {
		close_event(TAKE(caller->event));
		return;
	}
	caller->result =
		control->act(packet[0] - '0', packet + 1, &caller->answer, control->context);
	caller->waiting = true;
	control_hold(control, control->holding);
}

static void on_connection(int listener, short what, void *context)
{
	AUTO(close) int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
	struct control *control = context;
	struct ucred peer;

	(void)what;
	if (fd < 0 ||
	    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }) < 0 ||
	    (peer.uid != 0 && peer.uid != geteuid()))
		return;
	for (size_t i = 0; i < MOST_CALLERS; i++) {
		struct caller *caller = &control->callers[i];

		if (caller->event)
			continue;
		*caller = (struct caller){ control, event_new(control->loop, fd, EV_READ,
							      on_request, caller) };
		if (caller->event) {
			event_add(caller->event, &(struct timeval){ REQUEST_SECONDS });
			fd = -1;
		}
		return;
	}
}

int control_listen(struct control *control)
{
	struct sockaddr_un address = control_address(control->folder);
	AUTO(close) int fd = -1;

	if (control->accepting)
		return 0;
	fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	unlinkat(control->folder, CONTROL_SOCKET, 0);
	if (fd < 0 || fchmod(fd, 0600) < 0 ||
	    bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    listen(fd, MOST_CALLERS) < 0)
		return -errno;
	control->accepting =
		event_new(control->loop, fd, EV_READ | EV_PERSIST, on_connection, control);
	if (!control->accepting)
		return -ENOMEM;
	fd = -1;
	return event_add(control->accepting, NULL) < 0 ? -ENOMEM : 0;
}

void control_close(struct control *control)
{
	if (!control->accepting)
		return;
	for (size_t i = 0; i < MOST_CALLERS; i++)
		if (control->callers[i].event)
			close_event(control->callers[i].event);
	close_event(TAKE(control->accepting));
	unlinkat(control->folder, CONTROL_SOCKET, 0);
}
