/* Building lines, and fitting them to a terminal. */
#include "output/phrase.h"

#include <math.h>
#include <stdarg.h>
#include <string.h>
#include <time.h>

static bool is_continuation(char byte)
{
	return (byte & 0xc0) == 0x80;
}

void phrase_add(struct phrase *phrase, const char *format, ...)
{
	size_t used = strlen(phrase->text), end = sizeof(phrase->text) - sizeof("…");
	va_list arguments;
	int length;

	if (used >= end && text_ends_with(phrase->text, "…"))
		return;
	va_start(arguments, format);
	length = vsnprintf(phrase->text + used, sizeof(phrase->text) - used, format, arguments);
	va_end(arguments);
	if (length < 0 || used + (size_t)length <= end)
		return;
	while (end > 0 && is_continuation(phrase->text[end]))
		end--;
	memcpy(phrase->text + end, "…", sizeof("…"));
}

/* Steps over one character and returns its columns. wcwidth() would need a locale, which a static
 * binary in an empty container does not have. */
static size_t step(const char **text)
{
	static const struct {
		uint32_t first, last;
		size_t width;
	} ranges[] = {
		{ 0x0300, 0x036f, 0 },	 { 0x200b, 0x200d, 0 }, { 0xfe00, 0xfe0f, 0 },
		{ 0x1100, 0x115f, 2 },	 { 0x2e80, 0xa4cf, 2 }, { 0xac00, 0xd7a3, 2 },
		{ 0xf900, 0xfaff, 2 },	 { 0xff00, 0xff60, 2 }, { 0x1f300, 0x1faff, 2 },
		{ 0x20000, 0x3fffd, 2 },
	};
	uint32_t code = (unsigned char)*(*text)++;

	if (code >= 0xc0)
		code &= code >= 0xf0 ? 0x07 : code >= 0xe0 ? 0x0f : 0x1f;
	while (is_continuation(**text))
		code = code << 6 | (*(*text)++ & 0x3f);
	for (size_t i = 0; i < COUNT(ranges); i++)
		if (code >= ranges[i].first && code <= ranges[i].last)
			return ranges[i].width;
	return 1;
}

size_t phrase_width(const char *text)
{
	size_t width = 0;

	while (*text)
		width += step(&text);
	return width;
}

struct phrase phrase_fit(const char *text, size_t width)
{
	struct phrase phrase = { "" };
	const char *end = text, *next = text;

	if (phrase_width(text) <= width) {
		phrase_add(&phrase, "%s", text);
		return phrase;
	}
	for (size_t used = step(&next); used < width; used += step(&next))
		end = next;
	if (width > 0)
		phrase_add(&phrase, "%.*s…", (int)(end - text), text);
	return phrase;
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
	struct label label;

	if (percent > 0 && percent < 0.05)
		return (struct label){ "under 0.1%" };
	snprintf(label.text, sizeof(label.text), "%.*f%%", percent > 0 && percent < 9.95, percent);
	return label;
}

struct label phrase_counted(uint64_t count, const char *noun)
{
	const char *plural = text_ends_with(noun, "s") ? "es" : "s";
	struct label label;

	snprintf(label.text, sizeof(label.text), "%.18s %.18s%s", format_count(count).text, noun,
		 count == 1 ? "" : plural);
	return label;
}

struct label phrase_size(uint64_t bytes)
{
	return bytes ? format_bytes((double)bytes) : (struct label){ "-" };
}

struct label phrase_growth(double bytes_per_second)
{
	struct label label = { "-" };

	if (isfinite(bytes_per_second))
		snprintf(label.text, sizeof(label.text), "%s%.30s",
			 bytes_per_second * 3600 >= 0.5 ? "+" : "",
			 format_rate(bytes_per_second).text);
	return label;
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
