/* The names that a JIT compiler gives its code in /tmp/perf-PID.map. */
#include "stacks.h"

#include "unwind/machine.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

static struct parked parked;

/* Generated code, in this process. */
static struct {
	char *code, *path;
} jit;

static void start_jit(void)
{
	jit.code = mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	jit.path = text_format("/tmp/perf-%d.map", getpid());
	unlink(jit.path);
	parked_look_at_self(&parked);
}

static void stop_jit(void)
{
	unlink(jit.path);
	free(jit.path);
	parked_clear(&parked);
}

static void announce(const char *path, const char *mode, size_t offset, const char *rest)
{
	AUTO(fclose) FILE *file = fopen(path, mode);

	cr_assert_gt(fprintf(file, "%p %s", jit.code + offset, rest), 0);
}

TestSuite(perf_map, .init = start_jit, .fini = stop_jit);

Test(perf_map, later_lines_win_and_outlive_the_file)
{
	const struct frame *frame;

	cr_assert_null(parked_frame_at(&parked, jit.code)->function);
	cr_assert(parked_has_blind_spot(&parked, "does not exist"));
	announce(jit.path, "a", 0, "100 Builtin:Call\n");
	cr_assert_str_eq(parked_frame_at(&parked, jit.code + 0x20)->function, "Builtin:Call");
	announce(jit.path, "a", 0x20, "10 JS:*get size /my app/main.js:12:3\n");
	announce(jit.path, "a", 0x20, "10 half a li");
	cr_assert_eq(unlink(jit.path), 0);
	frame = parked_frame_at(&parked, jit.code + 0x2f);
	cr_assert_str_eq(frame->function, "get size");
	cr_assert_str_eq(frame->file, "/my app/main.js");
	cr_assert(frame->line == 12 && frame->own);
	cr_assert_not(parked_frame_at(&parked, jit.code + 0x30)->own);
	cr_assert_null(parked_frame_at(&parked, jit.code + 0x100)->function);
	cr_assert_not(parked_has_blind_spot(&parked, "JIT"));
}

Test(perf_map, generated_code_is_walked_by_frame_pointers)
{
	uint64_t stack[] = { 12345, (uintptr_t)jit.code + 0x20 };
	struct snapshot snapshot = { (uintptr_t)jit.code, .bytes = (uint8_t *)stack,
				     sizeof(stack) };

	snapshot.registers[machine_native()->sp] = snapshot.registers[machine_native()->fp] = GIB;
	image_unwind(parked.image, &snapshot, &parked.unwound);
	cr_assert(parked.unwound.count == 2 && !parked.unwound.complete);
	cr_assert_eq(parked.unwound.rules[0].kind, UNWIND_FROM_FP);
	cr_assert_eq(parked.unwound.rules[1].kind, UNWIND_IMPOSSIBLE);
	cr_assert(parked_has_blind_spot(&parked, "keeps no frame pointer"));
	cr_assert_not(parked_has_blind_spot(&parked, "JVM"));
}

Test(perf_map, is_read_without_openat2)
{
	kernel_refuse_openat2();
	announce(jit.path, "w", 0, "10 named\n");
	cr_assert_str_eq(parked_frame_at(&parked, jit.code)->function ?: "", "named");
	cr_assert_not(parked_has_blind_spot(&parked, "JIT"));
}

Test(perf_map, may_be_written_anew)
{
	announce(jit.path, "w", 0, "0x10 void Shop.first()\n");
	cr_assert_str_eq(parked_frame_at(&parked, jit.code)->function, "void Shop.first()");
	announce(jit.path, "w", 0x10, "0x10 void Shop.secondAndLonger()\n");
	cr_assert_null(parked_frame_at(&parked, jit.code)->function);
	cr_assert_str_eq(parked_frame_at(&parked, jit.code + 0x10)->function,
			 "void Shop.secondAndLonger()");
}

Test(perf_map, only_a_regular_file_of_this_process_will_do)
{
	const char *elsewhere = scratch_file("elsewhere", "");

	cr_assert_eq(mkfifo(jit.path, 0600), 0);
	cr_assert(!parked_frame_at(&parked, jit.code)->function &&
		  parked_has_blind_spot(&parked, "is not a regular file"));
	announce(elsewhere, "w", 0, "10 secret\n");
	cr_assert(unlink(jit.path) == 0 && symlink(elsewhere, jit.path) == 0);
	cr_assert(!parked_frame_at(&parked, jit.code)->function &&
		  parked_has_blind_spot(&parked, "is not a regular file"));
	cr_assert_eq(unlink(jit.path), 0);
	announce(jit.path, "w", 0, "10 stale\n");
	cr_assert_eq(utimensat(AT_FDCWD, jit.path, (struct timespec[]){ { 1 }, { 1 } }, 0), 0);
	cr_assert(!parked_frame_at(&parked, jit.code)->function &&
		  parked_has_blind_spot(&parked, "older than the process"));
}

Test(perf_map, an_endless_file_is_read_in_part)
{
	announce(jit.path, "w", 0, "10 early\n");
	cr_assert_eq(truncate(jit.path, 1024 * GIB), 0);
	cr_assert_str_eq(parked_frame_at(&parked, jit.code)->function, "early");
	cr_assert(parked_has_blind_spot(&parked, "too long"));
}
