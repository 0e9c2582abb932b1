#include "daemon/notify.h"

#include <string.h>
#include <sys/socket.h>

struct notifier notifier_take(void)
{
	const char *path = getenv("NOTIFY_SOCKET"), *period = getenv("WATCHDOG_USEC");
	const char *pid = getenv("WATCHDOG_PID");
	struct notifier notifier = { { AF_UNIX } };

	if (path && (*path == '/' || *path == '@') &&
	    strlen(path) < sizeof(notifier.address.sun_path)) {
		notifier.length = strlen(path);
		memcpy(notifier.address.sun_path, path, notifier.length);
		notifier.address.sun_path[0] = *path == '@' ? '\0' : '/';
	}
	if (period && (!pid || strtol(pid, NULL, 10) == getpid()))
		notifier.watchdog_seconds = (double)strtoull(period, NULL, 10) / 1e6;
	unsetenv("NOTIFY_SOCKET");
	unsetenv("WATCHDOG_USEC");
	unsetenv("WATCHDOG_PID");
	return notifier;
}

void notifier_send(const struct notifier *notifier, const char *message)
{
	AUTO(close) int fd = -1;

	if (notifier->length == 0)
		return;
	fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	sendto(fd, message, strlen(message), MSG_NOSIGNAL,
	       (const struct sockaddr *)&notifier->address,
	       offsetof(struct sockaddr_un, sun_path) + notifier->length);
}
