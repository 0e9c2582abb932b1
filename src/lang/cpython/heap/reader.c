/* Objects never move, but one is freed the moment that it is dropped, so a pointer in a cached page
 * is soon stale. Where that would lose much, the page is read again. */
#include "lang/cpython/heap/reader.h"

#include "lang/cpython/heap/containers.h"
#include "lang/cpython/heap/roots.h"
#include "lang/cpython/heap/tracked.h"

#define CACHE_BYTES (8 * MIB)
#define MOST_REFRESHES 64  /* of the whole cache, in a census */
#define MOST_REREADS 16384 /* of one page */
#define MOST_TRIES 4	   /* of one object */
#define MOST_NAMES 2000000
#define MOST_NAMES_OF_CODE 65536
#define LARGE_TEXT (16 * KIB)
#define MOST_LARGE_TEXTS 65536

struct python_heap {
	struct heap_reader reader;
	struct classes classes;
	struct kinds kinds;
	uint64_t generations; /* Python 2's pointer to its collector's lists */
	struct table names;   /* the strings that code refers to attributes and globals by */
	struct table texts;   /* large strings, as they were when a name led to them */
	unsigned refreshes, rereads;
	bool has_looked_for_tracked;
};

struct large_text {
	uint64_t bytes;
	uint32_t type;
};

struct visitor {
	struct lister lister;
	struct python_heap *heap;
	struct heap_walk *walk;
	bool is_module, met_stale;
	size_t links;
};

static uint32_t slot_of(const struct link *link, bool is_module)
{
	if (link->kind <= LINK_GUESS)
		return HEAP_ELEMENT;
	/* Instances of one class may have their attributes in any order. */
	return is_module ? (uint32_t)MIN(link->index, HEAP_ELEMENT)
			 : (uint32_t)(hash_word(link->name) % HEAP_ELEMENT);
}

static bool ignore_link(struct lister *lister, const struct link *link)
{
	(void)lister;
	(void)link;
	return false;
}

/* A string that grows by += is a new object each time, and may be gone before its turn. */
static void note_text(struct python_heap *heap, uint64_t object, struct python_class *class)
{
	struct large_text *text;

	if ((class->form != FORM_STRING && class->form != FORM_BYTES) ||
	    word_at(&heap->classes, object + CPYTHON_OBJECT_SIZE) < LARGE_TEXT)
		return;
	text = table_insert(&heap->texts, object);
	if (text)
		*text = (struct large_text){ links_list(&(struct lister){ &heap->classes,
									  ignore_link },
							object, class, PURPOSE_OWN),
					     kind_of(&heap->kinds, object, class, PURPOSE_OWN) };
}

/* An object may be newer than the cached page that it is in. */
static struct python_class *class_now(struct python_heap *heap, uint64_t object)
{
	struct python_class *class = class_of(&heap->classes, object);

	if (class || heap->rereads == MOST_REREADS)
		return class;
	heap->rereads++;
	pages_forget_one(heap->classes.pages, object);
	return class_of(&heap->classes, object);
}

static bool add_edge(struct lister *lister, const struct link *link)
{
	struct visitor *visitor = (struct visitor *)lister;
	struct classes *classes = lister->classes;

	if (++visitor->links % 4096 == 0 && !heap_keep_going(visitor->walk))
		return false;
	if (link->object - classes->static_start < classes->static_size)
		return true;
	if (link->kind > LINK_GUESS && !heap_is_reached(visitor->walk, link->object)) {
		struct python_class *class = class_now(visitor->heap, link->object);

		visitor->met_stale |= !class;
		if (!class)
			return true;
		note_text(visitor->heap, link->object, class);
	}
	heap_edge(visitor->walk, link->object, link->purpose, slot_of(link, visitor->is_module));
	return true;
}

static void learn_names(struct python_heap *heap, uint64_t code)
{
	struct classes *classes = &heap->classes;
	uint64_t names = word_at(classes, code + classes->layout->code_names);

	for (uint64_t i = MIN(tuple_length(classes, names), MOST_NAMES_OF_CODE); i-- > 0;)
		table_insert(&heap->names, tuple_item(classes, names, i));
}

static bool refresh(struct python_heap *heap)
{
	if (heap->refreshes == MOST_REFRESHES)
		return false;
	heap->refreshes++;
	pages_forget(heap->classes.pages);
	return true;
}

