#include "model/identity.h"

#include "model/selector.h"

#include <fnmatch.h>
#include <string.h>

#define DIGITS "0123456789"
#define SHORTEST_ID 7

/* Of the 1.4.2 in api-1.4.2.jar, but not of the 2 in job2.py; otherwise 0. */
static size_t version_length(const char *text)
{
	size_t digits = strspn(text, DIGITS), length = strspn(text, DIGITS ".");

	if (!digits || text[digits] != '.' || !strspn(text + digits + 1, DIGITS))
		return 0;
	return length - (text[length - 1] == '.');
}

static uint64_t hash_unversioned(uint64_t hash, const char *text)
{
	for (text = text ?: ""; *text;) {
		size_t version = version_length(text), length = version ?: strspn(text, DIGITS) ?: 1;

		hash = version ? hash : hash_bytes(hash, text, length);
		text += length;
	}
	return hash_word(hash + 1);
}

char *subject_service(const struct subject *subject)
{
	const char *pod = subject->pod, *unit = subject->unit;

	if (pod) {
		const char *dash = strrchr(pod, '-');
		size_t length = pod_workload_length(pod);

		/* A StatefulSet numbers its pods. */
		if (!pod[length] && dash && !dash[1 + strspn(dash + 1, DIGITS)])
			length = (size_t)(dash - pod);
		return text_format("%s%s%.*s", subject->pod_namespace ?: "",
				   subject->pod_namespace ? "/" : "", (int)length, pod);
	}
	/* A scope is named after one login or one container, and does not come back. */
	if (!unit || text_ends_with(unit, ".scope"))
		return subject->container ? strdup(subject->container) : NULL;
	if (!strchr(unit, '@'))
		return strdup(unit);
	return text_format("%.*s@%s", (int)strcspn(unit, "@"), unit, strrchr(unit, '.') ?: "");
}

const char *subject_program(const struct subject *subject)
{
	return subject->name ?: subject->comm ?: subject->container ?: subject->unit ?:
		subject->cgroup ?: subject_type_name(subject->type);
}

/* Mirrors of a registry differ in all that comes before. */
static const char *last_part(const char *image)
{
	const char *slash = strrchr(image, '/');

	return slash ? slash + 1 : image;
}

uint64_t subject_program_hash(const struct subject *subject, bool by_service)
{
	AUTO(free) char *service = subject_service(subject);
	const char *image = subject->image ? last_part(subject->image) : NULL;
	/* A group's name is that of one pod or one container. */
	bool is_group = subject->type == SUBJECT_CGROUP && service;
	uint64_t hash = hash_unversioned(subject->type, is_group ? NULL : subject_program(subject));

	if (image && !text_starts_with(image, "sha256:"))
		return hash_bytes(hash, image, strcspn(image, ":@")) | 1;
	return hash_unversioned(hash, by_service || is_group ? service : NULL) | 1;
}

static bool fits(const char *wanted, const char *name)
{
	return name && fnmatch(wanted, name, FNM_NOESCAPE) == 0;
}

static bool begins_id(const char *wanted, const char *id)
{
	return id && strlen(wanted) >= SHORTEST_ID && !strchr(wanted, '.') &&
	       text_starts_with(id, wanted);
}

/* REGISTRY/PATH:TAG@sha256:DIGEST, where any part may be missing. */
static bool fits_image(const char *wanted, const char *image)
{
	AUTO(free) char *name = strndup(image, strcspn(image, "@"));
	const char *digest = strstr(image, "sha256:");
	const char *tag = name ? strchr(last_part(name), ':') : NULL;

	for (const char *rest = name; rest; rest = strchr(rest, '/') ? strchr(rest, '/') + 1 : NULL)
		if (fits(wanted, rest))
			return true;
	return fits(wanted, image) || (tag && fits(wanted, tag + 1)) ||
	       (digest &&
		(begins_id(wanted, digest) || begins_id(wanted, strchr(digest, ':') + 1)));
}

static bool fits_jar(const char *wanted, const char *name)
{
	if (!name || !text_ends_with(name, ".jar"))
		return false;
	for (; *name; name += strspn(name, DIGITS) ?: 1)
		if (version_length(name))
			return fits(wanted,
				    format_label("%.*s", (int)version_length(name), name).text);
	return false;
}

bool subject_has_version(const struct subject *subject, const char *wanted)
{
	const char *version = subject->version;

	return (subject->image && fits_image(wanted, subject->image)) || fits(wanted, version) ||
	       (version && version[0] == 'v' && fits(wanted, version + 1)) ||
	       begins_id(wanted, version) || fits_jar(wanted, subject->name);
}

/* A long path starts at whichever variable of a framework the walk met first. */
uint64_t holder_hash(const struct holder *holder)
{
	const char *name = holder->name ?: holder->path ?: "";

	return hash_unversioned(hash_bytes(0, name, strlen(name)),
				holder->name ? NULL : holder->place) |
	       1;
}

uint64_t site_address_hash(const struct site *site)
{
	const char *build = NULL;
	uint64_t hash;

	for (size_t i = 0; !build && i < site->frame_count; i++)
		build = site->frames[i].own ? site->frames[i].build_id : NULL;
	if (!build || site->uncut_fingerprint)
		return 0;
	hash = hash_bytes(site->source, build, strlen(build));
	for (size_t i = 0; i < site->frame_count; i++) {
		const struct frame *frame = &site->frames[i];

		if (!frame->inlined && text_equal(frame->build_id, build))
			hash = hash_word(hash ^ frame->offset);
		else if (!frame->module && frame->function) /* a script's */
			hash = hash_bytes(hash, frame->function, strlen(frame->function));
	}
	return hash | 1;
}
