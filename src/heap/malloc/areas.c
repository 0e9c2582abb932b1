/* Starts from the mappings, and cuts the roots out of them: the kernel merges neighbours, so one
 * mapping may hold a module's bss, a thread's storage and an allocator's pool. */
#include "heap/malloc/areas.h"

#include <gelf.h>
#include <string.h>
#include <sys/syscall.h>

#define MOST_THREADS 2048  /* the stacks of any more count as unknown memory */
#define MOST_RETRIES 100   /* to catch running threads at rest, 2 ms apart */
#define THREAD_BLOCK 2560  /* glibc's struct pthread fits in this */
#define ROBUST_LIST_AT 736 /* in that, on x86-64 */
#define SPARE_STORAGE 2048
#define ARENA_HEAP_SIZE (64 * MIB)

struct inventory {
	const struct image *image;
	struct reader *reader;
	struct areas roots;
	uint64_t storage_size; /* of each thread's static TLS */
	unsigned retries;
	bool has_all_threads;
};

const struct area *areas_at(const struct areas *areas, uint64_t address)
{
	size_t next = first_above(areas->items, areas->count, sizeof(*areas->items), address);

	return next && address < areas->items[next - 1].end ? &areas->items[next - 1] : NULL;
}

const struct mapping *globals_mapping(const struct image *image, uint64_t address)
{
	size_t count;
	const struct mapping *mappings = image_mappings(image, &count);

	for (size_t next = first_above(mappings, count, sizeof(*mappings), address); next > 0;
	     next--)
		if (mappings[next - 1].module)
			return &mappings[next - 1];
	return NULL;
}

int areas_add(struct areas *areas, struct area area)
{
	return area.start < area.end ? ARRAY_PUSH(areas->items, areas->count, area) : 0;
}

/* Its tables point to every large block, lost or not. */
static bool is_allocator(const struct image *image, struct module *module)
{
	static const char *const marks[] = { "mallctl", "je_mallctl", "tc_malloc", "mi_malloc" };
	struct module_symbol symbol;

	for (size_t i = 0; i < COUNT(marks) && module != image_executable(image); i++)
		if (module_find_symbol(module, marks[i], &symbol) == 0)
			return true;
	return false;
}

static int add_module(struct inventory *census, const struct mapping *mapping)
{
	enum area_kind kind =
		is_allocator(census->image, mapping->module) ? AREA_IGNORED : AREA_GLOBALS;
	struct module_symbol symbol;
	bool has_allocator = mapping->module != image_executable(census->image) &&
			     module_find_symbol(mapping->module, "malloc", &symbol) == 0;
	GElf_Phdr segment;
	int result = 0;

	for (int i = 0;
	     result == 0 && i < 256 && gelf_getphdr(module_elf(mapping->module), i, &segment);
	     i++) {
		uint64_t start = mapping->bias + segment.p_vaddr;

		if (segment.p_type == PT_TLS)
			census->storage_size += MIN(segment.p_memsz + segment.p_align, 64 * MIB);
		if (segment.p_type == PT_LOAD && segment.p_flags & PF_W)
			result = areas_add(&census->roots,
					   (struct area){ start, start + segment.p_memsz, kind, 0,
							  has_allocator });
	}
	return result;
}

/* The kernel tells a thread's stack pointer only while it is off the CPU. 0 if it never is. */
static uint64_t find_stack_pointer(struct inventory *census, pid_t pid, pid_t thread)
{
	for (unsigned attempt = 0;; attempt++) {
		AUTO(free) char *state = NULL;
		char *last;

		if (file_read(&state, 512, "/proc/%d/task/%d/syscall", pid, thread) < 0)
			return 0;
		last = strrchr(state, ' ');
		if (last) {
			*last = '\0';
			last = strrchr(state, ' ');
			return last ? strtoull(last, NULL, 16) : 0;
		}
		if (attempt == MOST_RETRIES / 4 || census->retries++ >= MOST_RETRIES)
			return 0;
		reader_wait(census->reader, 0.002);
	}
}

/* glibc's record of a thread has its stack's start, size and guard size side by side. The mappings
 * do not show those from 2.42, whose guards let neighbouring stacks merge. 0 if they are not there.
 */
