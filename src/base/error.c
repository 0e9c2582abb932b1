#include "base/base.h"

#include <stdarg.h>

int error_set(struct error *error, int code, const char *format, ...)
{
	va_list arguments;

	if (!error)
		return code;
	va_start(arguments, format);
	vsnprintf(error->text, sizeof(error->text), format, arguments);
	va_end(arguments);
	return code;
}

void log_line(const char *format, ...)
{
	AUTO(free) char *clean = NULL;
	va_list arguments;
	char line[1024];

	va_start(arguments, format);
	vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);
	clean = text_clean(line);
	fprintf(stderr, "leakd: %s\n", clean ? clean : "out of memory");
}
