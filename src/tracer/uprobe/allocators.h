/* The allocators that are found without being named, and their functions. */
#pragma once

#include "base/base.h"
#include "point.h"

/* Sets of functions. */
#define API_STANDARD 1U
#define API_OPERATORS 2U /* what a C library leaves to other code, or to its other functions */
#define API_JEMALLOC 4U
#define API_TCMALLOC 8U
#define API_MIMALLOC 16U
#define API_REDIS 32U

#define FUNCTION_THROWS 1U
/* In an allocator's own shared library, it is probed only if another module refers to it. */
#define FUNCTION_ON_DEMAND 2U

/* The functions that have one meaning. */
struct allocator_function {
	const char *names; /* between spaces */
	unsigned api;
	struct point point;
	unsigned flags;
	const char *part; /* what a compiler may split off, and callers then call directly */
};

struct allocator {
	const char *name;
	const char *prefix;	/* of its functions; "" if it goes by the standard names */
	const char *markers[3]; /* a module that defines one of these holds this allocator */
	const char *library;	/* how the name of its own shared library starts */
	unsigned apis;
	const char *private_to; /* a module that defines this keeps the allocator to itself */
	const char *slow_free;	/* what the fast path of free calls, wherever that is inlined */
	bool is_libc;		/* any other allocator may be interposed on it */
	bool has_glibc_layout;
	bool is_unknown; /* nothing says that a return probe is safe on it */
};

/* Where several with no prefix match a module, the first is right. */
extern const struct allocator allocators[];
extern const size_t allocator_count;
extern const struct allocator_function allocator_functions[];
extern const size_t allocator_function_count;
