#include "binary/debug.h"

#include "proc/root.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <lzma.h>
#include <string.h>
#include <zlib.h>

#define DEBUG_FOLDER "/usr/lib/debug"
#define MAX_MINI_BYTES (32 * MIB)
#define MAX_DECODER_BYTES (80 * MIB) /* xz -9 reserves 65 MiB, and touches what it outputs */
#define MAX_SUMMED_BYTES (512 * MIB)
#define SHARED_LINK ".gnu_debugaltlink"
#define ENTRY_SECTIONS "_info|_abbrev|_str|_str_offsets|_line_str|_addr|_ranges|_rnglists"
#define SOURCE_SECTIONS ENTRY_SECTIONS "|_line|_frame"

/* What proves that a file is the one wanted: its build id or, for want of one, its checksum. */
struct search {
	int root, own_root; /* `root` is that of the file whose links are being followed */
	const char *build_id;
	uint32_t checksum;
	struct object *found;
	char *path;
};

static bool matches(const struct search *search, const struct object *candidate)
{
	bool same;

	if (search->build_id[0])
		return strcmp(candidate->build_id, search->build_id) == 0;
	same = candidate->view.size <= MAX_SUMMED_BYTES &&
	       crc32_z(0, candidate->view.bytes, candidate->view.size) == search->checksum;
	object_release_pages(candidate);
	return same;
}

static bool has_dwarf(const struct object *object)
{
	return object_has_section(object, ".debug_info") ||
	       object_has_section(object, ".zdebug_info");
}

/* Takes `new_path`. */
static void try_path(struct search *search, int root, char *new_path)
{
	AUTO(object_free) struct object *candidate = NULL;
	AUTO(free) char *path = new_path;
	int fd = path && !search->found ? root_open_file(root, path) : -1;

	if (fd >= 0 && object_open(fd, &candidate) == 0 && matches(search, candidate) &&
	    (object_has_section(candidate, ".debug_str") || has_dwarf(candidate) ||
	     object_has_section(candidate, ".symtab"))) {
		search->found = TAKE(candidate);
		search->path = TAKE(path);
		search->root = root;
	}
}

/* The only look outside the target's root. A target chooses hexadecimal digits here, not a path,
 * among the files that the host's owner installed for the purpose. */
static void try_build_id(struct search *search)
{
	const int roots[] = { search->root, search->own_root };

	for (size_t i = 0; search->build_id[0] && i < COUNT(roots); i++)
		try_path(search, roots[i],
			 text_format(DEBUG_FOLDER "/.build-id/%.2s/%s.debug", search->build_id,
				     search->build_id + 2));
}

static int folder_length(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? (int)(slash - path) : 0;
}

static void find_separate(struct search *search, const struct object *object, const char *path)
{
	struct span link = object_section_contents(object, ".gnu_debuglink");
	const char *name = span_text(link, 0);
	int length = folder_length(path);

	search->build_id = object->build_id;
	try_build_id(search);
	if (!name || strchr(name, '/'))
		return;
	search->checksum = span_number(link, (strlen(name) + 4) / 4 * 4, 4);
	try_path(search, search->root, text_format("%.*s/%s", length, path, name));
	try_path(search, search->root, text_format("%.*s/.debug/%s", length, path, name));
	try_path(search, search->root, text_format(DEBUG_FOLDER "%.*s/%s", length, path, name));
}

static struct object *find_shared(const struct search *linker, const struct object *object,
				  const char *path)
{
	struct span link = object_section_contents(object, SHARED_LINK);
	const char *name = span_text(link, 0);
	char build_id[BUILD_ID_TEXT_SIZE];
	struct search search = { linker->root, linker->own_root, build_id };

	if (!name)
		return NULL;
	build_id_format(span_from(link, strlen(name) + 1), build_id);
	if (!build_id[0])
		return NULL;
	try_build_id(&search);
	try_path(&search, search.root,
		 text_format("%.*s/%s", name[0] == '/' ? 0 : folder_length(path), path, name));
	free(search.path);
	return search.found;
}

void debug_find(struct debug *debug, const struct object *object, int root, const char *path)
{
	AUTO(close) int own_root = file_open(O_PATH | O_DIRECTORY, "/");
	struct search search = { root, own_root };

	if (!has_dwarf(object))
		find_separate(&search, object, path);
	debug->separate = search.found;
	debug->shared = find_shared(&search, search.found ?: object, search.path ?: path);
	free(search.path);
	object_release_pages(debug->separate);
	object_release_pages(debug->shared);
}

static struct object *expand_mini(const struct object *object)
{
	struct span packed = object_section_contents(object, ".gnu_debugdata");
	uint64_t decoder_limit = MAX_DECODER_BYTES;
	struct object *mini = NULL;
	size_t consumed = 0, size = 0;
	struct view buffer;

