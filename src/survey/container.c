#include "survey/container.h"

#include "proc/fields.h"
#include "survey/name.h"
#include "survey/origin.h"

#include <limits.h>
#include <string.h>

#define HEX "0123456789abcdef"

enum { ID_LENGTH = 64, UID_LENGTH = 36, SHORTEST_CUT_ID = 8, MOST_LOGS = 100000 };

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

static bool is_unit(const char *name)
{
	return text_ends_with(name, ".service") || text_ends_with(name, ".scope");
}

/* A runtime's own unit, below which it is the runtime that names cgroups. */
static bool is_runtime(const char *name)
{
	static const char *const runtimes[] = { "containerd.service", "crio.service",
						"docker.service",     "k3s.service",
						"k3s-agent.service",  "kubelet.service",
						"rke2-agent.service", "rke2-server.service" };

	for (size_t i = 0; i < COUNT(runtimes); i++)
		if (strcmp(name, runtimes[i]) == 0)
			return true;
	return false;
}

/* Cuts the path after its outermost owner. Only systemd's slices lead to a unit. */
static int cut_at_owner(char *path, struct subject *subject)
{
	bool in_slices = true, in_lxc = false;

	for (char *name = path, *end; *name; name = end + 1) {
		char separator = *(end = strchrnul(name, '/'));
		const char *id;

		*end = '\0';
		if (in_lxc || text_starts_with(name, "lxc.payload."))
			return set(&subject->container,
				   in_lxc ? name : name + strlen("lxc.payload."), NAME_MAX);
		if ((id = id_in(name))) {
			free(TAKE(subject->unit)); /* the runtime's, not the container's */
			return set(&subject->container_id, id, ID_LENGTH);
		}
		if (is_unit(name) && in_slices && set(&subject->unit, name, NAME_MAX) < 0)
			return -ENOMEM;
		if (!separator || (is_unit(name) && !(in_slices && is_runtime(name))))
			break;
		in_slices &= !*name || strcmp(name, "..") == 0 || text_ends_with(name, ".slice");
		in_lxc = strcmp(name, "lxc") == 0 || strcmp(name, "lxc.payload") == 0;
		*end = separator;
	}
	return 0;
}

int container_parse_cgroup(const char *path, struct subject *subject)
{
	AUTO(free) char *copy = strdup(path);

	return copy ? cut_at_owner(copy, subject) : -ENOMEM;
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
	CLEARED(subject) struct subject owner = { 0 };
	AUTO(free) char *owned = strdup(path);

	if (!owned || cut_at_owner(owned, &owner) < 0)
		return false;
	for (const char *at = owned; (at = strstr(at, "pod")); at++) {
		size_t length = strspn(at + strlen("pod"), HEX "-_");

		/* A static pod's has no dashes. */
		if (at == owned || !strchr("/-", at[-1]) ||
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
	for (size_t i = 0; i < COUNT(host_roots); i++) {
		AUTO(free) char *path = text_format("%s/var/log/%s", host_roots[i], folder);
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
	for (size_t i = 0; i < COUNT(host_roots) && !subject->container; i++) {
		AUTO(json_decref) json_t *settings = NULL;
		AUTO(free) char *text = NULL;
		const char *name;

		if (file_read(&text, MIB, "%s/var/lib/docker/containers/%s/config.v2.json",
			      host_roots[i], subject->container_id) < 0)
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
	if (result == 0 && subject->container_id && !subject->image)
		subject->image = origin_image(subject->container_id);
	if (result < 0 || (subject->container_id && search_logs("containers", NULL, subject)))
		return result;
	if (container_parse_pod_uid(path, &uid))
		search_logs("pods", uid.text, subject);
	else if (subject->container_id)
		ask_docker_files(subject);
	return 0;
}
