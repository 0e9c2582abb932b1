/* Leaves descriptors open, beside others that it closes. */
#include "target.h"

#include <sys/resource.h>
#include <sys/socket.h>

static void allow_many(void)
{
	struct rlimit limit;

	getrlimit(RLIMIT_NOFILE, &limit);
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
}

NAMED static int ping_peer(void)
{
	return close(socket(AF_UNIX, SOCK_STREAM, 0)) < 0;
}

NAMED static int forget_socket(void)
{
	return socket(AF_UNIX, SOCK_STREAM, 0) < 0;
}

NAMED static int forget_pipe(void)
{
	int ends[2];

	return pipe(ends) < 0;
}

/* 20 sockets and 10 ends of pipes a second. Each takes the number that a ping has just had. */
static void forget(long number)
{
	if (ping_peer() || (number % 5 == 0 && forget_socket()) ||
	    (number % 20 == 0 && forget_pipe()))
		abort();
}

int main(int argc, char **argv)
{
	static const struct habit habits[] = { { "forgetting", forget, allow_many } };

	(void)argc;
	return follow_habit(habits, LENGTH(habits), argv);
}
