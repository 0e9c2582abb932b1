/* Leaks through the library in its first argument. At SIGUSR1 it unloads that, and goes on with the
 * one in its second, which the loader puts at the same address. Its heap takes a while to scan. */
#include "target.h"

#include <dlfcn.h>
#include <signal.h>

#define BALLAST_BYTES ((getenv("LEAKD_GUEST") ? 8L : 96L) << 20) /* emulated, a scan is slow */

static volatile sig_atomic_t wanted;
static void *ballast;
static char **libraries;

static void want_next(int signal)
{
	wanted = signal == SIGUSR1;
}

static void leak(long beat)
{
	static void *library, *(*keep)(void);
	static int loaded = -1;

	(void)beat;
	if (loaded != wanted) {
		if (library)
			dlclose(library);
		loaded = wanted;
		library = dlopen(libraries[loaded], RTLD_NOW);
		keep = dlsym(library, loaded ? "keep_by_two" : "keep_by_one");
	}
	if (!keep)
		abort();
	opaque(keep());
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	libraries = argv + 1;
	ballast = touch(malloc(BALLAST_BYTES), BALLAST_BYTES);
	signal(SIGUSR1, want_next);
	say_ready();
	keep_beat(leak);
	return ballast == NULL;
}
