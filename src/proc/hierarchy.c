/* Finds the memory controller's hierarchy, and turns paths in it into directories and back.
 *
 * Inside a cgroup namespace, /proc gives paths from the namespace's root, such as /../../other,
 * and hides the names above it. Where the host's hierarchy is in sight, as a mount or through
 * process 1, those names are recovered by finding the cgroup that holds this process. */
#include "proc/hierarchy.h"

#include "proc/fields.h"
#include "proc/mounts.h"
#include "proc/process.h"

#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#define MEMBERS_LIMIT (64 * MIB)

enum { DEEPEST = 64 };

static bool lists(const char *list, const char *word, char separator)
{
	size_t length = strlen(word);

	for (const char *at = list; (at = strstr(at, word)); at++)
		if ((at == list || at[-1] == separator) &&
		    (at[length] == separator || at[length] == '\0' || at[length] == '\n'))
			return true;
	return false;
}

const char *path_below(const char *path, const char *top)
{
	size_t length = strcmp(top, "/") == 0 ? 0 : strlen(top);

	if (strncmp(path, top, length) != 0 || (path[length] != '/' && path[length] != '\0'))
		return NULL;
	return strcmp(path + length, "/") == 0 ? "" : path + length;
}

static size_t levels_up(const char *path)
{
	size_t levels = 0;

	for (; path_below(path, "/.."); path += strlen("/.."))
		levels++;
	return levels;
}

static int memory_version(const struct mount *mount, const char *prefix)
{
	AUTO(free) char *controllers = NULL;

	if (strcmp(mount->type, "cgroup") == 0)
		return lists(mount->options, "memory", ',');
	if (strcmp(mount->type, "cgroup2") != 0 ||
	    file_read(&controllers, SMALL_FILE, "%s%s/cgroup.controllers", prefix, mount->point) <
		    0)
		return 0;
	return lists(controllers, "memory", ' ') ? 2 : 0;
}

/* Higher for a mount that shows more of the hierarchy. */
static long reach_of(const struct mount *mount)
{
	size_t levels = levels_up(mount->root);
	const char *rest = path_below(mount->root + levels * strlen("/.."), "/");

	if (!rest || (levels > 0 && *rest))
		return LONG_MIN; /* beside the namespace, not above it */
	return (long)levels - (long)strlen(rest);
}

static int consider_mounts(pid_t process, const char *prefix, const char *directory, long *best,
			   struct hierarchy *hierarchy)
{
	AUTO(free) char *text = mounts_read(process);
	struct mount mount;

	for (char *cursor = text; mounts_next(&cursor, &mount);) {
		int version = memory_version(&mount, prefix);
		long reach = version ? reach_of(&mount) : LONG_MIN;
		AUTO(free) char *point = NULL;
		struct stat status;

		if (reach == LONG_MIN)
			continue;
		point = text_format("%s%s", prefix, mount.point);
		if (!point)
			return -ENOMEM;
		if (directory && path_below(directory, point))
			reach += INT_MAX;
		/* A mount may be covered by a later one. */
		if (reach < *best || (reach == *best && *prefix) || stat(point, &status) < 0 ||
		    status.st_dev != mount.device)
			continue;
		*best = reach;
		hierarchy_clear(hierarchy);
		hierarchy->version = version;
		hierarchy->mount = TAKE(point);
		hierarchy->mount_root = strdup(path_below(mount.root, "/"));
		if (!hierarchy->mount_root)
			return -ENOMEM;
	}
	return 0;
}

struct search {
	const char *own; /* this process's cgroup, from the namespace's root */
	size_t mount_length, levels;
	char *found;
};

static int try_namespace_root(const char *directory, void *context)
{
	struct search *search = context;
	const char *path = directory + search->mount_length;
	AUTO(free) char *members = NULL;
	struct label self;
	size_t levels = 0;

	for (const char *at = path; *at; at++)
		levels += *at == '/';
	snprintf(self.text, sizeof(self.text), "%d", getpid());
	if (levels != search->levels ||
	    file_read(&members, MEMBERS_LIMIT, "%s%s/cgroup.procs", directory, search->own) < 0 ||
	    !lists(members, self.text, '\n'))
		return 0;
	search->found = strdup(path);
	return 1;
}

static void find_namespace_root(struct hierarchy *hierarchy)
{
	AUTO(free) char *own = hierarchy_path_of(hierarchy, getpid());
	struct search search = { own, strlen(hierarchy->mount), levels_up(hierarchy->mount_root) };

	if (own)
		hierarchy_walk(hierarchy->mount, try_namespace_root, &search);
	if (!search.found) {
		hierarchy_clear(hierarchy);
		return;
	}
	hierarchy->namespace_root = search.found;
	hierarchy->mount_root[0] = '\0';
}

