/* Runs code in terms of the registers that it starts with, along two kinds of path: from the start
 * of a function to the address, which shows what has been pushed; or from the address to a return,
 * which shows what will be popped, and needs no symbol. A call that never returns leads into
 * unrelated code, so paths through fewer calls go first, and frames must be aligned at calls. */
#include "unwind/infer.h"

#include "binary/instruction.h"

#define MAX_STEPS 20000 /* for one rule */
#define MAX_PENDING 128
#define MAX_FUNCTION_REACH 8192
#define ENTRY_REACH 96
#define MAX_OFFSET (1LL << 28)

/* `offset` from the first value of the register `base`; or, if `loaded`, what was stored there. */
struct value {
	enum tracked base;
	bool loaded;
	int64_t offset;
};

struct path {
	uint64_t pc;
	unsigned calls;
	struct value registers[TRACKED_COUNT + 1];		    /* the last is always unknown */
	struct value saved_at[TRACKED_COUNT], saved[TRACKED_COUNT]; /* for the caller */
	struct value sp_at_call;				    /* the first */
};

enum confidence { UNFOUNDED, DOUBTFUL, SOUND };

struct inference {
	const struct code *code;
	struct decoder decoder;
	uint64_t goal; /* the lookup address; like every pc here, an offset into the code */
	unsigned steps;
	struct table visited;
	struct path pending[MAX_PENDING];
	size_t pending_count;
	struct unwind_rule rule;
	enum confidence confidence;
};

/* Looks at a path before each instruction. Returns whether it ends there. */
typedef bool judge_t(struct inference *inference, const struct path *path,
		     const struct instruction *instruction);

static const struct value unknown = { UNTRACKED };

static bool is_address(struct value value)
{
	return value.base != UNTRACKED && !value.loaded;
}

static bool is_same(struct value a, struct value b)
{
	return a.base != UNTRACKED && a.base == b.base && a.loaded == b.loaded &&
	       a.offset == b.offset;
}

static struct value first_value(enum tracked which)
{
	return (struct value){ which };
}

static struct value moved(struct value value, int64_t distance)
{
	if (!is_address(value) || distance > MAX_OFFSET || distance < -MAX_OFFSET ||
	    llabs(value.offset + distance) > MAX_OFFSET)
		return unknown;
	value.offset += distance;
	return value;
}

static bool is_saved(const struct path *path, enum tracked which)
{
	struct value slot = path->saved_at[which], sp = path->registers[TRACKED_SP];

	return is_address(slot) &&
	       !(is_address(sp) && sp.base == slot.base && slot.offset < sp.offset);
}

static void apply(struct path *path, const struct effect *effect)
{
	struct value value = moved(path->registers[effect->base], effect->offset);
	struct value *subject = &path->registers[effect->subject];

	if (effect->kind == EFFECT_STORE) {
		/* A tail call saves again what has just been restored. */
		if ((subject->loaded || is_same(*subject, first_value(effect->subject))) &&
		    !is_saved(path, effect->subject)) {
			path->saved_at[effect->subject] = value;
			path->saved[effect->subject] = *subject;
		}
	} else if (effect->kind == EFFECT_SET) {
		*subject = value;
	} else if (is_same(value, path->saved_at[effect->subject])) {
		*subject = path->saved[effect->subject];
	} else {
		*subject = (struct value){ value.base, true, value.offset };
	}
}

static struct path path_from(uint64_t pc)
{
	return (struct path){
		.pc = pc,
		.registers = { { TRACKED_SP }, { TRACKED_FP }, { TRACKED_LR }, unknown },
		.saved_at = { unknown, unknown, unknown },
		.sp_at_call = unknown,
	};
}

static void pass_call(struct path *path)
{
	if (path->calls++ == 0)
		path->sp_at_call = path->registers[TRACKED_SP];
	path->registers[TRACKED_LR] = unknown;
}

static void postpone(struct inference *inference, const struct path *path, uint64_t pc)
{
	if (inference->pending_count == MAX_PENDING || table_find(&inference->visited, pc + 1))
		return;
	inference->pending[inference->pending_count] = *path;
	inference->pending[inference->pending_count++].pc = pc;
}

static struct path take_next(struct inference *inference)
{
	struct path *best = inference->pending;

	for (size_t i = 1; i < inference->pending_count; i++)
		if (inference->pending[i].calls <= best->calls)
			best = &inference->pending[i];
	return TAKE_AND_SET(*best, inference->pending[--inference->pending_count]);
}

