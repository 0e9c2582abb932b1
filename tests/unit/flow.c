/* Where probes go, on byte sequences for both architectures. */
#include "tracer/uprobe/flow.h"
#include "support.h"

#include <string.h>

#define BASE 0x10000
#define NONE POINT_NO_ARGUMENT
#define MALLOC ((struct point){ POINT_ALLOCATE, 0, NONE, NONE })
#define CALLOC ((struct point){ POINT_ALLOCATE, 1, 0, NONE })
#define FREE ((struct point){ POINT_FREE, NONE, NONE, 0 })

struct snippet {
	unsigned architecture;
	const void *bytes;
	size_t size;
	uint64_t next_function; /* this and the rest are offsets; 0 for none */
	uint64_t slot, slot_leads_to;
};

#define X86(text) .architecture = EM_X86_64, .bytes = (text), .size = sizeof(text) - 1
#define ARM64(...)                                                                                 \
	.architecture = EM_AARCH64, .bytes = (const uint32_t[]){ __VA_ARGS__ },                    \
	.size = sizeof((const uint32_t[]){ __VA_ARGS__ })
#define SNIPPET(...) (&(struct snippet){ __VA_ARGS__ })

static struct span snippet_bytes(void *context, uint64_t address)
{
	const struct snippet *snippet = context;

	return span_from((struct span){ snippet->bytes, snippet->size }, address - BASE);
}

static bool snippet_starts_function(void *context, uint64_t address)
{
	return address == BASE + ((const struct snippet *)context)->next_function;
}

static uint64_t snippet_resolve(void *context, uint64_t address, bool is_slot)
{
	const struct snippet *snippet = context;

	if (!is_slot)
		return address;
	if (address != BASE + snippet->slot)
		return 0;
	return snippet->slot_leads_to == CODE_RETURNS_ARGUMENT ? CODE_RETURNS_ARGUMENT
							       : BASE + snippet->slot_leads_to;
}

struct seen {
	int result;
	struct flow flow; /* without its returns */
	uint64_t entry, forwards_to;
	char returns[256]; /* their offsets; with * where the result is in an argument */
};

static struct seen follow(struct snippet *snippet, struct point point)
{
	struct decoder decoder;
	struct code code = { &decoder, snippet, snippet_bytes, snippet_starts_function,
			     snippet_resolve };
	struct seen seen = {};
	size_t used = 0;

	cr_assert_eq(decoder_open(&decoder, snippet->architecture), 0);
	seen.result = flow_follow(&code, BASE, point, &seen.flow);
	seen.entry = seen.flow.entry.address - BASE;
	seen.forwards_to = flow_forwards_to(&code, BASE, point);
	for (size_t i = 0; i < seen.flow.return_count && used < sizeof(seen.returns) - 16; i++)
		used += (size_t)sprintf(seen.returns + used, "%s%d%s", i ? " " : "",
					(int)(seen.flow.returns[i].address - BASE),
					seen.flow.returns[i].point.block == NONE ? "" : "*");
	free(TAKE(seen.flow.returns));
	decoder_close(&decoder);
	return seen;
}

static void expect_spot(struct snippet *snippet, struct point point, uint64_t offset, bool emulated)
{
	struct seen seen = follow(snippet, point);

	cr_assert_eq(seen.result, 0);
	cr_expect_eq(seen.entry, offset, "at %d, not %d, in code that starts %02x", (int)seen.entry,
		     (int)offset, *(const uint8_t *)snippet->bytes);
	cr_expect_eq(seen.flow.entry.emulated, emulated);
}

Test(x86, takes_the_first_emulated_instruction)
{
	/* push r12; ret */
	expect_spot(SNIPPET(X86("\x41\x54\xc3")), MALLOC, 0, true);
	/* endbr64; push rbx; ret */
	expect_spot(SNIPPET(X86("\xf3\x0f\x1e\xfa\x53\xc3")), MALLOC, 4, true);
	/* test rdi, rdi; je +1; ret; ret */
	expect_spot(SNIPPET(X86("\x48\x85\xff\x74\x01\xc3\xc3")), FREE, 3, true);
}

Test(x86, an_allocating_entry_keeps_its_frame_and_a_free_need_not)
{
	struct snippet snippets[] = {
		{ X86("\x48\x83\xec\x08\x74\x00\xc3") }, /* sub rsp, 8; je */
		{ X86("\x48\x8d\x6f\x08\x74\x00\xc3") }, /* lea rbp, [rdi + 8]; je */
		{ X86("\x48\x89\x04\x24\x74\x00\xc3") }, /* mov [rsp], rax; je */
	};

	for (size_t i = 0; i < COUNT(snippets); i++) {
		expect_spot(&snippets[i], MALLOC, 0, false);
		expect_spot(&snippets[i], FREE, 4, true);
	}
}

