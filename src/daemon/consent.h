/* What the operator allows: whether probing is paused, and which programs crashed under probes.
 * Both are small files beside the store, so that they can be changed while no daemon runs, and
 * outlast a store that is moved aside. */
#pragma once

#include "model/finding.h"

enum request { REQUEST_PAUSE, REQUEST_RESUME, REQUEST_ALLOW };

struct consent {
	int folder; /* not owned */
	bool paused;
	/* An object whose keys begin with an executable's identity, in hex. NULL while the file
	 * cannot be read, and then nothing may be probed. */
	json_t *barred;
};

struct consent consent_load(int folder);
void consent_clear(struct consent *consent);

/* A change holds in memory even when it cannot be saved, which is then the result. Names are
 * clean, as from text_clean(). */
int consent_bar(struct consent *consent, uint64_t program, const char *name, const char *path,
		int signal);
/* `answer` gets a line for the operator either way. */
int consent_apply(struct consent *consent, enum request request, const char *name,
		  struct error *answer);

/* The name under which a process is barred, or NULL if it may be probed. One script's crash does
 * not bar the other scripts of its interpreter, until a second has crashed too. */
const char *consent_barred_name(const struct consent *consent, uint64_t program, const char *name);
