#include "import/sheet.h"

#include <string.h>

static const struct {
	const char *from, *to;
} plain_forms[] = {
	{ "\r\r\n", "\n" }, { "\r\n", "\n" },  { "\r", "\n" },	  { "\x1a", "" },
	{ "\ufeff", "" },   { "\u200b", "" },  { "\u00a0", " " }, { "\u202f", " " },
	{ "\u2009", " " },  { "\u2212", "-" }, { "\u2019", "'" }, { "\u201c", "\"" },
	{ "\u201d", "\"" },
};

/* A character outside the first plane becomes '?': only headings could hold one. */
static size_t narrow(const unsigned char *bytes, size_t size, bool big_endian, char *text)
{
	size_t length = 0;

	for (size_t i = 0; i + 1 < size; i += 2) {
		unsigned code = bytes[i + big_endian] | bytes[i + !big_endian] << 8;

		if (code < 0x80 || (code >= 0xd800 && code < 0xe000)) {
			text[length++] = (char)(code < 0x80 ? code : '?');
			continue;
		}
		if (code >= 0x800)
			text[length++] = (char)(0xe0 | code >> 12);
		text[length++] =
			(char)(code >= 0x800 ? 0x80 | (code >> 6 & 0x3f) : 0xc0 | code >> 6);
		text[length++] = (char)(0x80 | (code & 0x3f));
	}
	return length;
}

static void make_plain(char *text)
{
	char *out = text;

	for (const char *in = text; *in;) {
		size_t form = *in >= ' ' && *in <= '~' ? COUNT(plain_forms) : 0;

		while (form < COUNT(plain_forms) && !text_starts_with(in, plain_forms[form].from))
			form++;
		if (form < COUNT(plain_forms)) {
			in += strlen(plain_forms[form].from);
			out = mempcpy(out, plain_forms[form].to, strlen(plain_forms[form].to));
		} else if (*in == '\xa0' && out > text && out[-1] >= '0' && out[-1] <= '9') {
			in++; /* Windows-1252's no-break space */
			*out++ = ' ';
		} else {
			*out++ = *in++;
		}
	}
	*out = '\0';
}

int sheet_decode(const char *bytes, size_t size, char **text, struct error *error)
{
	bool little = size >= 2 && (memcmp(bytes, "\xff\xfe", 2) == 0 || (bytes[0] && !bytes[1]));
	bool big = size >= 2 && (memcmp(bytes, "\xfe\xff", 2) == 0 || (!bytes[0] && bytes[1]));
	AUTO(free) char *decoded = malloc((little || big ? size / 2 * 3 : size) + 1);

	if (!decoded)
		return error_set(error, -ENOMEM, "out of memory");
	if (little || big)
		size = narrow((const unsigned char *)bytes, size, big, decoded);
	else if (size)
		memcpy(decoded, bytes, size);
	decoded[size] = '\0';
	if (strlen(decoded) < size)
		return error_set(
			error, -EINVAL,
			"this is not a text file; unpack it, or save the spreadsheet as CSV");
	make_plain(decoded);
	*text = TAKE(decoded);
	return 0;
}

void sheet_start(struct sheet *sheet, const char *text, char separator)
{
	sheet->text = sheet->next = text;
	sheet->separator = separator;
	sheet->line = sheet->count = 0;
	sheet->next_line = 1;
}

const char *sheet_cell(const struct sheet *sheet, size_t column)
{
	return column < sheet->count ? sheet->cells[column] : "";
}

static bool is_blank(const struct sheet *sheet, char letter)
{
	return letter == ' ' || (letter == '\t' && sheet->separator != '\t');
}

static bool ends_cell(const struct sheet *sheet, char letter)
{
	return !letter || letter == '\n' || letter == sheet->separator ||
	       (letter == '\t' && sheet->separator == ' ');
}

/* A quote closes a cell only before a separator, since Grafana leaves the quotes in a series' name
 * as they are. Prometheus labels go on as `",name="`, and are kept whole by their braces. */
static bool closes_cell(const struct sheet *sheet, const char *quote, int braces)
{
	const char *next = quote + 1;

	while (sheet->separator != ' ' && is_blank(sheet, *next))
		next++;
	return ends_cell(sheet, *next) && (braces <= 0 || *next != sheet->separator);
}

/* Copies one cell to `*out`, and stops at what ends it. */
static int take_cell(struct sheet *sheet, char **out, struct error *error)
{
	const char *in = sheet->next;
	char *start = *out, *end = start;
	bool quoted;
	int braces = 0;

	while (is_blank(sheet, *in))
		in++;
	in += text_starts_with(in, "=\"");
	quoted = *in == '"';
	for (in += quoted; quoted || !ends_cell(sheet, *in); in++) {
		if (quoted && (!*in || end >= sheet->row + LONGEST_ROW))
			return error_set(error, -EINVAL, "line %zu: a quote is never closed",
					 sheet->line);
		if (end >= sheet->row + LONGEST_ROW)
			break;
		if (quoted && *in == '"' && in[1] == '"') {
			in++;
		} else if (quoted && *in == '"' && closes_cell(sheet, in, braces)) {
			quoted = false;
			continue;
		}
		braces += (*in == '{') - (*in == '}');
		sheet->next_line += *in == '\n';
		*end++ = *in;
	}
	if (end >= sheet->row + LONGEST_ROW)
		return error_set(error, -E2BIG, "line %zu: longer than the limit of %s",
				 sheet->line, format_bytes(LONGEST_ROW).text);
	while (end > start && strchr(" \t\n", end[-1]))
		end--;
	*end = '\0';
	*out = end + 1;
	sheet->next = in;
	return 0;
}

static int take_row(struct sheet *sheet, struct error *error)
{
	char *out = sheet->row;

	sheet->line = sheet->next_line++;
	sheet->count = 0;
	for (size_t column = 0;; column++) {
		char *cell = out;
		int result;

		if (column == MOST_COLUMNS)
			return error_set(error, -E2BIG,
					 "line %zu: more than the limit of %d columns", sheet->line,
					 MOST_COLUMNS);
		result = take_cell(sheet, &out, error);
		if (result < 0)
			return result;
		sheet->cells[column] = cell + strspn(cell, " \t");
		if (*cell)
			sheet->count = column + 1;
		if (!*sheet->next || *sheet->next++ == '\n')
			return 0;
	}
}

int sheet_next(struct sheet *sheet, struct error *error)
{
	while (*sheet->next) {
		int result = take_row(sheet, error);

		if (result < 0)
			return result;
		if (sheet->count)
			return 1;
	}
	return 0;
}
