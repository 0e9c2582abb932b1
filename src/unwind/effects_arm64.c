/* Instructions have one size and few of them matter, so they are matched by their bits. That also
 * steps over the atomics and authenticated returns that Capstone 4 cannot decode. */
#include "unwind/effects.h"

#define NOP 0xd503201f
#define CONSTANT_REACH 8

static uint32_t bits(uint32_t word, unsigned lowest, unsigned count)
{
	return word >> lowest & ((1U << count) - 1);
}

static int64_t signed_bits(uint32_t word, unsigned lowest, unsigned count)
{
	int64_t sign = 1LL << (count - 1);

	return (bits(word, lowest, count) ^ sign) - sign;
}

/* Number 31 is the stack pointer as a base, and zero as data. */
static enum tracked data_register(uint32_t word, unsigned lowest)
{
	uint32_t number = bits(word, lowest, 5);

	if (number == 29)
		return TRACKED_FP;
	return number == 30 ? TRACKED_LR : UNTRACKED;
}

static enum tracked base_register(uint32_t word, unsigned lowest)
{
	return bits(word, lowest, 5) == 31 ? TRACKED_SP : data_register(word, lowest);
}

static enum flow find_flow(uint32_t word, int64_t *distance)
{
	static const struct {
		uint32_t mask, value;
		enum flow flow;
		uint8_t lowest, count; /* of the bits that hold the distance */
	} forms[] = {
		{ 0xfc000000, 0x14000000, FLOW_JUMP, 0, 26 },	/* b */
		{ 0xfc000000, 0x94000000, FLOW_CALL, 0, 26 },	/* bl */
		{ 0xff000000, 0x54000000, FLOW_BRANCH, 5, 19 }, /* b.cond */
		{ 0x7e000000, 0x34000000, FLOW_BRANCH, 5, 19 }, /* cbz, cbnz */
		{ 0x7e000000, 0x36000000, FLOW_BRANCH, 5, 14 }, /* tbz, tbnz */
		{ 0xfefff000, 0xd63f0000, FLOW_CALL },		/* blr */
		{ 0xfefff000, 0xd61f0000, FLOW_INDIRECT },	/* br */
		{ 0xfffff000, 0xd65f0000, FLOW_RETURN },	/* ret, retaa, retab */
		{ 0xffe0001f, 0xd4200000, FLOW_STOP },		/* brk */
		{ 0xffff0000, 0x00000000, FLOW_STOP },		/* udf */
	};

	for (size_t i = 0; i < COUNT(forms); i++) {
		if ((word & forms[i].mask) != forms[i].value)
			continue;
		if (forms[i].count > 0)
			*distance = 4 * signed_bits(word, forms[i].lowest, forms[i].count);
		return forms[i].flow;
	}
	return FLOW_NEXT;
}

enum indexing { POST_INDEX = 1, NO_INDEX, PRE_INDEX };

static void add_transfer(struct effects *effects, uint32_t word, enum indexing indexing,
			 int64_t offset, bool pair)
{
	enum tracked base = base_register(word, 5);
	struct effect transfer = { bits(word, 22, 1) ? EFFECT_LOAD : EFFECT_STORE,
				   data_register(word, 0), base,
				   indexing == POST_INDEX ? 0 : offset };
	bool vector = bits(word, 26, 1);

	if (!vector)
		effects_add(effects, transfer);
	transfer.subject = data_register(word, 10);
	transfer.offset += 8;
	if (!vector && pair)
		effects_add(effects, transfer);
	if (indexing == POST_INDEX || indexing == PRE_INDEX)
		effects_add(effects, (struct effect){ EFFECT_SET, base, base, offset });
}

/* A frame too large for an immediate has its size put in a register just before. */
static struct effect adjust_by_register(uint32_t word, struct span code, uint64_t offset)
{
	struct effect effect = { EFFECT_SET, base_register(word, 0), UNTRACKED };

	for (uint64_t back = 1; back <= CONSTANT_REACH; back++) {
		uint32_t earlier = span_number(code, offset - 4 * back, 4);

		if (bits(earlier, 0, 5) != bits(word, 16, 5))
			continue;
		if ((earlier & 0xffe00000) == 0xd2800000) { /* movz */
			effect.base = base_register(word, 5);
			effect.offset =
				(bits(word, 30, 1) ? -1 : 1) * (int64_t)bits(earlier, 5, 16);
		}
		break;
	}
	return effect;
}

static void find_effects(uint32_t word, struct span code, uint64_t offset, struct effects *effects)
{
	if ((word & 0xbf800000) == 0x91000000) { /* add or sub, immediate */
		int64_t amount = (int64_t)bits(word, 10, 12) << 12 * bits(word, 22, 1);

		effects_add(effects, (struct effect){ EFFECT_SET, base_register(word, 0),
						      base_register(word, 5),
						      bits(word, 30, 1) ? -amount : amount });
	} else if ((word & 0xbfe00000) == 0x8b200000) { /* add or sub, extended register */
		effects_add(effects, adjust_by_register(word, code, offset));
	} else if ((word & 0xff800000) == 0x92000000) { /* and, which can align sp */
		effects_add(effects,
			    (struct effect){ EFFECT_SET, base_register(word, 0), UNTRACKED });
	} else if ((word & 0xfa000000) == 0xa8000000 || (word & 0xfe000000) == 0x6c000000) {
		int64_t scale = bits(word, 26, 1) && bits(word, 31, 1) ? 16 : 8; /* ldp, stp */

		add_transfer(effects, word, bits(word, 23, 2), scale * signed_bits(word, 15, 7),
			     true);
	} else if ((word & 0xfba00000) == 0xf8000000 || (word & 0xffa00000) == 0x3c800000) {
		add_transfer(effects, word, bits(word, 10, 2), signed_bits(word, 12, 9), false);
	} else if ((word & 0xff800000) == 0xf9000000) { /* ldr or str, scaled offset */
		add_transfer(effects, word, NO_INDEX, 8 * (int64_t)bits(word, 10, 12), false);
	}
}

static bool decode(void *state, struct span code, uint64_t offset, struct effects *effects)
{
	uint32_t word = span_number(code, offset, 4);
	int64_t distance = 0;

	(void)state;
	*effects = (struct effects){ 4, find_flow(word, &distance) };
	effects->target = offset + (uint64_t)distance;
	find_effects(word, code, offset, effects);
	return offset % 4 == 0;
}

static bool follows_call(struct span code, uint64_t offset)
{
	int64_t distance;

	return offset % 4 == 0 &&
	       find_flow(span_number(code, offset - 4, 4), &distance) == FLOW_CALL;
}

static bool follows_end(struct span code, uint64_t offset)
{
	uint32_t word = span_number(code, offset - 4, 4);
	int64_t distance;
	enum flow flow = find_flow(word, &distance);

	return offset % 4 == 0 && (word == NOP || (flow != FLOW_NEXT && flow != FLOW_BRANCH));
}

const struct decoder *decoder_arm64(void)
{
	static const struct decoder decoder = { NULL, NULL, decode, follows_call, follows_end };

	return &decoder;
}
