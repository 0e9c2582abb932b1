#include "import/sheet.h"
#include "base/moment.h"
#include "import/cell.h"

#include <csv.h>
#include <ctype.h>
#include <string.h>
#include <unistr.h>

#define MOST_ROWS 2000000
#define LONGEST_ROW (256 * KIB)
#define HEAD_BYTES (16 * KIB) /* which show the format and the separator */
#define LONGEST_STAMP 80
#define BLANKS " \t"
#define TOP_STAMP "top - "

struct splitter {
	struct sheet *sheet;
	const regex_t *mark;
	struct csv_parser parser;
	struct row row;
	char *end;    /* of the cells so far */
	char *stamp;  /* the last time on a line of its own */
	size_t width; /* of a tool's rows, or 0 while it prints something else */
	bool is_open; /* a row has begun, and has not ended */
	bool failed;
};

const char *sheet_cell(const struct sheet *sheet, const struct row *row, size_t column)
{
	return column < row->count ? sheet->cells[row->first + column] : "";
}

size_t sheet_values(const struct sheet *sheet, const struct row *row)
{
	size_t count = 0;

	for (size_t i = 1; i < row->count; i++)
		count += cell_content(sheet_cell(sheet, row, i)) >= CONTENT_SIZE;
	return count;
}

void sheet_clear(struct sheet *sheet)
{
	free(sheet->rows);
	free(sheet->cells);
	free(sheet->text);
}

/* One kind of line end, space and quote. */
static void make_plain(char *text)
{
	static const char *const forms[][2] = {
		{ "\r\r\n", "\n" }, { "\r\n", "\n" },  { "\r", "\n" },	   { "\x1a", "" },
		{ "\ufeff", "" },   { "\u200b", "" },  { "\u00a0", " " },  { "\u202f", " " },
		{ "\u2009", " " },  { "\u2019", "'" }, { "\u201c", "\"" }, { "\u201d", "\"" },
	};
	char *out = text;

	for (const char *in = text; *in;) {
		size_t form = *in >= ' ' && *in <= '~' ? COUNT(forms) : 0;

		while (form < COUNT(forms) && !text_starts_with(in, forms[form][0]))
			form++;
		if (form < COUNT(forms)) {
			in += strlen(forms[form][0]);
			out = mempcpy(out, forms[form][1], strlen(forms[form][1]));
		} else {
			/* Windows-1252 groups digits with a no-break space. */
			*out = (char)(*in == '\xa0' && out > text && strchr("0123456789", out[-1])
					      ? ' '
					      : *in);
			out++, in++;
		}
	}
	*out = '\0';
}

/* NULL if it is not text. Any encoding but UTF-16 has the digits of UTF-8. */
static char *decode(const char *bytes, size_t size)
{
	AUTO(free) uint16_t *wide = NULL;
	AUTO(free) char *narrow = NULL;

	if (size >= 2 && (memcmp(bytes, "\xff\xfe", 2) == 0 || memcmp(bytes, "\xfe\xff", 2) == 0) &&
	    (wide = malloc(size))) {
		memcpy(wide, bytes, size);
		if (wide[0] != 0xfeff)
			swab(bytes, wide, (ssize_t)size);
		bytes = narrow = (char *)u16_to_u8(wide, size / 2, NULL, &size);
	}
	return bytes && !memchr(bytes, '\0', size) ? strndup(bytes, size) : NULL;
}

static char *keep_text(struct splitter *splitter, const char *text, size_t size)
{
	return memcpy(TAKE_AND_SET(splitter->end, splitter->end + size + 1), text, size);
}

static void put_cell(struct splitter *splitter, char *text)
{
	if (ARRAY_PUSH(splitter->sheet->cells, splitter->sheet->cell_count, text) < 0)
		splitter->failed = true;
	else if (*text)
		splitter->row.count = (uint32_t)splitter->sheet->cell_count - splitter->row.first;
}

static void add_cell(void *bytes, size_t size, void *context)
{
	struct splitter *splitter = context;
	const char *text = size ? bytes : "",
		   *last = splitter->sheet->cells[splitter->sheet->cell_count - 1];

	/* Grafana does not double the quotes in rss{pod="a",node="b"}. */
	if (strchr(last, '{') && strstr(last, "=\"") && !strchr(last, '}')) {
		splitter->end[-1] = ',';
		keep_text(splitter, text, size);
		return;
	}
	/* A spreadsheet marks text as ="1" or '1. */
	for (; size && strchr("='\"" BLANKS, *text); size--)
		text++;
	while (size && strchr("\"\n" BLANKS, text[size - 1]))
		size--;
	put_cell(splitter, keep_text(splitter, text, size));
}

