#include "target/image.h"

#include "binary/contents.h"
#include "target/perf_map.h"

#include <fcntl.h>
#include <string.h>

#define MOST_THREADS_ASKED 4
#define MANY_MAPPINGS 10000
#define REST_FACTOR 50
#define MAX_MODULES 4096	      /* for one process */
#define MAX_SYMBOLS (8 * 1024 * 1024) /* likewise */
#define MAX_UNREADABLE 4
#define MAX_REPEATS 256 /* mappings of code from one file */

struct image {
	struct modules *modules;
	pid_t pid;
	struct maps maps;
	struct module *executable;
	uint64_t next_refresh, files_hash;
	struct remarks unreadable;
	struct perf_map *perf_map; /* made on the first sign of a JIT compiler */
	uint64_t perf_map_origin;
	bool lacks_frame_pointers; /* in generated code */
};

static bool is_same_file(const struct mapping *a, const struct mapping *b)
{
	return a->inode == b->inode && a->device == b->device;
}

/* Segments can share a page of the file, so an executable one is preferred. */
static bool find_bias(const struct module *module, struct mapping *mapping)
{
	const Elf64_Phdr *found = NULL;

	for (size_t i = 0; i < module->object->segment_count; i++) {
		const Elf64_Phdr *segment = &module->object->segments[i];

		if (segment->p_offset < mapping->offset + (mapping->end - mapping->start) &&
		    mapping->offset < segment->p_offset + segment->p_filesz &&
		    (!found || (segment->p_flags & ~found->p_flags & PF_X)))
			found = segment;
	}
	if (found)
		mapping->bias = mapping->start - mapping->offset + found->p_offset - found->p_vaddr;
	return found;
}

static void identify(struct image *image, pid_t thread, struct mapping *mapping)
{
	const struct mapping *old = maps_find(&image->maps, mapping->start);
	struct module *module;
	int result;

	if (old && old->module && old->executable && is_same_file(old, mapping) &&
	    old->start - old->offset == mapping->start - mapping->offset) {
		mapping->module = old->module;
		mapping->bias = old->bias;
		return;
	}
	result = modules_open(image->modules, thread, mapping, &module);
	if (result == 0 && find_bias(module, mapping))
		mapping->module = module;
	/* JIT compilers map files that are not ELF, and a mapping may be gone by now. */
	if (result < 0 && result != -ENOEXEC && result != -ENOENT && result != -ESRCH &&
	    result != -EINVAL && image->unreadable.count < MAX_UNREADABLE)
		REMARK(&image->unreadable, "file_unreadable", mapping->path, result,
		       result == -EPERM);
}

/* Other memory can be mapped in the gaps between a module's segments. */
static bool is_in_a_segment(const struct object *object, uint64_t start, uint64_t end)
{
	for (size_t i = 0; i < object->segment_count; i++) {
		const Elf64_Phdr *segment = &object->segments[i];

		if (start < segment->p_vaddr + segment->p_memsz && end > segment->p_vaddr)
			return true;
	}
	return false;
}

/* A module's data lies on both sides of its code, and ends in anonymous memory. */
static void claim_neighbours(struct maps *maps, const struct mapping *code)
{
	size_t index = (size_t)(code - maps->items);

	for (int step = -1; step <= 1; step += 2) {
		for (size_t i = index + step; i < maps->count; i += step) {
			struct mapping *part = &maps->items[i];
			uint64_t address = part->start - code->bias;

			if (address < code->module->start || address >= code->module->end ||
			    part->module ||
			    (is_same_file(part, code) ? part->executable : part->path[0]))
				break;
			if (!part->path[0] &&
			    !is_in_a_segment(code->module->object, address, part->end - code->bias))
				continue;
			part->module = code->module;
			part->bias = code->bias;
		}
	}
}

/* One file that is mapped again and again, as some JIT compilers map theirs, must not use up the
 * limit and hide the C library. */
static bool is_repeated_too_often(struct image *image, struct table *repeats,
				  const struct mapping *mapping)
{
	size_t *count =
		table_insert(repeats, hash_word(mapping->device + hash_word(mapping->inode)) | 1);

	if (!count || ++*count <= MAX_REPEATS)
		return false;
	if (*count == MAX_REPEATS + 1 && image->unreadable.count < MAX_UNREADABLE)
		REMARK(&image->unreadable, "file_mapped_too_often", mapping->path, MAX_REPEATS);
	return true;
}

