#include "lang/hotspot/roots.h"
#include "lang/hotspot/code.h"
#include "lang/hotspot/fields.h"
#include "lang/hotspot/stacks.h"

#include <ctype.h>
#include <stdarg.h>

#define MOST_THREADS 100000
#define MOST_NAMES 20000
#define MOST_ENTRIES 4000000
#define MOST_HANDLE_BLOCKS 200000
#define LOCAL_BLOCK_HANDLES 32
#define NAMED (1ULL << 63) /* other labels are a class's index and a static field's */
/* The store of JNI's global handles is not in the tables. It has an array of blocks, each with 64
 * handles, a bit for each one in use, and the address of the store. */
#define STORE_BLOCK_COUNT 8
#define STORE_BLOCKS 24
#define BLOCK_IN_USE 512
#define BLOCK_STORE 520

struct giver {
	struct roots *roots;
	const struct classes *classes;
	const struct encoding *encoding;
	const struct vm *vm;
	struct heap_walk *walk;
	char thread[40];
};

PRINTF(2, 3) static uint64_t label_of(struct giver *giver, const char *format, ...)
{
	struct vm_text name, *kept;
	va_list arguments;
	uint64_t label;

	va_start(arguments, format);
	vsnprintf(name.text, sizeof(name.text), format, arguments);
	va_end(arguments);
	label = hash_bytes(0, name.text, strlen(name.text)) | NAMED;
	if ((kept = table_insert(&giver->roots->names, label)))
		*kept = name;
	return label;
}

static void give_statics(struct giver *giver, const struct java_class *class)
{
	for (uint32_t i = 0; i < class->static_count; i++) {
		uint64_t label = (uint64_t)(class - giver->classes->items) << 16 | i, *key;
		uint64_t object = object_field(giver->encoding, class->mirror,
					       classes_static_offset(giver->classes, i));
		const struct java_class *kind = classes_of_object(giver->classes, object);

		if (class->lasts)
			heap_root(giver->walk, object, 0,
				  class->is_library ? HEAP_ROOT_LIBRARY : HEAP_ROOT_GLOBAL, label);
		if (kind && kind->form == FORM_THREAD_LOCAL &&
		    (key = table_insert(&giver->roots->keys, object)))
			*key = label;
	}
	if (class->lasts)
		heap_root(giver->walk, class->mirror, 0, HEAP_ROOT_RUNTIME, 0);
}

static uint64_t field_named(const struct giver *giver, uint64_t object, const char *name)
{
	const struct java_class *class = classes_of_object(giver->classes, object);

	return class ? object_field(giver->encoding, object,
				    class_find_field(giver->vm, class->address, false, name))
		     : 0;
}

/* Servers append the request to a thread's name, so only its first word is kept. Numbers become a
 * star, which also makes one holder of a pool's threads. */
static void name_thread(struct giver *giver, uint64_t object)
{
	uint64_t bytes = field_named(giver, field_named(giver, object, "name"), "value");
	const struct java_class *class = classes_of_object(giver->classes, bytes);
	size_t length = 0, count = class ? object_array_length(giver->encoding, bytes) : 0;

	for (size_t i = 0; i < MIN(count, sizeof(giver->thread) - 1); i++) {
		int letter = (int)pages_read_number(giver->vm->pages, bytes + class->bytes + i, 1);

		if (letter > 'z' || !(isalnum(letter) || letter == '-' || letter == '_'))
			break;
		if (!isdigit(letter))
			giver->thread[length++] = (char)letter;
		else if (length == 0 || giver->thread[length - 1] != '*')
			giver->thread[length++] = '*';
	}
	if (length == 0)
		giver->thread[length++] = '*';
	giver->thread[length] = 0;
}

/* A value is named by the static field that holds its key. */
static void give_thread_locals(struct giver *giver, uint64_t thread, const char *map)
{
	uint64_t table = field_named(giver, field_named(giver, thread, map), "table");
	const struct java_class *array = classes_of_object(giver->classes, table);
	uint32_t count = array ? MIN(object_array_length(giver->encoding, table), MOST_ENTRIES) : 0;

	for (uint32_t i = 0; i < count && (i % 1024 || heap_keep_going(giver->walk)); i++) {
		uint64_t entry = object_field(giver->encoding, table,
					      array->bytes + i * giver->encoding->oop_bytes);
		const struct java_class *class = classes_of_object(giver->classes, entry);
		struct heap_name name = { "…" };
		uint64_t key, *field, label;

		if (!class || class->form != FORM_LOCAL_ENTRY ||
		    !table_insert(&giver->roots->entries, entry))
			continue;
		key = object_field(giver->encoding, entry, class->offsets[0]);
		if (key && (field = table_find(&giver->roots->keys, key)))
			roots_name(giver->roots, giver->classes, *field, &name);
		label = label_of(giver, "thread %s: %s[%s]", giver->thread, map, name.text);
		heap_root(giver->walk, object_field(giver->encoding, entry, class->offsets[1]), 0,
			  HEAP_ROOT_LIBRARY, label);
	}
}

static void give_local(uint64_t object, uint64_t method, void *context)
{
	struct giver *giver = context;
	struct vm_text type = class_name(giver->vm, object_class(giver->encoding, object));
	struct java_place place;
	uint64_t label;

	if (position_describe(giver->vm, (struct position){ method, UINT32_MAX }, &place))
		label = label_of(giver, "thread %s: (%s in %s.%s)", giver->thread,
				 class_simple_name(type.text), class_simple_name(place.class.text),
				 place.method.text);
	else
		label = label_of(giver, "thread %s: (%s on its stack)", giver->thread,
				 class_simple_name(type.text));
	heap_root(giver->walk, object, 0, HEAP_ROOT_STACK, label);
}

