/* Stacks of real processes, unwound from snapshots. */
#include "stacks.h"

#include "binary/instruction.h"
#include "unwind/infer.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>

static struct parked parked;

static void clear(void)
{
	parked_clear(&parked);
}

TestSuite(unwind, .fini = clear);

static const struct {
	const char *habit, *functions[8];
} paths[] = {
	{ "deep", { "arrive", "descend", "go_deep", "keep_beat", "main" } },
	{ "signal", { "arrive", "on_signal", "(signal)", "raise", "go_by_signal", "main" } },
	{ "library", { "arrive", "compare", "go_by_library", "main" } },
	{ "alloca", { "arrive", "take_stack", "go_by_alloca", "main" } },
	{ "realigned", { "arrive", "realign", "go_realigned", "main" } },
	{ "thread", { "arrive", "in_thread" } },
};

static void expect_every_path(const char *program)
{
	for (size_t i = 0; i < COUNT(paths); i++) {
		expect_frames(parked_stack(&parked, program, paths[i].habit), paths[i].functions);
		cr_assert(parked.unwound.complete, "%s %s is cut short", program, paths[i].habit);
		clear();
	}
}

Test(unwind, with_glibc)
{
	expect_every_path(TARGET("paths"));
}

Test(unwind, static_with_no_index_of_its_tables)
{
	expect_every_path(TARGET("paths-static"));
}

Test(unwind, by_debug_frame)
{
	const struct site *site = parked_stack(&parked, TARGET("paths-debug-frame"), "alloca");

	cr_assert_not(expect_frames(site, WORDS("go_by_alloca", "main"))->inferred);
	cr_assert(parked.unwound.complete);
}

Test(unwind, with_musl)
{
	expect_every_path(TARGET("paths-musl"));
	expect_every_path(TARGET("paths-musl-static"));
}

Test(unwind, marks_only_the_frames_that_were_inferred)
{
	const struct site *site = parked_stack(&parked, TARGET("paths-musl"), "library");

	cr_assert_not(expect_frames(site, WORDS("compare"))->inferred);
	cr_assert(expect_frames(site, WORDS("go_by_library"))->inferred);
	cr_assert_not(expect_frames(site, WORDS("keep_beat"))->inferred);
}

Test(unwind, with_neither_tables_nor_symbols)
{
	static const char *const habits[] = { "deep", "signal", "library", "alloca", "thread" };

	for (size_t i = 0; i < COUNT(habits); i++) {
		size_t expected;

		parked_stack(&parked, TARGET("paths-musl-static"), habits[i]);
		expected = parked.unwound.count;
		clear();
		parked_stack(&parked, TARGET("paths-musl-bare"), habits[i]);
		cr_assert_eq(parked.unwound.count, expected, "%s has %zu frames, not %zu",
			     habits[i], parked.unwound.count, expected);
		cr_assert(parked.unwound.complete, "%s is cut short", habits[i]);
		clear();
	}
}

Test(unwind, keeps_every_frame_of_a_deep_stack)
{
	cr_assert_eq(count_frames(parked_stack(&parked, TARGET("paths"), "deep"), "descend"), 150);
}

Test(unwind, a_stack_past_the_limit_is_not_complete)
{
	parked_stack(&parked, TARGET("paths"), "too-deep");
	cr_assert_eq(parked.unwound.count, UNWIND_MAX_FRAMES);
	cr_assert_not(parked.unwound.complete);
}

Test(unwind, a_short_snapshot_still_gives_its_last_rule)
{
	struct unwound cut;

	parked_stack(&parked, TARGET("paths"), "deep");
	for (parked.snapshot.size = 0; parked.snapshot.size < 200; parked.snapshot.size++) {
		image_unwind(parked.image, &parked.snapshot, &cut);
		cr_assert(cut.count > 0 && !cut.complete && !cut.unmapped);
		cr_assert_arr_eq(cut.rules, parked.unwound.rules, cut.count * sizeof(*cut.rules));
	}
}

Test(unwind, a_missing_page_is_not_the_end)
{
	parked_stack(&parked, TARGET("paths"), "deep");
	memset((uint8_t *)parked.snapshot.bytes, 0, parked.snapshot.size);
	image_unwind(parked.image, &parked.snapshot, &parked.unwound);
	cr_assert(!parked.unwound.complete && parked.unwound.rules[0].kind == UNWIND_FROM_SP);
}

Test(unwind, garbage_is_never_a_whole_stack)
{
	uint64_t *words;

	parked_stack(&parked, TARGET("paths-musl-bare"), "deep");
	words = (uint64_t *)parked.snapshot.bytes;
	for (uint64_t seed = 0; seed < 200; seed++) {
		for (size_t i = 0; i < parked.snapshot.size / 8; i++)
			words[i] = hash_word(seed << 32 | i) >> seed % 56;
		image_unwind(parked.image, &parked.snapshot, &parked.unwound);
		cr_assert_not(parked.unwound.complete);
	}
}

Test(unwind, a_library_loaded_later_asks_for_a_refresh)
{
	AUTO(free) char *go_ahead = text_format("GO_AHEAD=%s/go", scratch_folder());

	parked_start(&parked, WORDS("env", go_ahead, "PLUGIN=" TARGET("paths-plugin.so"),
				    TARGET("paths"), "plugin", "parked"));
	cr_assert_eq(image_refresh(parked.image), 0);
	scratch_file("go", "");
	parked_unwind(&parked);
	cr_assert(parked.unwound.unmapped && !parked.unwound.complete);
	cr_assert_eq(image_refresh(parked.image), IMAGE_CODE_ADDED);
	parked_unwind(&parked);
	expect_frames(parked_describe(&parked), WORDS("plugin_call", "go_by_plugin", "main"));
	cr_assert(parked.unwound.complete);
}

