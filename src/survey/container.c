/* The unit, container and pod that a cgroup stands for, with no help from any runtime or API. */
#include "proc/fields.h"
#include "survey/internal.h"

#include <limits.h>
#include <string.h>

#define HEX "0123456789abcdef"

enum { ID_LENGTH = 64, UID_LENGTH = 36, SHORTEST_CUT_ID = 8, MOST_LOGS = 100000 };

/* A pod sees the host's files where they are mounted for it, or through process 1. */
static const char *const roots[] = { "", "/host", "/proc/1/root" };

static int set(char **field, const char *text, size_t length)
{
	free(*field);
	*field = strndup(text, length);
	return *field ? 0 : -ENOMEM;
}

/* ID from the cgroupfs driver; RUNTIME-ID.scope or SLICE:RUNTIME:ID from systemd's. */
static const char *id_in(const char *name)
{
	size_t length = strlen(name) - (text_ends_with(name, ".scope") ? strlen(".scope") : 0);
	const char *id = name + length - MIN(length, ID_LENGTH);

	if (strspn(id, HEX) != ID_LENGTH || strstr(name, "conmon-"))
		return NULL;
	return id == name || id[-1] == '-' || id[-1] == ':' ? id : NULL;
}

int container_parse_cgroup(const char *path, struct subject *subject)
{
	AUTO(free) char *copy = strdup(path);
	int result = copy ? 0 : -ENOMEM;

	for (char *cursor = copy, *name; result == 0 && (name = strsep(&cursor, "/"));) {
		const char *id = id_in(name);

		if (id) {
			free(TAKE(subject->unit)); /* the runtime's, not the container's */
			result = set(&subject->container_id, id, ID_LENGTH);
		} else if (text_ends_with(name, ".service") || text_ends_with(name, ".scope")) {
			result = set(&subject->unit, name, NAME_MAX);
		} else if (text_starts_with(name, "lxc.payload.")) {
			result = set(&subject->container, name + strlen("lxc.payload."), NAME_MAX);
		}
	}
	return result;
}

/* POD_NAMESPACE_CONTAINER-ID.log, where the kubelet cuts what comes before ".log" to fit. */
bool container_parse_log_name(const char *name, struct subject *subject)
{
	const char *first = strchr(name, '_'), *second = first ? strchr(first + 1, '_') : NULL;
	const char *dash = strrchr(name, '-');
	size_t length;

	if (!second || !dash || dash < second || !text_ends_with(dash, ".log"))
		return false;
	length = strlen(dash + 1) - strlen(".log");
	if (length < (strlen(name) == NAME_MAX ? SHORTEST_CUT_ID : ID_LENGTH) ||
	    strncmp(dash + 1, subject->container_id, length) != 0)
		return false;
	return set(&subject->pod, name, (size_t)(first - name)) == 0 &&
	       set(&subject->pod_namespace, first + 1, (size_t)(second - first - 1)) == 0 &&
	       set(&subject->container, second + 1, (size_t)(dash - second - 1)) == 0;
}

/* podUID from the cgroupfs driver, and ...-podUID.slice, with underscores, from systemd's. */
bool container_parse_pod_uid(const char *path, struct label *uid)
{
	for (const char *at = path; (at = strstr(at, "pod")); at++) {
		size_t length = strspn(at + strlen("pod"), HEX "-_");

		/* A static pod's has no dashes. */
		if (at == path || !strchr("/-", at[-1]) ||
		    (length != UID_LENGTH && length != UID_LENGTH - 4))
			continue;
		*uid = (struct label){ 0 };
		memcpy(uid->text, at + strlen("pod"), length);
		for (char *mark = uid->text; (mark = strchr(mark, '_'));)
			*mark = '-';
		return true;
	}
	return false;
}

/* NAMESPACE_POD_UID, which names a pod's own cgroup, its sandbox, and containers with cut ids. */
bool container_parse_pod_folder(const char *name, const char *uid, struct subject *subject)
{
	const char *first = strchr(name, '_'), *last = strrchr(name, '_');

	return first && first != last && strcmp(last + 1, uid) == 0 &&
	       set(&subject->pod_namespace, name, (size_t)(first - name)) == 0 &&
	       set(&subject->pod, first + 1, (size_t)(last - first - 1)) == 0;
}

static bool search_logs(const char *folder, const char *uid, struct subject *subject)
{
	for (size_t i = 0; i < COUNT(roots); i++) {
		AUTO(free) char *path = text_format("%s/var/log/%s", roots[i], folder);
		AUTO(closedir) DIR *logs = path ? opendir(path) : NULL;
		const struct dirent *entry;

		for (int seen = 0; logs && seen < MOST_LOGS && (entry = readdir(logs)); seen++)
			if (uid ? container_parse_pod_folder(entry->d_name, uid, subject)
				: container_parse_log_name(entry->d_name, subject))
				return true;
	}
	return false;
}

static void ask_docker_files(struct subject *subject)
{
	for (size_t i = 0; i < COUNT(roots) && !subject->container; i++) {
		AUTO(json_decref) json_t *settings = NULL;
		AUTO(free) char *text = NULL;
		const char *name;

		if (file_read(&text, MIB, "%s/var/lib/docker/containers/%s/config.v2.json",
			      roots[i], subject->container_id) < 0)
			continue;
		settings = json_loads(text, 0, NULL);
		name = json_string_value(json_object_get(settings, "Name"));
		if (name)
			set(&subject->container, name + (name[0] == '/'), NAME_MAX);
	}
}

int survey_name_cgroup(const char *path, struct subject *subject)
{
	int result = set(&subject->cgroup, path, PATH_MAX);
	struct label uid;

	if (result == 0)
		result = container_parse_cgroup(path, subject);
	if (result < 0 || (subject->container_id && search_logs("containers", NULL, subject)))
		return result;
	if (container_parse_pod_uid(path, &uid))
		search_logs("pods", uid.text, subject);
	else if (subject->container_id)
		ask_docker_files(subject);
	return 0;
}