	if (packed.size == 0 || view_allocate(&buffer, MAX_MINI_BYTES) < 0)
		return NULL;
	if (lzma_stream_buffer_decode(&decoder_limit, 0, NULL, packed.bytes, &consumed, packed.size,
				      buffer.bytes, &size, buffer.size) == LZMA_OK)
		object_copy((struct span){ buffer.bytes, size }, &mini);
	view_unmap(&buffer);
	return mini;
}

/* A debug file that has been rewritten says nothing more about this module. */
static bool is_spoiled(const struct debug *debug)
{
	return (debug->separate && !object_is_intact(debug->separate)) ||
	       (debug->shared && !object_is_intact(debug->shared));
}

struct symbols *debug_symbols(struct debug *debug, const struct object *object)
{
	if (is_spoiled(debug)) {
		symbols_clear(&debug->symbols);
	} else if (!TAKE_AND_SET(debug->symbols_loaded, true)) {
		if (debug->separate)
			symbols_init(&debug->symbols, debug->separate, SHT_SYMTAB);
		if (debug->symbols.count == 0 && (debug->mini = expand_mini(object)))
			symbols_init(&debug->symbols, debug->mini, SHT_SYMTAB);
	}
	return &debug->symbols;
}

/* Hides sections from libdw, which expands all that it knows and would open any path named in the
 * link to a shared file. Returns the size of the rest that is compressed, once expanded. */
static uint64_t keep_needed_sections(const struct object *object, const char *needed)
{
	Elf_Scn *section = NULL;
	Elf64_Shdr header;
	uint64_t total = 0;

	for (const char *name; object && (name = object_next_section(object, &section, &header));) {
		uint64_t size = 0;

		if (!text_matches(name, "*debug_*|*debugaltlink*"))
			continue;
		if (name[1] == 'z')
			size = __builtin_bswap64(
				span_number(object_contents(object, &header), 4, 8));
		if (header.sh_flags & SHF_COMPRESSED)
			size = span_number(object_contents(object, &header), 8, 8);
		if (text_matches(strchr(name, '_'), needed)) {
			total += MIN(size, 1024 * GIB);
		} else {
			header.sh_type = SHT_NOBITS;
			gelf_update_shdr(section, &header);
		}
	}
	return total;
}

/* If libdw still sees a link, the file was rewritten after its sections were hidden. */
static Dwarf *begin_dwarf(const struct object *object)
{
	Dwarf *dwarf = dwarf_begin_elf(object->elf, DWARF_C_READ, NULL);
	const char *name;
	const void *id;

	if (dwarf && dwelf_dwarf_gnu_debugaltlink(dwarf, &name, &id) != 0)
		dwarf_end(TAKE(dwarf));
	return dwarf;
}

static void load_source(struct debug *debug, const struct object *object, uint64_t *allowance)
{
	uint64_t size = keep_needed_sections(object, SOURCE_SECTIONS) +
			keep_needed_sections(debug->shared, SOURCE_SECTIONS);

	if (size > *allowance) {
		debug->refused_bytes = size;
		return;
	}
	*allowance -= size;
	debug->source.dwarf = begin_dwarf(object);
	if (debug->source.dwarf && debug->shared)
		debug->shared_dwarf = begin_dwarf(debug->shared);
	if (debug->shared_dwarf)
		dwarf_setalt(debug->source.dwarf, debug->shared_dwarf);
}

struct source_map *debug_source(struct debug *debug, const struct object *object,
				uint64_t *allowance)
{
	if (is_spoiled(debug))
		source_clear(&debug->source);
	else if (!TAKE_AND_SET(debug->source_loaded, true))
		load_source(debug, debug->separate ?: object, allowance);
	return &debug->source;
}

struct debug_entries debug_entries_open(struct debug *debug, const struct object *object,
					uint64_t allowance)
{
	const struct object *file = debug->separate ?: object;
	int fd = has_dwarf(file) && object_is_intact(file) ? fcntl(file->fd, F_DUPFD_CLOEXEC, 0)
							   : -1;
	struct debug_entries entries = { 0 };
	uint64_t size;

	if (fd < 0 || object_open(fd, &entries.object) < 0)
		return entries;
	size = keep_needed_sections(entries.object, ENTRY_SECTIONS "|_loc*");
	if (size > allowance)
		debug->refused_bytes = size;
	else
		entries.dwarf = begin_dwarf(entries.object);
	object_release_pages(entries.object);
	return entries;
}

void debug_entries_clear(struct debug_entries *entries)
{
	dwarf_end(TAKE(entries->dwarf));
	object_free(TAKE(entries->object));
}

void debug_clear(struct debug *debug)
{
	source_clear(&debug->source);
	dwarf_end(debug->shared_dwarf);
	symbols_clear(&debug->symbols);
	object_free(debug->separate);
	object_free(debug->shared);
	object_free(debug->mini);
	*debug = (struct debug){ 0 };
}
