/* The symbols of an unstripped CPython 3.13, which carries a copy of mimalloc for itself alone. */
#include "target.h"

char python_runtime[8] __asm__("_PyRuntime");

NAMED void mi_free(void *block)
{
	opaque(block);
}

NAMED void *mi_malloc(size_t size)
{
	return opaque((void *)size);
}

int main(void)
{
	say_ready();
	return pause();
}
