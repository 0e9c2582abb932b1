/* What a language supplies so that its heap can be walked: roots, sizes, edges and names.
 *
 * The walker visits each object once, and keeps the graph. Names are asked for afterwards, and only
 * for the paths that hold much. The target runs meanwhile, so any word may be stale or hostile: a
 * reader checks what it reads, and bounds each loop of its own. */
#pragma once

#include "base/base.h"
#include "model/heap_signals.h"

/* An object is known by an untagged address that is a multiple of 8; a reader resolves an interior
 * pointer to its object's start. Anything else with such an address can stand as an object too: a
 * class's metadata, a thread, a global variable.
 *
 * A type is a number that the reader gives out, counting from 1, and below HEAP_MOST_TYPES. Types
 * with one name are added up in the census, so a reader may have one for each hidden class, scope
 * or role. */
#define HEAP_MOST_TYPES (1U << 22)

struct heap_object {
	uint64_t address;
	uint32_t type;	  /* on entry to visit(), what the first edge to it said, or 0 */
	uint64_t bytes;	  /* its own size; may be 0 */
	uint64_t outside; /* bytes that it alone owns outside the heap, as an ArrayBuffer does */
};

enum heap_trait {
	/* Part of whichever object points to it: a hash table's buckets and entries, a list's array
	 * and links, an instance's dictionary. The edge into it is not shown in a path. */
	HEAP_INTERNAL = 1 << 0,
	/* The runtime's own: code, hidden classes, caches. It is never offered as a holder, and a
	 * path goes through it only if there is no other. */
	HEAP_RUNTIME = 1 << 1,
	/* Its edges are variables that a person can look up: a module's globals, the static fields
	 * of a class that cannot be unloaded. Paths start here, however it was reached. Each scope
	 * needs a type of its own. */
	HEAP_SCOPE = 1 << 2,
	/* With HEAP_SCOPE: of the standard library or a dependency. The application's names win. */
	HEAP_LIBRARY = 1 << 3,
};

/* A name from the program's code, never from its data. */
struct heap_name {
	char text[160];
	char place[160]; /* the file or module that it is in, or "" */
};

/* Of two paths to an object, the one from the earlier kind of root is shown. */
enum heap_root_kind {
	HEAP_ROOT_GLOBAL,  /* a variable of the application */
	HEAP_ROOT_LIBRARY, /* a variable of a library; a thread's object */
	HEAP_ROOT_STACK,   /* a frame's local */
	HEAP_ROOT_RUNTIME, /* a handle or a table of the runtime, with no name that would help */
};

/* A slot says which of an object's references an edge is, for name_edge(): the number of a field,
 * say. It should mean the same in all objects of one type. The slot is named, not the pointer found
 * again, because the head of a growing chain has changed by then. */
#define HEAP_ELEMENT                                                                               \
	0xffffU /* an item, key or value, shown as […]; so is a slot from 0xfffe up              \
		 */

struct heap_walk;

/* Roots with equal labels are one holder, such as one local of many goroutines. `type` is passed on
 * to visit(). */
void heap_root(struct heap_walk *walk, uint64_t address, uint32_t type, enum heap_root_kind kind,
	       uint64_t label);
/* A strong reference from the object that is being visited. Leave out weak ones, and for speed
 * those to what never dies (read-only space, small integers). An edge to an object's class need be
 * given only where classes can leak. Addresses that are 0 or not aligned are ignored. */
void heap_edge(struct heap_walk *walk, uint64_t address, uint32_t type, uint32_t slot);
/* The same, but followed only when no other edge is left, so that one with a better type can reach
 * the object first: for untyped and interior pointers. Roots of the last two kinds are followed
 * after those of the first two, and before these. */
void heap_vague_edge(struct heap_walk *walk, uint64_t address, uint32_t type, uint32_t slot);
/* As heap_vague_edge(), where a collection can give the address to another object before its turn.
 * After heap_note_collection() it is doubtful, unless read_pointer() still finds it at `place`. */
void heap_vague_pointer(struct heap_walk *walk, uint64_t address, uint32_t type, uint32_t slot,
			uint64_t place);
void heap_note_collection(struct heap_walk *walk);
/* For an untyped pointer that is often replaced, as the root of a tree that is copied on each write
 * is. It is followed after the typed edges and before any stack. By then `address` may have been
 * freed, so read_pointer() is asked what `place` holds. */
void heap_late_edge(struct heap_walk *walk, uint64_t address, uint64_t place, uint32_t slot);
/* A word that may be no reference, or may be left from another object. What it leads to is counted,
 * but takes its type and its path from it only if nothing else leads there. */
void heap_doubtful_edge(struct heap_walk *walk, uint64_t address, uint32_t type);
/* Counts an object that has no references and is seldom shared, such as a string's bytes, with the
 * one being visited. That saves its visit and its memory. Call it only once visit() cannot fail.
 * Returns whether it was new. */
