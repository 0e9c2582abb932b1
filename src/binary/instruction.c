#include "binary/instruction.h"

const struct instruction_set *instruction_set_of(unsigned elf_machine)
{
	if (elf_machine == EM_X86_64)
		return &x86_64_instructions;
	return elf_machine == EM_AARCH64 ? &arm64_instructions : NULL;
}

int decoder_open(struct decoder *decoder, unsigned elf_machine)
{
	const struct instruction_set *set = instruction_set_of(elf_machine);

	*decoder = (struct decoder){ set };
	if (!set || cs_open(set->architecture, set->mode, &decoder->handle) != CS_ERR_OK)
		return -ENOTSUP;
	cs_option(decoder->handle, CS_OPT_DETAIL, CS_OPT_ON);
	decoder->decoded = cs_malloc(decoder->handle);
	if (!decoder->decoded) {
		cs_close(&decoder->handle);
		return -ENOMEM;
	}
	return 0;
}

void decoder_close(struct decoder *decoder)
{
	if (!decoder->decoded)
		return;
	cs_free(TAKE(decoder->decoded), 1);
	cs_close(&decoder->handle);
}

bool decoder_read(struct decoder *decoder, struct span code, uint64_t start, uint64_t address,
		  struct instruction *instruction)
{
	*instruction = (struct instruction){ .address = address, .writes = REGISTER_ALL };
	return address - start < code.size &&
	       decoder->set->read(decoder, code, address - start, instruction);
}
