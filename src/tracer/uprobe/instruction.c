#include "tracer/uprobe/instruction.h"

static const struct {
	cs_arch architecture;
	cs_mode mode;
	bool (*read)(struct decoder *decoder, const uint8_t *bytes, size_t size,
		     struct instruction *instruction);
} architectures[] = {
	[ARCHITECTURE_X86_64] = { CS_ARCH_X86, CS_MODE_64, instruction_read_x86 },
	[ARCHITECTURE_ARM64] = { CS_ARCH_ARM64, CS_MODE_LITTLE_ENDIAN, instruction_read_arm64 },
};

int decoder_open(struct decoder *decoder, enum architecture architecture)
{
	*decoder = (struct decoder){ .architecture = architecture };
	if (cs_open(architectures[architecture].architecture, architectures[architecture].mode,
		    &decoder->handle) != CS_ERR_OK)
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

bool decoder_read(struct decoder *decoder, const uint8_t *bytes, size_t size, uint64_t address,
		  struct instruction *instruction)
{
	*instruction = (struct instruction){ .address = address, .writes = REGISTER_ALL };
	return bytes &&
	       architectures[decoder->architecture].read(decoder, bytes, size, instruction);
}
