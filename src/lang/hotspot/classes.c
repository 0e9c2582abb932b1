#include "lang/hotspot/classes.h"
#include "lang/hotspot/fields.h"

#define MOST_CLASSES 1000000
#define MOST_RUNS 1024
#define MOST_SUPERS 64
/* An application has a few loaders of one kind; scripts and reflection have one for each class. */
#define MOST_LASTING_LOADERS 16
#define ARRAY_OF_PRIMITIVES 0x40000000 /* in a layout word that is negative */

static const struct special {
	const char *name;
	enum java_form form;
	const char *fields[3];
} specials[] = {
	{ "java.lang.String", FORM_STRING, { "value" } },
	{ "java.lang.Class", FORM_MIRROR },
	{ "java.nio.DirectByteBuffer", FORM_BUFFER, { "capacity", "cleaner", "fd" } },
	{ "java.lang.ref.Finalizer", FORM_FINALIZER, { "referent", "next" } },
	{ "jdk.internal.vm.StackChunk", FORM_STACK_CHUNK, { "size", "sp" } },
	{ "java.lang.ThreadLocal", FORM_THREAD_LOCAL },
	{ "java.lang.ThreadLocal$ThreadLocalMap$Entry", FORM_LOCAL_ENTRY, { "referent", "value" } },
};

static bool ends_with_any(const char *name, const char *const *endings)
{
	while (*endings && !text_ends_with(name, *endings))
		endings++;
	return *endings;
}

static void recognise(const struct vm *vm, struct java_class *class, const char *name)
{
	static const char *const collections[] = { "Map",	 "List",   "Set",
						   "Queue",	 "Deque",  "Hashtable",
						   "Collection", "Vector", "Properties",
						   NULL };
	static const char *const links[] = { "Node", "Entry", "$TreeBin", "$Index", NULL };
	uint64_t owner = class->address;
	bool in_collections = text_starts_with(name, "java.util.");

	class->is_collection = (in_collections && ends_with_any(name, collections)) ||
			       strcmp(name, "java.lang.AbstractStringBuilder") == 0;
	class->is_link = in_collections && strchr(name, '$') && ends_with_any(name, links);
	for (const struct special *special = specials; special < specials + COUNT(specials);
	     special++) {
		if (strcmp(name, special->name) != 0)
			continue;
		class->form = special->form;
		/* A Finalizer's own `next` hides the one that it has as a Reference. */
		if (class->form == FORM_FINALIZER)
			owner = vm_field(vm, owner, VM_CLASS_SUPER);
		for (size_t i = 0; i < COUNT(special->fields) && special->fields[i]; i++)
			class->offsets[i] = class_find_field(vm, owner, false, special->fields[i]);
	}
}

/* The runs follow the class's tables of methods. */
static int add_runs(struct classes *classes, struct java_class *class)
{
	const struct vm *vm = classes->encoding.vm;
	uint64_t at = class->address + vm_fact(vm, VM_CLASS_SIZE) +
		      8 * (vm_field(vm, class->address, VM_CLASS_VTABLE_WORDS) +
			   vm_field(vm, class->address, VM_CLASS_ITABLE_WORDS));
	struct run run, *added;

	class->first_run = classes->run_count;
	for (size_t left = MIN(vm_field(vm, class->address, VM_CLASS_RUNS), MOST_RUNS);
	     left > 0 && classes->run_count < 8 * MOST_CLASSES; left--, at += sizeof(run)) {
		if (pages_read(vm->pages, at, &run, sizeof(run)) < 0 ||
		    run.offset + (uint64_t)run.count * classes->encoding.oop_bytes > class->bytes)
			break;
		if (!(added = ARRAY_APPEND(classes->runs, classes->run_count)))
			return -ENOMEM;
		*added = run;
		class->run_count++;
	}
	return 0;
}

static int add_class(struct classes *classes, uint64_t address, bool lasts, bool is_library)
{
	const struct vm *vm = classes->encoding.vm;
	int32_t layout = (int32_t)vm_field(vm, address, VM_CLASS_LAYOUT);
	struct vm_text name = class_name(vm, address);
	uint32_t *index = table_insert(&classes->indexes, address);
	struct java_class *class = index ? ARRAY_APPEND(classes->items, classes->count) : NULL;

	if (!class)
		return -ENOMEM;
	*index = classes->count - 1;
	*class = (struct java_class){ address, class_mirror(&classes->encoding, address),
				      hash_bytes(0, name.text, strlen(name.text)) | 1,
				      .is_library = is_library, .lasts = lasts };
	if (layout < 0) {
		class->form = layout & ARRAY_OF_PRIMITIVES ? FORM_PRIMITIVES : FORM_REFERENCES;
		class->bytes = layout >> 16 & 0xff;
		class->element_shift = layout & 3;
		return 0;
	}
	class->bytes = layout & ~7;
	class->static_count = vm_field(vm, address, VM_CLASS_STATICS) & UINT16_MAX;
	if (is_library)
		recognise(vm, class, name.text);
	if (class->form == FORM_MIRROR)
		classes->statics_offset = class->bytes;
	return add_runs(classes, class);
}

