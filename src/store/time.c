/* Reads the times that people put in queries. */
#include "base/moment.h"
#include "store/store.h"

#include <ctype.h>
#include <math.h>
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

/* Local unless it names a zone. A time of day alone is its latest occurrence. */
static int parse_moment(const char *text, double now, double *time)
{
	struct moment moment, other;
	struct tm parts, today;

	if (!moment_read(text, false, &moment) || (moment.has_zone && !moment.has_date) ||
	    (moment_read(text, true, &other) && other.seconds != moment.seconds))
		return -EINVAL;
	gmtime_r(&(time_t){ (time_t)floor(moment.seconds) }, &parts);
	if (!moment.has_date && localtime_r(&(time_t){ (time_t)now }, &today)) {
		parts.tm_year = today.tm_year;
		parts.tm_mon = today.tm_mon;
		parts.tm_mday =
			today.tm_mday -
			(moment.seconds > 3600 * today.tm_hour + 60 * today.tm_min + today.tm_sec);
	}
	parts.tm_isdst = -1;
	*time = (double)(moment.has_zone ? timegm(&parts) : mktime(&parts));
	return *time > 0 ? 0 : -ERANGE;
}

int store_parse_time(const char *text, double now, double *time)
{
	uint64_t epoch;
	double age = 0;

	if (parse_count(text, &epoch) == 0) {
		*time = (double)epoch;
		return epoch >= LEAST_EPOCH && epoch < MOST_EPOCH ? 0 : -ERANGE;
	}
	if (strcmp(text, "now") != 0 && parse_age(text, &age) < 0)
		return parse_moment(text, now, time);
	*time = now - age;
	return 0;
}
