#include "import/cell.h"
#include "base/moment.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#define LONGEST_WORD 24
#define DIGITS "0123456789"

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

/* parse_size() knows the units of size, once "Megabytes" is MB and "gibibytes" is GiB. */
static bool find_unit(const char *word, size_t length, struct unit *unit)
{
	static const struct {
		const char *names;
		struct unit unit;
	} units[] = {
		{ " byte bytes ", { DIMENSION_BYTES, 1 } },
		{ " % percent pct utilization utilisation ", { DIMENSION_PERCENT, 1 } },
		{ " ratio ", { DIMENSION_PERCENT, 100 } },
		{ " ns nanoseconds ", { DIMENSION_SECONDS, 1e-9 } },
		{ " us microseconds ", { DIMENSION_SECONDS, 1e-6 } },
		{ " ms millis milliseconds ", { DIMENSION_SECONDS, 1e-3 } },
		{ " s sec secs second seconds ", { DIMENSION_SECONDS, 1 } },
		{ " min mins minute minutes ", { DIMENSION_SECONDS, 60 } },
		{ " h hr hrs hour hours ", { DIMENSION_SECONDS, 3600 } },
		{ " d day days ", { DIMENSION_SECONDS, 86400 } },
	};
	char one[LONGEST_WORD];
	uint64_t bytes;

	for (size_t i = 0; i < COUNT(units); i++) {
		if (is_among(word, length, units[i].names)) {
			*unit = units[i].unit;
			return true;
		}
	}
	if (length > 5 && strncasecmp(word + length - 5, "bytes", 5) == 0)
		snprintf(one, sizeof(one), "1%c%sB", *word, word[length - 6] == 'i' ? "i" : "");
	else
		snprintf(one, sizeof(one), "1%.*s", (int)length, word);
	if (!isalpha((unsigned char)*word) || parse_size(one, &bytes) < 0)
		return false;
	*unit = (struct unit){ DIMENSION_BYTES, (double)bytes };
	return true;
}

bool cell_unit(const char *cell, struct unit *unit)
{
	return *cell && find_unit(cell, strlen(cell), unit);
}

bool cell_is_missing(const char *cell)
{
	if (isdigit((unsigned char)*cell))
		return false;
	return !cell[strspn(cell, "- /")] || strcasecmp(cell, "no data") == 0 ||
	       is_among(cell, strlen(cell),
			" – — null nan na n/a #n/a none nil inf +inf undefined ");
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
		    named.dimension == dimension && !(found && length == 1)) {
			*unit = named;
			found = true;
		}
	}
	return found;
}

bool heading_has(const char *heading, const char *words)
{
	const char *labels = strchrnul(heading, '{');

	for (size_t length; (length = next_word(&heading)) && heading < labels; heading += length)
		if (is_among(heading, length, words))
			return true;
	return false;
}

bool heading_names_time(const char *heading)
{
	return heading_has(heading, " time timestamp ts t date datetime epoch unix elapsed uptime "
				    "etimes when ") ||
	       (!strchr(heading, '/') &&
		heading_unit(heading, DIMENSION_SECONDS, &(struct unit){ 0 }));
}

/* The length of a whole number, whose digits may be grouped in threes, or in India's twos. */
static size_t measure_whole(const char *text, char other_mark)
{
	size_t length = strspn(text, DIGITS), whole = length;
	char mark = text[length];

	if (!length || length > 3 || *text == '0' || !mark ||
	    (mark != other_mark && !strchr(" '_", mark)))
		return length;
	while (text[length] == mark) {
		size_t group = strspn(text + length + 1, DIGITS);

		if (group != 3 && (group != 2 || mark != ','))
			break;
		length += 1 + group;
		if (group == 3)
			whole = length;
	}
	return whole;
}

double cell_number(const char *cell, enum way way, struct unit *unit)
{
	char mark = ".,"[way], plain[64] = { *cell == '-' ? '-' : '+' }, *end = plain + 1;
	size_t length;
	double number;

	cell += *cell == '-' || *cell == '+';
	length = measure_whole(cell, ",."[way]);
	if (strlen(cell) + 2 > sizeof(plain) || !isdigit((unsigned char)cell[*cell == mark]) ||
	    (cell[length] && cell[length] != mark && strchr(".xX", cell[length])))
		return NAN;
	for (size_t i = 0; cell[i] && (cell[i] != ' ' || !text_starts_with(cell + i, " / ")); i++)
		if (i >= length || isdigit((unsigned char)cell[i]))
			*end++ = (char)(cell[i] == mark ? '.' : cell[i]);
	number = strtod(plain, &end);
	if (!isfinite(number) || (*end && !cell_unit(end + strspn(end, " "), unit)))
		return NAN;
	return unit->dimension ? number * unit->factor : number;
}

enum content cell_content(const char *cell)
{
	static const enum content contents[] = { CONTENT_NUMBER, CONTENT_SIZE, CONTENT_DURATION,
						 CONTENT_SHARE };
	struct unit unit = { 0 };
	struct moment moment;

	if (cell_is_missing(cell))
		return CONTENT_MISSING;
	if (strspn(cell, DIGITS) == 14 && moment_read(cell, false, &moment))
		return CONTENT_DATE_AND_CLOCK;
	if (!isnan(cell_number(cell, WAY_POINT, &unit)) ||
	    !isnan(cell_number(cell, WAY_COMMA, &unit)))
		return strstr(cell, " / ") ? CONTENT_SIZE_AND_LIMIT : contents[unit.dimension];
	if (moment_read(cell, false, &moment) || moment_read(cell, true, &moment))
		return !moment.has_date	  ? CONTENT_CLOCK
		       : moment.has_clock ? CONTENT_DATE_AND_CLOCK
					  : CONTENT_DATE;
	return cell[1] && cell_unit(cell, &unit) && unit.dimension != DIMENSION_SECONDS
		       ? CONTENT_UNIT
		       : CONTENT_TEXT;
}
