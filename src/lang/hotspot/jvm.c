/* The HotSpot JVM. It describes its own structs, for debuggers, in the table gHotSpotVMStructs. */
#include "lang/heap_split.h"

#include <string.h>

#define MOST_ENTRIES 4096

struct vm_entry {
	uint64_t type_name, field_name, field_type, is_static, offset, address;
};

enum vm_field { HEAP, HEAP_RANGE, RANGE_START, RANGE_WORDS, MAJOR_VERSION, FIELD_COUNT };

static const char *const field_names[FIELD_COUNT][2] = {
	[HEAP] = { "Universe", "_collectedHeap" },
	[HEAP_RANGE] = { "CollectedHeap", "_reserved" },
	[RANGE_START] = { "MemRegion", "_start" },
	[RANGE_WORDS] = { "MemRegion", "_word_size" },
	[MAJOR_VERSION] = { "Abstract_VM_Version", "_vm_major_version" },
};

struct jvm {
	struct heap_split split;
	uint64_t bias, table;	      /* the variable that points to the table */
	uint64_t fields[FIELD_COUNT]; /* a static field's address, or another's offset */
	uint64_t heap_start, heap_size;
};

/* ZGC reserves no one range, and keeps the heap in a file of its own. */
static bool is_java_heap(const struct presence *presence, const struct mapping *mapping,
			 const struct mapping_usage *usage)
{
	const struct jvm *jvm = (const struct jvm *)presence;

	(void)usage;
	return mapping->start - jvm->heap_start < jvm->heap_size ||
	       text_starts_with(mapping->path, "/memfd:java_heap");
}

static const struct heap_kind java_heap = {
	is_java_heap,	       "Java", { "outside_java_heap", "java_heap" }, "outside_java_heap",
	"java_holders_unseen",
};

static bool is_hotspot(struct module *module)
{
	return module_has_symbol(module, "gHotSpotVMStructs");
}

static int jvm_detect(struct process *process, struct presence **presence)
{
	struct module *module = image_find_module(process->image, is_hotspot);
	struct module_symbol symbol;
	struct jvm *jvm;

	if (!module || module_find_symbol(module, "gHotSpotVMStructs", &symbol) < 0)
		return -ENOENT;
	jvm = calloc(1, sizeof(*jvm));
	if (!jvm)
		return -ENOMEM;
	jvm->split.presence = (struct presence){ NULL, process, module, { "Java" } };
	jvm->split.kind = &java_heap;
	jvm->bias = image_address_of(process->image, module, 0);
	jvm->table = jvm->bias + symbol.address;
	*presence = &jvm->split.presence;
	return 0;
}

/* Files that Java code maps go through libnio, and threads' stacks are no pool. */
static bool jvm_maps_pools(const char *function)
{
	return !strstr(function, "create_thread");
}

/* Names are read from the file, since the process may never have touched them. */
static bool has_name(const struct jvm *jvm, uint64_t address, const char *name)
{
	size_t size;
	const uint8_t *bytes = module_bytes(jvm->split.presence.module, address - jvm->bias, &size);

	return bytes && size > strlen(name) && memcmp(bytes, name, strlen(name) + 1) == 0;
}

static void find_fields(struct jvm *jvm, struct pages *pages)
{
	uint64_t address = pages_read_word(pages, jvm->table);
	struct vm_entry entry;

	for (size_t i = 0; i < MOST_ENTRIES; i++, address += sizeof(entry)) {
		if (pages_read(pages, address, &entry, sizeof(entry)) < 0 || entry.type_name == 0)
			return;
		for (size_t field = 0; field < FIELD_COUNT; field++)
			if (has_name(jvm, entry.field_name, field_names[field][1]) &&
			    has_name(jvm, entry.type_name, field_names[field][0]))
				jvm->fields[field] =
					(uint32_t)entry.is_static ? entry.address : entry.offset;
	}
}

static void find_heap(struct jvm *jvm)
{
	AUTO(free)
	struct pages *pages = pages_new(jvm->split.presence.process->memory, PAGES_SMALL);
	const uint64_t *fields = jvm->fields;
	uint64_t heap;
	uint32_t major;

	if (!pages)
		return;
	if (fields[HEAP] == 0)
		find_fields(jvm, pages);
	heap = pages_read_word(pages, fields[HEAP]);
	if (heap == 0)
		return;
	heap += fields[HEAP_RANGE];
	jvm->heap_start = pages_read_word(pages, heap + fields[RANGE_START]);
	jvm->heap_size = 8 * pages_read_word(pages, heap + fields[RANGE_WORDS]);
	major = (uint32_t)pages_read_word(pages, fields[MAJOR_VERSION]);
	/* Java 8 numbered its virtual machine apart from itself, and had no modules. */
	if (major > 0 && module_has_symbol(jvm->split.presence.module, "JVM_DefineModule"))
		snprintf(jvm->split.presence.name.text, sizeof(jvm->split.presence.name.text),
			 "Java %u", major);
}

static void jvm_sample(struct presence *presence, double seconds)
{
	struct jvm *jvm = (struct jvm *)presence;

	if (jvm->heap_size == 0)
		find_heap(jvm);
	heap_split_sample(presence, seconds);
}

static int jvm_add_evidence(struct presence *presence, struct trace_evidence *evidence)
{
	return tiers_join(evidence, NULL) ?: heap_split_add_evidence(presence, evidence);
}

const struct language jvm_language = {
	.detect = jvm_detect,
	.clear = heap_split_clear,
	.maps_pools = jvm_maps_pools,
	.sample = jvm_sample,
	.add_evidence = jvm_add_evidence,
	.unscanned = "java_holders_unseen",
};
