#include "proc/descriptors.h"

#include "proc/fields.h"
#include "proc/process.h"

#include <fcntl.h>
#include <string.h>

enum { MOST_LISTED = 100000, MOST_SAMPLED = 256 };

int descriptors_open(pid_t pid)
{
	pid_t thread = process_living_thread(pid);

	return thread < 0 ? thread : file_open(O_PATH, "/proc/%d/fd", thread);
}

uint32_t descriptor_identify(int folder, int number, enum descriptor_type *type)
{
	static const char *const prefixes[DESCRIPTOR_TYPES] = {
		[DESCRIPTOR_OTHER] = "",
		[DESCRIPTOR_SOCKET] = "socket:",
		[DESCRIPTOR_PIPE] = "pipe:",
		[DESCRIPTOR_FILE] = "/",
		[DESCRIPTOR_EVENTFD] = "anon_inode:[eventfd]",
		[DESCRIPTOR_EPOLL] = "anon_inode:[eventpoll]",
		[DESCRIPTOR_TIMERFD] = "anon_inode:[timerfd]",
		[DESCRIPTOR_INOTIFY] = "anon_inode:inotify",
		[DESCRIPTOR_PIDFD] = "anon_inode:[pidfd]",
	};
	char name[16], link[256] = "";

	snprintf(name, sizeof(name), "%d", number);
	if (readlinkat(folder, name, link, sizeof(link) - 1) < 0)
		return 0;
	for (*type = DESCRIPTOR_TYPES - 1; !text_starts_with(link, prefixes[*type]);)
		--*type;
	return (uint32_t)hash_bytes(0, link, strlen(link)) | 1;
}

int descriptors_count(pid_t pid)
{
	pid_t thread = process_living_thread(pid);

	return thread < 0 ? thread : (int)process_count_descriptors(thread) ?: -ENODATA;
}

static double share_closed(int folder, const struct descriptor_marks *marks)
{
	enum descriptor_type type;
	double closed = 0;

	for (const struct descriptor_mark *mark = marks->items; mark < marks->items + marks->count;
	     mark++)
		closed += descriptor_identify(folder, mark->number, &type) != mark->identity;
	return closed / MAX(marks->count, 1);
}

/* One from each equal stretch, at a place of no pattern: types often take turns. */
static void sample(int folder, const int *numbers, size_t listed, struct descriptor_look *look,
		   struct descriptor_marks *marks)
{
	size_t count = MIN(listed, MOST_SAMPLED), each = (count - 1) / COUNT(marks->items) + 1;

	marks->count = 0;
	for (size_t i = 0; i < count; i++) {
		size_t from = i * listed / count, length = (i + 1) * listed / count - from;
		int number = numbers[from + hash_word(i) % length];
		enum descriptor_type type;
		uint32_t identity = descriptor_identify(folder, number, &type);

		if (identity)
			look->open.of[type] += (double)look->count / (double)count;
		if (identity && i % each == hash_word(i / each) % each)
			marks->items[marks->count++] = (struct descriptor_mark){ number, identity };
	}
}

int descriptors_look(pid_t pid, double time, struct descriptor_look *look,
		     struct descriptor_marks *marks)
{
	pid_t thread = process_living_thread(pid);
	AUTO(close) int folder = descriptors_open(pid);
	AUTO(free) char *limits = NULL;
	AUTO(free) int *numbers = NULL;
	size_t listed = 0;
	int result = folder < 0 ? folder : file_read(&limits, SMALL_FILE, "/proc/%d/limits", pid);

	if (result >= 0)
		result = process_list_descriptors(thread, MOST_LISTED, &numbers, &listed);
	if (result < 0 || listed == 0)
		return result < 0 ? result : -ENODATA;
	*look = (struct descriptor_look){
		.time = time,
		.count = listed < MOST_LISTED ? listed : process_count_descriptors(thread),
		.limit = (uint32_t)number_field(limits, "Max open files"),
		.since = look->time,
		.closed = look->count * share_closed(folder, marks),
	};
	sample(folder, numbers, listed, look, marks);
	return 0;
}
