/* A function of any bytes, for either architecture, has all of its probes inside it. */
#include "tracer/uprobe/flow.h"

#define BASE 0x10000

static struct span input_bytes(void *input, uint64_t address)
{
	return span_from(*(const struct span *)input, address - BASE);
}

static bool starts_function(void *context, uint64_t address)
{
	(void)context;
	return address % 64 == 0;
}

static uint64_t resolve(void *context, uint64_t address, bool is_slot)
{
	(void)context;
	return is_slot && address % 2 ? CODE_RETURNS_ARGUMENT : address;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct point point = { POINT_RESIZE, 2, 1, 0 };
	struct decoder decoder;
	struct code code = { &decoder, &(struct span){ data, size }, input_bytes, starts_function,
			     resolve };
	struct flow flow;

	if (decoder_open(&decoder, size % 2 ? EM_X86_64 : EM_AARCH64) < 0)
		abort();
	if (flow_follow(&code, BASE, point, &flow) == 0 && flow.entry.address - BASE >= size)
		abort();
	for (size_t i = 0; i < flow.return_count; i++)
		if (flow.returns[i].address - BASE >= size)
			abort();
	flow_forwards_to(&code, BASE, point);
	flow_clear(&flow);
	decoder_close(&decoder);
	return 0;
}
