/* A test that ends at once. It keeps blocks in many ways, and loses some if its argument says so.
 */
#include "target.h"

#include <pthread.h>
#include <signal.h>

#define BLOCKS 100

struct node {
	struct node *next;
	char text[100];
};

static struct node *volatile list;
static char *volatile inner;
static __thread void *volatile local;

NAMED static void keep_answers(void)
{
	for (int i = 0; i < BLOCKS; i++) {
		struct node *node = calloc(1, sizeof(*node));

		node->next = list;
		list = node;
		free(touch(malloc(48 + i), 48));
	}
	inner = (char *)touch(malloc(500), 500) + 250;
	local = touch(malloc(300000), 300000);
}

NAMED static void lose_answers(void)
{
	for (int i = 0; i < BLOCKS; i++)
		touch(malloc(1000), 1000);
}

static void *linger(void *unused)
{
	pause();
	return unused;
}

static void await_signal(void)
{
	sigset_t signals;
	int taken;

	sigemptyset(&signals);
	sigaddset(&signals, SIGUSR1);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	dprintf(STDOUT_FILENO, "waiting as %d\n", getpid());
	sigwait(&signals, &taken);
}

NAMED static void quit(int status)
{
	if (status >= 0)
		exit(status);
}

int main(int argc, char **argv)
{
	const char *how = argc > 1 ? argv[1] : "";
	void *held = touch(malloc(64), 64);
	pthread_t thread;

	keep_answers();
	if (strstr(how, "threaded"))
		pthread_create(&thread, NULL, linger, NULL);
	if (strstr(how, "forking") && fork() == 0)
		_exit(0);
	if (strstr(how, "leaky"))
		lose_answers();
	if (strstr(how, "waiting"))
		await_signal();
	quit(strstr(how, "failing") ? 7 : 0);
	free(held); /* so it is live, most likely in a register */
	return 0;
}
