#include "support.h"

#include <string.h>
#include <sys/utsname.h>

bool kernel_is_before(const char *release)
{
	struct utsname system;

	cr_assert_eq(uname(&system), 0);
	return strverscmp(system.release, release) < 0;
}

bool kernel_has_tracefs(void)
{
	AUTO(free) char *names = NULL;

	cr_assert_eq(file_read(&names, MIB, "/proc/filesystems"), 0);
	return strstr(names, "\ttracefs\n");
}
