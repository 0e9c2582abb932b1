/* Most collections move only young objects, and leave the old copies readable for a while, so a
 * census goes on through them. */
#include "lang/hotspot/heap.h"
#include "lang/hotspot/fields.h"
#include "lang/hotspot/roots.h"
#include "lang/hotspot/signals.h"
#include "lang/hotspot/stacks.h"

#define CACHE_BYTES (8 * MIB)
/* A class has two types: the second is for objects that are part of a collection or a string. */
#define PART 1U
#define FIRST_TYPE 2U
#define SLOT_BYTES 4
/* After a collection, more lost objects than this may have been the way to many others. */
#define MOST_REFUSED_SHARE 0.002
#define FEW_REFUSED 64
/* A full collection says how much is live. It may keep soft references, which a census does not. */
#define LEAST_AGREEMENT 0.75
#define MOST_AGREEMENT 1.15

struct java_heap {
	struct heap_reader reader;
	struct presence *presence;
	struct vm vm;
	struct pages *pages;
	struct gauges gauges;
	struct classes classes;
	struct roots roots;
	uint64_t collections, compactions;    /* those that had ended when the census began */
	const struct java_class *recent[256]; /* by a hash of their addresses */
};

static void java_close(struct heap_reader *reader)
{
	struct java_heap *heap = (struct java_heap *)reader;

	roots_clear(&heap->roots);
	classes_clear(&heap->classes);
	free(heap->pages);
	free(heap);
}

static int java_signals(struct heap_reader *reader, struct heap_signals *signals)
{
	struct java_heap *heap = (struct java_heap *)reader;
	int result = 0;

	pages_forget(heap->pages);
	if (!heap->vm.version)
		result = vm_read_tables(heap->presence, heap->pages, &heap->vm);
	if (result == 0)
		result = encoding_read(&heap->vm, &heap->classes.encoding);
	if (result == 0)
		gauges_read(&heap->gauges, &heap->classes.encoding, signals);
	return heap->pages->ended ? -ESRCH : result;
}

static int java_begin(struct heap_reader *reader, struct error *error)
{
	struct java_heap *heap = (struct java_heap *)reader;
	const struct vm *vm = &heap->vm;
	struct heap_signals signals = { 0 };
	int result = java_signals(reader, &signals);
	bool collecting = vm_field(vm, vm_variable(vm, VM_HEAP), VM_COLLECTING);

	if (result < 0)
		return error_set(error, result, "the JVM's heap cannot be read: %s",
				 strerror(-result));
	if (vm_variable(vm, VM_USES_Z))
		return error_set(error, -ENOTSUP,
				 "ZGC moves objects without mending the references to them");
	heap->collections = signals.collections - collecting;
	heap->compactions = gauges_compactions(&heap->gauges, vm);
	heap->compactions -= collecting && heap->compactions;
	return 0;
}

static bool keep_going(void *walk)
{
	return heap_keep_going(walk);
}

static int java_roots(struct heap_reader *reader, struct heap_walk *walk)
{
	struct java_heap *heap = (struct java_heap *)reader;
	struct heap_signals signals = { 0 };
	int result = classes_load(&heap->classes, keep_going, walk);

	memset(heap->recent, 0, sizeof(heap->recent));
	if (result == 0)
		roots_give(&heap->roots, &heap->classes, walk);
	if (result == -ENOTSUP && java_signals(reader, &signals) == 0 &&
	    signals.collections != heap->collections)
		return -EAGAIN; /* the mirrors were on the move */
	return result;
}

/* As classes_of_object(), which is too slow to ask of each. */
static inline const struct java_class *class_at(struct java_heap *heap, uint64_t object)
{
	const struct encoding *encoding = &heap->classes.encoding;
	uint64_t address = object_is_in_heap(encoding, object) ? object_class(encoding, object) : 0;
	const struct java_class **recent = &heap->recent[address * 0x9e3779b97f4a7c15ULL >> 56];

	if (!*recent || (*recent)->address != address)
		*recent = classes_find(&heap->classes, address);
	return *recent;
}

static uint32_t type_of(const struct java_heap *heap, const struct java_class *class)
{
	return FIRST_TYPE + 2 * (uint32_t)(class - heap->classes.items);
}

static const struct java_class *class_of(const struct java_heap *heap, uint32_t type)
{
	return &heap->classes.items[(type - FIRST_TYPE) / 2];
}

