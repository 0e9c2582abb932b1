#include "binary/object.h"

#include <string.h>

#define MAX_SECTIONS 4096 /* libelf takes memory for each; linked files have about 40 */
#define MAX_NOTE_BYTES (64 * KIB)

static struct span whole(const struct object *object)
{
	return (struct span){ object->view.bytes, object->view.size };
}

void build_id_format(struct span id, char text[BUILD_ID_TEXT_SIZE])
{
	text[0] = '\0';
	for (size_t i = 0; 2 * id.size < BUILD_ID_TEXT_SIZE && i < id.size; i++)
		snprintf(text + 2 * i, 3, "%02x", id.bytes[i]);
}

static void find_build_id(struct object *object, struct span notes)
{
	notes = span_part(notes, 0, MAX_NOTE_BYTES);
	while (notes.size > sizeof(Elf64_Nhdr) && !object->build_id[0]) {
		uint64_t name_size = span_number(notes, 0, 4), size = span_number(notes, 4, 4);
		uint64_t start = sizeof(Elf64_Nhdr) + (name_size + 3) / 4 * 4;

		if (span_number(notes, 8, 4) == NT_GNU_BUILD_ID && name_size == 4 &&
		    notes.size >= start && memcmp(notes.bytes + 12, "GNU", 4) == 0)
			build_id_format(span_part(notes, start, size), object->build_id);
		notes = span_from(notes, start + (size + 3) / 4 * 4);
	}
}

static void read_segments(struct object *object)
{
	struct span table = span_from(whole(object), object->header.e_phoff);
	size_t count = MIN(object->header.e_phnum, table.size / sizeof(Elf64_Phdr));

	for (size_t i = 0; i < MIN(count, 256); i++) {
		Elf64_Phdr segment;

		memcpy(&segment, table.bytes + i * sizeof(segment), sizeof(segment));
		if (segment.p_type == PT_LOAD && object->segment_count < OBJECT_MAX_SEGMENTS)
			object->segments[object->segment_count++] = segment;
		else if (segment.p_type == PT_DYNAMIC)
			object->dynamic = segment;
		else if (segment.p_type == PT_GNU_EH_FRAME)
			object->unwind_index = segment;
		else if (segment.p_type == PT_INTERP)
			object->interpreter = segment;
		else if (segment.p_type == PT_NOTE)
			find_build_id(object,
				      span_part(whole(object), segment.p_offset, segment.p_filesz));
	}
}

static bool has_too_many_sections(const struct object *object)
{
	const Elf64_Ehdr *header = &object->header;
	struct span first = span_from(whole(object), header->e_shoff);

	if (header->e_shnum == 0 && header->e_shoff != 0)
		return span_number(first, offsetof(Elf64_Shdr, sh_size), 8) > MAX_SECTIONS;
	return header->e_shnum > MAX_SECTIONS;
}

/* libelf would expand them, whatever their size. No tool writes such a file. */
static bool has_compressed_names(Elf *elf)
{
	Elf64_Shdr header;
	size_t names;

	return elf_getshdrstrndx(elf, &names) == 0 &&
	       gelf_getshdr(elf_getscn(elf, names), &header) && (header.sh_flags & SHF_COMPRESSED);
}

static int parse(struct object *object)
{
	const unsigned char *identity = object->header.e_ident;

	if (object->view.size < sizeof(object->header))
		return -ENOEXEC;
	memcpy(&object->header, object->view.bytes, sizeof(object->header));
	if (memcmp(identity, ELFMAG, SELFMAG) != 0 || identity[EI_CLASS] != ELFCLASS64 ||
	    identity[EI_DATA] != ELFDATA2LSB)
		return -ENOEXEC;
	read_segments(object);
	elf_version(EV_CURRENT);
	/* A loader needs no sections, so a file may be in use though libelf refuses it. */
	if (!has_too_many_sections(object))
		object->elf = elf_memory((char *)object->view.bytes, object->view.size);
	if (has_compressed_names(object->elf))
		elf_end(TAKE(object->elf));
	find_build_id(object, object_section_contents(object, ".note.gnu.build-id"));
	return 0;
}

