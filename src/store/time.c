/* Reads the times that people put in queries. */
#include "store/store.h"

#include <ctype.h>
#include <string.h>
#include <time.h>

#define LEAST_EPOCH 100000000 /* a smaller number is an age that lacks its unit */
#define MOST_EPOCH 100000000000ULL

static int parse_age(const char *text, double *seconds)
{
	char bare[32];
	size_t length = strlen(text) - (text_ends_with(text, " ago") ? strlen(" ago") : 0);

	if (length == 0 || length >= sizeof(bare) || !isalpha((unsigned char)text[length - 1]))
		return -EINVAL;
	snprintf(bare, sizeof(bare), "%.*s", (int)length, text);
	return parse_duration(bare + (bare[0] == '-'), seconds);
}

/* Reads HH:MM[:SS[.FRACTION]], and returns what follows, or NULL. */
static const char *parse_clock(const char *text, struct tm *parts)
{
	const char *rest = strptime(text, "%H:%M", parts);

	parts->tm_sec = 0;
	if (rest && *rest == ':')
		rest = strptime(rest, ":%S", parts);
	if (rest && *rest == '.')
		rest += 1 + strspn(rest + 1, "0123456789");
	return rest;
}

static int parse_date(const char *text, double *time)
{
	struct tm parts = { .tm_isdst = -1 }, zone = { 0 };
	const char *rest = strptime(text, "%Y-%m-%d", &parts);
	int day = parts.tm_mday;
	bool zoned;

	if (rest && (*rest == 'T' || *rest == ' '))
		rest = parse_clock(rest + 1, &parts);
	zoned = rest && *rest;
	if (zoned)
		rest = strcmp(rest, " UTC") == 0 ? "" : strptime(rest, "%z", &zone);
	if (!rest || *rest)
		return -EINVAL;
	*time = (double)(zoned ? timegm(&parts) - zone.tm_gmtoff : mktime(&parts));
	return parts.tm_mday == day && *time > 0 ? 0 : -ERANGE;
}

static int parse_recent_clock(const char *text, double now, double *time)
{
	struct tm parts;
	const char *rest =
		localtime_r(&(time_t){ (time_t)now }, &parts) ? parse_clock(text, &parts) : NULL;

	if (!rest || *rest)
		return -EINVAL;
	for (int tries = 0; tries < 2; tries++, parts.tm_mday--) {
		parts.tm_isdst = -1;
		*time = (double)mktime(&parts);
		if (*time <= now)
			break;
	}
	return 0;
}

int store_parse_time(const char *text, double now, double *time)
{
	double value = now;
	uint64_t epoch;
	int result = 0;

	if (strcmp(text, "now") == 0) {
		value = now;
	} else if (parse_count(text, &epoch) == 0) {
		value = (double)epoch;
		result = epoch >= LEAST_EPOCH && epoch < MOST_EPOCH ? 0 : -ERANGE;
	} else if (parse_age(text, &value) == 0) {
		value = now - value;
	} else if (parse_recent_clock(text, now, &value) < 0) {
		result = parse_date(text, &value);
	}
	if (result >= 0)
		*time = value;
	return result;
}