Test(x86, stays_at_the_entry_if_an_argument_is_lost)
{
	/* add edi, 7; je */
	expect_spot(SNIPPET(X86("\x83\xc7\x07\x74\x00\xc3")), MALLOC, 0, false);
	/* xchg rax, rdi; je */
	expect_spot(SNIPPET(X86("\x48\x97\x74\x00\xc3")), FREE, 0, false);
	/* mov sil, 1; je */
	expect_spot(SNIPPET(X86("\x40\xb6\x01\x74\x00\xc3")), CALLOC, 0, false);
	/* mul rsi, which writes rdx; jo */
	expect_spot(SNIPPET(X86("\x48\xf7\xe6\x70\x00\xc3")),
		    (struct point){ POINT_ALLOCATE_INTO, 2, NONE, 0 }, 0, false);
	/* mov esi, edi, which drops the high half; xor edi, edi; je */
	expect_spot(SNIPPET(X86("\x89\xfe\x31\xff\x74\x00\xc3")), FREE, 0, false);
}

Test(x86, follows_an_argument_into_another_register)
{
	/* mov rsi, rdi; mov rdi, fs:[rax]; ja */
	struct seen seen = follow(SNIPPET(X86("\x48\x89\xfe\x64\x48\x8b\x38\x77\x00\xc3")), MALLOC);

	cr_expect_eq(seen.entry, 7);
	cr_expect_eq(seen.flow.entry.point.size, 1);
}

Test(x86, follows_an_argument_into_the_result_register)
{
	/* mov rax, rdi; xor edi, edi; je */
	struct seen seen = follow(SNIPPET(X86("\x48\x89\xf8\x31\xff\x74\x00\xc3")), CALLOC);

	cr_expect_eq(seen.flow.entry.point.count, POINT_RESULT_REGISTER);
	/* the same with mul rsi before the branch */
	expect_spot(SNIPPET(X86("\x48\x89\xf8\x31\xff\x48\xf7\xe6\x74\x00\xc3")), CALLOC, 0, false);
}

Test(x86, avoids_an_instruction_that_runs_twice)
{
	/* xor eax, eax; again: inc eax; jne again; ret */
	expect_spot(SNIPPET(X86("\x31\xc0\xff\xc0\x75\xfc\xc3")), MALLOC, 0, false);
}

Test(x86, passes_over_what_only_looks_emulated)
{
	/* a five-byte nop, which newer kernels turn into a system call; push rbx */
	expect_spot(SNIPPET(X86("\x0f\x1f\x44\x00\x00\x53\xc3")), MALLOC, 5, true);
	/* push [rdi]; ret */
	expect_spot(SNIPPET(X86("\xff\x37\xc3")), MALLOC, 0, false);
}

Test(x86, refuses_an_entry_that_the_kernel_would)
{
	/* lock xadd [rdi], eax; ret */
	cr_expect_eq(follow(SNIPPET(X86("\xf0\x0f\xc1\x07\xc3")), FREE).result, -ENOEXEC);
	cr_expect_eq(follow(SNIPPET(X86("\xcc\xc3")), FREE).result, -ENOEXEC);
	cr_expect_eq(follow(SNIPPET(X86("\x48")), FREE).result, -ENOEXEC);
}

Test(x86, finds_every_return_and_no_byte_that_looks_like_one)
{
	/* je 8; mov eax, 0xc3c3c3c3; ret; 8: jmp 11; ret (unreachable); 11: rep ret */
	struct seen seen = follow(
		SNIPPET(X86("\x74\x06\xb8\xc3\xc3\xc3\xc3\xc3\xeb\x01\xc3\xf3\xc3")), MALLOC);

	cr_expect_str_eq(seen.returns, "7 11");
	cr_expect(!seen.flow.loses_returns && !seen.flow.calls);
}

Test(x86, stops_after_a_call_that_never_returns)
{
	/* je 3; ret; 3: call abort; nop; next function: ret */
	struct seen seen =
		follow(SNIPPET(X86("\x74\x01\xc3\xe8\x00\x10\x00\x00\x90\xc3"), .next_function = 9),
		       MALLOC);

	cr_expect_str_eq(seen.returns, "2");
	cr_expect(seen.flow.calls && !seen.flow.loses_returns);
}

/* jmp 2; 2: endbr64; bnd jmp [rip + 0x100]; 13: ret */
#define THROUGH_PLT X86("\xeb\x00\xf3\x0f\x1e\xfa\xf2\xff\x25\x00\x01\x00\x00\xc3"), .slot = 0x10d

Test(x86, follows_a_tail_jump_through_the_linkage_table)
{
	struct seen seen = follow(SNIPPET(THROUGH_PLT, .slot_leads_to = 13), MALLOC);

	cr_expect_str_eq(seen.returns, "13");
	cr_expect_eq(seen.forwards_to, BASE + 13);
}

Test(x86, takes_a_jump_to_memset_for_a_return)
{
	struct seen seen =
		follow(SNIPPET(THROUGH_PLT, .slot_leads_to = CODE_RETURNS_ARGUMENT), MALLOC);

	cr_expect_str_eq(seen.returns, "0*");
}

Test(x86, admits_to_a_jump_that_it_cannot_follow)
{
	/* je 3; ret; jmp rax */
	cr_expect(follow(SNIPPET(X86("\x74\x01\xc3\xff\xe0")), MALLOC).flow.loses_returns);
}