static void attach_modules(struct image *image, pid_t thread, struct maps *maps)
{
	CLEARED(table) struct table repeats;
	size_t files = 0, symbols = 0;

	table_init(&repeats, sizeof(size_t), MAX_MODULES);
	for (struct mapping *mapping = maps->items; mapping < maps->items + maps->count;
	     mapping++) {
		if (!mapping->executable ||
		    (!mapping->inode && strcmp(mapping->path, "[vdso]") != 0) ||
		    is_repeated_too_often(image, &repeats, mapping))
			continue;
		if (++files > MAX_MODULES || symbols > MAX_SYMBOLS) {
			REMARK(&image->unreadable, "too_many_files", MAX_MODULES, MAX_SYMBOLS);
			return;
		}
		identify(image, thread, mapping);
		if (!mapping->module)
			continue;
		claim_neighbours(maps, mapping);
		symbols += mapping->module->dynamic.count + mapping->module->full.count;
	}
}

/* Whether `these` have code of a module that `those` lack. */
static bool has_other_code(const struct maps *these, const struct maps *those)
{
	for (size_t i = 0; i < these->count; i++) {
		const struct mapping *one = &these->items[i], *other;

		if (!one->executable || !one->module)
			continue;
		other = maps_find(those, one->start);
		if (!other || other->module != one->module || other->bias != one->bias)
			return true;
	}
	return false;
}

static uint64_t hash_files(const struct maps *maps)
{
	uint64_t hash = 0;

	for (const struct mapping *one = maps->items; one < maps->items + maps->count; one++)
		if (one->inode != 0)
			hash = hash_word(hash_word(hash_word(hash + one->start) + one->end) +
					 one->inode) +
			       (uintptr_t)one->module;
	return hash;
}

static struct module *find_executable(const struct image *image, pid_t thread)
{
	AUTO(close) int handle = file_open(O_PATH, "/proc/%d/exe", thread);
	struct stat status;

	if (handle < 0 || fstat(handle, &status) < 0)
		return image->executable;
	for (size_t i = 0; i < image->maps.count; i++) {
		struct module *module = image->maps.items[i].module;

		if (module && module->object->status.st_ino == status.st_ino &&
		    module->object->status.st_dev == status.st_dev)
			return module;
	}
	return NULL;
}

enum compiler { COMPILER_OTHER, COMPILER_V8, COMPILER_JVM, COMPILER_DOTNET, COMPILER_ERLANG };

/* The runtimes that can be told to write a perf map. */
static enum compiler find_compiler(const struct image *image)
{
	static const char *const names[] = { [COMPILER_V8] = "node|nodejs|libnode.so*",
					     [COMPILER_JVM] = "libjvm.so",
					     [COMPILER_DOTNET] = "libcoreclr.so",
					     [COMPILER_ERLANG] = "beam.smp" };

	for (size_t i = 0; i < image->maps.count; i++) {
		const struct mapping *mapping = &image->maps.items[i];

		for (size_t j = 1; mapping->executable && mapping->module && j < COUNT(names); j++)
			if (text_matches(module_name(mapping->module), names[j]))
				return (enum compiler)j;
	}
	return COMPILER_OTHER;
}

static void add_perf_map(struct image *image)
{
	AUTO(perf_map_free) struct perf_map *perf_map = NULL;
	int origin;

	if (perf_map_new(image->pid, &perf_map) < 0)
		return;
	origin = modules_add_perf_map(image->modules, perf_map);
	if (origin < 0)
		return;
	image->perf_map = TAKE(perf_map);
	image->perf_map_origin = (uint64_t)origin;
}

/* A thread that ends meanwhile leaves a list that is cut short, so another is asked. Returns the
 * one that answered. */
static pid_t read_through_a_thread(struct image *image, pid_t thread, struct maps *maps)
{
	for (int attempt = 0; attempt < MOST_THREADS_ASKED && thread > 0; attempt++) {
		AUTO(maps_close) struct maps_reader reader;
		pid_t asked = thread;
		int result = maps_open(asked, "maps", &reader);

		*maps = (struct maps){ .heartbeat = modules_heartbeat(image->modules) };
		result = result ?: maps_read(&reader, maps);
		if (result == 0)
			attach_modules(image, asked, maps);
		thread = process_living_thread(image->pid);
		if (thread == asked && result == 0)
			return thread;
		maps_clear(maps);
		if (thread == asked)
			return result;
	}
	return thread < 0 ? thread : -EAGAIN;
}

