#include "binary/view.h"

#include <signal.h>
#include <string.h>
#include <sys/mman.h>

#define LONGEST_TEXT (64 * KIB)

/* A signal handler takes no context, so this much state has to be the process's. */
static struct {
	struct view *views;
	struct sigaction displaced;
} guard;

static size_t page_floor(size_t size)
{
	return size & ~((size_t)getpagesize() - 1);
}

static size_t reserved_size(size_t size)
{
	return page_floor(size) + 2 * (size_t)getpagesize();
}

static void *map_zeros(void *address, size_t size, int flags)
{
	return mmap(address, size, PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | flags, -1, 0);
}

static void replace_lost_pages(int number, siginfo_t *signal, void *context)
{
	(void)context;
	for (const struct view *view = guard.views; view && signal->si_code > 0;
	     view = view->next) {
		size_t lost = page_floor((uintptr_t)signal->si_addr - (uintptr_t)view->bytes);

		if (lost < view->size &&
		    map_zeros(view->bytes + lost, view->size - lost, MAP_FIXED) != MAP_FAILED)
			return;
	}
	sigaction(number, &guard.displaced, NULL);
	raise(number);
}

int view_allocate(struct view *view, size_t size)
{
	void *bytes = map_zeros(NULL, reserved_size(size), 0);

	if (bytes == MAP_FAILED)
		return -errno;
	*view = (struct view){ bytes, size };
	return 0;
}

int view_map(struct view *view, int fd, size_t size)
{
	const struct sigaction action = { .sa_sigaction = replace_lost_pages,
					  .sa_flags = SA_SIGINFO };
	int result = view_allocate(view, size);

	if (result < 0)
		return result;
	/* Writable, because libelf updates section headers in place, and because the kernel puts no
	 * uprobe's trap in a writable mapping. */
	if (mmap(view->bytes, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE,
		 fd, 0) == MAP_FAILED) {
		result = -errno;
		view_unmap(view);
		return result;
	}
	if (!guard.views)
		sigaction(SIGBUS, &action, &guard.displaced);
	view->next = guard.views;
	guard.views = view;
	return 0;
}

void view_unmap(struct view *view)
{
	for (struct view **link = &guard.views; *link; link = &(*link)->next) {
		if (*link != view)
			continue;
		*link = view->next;
		if (!guard.views)
			sigaction(SIGBUS, &guard.displaced, NULL);
		break;
	}
	if (view->bytes)
		munmap(view->bytes, reserved_size(view->size));
	*view = (struct view){ 0 };
}

void view_release(const struct view *view, size_t end)
{
	madvise(view->bytes, page_floor(MIN(end, view->size)), MADV_DONTNEED);
}

struct span span_part(struct span span, uint64_t offset, uint64_t size)
{
	if (offset >= span.size)
		return (struct span){ 0 };
	return (struct span){ span.bytes + offset, MIN(size, span.size - offset) };
}

struct span span_from(struct span span, uint64_t offset)
{
	return span_part(span, offset, UINT64_MAX);
}

uint64_t span_number(struct span span, uint64_t offset, size_t width)
{
	uint64_t number = 0;

	if (offset < span.size && width <= span.size - offset)
		memcpy(&number, span.bytes + offset, width);
	return number;
}

const char *span_text(struct span span, uint64_t offset)
{
	struct span text = span_part(span, offset, LONGEST_TEXT);

	if (text.size == 0 || text.bytes[0] == '\0' || !memchr(text.bytes, '\0', text.size))
		return NULL;
	return (const char *)text.bytes;
}
