/* CRuby's frames. The structs on the way to them change with each version and have no symbols, so
 * their fields are found by what they must hold. */
#include "binary/code.h"
#include "lang/ruby/code.h"

#define OLDEST_VERSION 300
#define NEWEST_VERSION 400
#define VM_MAIN_RACTOR 32
#define VM_MAIN_THREAD 40
#define THREAD_SEARCH_BYTES 96
#define SEARCH_BYTES 1024
#define FRAME_INSTRUCTION 0
#define FRAME_CODE 16
#define FRAME_VALUES 8

struct ruby {
	struct presence presence;
	unsigned version;
	uint64_t vm;	  /* the variable that points to it */
	uint64_t running; /* where the running thread's context is kept; 0 until it is found */
	struct chain_layout chain;
	struct module_symbol loop;
	struct pages *pages;
};

/* The size of a frame, if `context` is a thread's or a fiber's; or 0. Frames lie at the end of its
 * stack of values, and the outermost one's values at the start. */
static uint16_t frame_bytes(struct pages *pages, uint64_t context)
{
	uint64_t start = pages_read_word(pages, context + CHAIN_ARRAY);
	uint64_t end = start + 8 * pages_read_word(pages, context + CHAIN_ARRAY_WORDS);

	if (!start || pages_read_word(pages, context + CHAIN_INNERMOST) - start >= end - start)
		return 0;
	for (uint16_t size = 48; size <= 64; size += 8)
		if (pages_read_word(pages, end - size + FRAME_VALUES) - start < PAGE_BYTES)
			return size;
	return 0;
}

/* Where a struct points to a context, or 0. */
static uint64_t find_context(struct pages *pages, uint64_t owner, size_t size)
{
	for (uint64_t at = owner; owner && at < owner + size; at += 8)
		if (frame_bytes(pages, pages_read_word(pages, at)))
			return at;
	return 0;
}

/* The native stack's top is followed by its last known depth, and by its size. */
static uint16_t find_native_stack(const struct ruby *ruby, uint64_t context)
{
	for (uint16_t offset = 0; offset < SEARCH_BYTES; offset += 8) {
		uint64_t top = pages_read_word(ruby->pages, context + offset);
		uint64_t depth = pages_read_word(ruby->pages, context + offset + 8);
		uint64_t size = pages_read_word(ruby->pages, context + offset + CHAIN_STACK_SIZE);
		const struct mapping *mapping =
			image_mapping_at(ruby->presence.process->image, top - 1);

		if (mapping && mapping->writable && size >= 64 * KIB && size <= 16 * GIB &&
		    (depth == 0 || top - depth < size) && mapping->end - top < MIB && top > size)
			return offset;
	}
	return 0;
}

static void ruby_sample(struct presence *presence, double seconds)
{
	struct ruby *ruby = (struct ruby *)presence;
	struct pages *pages = ruby->pages;
	uint64_t vm, context;

	(void)seconds;
	if (ruby->running || ruby->version < OLDEST_VERSION || ruby->version > NEWEST_VERSION)
		return;
	pages_forget(pages);
	vm = pages_read_word(pages, ruby->vm);
	context = pages_read_word(pages,
				  find_context(pages, pages_read_word(pages, vm + VM_MAIN_THREAD),
					       THREAD_SEARCH_BYTES));
	ruby->chain = (struct chain_layout){ FRAME_CODE, FRAME_INSTRUCTION,
					     .frame_bytes = frame_bytes(pages, context),
					     .native_stack = find_native_stack(ruby, context) };
	if (ruby->chain.frame_bytes && ruby->chain.native_stack)
		ruby->running = find_context(pages, pages_read_word(pages, vm + VM_MAIN_RACTOR),
					     SEARCH_BYTES);
}

static bool is_ruby(struct module *module)
{
	return module_has_symbol(module, "ruby_api_version");
}

static int ruby_detect(struct process *process, struct presence **presence)
{
	struct module *module = image_find_module(process->image, is_ruby);
	AUTO(free) struct ruby *ruby = NULL;
	struct module_symbol symbol;
	uint32_t version[2] = { 0 };

	if (!module || module_find_symbol(module, "ruby_api_version", &symbol) < 0)
		return -ENOENT;
	ruby = calloc(1, sizeof(*ruby));
	if (!ruby || !(ruby->pages = pages_new(process->memory, PAGES_SMALL)))
		return -ENOMEM;
	module_copy(module, symbol.address, version, sizeof(version));
	ruby->presence = (struct presence){ NULL, process, module };
	snprintf(ruby->presence.name.text, sizeof(ruby->presence.name.text), "Ruby %u.%u",
		 version[0], version[1]);
	ruby->version = 100 * version[0] + version[1];
	if (module_find_symbol(module, "ruby_current_vm_ptr", &symbol) == 0)
		ruby->vm = image_address_of(process->image, module, symbol.address);
	ruby_sample(&ruby->presence, 0);
	*presence = &TAKE(ruby)->presence;
	return 0;
}

static void ruby_clear(struct presence *presence)
{
	free(((struct ruby *)presence)->pages);
}

/* The collector's functions have no names where it is stripped. */
static bool ruby_maps_pools(const char *function)
{
	return !strstr(function, "io_buffer");
}

static void ruby_script_layout(const struct presence *presence, struct script_layout *layout)
{
	layout->runtime_address = ((const struct ruby *)presence)->running;
	layout->chain = ((const struct ruby *)presence)->chain;
}

static bool name_frame(struct presence *presence, uint64_t code, uint64_t place,
		       struct script_frame *frame)
{
	const struct ruby *ruby = (const struct ruby *)presence;

	return ruby_name_place(ruby->pages, ruby->version, code, place, frame);
}

static size_t ruby_weave(struct presence *presence, const location_t *native, size_t native_count,
			 const uint64_t *words, size_t word_count, location_t *woven, size_t most)
{
	struct ruby *ruby = (struct ruby *)presence;
	uint64_t bias = image_address_of(presence->process->image, presence->module, 0);

	pages_forget(ruby->pages);
	/* The loop has no symbol, but each instruction is the address of a part of it. */
	for (size_t i = 0; i < word_count && ruby->loop.size == 0; i += SCRIPT_FRAME_WORDS)
		ruby->loop = machine_function_at(
			presence->module, ruby_first_instruction(ruby->pages, words[i]) - bias);
	return chained_frames_weave(presence, name_frame, &ruby->loop, native, native_count, words,
				    word_count, woven, most);
}

static int ruby_add_evidence(struct presence *presence, struct trace_evidence *evidence)
{
	return ((struct ruby *)presence)->running
		       ? 0
		       : REMARK(&evidence->blind_spots, "script_frames_unread",
				presence->name.text);
}

const struct language ruby_language = {
	.detect = ruby_detect,
	.clear = ruby_clear,
	.maps_pools = ruby_maps_pools,
	.script_layout = ruby_script_layout,
	.weave = ruby_weave,
	.sample = ruby_sample,
	.add_evidence = ruby_add_evidence,
};
