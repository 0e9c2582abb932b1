#include "proc/root.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#define DELETED " (deleted)"
#define MOST_LINKS 40 /* as in the kernel */
#define MOST_DEPTH 128

/* The kernel is given one name at a time, and never a link or "..", so it cannot be led out of the
 * root. openat2 would do this in one call, but seccomp filters refuse it: systemd's and our own. */
struct walk {
	int handles[MOST_DEPTH + 1]; /* from the root, which is borrowed, down to where it stands */
	size_t depth;
	unsigned links;
};

int root_open(pid_t thread)
{
	return file_open(O_PATH | O_DIRECTORY, "/proc/%d/root", thread);
}

static void climb_to(struct walk *walk, size_t depth)
{
	while (walk->depth > depth)
		close(walk->handles[walk->depth--]);
}

static int descend(struct walk *walk, const char *name)
{
	int handle;

	if (walk->depth == MOST_DEPTH)
		return -ENAMETOOLONG;
	handle = openat(walk->handles[walk->depth], name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	if (handle < 0)
		return -errno;
	walk->handles[++walk->depth] = handle;
	return 0;
}

static int follow(struct walk *walk, char *path, bool follows_last)
{
	int result = 0;

	if (path[0] == '/')
		climb_to(walk, 0);
	for (char *name; result == 0 && (name = strsep(&path, "/"));) {
		char link[PATH_MAX] = "";

		if (!*name || strcmp(name, ".") == 0)
			continue;
		if (strcmp(name, "..") == 0)
			climb_to(walk, MAX(walk->depth, 1) - 1);
		else if ((path || follows_last) &&
			 readlinkat(walk->handles[walk->depth], name, link, sizeof(link) - 1) > 0)
			result = ++walk->links > MOST_LINKS ? -ELOOP : follow(walk, link, true);
		else
			result = descend(walk, name);
	}
	return result;
}

int root_find(int root, const char *path, int flags)
{
	AUTO(free) char *copy = strdup(path);
	struct walk walk = { { root } };
	int result = root < 0 ? root : copy ? follow(&walk, copy, !(flags & O_NOFOLLOW)) : -ENOMEM;

	if (result == 0 && walk.depth == 0)
		result = descend(&walk, ".");
	if (result == 0)
		result = walk.handles[walk.depth--];
	climb_to(&walk, 0);
	return result;
}

int root_open_handle(int handle)
{
	struct stat status;

	if (handle < 0)
		return handle;
	if (fstat(handle, &status) < 0)
		return -errno;
	if (!S_ISREG(status.st_mode))
		return -EINVAL;
	/* Without O_NONBLOCK, a lease on the file would make this wait. */
	return file_open(O_RDONLY | O_NONBLOCK, "/proc/self/fd/%d", handle);
}

int root_open_file(int root, const char *path)
{
	AUTO(close) int handle = root_find(root, path, 0);

	return root_open_handle(handle);
}

char *root_inner_path(pid_t thread, const char *path)
{
	char link[40], root[PATH_MAX];
	ssize_t length;

	snprintf(link, sizeof(link), "/proc/%d/root", thread);
	length = readlink(link, root, sizeof(root));
	if (length > 1 && strncmp(path, root, (size_t)length) == 0 && path[length] == '/')
		path += length;
	return strndup(path, strlen(path) - (text_ends_with(path, DELETED) ? strlen(DELETED) : 0));
}
