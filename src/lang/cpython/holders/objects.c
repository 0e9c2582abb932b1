#include "lang/cpython/holders/objects.h"

#include <string.h>

#define LONGEST (1ULL << 40)
#define MOST_ATTRIBUTES 256
#define MOST_SET_SLOTS (1 << 18)
#define LARGEST_OPAQUE 512
#define COLLECTOR_HEADER 16

#define LIST_ITEMS 24
#define DICT_KEYS 32
#define DICT_VALUES 40
#define SET_USED 24
#define SET_MASK 32
#define SET_TABLE 40
#define SET_INLINE_SLOTS 8
#define DEQUE_RIGHT_BLOCK 32
#define DEQUE_RIGHT_INDEX 48
#define DEQUE_MAXIMUM 64
#define DEQUE_BLOCK_ITEMS 64
#define CELL_CONTENTS 16
#define GENERATOR_FRAME 16
#define TYPE_DICT 264

#define FLAG_INLINE_VALUES (1 << 2)
#define FLAG_MANAGED_DICT (1 << 4)
#define MANAGED_DICT 24	  /* before the object */
#define MANAGED_VALUES 32 /* likewise, in 3.11 */
#define VALUES_VALID 3	  /* a byte in their header */
#define STACK_REFERENCE_TAGS 3ULL

struct keys {
	uint64_t entries, count, entry_size, bytes;
};

struct visitor {
	struct objects *objects;
	link_visit visit;
	void *context;
};

static uint64_t word_at(const struct visitor *visitor, uint64_t address)
{
	return reader_word(visitor->objects->reader, address);
}

static bool emit(const struct visitor *visitor, enum link_kind kind, uint64_t key, uint64_t object)
{
	if (object)
		visitor->visit((struct link){ kind, key, object }, visitor->context);
	return reader_step(visitor->objects->reader);
}

/* An entry ends with its key and its value. */
static struct keys read_keys(const struct objects *objects, uint64_t address)
{
	uint64_t header[5], slots, index_bytes, entry_size = 24, count;
	bool is_short = objects->layout->short_keys;

	if (!reader_copy(objects->reader, address, header, sizeof(header)))
		return (struct keys){ 0 };
	if (is_short) {
		slots = 1ULL << (header[1] & 63);
		index_bytes = 1ULL << (header[1] >> 8 & 63);
		entry_size = header[1] >> 16 & 0xff ? 16 : 24;
	} else {
		slots = header[1];
		index_bytes = slots * (slots <= 0xff	     ? 1
				       : slots <= 0xffff     ? 2
				       : slots <= 0xffffffff ? 4
							     : 8);
	}
	count = header[is_short ? 3 : 4];
	if (slots > LONGEST || index_bytes > LONGEST || count > slots)
		return (struct keys){ 0 };
	return (struct keys){ address + (is_short ? 32 : 40) + index_bytes, count, entry_size,
			      sizeof(header) + index_bytes + slots * 2 / 3 * entry_size };
}

uint64_t object_length(struct objects *objects, uint64_t object, const struct type *type)
{
	uint64_t length =
		reader_word(objects->reader,
			    object + (type->form == FORM_SET ? SET_USED : CPYTHON_OBJECT_SIZE));

	return length < LONGEST ? length : 0;
}

bool object_is_bounded(struct objects *objects, uint64_t object, const struct type *type)
{
	return type->form == FORM_DEQUE &&
	       reader_word(objects->reader, object + DEQUE_MAXIMUM) != UINT64_MAX;
}

uint64_t object_size(struct objects *objects, uint64_t object, const struct type *type)
{
	uint64_t size = type->size + (type_may_hold(type) ? COLLECTOR_HEADER : 0);
	uint64_t length = object_length(objects, object, type), slots;

	switch (type->form) {
	case FORM_STRING:
		return objects->python->layout.ascii_data +
		       (length +
			1) * (reader_word(objects->reader, object + CPYTHON_STRING_STATE) >> 2 & 7);
	case FORM_LIST:
	case FORM_DEQUE:
		return size + 8 * length;
	case FORM_DICT:
		if (reader_word(objects->reader, object + DICT_VALUES))
			return size + 8 * length;
		return size +
		       read_keys(objects, reader_word(objects->reader, object + DICT_KEYS)).bytes;
	case FORM_SET:
		slots = reader_word(objects->reader, object + SET_MASK) % LONGEST + 1;
		return size + (slots > SET_INLINE_SLOTS ? 16 * slots : 0);
	default:
		return size + (type->form == FORM_GENERATOR ? 0 : length) * type->item_size +
		       (type->flags & FLAG_MANAGED_DICT ? 2 * MANAGED_VALUES : 0);
	}
}

