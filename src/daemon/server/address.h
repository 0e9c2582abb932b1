/* HOST:PORT, without name lookups, which a static binary cannot make. */
#pragma once

#include "base/base.h"

/* A listening socket that does not block, or a negative errno. `bound` is its HOST:PORT. */
int address_listen(const char *address, char *bound, size_t size, struct error *error);
