#include "target/modules.h"

#include "binary/contents.h"
#include "proc/root.h"
#include "target/perf_map.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/auxv.h>

#define ORIGIN_INTERNED 1 /* the address is an index into `interned` */
#define FIRST_ORIGIN 3
#define MAX_ORIGINS ((1U << (64 - LOCATION_ADDRESS_BITS)) - FIRST_ORIGIN)
#define MAX_INTERNED (256 * 1024)
#define MAX_DESCRIPTIONS (32 * 1024)
#define VDSO_KEY 1

/* One of the two is set. */
struct origin {
	struct module *module;
	struct perf_map *perf_map;
};

struct modules {
	struct origin *origins;
	size_t origin_count;
	struct table files; /* a hash of a file's identity, to its module */
	struct frame *interned;
	size_t interned_count;
	struct table interned_indexes; /* a hash of a frame, to its index */
	struct module_caches caches;
	struct heartbeat heartbeat;
};

int modules_new(struct modules **modules)
{
	struct modules *made = calloc(1, sizeof(*made));

	if (!made)
		return -ENOMEM;
	table_init(&made->files, sizeof(struct module *), MAX_ORIGINS);
	table_init(&made->interned_indexes, sizeof(size_t), MAX_INTERNED);
	table_init(&made->caches.descriptions, sizeof(struct description), MAX_DESCRIPTIONS);
	made->caches.debug_allowance = 512 * MIB;
	*modules = made;
	return 0;
}

void modules_limit_debug_memory(struct modules *modules, uint64_t bytes)
{
	modules->caches.debug_allowance = bytes;
}

void modules_set_heartbeat(struct modules *modules, struct heartbeat heartbeat)
{
	modules->heartbeat = heartbeat;
}

struct heartbeat modules_heartbeat(const struct modules *modules)
{
	return modules->heartbeat;
}

void modules_free(struct modules *modules)
{
	if (!modules)
		return;
	/* Newest first, the order in which views are listed. */
	for (size_t i = modules->origin_count; i-- > 0;) {
		module_free(modules->origins[i].module);
		perf_map_free(modules->origins[i].perf_map);
	}
	for (size_t i = 0; i < modules->interned_count; i++)
		frame_clear(&modules->interned[i]);
	free(modules->interned);
	module_forget_descriptions(&modules->caches);
	table_clear(&modules->files);
	table_clear(&modules->interned_indexes);
	table_clear(&modules->caches.recipes);
	free(modules->origins);
	free(modules);
}

static int add_origin(struct modules *modules, struct origin origin)
{
	if (modules->origin_count >= MAX_ORIGINS)
		return -EMFILE;
	if (ARRAY_PUSH(modules->origins, modules->origin_count, origin) < 0)
		return -ENOMEM;
	return (int)modules->origin_count - 1 + FIRST_ORIGIN;
}

int modules_add_perf_map(struct modules *modules, struct perf_map *perf_map)
{
	return add_origin(modules, (struct origin){ .perf_map = perf_map });
}

/* Takes `object`. */
static int add_module(struct modules *modules, uint64_t key, struct object *object,
		      const char *path, struct module **module)
{
	AUTO(module_free) struct module *made = NULL;
	int origin = module_new(object, path, &made);
	struct module **slot;

	origin = origin ?: add_origin(modules, (struct origin){ .module = made });
	if (origin < 0)
		return origin;
	made->origin = (uint64_t)origin;
	made->caches = &modules->caches;
	slot = table_insert(&modules->files, key);
	if (slot)
		*slot = made;
	*module = TAKE(made);
	return 0;
}

static bool find_module(const struct modules *modules, uint64_t key, struct module **module)
{
	struct module **known = table_find(&modules->files, key);

	if (!known || !module_is_intact(*known))
		return false;
	*module = *known;
	return true;
}

/* Every 64-bit process has the same one, so ours will do. Its section headers come last. */
static int open_vdso(struct modules *modules, struct module **module)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
	struct object *object;
	int result;

	if (find_module(modules, VDSO_KEY, module))
		return 0;
	if (!header)
		return -ENOENT;
	result =
		object_copy((struct span){ (const uint8_t *)header,
					   header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr) },
			    &object);
	return result < 0 ? result : add_module(modules, VDSO_KEY, object, "[vdso]", module);
}

/* map_files needs CAP_SYS_ADMIN or CAP_CHECKPOINT_RESTORE. A path does without, but may have come
 * to name another file. */
