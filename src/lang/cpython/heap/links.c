#include "lang/cpython/heap/links.h"

#include "lang/cpython/heap/containers.h"
#include "lang/cpython/heap/frames.h"

#define LONGEST (1ULL << 40)
#define CHECKED_FROM MIB
#define LARGEST_OPAQUE 2048
#define MOST_DIMENSIONS 64

#define STRING_WIDTH(state) ((state) >> 2 & 7)
#define STRING_ASCII 0x40
#define ARRAY_ROOM 32
#define ARRAY_FORMAT 40
#define NUMPY_DIMENSION_COUNT 24
#define NUMPY_DIMENSIONS 32
#define NUMPY_STRIDES 40
#define NUMPY_BASE 48
#define NUMPY_FLAGS 64
#define NUMPY_OWNS_DATA 4
#define TYPE_DICT 264
#define OLD_DICT 24 /* of a class or an instance of Python 2's old kind */
#define TRACEBACK_NEXT 16
#define FRAME_OBJECT_BACK 16
#define WEAK_CALLBACK 24

#define FLAG_INLINE_VALUES (1U << 2)
#define FLAG_MANAGED_DICT (1U << 4)
#define MANAGED_DICT 24	  /* before the object */
#define MANAGED_VALUES 32 /* likewise, in 3.11 */
#define MANAGED_BYTES 16
#define VALUES_VALID 3 /* a byte in their header */

struct listing {
	struct lister *lister;
	struct classes *classes;
	uint64_t object;
	const struct python_class *class;
	enum purpose purpose;
	uint64_t known[LARGEST_OPAQUE / 8 / 64]; /* a bit for each word that needs no guess */
};

static uint64_t field_at(const struct listing *listing, uint64_t offset)
{
	return word_at(listing->classes, listing->object + offset);
}

static void set_known(struct listing *listing, uint64_t offset)
{
	if (offset < LARGEST_OPAQUE)
		listing->known[offset / 8 / 64] |= 1ULL << offset / 8 % 64;
}

static bool is_known(const struct listing *listing, uint64_t offset)
{
	return offset < LARGEST_OPAQUE && listing->known[offset / 8 / 64] >> offset / 8 % 64 & 1;
}

static void pass_word(struct listing *listing, uint64_t offset, struct link link)
{
	link.object = field_at(listing, offset);
	set_known(listing, offset);
	link_pass(listing->lister, link);
}

static void pass_field(struct listing *listing, uint64_t offset, const char *name)
{
	if (offset)
		pass_word(listing, offset,
			  (struct link){ .kind = LINK_FIELD, .name = (uintptr_t)name });
}

static uint64_t item_count(const struct listing *listing)
{
	uint64_t size = field_at(listing, CPYTHON_OBJECT_SIZE);

	if (listing->class->form == FORM_INTEGER)
		size = (uint64_t)((int64_t)size >> listing->classes->layout->digits_shift);
	return ((int64_t)size < 0 ? -size : size) % LONGEST;
}

/* Each of these returns the bytes that the object has beyond its type's size. */

static uint64_t list_string(struct listing *listing)
{
	const struct cpython_layout *layout = &listing->classes->python->layout;
	uint64_t state = field_at(listing, CPYTHON_STRING_STATE);

	return (state & STRING_ASCII ? layout->ascii_data : layout->compact_data) +
	       (item_count(listing) + 1) * STRING_WIDTH(state) - listing->class->size;
}

static uint64_t list_unicode(struct listing *listing)
{
	return 4 * (item_count(listing) + 1);
}

static uint64_t list_byte_array(struct listing *listing)
{
	return item_count(listing) + 1;
}

static uint64_t list_array(struct listing *listing)
{
	uint64_t format = field_at(listing, ARRAY_FORMAT);

	return field_at(listing, ARRAY_ROOM) % LONGEST *
	       MAX(1, pages_read_number(listing->classes->pages, format + 4, 1));
}

static uint64_t list_numpy_array(struct listing *listing)
{
	uint64_t count = MIN((uint32_t)field_at(listing, NUMPY_DIMENSION_COUNT), MOST_DIMENSIONS);
	uint64_t bytes = 0;

	pass_field(listing, NUMPY_BASE, "base");
	for (uint64_t i = 0; i < count && field_at(listing, NUMPY_FLAGS) & NUMPY_OWNS_DATA; i++) {
		uint64_t span =
			word_at(listing->classes, field_at(listing, NUMPY_DIMENSIONS) + 8 * i) *
			word_at(listing->classes, field_at(listing, NUMPY_STRIDES) + 8 * i);

		bytes = MAX(bytes, span % LONGEST);
	}
	return bytes;
}

