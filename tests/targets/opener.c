/* Leaves descriptors open, beside others that it closes. */
#include "target.h"

#include <sys/resource.h>
#include <sys/socket.h>

#define FEW 500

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

/* As a server does, whose listener or log takes the same low number again and again. */
static void keep_a_gap(void)
{
	int gap = dup(STDOUT_FILENO);

	for (int i = 0; i < 600; i++)
		forget_socket();
	close(gap);
}

static void rest(long number)
{
	(void)number;
}

static void allow_few(void)
{
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ FEW, FEW });
}

/* As an interpreter does that dies of an exception. */
static void run_out(long number)
{
	if (number % 4 != 0 || !forget_socket())
		return;
	for (int descriptor = STDERR_FILENO + 1; descriptor < FEW; descriptor++)
		close(descriptor);
	exit(0);
}

int main(int argc, char **argv)
{
	static const struct habit habits[] = { { "forgetting", forget, allow_many },
					       { "gapped", rest, keep_a_gap },
					       { "exhausting", run_out, allow_few } };

	(void)argc;
	return follow_habit(habits, LENGTH(habits), argv);
}
