/* A heap made of arrays, with a reader for it. Objects, types and names are numbered from 1. */
#pragma once

#include "heap/census.h"

#include <string.h>

enum toy_link { TOY_STRONG, TOY_VAGUE, TOY_LEAF, TOY_WEAK_ENTRY, TOY_DOUBTFUL, TOY_OUTDATED };

struct toy {
	struct heap_reader reader;
	struct toy_object {
		uint32_t type; /* 0 for something that is no object */
		uint64_t bytes, outside;
		struct toy_edge {
			uint32_t to, slot; /* an entry's slot is its key */
			enum toy_link link;
		} * edges;
		size_t edge_count;
		uint32_t origin; /* a name, or 0 */
	} * objects;
	size_t object_count;
	struct toy_type {
		const char *name;
		unsigned traits;
	} * types;
	size_t type_count;
	struct toy_root {
		uint32_t object, name;
		enum heap_root_kind kind;
	} * roots;
	size_t root_count;
	const char **names;
	size_t name_count;
	uint64_t spacing;	    /* of addresses */
	int spoilings, busy_begins; /* still to come */
	uint64_t visits;
	bool is_scattered;
};

#define TOY_APPEND(items, count) (*(ARRAY_APPEND(items, count) ?: (abort(), (items))))

static inline uint32_t toy_type(struct toy *toy, const char *name, unsigned traits)
{
	TOY_APPEND(toy->types, toy->type_count) = (struct toy_type){ name, traits };
	return (uint32_t)toy->type_count;
}

static inline uint32_t toy_object(struct toy *toy, uint32_t type, uint64_t bytes)
{
	TOY_APPEND(toy->objects, toy->object_count) = (struct toy_object){ type, bytes };
	return (uint32_t)toy->object_count;
}

/* NULL is an element's. */
static inline uint32_t toy_name(struct toy *toy, const char *name)
{
	for (size_t i = 0; name && i < toy->name_count; i++)
		if (strcmp(toy->names[i], name) == 0)
			return (uint32_t)i + 1;
	if (!name)
		return HEAP_ELEMENT;
	TOY_APPEND(toy->names, toy->name_count) = name;
	return (uint32_t)toy->name_count;
}

static inline void toy_link(struct toy *toy, uint32_t from, struct toy_edge edge)
{
	TOY_APPEND(toy->objects[from - 1].edges, toy->objects[from - 1].edge_count) = edge;
}

/* Both return the object that they lead to. */
static inline uint32_t toy_edge(struct toy *toy, uint32_t from, const char *name, uint32_t to)
{
	toy_link(toy, from, (struct toy_edge){ to, toy_name(toy, name) });
	return to;
}

static inline uint32_t toy_root(struct toy *toy, enum heap_root_kind kind, const char *name,
				uint32_t object)
{
	struct toy_root root = { object, toy_name(toy, name), kind };

	TOY_APPEND(toy->roots, toy->root_count) = root;
	return object;
}

static inline int toy_begin(struct heap_reader *reader, struct error *error)
{
	(void)error;
	return ((struct toy *)reader)->busy_begins-- > 0 ? -EAGAIN : 0;
}

static inline int toy_roots(struct heap_reader *reader, struct heap_walk *walk)
{
	const struct toy *toy = (struct toy *)reader;

	for (size_t i = 0; i < toy->root_count; i++)
		heap_root(walk, toy->roots[i].object * toy->spacing, 0, toy->roots[i].kind,
			  toy->roots[i].name);
	return 0;
}

static inline int toy_visit(struct heap_reader *reader, struct heap_walk *walk,
			    struct heap_object *found)
{
	struct toy *toy = (struct toy *)reader;
	const struct toy_object *object = &toy->objects[found->address / toy->spacing - 1];

	toy->visits++;
	if (toy->is_scattered)
		heap_go_by_levels(walk);
	if (object->origin)
		heap_origin(walk, object->origin);
	for (size_t i = 0; i < object->edge_count; i++) {
		const struct toy_edge *edge = &object->edges[i];
		const struct toy_object *target = &toy->objects[edge->to - 1];
		uint64_t address = edge->to * toy->spacing;

		if (edge->link == TOY_STRONG)
			heap_edge(walk, address, 0, edge->slot);
		else if (edge->link == TOY_VAGUE)
			heap_vague_edge(walk, address, 0, edge->slot);
		else if (edge->link == TOY_DOUBTFUL)
			heap_doubtful_edge(walk, address, 0);
		else if (edge->link == TOY_OUTDATED)
			heap_vague_pointer(walk, address, 0, edge->slot, found->address);
		else if (edge->link == TOY_LEAF)
			heap_leaf(walk, address, target->type, target->bytes);
		else
			heap_weak_entry(walk, edge->slot * toy->spacing, address, 0);
	}
	heap_note_collection(walk);
	*found = (struct heap_object){ found->address, object->type, object->bytes,
				       object->outside };
	return object->type ? 0 : -EFAULT;
}

/* Only outdated edges have a place, and nothing is there any more. */
static inline void toy_read_pointer(struct heap_reader *reader, uint64_t place,
				    struct heap_object *target)
{
	(void)reader;
	(void)place;
	target->address = 0;
}

static inline bool toy_is_spoiled(struct heap_reader *reader, const struct heap_tally *tally)
{
	(void)tally;
	return ((struct toy *)reader)->spoilings-- > 0;
}

static inline unsigned toy_describe_type(struct heap_reader *reader, uint32_t type,
					 struct heap_name *name)
{
	const struct toy_type *known = &((struct toy *)reader)->types[type - 1];

	snprintf(name->text, sizeof(name->text), "%s", known->name);
	return known->traits;
}

static inline void toy_name_root(struct heap_reader *reader, uint64_t label, struct heap_name *name)
{
	const struct toy *toy = (struct toy *)reader;

	if (label - 1 < toy->name_count)
		snprintf(name->text, sizeof(name->text), "%s", toy->names[label - 1]);
}

static inline void toy_name_edge(struct heap_reader *reader, const struct heap_step *step,
				 struct heap_name *name)
{
	toy_name_root(reader, step->slot, name);
}

static inline struct toy toy_new(void)
{
	static const struct heap_methods methods = {
		.runtime = "toy",
		.begin = toy_begin,
		.roots = toy_roots,
		.visit = toy_visit,
		.read_pointer = toy_read_pointer,
		.is_spoiled = toy_is_spoiled,
		.describe_type = toy_describe_type,
		.name_root = toy_name_root,
		.name_edge = toy_name_edge,
		.name_origin = toy_name_root,
	};

	return (struct toy){ { &methods }, .spacing = 40 };
}

static inline void toy_clear(struct toy *toy)
{
	for (size_t i = 0; i < toy->object_count; i++)
		free(toy->objects[i].edges);
	free(toy->objects);
	free(toy->types);
	free(toy->roots);
	free(toy->names);
}
