#include "unwind/machine.h"

#include "binary/instruction.h"

/* Slots in the kernel's struct rt_sigframe. */
#define X86(index) (40 + 8 * (index))
#define ARM(index) (312 + 8 * (index))
#define ARM4(first) ARM(first), ARM((first) + 1), ARM((first) + 2), ARM((first) + 3)

static const struct machine x86_64 = {
	.elf_machine = EM_X86_64,
	.sp = 7,
	.fp = 6,
	.lr = 16,
	.address_mask = UINT64_MAX,
	.signal_pc = X86(16),
	.signal_slots = { X86(13), X86(12), X86(14), X86(11), X86(9), X86(8), X86(10), X86(15),
			  X86(0), X86(1), X86(2), X86(3), X86(4), X86(5), X86(6), X86(7) },
	.landmarks = {
		/* mov $SYS_rt_sigreturn, %rax or %eax; syscall */
		{ UNWIND_SIGNAL, 0, 9, { 0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05 } },
		{ UNWIND_SIGNAL, 0, 7, { 0xb8, 0x0f, 0, 0, 0, 0x0f, 0x05 } },
		/* musl's clone: xor %ebp, %ebp; pop %rdi; call *%r9 */
		{ UNWIND_OUTERMOST, 6, 6, { 0x31, 0xed, 0x5f, 0x41, 0xff, 0xd1 } },
	},
};

static const struct machine arm64 = {
	.elf_machine = EM_AARCH64,
	.sp = 31,
	.fp = 29,
	.lr = 30,
	.has_link_register = true,
	.address_mask = (1ULL << 48) - 1,
	.signal_pc = ARM(32),
	.signal_slots = { ARM4(0), ARM4(4), ARM4(8), ARM4(12), ARM4(16), ARM4(20), ARM4(24),
			  ARM4(28) },
	.landmarks = {
		/* mov x8, #SYS_rt_sigreturn; svc #0 */
		{ UNWIND_SIGNAL, 0, 8, { 0x68, 0x11, 0x80, 0xd2, 0x01, 0, 0, 0xd4 } },
		/* musl's clone: blr x1; mov x8, #SYS_exit; svc #0 */
		{ UNWIND_OUTERMOST, 4, 12,
		  { 0x20, 0, 0x3f, 0xd6, 0xa8, 0x0b, 0x80, 0xd2, 0x01, 0, 0, 0xd4 } },
	},
};

const struct machine *machine_of(uint16_t elf_machine)
{
	if (elf_machine == x86_64.elf_machine)
		return &x86_64;
	return elf_machine == arm64.elf_machine ? &arm64 : NULL;
}

const struct machine *machine_native(void)
{
	return machine_of(NATIVE_MACHINE);
}
