/* One 64-bit, little-endian ELF file: a program, a library or a debug file. */
#pragma once

#include "binary/view.h"

#include <gelf.h>
#include <sys/stat.h>

#define OBJECT_MAX_SEGMENTS 32
#define BUILD_ID_TEXT_SIZE (2 * 64 + 1)

struct object {
	int fd; /* -1 if it exists only in memory */
	struct stat status;
	struct view view;
	Elf *elf;
	Elf64_Ehdr header;
	Elf64_Phdr segments[OBJECT_MAX_SEGMENTS]; /* the loaded ones */
	size_t segment_count;
	Elf64_Phdr dynamic, unwind_index, interpreter; /* zeros for one that it lacks */
	char build_id[BUILD_ID_TEXT_SIZE];	       /* in hexadecimal; "" if it has none */
};

int object_open(int fd, struct object **object); /* takes `fd`, even if it fails */
int object_copy(struct span contents, struct object **object);
void object_free(struct object *object);
DEFINE_CLEANUP(struct object *, object_free)

/* Whether the file still holds what it did when it was opened. */
bool object_is_intact(const struct object *object);
void object_release_pages(const struct object *object);

/* Moves on from `section`, which starts as NULL, and returns the name; NULL after the last. */
const char *object_next_section(const struct object *object, Elf_Scn **section, Elf64_Shdr *header);
bool object_section(const struct object *object, const char *name, Elf64_Shdr *header);
static inline bool object_has_section(const struct object *object, const char *name)
{
	return object_section(object, name, &(Elf64_Shdr){ 0 });
}
struct span object_contents(const struct object *object, const Elf64_Shdr *header);
struct span object_section_contents(const struct object *object, const char *name);
struct span object_bytes_at(const struct object *object, uint64_t address); /* to a segment's end */
void build_id_format(struct span id, char text[BUILD_ID_TEXT_SIZE]);
