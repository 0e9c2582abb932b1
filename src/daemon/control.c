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

void control_hold(struct control *control, bool holding)
{
	control->holding = holding;
	while (!holding && control->held_count > 0)
		close(control->held[--control->held_count]);
}

static void on_request(int connection, short what, void *context)
{
	AUTO(close) int fd = connection;
	struct control *control = context;
	struct error answer;
	char packet[sizeof(answer.text) + 1] = "";
	int result;

	if (!(what & EV_READ) || control->held_count == MOST_CALLERS ||
	    recv(fd, packet, sizeof(packet) - 1, 0) <= 0 || packet[0] < '0' ||
	    packet[0] > '0' + REQUEST_ALLOW)
		return;
	result = control->act(packet[0] - '0', packet + 1, &answer, control->context);
	snprintf(packet, sizeof(packet), "%c%s", result < 0 ? '-' : '+', answer.text);
	send(fd, packet, strlen(packet), MSG_NOSIGNAL);
	if (control->holding)
		control->held[control->held_count++] = TAKE_FD(fd);
}

static void on_connection(int listener, short what, void *context)
{
	AUTO(close) int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
	struct control *control = context;
	struct ucred peer;

	(void)what;
	if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }) == 0 &&
	    (peer.uid == 0 || peer.uid == geteuid()) &&
	    event_base_once(control->loop, fd, EV_READ, on_request, control,
			    &(struct timeval){ REQUEST_SECONDS }) == 0)
		fd = -1;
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
	control_hold(control, false);
	event_del(control->accepting);
	close(event_get_fd(control->accepting));
	event_free(TAKE(control->accepting));
	unlinkat(control->folder, CONTROL_SOCKET, 0);
}
