/* What the operator allows: whether probing is paused, and which programs crashed under probes.
 * Both are small files beside the store, so that they can be changed while no daemon runs, and
 * outlast a store that is moved aside. */
#pragma once

#include "daemon/daemon.h"

#include <sys/un.h>

#define CONTROL_SOCKET "leakd.control"

struct sockaddr_un control_address(int folder);

struct consent {
	int folder; /* not owned */
	bool paused;
	json_t *barred; /* an object: executables' identities, in hex, to what is known of each */
};

/* Fails if the list of programs is there and cannot be read. */
int consent_load(struct consent *consent, int folder, struct error *error);
void consent_clear(struct consent *consent);

/* A change holds in memory even when it cannot be saved, which is then the result. */
int consent_bar(struct consent *consent, uint64_t program, const char *name, const char *path,
		int signal);
/* `answer` gets a line for the operator either way. */
int consent_apply(struct consent *consent, enum request request, const char *name,
		  struct error *answer);

/* The name under which a program was barred, or NULL if it may be probed. */
const char *consent_barred_name(const struct consent *consent, uint64_t program);
struct label consent_identity_text(uint64_t program);
