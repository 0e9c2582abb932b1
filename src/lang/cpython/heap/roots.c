#include "lang/cpython/heap/roots.h"

#include "lang/cpython/heap/containers.h"
#include "lang/cpython/heap/frames.h"

#define MOST_MODULES 100000
#define MOST_FRAMES 1000000
#define MOST_THREADS 65536
#define EARLY_GLOBALS 32 /* a module's name and file are among its first entries */
#define MODULE_DICT 16

struct module_search {
	struct lister lister;
	struct kinds *kinds;
	struct heap_walk *walk;
	size_t count;
};

struct globals_search {
	struct lister lister;
	struct python_kind kind;
	size_t left;
};

size_t roots_find_interpreters(const struct classes *classes,
			       uint64_t interpreters[MOST_INTERPRETERS])
{
	const struct cpython *python = classes->python;
	uint64_t next = word_at(classes, python->runtime_address +
						 python->layout.offsets.runtime_interpreters);
	size_t count = 0;

	for (; next && count < MOST_INTERPRETERS;
	     next = word_at(classes, next + python->layout.offsets.interpreter_next))
		interpreters[count++] = next;
	return count;
}

static bool is_dict(struct classes *classes, uint64_t object)
{
	const struct python_class *class = class_of(classes, object);

	return class && class->form == FORM_DICT;
}

uint64_t roots_find_modules(struct classes *classes, uint64_t interpreter)
{
	uint64_t modules =
		word_at(classes, interpreter + classes->python->layout.offsets.interpreter_modules);

	return is_dict(classes, modules) ? modules : 0;
}

static bool note_global(struct lister *lister, const struct link *link)
{
	struct globals_search *search = (struct globals_search *)lister;
	char key[sizeof("__name__") + 1];

	if (link->kind != LINK_ATTRIBUTE)
		return true;
	classes_read_text(lister->classes, link->name, key, sizeof(key));
	if (strcmp(key, "__name__") == 0)
		search->kind.subject = link->object;
	if (strcmp(key, "__file__") == 0)
		search->kind.file = link->object;
	return --search->left > 0 && !(search->kind.subject && search->kind.file);
}

static bool add_module(struct lister *lister, const struct link *link)
{
	struct module_search *search = (struct module_search *)lister;
	struct classes *classes = lister->classes;
	const struct python_class *class = class_of(classes, link->object);
	uint64_t dict = word_at(classes, link->object + MODULE_DICT);
	struct globals_search globals = {
		{ classes, note_global },
		{ class_of(classes, dict), PURPOSE_NAMESPACE, .is_module = true },
		classes->layout->dicts == DICT_OPEN ? MOST_MODULES : EARLY_GLOBALS
	};
	char name[sizeof("__main__") + 1];

	if (class && class->form == FORM_MODULE && is_dict(classes, dict) &&
	    !heap_is_reached(search->walk, dict)) {
		dict_items(&globals.lister, dict, PURPOSE_NAMESPACE);
		classes_read_text(classes, globals.kind.subject, name, sizeof(name));
		globals.kind.is_main = strcmp(name, "__main__") == 0;
		heap_root(search->walk, dict, kinds_add(search->kinds, globals.kind),
			  HEAP_ROOT_LIBRARY, 0);
	}
	return ++search->count < MOST_MODULES && heap_keep_going(search->walk);
}

static void add_frames(struct classes *classes, struct heap_walk *walk, uint64_t thread,
		       size_t *left)
{
	const struct cpython_layout *layout = &classes->python->layout;
	uint64_t frame = word_at(classes, thread + layout->offsets.thread_frame), milestone = 0;

	if (layout->rules.indirect)
		frame = word_at(classes, frame + layout->rules.indirect_offset);
	for (size_t depth = 1; frame && frame != milestone && *left > 0; depth++, --*left) {
		uint64_t mark =
			pages_read_number(classes->pages, frame + layout->offsets.frame_mark, 1);
		uint64_t code = frame_read_code(classes, frame);

		if (code && !(layout->rules.shim_mark && mark >= layout->rules.shim_mark))
			heap_root(walk, frame,
				  classes->layout->code_free_names ? PURPOSE_OWN : PURPOSE_RUNNING,
				  HEAP_ROOT_STACK, code);
		if (!(depth & (depth - 1)))
			milestone = frame;
		frame = word_at(classes, frame + layout->offsets.frame_previous);
	}
}

void roots_add(struct kinds *kinds, struct heap_walk *walk, uint64_t interpreter)
{
	struct classes *classes = kinds->classes;
	const struct script_offsets *offsets = &classes->python->layout.offsets;
	struct module_search search = { { classes, add_module }, kinds, walk };
	uint64_t modules = roots_find_modules(classes, interpreter);
	uint64_t thread = word_at(classes, interpreter + offsets->interpreter_threads);
	size_t frames_left = MOST_FRAMES;

	if (modules)
		dict_items(&search.lister, modules, PURPOSE_OWN);
	for (int i = 0; thread && i < MOST_THREADS && heap_keep_going(walk); i++) {
		add_frames(classes, walk, thread, &frames_left);
		thread = word_at(classes, thread + offsets->thread_next);
	}
}
