/* The items of lists, tuples, dicts, sets and deques. Each function passes them on, and returns the
 * bytes that the container has outside its object. */
#pragma once

#include "lang/cpython/heap/links.h"

typedef uint64_t container_list(struct lister *lister, uint64_t object, enum purpose purpose);
container_list list_items, tuple_items, dict_items, set_items, deque_items;

/* The attributes of an instance that has no dict: `values`, in the order of its class's keys. */
uint64_t values_items(struct lister *lister, uint64_t keys, uint64_t values);
/* Where a large container's items are now; 0 for a small one, and for anything else. */
uint64_t container_large_storage(struct classes *classes, uint64_t object, enum form form);
