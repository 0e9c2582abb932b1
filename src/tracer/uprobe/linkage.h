/* The modules of an image as the dynamic linker sees them: what each defines and refers to. All
 * addresses here are the target's. */
#pragma once

#include "binary/contents.h"
#include "target/image.h"
#include "tracer/uprobe/flow.h"

struct loaded {
	struct module *module;
	uint64_t bias;
};

struct linkage {
	struct image *image;
	pid_t pid;
	struct loaded *modules;
	size_t count;
	struct decoder decoder;
	struct code code;
	size_t slots_searched;
};

int linkage_open(struct linkage *linkage, struct image *image, pid_t pid);
void linkage_close(struct linkage *linkage);

uint64_t loaded_function(const struct loaded *loaded, const char *name); /* 0 if it has none */
/* Adds the hash of each name that the module's relocations refer to. -ENODATA if they cannot be
 * listed. */
int loaded_list_references(const struct loaded *loaded, struct table *names);
uint64_t linkage_name_hash(const char *name);
/* The module whose `name` the running process has bound `user` to, or NULL if that is unknown. */
const struct loaded *linkage_provider(const struct linkage *linkage, const struct loaded *user,
				      const char *name);
