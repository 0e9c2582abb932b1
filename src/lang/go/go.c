/* Go, which never calls malloc but keeps a profile of its own. */
#include "lang/go/go.h"

#include <gelf.h>
#include <string.h>

#define LARGEST_FUNCTION (16 * KIB)
#define HEAP_SHARE 0.002 /* of a core */
#define GOROUTINE_SHARE 0.001

struct go {
	struct presence presence;
	struct go_build build;
	struct go_heap heap;
	struct goroutines goroutines;
	struct allowance heap_allowance, goroutine_allowance;
};

static bool is_go(struct module *module)
{
	uint64_t address;
	size_t size;

	return module_section(module, ".go.buildinfo", &address, &size) ||
	       module_section(module, ".gopclntab", &address, &size);
}

/* Stripping removes the names of variables, but never those of functions. */
static void find_variables(const struct presence *go, const char *function, struct variables *found)
{
	const struct image *image = go->process->image;
	struct variables all = { 0 };
	struct module_symbol symbol;
	const uint8_t *code;
	GElf_Ehdr header;
	size_t size;

	if (module_find_symbol(go->module, function, &symbol) < 0 ||
	    !gelf_getehdr(module_elf(go->module), &header) ||
	    !(code = module_bytes(go->module, symbol.address, &size)))
		return;
	machine_find_variables(header.e_machine, code,
			       MIN(size, MIN(symbol.size, LARGEST_FUNCTION)),
			       image_address_of(image, go->module, symbol.address), &all);
	for (size_t i = 0; i < all.count && found->count < MOST_VARIABLES; i++) {
		const struct mapping *mapping = image_mapping_at(image, all.addresses[i]);

		if (mapping && mapping->writable)
			found->addresses[found->count++] = all.addresses[i];
	}
}

static int go_detect(struct process *process, struct presence **presence)
{
	struct module *module = image_find_module(process->image, is_go);
	struct module_symbol symbol;
	const uint8_t *information;
	uint64_t address;
	struct go *go;
	size_t size;

	if (!module)
		return -ENOENT;
	go = calloc(1, sizeof(*go));
	if (!go)
		return -ENOMEM;
	information = module_section(module, ".go.buildinfo", &address, &size);
	go_build_parse(information, information ? size : 0, &go->build);
	go->presence = (struct presence){ NULL, process, module, go->build.name };
	go_heap_init(&go->heap);
	goroutines_init(&go->goroutines);
	find_variables(&go->presence, "runtime.stkbucket", &go->heap.list_candidates);
	find_variables(&go->presence, "runtime.profilealloc", &go->heap.rate_candidates);
	find_variables(&go->presence, "runtime.nextSample", &go->heap.rate_candidates);
	find_variables(&go->presence, "runtime.allgadd", &go->goroutines.list_candidates);
	if (module_find_symbol(module, "runtime.main", &symbol) == 0)
		go->goroutines.main_function =
			image_address_of(process->image, module, symbol.address);
	*presence = &go->presence;
	return 0;
}

static void go_clear(struct presence *presence)
{
	struct go *go = (struct go *)presence;

	go_heap_clear(&go->heap);
	goroutines_clear(&go->goroutines);
}

/* syscall.Mmap goes through other packages, such as runtime/internal/syscall. */
static bool go_maps_pools(const char *function)
{
	return text_starts_with(function, "runtime.") || strcmp(function, "x_cgo_mmap") == 0;
}

static void read_heap(struct presence *presence, double seconds)
{
	go_heap_read(&((struct go *)presence)->heap, presence->process, seconds);
}

static void read_goroutines(struct presence *presence, double seconds)
{
	goroutines_read(&((struct go *)presence)->goroutines, presence->process, seconds);
}

static void go_sample(struct presence *presence, double seconds)
{
	struct go *go = (struct go *)presence;

	sample_within(&go->heap_allowance, HEAP_SHARE, read_heap, presence, seconds);
	sample_within(&go->goroutine_allowance, GOROUTINE_SHARE, read_goroutines, presence,
		      seconds);
}

/* One binary holds the application, its dependencies and the runtime. */
static void mark_own_frames(const struct go *go, struct site_evidence *site)
{
	for (struct frame *frame = site->frames; frame < site->frames + site->frame_count; frame++)
		if (frame->file && (text_ends_with(frame->file, ".go") ||
				    text_starts_with(frame->function ?: "", "runtime")))
			frame->own = go_build_owns(&go->build, frame);
}

static int go_add_evidence(struct presence *presence, struct trace_evidence *evidence)
{
	const struct go *go = (const struct go *)presence;
	int result = go_heap_add_evidence(&go->heap, presence->process, evidence);

	if (result == 0)
		result = goroutines_add_evidence(&go->goroutines, presence->process, evidence);
	for (size_t i = 0; i < evidence->site_count; i++)
		mark_own_frames(go, &evidence->sites[i]);
	return result;
}

const struct language go_language = {
	.detect = go_detect,
	.clear = go_clear,
	.maps_pools = go_maps_pools,
	.sample = go_sample,
	.add_evidence = go_add_evidence,
	.unscanned = "go_holders_unseen",
};
