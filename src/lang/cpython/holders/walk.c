#include "lang/cpython/holders/walk.h"

#include <string.h>

#define MOST_NODES 500000
#define MOST_NAMES 20000 /* of one namespace */
#define MOST_ITEMS 2000	 /* of one container */
#define MANY_ITEMS 64
#define MOST_BULK_ITEMS 16 /* of a container inside one item among many */
#define NODES_FOR_FRAMES 100000
#define MOST_FRAMES 4096
#define MOST_INTERPRETERS 16
#define LONGEST_PATH 24 /* links */

struct walker {
	struct walk *walk;
	struct table seen;
	uint32_t parent;
	bool wants_main, in_bulk;
};

static bool is_subscript(enum link_kind kind)
{
	return kind >= LINK_KEY;
}

static bool read_text(struct objects *objects, uint64_t object, char *text, size_t size)
{
	const struct type *type = object_type(objects, object);

	return type && type->form == FORM_STRING && object_length(objects, object, type) < size &&
	       cpython_read_string(objects->reader->pages->memory, &objects->python->layout, object,
				   text, size) == 0;
}

static void add_node(struct walker *walker, struct link link)
{
	struct walk *walk = walker->walk;
	/* A coroutine is named by its function, not by the event loop's way to it. */
	bool is_root = walker->parent == NO_PARENT || link.kind == LINK_FRAME;
	struct node parent = is_root ? (struct node){ 0 } : walk->nodes[walker->parent];
	struct node *node = table_insert(&walker->seen, link.object)
				    ? ARRAY_APPEND(walk->nodes, walk->count)
				    : NULL;
	uint64_t step = hash_word(link.key) + link.kind;

	walk->is_partial |= !node;
	if (node)
		*node = (struct node){
			link.object,
			link.key,
			hash_word(parent.path + step + (link.kind == LINK_FRAME ? link.object : 0)),
			hash_word(parent.pattern + (is_subscript(link.kind) ? link.kind : step)),
			is_root ? NO_PARENT : walker->parent,
			link.kind,
			walker->in_bulk
		};
}

static void add_link(struct link link, void *context)
{
	struct walker *walker = context;
	const struct type *type;

	if (table_find(&walker->seen, link.object))
		return;
	if (link.kind == LINK_KEY && walker->walk->nodes[walker->parent].link == LINK_NAMESPACE)
		link.kind = LINK_ATTRIBUTE;
	type = link.kind == LINK_FRAME ? NULL : object_type(&walker->walk->objects, link.object);
	if (link.kind == LINK_FRAME || (type && type_may_hold(type)))
		add_node(walker, link);
}

/* __main__ goes first, so that of two paths that are as short, the application's own is given. */
static void add_module(struct link link, void *context)
{
	struct walker *walker = context;
	char name[NAME_SIZE];

	if (walker->wants_main &&
	    !(read_text(&walker->walk->objects, link.key, name, sizeof(name)) &&
	      strcmp(name, "__main__") == 0))
		return;
	link.kind = LINK_MODULE;
	add_link(link, walker);
}

static void add_modules(struct walker *walker, uint64_t interpreter)
{
	struct objects *objects = &walker->walk->objects;
	uint64_t modules = reader_word(
		objects->reader, interpreter + objects->python->layout.offsets.interpreter_modules);
	const struct type *type = object_type(objects, modules);

	for (int pass = 0; type && type->form == FORM_DICT && pass < 2; pass++) {
		walker->wants_main = pass == 0;
		object_visit_items(objects, modules, type, MOST_NAMES, add_module, walker);
	}
}

static void add_frames(struct walker *walker, uint64_t interpreter)
{
	struct objects *objects = &walker->walk->objects;
	const struct cpython_layout *layout = &objects->python->layout;
	struct reader *reader = objects->reader;
	uint64_t thread = reader_word(reader, interpreter + layout->offsets.interpreter_threads);

	for (int left = MOST_FRAMES; thread && left-- > 0;
	     thread = reader_word(reader, thread + layout->offsets.thread_next)) {
		uint64_t frame = reader_word(reader, thread + layout->offsets.thread_frame);

		if (layout->rules.indirect)
			frame = reader_word(reader, frame + layout->rules.indirect_offset);
		for (; frame && left-- > 0 && reader_step(reader);
		     frame = reader_word(reader, frame + layout->offsets.frame_previous))
			frame_visit(objects, frame, add_link, walker);
	}
}

static void open_node(struct walker *walker, uint32_t index)
{
	struct objects *objects = &walker->walk->objects;
	struct node node = walker->walk->nodes[index];
	const struct type *type =
		node.link == LINK_FRAME ? NULL : object_type(objects, node.object);
	uint64_t most = node.is_bulk ? MOST_BULK_ITEMS : MOST_ITEMS;

	walker->parent = index;
	walker->in_bulk = node.is_bulk;
	if (node.link == LINK_FRAME)
		frame_visit_locals(objects, node.object, add_link, walker);
	if (!type)
		return;
	object_visit_attributes(objects, node.object, type, add_link, walker);
	if (node.link == LINK_NAMESPACE)
		most = MOST_NAMES;
	else
		walker->in_bulk |= object_length(objects, node.object, type) > MANY_ITEMS;
	object_visit_items(objects, node.object, type, most, add_link, walker);
}

