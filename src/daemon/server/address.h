/* HOST:PORT, without name lookups, which a static binary cannot make. */
#pragma once

#include "base/base.h"

#include <sys/socket.h>

/* A listening socket that does not block, or a negative errno. `bound` is its HOST:PORT. */
int address_listen(const char *address, char *bound, size_t size, struct error *error);
/* 127.0.0.1 or ::1 alone: service meshes pass the network's requests on from 127.0.0.6. */
bool address_is_local(const struct sockaddr *peer);
