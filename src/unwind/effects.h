/* What one instruction does to the flow of control and to the registers that unwinding needs. */
#pragma once

#include "binary/view.h"

enum tracked { TRACKED_SP, TRACKED_FP, TRACKED_LR, TRACKED_COUNT, UNTRACKED = TRACKED_COUNT };

enum flow {
	FLOW_NEXT,
	FLOW_CALL,
	FLOW_JUMP,
	FLOW_BRANCH,
	FLOW_RETURN,
	FLOW_INDIRECT, /* a switch, or a tail call */
	FLOW_STOP,
};

struct effect {
	enum { EFFECT_SET, EFFECT_LOAD, EFFECT_STORE } kind;
	enum tracked subject, base; /* subject = base + offset, or to or from that address */
	int64_t offset;
};

struct effects {
	size_t size;
	enum flow flow;
	uint64_t target;
	struct effect items[4]; /* in order */
	size_t count;
};

static inline void effects_add(struct effects *effects, struct effect effect)
{
	if (effect.subject != UNTRACKED && effects->count < COUNT(effects->items))
		effects->items[effects->count++] = effect;
}

/* Addresses, targets included, are offsets into `code`. A decoder with no state has no `open`. */
struct decoder {
	int (*open)(void **state);
	void (*close)(void *state);
	bool (*decode)(void *state, struct span code, uint64_t offset, struct effects *effects);
	bool (*follows_call)(struct span code, uint64_t offset);
	/* Whether what comes before `offset` could be the end of a function. */
	bool (*follows_end)(struct span code, uint64_t offset);
};

const struct decoder *decoder_x86_64(void);
const struct decoder *decoder_arm64(void);