static void visit_array(const struct visitor *visitor, uint64_t items, uint64_t length,
			uint64_t most)
{
	for (uint64_t i = length - MIN(length, most); i < length; i++)
		if (!emit(visitor, LINK_INDEX, i, word_at(visitor, items + 8 * i)))
			return;
}

static void visit_entries(const struct visitor *visitor, enum link_kind kind, uint64_t keys_address,
			  uint64_t values, uint64_t most)
{
	struct keys keys = read_keys(visitor->objects, keys_address);

	for (uint64_t i = keys.count - MIN(keys.count, most); i < keys.count; i++) {
		uint64_t end = keys.entries + (i + 1) * keys.entry_size;
		uint64_t value = word_at(
			visitor, values ? values + visitor->objects->layout->values_header + 8 * i
					: end - 8);

		if (!emit(visitor, kind, word_at(visitor, end - 16), value))
			return;
	}
}

/* A set has no order, so these are any of its members. */
static void visit_set(const struct visitor *visitor, uint64_t object, uint64_t most)
{
	uint64_t table = word_at(visitor, object + SET_TABLE),
		 mask = word_at(visitor, object + SET_MASK);

	for (uint64_t i = 0, found = 0; i <= MIN(mask, MOST_SET_SLOTS) && found < most; i++) {
		uint64_t member = word_at(visitor, table + 16 * i + 8) == UINT64_MAX
					  ? 0
					  : word_at(visitor, table + 16 * i);

		found += member != 0;
		if (!emit(visitor, LINK_ELEMENT, member, member))
			return;
	}
}

/* A block is a link to the left, its items, and a link to the right. */
static void visit_deque(const struct visitor *visitor, uint64_t object, uint64_t length,
			uint64_t most)
{
	uint64_t block = word_at(visitor, object + DEQUE_RIGHT_BLOCK);
	uint64_t place = word_at(visitor, object + DEQUE_RIGHT_INDEX) % DEQUE_BLOCK_ITEMS;

	for (uint64_t i = 0; block && i < MIN(length, most); i++) {
		if (!emit(visitor, LINK_INDEX, length - 1 - i,
			  word_at(visitor, block + 8 + 8 * place)))
			return;
		if (place == 0)
			block = word_at(visitor, block);
		place = (place + DEQUE_BLOCK_ITEMS - 1) % DEQUE_BLOCK_ITEMS;
	}
}

void object_visit_items(struct objects *objects, uint64_t object, const struct type *type,
			uint64_t most, link_visit visit, void *context)
{
	const struct visitor visitor = { objects, visit, context };
	uint64_t length = object_length(objects, object, type);

	switch (type->form) {
	case FORM_LIST:
		return visit_array(&visitor, word_at(&visitor, object + LIST_ITEMS), length, most);
	case FORM_TUPLE:
		return visit_array(&visitor, object + objects->layout->tuple_items, length, most);
	case FORM_DICT:
		return visit_entries(&visitor, LINK_KEY, word_at(&visitor, object + DICT_KEYS),
				     word_at(&visitor, object + DICT_VALUES), most);
	case FORM_SET:
		return visit_set(&visitor, object, most);
	case FORM_DEQUE:
		return visit_deque(&visitor, object, length, most);
	default:
		return;
	}
}

/* From 3.11 an instance has bare values until someone asks for its dict: through a second pointer,
 * then through a tagged one, and from 3.13 inside the instance. 0 if it has none. */
static uint64_t find_values(const struct visitor *visitor, uint64_t object, const struct type *type,
			    uint64_t dict)
{
	unsigned minor = visitor->objects->python->layout.minor;

	if (minor == 11)
		return word_at(visitor, object - MANAGED_VALUES);
	if (minor == 12)
		return dict & 1 ? dict + 1 : 0;
	if (!(type->flags & FLAG_INLINE_VALUES) ||
	    !(word_at(visitor, object + type->size) >> 8 * VALUES_VALID & 0xff))
		return 0;
	return object + type->size;
}