Test(unwind, after_the_main_thread_has_exited)
{
	parked_start(&parked, WORDS(TARGET("paths"), "orphaned", "parked"));
	WAIT_FOR(process_living_thread(parked.child.pid) != parked.child.pid);
	image_free(parked.image);
	cr_assert_eq(image_new(parked.modules, parked.child.pid, &parked.image), 0);
	cr_assert_str_eq(module_name(image_executable(parked.image)), "paths");
	parked_unwind(&parked);
	expect_frames(parked_describe(&parked), WORDS("arrive", "in_thread"));
}

Test(unwind, while_the_main_thread_exits)
{
	for (int round = 0; round < 50; round++) {
		parked_start(&parked, WORDS(TARGET("paths"), "orphaned", "parked"));
		while (process_living_thread(parked.child.pid) == parked.child.pid)
			cr_assert_geq(image_refresh(parked.image), 0);
		kill(parked.child.pid, SIGKILL);
		child_finish(&parked.child);
		clear();
	}
}

Test(unwind, stripped_go)
{
	const char *const programs[] = { TARGET("paths-go"), TARGET("paths-go-pie") };
	const char *source = "tests/targets/paths/parked.go";

	if (machine_native()->has_link_register)
		cr_skip_test("/proc does not show the link register");
	for (size_t i = 0; i < COUNT(programs); i++) {
		const struct site *site = parked_stack(&parked, programs[i], "");
		const struct frame *frame =
			expect_frames(site, WORDS("main.inlined", "main.handle", "runtime.main"));

		cr_assert(parked.unwound.complete);
		cr_assert(frame->inlined && frame->own && text_ends_with(frame->file, source));
		cr_assert_eq(frame[0].line, line_with(source, "the inner call"));
		cr_assert_eq(frame[1].line, line_with(source, "the outer call"));
		cr_assert_not(expect_frames(site, WORDS("syscall.Syscall6"))->own);
		clear();
	}
}

/* glibc has tables, which say what the answer should be when they are not used. */
Test(unwind, inferred_rules_agree_with_tables)
{
	unsigned calls = 0, compared = 0, agreed = 0, unfound = 0;
	struct module *library;
	struct instruction instruction;
	struct decoder decoder;
	struct code code;
	uint64_t address;

	parked_stack(&parked, TARGET("paths"), "library");
	library = modules_resolve(parked.modules, parked.locations[2], &address);
	cr_assert_str_eq(module_name(library), "libc.so.6");
	code = code_around(library->object, address);
	cr_assert_eq(decoder_open(&decoder, NATIVE_MACHINE), 0);
	for (uint64_t at = address + 1; compared < 300; at += instruction.size) {
		struct module_symbol callee = { "" };
		struct recipe table;
		struct unwind_rule rule;

		cr_assert(at - code.start < code.bytes.size);
		if (!decoder_read(&decoder, code.bytes, code.start, at, &instruction))
			instruction.size = 1;
		address = at + instruction.size - 1;
		if (instruction.kind != INSTRUCTION_CALL || calls++ % 5 != 0)
			continue;
		/* No allocation's path leads through a failed assertion. */
		module_symbol_at(library, instruction.target, &callee);
		if (text_ends_with(callee.name, "_fail") ||
		    cfi_recipe(library, address, &table) < 0 || table.rule.kind != UNWIND_FROM_SP)
			continue;
		compared++;
		if (infer_rule(&code, address, PC_EITHER, &rule) < 0) {
			unfound++;
			continue;
		}
		/* The tables go by sp even where a frame record gives the same answer. */
		if (machine_native()->has_link_register && rule.kind == UNWIND_FROM_FP &&
		    rule.cfa_offset == -rule.fp_offset) {
			rule.kind = UNWIND_FROM_SP;
			rule.cfa_offset = table.rule.cfa_offset;
		}
		agreed += memcmp(&rule, &table.rule, sizeof(rule)) == 0;
	}
	decoder_close(&decoder);
	/* On arm64, clean-up code that only an exception reaches gives no rule, and none is wrong.
	 */
	cr_assert_leq(unfound, 30);
	cr_assert_geq(agreed + (machine_native()->has_link_register ? unfound : 0), 285,
		      "only %u of 300 agree", agreed);
}

Test(unwind, infers_arm64_frames)
{
	static const uint32_t function[] = {
		0xd503233f, /* paciasp */
		0xd10103ff, /* sub sp, sp, #64 */
		0xa9017bfd, /* stp x29, x30, [sp, #16] */
		0x94000000, /* bl */
		0xa9417bfd, /* ldp x29, x30, [sp, #16] */
		0x910103ff, /* add sp, sp, #64 */
		0xd65f0bff, /* retaa */
	};
	static const struct unwind_rule rules[] = {
		{ 0 }, { 0 }, { 64 }, { 64, -40, -48 }, { 64, -40, -48 }, { 64 }, { 0 },
	};
	const struct code code = { machine_of(EM_AARCH64),
				   { (const uint8_t *)function, sizeof(function) },
				   0x1000 };

	for (size_t i = 0; i < COUNT(function); i++) {
		struct unwind_rule rule;

		cr_assert_eq(infer_rule(&code, 0x1000 + 4 * i + (i == 3 ? 3 : 0), PC_EITHER, &rule),
			     0);
		cr_assert_arr_eq(&rule, &rules[i], sizeof(rule), "at instruction %zu", i);
	}
}
