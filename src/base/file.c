#include "base/base.h"

#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>

PRINTF(2, 0) static int open_formatted(int flags, const char *path_format, va_list arguments)
{
	char path[PATH_MAX];
	int fd;

	if (vsnprintf(path, sizeof(path), path_format, arguments) >= (int)sizeof(path))
		return -ENAMETOOLONG;
	fd = open(path, flags | O_CLOEXEC, 0600);
	return fd < 0 ? -errno : fd;
}

int file_open(int flags, const char *path_format, ...)
{
	va_list arguments;
	int fd;

	va_start(arguments, path_format);
	fd = open_formatted(flags, path_format, arguments);
	va_end(arguments);
	return fd;
}

int file_read(char **text, size_t limit, const char *path_format, ...)
{
	AUTO(free) char *buffer = NULL;
	AUTO(close) int fd = -1;
	size_t size = 0, capacity = 0;
	va_list arguments;

	va_start(arguments, path_format);
	fd = open_formatted(O_RDONLY, path_format, arguments);
	va_end(arguments);
	if (fd < 0)
		return fd;
	for (;;) {
		ssize_t got;

		if (size + 1 >= capacity) {
			char *larger;

			capacity = MAX(4096, 2 * capacity);
			larger = realloc(buffer, capacity);
			if (!larger)
				return -ENOMEM;
			buffer = larger;
		}
		got = TEMP_FAILURE_RETRY(read(fd, buffer + size, capacity - size - 1));
		if (got < 0)
			return -errno;
		if (got == 0)
			break;
		size += (size_t)got;
		if (size > limit)
			return -EFBIG;
	}
	buffer[size] = '\0';
	*text = TAKE(buffer);
	return 0;
}
