#include "lang/cpython/heap/kinds.h"

#include "lang/cpython/heap/frames.h"

#define MOST_KINDS 1000000
#define OLD_INSTANCE_CLASS 16
#define OLD_CLASS_NAME 32
#define LONGEST_FILE 512

/* An object of any other form is the program's own, whatever leads to it. */
static const unsigned suited_forms[PURPOSE_COUNT] = {
	[PURPOSE_NAMESPACE] = 1U << FORM_DICT,
	[PURPOSE_NAMESPACES] = 1U << FORM_DICT,
	[PURPOSE_PART] = 1U << FORM_FRAME,
	[PURPOSE_RUNTIME] = 1U << FORM_STRING | 1U << FORM_BYTES | 1U << FORM_UNICODE |
			    1U << FORM_TUPLE | 1U << FORM_DICT | 1U << FORM_CELL |
			    1U << FORM_WEAK_REFERENCE,
};

void kinds_init(struct kinds *kinds, struct classes *classes)
{
	*kinds = (struct kinds){ classes };
	table_init(&kinds->numbers, sizeof(uint32_t), MOST_KINDS);
}

void kinds_forget(struct kinds *kinds)
{
	free(TAKE(kinds->items));
	kinds->count = 0;
	table_clear(&kinds->numbers);
}

uint32_t kinds_add(struct kinds *kinds, struct python_kind kind)
{
	struct python_kind *added =
		kinds->count < MOST_KINDS ? ARRAY_APPEND(kinds->items, kinds->count) : NULL;

	if (!added)
		return 0;
	*added = kind;
	return (uint32_t)kinds->count - 1 + FIRST_KIND;
}

static uint64_t subject_of(struct classes *classes, uint64_t object,
			   const struct python_class *class)
{
	const struct heap_layout *layout = classes->layout;

	switch (class->form) {
	case FORM_OLD_INSTANCE:
		return word_at(classes, object + OLD_INSTANCE_CLASS);
	case FORM_FUNCTION:
		return word_at(classes, object + layout->function_closure)
			       ? word_at(classes, object + layout->function_code)
			       : 0;
	case FORM_GENERATOR:
	case FORM_COROUTINE:
		return frame_read_code(classes, frame_within(classes, object, class));
	default:
		return 0;
	}
}

uint32_t kind_of(struct kinds *kinds, uint64_t object, struct python_class *class,
		 enum purpose purpose)
{
	uint64_t subject = class ? subject_of(kinds->classes, object, class) : 0;
	uint32_t *number;

	if (class && !(suited_forms[purpose] >> class->form & 1))
		purpose = PURPOSE_OWN;
	if (class && !subject)
		number = &class->types[purpose];
	else
		number = table_insert(&kinds->numbers,
				      (hash_word(subject) + (class ? class->address : 0)) | 1);
	if (number && !*number)
		*number = kinds_add(kinds, (struct python_kind){ class, purpose, subject });
	return number ? *number : 0;
}

static bool describe_file(struct classes *classes, uint64_t object, struct heap_name *name)
{
	char file[LONGEST_FILE];

	if (!classes_read_text(classes, object, file, sizeof(file)))
		return false;
	snprintf(name->place, sizeof(name->place), "%.150s", basename(file));
	return cpython_is_own_file(file);
}

bool code_describe(struct classes *classes, uint64_t code, struct heap_name *name)
{
	const struct script_offsets *offsets = &classes->python->layout.offsets;
	char function[sizeof(name->text) - 20];

	classes_read_text(classes, word_at(classes, code + offsets->code_qualified_name), function,
			  sizeof(function));
	snprintf(name->text, sizeof(name->text), "%s()", function[0] ? function : "?");
	return describe_file(classes, word_at(classes, code + offsets->code_file), name);
}

/* The application's coroutines are scopes: the event loop's way to one would tell nobody much. */
unsigned kind_describe(struct kinds *kinds, uint32_t type, struct heap_name *name)
{
	const struct python_kind *kind = kind_at(kinds, type);
	struct classes *classes = kinds->classes;
	enum form form = kind->class ? kind->class->form : FORM_FRAME;

	if (kind->is_module) {
		classes_read_text(classes, kind->subject, name->text, sizeof(name->text));
		/* A script from standard input or from -c has no file. */
		return describe_file(classes, kind->file, name) || kind->is_main
			       ? HEAP_SCOPE
			       : HEAP_SCOPE | HEAP_LIBRARY;
	}
	if (form == FORM_OLD_INSTANCE) {
		classes_read_text(classes, word_at(classes, kind->subject + OLD_CLASS_NAME),
				  name->text, sizeof(name->text));
		return 0;
	}
	if (kind->subject)
		return code_describe(classes, kind->subject, name) && form == FORM_COROUTINE
			       ? HEAP_SCOPE
			       : 0;
	snprintf(name->text, sizeof(name->text), "%s", kind->class ? kind->class->name : "frame");
	if (form == FORM_CODE || kind->purpose == PURPOSE_RUNTIME)
		return HEAP_RUNTIME;
	return kind->purpose == PURPOSE_OWN || kind->purpose == PURPOSE_RUNNING ? 0 : HEAP_INTERNAL;
}
