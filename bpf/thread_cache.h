/* glibc's malloc takes most small blocks from the head of a list that only the calling thread
 * touches. Such a call's result is known at its entry, which saves the return trap.
 *
 * Nothing is taken on trust. Each thread's own storage is searched for the pointer to those lists,
 * a word for each call, and the return trap stays until they have foretold many results. */
#pragma once

#include "script.h"
#include "state.h"

#define CACHE_SEARCHED_WORDS 8192
#define CACHE_LARGEST_REQUEST 1032
#define CACHE_RIGHT_TO_TRUST 32
#define CACHE_CHECK_EVERY 64
#define CACHE_REFUTED 0xff

/* Thread-local variables lie below the thread pointer on x86-64, and above it on arm64. */
#define THREAD_WORD(pointer, index) ((pointer) + (CALL_PUSHES ? -8LL : 8LL) * ((index) + 1))

/* Where the lists start in the cache, which is a chunk of the heap itself; or 0 if it is none. */
static __always_inline __u8 cache_lists_at(__u64 cache)
{
	switch (user_word(cache - 8) & ~15ULL) {
	case 0x250: /* glibc 2.26 */
		return 64;
	case 0x290: /* from 2.30 */
		return 128;
	case 0x300: /* from 2.42 */
		return 152;
	default:
		return 0;
	}
}

static __always_inline void cache_try_next(struct thread_cache *cache)
{
	cache->word = (cache->word + 1) % CACHE_SEARCHED_WORDS;
	cache->lists_at = cache->right = 0;
}

/* At the entry of `function`. Returns the block that it will return, or 0 if that must be seen. */
static __always_inline __u64 cache_foretell(struct thread_cache *cache, __u64 function, __u64 size)
{
	struct task_struct___script *task = (void *)bpf_get_current_task_btf();
	__u64 lists;

	if (cache->function != function)
		*cache = (struct thread_cache){ function };
	if (size > CACHE_LARGEST_REQUEST || cache->right == CACHE_REFUTED)
		return 0;
	/* Read each time: a thread that is ending frees its cache. */
	lists = user_word(THREAD_WORD(task->thread.SCRIPT_THREAD_POINTER, cache->word));
	if (!cache->lists_at && (!lists || !(cache->lists_at = cache_lists_at(lists))))
		cache_try_next(cache);
	else if (lists)
		cache->foretold =
			user_word(lists + cache->lists_at + 8 * (size > 8 ? (size - 9) / 16 : 0));
	if (cache->right < CACHE_RIGHT_TO_TRUST || !cache->foretold)
		return 0;
	return ++cache->unchecked % CACHE_CHECK_EVERY ? cache->foretold : 0;
}

/* At a return. Gives how many calls may have been recorded wrongly. */
static __always_inline __u32 cache_check(struct thread_cache *cache, __u64 block)
{
	if (!cache->foretold)
		return 0;
	if (cache->foretold == block) {
		cache->right += cache->right < CACHE_RIGHT_TO_TRUST;
		return 0;
	}
	if (cache->right < CACHE_RIGHT_TO_TRUST) {
		cache_try_next(cache);
		return 0;
	}
	cache->right = CACHE_REFUTED;
	return CACHE_CHECK_EVERY - 1;
}
