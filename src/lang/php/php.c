/* PHP's frames. Its engine keeps them in a list, whose head is among its exported globals. */
#include "lang/chained_frames.h"
#include "target/pages.h"

#define VERSION_MARK "X-Powered-By: PHP/"
#define FRAME_INSTRUCTION 0
#define FRAME_FUNCTION 24
#define FRAME_PREVIOUS 48
#define FUNCTION_NAME 8
#define FUNCTION_CLASS 16
#define CLASS_NAME 8
#define INSTRUCTION_BYTES 32
#define INSTRUCTION_LINE 24
#define STRING_TYPE 4
#define STRING_LENGTH 16
#define STRING_TEXT 24
#define TYPE_STRING 6

enum { FUNCTION_INTERNAL = 1, FUNCTION_USER = 2, FUNCTION_EVALUATED = 4 };

/* Offsets: of the running frame in the globals, and the rest in a function. */
static const struct php_layout {
	const char *version;
	uint16_t running, instruction_count, instructions, file;
} layouts[] = {
	{ "7.4.", 488, 60, 64, 136 },  { "8.0.", 488, 68, 72, 144 }, { "8.1.", 488, 68, 72, 144 },
	{ "8.2.", 488, 80, 88, 152 },  { "8.3.", 488, 76, 80, 144 }, { "8.4.", 488, 96, 104, 168 },
	{ "8.5.", 512, 96, 104, 168 },
};

struct php {
	struct presence presence;
	const struct php_layout *layout; /* NULL if its frames cannot be read */
	uint64_t globals;
	struct module_symbol loop;
	struct pages *pages;
};

static bool is_php(struct module *module)
{
	return module_has_symbol(module, "zend_execute_ex");
}

static void read_version(struct php *php)
{
	uint64_t address;
	size_t size = 0;
	const uint8_t *constants = module_section(php->presence.module, ".rodata", &address, &size);
	const char *mark =
		size > 32 ? memmem(constants, size - 32, VERSION_MARK, strlen(VERSION_MARK)) : NULL;

	for (size_t i = 0; mark && i < COUNT(layouts); i++) {
		if (!text_starts_with(mark + strlen(VERSION_MARK), layouts[i].version))
			continue;
		snprintf(php->presence.name.text, sizeof(php->presence.name.text), "PHP %.3s",
			 layouts[i].version);
		php->layout = &layouts[i];
	}
}

static int php_detect(struct process *process, struct presence **presence)
{
	struct module *module = image_find_module(process->image, is_php);
	AUTO(free) struct php *php = NULL;
	struct module_symbol globals;

	if (!module)
		return -ENOENT;
	php = calloc(1, sizeof(*php));
	if (!php || !(php->pages = pages_new(process->memory, PAGES_SMALL)))
		return -ENOMEM;
	php->presence = (struct presence){ NULL, process, module, { "PHP" } };
	read_version(php);
	module_find_symbol(module, "execute_ex", &php->loop);
	/* A thread-safe build has a copy of the globals for each thread. */
	if (module_find_symbol(module, "executor_globals", &globals) == 0)
		php->globals = image_address_of(process->image, module, globals.address);
	else
		php->layout = NULL;
	*presence = &TAKE(php)->presence;
	return 0;
}

static void php_clear(struct presence *presence)
{
	free(((struct php *)presence)->pages);
}

/* Its own allocator's functions have no names where it is stripped. */
static bool php_maps_pools(const char *function)
{
	return !strstr(function, "stream");
}

static void php_script_layout(const struct presence *presence, struct script_layout *layout)
{
	const struct php *php = (const struct php *)presence;

	if (!php->layout)
		return;
	layout->runtime_address = php->globals + php->layout->running;
	layout->chain = (struct chain_layout){ FRAME_FUNCTION, FRAME_INSTRUCTION, FRAME_PREVIOUS,
					       .native_mark = FUNCTION_INTERNAL };
}

/* Appends the string that the word at `address` points to, if it does. */
static bool append(struct pages *pages, uint64_t address, char *text, size_t size)
{
	uint64_t string = pages_read_word(pages, address);
	size_t used = strlen(text);
	size_t length = MIN(pages_read_word(pages, string + STRING_LENGTH), size - used - 1);

	if (pages_read_number(pages, string + STRING_TYPE, 1) % 16 != TYPE_STRING ||
	    pages_read(pages, string + STRING_TEXT, text + used, length) < 0)
		length = 0;
	text[used + length] = 0;
	return length > 0;
}

/* A request's code is freed at its end, so a script's function must still hold the instruction. */
static bool name_frame(struct presence *presence, uint64_t function, uint64_t place,
		       struct script_frame *frame)
{
	const struct php *php = (const struct php *)presence;
	struct pages *pages = php->pages;
	unsigned type = pages_read_number(pages, function, 1);
	uint64_t class = pages_read_word(pages, function + FUNCTION_CLASS);

	if (type == FUNCTION_USER || type == FUNCTION_EVALUATED) {
		if ((place - pages_read_word(pages, function + php->layout->instructions)) /
				    INSTRUCTION_BYTES >=
			    pages_read_number(pages, function + php->layout->instruction_count,
					      4) ||
		    !append(pages, function + php->layout->file, frame->file, sizeof(frame->file)))
			return false;
		frame->line = pages_read_number(pages, place + INSTRUCTION_LINE, 4);
		frame->own = !strstr(frame->file, "/vendor/");
	} else if (type != FUNCTION_INTERNAL || place != 0) {
		return false;
	}
	if (class &&
	    append(pages, class + CLASS_NAME, frame->function, sizeof(frame->function) / 2))
		memcpy(frame->function + strlen(frame->function), "::", 3);
	if (append(pages, function + FUNCTION_NAME, frame->function, sizeof(frame->function)))
		return true;
	snprintf(frame->function, sizeof(frame->function), "{main}");
	return type != FUNCTION_INTERNAL;
}

static size_t php_weave(struct presence *presence, const location_t *native, size_t native_count,
			const uint64_t *words, size_t word_count, location_t *woven, size_t most)
{
	struct php *php = (struct php *)presence;

	pages_forget(php->pages);
	return chained_frames_weave(presence, name_frame, &php->loop, native, native_count, words,
				    php->layout ? word_count : 0, woven, most);
}

static int php_add_evidence(struct presence *presence, struct trace_evidence *evidence)
{
	return ((struct php *)presence)->layout
		       ? 0
		       : REMARK(&evidence->blind_spots, "script_frames_unread",
				presence->name.text);
}

const struct language php_language = {
	.detect = php_detect,
	.clear = php_clear,
	.maps_pools = php_maps_pools,
	.script_layout = php_script_layout,
	.weave = php_weave,
	.add_evidence = php_add_evidence,
};
