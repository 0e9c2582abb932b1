#include "survey/origin.h"

#include "binary/object.h"
#include "proc/root.h"
#include "survey/name.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>

#define NOTES_WITHIN (8 * KIB) /* linkers put them in the first page, for the sake of core dumps   \
				*/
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

/* Sets `build` from a build id, and returns a package's version if it comes to one. */
static char *read_notes(struct span notes, char build[BUILD_ID_TEXT_SIZE])
{
	while (notes.size > sizeof(Elf64_Nhdr)) {
		uint64_t type = MEMBER(notes, Elf64_Nhdr, n_type);
		uint64_t size = MEMBER(notes, Elf64_Nhdr, n_descsz);
		uint64_t start = sizeof(Elf64_Nhdr) + PADDED(MEMBER(notes, Elf64_Nhdr, n_namesz));
		const char *owner = span_text(notes, sizeof(Elf64_Nhdr)) ?: "";
		struct span value = span_part(notes, start, size);

		if (size > 0 && value.size < size)
			break;
		if (type == NOTE_PACKAGE && strcmp(owner, "FDO") == 0 && span_text(value, 0)) {
			AUTO(json_decref)
			json_t *package = json_loads(span_text(value, 0), 0, NULL);

			if (json_object_get(package, "version"))
				return text_in(package, "version");
		}
		if (type == NT_GNU_BUILD_ID && strcmp(owner, "GNU") == 0)
			build_id_format(value, build);
		if (type == NOTE_GO_BUILD && strcmp(owner, "Go") == 0 && size > 0 && !build[0])
			snprintf(build, BUILD_ID_TEXT_SIZE, "%.*s", (int)size, value.bytes);
		notes = span_from(notes, start + PADDED(size));
	}
	return NULL;
}

/* Not through libelf: the daemon does this for every process, and with all of its privileges. */
char *origin_parse_version(struct span start)
{
	struct span table = span_from(start, MEMBER(start, Elf64_Ehdr, e_phoff));
	uint64_t count = MIN(MEMBER(start, Elf64_Ehdr, e_phnum), table.size / sizeof(Elf64_Phdr));
	char build[BUILD_ID_TEXT_SIZE] = "", *version = NULL;

	if (start.size < EI_NIDENT || memcmp(start.bytes, ELFMAG, SELFMAG) != 0 ||
	    start.bytes[EI_CLASS] != ELFCLASS64)
		return NULL;
	for (uint64_t i = 0; i < count && !version; i++) {
		struct span segment = span_from(table, i * sizeof(Elf64_Phdr));

		if (MEMBER(segment, Elf64_Phdr, p_type) == PT_NOTE)
			version = read_notes(span_part(start, MEMBER(segment, Elf64_Phdr, p_offset),
						       MEMBER(segment, Elf64_Phdr, p_filesz)),
					     build);
	}
	return version ?: build[0] ? strdup(build) : NULL;
}

char *origin_version(pid_t pid)
{
	AUTO(close) int handle = file_open(O_PATH, "/proc/%d/exe", pid);
	AUTO(close) int fd = handle < 0 ? handle : root_open_handle(handle);
	uint8_t start[NOTES_WITHIN];
	ssize_t size = fd < 0 ? 0 : read(fd, start, sizeof(start));

	return size > 0 ? origin_parse_version((struct span){ start, (size_t)size }) : NULL;
}