int image_refresh(struct image *image)
{
	uint64_t started = clock_now();
	struct maps maps = { 0 };
	pid_t thread = process_living_thread(image->pid);
	int result;

	if (thread < 0 || started < image->next_refresh)
		return MIN(thread, 0);
	thread = read_through_a_thread(image, thread, &maps);
	if (thread < 0)
		return thread;
	result = (has_other_code(&maps, &image->maps) ? IMAGE_CODE_ADDED : 0) |
		 (has_other_code(&image->maps, &maps) ? IMAGE_CODE_REMOVED : 0);
	maps_clear(&image->maps);
	image->maps = maps;
	image->files_hash = hash_files(&maps);
	if (result != 0)
		image->executable = find_executable(image, thread);
	if (image->perf_map)
		perf_map_hold(image->perf_map);
	else if (result != 0 && find_compiler(image) != COMPILER_OTHER)
		add_perf_map(image);
	if (maps.count > MANY_MAPPINGS)
		image->next_refresh = started + REST_FACTOR * (clock_now() - started);
	return result;
}

int image_new(struct modules *modules, pid_t pid, struct image **image)
{
	AUTO(image_free) struct image *made = calloc(1, sizeof(*made));
	int result;

	if (!made)
		return -ENOMEM;
	made->modules = modules;
	made->pid = pid;
	result = image_refresh(made);
	if (result < 0)
		return result;
	*image = TAKE(made);
	return 0;
}

void image_free(struct image *image)
{
	if (!image)
		return;
	maps_clear(&image->maps);
	remarks_clear(&image->unreadable);
	free(image);
}

const struct mapping *image_mappings(const struct image *image, size_t *count)
{
	*count = image->maps.count;
	return image->maps.items;
}

uint64_t image_files_hash(const struct image *image)
{
	return image->files_hash;
}

const struct mapping *image_mapping_at(const struct image *image, uint64_t address)
{
	return maps_find(&image->maps, address);
}

struct module *image_executable(const struct image *image)
{
	return image->executable;
}

bool image_is_probe_code(const struct image *image, uint64_t address)
{
	/* The trampoline is at the start of the page, so its lookup address is just outside. */
	const struct mapping *mapping = image_mapping_at(image, address + 1);

	return mapping && text_starts_with(mapping->path, "[uprobes");
}

location_t image_locate(struct image *image, uint64_t address)
{
	const struct mapping *mapping = image_mapping_at(image, address);
	bool generated = mapping && mapping->executable;
	const struct frame probe = { .module = "[uprobes]" };
	location_t location;

	if (image_is_probe_code(image, address) &&
	    modules_intern_frame(image->modules, &probe, &location) == 0)
		return location;
	if (mapping && mapping->module)
		return module_location(mapping->module, address - mapping->bias);
	if (generated && !image->perf_map)
		add_perf_map(image);
	return (image->perf_map ? image->perf_map_origin : ORIGIN_UNKNOWN)
		       << LOCATION_ADDRESS_BITS |
	       (address & LOCATION_ADDRESS_MASK);
}

void image_note_missing_frame_pointer(struct image *image)
{
	image->lacks_frame_pointers = true;
}

static int add_for_module(struct module *module, struct remarks *blind_spots)
{
	if (!module_is_intact(module))
		return REMARK(blind_spots, "file_overwritten", module->path);
	if (module->full.count == SYMBOLS_MAX || module->dynamic.count == SYMBOLS_MAX)
		return REMARK(blind_spots, "too_many_symbols", module_name(module), SYMBOLS_MAX);
	if (module->debug.refused_bytes > 0)
		return REMARK(blind_spots, "debug_information_too_large", module_name(module),
			      module->debug.refused_bytes);
	return 0;
}

int image_add_blind_spots(const struct image *image, struct remarks *blind_spots)
{
	enum perf_map_state state =
		image->perf_map ? perf_map_state(image->perf_map) : PERF_MAP_READ;
	int result = remarks_add_all(blind_spots, &image->unreadable);

	for (size_t i = 0; i < image->maps.count && result >= 0; i++)
		if (image->maps.items[i].executable && image->maps.items[i].module)
			result = add_for_module(image->maps.items[i].module, blind_spots);
	if (image->maps.omitted > 0 && result >= 0)
		result = REMARK(blind_spots, "too_many_mappings",
				image->maps.count + image->maps.omitted, MAPS_MAX_DATA);
	if (image->lacks_frame_pointers && result >= 0)
		result = REMARK(blind_spots, "no_frame_pointers",
				find_compiler(image) == COMPILER_JVM);
	if (state != PERF_MAP_READ && result >= 0)
		result = REMARK(blind_spots, "no_perf_map", perf_map_name(image->perf_map), state,
				find_compiler(image));
	return MIN(result, 0);
}