bool heap_leaf(struct heap_walk *walk, uint64_t address, uint32_t type, uint64_t bytes);
/* An entry of a weak map: if something else reaches `key`, then `key` holds `value`. */
void heap_weak_entry(struct heap_walk *walk, uint64_t key, uint64_t value, uint32_t type);
/* The runtime sampled the allocation of the object being visited. Equal labels are one place. */
void heap_origin(struct heap_walk *walk, uint64_t label);
/* From now on the walk goes a level at a time, each in the order of addresses: for objects that do
 * not lie near those that point to them. */
void heap_go_by_levels(struct heap_walk *walk);
/* Whether a root or an edge has led there so far. */
bool heap_is_reached(const struct heap_walk *walk, uint64_t address);
/* Lets the caller rest. Long loops ask every few thousand turns, and give up on false. */
bool heap_keep_going(struct heap_walk *walk);

/* An edge to be named. */
struct heap_step {
	uint64_t from, to;
	uint64_t owner; /* `from`, or if that is internal, the object that it is part of */
	uint32_t from_type, to_type, owner_type;
	uint32_t slot;
};

/* How a walk went. */
struct heap_tally {
	uint64_t objects, bytes; /* inside the heap */
	uint64_t refused;	 /* addresses that visit() took for no object */
};

#define HEAP_PRECEDENTS 32

/* A language's state starts with this. Its own open function makes one, with the rest zeroed. */
struct heap_reader {
	const struct heap_methods *methods;
	/* The walker's: the steps that led to much in the last census. */
	struct heap_precedent {
		uint64_t from, owner, bytes;
		uint32_t slot;
		uint32_t way; /* a bit for it, and for each step that leads to it */
	} precedents[HEAP_PRECEDENTS];
};

/* Those marked optional may be NULL. */
struct heap_methods {
	const char *runtime; /* "v8", "hotspot", "cpython", "go" */
	void (*close)(struct heap_reader *reader);
	/* Optional. Fills what it knows of zeroed `signals`, in a few reads. */
	int (*signals)(struct heap_reader *reader, struct heap_signals *signals);

	/* Starts a census: forgets cached memory and whatever may have moved, and notes the
	 * collector's counters. Types may be numbered anew. -EAGAIN while a collection is moving
	 * objects, and it is asked again soon; -ENOTSUP if this heap cannot be walked. */
	int (*begin)(struct heap_reader *reader, struct error *error);
	/* Calls heap_root() for each root. */
	int (*roots)(struct heap_reader *reader, struct heap_walk *walk);
	/* Optional. Called whenever nothing is left to visit, until it leads to nothing new: for
	 * what no known root leads to. */
	int (*more_roots)(struct heap_reader *reader, struct heap_walk *walk);
	/* Sets the object's type and size, and calls heap_edge() for its references. -EFAULT if no
	 * object is there, and its edges are dropped. Any other error ends the census. */
	int (*visit)(struct heap_reader *reader, struct heap_walk *walk,
		     struct heap_object *object);
	/* Only for edges with a `place`. Sets the address and the type of what the pointer there
	 * leads to now; or leaves them 0, as when the object that it was in has been freed. */
	void (*read_pointer)(struct heap_reader *reader, uint64_t place,
			     struct heap_object *target);
	/* Optional. Whether a collection since begin() moved or freed so much that the census must
	 * be dropped and taken again. The walker itself drops one in which over 2% was refused. */
	bool (*is_spoiled)(struct heap_reader *reader, const struct heap_tally *tally);

	/* Returns the type's traits, and names it as its source does: "Session", "Map", a closure
	 * by its function. A scope's text goes before its variables, with a dot: "Shop", or "" for
	 * none. Called after the walk. `name` starts zeroed. */
	unsigned (*describe_type)(struct heap_reader *reader, uint32_t type,
				  struct heap_name *name);
	/* "main.server", "thread main: Shop.main". Not asked of the runtime's roots. */
	void (*name_root)(struct heap_reader *reader, uint64_t label, struct heap_name *name);
	/* A field or variable, with no leading dot. Left empty, as for a name that may be the
	 * target's data, it is shown as […]. Not asked of elements. */
	void (*name_edge)(struct heap_reader *reader, const struct heap_step *step,
			  struct heap_name *name);
	/* Optional. The function that allocated, and as its place, its file and line. */
	void (*name_origin)(struct heap_reader *reader, uint64_t label, struct heap_name *name);
	/* Optional. Asked last: whether a collection took away what the names were to be read from.
	 */
	bool (*has_lost_names)(struct heap_reader *reader);
	/* Optional. The census is over, and the next may be hours away: gives back memory. */
	void (*rest)(struct heap_reader *reader);
};

static inline void heap_reader_close(struct heap_reader *reader)
{
	if (reader)
		reader->methods->close(reader);
}

DEFINE_CLEANUP(struct heap_reader *, heap_reader_close)
