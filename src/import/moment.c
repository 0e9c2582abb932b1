/* Dates and times of day. The text is taken apart into a clock, a zone, a month's name and up to
 * three numbers, in any order; one reader then covers ISO 8601, RFC 2822 and the spreadsheets. */
#include "import/cell.h"

#include <ctype.h>
#include <string.h>
#include <time.h>

struct parts {
	long numbers[3];
	size_t digits[3], count;
	int month; /* from 1, if it is named */
	bool dotted, has_clock, has_zone;
	double clock, zone;
};

static const char *const months[] = { "january",   "february", "march",	   "april",
				      "may",	   "june",     "july",	   "august",
				      "september", "october",  "november", "december" };
static const char *const fillers[] = { "monday", "tuesday",  "wednesday", "thursday",
				       "friday", "saturday", "sunday" };
/* Names with more than one meaning, such as IST, are left out. */
static const struct {
	const char *name;
	int hours;
} zones[] = { { "Z", 0 },    { "UTC", 0 },  { "GMT", 0 },  { "BST", 1 },  { "CET", 1 },
	      { "CEST", 2 }, { "EET", 2 },  { "EEST", 3 }, { "JST", 9 },  { "EST", -5 },
	      { "EDT", -4 }, { "CST", -6 }, { "CDT", -5 }, { "MST", -7 }, { "MDT", -6 },
	      { "PST", -8 }, { "PDT", -7 } };

static size_t count_digits(const char *text)
{
	return strspn(text, "0123456789");
}

static long take_digits(const char **text, size_t count)
{
	long number = 0;

	for (; count; count--)
		number = 10 * number + *(*text)++ - '0';
	return number;
}

static bool is_word(const char *text, size_t length, const char *word)
{
	return length == strlen(word) && strncasecmp(text, word, length) == 0;
}

static bool take_word(const char **text, struct parts *parts)
{
	const char *word = *text;
	size_t length = 0;

	while (isalpha((unsigned char)word[length]))
		length++;
	*text += length;
	if (is_word(word, length, "am") || is_word(word, length, "pm")) {
		if (!parts->has_clock || parts->clock >= 13 * 3600)
			return false;
		parts->clock +=
			12 * 3600 *
			((tolower((unsigned char)*word) == 'p') - (parts->clock >= 12 * 3600));
		return true;
	}
	for (size_t i = 0; i < COUNT(months) && length >= 3 && !parts->month; i++) {
		if (strncasecmp(word, months[i], length) == 0) {
			parts->month = (int)i + 1;
			return true;
		}
	}
	for (size_t i = 0; i < COUNT(zones); i++) {
		if (is_word(word, length, zones[i].name)) {
			parts->zone = parts->has_zone ? parts->zone : 3600.0 * zones[i].hours;
			parts->has_zone = true;
			return true;
		}
	}
	for (size_t i = 0; i < COUNT(fillers) && length >= 3; i++)
		if (strncasecmp(word, fillers[i], length) == 0)
			return true;
	return length <= 2 &&
	       heading_has((char[]){ word[0], length > 1 ? word[1] : 0, 0 }, " t at st nd rd th ");
}

/* 15:04, 15:04:05.678, or 150405 when `compact`. */
static bool take_clock(const char **text, bool compact, struct parts *parts)
{
	long minutes, seconds = 0, hours = take_digits(text, compact ? 2 : count_digits(*text));

	*text += !compact;
	if (parts->has_clock || count_digits(*text) != (compact ? 4 : 2))
		return false;
	minutes = take_digits(text, 2);
	if (compact || (**text == ':' && count_digits(*text + 1) == 2)) {
		*text += !compact;
		seconds = take_digits(text, 2);
	}
	parts->has_clock = true;
	parts->clock = (double)(hours * 3600 + minutes * 60 + seconds);
	if ((**text == '.' || **text == ',') && count_digits(*text + 1)) {
		double worth = 1;

		for ((*text)++; isdigit((unsigned char)**text);)
			parts->clock += (worth /= 10) * (double)take_digits(text, 1);
	}
	return minutes < 60 && seconds <= 60;
}

