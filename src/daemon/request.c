/* The client's end of the control socket; control.h describes what passes through it. */
#include "daemon/control.h"
#include "daemon/daemon.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>

#define ANSWER_SECONDS 30

/* -ECONNREFUSED if nobody listens. */
static int ask_daemon(int folder, enum request request, const char *name, struct error *answer)
{
	AUTO(close) int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	struct sockaddr_un address = control_address(folder);
	const struct timeval patience = { ANSWER_SECONDS };
	char packet[sizeof(answer->text)];
	ssize_t size;

	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
	if (connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
		return error_set(answer, errno == ENOENT ? -ECONNREFUSED : -errno,
				 "cannot reach the daemon: %m");
	snprintf(packet, sizeof(packet), "%c%s", '0' + request, name ? name : "");
	size = send(fd, packet, strlen(packet), MSG_NOSIGNAL);
	if (size > 0)
		size = recv(fd, packet, sizeof(packet) - 1, 0);
	if (size <= 0 || recv(fd, &(char){ 0 }, 1, 0) != 0)
		return error_set(answer, -ETIMEDOUT,
				 "the daemon did not answer; killing it removes its probes");
	packet[size] = '\0';
	return error_set(answer, packet[0] == '+' ? 0 : -EIO, "%s", packet + 1);
}

/* Holds the folder's lock meanwhile, which a daemon that is starting waits for. */
static int leave_word(int folder, enum request request, const char *name, struct error *answer)
{
	CLEARED(consent) struct consent consent = { 0 };
	struct error outcome;
	int result;

	if (flock(folder, LOCK_EX | LOCK_NB) < 0)
		return error_set(answer, -ECONNREFUSED,
				 "the daemon is running, but does not listen; its log says why, "
				 "and stopping it removes its probes");
	consent = consent_load(folder);
	result = consent_apply(&consent, request, name, &outcome);
	return error_set(answer, result, "%s (no daemon is running now)", outcome.text);
}

int daemon_request(const char *folder, enum request request, const char *name, struct error *answer)
{
	AUTO(close) int fd = file_open(O_RDONLY | O_DIRECTORY, "%s", folder);
	int result = -ECONNREFUSED;

	if (fd < 0)
		return error_set(answer, fd, "cannot open %s: %s; %s", folder, strerror(-fd),
				 fd == -EACCES ? "try sudo" : "give the daemon's --state-dir");
	/* A daemon that is starting has the lock a moment before it listens. */
	for (int tries = 0; result == -ECONNREFUSED && tries < 20; tries++) {
		usleep(tries > 0 ? 100000 : 0);
		result = ask_daemon(fd, request, name, answer);
		if (result == -ECONNREFUSED)
			result = leave_word(fd, request, name, answer);
	}
	return result;
}
