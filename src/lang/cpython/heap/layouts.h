/* Where CPython's objects keep their references, as far as their types do not say. */
#pragma once

#include "base/base.h"

enum dict_style {
	DICT_OPEN,    /* one table of entries, with gaps */
	DICT_COMPACT, /* keys, with indexes and then entries in order */
	DICT_SHORT,   /* the same, with sizes as logarithms, and no hashes for string keys */
};

/* Where an instance has its attributes until someone asks for its dict. */
enum values_style { VALUES_NONE, VALUES_POINTER, VALUES_TAGGED, VALUES_INLINE };

/* How a frame says where its stack of values ends. */
enum top_style { TOP_POINTER, TOP_DEPTH, TOP_INDEX };

/* Offsets, but for the styles. */
struct heap_layout {
	unsigned minor;
	enum dict_style dicts;
	enum values_style values;
	enum top_style top;
	unsigned shared_keys;	/* ht_cached_keys, in a class */
	unsigned values_header; /* before a split dict's or an instance's values */
	unsigned frame_locals, frame_top;
	unsigned code_names, code_local_names;
	unsigned code_free_names; /* the cells' names follow; 0 where all are among the locals' */
	unsigned function_code, function_defaults, function_keyword_defaults, function_closure;
	unsigned exception_traceback; /* the context and the cause follow */
	unsigned tuple_items, set_key;
	unsigned digits_shift; /* of an int's size */
	unsigned deque_first_block, deque_first_index, deque_length;
	unsigned block_items, block_length, block_next; /* of a deque */
};

const struct heap_layout *heap_layout_for(unsigned minor); /* NULL if there is none */