static uint64_t recorded_stack(struct reader *reader, uint64_t head, uint64_t pointer)
{
	for (uint64_t at = head; pointer < head && at - head < THREAD_BLOCK; at += 8) {
		uint64_t start = reader_word(reader, at), size = reader_word(reader, at + 8);
		uint64_t guard = reader_word(reader, at + 16);

		if (start < pointer && head - start < size && size < 1024 * GIB && guard > 0 &&
		    guard < pointer - start && (start | guard) % PAGE_BYTES == 0 && start > 0)
			return start;
	}
	return 0;
}

/* A coroutine's stack may be a block among others, so only a mapping with a guard counts. */
static bool is_stack(const struct image *image, const struct mapping *mapping)
{
	const struct mapping *below = image_mapping_at(image, mapping->start - 1);

	return strcmp(mapping->path, "[stack]") == 0 ||
	       (below && !below->readable && below->end - below->start <= MIB && !below->module);
}

/* glibc registers a robust list, which lies in the block at the thread pointer. Static TLS is just
 * below that on x86-64, and just above on arm64. All zero if there is no list. */
static struct area find_storage(const struct inventory *census, pid_t thread, uint64_t head)
{
	const struct mapping *mapping = image_mapping_at(census->image, head);
	uint64_t below = THREAD_BLOCK / 2, above = THREAD_BLOCK;

	if (!mapping)
		return (struct area){ 0 };
#ifdef __x86_64__
	below += census->storage_size;
	above -= ROBUST_LIST_AT;
#else
	above += census->storage_size;
#endif
	return (struct area){ head - MIN(below, head - mapping->start),
			      MIN(head + above, mapping->end), AREA_THREAD_STORAGE, thread };
}

/* Below a thread that is in a system call, even the red zone holds only stale pointers. */
static int add_thread(struct inventory *census, pid_t pid, pid_t thread)
{
	uint64_t pointer = find_stack_pointer(census, pid, thread);
	const struct mapping *stack = image_mapping_at(census->image, pointer);
	uint64_t head = 0, size;
	struct area storage = syscall(SYS_get_robust_list, thread, &head, &size) == 0
				      ? find_storage(census, thread, head)
				      : (struct area){ 0 };
	int result = areas_add(&census->roots, storage);
	uint64_t bottom = recorded_stack(census->reader, head, pointer), top;

	if (result < 0 || !stack || !(bottom || is_stack(census->image, stack)))
		return result;

	top = storage.start < stack->end && storage.end > pointer ? storage.start : stack->end;
	result = areas_add(&census->roots,
			   (struct area){ MAX(bottom, stack->start), pointer, AREA_IGNORED });
	return result < 0 ? result
			  : areas_add(&census->roots,
				      (struct area){ pointer, top, AREA_STACK, thread });
}

static int add_threads(struct inventory *census, pid_t pid)
{
	AUTO(free) pid_t *threads = NULL;
	size_t count = 0;
	int result = process_list_threads(pid, MOST_THREADS, &threads, &count);

	for (size_t i = 0; result == 0 && i < count && reader_step(census->reader); i++)
		result = add_thread(census, pid, threads[i]);
	census->has_all_threads = count < MOST_THREADS;
	return result;
}

/* An arena's heap is aligned to its greatest size, and begins with a pointer to its arena, which
 * lies just inside the first such heap. */
static bool is_arena_heap(struct reader *reader, uint64_t start)
{
	uint64_t header[3];

	return start % ARENA_HEAP_SIZE == 0 && reader_copy(reader, start, header, sizeof(header)) &&
	       header[0] % ARENA_HEAP_SIZE >= 32 && header[0] % ARENA_HEAP_SIZE <= 64 &&
	       header[0] > ARENA_HEAP_SIZE && header[1] % ARENA_HEAP_SIZE == 0 &&
	       header[2] <= ARENA_HEAP_SIZE;
}

