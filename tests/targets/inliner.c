/* The shape of Redis 8 after link-time optimisation: jemalloc's fast paths are inside its own
 * wrappers, and in one other function. It is only planned for, so it allocates nothing. */
#include "target.h"

static void *volatile cached;

NAMED void *je_malloc_default(size_t size)
{
	return opaque(malloc(size));
}

NAMED void je_free_default(void *block)
{
	free(block);
}

#define FAST_MALLOC(size) (cached ?: je_malloc_default(size))
#define FAST_FREE(block) (cached ? je_free_default(block) : (void)(cached = (block)))

NAMED void *je_malloc(size_t size)
{
	return FAST_MALLOC(size);
}

NAMED void *je_malloc_with_usize(size_t size)
{
	return FAST_MALLOC(size);
}

NAMED void je_free(void *block)
{
	FAST_FREE(block);
}

NAMED void je_free_with_usize(void *block)
{
	FAST_FREE(block);
}

NAMED void *zmalloc(size_t size)
{
	return FAST_MALLOC(size);
}

NAMED void zfree_part(void *block) __asm__("zfree.part.0");
NAMED void zfree_part(void *block)
{
	FAST_FREE(block);
}

NAMED void zfree(void *block)
{
	if (block)
		zfree_part(block);
}

NAMED void expire_entry(void *block)
{
	FAST_FREE(block);
}

int main(void)
{
	say_ready();
	return pause();
}