static uint64_t list_type(struct listing *listing)
{
	pass_word(listing, TYPE_DICT, (struct link){ .purpose = PURPOSE_NAMESPACE });
	return 0;
}

static uint64_t list_old_object(struct listing *listing)
{
	pass_word(listing, OLD_DICT, (struct link){ .purpose = PURPOSE_NAMESPACE });
	return 0;
}

static uint64_t list_function(struct listing *listing)
{
	const struct heap_layout *layout = listing->classes->layout;

	closure_variables(listing->lister, listing->object);
	pass_word(listing, layout->function_closure, (struct link){ .purpose = PURPOSE_RUNTIME });
	pass_field(listing, layout->function_defaults, "__defaults__");
	pass_field(listing, layout->function_keyword_defaults, "__kwdefaults__");
	return 0;
}

static uint64_t list_frame(struct listing *listing)
{
	bool is_object = listing->classes->layout->code_free_names;
	uint64_t frame = frame_within(listing->classes, listing->object, listing->class);
	uint64_t bytes = frame_variables(listing->lister, frame, listing->purpose == PURPOSE_PART);

	pass_field(listing,
		   is_object ? listing->classes->python->layout.offsets.frame_previous
			     : FRAME_OBJECT_BACK,
		   "f_back");
	return is_object ? 8 * item_count(listing) : bytes;
}

static uint64_t list_generator(struct listing *listing)
{
	uint64_t frame = frame_within(listing->classes, listing->object, listing->class);

	if (!listing->classes->layout->code_free_names)
		return frame_variables(listing->lister, frame, true);
	link_pass(listing->lister, (struct link){ frame, LINK_ITEM, PURPOSE_PART });
	return 0;
}

static uint64_t list_exception(struct listing *listing)
{
	static const char *const names[] = { "__traceback__", "__context__", "__cause__" };

	for (size_t i = 0; i < COUNT(names); i++)
		pass_field(listing, listing->classes->layout->exception_traceback + 8 * i,
			   names[i]);
	return 0;
}

static uint64_t list_traceback(struct listing *listing)
{
	pass_field(listing, TRACEBACK_NEXT, "tb_next");
	return 0;
}

static uint64_t list_weak_reference(struct listing *listing)
{
	pass_field(listing, WEAK_CALLBACK, "__callback__");
	return 0;
}

static const struct {
	uint64_t (*list)(struct listing *listing);
	container_list *items;
	bool is_known; /* none of its other words is a reference */
	bool is_fixed; /* its third word is no count of items */
	enum purpose guessed;
} forms[FORM_COUNT] = {
	[FORM_STRING] = { list_string, .is_known = true },
	[FORM_UNICODE] = { list_unicode, .is_known = true },
	[FORM_BYTE_ARRAY] = { list_byte_array, .is_known = true },
	[FORM_ARRAY] = { list_array, .is_known = true },
	[FORM_NUMPY_ARRAY] = { list_numpy_array, .is_known = true },
	[FORM_LIST] = { .items = list_items, .is_known = true },
	[FORM_TUPLE] = { .items = tuple_items, .is_known = true },
	[FORM_DICT] = { .items = dict_items, .is_known = true },
	[FORM_SET] = { .items = set_items, .is_known = true },
	[FORM_DEQUE] = { .items = deque_items, .is_known = true },
	[FORM_TYPE] = { list_type, .guessed = PURPOSE_RUNTIME },
	[FORM_MODULE] = { .is_known = true },
	[FORM_OLD_CLASS] = { list_old_object, .guessed = PURPOSE_RUNTIME },
	[FORM_OLD_INSTANCE] = { list_old_object },
	[FORM_FUNCTION] = { list_function, .guessed = PURPOSE_RUNTIME },
	[FORM_CODE] = { .guessed = PURPOSE_RUNTIME },
	[FORM_FRAME] = { list_frame, .is_known = true, .is_fixed = true },
	[FORM_GENERATOR] = { list_generator, .is_known = true, .is_fixed = true },
	[FORM_COROUTINE] = { list_generator, .is_known = true, .is_fixed = true },
	[FORM_EXCEPTION] = { list_exception },
	[FORM_TRACEBACK] = { list_traceback },
	[FORM_THREAD_LOCAL] = { .guessed = PURPOSE_NAMESPACES },
	[FORM_WEAK_REFERENCE] = { list_weak_reference, .is_known = true },
};