static uint64_t storage_now(struct classes *classes, uint64_t object, enum form form)
{
	pages_forget_one(classes->pages, object + CPYTHON_OBJECT_SIZE);
	return container_large_storage(classes, object, form);
}

/* A large container's items move when it outgrows their block. Edges given twice do no harm. */
static uint64_t list_freshly(struct visitor *visitor, uint64_t object,
			     const struct python_kind *kind)
{
	struct classes *classes = visitor->lister.classes;
	enum form form = kind->class ? kind->class->form : FORM_PLAIN;
	bool is_large = container_large_storage(classes, object, form);
	/* A frame's variables come and go too fast to be worth the cache. */
	bool is_lasting = form != FORM_FRAME && form != FORM_GENERATOR && form != FORM_COROUTINE;

	for (int tries = 1;; tries++) {
		uint64_t storage = is_large ? storage_now(classes, object, form) : 0;
		uint64_t bytes = links_list(&visitor->lister, object, kind->class, kind->purpose);
		bool is_stale = TAKE_AND_SET(visitor->met_stale, false) && is_lasting;

		if (is_large)
			is_stale = storage_now(classes, object, form) != storage;
		if (!is_stale || tries == MOST_TRIES ||
		    (kind->class && class_of(classes, object) != kind->class) ||
		    !refresh(visitor->heap))
			return bytes;
	}
}

static int visit(struct heap_reader *reader, struct heap_walk *walk, struct heap_object *object)
{
	struct python_heap *heap = (struct python_heap *)reader;
	struct visitor visitor = { { &heap->classes, add_edge }, heap, walk };
	const struct large_text *text = table_find(&heap->texts, object->address);
	bool is_running = object->type == PURPOSE_RUNNING;
	struct python_class *class = is_running ? NULL : class_now(heap, object->address);
	size_t kinds = heap->kinds.count;
	struct python_kind kind;

	if (text) {
		object->type = text->type;
		object->bytes = text->bytes;
		return 0;
	}
	if (!class && !is_running)
		return heap->classes.pages->ended ? -ESRCH : -EFAULT;
	if (object->type < FIRST_KIND)
		object->type = kind_of(&heap->kinds, object->address, class, object->type);
	if (!object->type)
		return -EFAULT;
	kind = *kind_at(&heap->kinds, object->type);
	visitor.is_module = kind.is_module;
	/* One instance is enough to keep a class that nothing names. */
	if (class && heap->kinds.count > kinds && class->flags & FLAG_HEAP_TYPE)
		heap_edge(walk, class->address, PURPOSE_OWN, 0);
	if (class && class->form == FORM_CODE)
		learn_names(heap, object->address);
	object->bytes = list_freshly(&visitor, object->address, &kind);
	return 0;
}

static void forget(struct python_heap *heap)
{
	kinds_forget(&heap->kinds);
	classes_forget(&heap->classes);
	table_clear(&heap->names);
	table_clear(&heap->texts);
	heap->refreshes = heap->rereads = 0;
	heap->has_looked_for_tracked = false;
}

static int begin(struct heap_reader *reader, struct error *error)
{
	struct python_heap *heap = (struct python_heap *)reader;
	uint64_t interpreters[MOST_INTERPRETERS], modules = 0;
	size_t count;

	forget(heap);
	pages_forget(heap->classes.pages);
	count = roots_find_interpreters(&heap->classes, interpreters);
	if (count > 0)
		modules = roots_find_modules(&heap->classes, interpreters[count - 1]);
	if (heap->classes.pages->ended)
		return -ESRCH;
	if (!modules)
		return error_set(error, -ENODATA, "its interpreter is not running");
	tracked_measure_header(&heap->classes, modules);
	return 0;
}

static int roots(struct heap_reader *reader, struct heap_walk *walk)
{
	struct python_heap *heap = (struct python_heap *)reader;
	uint64_t interpreters[MOST_INTERPRETERS];

	for (size_t i = roots_find_interpreters(&heap->classes, interpreters); i-- > 0;)
		roots_add(&heap->kinds, walk, interpreters[i]);
	return 0;
}

