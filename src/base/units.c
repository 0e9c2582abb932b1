/* Quantities as people type and read them. */
#include "base/base.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <strings.h>

#define DIGITS "0123456789."

struct unit {
	const char *suffix;
	double factor;
};

/* Plain decimals only: strtod alone would take signs, hexadecimal, "inf" and "nan". */
static int parse_quantity(const char *text, const struct unit *units, double most, double *value)
{
	size_t digits = strspn(text, DIGITS);
	char *end;
	double number = strtod(text, &end);

	if (digits == 0 || end != text + digits)
		return -EINVAL;
	for (; units->suffix; units++) {
		if (strcasecmp(end, units->suffix) != 0)
			continue;
		if (number * units->factor > most)
			return -ERANGE;
		*value = number * units->factor;
		return 0;
	}
	return -EINVAL;
}

int parse_duration(const char *text, double *seconds)
{
	static const struct unit units[] = {
		{ "ms", 0.001 }, { "s", 1 }, { "m", 60 }, { "h", 3600 }, { "d", 86400 }, { 0 },
	};

	return parse_quantity(text, units, 3650.0 * 86400, seconds);
}

/* What a unit such as M, Mi, MiB or MB multiplies by; 0 if it is none. */
static double size_factor(const char *unit)
{
	static const char letters[] = "KMGT";
	const char *letter = *unit ? strchr(letters, toupper((unsigned char)*unit)) : NULL;
	const char *rest = letter ? unit + 1 : unit;
	double power = letter ? (double)(letter - letters + 1) : 0;

	if (strcasecmp(rest, "B") == 0)
		return pow(1000, power);
	if (!*rest || (letter && (strcasecmp(rest, "i") == 0 || strcasecmp(rest, "iB") == 0)))
		return pow(1024, power);
	return 0;
}

int parse_size(const char *text, uint64_t *bytes)
{
	const char *suffix = text + strspn(text, DIGITS);
	const struct unit units[] = { { suffix, size_factor(suffix + (*suffix == ' ')) }, { 0 } };
	double value;
	int result = units->factor > 0 ? parse_quantity(text, units, 0x1p53, &value) : -EINVAL;

	if (result == 0)
		*bytes = (uint64_t)round(value);
	return result;
}

int parse_percent(const char *text, double *share)
{
	static const struct unit units[] = { { "", 0.01 }, { "%", 0.01 }, { 0 } };
	double value;
	int result = parse_quantity(text, units, 1, &value);

	if (result < 0)
		return result;
	if (value <= 0)
		return -ERANGE;
	*share = value;
	return 0;
}

int parse_count(const char *text, uint64_t *count)
{
	static const struct unit units[] = { { "", 1 }, { 0 } };
	double value;
	int result = strchr(text, '.') ? -EINVAL : parse_quantity(text, units, 0x1p53, &value);

	if (result == 0)
		*count = (uint64_t)value;
	return result;
}

struct label format_count(uint64_t count)
{
	struct label label = { 0 };
	char digits[24];
	int length = snprintf(digits, sizeof(digits), "%" PRIu64, count);
	char *next = label.text;

	for (int i = 0; i < length; i++) {
		if (i > 0 && (length - i) % 3 == 0)
			*next++ = ',';
		*next++ = digits[i];
	}
	return label;
}

struct label format_bytes(double bytes)
{
	static const char *const names[] = { "B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB" };
	const char *sign = bytes <= -0.5 ? "-" : "";
	double size = isfinite(bytes) ? fmin(fabs(bytes), 0x1p64) : 0;
	struct label label;
	size_t unit = 0;

	for (; size >= 1023.5; unit++)
		size /= 1024;
	if (unit > 0 && size < 9.95)
		snprintf(label.text, sizeof(label.text), "%s%.1f %s", sign, size, names[unit]);
	else
		snprintf(label.text, sizeof(label.text), "%s%.8s %s", sign,
			 format_count((uint64_t)round(size)).text, names[unit]);
	return label;
}

struct label format_rate(double bytes_per_second)
{
	struct label label;

	snprintf(label.text, sizeof(label.text), "%.30s/h",
		 format_bytes(bytes_per_second * 3600).text);
	return label;
}

struct label format_duration(double seconds)
{
	long whole = lround(fmin(fmax(seconds, 0), 1e12));
	long minutes = (whole + 30) / 60;
	long hours = (whole + 1800) / 3600;
	struct label label;

	if (seconds < 0.9995)
		snprintf(label.text, sizeof(label.text), "%.0f ms", fmax(seconds, 0) * 1000);
	else if (whole < 120)
		snprintf(label.text, sizeof(label.text), "%ld s", whole);
	else if (minutes < 60)
		snprintf(label.text, sizeof(label.text), "%ld min", minutes);
	else if (minutes < 600 && minutes % 60 != 0)
		snprintf(label.text, sizeof(label.text), "%ld h %ld min", minutes / 60,
			 minutes % 60);
	else if (hours < 48)
		snprintf(label.text, sizeof(label.text), "%ld h", hours);
	else
		snprintf(label.text, sizeof(label.text), "%ld days", (hours + 12) / 24);
	return label;
}