static void follow(struct inference *inference, struct path path, judge_t *judge)
{
	struct instruction instruction;

	while (inference->steps++ < MAX_STEPS && !table_find(&inference->visited, path.pc + 1) &&
	       table_insert(&inference->visited, path.pc + 1) &&
	       decoder_read(&inference->decoder, inference->code->bytes, 0, path.pc,
			    &instruction) &&
	       !judge(inference, &path, &instruction)) {
		for (size_t i = 0; i < instruction.effect_count; i++)
			apply(&path, &instruction.effects[i]);
		path.pc += instruction.size;
		switch (instruction.kind) {
		case INSTRUCTION_PLAIN:
		case INSTRUCTION_PADDING:
		case INSTRUCTION_FILLER:
			break;
		case INSTRUCTION_JUMP:
			path.pc = instruction.target;
			break;
		case INSTRUCTION_BRANCH:
			postpone(inference, &path, instruction.target);
			break;
		case INSTRUCTION_CALL:
			pass_call(&path);
			postpone(inference, &path, path.pc);
			return;
		default:
			return;
		}
	}
}

static bool explore(struct inference *inference, struct path start, judge_t *judge)
{
	table_clear(&inference->visited);
	inference->pending[0] = start;
	inference->pending_count = 1;
	while (inference->pending_count > 0 && inference->confidence != SOUND)
		follow(inference, take_next(inference), judge);
	return inference->confidence == SOUND;
}

static void propose(struct inference *inference, struct unwind_rule rule,
		    enum confidence confidence)
{
	if (confidence <= inference->confidence)
		return;
	inference->rule = rule;
	inference->confidence = confidence;
}

static int64_t pushed_by_call(const struct inference *inference)
{
	return inference->code->machine->has_link_register ? 0 : 8;
}

/* Where a register that is about to be returned with was taken from, as a rule states it. */
static bool find_source(const struct path *path, enum tracked which, struct value cfa,
			int32_t *offset)
{
	struct value value = path->registers[which];

	if (is_same(value, first_value(which)))
		return true;
	*offset = (int32_t)(value.offset - cfa.offset);
	return value.loaded && value.base == cfa.base && *offset < 0 &&
	       (value.base == TRACKED_FP || value.offset >= 0);
}

static bool judge_return(struct inference *inference, const struct path *path,
			 const struct instruction *instruction)
{
	struct value cfa = moved(path->registers[TRACKED_SP], pushed_by_call(inference));
	struct unwind_rule rule = { (int32_t)cfa.offset, -(int32_t)pushed_by_call(inference), 0,
				    cfa.base == TRACKED_SP ? UNWIND_FROM_SP : UNWIND_FROM_FP };
	bool called = is_address(path->sp_at_call) && path->sp_at_call.base == cfa.base;
	int64_t size = cfa.offset - (called ? path->sp_at_call.offset : 0);
	bool aligned = size > 0 && size % 16 == 0;

	if (instruction->kind != INSTRUCTION_RETURN && instruction->kind != INSTRUCTION_JUMP_SLOT &&
	    instruction->kind != INSTRUCTION_JUMP_UNKNOWN)
		return false;
	if (!is_address(cfa) || cfa.base == TRACKED_LR || cfa.offset < pushed_by_call(inference) ||
	    !find_source(path, TRACKED_FP, cfa, &rule.fp_offset) ||
	    (rule.return_offset == 0 && !find_source(path, TRACKED_LR, cfa, &rule.return_offset)))
		return true;
	/* Past a call that never returns, the next function comes and goes without a trace. */
	if (called && size <= pushed_by_call(inference) && path->pc != inference->goal + 1)
		return true;
	/* Without a frame taken down before it, an indirect jump is most likely a switch. One
	 * through x86-64's global offset table is a tail call. */
	if (instruction->kind == INSTRUCTION_JUMP_UNKNOWN ||
	    (instruction->kind == INSTRUCTION_JUMP_SLOT && !pushed_by_call(inference)))
		propose(inference, rule, aligned ? SOUND : DOUBTFUL);
	else
		propose(inference, rule, aligned || !called ? SOUND : DOUBTFUL);
	return true;
}

static bool is_at_goal(const struct inference *inference, const struct path *path,
		       const struct instruction *instruction)
{
	return inference->goal - path->pc < instruction->size;
}

/* Where a register's first value still lies on the stack, from the CFA; or 0. */
static int32_t saved_offset(const struct path *path, enum tracked which, int64_t cfa)
{
	struct value slot = path->saved_at[which];

	if (slot.base != TRACKED_SP || !is_saved(path, which) || path->saved[which].loaded)
		return 0;
	return (int32_t)(slot.offset - cfa);
}

static bool rule_since_start(const struct inference *inference, const struct path *path,
			     struct unwind_rule *rule)
{
	int64_t cfa = pushed_by_call(inference);
	bool by_sp = is_address(path->registers[TRACKED_SP]);
	struct value base = path->registers[by_sp ? TRACKED_SP : TRACKED_FP];

	*rule = (struct unwind_rule){ (int32_t)(cfa - base.offset),
				      cfa ? -(int32_t)cfa : saved_offset(path, TRACKED_LR, cfa),
				      saved_offset(path, TRACKED_FP, cfa),
				      by_sp ? UNWIND_FROM_SP : UNWIND_FROM_FP };
	return is_address(base) && base.base == TRACKED_SP && base.offset <= 0 &&
	       (rule->return_offset != 0 || path->calls == 0);
}

