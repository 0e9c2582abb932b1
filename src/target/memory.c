/* Reading another process's memory without disturbing it. */
#include "target/memory.h"

#include <fcntl.h>
#include <string.h>

#define PAGE_GUARD (1ULL << 58)
/* Swap areas are numbered from 0. The kernel's own kinds of entry, as for a page on the move, have
 * the highest of the 32 numbers. */
#define SWAP_TYPES 32
#define MOST_WAITS 50 /* of a millisecond */

#define MOST_FILES 32

struct file_part {
	uint64_t start, end, offset;
	int fd;
};

/* Both files are bound to one address space, and read as empty after its exit or exec. Unlike
 * process_vm_readv, the mem file does not pin pages, which would copy those shared after a fork. */
struct memory {
	int pagemap, contents;
	uint64_t page_size;
	uint64_t impatient_until; /* after a wait that was in vain */
	struct file_part files[MOST_FILES];
	size_t file_count;
};

int memory_open(pid_t pid, struct memory **memory)
{
	pid_t thread = process_living_thread(pid);
	AUTO(close) int pagemap = -1;
	AUTO(close) int contents = -1;
	struct memory *opened;

	if (thread < 0)
		return thread;
	pagemap = file_open(O_RDONLY, "/proc/%d/task/%d/pagemap", pid, thread);
	if (pagemap < 0)
		return pagemap;
	contents = file_open(O_RDONLY, "/proc/%d/task/%d/mem", pid, thread);
	if (contents < 0)
		return contents;
	opened = malloc(sizeof(*opened));
	if (!opened)
		return -ENOMEM;
	*opened = (struct memory){ TAKE_FD(pagemap), TAKE_FD(contents), (uint64_t)getpagesize() };
	*memory = opened;
	return 0;
}

void memory_add_file(struct memory *memory, const struct mapping *mapping, int fd)
{
	if (memory->file_count < MOST_FILES)
		memory->files[memory->file_count++] =
			(struct file_part){ mapping->start, mapping->end, mapping->offset, fd };
	else
		close(fd);
}

void memory_drop_files(struct memory *memory)
{
	while (memory->file_count > 0)
		close(memory->files[--memory->file_count].fd);
}

static const struct file_part *file_within(const struct memory *memory, uint64_t address,
					   size_t size)
{
	for (size_t i = 0; i < memory->file_count; i++)
		if (address < memory->files[i].end && memory->files[i].start < address + size)
			return &memory->files[i];
	return NULL;
}

void memory_close(struct memory *memory)
{
	if (!memory)
		return;
	memory_drop_files(memory);
	close(memory->pagemap);
	close(memory->contents);
	free(memory);
}

static int read_entries(struct memory *memory, uint64_t address, uint64_t *entries, size_t count)
{
	size_t size = count * sizeof(*entries);
	ssize_t got = pread(memory->pagemap, entries, size,
			    (off_t)(address / memory->page_size * sizeof(*entries)));
	uint64_t first;

	if (got == (ssize_t)size)
		return 0;
	return pread(memory->pagemap, &first, sizeof(first), 0) > 0 ? -EFAULT : -ESRCH;
}

static bool may_be_moving(uint64_t entry)
{
	return entry & PAGE_SWAPPED && entry % SWAP_TYPES >= SWAP_TYPES / 2;
}

/* Compaction and NUMA balancing make a page look swapped out for a moment. So does a device that
 * holds it for good, and reading that one would fetch it back: only waiting tells them apart. */
int memory_read_pagemap(struct memory *memory, uint64_t address, uint64_t *entries, size_t count)
{
	int result = read_entries(memory, address, entries, count), waits = 0;
	bool has_file = file_within(memory, address, count * memory->page_size);

	for (size_t i = 0; result == 0 && i < count; i++) {
		if (entries[i] & PAGE_GUARD)
			entries[i] = 0;
		while (result == 0 && may_be_moving(entries[i]) &&
		       clock_now() >= memory->impatient_until) {
			usleep(1000);
			result = read_entries(memory, address + i * memory->page_size, entries + i,
					      count - i);
			if (++waits >= MOST_WAITS)
				memory->impatient_until = clock_now() + SECOND;
		}
		if (has_file && !(entries[i] & (PAGE_PRESENT | PAGE_SWAPPED)) &&
		    file_within(memory, address + i * memory->page_size, 1))
			entries[i] = PAGE_PRESENT | PAGE_FILE_OR_SHARED;
	}
	return result;
}

static int require_present(struct memory *memory, uint64_t address, size_t size)
{
	uint64_t last = (address + size - 1) / memory->page_size;
	uint64_t entries[256];

	for (uint64_t page = address / memory->page_size; page <= last; page += COUNT(entries)) {
		size_t count = MIN(COUNT(entries), last - page + 1);
		int result = memory_read_pagemap(memory, page * memory->page_size, entries, count);

		if (result < 0)
			return result;
		for (size_t i = 0; i < count; i++)
			if (!(entries[i] & PAGE_PRESENT))
				return -EFAULT;
	}
	return 0;
}

static ssize_t read_contents(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
	ssize_t got = pread(memory->contents, buffer, size, (off_t)address);

	return got < 0 ? -EFAULT : got ?: -ESRCH;
}

static ssize_t read_from_either(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
	const struct file_part *file = file_within(memory, address, 1);
	uint64_t entry;
	int result = read_entries(memory, address, &entry, 1);

	if (result < 0)
		return result;
	if (entry & PAGE_PRESENT)
		return read_contents(memory, address, buffer, size);
	if (!file || entry & PAGE_SWAPPED ||
	    pread(file->fd, buffer, size, (off_t)(address - file->start + file->offset)) <= 0)
		return -EFAULT;
	return (ssize_t)size;
}

ssize_t memory_read_present(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
	size_t done = 0;

	if (!file_within(memory, address, size))
		return read_contents(memory, address, buffer, size);
	memset(buffer, 0, size); /* as the rest of a file's last page is */
	while (done < size) {
		size_t part =
			MIN(size - done, memory->page_size - (address + done) % memory->page_size);
		ssize_t got = read_from_either(memory, address + done, (char *)buffer + done, part);

		if (got < 0)
			return done > 0 ? (ssize_t)done : got;
		done += (size_t)got;
	}
	return (ssize_t)done;
}

int memory_read(struct memory *memory, uint64_t address, void *buffer, size_t size)
{
	ssize_t got;
	int result;

	if (size == 0)
		return 0;
	result = address + size < address ? -EFAULT : require_present(memory, address, size);
	if (result < 0)
		return result;
	got = memory_read_present(memory, address, buffer, size);
	if (got < 0)
		return (int)got;
	return got == (ssize_t)size ? 0 : -EFAULT;
}
