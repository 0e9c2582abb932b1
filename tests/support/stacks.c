#include "stacks.h"

#include "output/phrase.h"
#include "unwind/machine.h"

#include <glob.h>
#include <string.h>
#include <sys/syscall.h>

void parked_start(struct parked *parked, const char *const *words)
{
	*parked = (struct parked){ child_start_ready(words) };
	cr_assert_eq(modules_new(&parked->modules), 0);
	cr_assert_eq(image_new(parked->modules, parked->child.pid, &parked->image), 0);
}

/* The file holds a system call's number, its six arguments, sp and pc. */
static bool read_registers(const char *path, struct snapshot *snapshot)
{
	AUTO(free) char *text = NULL;
	uint64_t last_argument = 0;
	char *next;

	if (file_read(&text, KIB, "%s", path) < 0 || strtol(text, &next, 10) != SYS_ppoll)
		return false;
	for (int i = 0; i < 6; i++)
		last_argument = strtoull(next, &next, 16);
	if (machine_native()->has_link_register)
		snapshot->registers[machine_native()->fp] = last_argument;
	snapshot->registers[machine_native()->sp] = strtoull(next, &next, 16);
	snapshot->pc = strtoull(next, NULL, 16);
	return true;
}

static bool find_parked_thread(pid_t pid, struct snapshot *snapshot)
{
	AUTO(free) char *pattern = text_format("/proc/%d/task/*/syscall", pid);
	bool found = false;
	glob_t paths;

	cr_assert_eq(glob(pattern, 0, NULL, &paths), 0, "the target has ended");
	for (size_t i = 0; i < paths.gl_pathc && !found; i++)
		found = read_registers(paths.gl_pathv[i], snapshot);
	globfree(&paths);
	return found;
}

void parked_unwind(struct parked *parked)
{
	AUTO(memory_close) struct memory *memory = NULL;
	struct snapshot *snapshot = &parked->snapshot;
	uint8_t *bytes = calloc(1, 64 * KIB);

	WAIT_FOR(find_parked_thread(parked->child.pid, snapshot));
	cr_assert_eq(memory_open(parked->child.pid, &memory), 0);
	free((void *)snapshot->bytes);
	snapshot->bytes = bytes;
	for (snapshot->size = 0; snapshot->size < 64 * KIB; snapshot->size += 8)
		if (memory_read(memory, snapshot->registers[machine_native()->sp] + snapshot->size,
				bytes + snapshot->size, 8) < 0)
			break;
	image_unwind(parked->image, snapshot, &parked->unwound);
	for (size_t i = 0; i < parked->unwound.count; i++)
		parked->locations[i] = image_locate(parked->image, parked->unwound.addresses[i]);
}

const struct site *parked_describe(struct parked *parked)
{
	site_clear(&parked->site);
	cr_assert_eq(modules_describe(parked->modules, parked->locations, parked->unwound.count,
				      &parked->site),
		     0);
	return &parked->site;
}

const struct site *parked_stack(struct parked *parked, const char *program, const char *habit)
{
	parked_start(parked, WORDS(program, habit, "parked"));
	parked_unwind(parked);
	return parked_describe(parked);
}

void parked_clear(struct parked *parked)
{
	site_clear(&parked->site);
	image_free(parked->image);
	modules_free(parked->modules);
	free((void *)parked->snapshot.bytes);
	*parked = (struct parked){ 0 };
}

bool parked_has_blind_spot(const struct parked *parked, const char *words)
{
	CLEARED(remarks) struct remarks blind_spots = { 0 };

	cr_assert_eq(image_add_blind_spots(parked->image, &blind_spots), 0);
	for (size_t i = 0; i < blind_spots.count; i++)
		if (strstr(phrase_remarks(&blind_spots.items[i], 1).text, words))
			return true;
	return false;
}

void parked_look_at_self(struct parked *parked)
{
	cr_assert_eq(modules_new(&parked->modules), 0);
	cr_assert_eq(image_new(parked->modules, getpid(), &parked->image), 0);
}

const struct frame *parked_frame_at(struct parked *parked, const void *address)
{
	const struct site *site;

	parked->locations[0] = image_locate(parked->image, (uintptr_t)address);
	parked->unwound.count = 1;
	site = parked_describe(parked);
	return &site->frames[site->frame_count - 1];
}

static bool is_in(const struct frame *frame, const char *function)
{
	return frame->function && strcmp(frame->function, function) == 0;
}

const struct frame *expect_frames(const struct site *site, const char *const *functions)
{
	const struct frame *first = NULL;
	char seen[2048] = "";

	cr_assert_not_null(site);
	for (size_t i = 0; i < site->frame_count; i++) {
		const struct frame *frame = &site->frames[i];

		snprintf(seen + strlen(seen), sizeof(seen) - strlen(seen), " %s(%s)",
			 frame->function ?: "?", frame->module);
		if (*functions && is_in(frame, *functions)) {
			first = first ?: frame;
			functions++;
		}
	}
	cr_assert_null(*functions, "%s is missing from:%s", *functions, seen);
	return first;
}

size_t count_frames(const struct site *site, const char *function)
{
	size_t count = 0;

	for (size_t i = 0; i < site->frame_count; i++)
		count += is_in(&site->frames[i], function);
	return count;
}

unsigned line_with(const char *path, const char *text)
{
	AUTO(free) char *source = NULL;
	const char *found;
	unsigned line = 1;

	cr_assert_eq(file_read(&source, MIB, "%s", path), 0);
	found = strstr(source, text);
	cr_assert_not_null(found);
	for (const char *next = source; next < found; next++)
		line += *next == '\n';
	return line;
}

const char *scratch_copy(const char *path, const char *name)
{
	const char *copy = scratch_file(name, "");

	cr_assert_eq(run_program(WORDS("install", path, copy)).status, 0);
	return copy;
}