/* Frames come second: what a module can name should not be named after a passing call. */
void walk_run(struct walk *walk)
{
	static void (*const starts[])(struct walker *, uint64_t) = { add_modules, add_frames };
	const struct cpython *python = walk->objects.python;
	struct reader *reader = walk->objects.reader;
	struct walker walker = { walk };
	uint32_t next = 0;

	table_init(&walker.seen, 0, MOST_NODES - NODES_FOR_FRAMES);
	for (size_t i = 0; i < COUNT(starts); i++) {
		uint64_t interpreter =
			reader_word(reader, python->runtime_address +
						    python->layout.offsets.runtime_interpreters);

		walker.parent = NO_PARENT;
		walker.in_bulk = false;
		for (int j = 0; interpreter && j < MOST_INTERPRETERS; j++) {
			starts[i](&walker, interpreter);
			interpreter = reader_word(
				reader, interpreter + python->layout.offsets.interpreter_next);
		}
		while (next < walk->count && walk->count < walker.seen.limit && reader_step(reader))
			open_node(&walker, next++);
		walk->is_partial |= next < walk->count;
		next = (uint32_t)walk->count;
		walker.seen.limit = MOST_NODES;
	}
	walk->is_partial |= !walk->count || !reader_step(reader) || reader->pages->met_swap;
	table_clear(&walker.seen);
}

void walk_clear(struct walk *walk)
{
	objects_clear(&walk->objects);
	table_clear(&walk->names);
	free(TAKE(walk->nodes));
	walk->count = 0;
}

static void learn_name(struct link link, void *walk)
{
	(void)table_insert(&((struct walk *)walk)->names, link.object);
}

static void learn_names(struct walk *walk, const struct node *node)
{
	struct objects *objects = &walk->objects;
	const struct type *type = object_type(objects, node->object);
	uint64_t code, names;

	if (node->link == LINK_FRAME)
		code = frame_code(objects, node->object);
	else if (type && type->form == FORM_FUNCTION)
		code = reader_word(objects->reader, node->object + objects->layout->function_code);
	else
		return;
	names = reader_word(objects->reader, code + objects->layout->code_names);
	type = object_type(objects, names);
	if (type && type->form == FORM_TUPLE)
		object_visit_items(objects, names, type, MOST_NAMES, learn_name, walk);
}

/* setattr() and __dict__ make attributes of a user's data. A name that code uses is interned, so it
 * is the very object that the attribute has. */
static bool is_named_in_code(struct walk *walk, const struct node *node)
{
	if (walk->names.limit == 0) {
		table_init(&walk->names, 0, MOST_NODES);
		for (size_t i = 0; i < walk->count && reader_step(walk->objects.reader); i++)
			learn_names(walk, &walk->nodes[i]);
	}
	return walk->nodes[node->parent].link == LINK_FRAME || table_find(&walk->names, node->key);
}

static void print_link(struct walk *walk, const struct node *node, bool varies, FILE *out)
{
	static const char *const fields[] = { [FIELD_CLASS] = "__class__",
					      [FIELD_DEFAULTS] = "__defaults__",
					      [FIELD_KEYWORD_DEFAULTS] = "__kwdefaults__",
					      [FIELD_CELL] = "cell_contents" };
	static const struct {
		const char *before, *after, *unnamed;
	} styles[] = {
		[LINK_MODULE] = { "", "", "<module>" },
		[LINK_ATTRIBUTE] = { ".", "", ".<attribute>" },
		[LINK_MEMBER] = { ".", "", ".<attribute>" },
		[LINK_FIELD] = { ".", "" },
		[LINK_NAMESPACE] = { .unnamed = ".__dict__" },
		[LINK_HIDDEN] = { .unnamed = ".<internal>" },
		[LINK_FRAME] = { "<locals of ", ">", "<locals>" },
		[LINK_KEY] = { .unnamed = "[...]" },
		[LINK_INDEX] = { "[", "]" },
		[LINK_ELEMENT] = { .unnamed = "[...]" },
	};
	struct objects *objects = &walk->objects;
	char text[2 * NAME_SIZE] = "";
	bool named = true;

	if (node->link == LINK_INDEX)
		snprintf(text, sizeof(text), "%llu", (unsigned long long)node->key);
	else if (node->link == LINK_FIELD)
		snprintf(text, sizeof(text), "%s", fields[node->key]);
	else if (node->link == LINK_MEMBER)
		named = object_read_name(objects, node->key, text, NAME_SIZE);
	else
		named = styles[node->link].before &&
			(node->link != LINK_ATTRIBUTE || is_named_in_code(walk, node)) &&
			read_text(objects, node->key, text, sizeof(text));
	if (varies)
		fputs("[*]", out);
	else if (named)
		fprintf(out, "%s%s%s", styles[node->link].before, text, styles[node->link].after);
	else
		fputs(styles[node->link].unnamed, out);
}

static uint32_t ancestor(const struct walk *walk, uint32_t node, size_t steps)
{
	while (steps-- && walk->nodes[node].parent != NO_PARENT)
		node = walk->nodes[node].parent;
	return node;
}

char *walk_path(struct walk *walk, uint32_t node, const uint32_t *others, size_t other_count)
{
	size_t depth = 0, size;
	char *path = NULL;
	FILE *out = open_memstream(&path, &size);

	if (!out)
		return NULL;
	for (uint32_t i = node; walk->nodes[i].parent != NO_PARENT; i = walk->nodes[i].parent)
		depth++;
	for (size_t up = depth + 1; up-- > 0;) {
		const struct node *step = &walk->nodes[ancestor(walk, node, up)];
		bool varies = false;

		if (up > LONGEST_PATH / 2 && depth - up == LONGEST_PATH / 2) {
			fputs(" ... ", out);
			up = LONGEST_PATH / 2;
			continue;
		}
		for (size_t i = 0; i < other_count && is_subscript(step->link); i++)
			varies |= walk->nodes[ancestor(walk, others[i], up)].key != step->key;
		if (step->link != LINK_NAMESPACE || up == 0)
			print_link(walk, step, varies, out);
	}
	if (fclose(out) != 0)
		free(TAKE(path));
	return path;
}