/* A free handle holds no object, and the blocks after one that is not full are spare. */
static void give_local_handles(struct giver *giver, uint64_t thread)
{
	uint64_t label = label_of(giver, "thread %s: (JNI local references)", giver->thread);
	uint64_t block = vm_field(giver->vm, thread, VM_THREAD_HANDLES);

	for (size_t i = 0; block && i < MOST_HANDLE_BLOCKS && heap_keep_going(giver->walk); i++) {
		uint64_t count =
			MIN(vm_field(giver->vm, block, VM_HANDLES_COUNT), LOCAL_BLOCK_HANDLES);

		for (uint64_t handle = block; handle < block + 8 * count; handle += 8) {
			uint64_t object = object_of_handle(giver->encoding, handle);

			if (classes_of_object(giver->classes, object))
				heap_root(giver->walk, object, 0, HEAP_ROOT_STACK, label);
		}
		block = count == LOCAL_BLOCK_HANDLES ? vm_field(giver->vm, block, VM_HANDLES_NEXT)
						     : 0;
	}
}

static void give_thread(struct giver *giver, uint64_t thread)
{
	uint64_t object = vm_field(giver->vm, thread, VM_THREAD_OBJECT);

	/* It is a handle in later versions. */
	if (!object_is_in_heap(giver->encoding, object))
		object = object_of_handle(giver->encoding, object);
	name_thread(giver, object);
	give_thread_locals(giver, object, "threadLocals");
	give_thread_locals(giver, object, "inheritableThreadLocals");
	heap_root(giver->walk, object, 0, HEAP_ROOT_LIBRARY,
		  label_of(giver, "(thread %s)", giver->thread));
	stack_scan_thread(giver->classes, thread, give_local, giver);
	give_local_handles(giver, thread);
}

static void give_threads(struct giver *giver)
{
	const struct vm *vm = giver->vm;
	uint64_t list = vm_variable(vm, VM_THREADS), thread = vm_variable(vm, VM_FIRST_THREAD);
	uint64_t count = vm_field(vm, list, VM_THREADS_COUNT),
		 items = vm_field(vm, list, VM_THREADS_ITEMS);

	for (size_t i = 0; i < MOST_THREADS && heap_keep_going(giver->walk); i++) {
		if (list)
			thread = i < count ? pages_read_word(vm->pages, items + 8 * i) : 0;
		if (!thread)
			break;
		give_thread(giver, thread);
		thread = vm_field(vm, thread, VM_THREAD_NEXT);
	}
}

static void give_global_handles(struct giver *giver)
{
	struct pages *pages = giver->vm->pages;
	uint64_t label = label_of(giver, "(JNI global references)");
	uint64_t store = vm_variable(giver->vm, VM_GLOBAL_HANDLES), array = 0;

	for (uint64_t at = store; at < store + 32; at += 8) {
		uint64_t candidate = pages_read_word(pages, at);

		if (pages_read_word(pages, pages_read_word(pages, candidate + STORE_BLOCKS) +
						   BLOCK_STORE) == store)
			array = array ?: candidate;
	}
	for (size_t i = 0;
	     i < MIN(pages_read_word(pages, array + STORE_BLOCK_COUNT), MOST_HANDLE_BLOCKS) &&
	     heap_keep_going(giver->walk);
	     i++) {
		uint64_t block = pages_read_word(pages, array + STORE_BLOCKS + 8 * i);

		for (uint64_t bits = pages_read_word(pages, block + BLOCK_IN_USE); bits;
		     bits &= bits - 1)
			heap_root(giver->walk,
				  object_of_handle(giver->encoding,
						   block + 8 * __builtin_ctzll(bits)),
				  0, HEAP_ROOT_STACK, label);
	}
}

void roots_give(struct roots *roots, const struct classes *classes, struct heap_walk *walk)
{
	struct giver giver = { roots, classes, &classes->encoding, classes->encoding.vm, walk };

	roots_clear(roots);
	table_init(&roots->names, sizeof(struct vm_text), MOST_NAMES);
	table_init(&roots->keys, sizeof(uint64_t), MOST_ENTRIES);
	table_init(&roots->entries, sizeof(bool), MOST_ENTRIES);
	for (size_t i = 0; i < classes->count && (i % 64 || heap_keep_going(walk)); i++)
		give_statics(&giver, &classes->items[i]);
	give_threads(&giver);
	give_global_handles(&giver);
}

void roots_name(const struct roots *roots, const struct classes *classes, uint64_t label,
		struct heap_name *name)
{
	const struct vm *vm = classes->encoding.vm;
	const struct vm_text *kept = label & NAMED ? table_find(&roots->names, label) : NULL;
	struct vm_text class, field;
	const char *simple;
	uint64_t address;

	if (label & NAMED) {
		snprintf(name->text, sizeof(name->text), "%s", kept ? kept->text : "(a thread)");
		return;
	}
	address = classes->items[label >> 16].address;
	class = class_name(vm, address);
	simple = class_simple_name(class.text);
	field = class_field_name(vm, address, true,
				 classes_static_offset(classes, label & UINT16_MAX));
	snprintf(name->text, sizeof(name->text), "%.90s.%.60s", simple,
		 field.text[0] ? field.text : "…");
	snprintf(name->place, sizeof(name->place), "%.*s", (int)MAX(0, simple - class.text - 1),
		 class.text);
}

void roots_clear(struct roots *roots)
{
	table_clear(&roots->names);
	table_clear(&roots->keys);
	table_clear(&roots->entries);
}
