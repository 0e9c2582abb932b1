/* The clock and the zone are taken out, and the rest is spelled as 31/Jan/2025 for strptime(). */
#include "base/moment.h"

#include "base/base.h"

#include <ctype.h>
#include <math.h>
#include <string.h>
#include <time.h>

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define HOUR 3600

struct parts {
	char date[32];
	int joins; /* marks between its numbers: 1.5 12 is no date */
	bool dotted, has_word, has_clock;
	double clock, zone;
};

/* Each take_ function returns what follows the part that it took, or NULL. */
static const char *take_date(const char *text, size_t length, struct parts *parts)
{
	size_t used = strlen(parts->date);

	if (used + length + 1 >= sizeof(parts->date) || (length > 4 && isdigit((uint8_t)*text)))
		return NULL;
	memcpy(mempcpy(parts->date + used, text, length), "/", 2);
	parts->has_word |= !isdigit((uint8_t)*text);
	parts->dotted |= text[length] == '.';
	parts->joins += strspn(text + length, "-/._") == 1;
	return text + length;
}

static const char *take_word(const char *text, size_t length, struct parts *parts)
{
	/* Names with more than one meaning, such as IST, are left out. */
	static const char zones[] =
		" Z0 UTC0 GMT0 BST1 CET1 CEST2 EET2 EEST3 JST9 KST9 MSK3 SGT8 AEST10 AEDT11 EST-5 "
		"EDT-4 CST-6 CDT-5 MST-7 MDT-6 PST-8 PDT-7 ";
	struct label word;
	const char *zone;

	snprintf(word.text, sizeof(word.text), " %.*s", (int)length, text);
	zone = strcasestr(zones, word.text);
	if (length == 2 && strcasestr(" am pm", word.text) && parts->has_clock &&
	    parts->clock < 13 * HOUR)
		parts->clock += 12 * HOUR * (!!strchr("pP", *text) - (parts->clock >= 12 * HOUR));
	else if (zone && strspn(zone + 1, LETTERS) == length)
		parts->zone = HOUR * strtod(zone + 1 + length, NULL);
	else if (!(length <= 2 && strcasestr(" t at st nd rd th", word.text)) &&
		 strptime(text, "%a", &(struct tm){ 0 }) != text + length)
		return take_date(text, length, parts);
	return text + length;
}

static const char *take_clock(const char *text, bool compact, struct parts *parts)
{
	struct tm clock = { 0 };
	const char *end = strptime(text, compact ? "%H%M%S" : "%H:%M:%S", &clock)
				  ?: strptime(text, "%H:%M", &clock);
	double worth = 1;

	parts->has_clock = true;
	parts->clock = clock.tm_hour * HOUR + clock.tm_min * 60 + clock.tm_sec;
	if (end && strspn(end, ".,") == 1)
		for (end++; strspn(end, DIGITS); end++)
			parts->clock += (worth /= 10) * (*end - '0');
	return end;
}

static const char *take_part(const char *text, struct parts *parts)
{
	size_t digits = strspn(text, DIGITS);
	struct tm zone = { 0 };

	if (isalpha((uint8_t)*text))
		return take_word(text, strspn(text, LETTERS), parts);
	if (parts->has_clock && parts->date[0] && strchr("+-", *text) && strspn(text + 1, DIGITS)) {
		text = strptime(text, "%z", &zone);
		parts->zone = (double)zone.tm_gmtoff;
		/* A browser adds the zone's name. */
		return text && text_starts_with(text, " (") ? strchr(text, ')') : text;
	}
	if (!digits)
		return *text & 0x80 || strchr(" -/.,:@_()[]=#*", *text) ? text + 1 : NULL;
	if (!parts->has_clock &&
	    (digits <= 2 ? text[digits] == ':' : digits == 6 && parts->date[0]))
		return take_clock(text, digits == 6, parts);
	if (parts->date[0] || !text_starts_with(text, "20") ||
	    (digits != 14 && (digits != 8 || !strspn(text + 8, "T _"))))
		return take_date(text, digits, parts);
	snprintf(parts->date, sizeof(parts->date), "%.4s/%.2s/%.2s/", text, text + 4, text + 6);
	parts->joins = 2;
	return text + 8;
}

static bool read_date(const struct parts *parts, bool month_first, double *seconds)
{
	bool day_first = !month_first || parts->dotted;
	const char *const forms[] = {
		"%Y/%m/%d/",
		day_first ? "%d/%m/%y/" : "%m/%d/%y/",
		day_first ? "%d/%m/%Y/" : "%m/%d/%Y/",
		"%b/%d/%Y/",
		"%d/%b/%y/",
		"%d/%b/%Y/",
		"%Y/%b/%d/",
	};

	if (!parts->has_word && parts->joins < 2)
		return false;
	for (size_t i = parts->has_word ? 3 : 0; i < (parts->has_word ? COUNT(forms) : 3); i++) {
		struct tm date = { 0 };
		const char *end = strptime(parts->date, forms[i], &date);
		int day = date.tm_mday;

		if (end && !*end && date.tm_year >= 0 && date.tm_year < 300) {
			*seconds = (double)timegm(&date);
			return date.tm_mday == day;
		}
	}
	return false;
}

bool moment_read(const char *text, bool month_first, struct moment *moment)
{
	struct parts parts = { .zone = NAN };
	double midnight = 0;

	while (text && *text)
		text = take_part(text, &parts);
	if (!text ||
	    (parts.date[0] ? !read_date(&parts, month_first, &midnight) : !parts.has_clock))
		return false;
	*moment = (struct moment){ midnight + parts.clock, parts.date[0], parts.has_clock,
				   !isnan(parts.zone) };
	moment->seconds -= moment->has_zone ? parts.zone : 0;
	return true;
}