/* The collector's lists were global up to 3.8. */
static int more_roots(struct heap_reader *reader, struct heap_walk *walk)
{
	struct python_heap *heap = (struct python_heap *)reader;
	const struct cpython *python = heap->classes.python;
	uint64_t states[MOST_INTERPRETERS] = { python->runtime_address };
	size_t count = 1;

	if (TAKE_AND_SET(heap->has_looked_for_tracked, true))
		return 0;
	pages_forget(heap->classes.pages);
	if (heap->generations)
		states[0] = word_at(&heap->classes, heap->generations);
	else if (python->layout.minor > 8)
		count = roots_find_interpreters(&heap->classes, states);
	tracked_add_roots(&heap->classes, walk, states, count);
	return heap->classes.pages->ended ? -ESRCH : 0;
}

static unsigned describe_type(struct heap_reader *reader, uint32_t type, struct heap_name *name)
{
	return kind_describe(&((struct python_heap *)reader)->kinds, type, name);
}

static void name_root(struct heap_reader *reader, uint64_t label, struct heap_name *name)
{
	code_describe(&((struct python_heap *)reader)->classes, label, name);
}

struct finder {
	struct lister lister;
	const struct heap_step *step;
	bool is_module;
	size_t left;
	struct link found;
};

static bool find_link(struct lister *lister, const struct link *link)
{
	struct finder *finder = (struct finder *)lister;

	if (slot_of(link, finder->is_module) == finder->step->slot &&
	    (!finder->found.object || link->object == finder->step->to))
		finder->found = *link;
	return finder->found.object != finder->step->to && --finder->left > 0;
}

/* setattr() and __dict__.update() make attributes of data. Those that code spells are shown. */
static void name_edge(struct heap_reader *reader, const struct heap_step *step,
		      struct heap_name *name)
{
	struct python_heap *heap = (struct python_heap *)reader;
	const struct python_kind *kind = kind_at(&heap->kinds, step->from_type);
	struct finder finder = {
		{ &heap->classes, find_link }, step, kind->is_module, 2 * HEAP_ELEMENT
	};
	const struct link *link = &finder.found;

	if (kind->class && kind->class->address == step->to)
		strcpy(name->text, "__class__");
	else if (!kind->class || class_of(&heap->classes, step->from) == kind->class)
		links_list(&finder.lister, step->from, kind->class, kind->purpose);
	if (link->kind == LINK_FIELD)
		snprintf(name->text, sizeof(name->text), "%s", (const char *)(uintptr_t)link->name);
	else if (link->kind == LINK_MEMBER)
		classes_read_name(&heap->classes, link->name, name->text, sizeof(name->text));
	else if (link->kind == LINK_VARIABLE ||
		 (link->kind == LINK_ATTRIBUTE && table_find(&heap->names, link->name)))
		classes_read_text(&heap->classes, link->name, name->text, sizeof(name->text));
}

static void close_heap(struct heap_reader *reader)
{
	struct python_heap *heap = (struct python_heap *)reader;

	forget(heap);
	free(heap->classes.pages);
	free(heap);
}

static const struct heap_methods methods = {
	.runtime = "cpython",
	.close = close_heap,
	.begin = begin,
	.roots = roots,
	.more_roots = more_roots,
	.visit = visit,
	.describe_type = describe_type,
	.name_root = name_root,
	.name_edge = name_edge,
};

int cpython_heap_open(const struct cpython *python, const struct image *image,
		      struct memory *memory, struct heap_reader **reader, struct error *error)
{
	AUTO(free) struct pages *pages = NULL;
	struct python_heap *heap;

	if (python->obstacle || !heap_layout_for(python->layout.minor))
		return error_set(error, -ENOTSUP,
				 "this %s is not an ordinary build of 2.7 or of 3.8 to 3.14",
				 python->name.text);
	pages = pages_new(memory, CACHE_BYTES);
	heap = pages ? calloc(1, sizeof(*heap)) : NULL;
	if (!heap)
		return error_set(error, -ENOMEM, "%s", strerror(ENOMEM));
	heap->reader.methods = &methods;
	heap->generations = cpython_symbol(image, python, "_PyGC_generation0");
	classes_init(&heap->classes, TAKE(pages), image, python);
	kinds_init(&heap->kinds, &heap->classes);
	table_init(&heap->names, 0, MOST_NAMES);
	table_init(&heap->texts, sizeof(struct large_text), MOST_LARGE_TEXTS);
	*reader = &heap->reader;
	return 0;
}