static uint64_t class_of_loader(const struct encoding *encoding, uint64_t loader)
{
	uint64_t object =
		object_of_handle(encoding, vm_field(encoding->vm, loader, VM_LOADER_OBJECT));

	return object ? object_class(encoding, object) : 0;
}

static void tally(struct table *counts, uint64_t key)
{
	uint32_t *count = key ? table_insert(counts, key) : NULL;

	if (count)
		++*count;
}

static uint32_t count_of(const struct table *counts, uint64_t key)
{
	const uint32_t *count = key ? table_find(counts, key) : NULL;

	return count ? *count : 0;
}

/* Classes of the JVM's own loaders last. So do those of a loader that is one of a few, unless a
 * class has a namesake, as it has when an application was loaded again: see settle(). */
static int add_loader(struct classes *classes, uint64_t loader, const struct table *loaders)
{
	const struct vm *vm = classes->encoding.vm;
	uint64_t kind = class_of_loader(&classes->encoding, loader);
	struct vm_text name = class_name(vm, kind);
	bool is_library = !kind || text_ends_with(name.text, "ClassLoaders$PlatformClassLoader");
	bool lasts = is_library || text_ends_with(name.text, "ClassLoaders$AppClassLoader") ||
		     count_of(loaders, kind) <= MOST_LASTING_LOADERS;
	int result = 0;

	for (uint64_t class = vm_field(vm, loader, VM_LOADER_CLASSES);
	     result == 0 && class && classes->count < MOST_CLASSES && !classes_find(classes, class);
	     class = vm_field(vm, class, VM_CLASS_NEXT))
		result = add_class(classes, class, lasts, is_library);
	return result;
}

static void inherit(const struct classes *classes, struct java_class *class)
{
	const struct java_class *super = class;

	for (int depth = 0; depth < MOST_SUPERS && class->form == FORM_INSTANCE; depth++) {
		super = classes_find(
			classes, vm_field(classes->encoding.vm, super->address, VM_CLASS_SUPER));
		if (!super)
			return;
		class->is_collection |= super->is_collection;
		if (super->form == FORM_THREAD_LOCAL)
			class->form = FORM_THREAD_LOCAL;
	}
}

static void settle(struct classes *classes, struct table *names)
{
	for (size_t i = 0; i < classes->count; i++)
		tally(names, classes->items[i].name_hash);
	for (struct java_class *class = classes->items; class < classes->items + classes->count;
	     class ++) {
		if (!class->is_library && count_of(names, class->name_hash) > 1)
			class->lasts = false;
		inherit(classes, class);
	}
}

/* Each class's mirror is a Class that leads back to it. A collection may be moving a few. */
static bool is_consistent(const struct classes *classes)
{
	const struct vm *vm = classes->encoding.vm;
	size_t sound = 0, tried = 0;

	for (size_t i = 0; i < classes->count; i += 1 + classes->count / 64, tried++) {
		const struct java_class *class = &classes->items[i];
		const struct java_class *kind = classes_of_object(classes, class->mirror);

		sound += kind && kind->form == FORM_MIRROR &&
			 pages_read_word(vm->pages,
					 class->mirror + vm_variable(vm, VM_MIRROR_CLASS)) ==
				 class->address;
	}
	return 2 * sound > tried;
}

int classes_load(struct classes *classes, bool (*keep_going)(void *context), void *context)
{
	const struct vm *vm = classes->encoding.vm;
	uint64_t first = vm_variable(vm, VM_LOADERS), loader = first;
	struct table counts;
	int result = 0;

	classes_clear(classes);
	table_init(&classes->indexes, sizeof(uint32_t), MOST_CLASSES);
	table_init(&counts, sizeof(uint32_t), MOST_CLASSES);
	for (size_t i = 0; loader && i < MOST_CLASSES;
	     i++, loader = vm_field(vm, loader, VM_LOADER_NEXT))
		tally(&counts, class_of_loader(&classes->encoding, loader));
	loader = first;
	for (size_t i = 0; result == 0 && loader && i < MOST_CLASSES;
	     i++, loader = vm_field(vm, loader, VM_LOADER_NEXT))
		result = keep_going(context) ? add_loader(classes, loader, &counts) : -ECANCELED;
	table_clear(&counts);
	settle(classes, &counts);
	table_clear(&counts);
	return result == 0 && !is_consistent(classes) ? -ENOTSUP : result;
}

void classes_clear(struct classes *classes)
{
	free(classes->items);
	free(classes->runs);
	table_clear(&classes->indexes);
	*classes = (struct classes){ classes->encoding };
}
