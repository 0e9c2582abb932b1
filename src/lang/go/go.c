/* Go, which never calls malloc but keeps a profile of its own. */
#include "lang/go/go.h"

#include "lang/go/heap.h"

#include <string.h>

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

static int go_detect(struct process *process, struct presence **presence)
{
	struct module *module = image_find_module(process->image, is_go);
	struct go *go;

	if (!module)
		return -ENOENT;
	go = calloc(1, sizeof(*go));
	if (!go)
		return -ENOMEM;
	go_build_read(module, &go->build);
	go->presence = (struct presence){ NULL, process, module, go->build.name };
	go_heap_init(&go->heap);
	go->heap.build = &go->build;
	goroutines_init(&go->goroutines);
	go_find_variables(&go->presence, "runtime.stkbucket", &go->heap.list_candidates);
	go_find_variables(&go->presence, "runtime.profilealloc", &go->heap.rate_candidates);
	go_find_variables(&go->presence, "runtime.nextSample", &go->heap.rate_candidates);
	goroutines_locate(&go->goroutines, &go->presence);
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
	.open_heap = go_heap_open,
	.sample = go_sample,
	.add_evidence = go_add_evidence,
};