/* From 3.11 an instance has bare values until someone asks for its dict. */
static uint64_t list_managed(struct listing *listing)
{
	const struct python_class *class = listing->class;
	enum values_style style = listing->classes->layout->values;
	uint64_t dict = field_at(listing, -MANAGED_DICT), values = 0;

	if (style == VALUES_POINTER)
		values = field_at(listing, -MANAGED_VALUES);
	if (style == VALUES_TAGGED && dict & 1)
		values = TAKE_AND_SET(dict, 0) + 1;
	if (style == VALUES_INLINE && class->flags & FLAG_INLINE_VALUES &&
	    field_at(listing, class->size) >> 8 * VALUES_VALID & 0xff)
		values = listing->object + class->size;
	link_pass(listing->lister, (struct link){ dict, LINK_ITEM, PURPOSE_NAMESPACE });
	return MANAGED_BYTES +
	       (values ? values_items(listing->lister, class->shared_keys, values) : 0);
}

static uint64_t list_attributes(struct listing *listing, uint64_t size)
{
	const struct python_class *class = listing->class;
	struct link link = { .kind = LINK_MEMBER };
	uint64_t offset;

	if (forms[class->form].guessed == PURPOSE_RUNTIME)
		link.purpose = PURPOSE_RUNTIME;
	for (size_t i = 0; i < class->member_count; i++) {
		link.name = class->members[i].name;
		if (!is_known(listing, class->members[i].offset))
			pass_word(listing, class->members[i].offset, link);
	}
	if (listing->classes->layout->values && class->flags & FLAG_MANAGED_DICT)
		return list_managed(listing);
	offset = (uint64_t) class->dict_offset + (class->dict_offset < 0 ? (size + 7) / 8 * 8 : 0);
	if (class->dict_offset && class->form != FORM_TYPE)
		pass_word(listing, offset, (struct link){ .purpose = PURPOSE_NAMESPACE });
	return 0;
}

/* A C type such as lru_cache's wrapper or asyncio's Task keeps objects in fields that it does not
 * describe. */
static void guess(struct listing *listing, uint64_t size)
{
	const struct python_class *class = listing->class;
	bool has_words = class->item_size == 8 && class->opaque_size == class->size;

	set_known(listing, (uint64_t) class->weak_list_offset);
	for (uint64_t offset = 16;
	     offset < MIN(has_words ? size : class->opaque_size, LARGEST_OPAQUE); offset += 8) {
		uint64_t word = field_at(listing, offset);

		if (!is_known(listing, offset) && class_of_guess(listing->classes, word))
			link_pass(listing->lister,
				  (struct link){ word, LINK_GUESS, forms[class->form].guessed });
	}
}

/* An object is written to its end, so a length that leads to no page is garbage. */
static bool is_whole(const struct classes *classes, uint64_t object, uint64_t size)
{
	uint64_t last_page = (object + size - 1) / PAGE_BYTES * PAGE_BYTES;

	return size < CHECKED_FROM || pages_skip_absent(classes->pages, last_page) == last_page ||
	       classes->pages->met_swap;
}

uint64_t links_list(struct lister *lister, uint64_t object, const struct python_class *class,
		    enum purpose purpose)
{
	struct listing listing = { lister, lister->classes, object, class, purpose };
	uint64_t size, bytes;

	if (!class)
		return frame_variables(lister, object, false);
	size = class->size;
	if (class->item_size && !forms[class->form].is_fixed)
		size += item_count(&listing) * class->item_size;
	if (!is_whole(lister->classes, object, size))
		return 0;
	bytes = size + (class->flags & FLAG_COLLECTED ? lister->classes->collector_header : 0);
	if (forms[class->form].list)
		bytes += forms[class->form].list(&listing);
	if (forms[class->form].items)
		bytes += forms[class->form].items(lister, object, purpose);
	bytes += list_attributes(&listing, size);
	if (class->opaque_size && !forms[class->form].is_known)
		guess(&listing, size);
	return bytes;
}
