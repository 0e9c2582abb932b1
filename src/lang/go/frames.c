/* The layouts are those of stackmap and stackObjectRecord in Go's runtime package. */
#include "lang/go/frames.h"

#include <dwarf.h>

#define MOST_FRAMES (1 << 17)
#define MOST_NAMES (1 << 16)
#define MOST_SLOTS 16384
#define MOST_ENTRIES 16384 /* of one function's DWARF */
#define MOST_NESTING 32
#define STACK_MAP_INDEX 1

enum { DATA_ARGUMENTS, DATA_LOCALS, DATA_OBJECTS };

/* How sure it is that a slot is a variable's. Go's lists of locations have gaps, so a place where
 * the variable is at another time is better than none. */
enum match { MATCH_NONE, MATCH_INLINED, MATCH_ELSEWHERE, MATCH_HERE };

struct planning {
	struct go_frames *frames;
	struct go_frame *frame;
	uint64_t address; /* of the call, in the module's terms */
	struct heap_name title;
	uint8_t matches[MOST_SLOTS];
	size_t entries;
};

void go_frames_init(struct go_frames *frames, struct go_program *program)
{
	*frames = (struct go_frames){ program };
	table_init(&frames->known, sizeof(struct go_frame *), MOST_FRAMES);
	table_init(&frames->numbers, sizeof(uint32_t), MOST_NAMES);
}

void go_frames_clear(struct go_frames *frames)
{
	size_t cursor = 0;

	for (struct go_frame **frame; (frame = table_next(&frames->known, &cursor, NULL));) {
		if (*frame)
			free((*frame)->slots);
		free(*frame);
	}
	table_clear(&frames->known);
	table_clear(&frames->numbers);
	free(TAKE(frames->names));
	frames->name_count = 0;
}

static uint32_t number_name(struct go_frames *frames, const struct heap_name *name)
{
	uint32_t *number =
		table_insert(&frames->numbers, hash_bytes(0, name->text, strlen(name->text)) | 1);
	struct heap_name *added;

	if (number && !*number && (added = ARRAY_APPEND(frames->names, frames->name_count))) {
		*added = *name;
		*number = (uint32_t)frames->name_count;
	}
	return number ? *number : 0;
}

static void add_slot(struct go_frame *frame, int64_t offset, uint32_t size)
{
	struct go_slot *slot = frame->slot_count < MOST_SLOTS
				       ? ARRAY_APPEND(frame->slots, frame->slot_count)
				       : NULL;

	if (slot)
		*slot = (struct go_slot){ (int32_t)offset, size, GO_UNTYPED, { GO_UNTYPED } };
}

/* Locals end at `base`, and arguments start there. */
static void add_live(struct go_frame *frame, struct span maps, int32_t index, int64_t base)
{
	uint64_t bits = span_number(maps, 4, 4), size = (bits + 7) / 8;
	struct span map = span_part(maps, 8 + (uint64_t)index * size, size);

	if ((uint64_t)index >= span_number(maps, 0, 4) || (base < 0 && bits > frame->size / 8))
		return;
	for (uint64_t i = 0; i < MIN(bits, MIB); i++)
		if (span_number(map, i / 8, 1) >> i % 8 & 1)
			add_slot(frame, base + 8 * (int64_t)(base < 0 ? i - bits : i), 0);
}

static void add_slots(struct planning *planning, const struct go_function *function, bool all)
{
	const struct go_program *program = planning->frames->program;
	const struct go_table *table = program->table;
	int32_t index =
		MAX(0, go_function_value(table, function, STACK_MAP_INDEX, planning->address));
	struct span objects = go_function_data(table, function, DATA_OBJECTS);
	int64_t locals = program->is_arm64 ? -8 : -16, arguments = program->is_arm64 ? 8 : 0;
	struct go_frame *frame = planning->frame;

	add_live(frame, go_function_data(table, function, DATA_ARGUMENTS), index, arguments);
	if (all || table->function_data.size == 0) {
		for (int64_t at = locals - 8; at >= -(int64_t)MIN(frame->size, 8 * MOST_SLOTS);
		     at -= 8)
			add_slot(frame, at, 0);
		return;
	}
	add_live(frame, go_function_data(table, function, DATA_LOCALS), index, locals);
	for (uint64_t i = 0; i < MIN(span_number(objects, 0, 8), MOST_SLOTS); i++) {
		int32_t offset = (int32_t)span_number(objects, 8 + 16 * i, 4);

		add_slot(frame, offset + (offset < 0 ? locals : arguments),
			 (uint32_t)span_number(objects, 12 + 16 * i, 4));
	}
}

/* Part of a variable, from `within` it, lies at `offset` in the frame. */
struct piece {
	const char *name;
	uint32_t type;
	int64_t offset;
	uint64_t within, size;
	enum match match;
};

static void match_piece(struct planning *planning, const struct piece *piece)
{
	struct go_types *types = &planning->frames->program->types;

	for (size_t i = 0; i < planning->frame->slot_count; i++) {
		struct go_slot *slot = &planning->frame->slots[i];
		uint64_t distance = (uint64_t)(slot->offset - piece->offset);
		struct heap_name name;

		if (distance >= piece->size || planning->matches[i] >= piece->match)
			continue;
		planning->matches[i] = piece->match;
		slot->word = go_type_word(types, piece->type, piece->within + distance);
		if (piece->within + distance == 0)
			slot->type = piece->type;
		if (piece->match == MATCH_INLINED || strchr(".~", piece->name[0]))
			continue;
		name = planning->title;
		go_name_append(&name, ": ");
		go_name_append(&name, piece->name + (piece->name[0] == '&'));
		if (slot->size == 0)
			go_type_path(types, piece->type, slot->word.slot, &name);
		slot->name = number_name(planning->frames, &name);
	}
}

