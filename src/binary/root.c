#include "binary/root.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#define DELETED " (deleted)"

int root_open(pid_t thread)
{
	return file_open(O_PATH | O_DIRECTORY, "/proc/%d/root", thread);
}

int root_find(int root, const char *path, int flags)
{
	const struct open_how how = { .flags = (uint64_t)(O_PATH | O_CLOEXEC | flags),
				      .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };
	int handle = (int)syscall(SYS_openat2, root, path, &how, sizeof(how));

	return handle < 0 ? -errno : handle;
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
