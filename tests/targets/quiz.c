/* A test that ends at once. It keeps blocks in many ways, and loses some if its argument says so.
 */
#include "target.h"

#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>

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

static void *linger(void *started)
{
	void *held = touch(malloc(72), 72); /* in a register */

	pthread_barrier_wait(started);
	pause();
	free(held);
	return NULL;
}

/* The pointer stays on a stack that glibc keeps, below what the thread's last calls write over. */
NAMED static void *lose_draft(void *unused)
{
	void *volatile drafts[1024];

	drafts[0] = touch(malloc(200), 200);
	return drafts[0] ? unused : NULL;
}

static void fork_and_wait(const char *how)
{
	if (fork() != 0) {
		wait(NULL);
		return;
	}
	if (strstr(how, "asserting"))
		abort();
	if (strstr(how, "careless"))
		lose_answers();
	_exit(0);
}

static void reap(int signal)
{
	wait(NULL);
}

/* Its handler would wait for ever for a child that had only stopped. */
static void fork_and_listen(void)
{
	int ends[2];
	char word = 0;

	signal(SIGCHLD, reap);
	if (pipe(ends) < 0)
		abort();
	if (fork() == 0)
		_exit(read(ends[0], &word, 1) != 1);
	usleep(300000);
	if (write(ends[1], &word, 1) != 1)
		abort();
	wait(NULL);
	dprintf(STDOUT_FILENO, "reaped\n");
}

static void spawn_apart(char *self)
{
	posix_spawnattr_t attributes;
	pid_t child;

	posix_spawnattr_init(&attributes);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
	posix_spawn(&child, self, NULL, &attributes, (char *[]){ self, "leaky", NULL }, environ);
	wait(NULL);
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
	pthread_barrier_t started;
	pthread_t thread;

	keep_answers();
	if (strstr(how, "threaded")) {
		pthread_barrier_init(&started, NULL, 2);
		pthread_create(&thread, NULL, linger, &started);
		pthread_barrier_wait(&started);
	}
	if (strstr(how, "drafting") && pthread_create(&thread, NULL, lose_draft, NULL) == 0)
		pthread_join(thread, NULL);
	if (strstr(how, "forking"))
		fork_and_wait(how);
	if (strstr(how, "listening"))
		fork_and_listen();
	if (strstr(how, "spawning"))
		spawn_apart(argv[0]);
	if (strstr(how, "leaky"))
		lose_answers();
	for (int i = 0; strstr(how, "busy") && i < 100000; i++)
		free(touch(malloc(24), 24));
	if (strstr(how, "abrupt"))
		syscall(SYS_exit_group, 0);
	if (strstr(how, "waiting"))
		await_signal();
	quit(strstr(how, "failing") ? 7 : 0);
	free(held); /* so it is live, most likely in a register */
	return 0;
}
