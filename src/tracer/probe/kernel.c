/* Loads and attaches the programs that trace the kernel's allocators. */
#include "tracer/probe/reader.h"

#include "kernel.skel.h"

#define MOST_TRACEPOINTS 10

struct kernel_probe {
	struct kernel_bpf *bpf;
	struct reader reader;
	struct bpf_link *links[MOST_TRACEPOINTS];
};

int kernel_probe_new(size_t ring_bytes, probe_handler handler, void *context,
		     struct kernel_probe **probe, struct error *error)
{
	AUTO(kernel_probe_free) struct kernel_probe *made = calloc(1, sizeof(*made));
	int result;

	if (!made || !(made->bpf = kernel_bpf__open()))
		return reader_explain_failure(-errno, error);
	made->reader = (struct reader){ handler, context };
	made->bpf->rodata->page_bytes = getpagesize();
	made->bpf->rodata->cpus = MAX(1, libbpf_num_possible_cpus());
	bpf_map__set_max_entries(made->bpf->maps.events, ring_bytes);
	result = kernel_bpf__load(made->bpf);
	result = result ?: reader_open(&made->reader, made->bpf->maps.events);
	if (result < 0)
		return reader_explain_failure(result, error);
	*probe = TAKE(made);
	return 0;
}

void kernel_probe_free(struct kernel_probe *probe)
{
	if (!probe)
		return;
	if (probe->bpf)
		kernel_probe_stop(probe);
	ring_buffer__free(probe->reader.ring);
	kernel_bpf__destroy(probe->bpf);
	free(probe);
}

int kernel_probe_start(struct kernel_probe *probe, struct error *error)
{
	const struct {
		const char *name;
		struct bpf_program *program;
		bool optional;
	} tracepoints[MOST_TRACEPOINTS] = {
		{ "kfree", probe->bpf->progs.on_object_free },
		{ "kmem_cache_free", probe->bpf->progs.on_object_free },
		{ "mm_page_free", probe->bpf->progs.on_page_free },
		{ "percpu_free_percpu", probe->bpf->progs.on_per_cpu_free },
		{ "kmalloc", probe->bpf->progs.on_object },
		{ "kmem_cache_alloc", probe->bpf->progs.on_object },
		{ "kmalloc_node", probe->bpf->progs.on_object, true }, /* before 6.1 */
		{ "kmem_cache_alloc_node", probe->bpf->progs.on_object, true },
		{ "mm_page_alloc", probe->bpf->progs.on_page },
		{ "percpu_alloc_percpu", probe->bpf->progs.on_per_cpu },
	};

	for (size_t i = 0; i < COUNT(tracepoints); i++) {
		int cause;

		probe->links[i] = bpf_program__attach_raw_tracepoint(tracepoints[i].program,
								     tracepoints[i].name);
		cause = errno;
		if (probe->links[i] || (tracepoints[i].optional && cause == ENOENT))
			continue;
		kernel_probe_stop(probe);
		return error_set(
			error, -cause,
			"cannot attach to the kernel's %s tracepoint: %s; run 'leakd doctor'",
			tracepoints[i].name, strerror(cause));
	}
	probe->bpf->bss->recording = true;
	return 0;
}

void kernel_probe_stop(struct kernel_probe *probe)
{
	probe->bpf->bss->recording = false;
	for (size_t i = MOST_TRACEPOINTS; i-- > 0;)
		bpf_link__destroy(TAKE(probe->links[i]));
}

bool kernel_probe_drain(struct kernel_probe *probe)
{
	return reader_drain(&probe->reader);
}

struct kernel_counts kernel_probe_counts(const struct kernel_probe *probe)
{
	const volatile __typeof__(*probe->bpf->bss) *counts = probe->bpf->bss;

	return (struct kernel_counts){ counts->hits, counts->lost,
				       (double)counts->walk_time / SECOND };
}