static bool take_offset(const char **text, struct parts *parts)
{
	int sign = *(*text)++ == '-' ? -1 : 1;
	size_t digits = count_digits(*text);
	long hours, minutes = 0;

	if (digits == 3 || digits > 4)
		return false;
	hours = take_digits(text, MIN(digits, 2));
	*text += **text == ':';
	if (count_digits(*text) == 2)
		minutes = take_digits(text, 2);
	parts->has_zone = true;
	parts->zone = (double)(sign * (hours * 3600 + minutes * 60));
	return hours <= 14 && minutes < 60;
}

static bool take_number(const char **text, size_t digits, struct parts *parts)
{
	if (parts->count == COUNT(parts->numbers) || digits > 4)
		return false;
	parts->digits[parts->count] = digits;
	parts->numbers[parts->count++] = take_digits(text, digits);
	parts->dotted |= **text == '.';
	return true;
}

static bool take_part(const char **text, struct parts *parts)
{
	size_t digits = count_digits(*text);

	if (isalpha((unsigned char)**text))
		return take_word(text, parts);
	if (parts->has_clock && strchr("+-", **text) && count_digits(*text + 1) &&
	    parts->count + !!parts->month != 0)
		return take_offset(text, parts);
	if (!digits)
		return strchr(" -/.,@_()[]'", *(*text)++);
	if ((digits == 8 || digits == 14) && !parts->count &&
	    (text_starts_with(*text, "19") || text_starts_with(*text, "20")) &&
	    (digits == 14 || (*text)[digits] == 'T' || (*text)[digits] == ' '))
		return take_number(text, 4, parts) && take_number(text, 2, parts) &&
		       take_number(text, 2, parts);
	if (digits == 6 && parts->count == 3)
		return take_clock(text, true, parts);
	if ((*text)[digits] == ':' && digits == 4 && parts->month) /* 02/Jan/2024:15:04:05 */
		return take_number(text, digits, parts) && *(*text)++;
	if ((*text)[digits] == ':' && digits <= 4)
		return take_clock(text, false, parts);
	return take_number(text, digits, parts);
}

static bool arrange_date(const struct parts *parts, enum date_order order, double *seconds)
{
	const long *numbers = parts->numbers;
	bool year_first = parts->digits[0] == 4;
	size_t year_place = year_first ? 0 : parts->count - 1;
	bool day_first = !year_first && (order == ORDER_DAY_FIRST || parts->dotted);
	long year = numbers[year_place];
	struct tm date = { 0 }, checked;

	if (parts->count != (parts->month ? 2 : 3) ||
	    (parts->digits[year_place] != 4 && parts->digits[year_place] != 2))
		return false;
	if (parts->digits[year_place] == 2)
		year += year < 70 ? 2000 : 1900;
	date.tm_year = (int)year - 1900;
	date.tm_mon = (parts->month ?: (int)numbers[year_first + day_first]) - 1;
	date.tm_mday = (int)numbers[year_first + (!parts->month && !day_first)];
	checked = date;
	*seconds = (double)timegm(&checked);
	return year >= 1900 && checked.tm_mon == date.tm_mon && checked.tm_mday == date.tm_mday &&
	       parts->clock <= 24 * 3600;
}

bool cell_moment(const char *cell, enum date_order order, struct moment *moment)
{
	struct parts parts = { 0 };
	double midnight = 0;

	while (*cell)
		if (!take_part(&cell, &parts))
			return false;
	if (parts.count ? !arrange_date(&parts, order, &midnight) : !parts.has_clock || parts.month)
		return false;
	*moment = (struct moment){ midnight + parts.clock - parts.zone, parts.count > 0,
				   parts.has_clock };
	return true;
}
