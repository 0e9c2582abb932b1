/* Built twice for `swapper`, with KEEP naming its one function. */
#ifndef KEEP
#define KEEP keep
#endif
#include <stdlib.h>
#include <string.h>

void *KEEP(void)
{
	return memset(malloc(2000), 1, 2000);
}