static void visit_namespace(const struct visitor *visitor, uint64_t object, const struct type *type)
{
	uint64_t dict = 0, values;

	if (visitor->objects->layout->short_keys && type->flags & FLAG_MANAGED_DICT) {
		dict = word_at(visitor, object - MANAGED_DICT);
		values = find_values(visitor, object, type, dict);
		if (values)
			return visit_entries(visitor, LINK_ATTRIBUTE, type->shared_keys, values,
					     MOST_ATTRIBUTES);
	} else if (type->form == FORM_TYPE) {
		dict = word_at(visitor, object + TYPE_DICT);
	} else if (type->dict_offset > 0) {
		dict = word_at(visitor, object + (uint64_t)type->dict_offset);
	} else if (type->dict_offset < 0) {
		uint64_t size = type->size +
				object_length(visitor->objects, object, type) * type->item_size;

		dict = word_at(visitor, object + (size + 7) / 8 * 8 + (uint64_t)type->dict_offset);
	}
	emit(visitor, LINK_NAMESPACE, 0, dict);
}

/* A C type such as lru_cache's wrapper or asyncio's Task keeps objects in fields that it does not
 * describe. */
static void visit_opaque(const struct visitor *visitor, uint64_t object, const struct type *type)
{
	for (uint64_t offset = 16; offset < MIN(type->opaque_size, LARGEST_OPAQUE); offset += 8) {
		uint64_t word = word_at(visitor, object + offset);
		const struct type *inner = object_type(visitor->objects, word);

		if (inner && type_may_hold(inner) && inner->form != FORM_TYPE &&
		    inner->form != FORM_MODULE)
			emit(visitor, LINK_HIDDEN, offset, word);
	}
}

uint64_t frame_code(struct objects *objects, uint64_t frame)
{
	return reader_word(objects->reader, frame + objects->python->layout.offsets.frame_code) &
	       ~STACK_REFERENCE_TAGS;
}

void frame_visit(struct objects *objects, uint64_t frame, link_visit visit, void *context)
{
	const struct script_offsets *offsets = &objects->python->layout.offsets;
	uint64_t code = frame_code(objects, frame);
	const struct type *type = object_type(objects, code);

	if (type && strcmp(type->name, "code") == 0)
		visit((struct link){ LINK_FRAME,
				     reader_word(objects->reader,
						 code + offsets->code_qualified_name),
				     frame },
		      context);
}

/* From 3.11 a generator ends with its frame, whose locals are its items. */
static uint64_t generator_frame(const struct visitor *visitor, uint64_t object,
				const struct type *type)
{
	if (visitor->objects->python->layout.minor < 11)
		return word_at(visitor, object + GENERATOR_FRAME);
	return object + type->size - visitor->objects->layout->frame_locals;
}

void object_visit_attributes(struct objects *objects, uint64_t object, const struct type *type,
			     link_visit visit, void *context)
{
	const struct visitor visitor = { objects, visit, context };
	uint64_t defaults = object + objects->layout->function_defaults;

	if (type->form == FORM_GENERATOR)
		frame_visit(objects, generator_frame(&visitor, object, type), visit, context);
	visit_namespace(&visitor, object, type);
	for (const struct member *member = type->members;
	     member < type->members + type->member_count; member++)
		emit(&visitor, LINK_MEMBER, member->name,
		     word_at(&visitor, object + member->offset));
	if (type->form == FORM_FUNCTION) {
		emit(&visitor, LINK_FIELD, FIELD_DEFAULTS, word_at(&visitor, defaults));
		emit(&visitor, LINK_FIELD, FIELD_KEYWORD_DEFAULTS, word_at(&visitor, defaults + 8));
	}
	if (type->form == FORM_CELL)
		emit(&visitor, LINK_FIELD, FIELD_CELL, word_at(&visitor, object + CELL_CONTENTS));

	if (type->shared_keys)
		emit(&visitor, LINK_FIELD, FIELD_CLASS,
		     word_at(&visitor, object + CPYTHON_OBJECT_TYPE));
	visit_opaque(&visitor, object, type);
}

void frame_visit_locals(struct objects *objects, uint64_t frame, link_visit visit, void *context)
{
	const struct visitor visitor = { objects, visit, context };
	const struct object_layout *layout = objects->layout;
	uint64_t code = frame_code(objects, frame);
	uint64_t names = word_at(&visitor, code + layout->code_local_names);
	const struct type *type = object_type(objects, names);

	for (uint64_t i = 0; type && type->form == FORM_TUPLE &&
			     i < MIN(object_length(objects, names, type), MOST_ATTRIBUTES);
	     i++)
		emit(&visitor, LINK_ATTRIBUTE,
		     word_at(&visitor, names + layout->tuple_items + 8 * i),
		     word_at(&visitor, frame + layout->frame_locals + 8 * i) &
			     ~STACK_REFERENCE_TAGS);
}
