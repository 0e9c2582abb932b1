#include "lang/cpython/heap/containers.h"

#define LONGEST (1ULL << 32)
#define LARGE 512 /* items */

#define LIST_ITEMS 24
#define LIST_ROOM 32
#define DICT_KEYS 32
#define DICT_VALUES 40
/* A set, and a dict of Python 2. */
#define TABLE_MASK 32
#define TABLE_ENTRIES 40
#define TABLE_INLINE_ENTRIES 8

struct keys {
	uint64_t entries, count, entry_size, bytes;
};

static enum purpose inherited(enum purpose purpose)
{
	if (purpose == PURPOSE_NAMESPACES)
		return PURPOSE_NAMESPACE;
	return purpose == PURPOSE_RUNTIME ? PURPOSE_RUNTIME : PURPOSE_OWN;
}

static bool pass_array(struct lister *lister, uint64_t address, uint64_t count, uint64_t stride,
		       enum purpose purpose)
{
	for (uint64_t i = 0; i < MIN(count, LONGEST); i++) {
		const uint64_t *word =
			address % 8 ? NULL
				    : pages_borrow(lister->classes->pages, address + i * stride, 8);

		if (!word || !link_pass(lister, (struct link){ *word, LINK_ITEM, purpose }))
			return false;
	}
	return true;
}

uint64_t list_items(struct lister *lister, uint64_t object, enum purpose purpose)
{
	uint64_t length = word_at(lister->classes, object + CPYTHON_OBJECT_SIZE);
	uint64_t room = word_at(lister->classes, object + LIST_ROOM);

	/* A list that is being sorted says that it is empty, with a room of -1. */
	if (length > room || room > LONGEST)
		return 0;
	pass_array(lister, word_at(lister->classes, object + LIST_ITEMS), length, 8,
		   inherited(purpose));
	return 8 * room;
}

uint64_t tuple_items(struct lister *lister, uint64_t object, enum purpose purpose)
{
	pass_array(lister, object + lister->classes->layout->tuple_items,
		   word_at(lister->classes, object + CPYTHON_OBJECT_SIZE), 8, inherited(purpose));
	return 0;
}

static struct keys read_keys(const struct classes *classes, uint64_t address)
{
	bool is_short = classes->layout->dicts == DICT_SHORT;
	uint64_t header[5], slots, index_bytes, entry_size = 24, size = is_short ? 32 : 40;

	if (address % 8 || pages_read(classes->pages, address, header, size) < 0)
		return (struct keys){ 0 };
	if (is_short) {
		slots = 1ULL << (header[1] & 63);
		index_bytes = 1ULL << (header[1] >> 8 & 63);
		entry_size = header[1] >> 16 & 0xff ? 16 : 24;
	} else {
		slots = header[1];
		index_bytes = slots * (slots <= 0xff ? 1 : slots <= 0xffff ? 2 : 4);
	}
	if (slots > LONGEST || slots & (slots - 1) || index_bytes > 8 * slots ||
	    header[size / 8 - 1] > slots)
		return (struct keys){ 0 };
	return (struct keys){ address + size + index_bytes, header[size / 8 - 1], entry_size,
			      size + index_bytes + slots * 2 / 3 * entry_size };
}

/* An entry ends with its key and its value. Shared keys belong to the class. */
static void pass_entries(struct lister *lister, struct keys keys, uint64_t values,
			 enum purpose purpose)
{
	const struct classes *classes = lister->classes;
	bool is_namespace = purpose == PURPOSE_NAMESPACE;

	for (uint64_t i = 0; i < keys.count; i++) {
		uint64_t pair[2];

		if (pages_read(classes->pages, keys.entries + (i + 1) * keys.entry_size - 16, pair,
			       sizeof(pair)) < 0)
			return;
		if (values)
			pair[1] = word_at(classes, values + classes->layout->values_header + 8 * i);
		if (!pair[1])
			continue;
		if (!link_pass(lister,
			       (struct link){ pair[1], is_namespace ? LINK_ATTRIBUTE : LINK_ITEM,
					      inherited(purpose), pair[0], i }) ||
		    (!values &&
		     !link_pass(lister, (struct link){ pair[0], LINK_ITEM,
						       purpose ? PURPOSE_RUNTIME : PURPOSE_OWN })))
			return;
	}
}

uint64_t values_items(struct lister *lister, uint64_t keys, uint64_t values)
{
	struct keys shared = read_keys(lister->classes, keys);

	pass_entries(lister, shared, values, PURPOSE_NAMESPACE);
	return 8 * (shared.count + 2);
}

static uint64_t table_slots(const struct classes *classes, uint64_t object)
{
	uint64_t mask = word_at(classes, object + TABLE_MASK);

	return mask < LONGEST && !(mask & (mask + 1)) ? mask + 1 : 0;
}

uint64_t dict_items(struct lister *lister, uint64_t object, enum purpose purpose)
{
	const struct classes *classes = lister->classes;
	uint64_t values = 0;
	struct keys keys;

	if (classes->layout->dicts == DICT_OPEN) {
		uint64_t slots = table_slots(classes, object);

		keys = (struct keys){ word_at(classes, object + TABLE_ENTRIES), slots, 24,
				      slots > TABLE_INLINE_ENTRIES ? 24 * slots : 0 };
	} else {
		keys = read_keys(classes, word_at(classes, object + DICT_KEYS));
		values = word_at(classes, object + DICT_VALUES);
	}
	/* An empty dict has keys and values that all share. */
	if (classes->layout->dicts != DICT_OPEN && keys.bytes < 64)
		return 0;
	pass_entries(lister, keys, values, purpose);
	return values ? 8 * (keys.count + 1) : keys.bytes;
}

uint64_t set_items(struct lister *lister, uint64_t object, enum purpose purpose)
{
	const struct classes *classes = lister->classes;
	uint64_t slots = table_slots(classes, object);

	pass_array(lister, word_at(classes, object + TABLE_ENTRIES) + classes->layout->set_key,
		   slots, 16, inherited(purpose));
	return slots > TABLE_INLINE_ENTRIES ? 16 * slots : 0;
}

uint64_t deque_items(struct lister *lister, uint64_t object, enum purpose purpose)
{
	const struct classes *classes = lister->classes;
	const struct heap_layout *layout = classes->layout;
	uint64_t block = word_at(classes, object + layout->deque_first_block);
	uint64_t index =
		word_at(classes, object + layout->deque_first_index) % layout->block_length;
	uint64_t left = word_at(classes, object + layout->deque_length) % LONGEST, blocks = 1;

	while (left > 0 && word_at(classes, block + layout->block_items + 8 * index)) {
		uint64_t count = MIN(left, layout->block_length - index);

		if (!pass_array(lister, block + layout->block_items + 8 * index, count, 8,
				inherited(purpose)))
			break;
		left -= count;
		blocks += left > 0;
		block = word_at(classes, block + layout->block_next);
		index = 0;
	}
	return blocks * 8 * (layout->block_length + 2);
}

uint64_t container_large_storage(struct classes *classes, uint64_t object, enum form form)
{
	bool is_table = form == FORM_SET || classes->layout->dicts == DICT_OPEN;

	if ((form != FORM_LIST && form != FORM_DICT && form != FORM_SET) ||
	    word_at(classes, object + CPYTHON_OBJECT_SIZE) < LARGE)
		return 0;
	if (form == FORM_LIST)
		return word_at(classes, object + LIST_ITEMS);
	return word_at(classes, object + (is_table ? TABLE_ENTRIES : DICT_KEYS));
}