static void end_row(int letter, void *context)
{
	struct splitter *splitter = context;
	struct sheet *sheet = splitter->sheet;

	splitter->is_open = letter != '\n';
	if (splitter->row.count > 1)
		splitter->failed |= ARRAY_PUSH(sheet->rows, sheet->row_count, splitter->row) < 0;
}

/* The length of the time that a line begins with. Only where blanks part cells can more follow. */
static size_t measure_stamp(const struct sheet *sheet, const char *line)
{
	const char *separator = strchr(line, sheet->separator);
	size_t length = strnlen(line, LONGEST_STAMP - 1);
	char stamp[LONGEST_STAMP];
	struct moment moment;

	if (sheet->separator != ' ' && separator && separator[1] != ' ')
		return 0;
	if (*line == '1' && strspn(line, "0123456789") == 10 &&
	    (!line[10] || (sheet->format->size && line[10] == ' ')))
		return 10;
	for (; length > 0; length = sheet->separator == ' ' ? length - 1 : 0) {
		if ((line[length] && !isblank((uint8_t)line[length])) ||
		    isblank((uint8_t)line[length - 1]))
			continue;
		*(char *)mempcpy(stamp, line, length) = '\0';
		if (moment_read(stamp, false, &moment) ||
		    (strspn(stamp, "0123456789") < 4 && moment_read(stamp, true, &moment)))
			break;
	}
	return length;
}

/* Blanks part cells, but for those in quotes or in these phrases of docker, psrecord and mprof. */
static size_t measure_cell(const char *text)
{
	static const char *const phrases[] = {
		" / ",		" % ",		" I/O",	 " (",	      "MEM USAGE",
		"CONTAINER ID", "Elapsed time", "CHLD ", "Date Time", "date time",
	};
	size_t length = *text == '"' ? (size_t)(strchrnul(text + 1, '"') - text) : 0;

	for (;; length++) {
		size_t phrase = 0;

		length += strspn(text + length, "0123456789");
		while (phrase < COUNT(phrases) &&
		       (text[length] != *phrases[phrase] ||
			!text_starts_with(text + length, phrases[phrase])))
			phrase++;
		if (phrase < COUNT(phrases))
			length += strlen(phrases[phrase]) - 1 - (phrases[phrase][1] == '%');
		else if (strchr(BLANKS, text[length]))
			return length;
	}
}

/* Keeps a tool's own heading, and the rows that are under it. Its times go in cell 0. */
static void split_blanks(struct splitter *splitter, const char *line, size_t stamp, bool is_given)
{
	const struct file_format *format = splitter->sheet->format;
	const char *next = line + stamp + strspn(line + stamp, stamp ? BLANKS : "#" BLANKS);
	bool is_marked = format->size && regexec(splitter->mark, next, 0, NULL, 0) == 0;
	bool is_heading = is_given || (is_marked && !format->headings);

	if (stamp && !format->size)
		add_cell((char *)line, stamp, splitter);
	if (is_heading && !stamp &&
	    (text_starts_with(next, "Time ") || text_starts_with(next, "TIME ")))
		next += strlen("Time ");
	for (size_t length; *(next += strspn(next, BLANKS)); next += length)
		add_cell((char *)next, length = measure_cell(next), splitter);
	if (is_heading)
		splitter->width = splitter->row.count;
	else if (format->size && !format->headings && strstr(line, " PID "))
		splitter->width = 0;
	if (format->size)
		splitter->row.count = splitter->row.count < splitter->width ||
						      (format->headings && !is_marked && !is_given)
					      ? 0
					      : (uint32_t)splitter->width;
	else if (*line == '#' && splitter->sheet->row_count &&
		 sheet_values(splitter->sheet,
			      &splitter->sheet->rows[splitter->sheet->row_count - 1]))
		splitter->row.count = 0;
	end_row('\n', splitter);
}

