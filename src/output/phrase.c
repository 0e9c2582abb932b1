/* Building lines, and fitting them to a terminal. */
#include "output/phrase.h"

#include <math.h>
#include <stdarg.h>
#include <string.h>
#include <time.h>
#include <unistr.h>
#include <uniwidth.h>

PRINTF(2, 0) static void add(struct phrase *phrase, const char *format, va_list arguments)
{
	size_t used = strlen(phrase->text), end = sizeof(phrase->text) - sizeof("…");
	int length;

	if (used >= end && text_ends_with(phrase->text, "…"))
		return;
	length = vsnprintf(phrase->text + used, sizeof(phrase->text) - used, format, arguments);
	if (length < 0 || used + (size_t)length <= end)
		return;
	while (end > 0 && (phrase->text[end] & 0xc0) == 0x80)
		end--;
	memcpy(phrase->text + end, "…", sizeof("…"));
}

void phrase_add(struct phrase *phrase, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	add(phrase, format, arguments);
	va_end(arguments);
}

struct phrase phrase_of(const char *format, ...)
{
	struct phrase phrase = { "" };
	va_list arguments;

	va_start(arguments, format);
	add(&phrase, format, arguments);
	va_end(arguments);
	return phrase;
}

/* wcwidth() would need a locale, which a static binary in an empty container does not have. */
size_t phrase_width(const char *text)
{
	return (size_t)u8_strwidth((const uint8_t *)text, "UTF-8");
}

struct phrase phrase_fit(const char *text, size_t width)
{
	const uint8_t *end = (const uint8_t *)text, *next;
	bool fits = phrase_width(text) <= width;
	ucs4_t letter;

	for (size_t used = 0; (next = u8_next(&letter, end)); end = next) {
		used += (size_t)MAX(uc_width(letter, "UTF-8"), 0);
		if (!fits && used >= width)
			break;
	}
	return phrase_of("%.*s%s", (int)((const char *)end - text), text,
			 fits || !width ? "" : "…");
}

struct phrase phrase_pad(const char *text, size_t width)
{
	struct phrase phrase = phrase_fit(text, width);

	phrase_add(&phrase, "%*s", (int)(width - MIN(width, phrase_width(phrase.text))), "");
	return phrase;
}

struct label phrase_time(double seconds)
{
	time_t whole = (time_t)fmin(fmax(seconds, 0), 253402300799.0);
	struct label label = { "" };
	struct tm parts;

	if (localtime_r(&whole, &parts))
		strftime(label.text, sizeof(label.text), "%Y-%m-%d %H:%M:%S %Z", &parts);
	return label;
}

struct label phrase_share(double share)
{
	double percent = fmin(fmax(share, 0), 1e6) * 100;

	if (percent > 0 && percent < 0.05)
		return (struct label){ "under 0.1%" };
	return format_label("%.*f%%", percent > 0 && percent < 9.95, percent);
}

uint64_t phrase_round(uint64_t estimate)
{
	uint64_t unit = 1;

	while (estimate / unit >= 100)
		unit *= 10;
	return (estimate / unit + (2 * (estimate % unit) >= unit)) * unit;
}

struct label phrase_counted(uint64_t count, const char *noun)
{
	const char *plural = text_ends_with(noun, "s") ? "es" : "s";

	return format_label("%s %s%s", format_count(count).text, noun, count == 1 ? "" : plural);
}

struct label phrase_size(uint64_t bytes)
{
	return bytes ? format_bytes((double)bytes) : (struct label){ "-" };
}

struct label phrase_growth(double bytes_per_second)
{
	if (!isfinite(bytes_per_second))
		return (struct label){ "-" };
	return format_label("%s%s", bytes_per_second * 3600 >= 0.5 ? "+" : "",
			    format_rate(bytes_per_second).text);
}

struct phrase phrase_sparkline(const struct finding *finding, size_t width)
{
	static const char *const bars[] = { "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" };
	const struct sample *history = finding->history;
	size_t count = finding->history_count, next = 0;
	double low = INFINITY, high = -INFINITY, range;
	struct phrase phrase = { "" };

	if (count < 2 || width < 2)
		return phrase;
	for (size_t i = 0; i < count; i++) {
		low = fmin(low, history[i].bytes);
		high = fmax(high, history[i].bytes);
	}
	/* Stretched to the full height, the jitter of a stable subject would look like growth. */
	range = fmax(high - low, finding->verdict == VERDICT_STABLE ? high / 20 : 0);
	for (size_t column = 0; column < width; column++) {
		double time = history[0].time + (history[count - 1].time - history[0].time) *
							(double)column / (double)(width - 1);
		double level;

		while (next + 1 < count &&
		       fabs(history[next + 1].time - time) <= fabs(history[next].time - time))
			next++;
		level = (history[next].bytes - low) / range * 8;
		phrase_add(&phrase, "%s", bars[(size_t)fmin(fmax(level, 0), 7)]);
	}
	return phrase;
}