int hierarchy_find(const char *directory, struct hierarchy *hierarchy)
{
	long best = LONG_MIN;
	int result;

	*hierarchy = (struct hierarchy){ 0 };
	result = consider_mounts(0, "", directory, &best, hierarchy);
	result = result ?: consider_mounts(1, "/proc/1/root", NULL, &best, hierarchy);
	if (result < 0)
		hierarchy_clear(hierarchy);
	else if (hierarchy->version && levels_up(hierarchy->mount_root) > 0)
		find_namespace_root(hierarchy);
	return result;
}

void hierarchy_clear(struct hierarchy *hierarchy)
{
	free(hierarchy->mount);
	free(hierarchy->mount_root);
	free(hierarchy->namespace_root);
	*hierarchy = (struct hierarchy){ 0 };
}

static char *from_namespace(const struct hierarchy *hierarchy, const char *path)
{
	const char *root = hierarchy->namespace_root ?: "";
	size_t length = strlen(root);

	for (; length > 0 && path_below(path, "/.."); path += strlen("/.."))
		length = (size_t)((const char *)memrchr(root, '/', length) - root);
	if (strcmp(path, "/") == 0)
		path = "";
	return length == 0 && !*path ? strdup("/") : text_format("%.*s%s", (int)length, root, path);
}

char *hierarchy_parse_path(const struct hierarchy *hierarchy, const char *proc_cgroup,
			   const char *controller)
{
	AUTO(free) char *copy = strdup(proc_cgroup);
	const char *unified = NULL;

	for (char *cursor = copy, *line; (line = strsep(&cursor, "\n"));) {
		const char *controllers = strsep(&line, ":") ? strsep(&line, ":") : NULL;

		if (!line || line[0] != '/')
			continue;
		if (lists(controllers, controller, ','))
			return from_namespace(hierarchy, line);
		if (!*controllers)
			unified = line;
	}
	return unified ? from_namespace(hierarchy, unified) : NULL;
}

char *hierarchy_path_of(const struct hierarchy *hierarchy, pid_t pid)
{
	AUTO(free) char *text = NULL;

	if (hierarchy_read_cgroups(pid, &text) < 0)
		return NULL;
	return hierarchy_parse_path(hierarchy, text, "memory");
}

/* Under cgroup v1, a main thread that has exited shows the root. */
int hierarchy_read_cgroups(pid_t pid, char **text)
{
	pid_t thread = process_living_thread(pid);

	return thread < 0 ? thread
			  : file_read(text, SMALL_FILE, "/proc/%d/task/%d/cgroup", pid, thread);
}

char *hierarchy_directory(const struct hierarchy *hierarchy, const char *path)
{
	const char *rest = hierarchy->version ? path_below(path, hierarchy->mount_root) : NULL;

	return rest && levels_up(rest) == 0 ? text_format("%s%s", hierarchy->mount, rest) : NULL;
}

char *hierarchy_path_at(const struct hierarchy *hierarchy, const char *directory)
{
	const char *rest = hierarchy->version ? path_below(directory, hierarchy->mount) : NULL;

	if (!rest)
		return NULL;
	return *rest || *hierarchy->mount_root ? text_format("%s%s", hierarchy->mount_root, rest)
					       : strdup("/");
}

static int walk(const char *directory, int depth, int (*visit)(const char *, void *), void *context)
{
	AUTO(closedir) DIR *entries = NULL;
	int result = visit(directory, context);
	struct stat status;

	/* Two links mean no subdirectory, which saves listing some eighty files. */
	if (result != 0 || depth == DEEPEST || stat(directory, &status) < 0 || status.st_nlink == 2)
		return result;
	entries = opendir(directory);
	for (const struct dirent *entry; result == 0 && entries && (entry = readdir(entries));) {
		AUTO(free) char *child = NULL;

		if (entry->d_type != DT_DIR || text_matches(entry->d_name, ".|.."))
			continue;
		child = text_format("%s/%s", directory, entry->d_name);
		result = child ? walk(child, depth + 1, visit, context) : -ENOMEM;
	}
	return result;
}

int hierarchy_walk(const char *directory, int (*visit)(const char *directory, void *context),
		   void *context)
{
	return walk(directory, 0, visit, context);
}

int hierarchy_read_members(const char *directory, void *table)
{
	AUTO(free) char *text = NULL;
	int result = file_read(&text, MEMBERS_LIMIT, "%s/cgroup.procs", directory);

	/* It may just have been removed, or be threaded, with its processes listed above it. */
	if (result < 0)
		return result == -ENOMEM || result == -EMFILE ? result : 0;
	for (char *cursor = text, *line; (line = strsep(&cursor, "\n"));) {
		uint64_t pid = strtoull(line, NULL, 10);

		if (pid != 0 && !table_insert(table, pid))
			return -ENOMEM;
	}
	return 0;
}
