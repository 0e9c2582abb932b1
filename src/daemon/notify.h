/* The sd_notify protocol: datagrams of NAME=VALUE lines, to the socket that the environment names.
 */
#pragma once

#include "base/base.h"

#include <sys/un.h>

struct notifier {
	struct sockaddr_un address;
	size_t length;		 /* of its path; 0 where there is no service manager */
	double watchdog_seconds; /* or 0 */
};

/* Takes it out of the environment: children do not speak for the service. */
struct notifier notifier_take(void);
void notifier_send(const struct notifier *notifier, const char *message);