/* Adds what no root has of a range. Ranges come in order, and `next` is the first root left. */
static int add_between_roots(struct areas *areas, struct area area, const struct areas *roots,
			     size_t *next)
{
	int result = 0;

	for (; result == 0 && *next < roots->count && roots->items[*next].start < area.end;
	     ++*next) {
		struct area root = roots->items[*next];
		uint64_t covered = areas->count ? areas->items[areas->count - 1].end : 0;

		result = areas_add(
			areas, (struct area){ MAX(area.start, covered), root.start, area.kind });
		root.start = MAX(root.start, covered);
		result = result ?: areas_add(areas, root);
	}
	area.start = MAX(area.start, areas->count ? areas->items[areas->count - 1].end : 0);
	return result ?: areas_add(areas, area);
}

static bool may_hold_pointers(const struct mapping *mapping)
{
	const char *path = mapping->path;

	if (text_starts_with(path, "/dev/") && !text_starts_with(path, "/dev/zero") &&
	    !text_starts_with(path, "/dev/shm/"))
		return false;
	return mapping->readable &&
	       (mapping->writable || !*path || text_starts_with(path, "[anon"));
}

/* glibc keeps the stack of a thread that has ended, stale pointers and all, for the next. Only its
 * record at the top is live. Returns where that may begin, or the start of any other mapping. */
static uint64_t past_spent_stack(const struct inventory *census, const struct mapping *mapping)
{
	const struct areas *roots = &census->roots;
	size_t next =
		first_above(roots->items, roots->count, sizeof(struct area), mapping->end - 1);
	uint64_t reach = MIN(census->storage_size + THREAD_BLOCK, mapping->end - mapping->start);

	if (!census->has_all_threads || *mapping->path || !is_stack(census->image, mapping) ||
	    (next > 0 && roots->items[next - 1].end > mapping->start))
		return mapping->start;
	for (uint64_t at = mapping->end - 24; at >= mapping->end - reach; at -= 8) {
		uint64_t start = reader_word(census->reader, at);

		if (start != 0 && start < mapping->start &&
		    start + reader_word(census->reader, at + 8) == mapping->end &&
		    start + reader_word(census->reader, at + 16) == mapping->start)
			return MAX(mapping->start, at - THREAD_BLOCK);
	}
	return mapping->start;
}

static int add_mapping(struct inventory *census, const struct mapping *mapping, uint64_t limit,
		       struct areas *areas, size_t *next)
{
	struct area area = { mapping->start, mapping->end, AREA_OTHER };
	int result = 0;

	if (!may_hold_pointers(mapping))
		return 0;
	area.start = past_spent_stack(census, mapping);
	if (strcmp(mapping->path, "[heap]") == 0)
		area = (struct area){ area.start, MIN(limit, area.end + GIB), AREA_HEAP };
	/* Full heaps merge into one mapping. */
	while (result == 0 && area.kind == AREA_OTHER && area.start < area.end &&
	       is_arena_heap(census->reader, area.start)) {
		result = add_between_roots(
			areas, (struct area){ area.start, area.start + ARENA_HEAP_SIZE, AREA_HEAP },
			&census->roots, next);
		area.start += ARENA_HEAP_SIZE;
	}
	return result ?: add_between_roots(areas, area, &census->roots, next);
}

int areas_find(const struct image *image, pid_t pid, struct reader *reader, struct areas *areas)
{
	struct inventory census = { image, reader, .storage_size = SPARE_STORAGE };
	size_t count, next = 0;
	const struct mapping *mappings = image_mappings(image, &count), *previous = NULL;
	int result = 0;

	for (const struct mapping *mapping = mappings; result == 0 && mapping < mappings + count;
	     mapping++) {
		if (!mapping->module || (previous && previous->module == mapping->module &&
					 previous->bias == mapping->bias))
			continue;
		result = add_module(&census, mapping);
		previous = mapping;
	}
	result = result ?: add_threads(&census, pid);
	if (census.roots.count)
		qsort(census.roots.items, census.roots.count, sizeof(struct area), compare_starts);
	/* The caller may have refreshed the image during a rest. */
	mappings = image_mappings(image, &count);
	for (size_t i = 0; result == 0 && i < count; i++)
		result = add_mapping(&census, &mappings[i],
				     i + 1 < count ? mappings[i + 1].start : UINT64_MAX, areas,
				     &next);
	free(census.roots.items);
	return result;
}
