/* Recognises CPython by its symbols, since the program that holds it may have any name. */
#include "binary/code.h"
#include "lang/cpython/cpython.h"
#include "lang/language.h"

#include <gelf.h>
#include <string.h>

#define PYTHON_2_7 (2 << 24 | 7 << 16)
#define OLDEST_MINOR 8 /* of Python 3 */
#define PUBLISHED_COOKIE "xdebugpy"
#define LARGEST_OFFSET MIB

static bool is_interpreter(struct module *module)
{
	struct module_symbol symbol;

	return module_find_symbol(module, "Py_GetVersion", &symbol) == 0 && symbol.is_function &&
	       module_has_symbol(module, "PyEval_EvalCode");
}

/* As PY_VERSION_HEX has it; 0 if it is too old to tell. */
static uint32_t version_of(struct module *module)
{
	struct module_symbol symbol;
	const struct cpython_layout *layout;
	uint32_t version = 0;

	if (module_find_symbol(module, "Py_Version", &symbol) == 0)
		return module_copy(module, symbol.address, &version, 4) == 0 ? version : 0;
	if (module_has_symbol(module, "PyString_Type"))
		return module_has_symbol(module, "PyCapsule_Type") ? PYTHON_2_7 : 0;
	for (unsigned minor = OLDEST_MINOR; (layout = cpython_layout_for(minor)); minor++)
		if (layout->new_symbol && module_has_symbol(module, layout->new_symbol))
			version = 3 << 24 | minor << 16;
	return version;
}

/* From the file: the process's copy is not in memory until the interpreter starts. */
static int read_published(struct module *module, struct cpython_layout *layout)
{
	uint32_t places[sizeof(layout->offsets) / 4], offsets[COUNT(places)];
	struct module_symbol runtime;
	char cookie[sizeof(PUBLISHED_COOKIE)] = "";

	if (module_find_symbol(module, "_PyRuntime", &runtime) < 0)
		return -ENOENT;
	if (layout->published.runtime_interpreters == 0)
		return 0;
	if (module_copy(module, runtime.address, cookie, sizeof(cookie) - 1) < 0 ||
	    strcmp(cookie, PUBLISHED_COOKIE) != 0)
		return -EINVAL;
	memcpy(places, &layout->published, sizeof(places));
	memcpy(offsets, &layout->offsets, sizeof(offsets));
	for (size_t i = 0; i < COUNT(places); i++)
		if (places[i] != 0 &&
		    (module_copy(module, runtime.address + places[i], &offsets[i], 4) < 0 ||
		     offsets[i] > LARGEST_OFFSET))
			return -EINVAL;
	memcpy(&layout->offsets, offsets, sizeof(offsets));
	return 0;
}

/* Python 2 keeps its list in a static variable, which a function of one line returns. */
static uint64_t find_interpreter_list(const struct image *image, struct module *module)
{
	struct variables variables = { 0 };
	struct module_symbol getter;
	const uint8_t *code;
	GElf_Ehdr header;
	size_t size;

	if (module_find_symbol(module, "PyInterpreterState_Head", &getter) < 0 ||
	    !gelf_getehdr(module_elf(module), &header) ||
	    !(code = module_bytes(module, getter.address, &size)))
		return 0;
	machine_find_variables(header.e_machine, code, MIN(size, getter.size),
			       image_address_of(image, module, getter.address), &variables);
	return variables.count == 1 ? variables.addresses[0] : 0;
}

static enum cpython_obstacle find_obstacle(const struct image *image, uint32_t version,
					   struct cpython *python)
{
	unsigned minor = version >> 16 & 0xff;
	bool is_known = version == PYTHON_2_7 || (version >> 24 == 3 && minor >= OLDEST_MINOR);
	const struct cpython_layout *layout = is_known ? cpython_layout_for(minor) : NULL;

	if (!layout)
		return CPYTHON_UNKNOWN_VERSION;
	if (module_has_symbol(python->module, "_Py_DecRefShared"))
		return CPYTHON_FREE_THREADED;
	/* From 3.13 that option leaves objects as they are, and from 3.14 all builds have this. */
	if (layout->minor < 13 && module_has_symbol(python->module, "_Py_ForgetReference"))
		return CPYTHON_TRACES_REFERENCES;
	python->layout = *layout;
	if (version == PYTHON_2_7) {
		python->runtime_address = find_interpreter_list(image, python->module);
		return python->runtime_address ? CPYTHON_READABLE : CPYTHON_STATE_HIDDEN;
	}
	if (read_published(python->module, &python->layout) < 0)
		return CPYTHON_STATE_HIDDEN;
	python->runtime_address = cpython_symbol(image, python, "_PyRuntime");
	return CPYTHON_READABLE;
}

int cpython_find(const struct image *image, struct cpython *python)
{
	struct module *module = image_find_module(image, is_interpreter);
	uint32_t version;

	if (!module)
		return -ENOENT;
	version = version_of(module);
	*python = (struct cpython){ .module = module, .name = { "Python before 3.8" } };
	if (version != 0)
		snprintf(python->name.text, sizeof(python->name.text), "Python %u.%u",
			 version >> 24, version >> 16 & 0xff);
	python->obstacle = find_obstacle(image, version, python);
	return 0;
}

uint64_t cpython_symbol(const struct image *image, const struct cpython *python, const char *name)
{
	/* An executable that uses one of libpython's variables may have the only live copy. */
	struct module *const modules[] = { image_executable(image), python->module };
	struct module_symbol symbol;

	for (size_t i = 0; i < COUNT(modules); i++)
		if (modules[i] && module_find_symbol(modules[i], name, &symbol) == 0)
			return image_address_of(image, modules[i], symbol.address);
	return 0;
}

bool cpython_is_own_file(const char *file)
{
	static const char *const libraries[] = { "/site-packages/", "/dist-packages/",
						 "/lib/python", "/lib64/python", NULL };

	/* Frozen modules, and code that a library generated, are named like <string>. */
	return file[0] != '<' && !text_contains_any(file, libraries);
}