Test(x86, a_function_that_changes_its_argument_does_not_forward)
{
	/* xor esi, esi; jmp */
	cr_expect_eq(follow(SNIPPET(X86("\x31\xf6\xeb\x00\xc3")), FREE).forwards_to, BASE + 4);
	/* dec rdi; jmp */
	cr_expect_eq(follow(SNIPPET(X86("\x48\xff\xcf\xeb\x00\xc3")), FREE).forwards_to, 0);
}

#define RET 0xd65f03c0
#define RETAA 0xd65f0bff
#define BTI_C 0xd503245f
#define PACIASP 0xd503233f
#define AUTIASP 0xd50323bf
#define PUSH_FRAME 0xa9bf7bfd /* stp x29, x30, [sp, #-16]! */
#define CBZ_X0_NEXT 0xb4000020
#define ADRP_X1 0x90000001
#define ADRP_X0 0x90000000

Test(arm64, takes_the_first_emulated_instruction)
{
	expect_spot(SNIPPET(ARM64(BTI_C, CBZ_X0_NEXT, RET)), FREE, 4, true);
	/* cmp x0, #1, 12; b.hi */
	expect_spot(SNIPPET(ARM64(0xf140041f, 0x54000028, RET)), MALLOC, 4, true);
	/* The probe runs before the instruction overwrites the argument. */
	expect_spot(SNIPPET(ARM64(BTI_C, ADRP_X0, RET)), MALLOC, 4, true);
}

Test(arm64, an_allocating_entry_keeps_its_frame_and_a_free_need_not)
{
	/* Then sub sp, sp, #32; mov x29, sp; str x30, [sp, #-16]!; ldr x2, [sp], #16 */
	const uint32_t changes[] = { PUSH_FRAME, PACIASP,    0xd10083ff,
				     0x910003fd, 0xf81f0ffe, 0xf84107e2 };

	for (size_t i = 0; i < COUNT(changes); i++) {
		expect_spot(SNIPPET(ARM64(changes[i], ADRP_X1, RET)), MALLOC, 0, false);
		expect_spot(SNIPPET(ARM64(changes[i], ADRP_X1, RET)), FREE, 4, true);
	}
}

Test(arm64, stays_at_the_entry_if_an_argument_is_lost)
{
	/* add w0, w0, #7; ldp x2, x0, [x3]; ldr x2, [x0, #8]!; mrs x0, tpidr_el0 */
	const uint32_t losses[] = { 0x11001c00, 0xa9400062, 0xf8408c02, 0xd53bd040 };

	for (size_t i = 0; i < COUNT(losses); i++)
		expect_spot(SNIPPET(ARM64(losses[i], ADRP_X1, RET)), FREE, 0, false);
}

Test(arm64, follows_an_argument_into_another_register)
{
	/* mov x2, x0; mov x0, #0 */
	struct seen seen = follow(SNIPPET(ARM64(0xaa0003e2, 0xd2800000, ADRP_X1, RET)), MALLOC);

	cr_expect_eq(seen.entry, 8);
	cr_expect_eq(seen.flow.entry.point.size, 2);
}

Test(arm64, notices_a_signed_return_address)
{
	struct seen seen = follow(SNIPPET(ARM64(PACIASP, AUTIASP, RET)), MALLOC);

	cr_expect(seen.flow.signs_return_address);
	cr_expect_str_eq(seen.returns, "8");
	seen = follow(SNIPPET(ARM64(PACIASP, RETAA)), MALLOC);
	cr_expect(seen.flow.loses_returns && !seen.returns[0], "the kernel refuses retaa");
}

Test(arm64, follows_branches_backwards_and_through_the_linkage_table)
{
	/* b 8; ret; 8: tbz w0, #0, 4; b 16; 16: a PLT entry for the slot at 0x1018; 32: ret */
	struct seen seen = follow(SNIPPET(ARM64(0x14000002, RET, 0x3607ffe0, 0x14000001, 0xb0000010,
						0xf9400e11, 0x91006210, 0xd61f0220, RET),
					  .slot = 0x1018, .slot_leads_to = 32),
				  MALLOC);

	cr_expect_str_eq(seen.returns, "4 32");
	cr_expect(!seen.flow.loses_returns);
}

Test(flow, random_bytes_give_spots_inside_the_code_or_none)
{
	for (uint64_t seed = 1; seed <= 1000; seed++) {
		uint64_t words[16];
		struct snippet snippet = { seed % 2 ? EM_AARCH64 : EM_X86_64, words,
					   sizeof(words) };
		struct seen seen;

		for (size_t i = 0; i < COUNT(words); i++)
			words[i] = hash_word(seed * COUNT(words) + i);
		seen = follow(&snippet, CALLOC);
		if (seen.result == -ENOEXEC)
			continue;
		cr_assert(seen.result == 0 && seen.entry < sizeof(words), "seed %d", (int)seed);
		cr_assert(seen.flow.entry.point.size < REGISTER_COUNT &&
			  seen.flow.entry.point.count < REGISTER_COUNT);
	}
}