int object_open(int fd, struct object **object)
{
	AUTO(object_free) struct object *opened = calloc(1, sizeof(*opened));
	int result;

	if (!opened) {
		close(fd);
		return -ENOMEM;
	}
	opened->fd = fd;
	if (fstat(fd, &opened->status) < 0)
		return -errno;
	if (opened->status.st_size == 0)
		return -ENOEXEC;
	result = view_map(&opened->view, fd, (size_t)opened->status.st_size);
	result = result ?: parse(opened);
	if (result == 0)
		*object = TAKE(opened);
	return result;
}

int object_copy(struct span contents, struct object **object)
{
	AUTO(object_free) struct object *copy = calloc(1, sizeof(*copy));
	int result;

	if (!copy)
		return -ENOMEM;
	copy->fd = -1;
	result = contents.size > 0 ? view_allocate(&copy->view, contents.size) : -ENOEXEC;
	if (result < 0)
		return result;
	memcpy(copy->view.bytes, contents.bytes, contents.size);
	result = parse(copy);
	if (result == 0)
		*object = TAKE(copy);
	return result;
}

void object_free(struct object *object)
{
	if (!object)
		return;
	elf_end(object->elf);
	view_unmap(&object->view);
	close_cleanup(&object->fd);
	free(object);
}

bool object_is_intact(const struct object *object)
{
	struct object now = { .view = object->view, .header = object->header };

	if (object->fd < 0)
		return true;
	if (fstat(object->fd, &now.status) < 0 || now.status.st_size != object->status.st_size)
		return false;
	if (memcmp(&now.status.st_mtim, &object->status.st_mtim, sizeof(struct timespec)) == 0)
		return true;
	/* It may only have been touched. */
	read_segments(&now);
	return now.build_id[0] && strcmp(now.build_id, object->build_id) == 0;
}

void object_release_pages(const struct object *object)
{
	/* The section headers, which come last, hold libelf's changes. */
	if (object && object->fd >= 0)
		view_release(&object->view, object->header.e_shoff ?: object->view.size);
}

const char *object_next_section(const struct object *object, Elf_Scn **section, Elf64_Shdr *header)
{
	const char *name = NULL;
	size_t names;

	if (elf_getshdrstrndx(object->elf, &names) < 0)
		return NULL;
	while (!name && (*section = elf_nextscn(object->elf, *section)))
		if (gelf_getshdr(*section, header))
			name = elf_strptr(object->elf, names, header->sh_name);
	return name;
}

bool object_section(const struct object *object, const char *name, Elf64_Shdr *header)
{
	Elf_Scn *section = NULL;

	for (const char *found; (found = object_next_section(object, &section, header));)
		if (header->sh_type != SHT_NOBITS && strcmp(found, name) == 0)
			return true;
	return false;
}

struct span object_contents(const struct object *object, const Elf64_Shdr *header)
{
	return span_part(whole(object), header->sh_offset,
			 header->sh_type == SHT_NOBITS ? 0 : header->sh_size);
}

struct span object_section_contents(const struct object *object, const char *name)
{
	Elf64_Shdr header;

	return object_section(object, name, &header) ? object_contents(object, &header)
						     : (struct span){ 0 };
}

struct span object_bytes_at(const struct object *object, uint64_t address)
{
	for (size_t i = 0; i < object->segment_count; i++) {
		const Elf64_Phdr *segment = &object->segments[i];

		if (address - segment->p_vaddr < segment->p_filesz)
			return span_from(
				span_part(whole(object), segment->p_offset, segment->p_filesz),
				address - segment->p_vaddr);
	}
	return (struct span){ 0 };
}