static void match_location(struct planning *planning, struct piece piece, const Dwarf_Op *steps,
			   size_t count)
{
	for (size_t i = 0; i < count; i++) {
		bool is_piece = i + 1 < count && steps[i + 1].atom == DW_OP_piece;

		if (steps[i].atom == DW_OP_piece)
			piece.within += steps[i].number;
		if (steps[i].atom != DW_OP_fbreg && steps[i].atom != DW_OP_call_frame_cfa)
			continue;
		piece.offset = steps[i].atom == DW_OP_fbreg ? (int32_t)steps[i].number : 0;
		piece.size = is_piece ? steps[i + 1].number
				      : planning->frames->program->types.items[piece.type].size;
		match_piece(planning, &piece);
	}
}

static void match_variable(struct planning *planning, Dwarf_Die *entry, bool is_inlined)
{
	struct piece piece = { dwarf_diename(entry) ?: "" };
	Dwarf_Addr base, start, end;
	Dwarf_Attribute location;
	Dwarf_Op *steps;
	size_t count;

	if (!dwarf_attr(entry, DW_AT_location, &location))
		return;
	piece.type =
		go_type_of(&planning->frames->program->types, go_entry_link(entry, DW_AT_type));
	for (ptrdiff_t at = 0;
	     planning->entries++ < MOST_ENTRIES &&
	     (at = dwarf_getlocations(&location, at, &base, &start, &end, &steps, &count)) > 0;) {
		piece.match = is_inlined ? MATCH_INLINED
			      : start <= planning->address && planning->address < end
				      ? MATCH_HERE
				      : MATCH_ELSEWHERE;
		match_location(planning, piece, steps, count);
	}
}

// NOLINTNEXTLINE(misc-no-recursion)
static void match_scope(struct planning *planning, Dwarf_Die *scope, int depth, bool is_inlined)
{
	Dwarf_Die entry;

	for (int end = dwarf_child(scope, &entry); !end && planning->entries++ < MOST_ENTRIES;
	     end = dwarf_siblingof(&entry, &entry)) {
		int tag = dwarf_tag(&entry);

		if (tag == DW_TAG_variable || tag == DW_TAG_formal_parameter)
			match_variable(planning, &entry, is_inlined);
		else if (depth < MOST_NESTING && dwarf_haspc(&entry, planning->address) > 0)
			match_scope(planning, &entry, depth + 1,
				    is_inlined || tag == DW_TAG_inlined_subroutine);
	}
}

static void name_frame(struct planning *planning, const struct go_function *function)
{
	const struct go_program *program = planning->frames->program;
	struct go_frame *frame = planning->frame;
	const struct place *place;
	struct places places;
	const char *name;

	go_places(program->table, function, planning->address, &places);
	place = &places.items[places.count - 1];
	/* The compiler wraps the call in a go statement, and may then inline it. */
	if (places.count > 1 && strstr(function->symbol.name, ".gowrap") && place[-1].function)
		place--;
	name = place->function;
	go_name_append(&planning->title, "goroutine ");
	go_name_append(&planning->title, name);
	snprintf(planning->title.place, sizeof(planning->title.place), "%s",
		 basename(place->file ?: ""));
	frame->name = number_name(planning->frames, &planning->title);
	frame->is_last = strcmp(name, "runtime.goexit") == 0;
	frame->is_interrupted = strcmp(name, "runtime.asyncPreempt") == 0;
	if (go_build_declares(&program->build, name))
		frame->origin = GO_OF_APPLICATION;
	else if (!text_starts_with(name, "runtime.") && !text_starts_with(name, "internal/") &&
		 !text_starts_with(name, "sync."))
		frame->origin = GO_OF_LIBRARY;
}

static struct go_frame *plan(struct go_frames *frames, uint64_t address, bool is_interrupted)
{
	struct go_program *program = frames->program;
	struct planning planning = { frames };
	struct go_function function;
	Dwarf_Die entry;

	if (go_function_at(program->table, address, &function) < 0)
		return NULL;
	/* A goroutine that has not begun is at the very start of its function. */
	planning.address = address - (!is_interrupted && address != function.symbol.address);
	planning.frame = calloc(1, sizeof(*planning.frame));
	if (!planning.frame)
		return NULL;
	planning.frame->size = (uint64_t)go_frame_size(program->table, &function, address) +
			       8 * !program->is_arm64;
	name_frame(&planning, &function);
	add_slots(&planning, &function, is_interrupted);
	if (planning.frame->slot_count > 0 &&
	    go_index_function(&program->types.index, function.symbol.address, &entry))
		match_scope(&planning, &entry, 0, false);
	return planning.frame;
}

const struct go_frame *go_frame_at(struct go_frames *frames, uint64_t pc, bool is_interrupted)
{
	const struct go_program *program = frames->program;
	struct go_frame **known;

	if (pc - program->code.start >= program->code.size)
		return NULL;
	known = table_insert(&frames->known, 2 * pc + is_interrupted);
	if (known && !*known)
		*known = plan(frames, pc - program->bias, is_interrupted);
	return known ? *known : NULL;
}
