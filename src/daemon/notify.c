/* The sd_notify protocol: datagrams of NAME=VALUE lines, to the socket that the environment names.
 */
#include "daemon/manager.h"

#include <stdarg.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

struct notifier {
	int fd;
	struct sockaddr_un address;
	socklen_t length;
};

static double read_watchdog(void)
{
	const char *period = getenv("WATCHDOG_USEC"), *pid = getenv("WATCHDOG_PID");
	uint64_t microseconds, meant;

	if (!period || parse_count(period, &microseconds) < 0)
		return 0;
	if (pid && (parse_count(pid, &meant) < 0 || meant != (uint64_t)getpid()))
		return 0;
	return (double)microseconds / 1e6;
}

static struct notifier *notifier_for(const char *path)
{
	AUTO(free) struct notifier *notifier = calloc(1, sizeof(*notifier));
	size_t length = strlen(path);

	if (!notifier || (path[0] != '/' && path[0] != '@') ||
	    length >= sizeof(notifier->address.sun_path))
		return NULL;
	notifier->address.sun_family = AF_UNIX;
	memcpy(notifier->address.sun_path, path, length);
	if (path[0] == '@')
		notifier->address.sun_path[0] = '\0';
	notifier->length = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length);
	notifier->fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	return notifier->fd < 0 ? NULL : TAKE(notifier);
}

struct notifier *notifier_new(double *watchdog_seconds)
{
	const char *path = getenv("NOTIFY_SOCKET");
	struct notifier *notifier = path ? notifier_for(path) : NULL;

	*watchdog_seconds = notifier ? read_watchdog() : 0;
	/* Children do not speak for the service. */
	unsetenv("NOTIFY_SOCKET");
	unsetenv("WATCHDOG_USEC");
	unsetenv("WATCHDOG_PID");
	return notifier;
}

void notifier_free(struct notifier *notifier)
{
	if (notifier)
		close(notifier->fd);
	free(notifier);
}

void notifier_send(struct notifier *notifier, const char *format, ...)
{
	va_list arguments;
	char message[256];

	if (!notifier)
		return;
	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	sendto(notifier->fd, message, strlen(message), MSG_NOSIGNAL,
	       (const struct sockaddr *)&notifier->address, notifier->length);
}
