#include "output/formats.h"

#include <string.h>

#define LINE_WIDTH 100

struct page page_for(FILE *out)
{
	const char *refused = getenv("NO_COLOR"), *terminal = getenv("TERM");
	int saved = errno;
	bool coloured = fileno(out) >= 0 && isatty(fileno(out)) && !(refused && refused[0]) &&
			!(terminal && strcmp(terminal, "dumb") == 0);

	errno = saved;
	if (!coloured)
		return (struct page){ out, "", "", "", "", "", "" };
	return (struct page){ out,	    "\033[1m",	  "\033[2m", "\033[1;31m",
			      "\033[1;33m", "\033[1;32m", "\033[0m" };
}

void text_paragraph(const struct page *page, const char *label, const char *text)
{
	size_t indent = phrase_width(label), column = indent;

	if (!text || !text[0])
		return;
	fputs(label, page->out);
	for (text += strspn(text, " "); *text; text += strspn(text, " ")) {
		size_t length = strcspn(text, " ");

		if (column > indent && column + 1 + length > LINE_WIDTH) {
			fprintf(page->out, "\n%*s", (int)indent, "");
			column = indent;
		}
		column += (size_t)fprintf(page->out, "%s%.*s", column > indent ? " " : "",
					  (int)length, text);
		text += length;
	}
	fputc('\n', page->out);
}
