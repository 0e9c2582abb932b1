#include "binary/code.h"
#include "lang/language.h"

#include <string.h>

#define LARGEST_FUNCTION MIB
#define LEAST_JUMPS                                                                                \
	8 /* a tail call makes one or two, and bytes that only look like a jump, one               \
	   */

/* The sorted table of .eh_frame_hdr: where each function starts, from the section's address. */
struct starts {
	const uint8_t *entries;
	uint64_t base;
	uint32_t count;
};

static int32_t signed_at(const uint8_t *bytes)
{
	int32_t value;

	memcpy(&value, bytes, sizeof(value));
	return value;
}

static int starts_open(struct module *module, struct starts *starts)
{
	static const uint8_t usual_encodings[] = { 1, 0x1b, 0x03, 0x3b };
	size_t size;
	const uint8_t *bytes = module_section(module, ".eh_frame_hdr", &starts->base, &size);

	if (!bytes || size < 12 || memcmp(bytes, usual_encodings, 4) != 0)
		return -ENOENT;
	starts->count = MIN((uint32_t)signed_at(bytes + 8), (size - 12) / 8);
	starts->entries = bytes + 12;
	return 0;
}

static uint64_t start_of(const struct starts *starts, size_t index)
{
	return starts->base + signed_at(starts->entries + 8 * index);
}

/* How many functions start at or before the address. */
static size_t starts_until(const struct starts *starts, uint64_t address)
{
	size_t low = 0, high = starts->count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (start_of(starts, middle) <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* How far the long jump that would start at these six bytes goes; 0 if none would. */
static int64_t jump_distance(const uint8_t *code, uint64_t address)
{
#ifdef __aarch64__
	uint32_t word = (uint32_t)signed_at(code);

	return address % 4 == 0 && word >> 26 == 5 ? (int32_t)(word << 6) / 16 : 0;
#else
	(void)address;
	if (code[0] == 0xe9)
		return 5LL + signed_at(code + 1);
	return code[0] == 0x0f && code[1] >> 4 == 8 ? 6LL + signed_at(code + 2) : 0;
#endif
}

int machine_find_cold_part(struct module *module, const struct module_symbol *function,
			   struct module_symbol *cold)
{
	size_t size, best = 0;
	const uint8_t *code = module_bytes(module, function->address, &size);
	unsigned most = LEAST_JUMPS - 1;
	struct starts starts;
	struct table votes;

	if (!code || starts_open(module, &starts) < 0)
		return -ENOENT;
	size = MIN(size, MIN(function->size, LARGEST_FUNCTION));
	table_init(&votes, sizeof(unsigned), 4096);
	for (size_t i = 0; i + 6 <= size; i++) {
		uint64_t target = function->address + i;
		size_t rank;
		unsigned *count;

		target += jump_distance(code + i, target);
		if (target - function->address < function->size)
			continue;
		rank = starts_until(&starts, target);
		if (rank == 0 || rank == starts.count || start_of(&starts, rank - 1) == target)
			continue;
		count = table_insert(&votes, rank);
		if (count && ++*count > most) {
			most = *count;
			best = rank;
		}
	}
	table_clear(&votes);
	if (best == 0)
		return -ENOENT;
	*cold = *function;
	cold->address = start_of(&starts, best - 1);
	cold->size = start_of(&starts, best) - cold->address;
	return 0;
}
