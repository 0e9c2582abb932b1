/* Grows for three seconds, too few for a verdict. A signal ends it, so that no scan at its exit
 * gives one either. */
#include "target.h"

#include <signal.h>

NAMED static void grow(long beat)
{
	touch(malloc(6000), 6000);
	if (beat == 3 * BEATS_PER_SECOND)
		raise(SIGTERM);
}

int main(void)
{
	keep_beat(grow);
}