/* References from `address` on. Each has the next slot, unless they are elements. */
static void give_run(const struct java_heap *heap, struct heap_walk *walk, uint64_t address,
		     uint64_t count, uint32_t role, uint32_t slot)
{
	const struct encoding *encoding = &heap->classes.encoding;
	size_t width = encoding->oop_bytes;

	while (count > 0) {
		size_t some = MIN(count, (PAGE_BYTES - address % PAGE_BYTES) / width ?: 1);
		const void *bytes = pages_borrow(heap->pages, address, some * width);

		for (size_t i = 0; bytes && i < some; i++) {
			uint64_t target =
				width == 4
					? object_of_narrow(encoding, ((const uint32_t *)bytes)[i])
					: ((const uint64_t *)bytes)[i];

			if (target)
				heap_edge(walk, target, role,
					  slot == HEAP_ELEMENT ? slot
							       : slot + i * width / SLOT_BYTES);
		}
		address += some * width;
		count -= some;
		slot += slot == HEAP_ELEMENT ? 0 : some * width / SLOT_BYTES;
		if (count > 0 && !heap_keep_going(walk))
			return;
	}
}

static uint64_t aligned(const struct java_heap *heap, uint64_t bytes)
{
	return (bytes + heap->classes.encoding.alignment - 1) &
	       -(uint64_t)heap->classes.encoding.alignment;
}

static uint64_t array_bytes(const struct java_heap *heap, const struct java_class *class,
			    uint64_t array)
{
	return aligned(heap,
		       class->bytes + ((uint64_t)object_array_length(&heap->classes.encoding, array)
				       << class->element_shift));
}

static bool fits(const struct java_heap *heap, uint64_t address, uint64_t bytes)
{
	const struct encoding *encoding = &heap->classes.encoding;

	return address - encoding->heap_start + bytes <= encoding->heap_bytes;
}

/* A class keeps its statics, the strings and call sites that its code has used, and its loader. */
static void visit_mirror(struct java_heap *heap, struct heap_walk *walk, struct heap_object *object)
{
	const struct vm *vm = &heap->vm;
	const struct java_class *class = classes_find(
		&heap->classes,
		pages_read_word(heap->pages, object->address + vm_variable(vm, VM_MIRROR_CLASS)));
	uint32_t offset = heap->classes.statics_offset;
	uint64_t cache;

	object->bytes =
		8 * pages_read_number(heap->pages,
				      object->address + vm_variable(vm, VM_MIRROR_WORDS), 4);
	if (!class || class->form == FORM_REFERENCES || class->form == FORM_PRIMITIVES)
		return;
	if (!class->lasts)
		give_run(heap, walk, object->address + offset, class->static_count, 0,
			 offset / SLOT_BYTES);
	cache = vm_field(vm, vm_field(vm, class->address, VM_CLASS_POOL), VM_POOL_CACHE);
	heap_edge(
		walk,
		object_of_handle(&heap->classes.encoding, vm_field(vm, cache, VM_CACHE_CONSTANTS)),
		PART, HEAP_ELEMENT);
}

static void give_chunk_edge(uint64_t object, uint64_t method, void *walk)
{
	(void)method;
	heap_vague_edge(walk, object, 0, HEAP_ELEMENT);
}

/* Sets what its form adds to an instance. Returns whether its fields are still to be given. */
static bool visit_special(struct java_heap *heap, struct heap_walk *walk,
			  const struct java_class *class, struct heap_object *object)
{
	const struct encoding *encoding = &heap->classes.encoding;
	const uint32_t *offsets = class->offsets;
	uint64_t address = object->address, words, value;
	const struct java_class *kind;

	switch (class->form) {
	case FORM_STRING:
		value = object_field(encoding, address, offsets[0]);
		kind = class_at(heap, value);
		if (!kind || kind->form != FORM_PRIMITIVES)
			return true;
		words = array_bytes(heap, kind, value);
		if (fits(heap, value, words))
			heap_leaf(walk, value, type_of(heap, kind) + PART, words);
		return false;
	case FORM_MIRROR:
		visit_mirror(heap, walk, object);
		return true;
	case FORM_BUFFER: /* a slice has no cleaner, and a mapped file has a descriptor */
		if (object_field(encoding, address, offsets[1]) &&
		    !object_field(encoding, address, offsets[2]))
			object->outside = pages_read_number(heap->pages, address + offsets[0], 4);
		return true;
	case FORM_FINALIZER:
		if (object_field(encoding, address, offsets[1]))
			heap_edge(walk, object_field(encoding, address, offsets[0]), 0,
				  offsets[0] / SLOT_BYTES);
		return true;
	case FORM_STACK_CHUNK:
		words = pages_read_number(heap->pages, address + offsets[0], 4);
		value = pages_read_number(heap->pages, address + offsets[1], 4);
		object->bytes += 8 * words;
		stack_scan_range(&heap->classes,
				 address + class->bytes + 8 * (value - MIN(value, 2)),
				 address + object->bytes, 0, give_chunk_edge, walk);
		return true;
	case FORM_LOCAL_ENTRY:
		return !table_find(&heap->roots.entries, address);
	default:
		return true;
	}
}

