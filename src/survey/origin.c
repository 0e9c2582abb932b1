#include "survey/origin.h"

#include "binary/object.h"
#include "proc/root.h"
#include "survey/name.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>

#define NOTES_WITHIN                                                                               \
	(8 * KIB) /* linkers put them in the first page, for the sake of core dumps                \
		   */
#define GO_INFO_WITHIN (64 * KIB)
#define NOTE_GO_BUILD 4
#define NOTE_PACKAGE 0xcafe1a7e
#define PADDED(size) (((size) + 3) & ~3ULL)
#define MEMBER(span, type, name) span_number(span, offsetof(type, name), sizeof(((type *)0)->name))

char *origin_host(void)
{
	const char *given = getenv("LEAKD_HOST");
	char name[HOST_NAME_MAX + 1] = "";

	if (given && given[0])
		return strndup(given, NAME_MAX);
	return gethostname(name, HOST_NAME_MAX) == 0 && name[0] ? strdup(name) : NULL;
}

static char *text_in(const json_t *object, const char *key)
{
	const char *text = json_string_value(json_object_get(object, key));

	return text && text[0] ? strndup(text, NAME_MAX) : NULL;
}

char *origin_image(const char *container_id)
{
	static const struct {
		const char *folder, *file, *object, *key;
	} places[] = {
		{ "run/containerd/io.containerd.runtime.v2.task/k8s.io", "config.json",
		  "annotations", "io.kubernetes.cri.image-name" },
		{ "run/k3s/containerd/io.containerd.runtime.v2.task/k8s.io", "config.json",
		  "annotations", "io.kubernetes.cri.image-name" },
		{ "run/containers/storage/overlay-containers", "userdata/config.json",
		  "annotations", "io.kubernetes.cri-o.ImageName" },
		{ "var/lib/docker/containers", "config.v2.json", "Config", "Image" },
	};

	for (size_t root = 0; root < COUNT(host_roots); root++) {
		for (size_t i = 0; i < COUNT(places); i++) {
			AUTO(json_decref) json_t *settings = NULL;
			AUTO(free) char *text = NULL;

			if (file_read(&text, MIB, "%s/%s/%s/%s", host_roots[root], places[i].folder,
				      container_id, places[i].file) < 0)
				continue;
			settings = json_loads(text, 0, NULL);
			return text_in(json_object_get(settings, places[i].object), places[i].key);
		}
	}
	return NULL;
}

/* What lies between `before` and the next of `ends`. */
static char *text_between(struct span span, const char *before, const char *ends)
{
	const char *start = memmem(span.bytes, span.size, before, strlen(before));
	size_t offset =
		start ? (size_t)(start - (const char *)span.bytes) + strlen(before) : span.size;

	for (size_t end = offset; end < MIN(span.size, offset + NAME_MAX); end++)
		if (strchr(ends, span.bytes[end]))
			return end > offset
				       ? strndup((const char *)span.bytes + offset, end - offset)
				       : NULL;
	return NULL;
}

struct notes {
	char *package;
	char build[BUILD_ID_TEXT_SIZE];
	bool is_go;
};

static void read_notes(struct span rest, struct notes *notes)
{
	while (rest.size > sizeof(Elf64_Nhdr)) {
		uint64_t type = MEMBER(rest, Elf64_Nhdr, n_type);
		uint64_t size = MEMBER(rest, Elf64_Nhdr, n_descsz);
		uint64_t start = sizeof(Elf64_Nhdr) + PADDED(MEMBER(rest, Elf64_Nhdr, n_namesz));
		const char *owner = span_text(rest, sizeof(Elf64_Nhdr)) ?: "";
		struct span value = span_part(rest, start, size);

		if (size == 0 || value.size < size)
			return;
		/* It is JSON, but a parser's recursion would not fit this thread's stack. */
		if (type == NOTE_PACKAGE && strcmp(owner, "FDO") == 0 && !notes->package)
			notes->package = text_between(value, "\"version\":\"", "\"");
		if (type == NT_GNU_BUILD_ID && strcmp(owner, "GNU") == 0)
			build_id_format(value, notes->build);
		if (type == NOTE_GO_BUILD && strcmp(owner, "Go") == 0) {
			notes->is_go = true;
			if (!notes->build[0])
				snprintf(notes->build, sizeof(notes->build), "%.*s", (int)size,
					 value.bytes);
		}
		rest = span_from(rest, start + PADDED(size));
	}
}

/* Go's linker starts the data with the build's information, where "mod PATH VERSION" is a line. */
static char *read_go_version(int fd, uint64_t data_offset)
{
	AUTO(free) uint8_t *data = malloc(GO_INFO_WITHIN);
	ssize_t size = data ? pread(fd, data, GO_INFO_WITHIN, (off_t)data_offset) : 0;
	AUTO(free)
	char *line = size > 0 ? text_between((struct span){ data, (size_t)size }, "\nmod\t", "\n")
			      : NULL;
	const char *version = line ? strstr(line, "\tv") : NULL;

	/* One that was built with changes has the same version as any other such build. */
	if (!version || strstr(version, "+dirty"))
		return NULL;
	return strndup(version + 1, strcspn(version + 1, "\t"));
}

/* Not through libelf: the daemon does this for every process, and with all of its privileges. */
char *origin_read_version(int fd)
{
	uint8_t bytes[NOTES_WITHIN];
	ssize_t size = pread(fd, bytes, sizeof(bytes), 0);
	struct span start = { bytes, (size_t)MAX(size, 0) };
	struct span table = span_from(start, MEMBER(start, Elf64_Ehdr, e_phoff));
	uint64_t count = MIN(MEMBER(start, Elf64_Ehdr, e_phnum), table.size / sizeof(Elf64_Phdr));
	struct notes notes = { 0 };
	uint64_t data_offset = 0;

	if (size < EI_NIDENT || memcmp(bytes, ELFMAG, SELFMAG) != 0 ||
	    bytes[EI_CLASS] != ELFCLASS64)
		return NULL;
	for (uint64_t i = 0; i < count; i++) {
		struct span segment = span_from(table, i * sizeof(Elf64_Phdr));
		uint64_t type = MEMBER(segment, Elf64_Phdr, p_type);
		uint64_t offset = MEMBER(segment, Elf64_Phdr, p_offset);

		if (type == PT_NOTE)
			read_notes(span_part(start, offset, MEMBER(segment, Elf64_Phdr, p_filesz)),
				   &notes);
		if (type == PT_LOAD && MEMBER(segment, Elf64_Phdr, p_flags) & PF_W)
			data_offset = offset;
	}
	if (!notes.package && notes.is_go)
		notes.package = read_go_version(fd, data_offset);
	return notes.package ?: notes.build[0] ? strdup(notes.build) : NULL;
}

char *origin_version(pid_t pid)
{
	AUTO(close) int handle = file_open(O_PATH, "/proc/%d/exe", pid);
	AUTO(close) int fd = handle < 0 ? handle : root_open_handle(handle);

	return fd < 0 ? NULL : origin_read_version(fd);
}
