#include "import/cell.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#define LONGEST_WORD 24

/* As Grafana and Kubernetes have them, with the bare letters of top and du. */
static const struct {
	const char *names;
	struct unit unit;
} units[] = {
	{ " b byte bytes ", { DIMENSION_BYTES, 1 } },
	{ " kb kbytes kilobytes ", { DIMENSION_BYTES, 1e3 } },
	{ " mb mbytes megabytes ", { DIMENSION_BYTES, 1e6 } },
	{ " gb gbytes gigabytes ", { DIMENSION_BYTES, 1e9 } },
	{ " tb terabytes ", { DIMENSION_BYTES, 1e12 } },
	{ " k ki kib kibibytes ", { DIMENSION_BYTES, KIB } },
	{ " m mi mib mebibytes ", { DIMENSION_BYTES, MIB } },
	{ " g gi gib gibibytes ", { DIMENSION_BYTES, GIB } },
	{ " ti tib tebibytes ", { DIMENSION_BYTES, 1024 * GIB } },
	{ " % percent pct utilization utilisation ", { DIMENSION_PERCENT, 1 } },
	{ " ns nanoseconds ", { DIMENSION_SECONDS, 1e-9 } },
	{ " us microseconds ", { DIMENSION_SECONDS, 1e-6 } },
	{ " ms millis milliseconds ", { DIMENSION_SECONDS, 1e-3 } },
	{ " s sec secs second seconds ", { DIMENSION_SECONDS, 1 } },
	{ " min mins minute minutes ", { DIMENSION_SECONDS, 60 } },
	{ " h hr hrs hour hours ", { DIMENSION_SECONDS, 3600 } },
	{ " d day days ", { DIMENSION_SECONDS, 86400 } },
};

static bool is_among(const char *word, size_t length, const char *words)
{
	char padded[LONGEST_WORD + 3] = " ";

	if (!length || length > LONGEST_WORD || memchr(word, ' ', length))
		return false;
	for (size_t i = 0; i < length; i++)
		padded[i + 1] = (char)tolower((unsigned char)word[i]);
	padded[length + 1] = ' ';
	return strstr(words, padded);
}

static bool find_unit(const char *word, size_t length, struct unit *unit)
{
	for (size_t i = 0; i < COUNT(units); i++) {
		if (is_among(word, length, units[i].names)) {
			*unit = units[i].unit;
			return true;
		}
	}
	return false;
}

bool cell_unit(const char *cell, struct unit *unit)
{
	return find_unit(cell, strlen(cell), unit);
}

bool cell_is_missing(const char *cell)
{
	return !*cell ||
	       (!isdigit((unsigned char)*cell) &&
		(is_among(cell, strlen(cell),
			  " - -- – — null nan na n/a #n/a  none nil inf +inf  undefined ") ||
		 strcasecmp(cell, "no data") == 0));
}

/* Moves `word` to the next word, and returns its length. "heapUsedMiB" is heap, Used and MiB. */
static size_t next_word(const char **word)
{
	const char *text = *word;
	size_t length = 1;

	while (*text && *text != '%' && !isalpha((unsigned char)*text))
		text++;
	*word = text;
	if (!isalpha((unsigned char)*text))
		return *text ? 1 : 0;
	while (isalpha((unsigned char)text[length]) &&
	       !(length > 2 && islower((unsigned char)text[length - 1]) &&
		 isupper((unsigned char)text[length])))
		length++;
	return length;
}

bool heading_unit(const char *heading, enum dimension dimension, struct unit *unit)
{
	const char *labels = heading + strcspn(heading, "{");
	bool found = false;

	for (size_t length; (length = next_word(&heading)) && heading < labels; heading += length) {
		/* A lone letter is more often part of a name, as in "k8s" or "node-b". */
		bool stands_out = length > 1 || *heading == '%' || heading[1] == ')' ||
				  heading[1] == ']' || (*heading == 's' && !heading[1]);
		struct unit named;

		if (stands_out && find_unit(heading, length, &named) &&
		    named.dimension == dimension) {
			*unit = named;
			found = true;
		}
	}
	return found;
}

bool heading_has(const char *heading, const char *words)
{
	for (size_t length; (length = next_word(&heading)); heading += length)
		if (is_among(heading, length, words))
			return true;
	return false;
}

static size_t count_digits(const char *text)
{
	return strspn(text, "0123456789");
}

/* The length of a whole number, whose digits may be grouped in threes, or in India's twos. */
static size_t measure_whole(const char *text, char other_mark)
{
	size_t length = count_digits(text), whole = length;
	char mark = text[length];

	if (!length || length > 3 || *text == '0' || !mark ||
	    (mark != other_mark && !strchr(" '_", mark)))
		return length;
	while (text[length] == mark) {
		size_t group = count_digits(text + length + 1);

		if (group != 3 && (group != 2 || mark != ','))
			break;
		length += 1 + group;
		if (group == 3)
			whole = length;
	}
	return whole;
}

bool cell_quantity(const char *cell, enum decimal decimal, struct quantity *quantity)
{
	char mark = decimal == DECIMAL_POINT ? '.' : ',';
	char plain[64] = "";
	size_t length, kept = 0;
	char *end;

	cell += *cell == '\''; /* a spreadsheet's mark for text */
	if (*cell == '-' || *cell == '+')
		plain[kept++] = *cell++;
	length = measure_whole(cell, decimal == DECIMAL_POINT ? ',' : '.');
	if (strlen(cell) + 2 > sizeof(plain) ||
	    (!length && (*cell != mark || !count_digits(cell + 1))))
		return false;
	for (; length; length--, cell++)
		if (isdigit((unsigned char)*cell))
			plain[kept++] = *cell;
	if (*cell == mark) {
		plain[kept++] = '.';
		cell++;
	} else if (*cell == '.' || *cell == 'x' || *cell == 'X') {
		return false;
	}
	memcpy(plain + kept, cell, strlen(cell) + 1);
	*quantity = (struct quantity){ strtod(plain, &end) };
	end += strspn(end, " ");
	return isfinite(quantity->number) && (!*end || cell_unit(end, &quantity->unit));
}