/* A function that takes stack as it goes, on any path, is only sure of its frame pointer. */
static void prefer_frame_pointer(const struct path *path, struct unwind_rule *rule, int64_t cfa)
{
	struct value fp = path->registers[TRACKED_FP];

	if (rule->fp_offset == 0 || !is_same(fp, path->saved_at[TRACKED_FP]))
		return;
	rule->kind = UNWIND_FROM_FP;
	rule->cfa_offset = (int32_t)(cfa - fp.offset);
}

static bool judge_from_start(struct inference *inference, const struct path *path,
			     const struct instruction *instruction)
{
	struct unwind_rule rule;

	if (!is_at_goal(inference, path, instruction))
		return false;
	if (rule_since_start(inference, path, &rule)) {
		prefer_frame_pointer(path, &rule, pushed_by_call(inference));
		propose(inference, rule, SOUND);
	}
	return true;
}

/* As judge_from_start(), where the start is a guess. */
static bool judge_from_guess(struct inference *inference, const struct path *path,
			     const struct instruction *instruction)
{
	struct value sp = path->registers[TRACKED_SP];
	int64_t size = pushed_by_call(inference) - sp.offset;
	bool framed = !is_address(sp) || (size > 0 && size % 16 == 0);
	bool calls = instruction->kind == INSTRUCTION_CALL;

	if (is_at_goal(inference, path, instruction) && framed &&
	    (pushed_by_call(inference) || is_address(path->saved_at[TRACKED_LR])))
		return judge_from_start(inference, path, instruction);
	return is_at_goal(inference, path, instruction) || (calls && !framed) ||
	       (is_address(sp) && sp.offset > 0) ||
	       path->pc - (inference->goal - MAX_FUNCTION_REACH) > 2 * MAX_FUNCTION_REACH;
}

static bool judge_from_entry(struct inference *inference, const struct path *path,
			     const struct instruction *instruction)
{
	if (is_at_goal(inference, path, instruction))
		propose(inference, (struct unwind_rule){ .kind = UNWIND_OUTERMOST }, SOUND);
	return path->pc > inference->goal;
}

static bool explore_onwards(struct inference *inference, enum pc_kind kind)
{
	struct path path = path_from(inference->goal);

	if (kind == PC_IN_CALL ||
	    (kind == PC_EITHER &&
	     inference->decoder.set->follows_call(inference->code->bytes, inference->goal + 1))) {
		path.pc++;
		pass_call(&path);
	}
	return explore(inference, path, judge_return);
}

static void search(struct inference *inference, enum pc_kind kind)
{
	const struct code *code = inference->code;
	uint64_t goal = inference->goal, entry = code->entry - code->start;

	if (code->function && code->function != code->entry &&
	    explore(inference, path_from(code->function - code->start), judge_from_start))
		return;
	inference->steps = 0;
	if (explore_onwards(inference, kind))
		return;
	inference->steps = 0;
	if (code->entry && goal - entry < ENTRY_REACH &&
	    explore(inference, path_from(entry), judge_from_entry))
		return;
	for (uint64_t back = 1; back <= MIN(goal, MAX_FUNCTION_REACH); back++)
		if ((back == goal ||
		     inference->decoder.set->follows_end(code->bytes, goal - back)) &&
		    explore(inference, path_from(goal - back), judge_from_guess))
			return;
}

int infer_rule(const struct code *code, uint64_t address, enum pc_kind kind,
	       struct unwind_rule *rule)
{
	AUTO(free) struct inference *inference = calloc(1, sizeof(*inference));

	if (!inference || decoder_open(&inference->decoder, code->machine->elf_machine) < 0)
		return -ENOMEM;
	inference->code = code;
	inference->goal = address - code->start;
	table_init(&inference->visited, 0, MAX_STEPS);
	if (inference->goal < code->bytes.size)
		search(inference, kind);
	table_clear(&inference->visited);
	decoder_close(&inference->decoder);
	if (inference->confidence == UNFOUNDED)
		return -ENOENT;
	*rule = inference->rule;
	return 0;
}

bool infer_follows_call(const struct code *code, uint64_t address)
{
	return instruction_set_of(code->machine->elf_machine)
		->follows_call(code->bytes, address - code->start);
}

struct code code_around(const struct object *object, uint64_t address)
{
	struct code code = { machine_of(object->header.e_machine),
			     .entry = object->header.e_entry };

	for (size_t i = 0; i < object->segment_count; i++) {
		const Elf64_Phdr *segment = &object->segments[i];

		if (address - segment->p_vaddr < segment->p_filesz) {
			code.start = segment->p_vaddr;
			code.bytes = object_bytes_at(object, code.start);
		}
	}
	return code;
}