/* libcsv is given a line at a time, so that each row knows its line. */
static void split_line(struct splitter *splitter, const char *line, uint32_t number)
{
	struct sheet *sheet = splitter->sheet;
	size_t stamp = splitter->is_open ? 0 : measure_stamp(sheet, line);

	if (text_starts_with(line, TOP_STAMP)) {
		splitter->width = sheet->format->headings ? splitter->width : 0;
		/* The date of a loop round top says more than top's own time of day. */
		if (strlen(splitter->stamp) <= 8)
			splitter->stamp = keep_text(splitter, line + 6, strnlen(line + 6, 8));
		return;
	}
	if (stamp && !line[stamp + strspn(line + stamp, BLANKS)]) {
		splitter->stamp = keep_text(splitter, line, stamp);
		return;
	}
	if (!splitter->is_open) {
		splitter->row = (struct row){ number, (uint32_t)sheet->cell_count };
		put_cell(splitter, stamp && sheet->format->size ? keep_text(splitter, line, stamp)
								: splitter->stamp);
		splitter->is_open = true;
	}
	if (!splitter->failed && sheet->separator == ' ') {
		split_blanks(splitter, line, stamp, number == 0);
	} else if (!splitter->failed) {
		csv_parse(&splitter->parser, line, strlen(line), add_cell, end_row, splitter);
		csv_parse(&splitter->parser, "\n", 1, add_cell, end_row, splitter);
	}
}

static int split(const char *text, const regex_t *mark, struct sheet *sheet, struct error *error)
{
	AUTO(free) char *lines = text_format("%s\n%s", sheet->format->headings ?: "", text);
	struct splitter splitter = { sheet, mark, .stamp = "" };
	char *rest = lines, *line, *start = lines;
	bool fits = true;

	splitter.end = sheet->text = lines ? calloc(2, strlen(lines) + 1) : NULL;
	csv_init(&splitter.parser, CSV_REPALL_NL);
	csv_set_delim(&splitter.parser, (unsigned char)sheet->separator);
	for (uint32_t number = 0; sheet->text && fits && (line = strsep(&rest, "\n")); number++) {
		start = splitter.is_open ? start : line;
		splitter.row.line = splitter.is_open ? splitter.row.line : number;
		fits = (size_t)(strchr(line, '\0') - start) <= LONGEST_ROW;
		if (fits)
			split_line(&splitter,
				   line + strspn(line, sheet->separator == ' ' ? BLANKS : ""),
				   number);
		fits &= splitter.row.count <= MOST_COLUMNS + 1 && sheet->row_count <= MOST_ROWS;
	}
	splitter.failed |= !sheet->text || csv_error(&splitter.parser);
	csv_free(&splitter.parser);
	if (splitter.failed)
		return error_set(error, -ENOMEM, "out of memory");
	if (fits && !splitter.is_open)
		return 0;
	return error_set(
		error, -EINVAL, "line %u: %s", splitter.row.line,
		splitter.is_open
			? "a quote is never closed"
			: "past the limit of 256 KiB a row, 1,024 columns or 2,000,000 rows");
}

/* A separator scores for each row that it parts into values. Blanks also part dates and sizes. */
static char find_separator(const char *head, const struct file_format *format)
{
	size_t best_score = 0;
	char best = format->size ? ' ' : ',';

	for (const char *separator = "\t;,| "; *separator && !format->size; separator++) {
		struct sheet trial = { format, *separator };
		size_t score = 0;

		split(head, NULL, &trial, NULL);
		for (size_t i = 0; i < trial.row_count; i++) {
			size_t values =
				trial.rows[i].count > 2 ? sheet_values(&trial, &trial.rows[i]) : 0;

			score += values < 2 ? values : *separator == ' ' ? 3 : 5;
		}
		sheet_clear(&trial);
		best = (char)(score > best_score ? *separator : best);
		best_score = MAX(score, best_score);
	}
	return best;
}

int sheet_read(const char *bytes, size_t size, struct sheet *sheet, struct error *error)
{
	AUTO(free) char *text = decode(bytes, size), *table = NULL;
	char head[HEAD_BYTES];
	regex_t mark;
	int result;

	if (!text)
		return error_set(error, -EINVAL,
				 "this is not a text file; unpack it, or save it as CSV in UTF-8");
	make_plain(text);
	if (text[strspn(text, "\n" BLANKS)] == '{' && json_to_table(text, &table, error) < 0)
		return -EINVAL;
	snprintf(head, sizeof(head), "%s", table ?: text);
	sheet->format = file_format_find(head, &mark);
	if (!sheet->format)
		return error_set(error, -ENOMEM, "out of memory");
	sheet->separator = find_separator(head, sheet->format);
	result = split(table ?: text, &mark, sheet, error);
	regfree(&mark);
	return result;
}