static int find_handle(pid_t thread, const struct mapping *mapping, int root, const char *path)
{
	int result = file_open(O_PATH, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, thread,
			       mapping->start, mapping->end);
	AUTO(close) int handle = -1;
	struct stat status;

	if (result >= 0)
		return result;
	handle = root_find(root, path, 0);
	if (handle < 0 || fstat(handle, &status) < 0 || status.st_ino != mapping->inode)
		return result;
	return TAKE_FD(handle);
}

/* A mapping's file, as its process sees it. */
struct mapped_file {
	char *path;
	int root;
	int handle; /* or a negative errno */
};

static void mapped_file_clear(struct mapped_file *file)
{
	AUTO(close) int root = file->root, handle = file->handle;

	free(file->path);
}

static struct mapped_file find_file(pid_t thread, const struct mapping *mapping)
{
	struct mapped_file file = { root_inner_path(thread, mapping->path), root_open(thread) };

	file.handle = file.path ? find_handle(thread, mapping, file.root, file.path) : -ENOMEM;
	return file;
}

int mapping_open(pid_t thread, const struct mapping *mapping)
{
	CLEARED(mapped_file) struct mapped_file file = find_file(thread, mapping);

	return file.handle < 0 ? file.handle : root_open_handle(file.handle);
}

static int open_file(struct modules *modules, pid_t thread, const struct mapping *mapping,
		     struct module **module)
{
	CLEARED(mapped_file) struct mapped_file file = find_file(thread, mapping);
	struct object *object;
	struct stat status;
	uint64_t key;
	int result;

	if (file.handle < 0)
		return file.handle;
	if (fstat(file.handle, &status) < 0)
		return -errno;
	/* A file that is held open keeps its inode number. */
	key = hash_bytes(hash_word(status.st_dev), &status.st_ino, sizeof(status.st_ino));
	if (find_module(modules, key, module))
		return 0;
	result = root_open_handle(file.handle);
	if (result >= 0)
		result = object_open(result, &object);
	result = result ?: add_module(modules, key, object, file.path, module);
	if (result < 0)
		return result;
	debug_find(&(*module)->debug, object, file.root, file.path);
	object_release_pages(object);
	return 0;
}

int modules_open(struct modules *modules, pid_t thread, const struct mapping *mapping,
		 struct module **module)
{
	return mapping->inode == 0 ? open_vdso(modules, module)
				   : open_file(modules, thread, mapping, module);
}

location_t module_location(const struct module *module, uint64_t address)
{
	return module->origin << LOCATION_ADDRESS_BITS |
	       ((address - module->start) & LOCATION_ADDRESS_MASK);
}

static const struct origin *modules_origin(const struct modules *modules, location_t location)
{
	uint64_t index = (location >> LOCATION_ADDRESS_BITS) - FIRST_ORIGIN;

	return index < modules->origin_count ? &modules->origins[index] : NULL;
}

struct module *modules_resolve(const struct modules *modules, location_t location,
			       uint64_t *address)
{
	const struct origin *origin = modules_origin(modules, location);

	if (!origin || !origin->module)
		return NULL;
	if (address)
		*address = origin->module->start + (location & LOCATION_ADDRESS_MASK);
	return origin->module;
}

struct perf_map *modules_perf_map(const struct modules *modules, location_t location)
{
	const struct origin *origin = modules_origin(modules, location);

	return origin ? origin->perf_map : NULL;
}

const struct frame *modules_interned_frame(const struct modules *modules, location_t location)
{
	uint64_t index = location - ((uint64_t)ORIGIN_INTERNED << LOCATION_ADDRESS_BITS);

	return index < modules->interned_count ? &modules->interned[index] : NULL;
}

static uint64_t hash_frame(const struct frame *frame)
{
	const char *texts[] = { frame->function, frame->module, frame->file, frame->build_id };
	const uint64_t numbers[] = { frame->line, frame->offset, frame->inlined, frame->inferred,
				     frame->own };
	uint64_t hash = hash_bytes(0, numbers, sizeof(numbers));

	for (size_t i = 0; i < COUNT(texts); i++)
		hash = hash_bytes(hash, texts[i], texts[i] ? strlen(texts[i]) + 1 : 0);
	return hash ?: 1;
}

int modules_intern_frame(struct modules *modules, const struct frame *frame, location_t *location)
{
	uint64_t key = hash_frame(frame);
	size_t *number = table_insert(&modules->interned_indexes, key); /* its index plus one */

	if (!number)
		return -ENOSPC;
	if (*number == 0) {
		struct frame *copy = ARRAY_APPEND(modules->interned, modules->interned_count);

		if (!copy || frame_copy(frame, copy) < 0)
			return -ENOMEM;
		*number = modules->interned_count;
	}
	*location = (uint64_t)ORIGIN_INTERNED << LOCATION_ADDRESS_BITS | (*number - 1);
	return 0;
}