static int java_visit(struct heap_reader *reader, struct heap_walk *walk,
		      struct heap_object *object)
{
	struct java_heap *heap = (struct java_heap *)reader;
	const struct java_class *class = class_at(heap, object->address);
	bool is_array = class && (class->form == FORM_REFERENCES || class->form == FORM_PRIMITIVES);

	if (!class)
		return heap->pages->ended ? -ESRCH : -EFAULT;
	object->type =
		type_of(heap, class) + (object->type == PART && (is_array || class->is_collection));
	object->bytes = is_array ? array_bytes(heap, class, object->address) : class->bytes;
	if (!fits(heap, object->address, object->bytes))
		return -EFAULT;
	if (class->form == FORM_REFERENCES)
		give_run(heap, walk, object->address + class->bytes,
			 object_array_length(&heap->classes.encoding, object->address), 0,
			 HEAP_ELEMENT);
	if (!is_array && (class->form == FORM_INSTANCE || visit_special(heap, walk, class, object)))
		for (const struct run *run = heap->classes.runs + class->first_run;
		     run < heap->classes.runs + class->first_run + class->run_count; run++)
			give_run(heap, walk, object->address + run->offset, run->count,
				 class->is_collection ? PART : 0,
				 class->is_link ? HEAP_ELEMENT : run->offset / SLOT_BYTES);
	if (!class->lasts)
		heap_edge(walk, class->mirror, 0, 0);
	return fits(heap, object->address, object->bytes) ? 0 : -EFAULT;
}

static bool java_is_spoiled(struct heap_reader *reader, const struct heap_tally *tally)
{
	struct java_heap *heap = (struct java_heap *)reader;
	struct heap_signals signals = { 0 };
	double live;

	if (java_signals(reader, &signals) < 0)
		return true;
	if (signals.collections == heap->collections)
		return false;
	if (tally->refused > FEW_REFUSED + MOST_REFUSED_SHARE * tally->objects)
		return true;
	live = signals.pools[HEAP_POOL_OBJECTS].live_bytes;
	return gauges_compactions(&heap->gauges, &heap->vm) != heap->compactions &&
	       (tally->bytes < LEAST_AGREEMENT * live || tally->bytes > MOST_AGREEMENT * live);
}

static unsigned java_describe_type(struct heap_reader *reader, uint32_t type,
				   struct heap_name *name)
{
	struct java_heap *heap = (struct java_heap *)reader;
	const struct java_class *class = class_of(heap, type);

	snprintf(name->text, sizeof(name->text), "%s", class_name(&heap->vm, class->address).text);
	return (type - FIRST_TYPE) % 2 == PART || class->is_link ? HEAP_INTERNAL : 0;
}

static void java_name_root(struct heap_reader *reader, uint64_t label, struct heap_name *name)
{
	struct java_heap *heap = (struct java_heap *)reader;

	roots_name(&heap->roots, &heap->classes, label, name);
}

static void java_name_edge(struct heap_reader *reader, const struct heap_step *step,
			   struct heap_name *name)
{
	struct java_heap *heap = (struct java_heap *)reader;
	const struct vm *vm = &heap->vm;
	const struct java_class *class = class_of(heap, step->from_type);
	uint32_t offset = step->slot * SLOT_BYTES;
	bool is_static = class->form == FORM_MIRROR && offset >= heap->classes.statics_offset;

	if (is_static)
		class = classes_find(
			&heap->classes,
			pages_read_word(heap->pages,
					step->from + vm_variable(vm, VM_MIRROR_CLASS)));
	if (class)
		snprintf(name->text, sizeof(name->text), "%s",
			 offset ? class_field_name(vm, class->address, is_static, offset).text
				: "class");
}

static const struct heap_methods methods = {
	.runtime = "hotspot",
	.close = java_close,
	.signals = java_signals,
	.begin = java_begin,
	.roots = java_roots,
	.visit = java_visit,
	.is_spoiled = java_is_spoiled,
	.describe_type = java_describe_type,
	.name_root = java_name_root,
	.name_edge = java_name_edge,
};

int hotspot_heap_open(struct presence *presence, struct heap_reader **reader, struct error *error)
{
	struct java_heap *heap = calloc(1, sizeof(*heap));
	AUTO(heap_reader_close) struct heap_reader *made = heap ? &heap->reader : NULL;

	if (!heap)
		return -ENOMEM;
	*heap = (struct java_heap){ { &methods },
				    presence,
				    .pages = pages_new(presence->process->memory, CACHE_BYTES) };
	if (!heap->pages)
		return -ENOMEM;
	if (vm_read_tables(presence, heap->pages, &heap->vm) == -ENOTSUP)
		return error_set(
			error, -ENOTSUP,
			"this JVM is older than Java %d, or lays out its classes in a way that "
			"leakd does not know",
			VM_OLDEST_VERSION);
	*reader = TAKE(made);
	return 0;
}
