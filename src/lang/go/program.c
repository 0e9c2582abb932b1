#include "lang/go/program.h"

#define TYPE_KIND_AT 23 /* in the runtime's description of a type */
#define TYPE_ELEMENT_AT 48
#define KIND_MASK 31
#define KIND_POINTER 22
#define LARGEST_LEAF 256
#define TINY_BLOCK 16 /* which small values without pointers share */

/* DWARF has the address in older versions, and its distance from the first type in newer ones. */
uint32_t go_runtime_type(struct go_program *program, uint64_t address)
{
	const struct table *known = &program->types.index.runtime_types;
	const Dwarf_Off *entry;

	if (address <= program->first_type)
		return GO_UNTYPED;
	entry = table_find(known, address - program->first_type)
			?: table_find(known, address - program->bias);
	return entry ? go_type_of(&program->types, *entry) : GO_UNTYPED;
}

/* DWARF often lacks the type of a pointer that only interfaces hold. */
static uint32_t pointee_of(struct go_program *program, uint64_t type)
{
	struct pages *pages = program->spans.pages;

	if ((pages_read_number(pages, type + TYPE_KIND_AT, 1) & KIND_MASK) != KIND_POINTER)
		return GO_UNTYPED;
	return go_runtime_type(program, pages_read_word(pages, type + TYPE_ELEMENT_AT));
}

static uint32_t boxed_target(struct go_program *program, uint64_t address)
{
	uint32_t type = go_runtime_type(program, address);
	struct go_word word = go_type_word(&program->types, type, 0);

	if (type == GO_UNTYPED)
		return pointee_of(program, address);
	return program->types.items[type].size == 8 && word.form == GO_POINTER ? word.target : type;
}

/* The first word is a type, or a table of methods whose second word is. A value that is only a
 * pointer is kept in the interface itself. */
static uint32_t dynamic_target(struct go_program *program, uint64_t first)
{
	uint32_t *known, type;
	uint64_t second;

	if (!program->first_type || first < program->code.start || first % 8 != 0)
		return GO_UNTYPED;
	known = table_find(&program->dynamic_types, first);
	if (known)
		return *known;
	second = pages_read_word(program->spans.pages, first + 8);
	type = boxed_target(program, second > program->first_type ? second : first);
	known = table_insert(&program->dynamic_types, first);
	if (known)
		*known = type;
	return type;
}

uint32_t go_target(struct go_program *program, struct go_word word, const struct go_value *value)
{
	if (word.form == GO_RAW_POINTER)
		return GO_UNTYPED;
	if (word.form == GO_POINTER)
		return word.target;
	if (word.form == GO_DIRECTORY)
		return value->after ? word.target : go_type_group(&program->types, word.target);
	if (word.form == GO_ANY || word.form == GO_INTERFACE)
		return dynamic_target(program, value->before);
	/* Where nothing else has a type, an interface still shows by its first word. */
	if (program->first_type && value->before - program->first_type < GIB &&
	    !go_may_point(program, value->before))
		return dynamic_target(program, value->before);
	return GO_UNTYPED;
}

bool go_size_fits(uint64_t size, uint64_t room)
{
	return size <= room && room - size < (room <= 32 ? 8 : room <= 256 ? 16 : room / 5 + 8);
}

/* `offset` is the pointer's, within the object's contents. */
static void settle_type(struct go_program *program, const struct go_span *span, uint64_t offset,
			struct go_reference *reference)
{
	const struct go_type *type = &program->types.items[reference->type];
	const struct go_type *element = &program->types.items[type->element];

	if (type->form == GO_MANY) {
		reference->is_suspect = span->has_pointers &&
					(reference->type == GO_TEXT || element->form == GO_SCALAR);
		if (reference->is_suspect)
			reference->type = GO_UNTYPED;
		else if (offset == 0 || !span->has_pointers)
			reference->is_vague = offset != 0 && span->object_size > TINY_BLOCK;
		else if (offset % element->size != 0)
			reference->type = go_type_part(&program->types, type->element, offset);
		return;
	}
	reference->is_suspect = span->has_pointers && type->size + offset > span->object_size;
	/* A channel's buffer follows it if there are no pointers in it. */
	if ((offset == 0 && (type->carried || reference->type == GO_POOLED ||
			     go_size_fits(type->size, span->object_size - span->header))) ||
	    (!span->has_pointers && span->object_size == TINY_BLOCK))
		reference->is_vague = false;
	else
		reference->type = span->has_pointers
					  ? go_type_part(&program->types, reference->type, offset)
					  : GO_UNTYPED;
}

bool go_refer(struct go_program *program, uint64_t address, uint32_t target,
	      struct go_reference *reference)
{
	const struct go_span *span = go_span_following(&program->spans, address);

	if (!span) {
		const struct go_type *type = &program->types.items[target];

		*reference = (struct go_reference){ address, type->form == GO_MANY ? type->element
										   : target };
		return go_globals_at(program, address) &&
		       program->types.items[reference->type].size >= 8;
	}
	*reference = (struct go_reference){ go_span_object(span, address), target, true };
	if ((span->object_size == program->goroutine_size ||
	     span->object_size == program->processor_size) &&
	    table_find(&program->set_apart, reference->object))
		return false;
	if (target != GO_UNTYPED)
		settle_type(program, span, address - reference->object - span->header, reference);
	if (reference->type == GO_TEXT && span->object_size <= LARGEST_LEAF && !span->has_specials)
		reference->leaf_bytes = span->object_size;
	return true;
}
