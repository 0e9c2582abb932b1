/* A subject's size over time as SVG, with its limit and the forecast when they are in reach. */
#include "output/html.h"

#include <math.h>
#include <string.h>
#include <time.h>

#define WIDTH 1000
#define HEIGHT 230
#define LEFT 76
#define RIGHT (WIDTH - 40)
#define TOP 18
#define BOTTOM (HEIGHT - 26)
#define TIME_TICKS 4

struct axes {
	double first, last; /* seconds */
	double low, high, step;
};

static double x_of(const struct axes *axes, double time)
{
	return LEFT + (RIGHT - LEFT) * (time - axes->first) / (axes->last - axes->first);
}

static double y_of(const struct axes *axes, double bytes)
{
	return BOTTOM - (BOTTOM - TOP) * (bytes - axes->low) / (axes->high - axes->low);
}

/* Steps are powers of two, which read well in binary units. A stable subject's axis starts at 0,
 * so that its jitter does not look like growth. */
static void fit_sizes(struct axes *axes, const struct finding *finding, double also)
{
	double low = finding->verdict == VERDICT_STABLE ? 0 : INFINITY, high = also;

	for (size_t i = 0; i < finding->history_count; i++) {
		low = fmin(low, finding->history[i].bytes);
		high = fmax(high, finding->history[i].bytes);
	}
	low = fmin(fmax(low, 0), 0x1p62);
	high = fmin(fmax(high, low), 0x1p62);
	axes->step = exp2(ceil(log2(fmax(fmax(high - low, high / 1000) / 5, 1))));
	axes->low = floor(low / axes->step) * axes->step;
	axes->high = (floor(high / axes->step) + 1) * axes->step;
}

/* format_bytes() keeps two or three digits, which may not tell one tick from the next. */
static struct label size_tick(const struct axes *axes, double bytes)
{
	static const char *const units[] = { "B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB" };
	size_t unit = (size_t)(log2(fmax(axes->high - 1, 1)) / 10);
	double scale = exp2(10 * (double)unit);
	int decimals = (int)fmin(fmax(log2(scale / axes->step), 0), 3);

	return format_label("%.*f %s", decimals, bytes / scale, units[unit]);
}

static struct label time_tick(const struct axes *axes, double time)
{
	double span = axes->last - axes->first;
	time_t whole = (time_t)fmin(fmax(time, 0), 1e11);
	struct label label = { "" };
	struct tm parts;

	if (axes->first < EARLIEST_DATE)
		return format_duration(time - axes->first);
	if (!localtime_r(&whole, &parts))
		return label;
	if (span > 20 * 3600)
		strftime(label.text, sizeof(label.text), "%b %d %H:%M", &parts);
	else
		strftime(label.text, sizeof(label.text), span > 1200 ? "%H:%M" : "%H:%M:%S",
			 &parts);
	return label;
}

static void print_axes(FILE *out, const struct axes *axes)
{
	for (int i = 0; axes->low + i * axes->step <= axes->high; i++) {
		double bytes = axes->low + i * axes->step;

		fprintf(out,
			"<path class=grid d='M%d %.1fH%d'/>"
			"<text x=%d y=%.1f text-anchor=end>%s</text>\n",
			LEFT, y_of(axes, bytes), RIGHT, LEFT - 8, y_of(axes, bytes) + 4,
			size_tick(axes, bytes).text);
	}
	for (int i = 0; i <= TIME_TICKS; i++) {
		double time = axes->first + (axes->last - axes->first) * i / TIME_TICKS;

		fprintf(out, "<text x=%.1f y=%d text-anchor=middle>%s</text>\n", x_of(axes, time),
			HEIGHT - 6, time_tick(axes, time).text);
	}
}

void html_chart(FILE *out, const struct finding *finding)
{
	const struct sample *first = finding->history, *last;
	struct sample end = { 0 };
	struct axes axes;

	if (finding->history_count < 2)
		return;
	last = &first[finding->history_count - 1];
	if (!(last->time > first->time))
		return;
	/* A far limit would squash the evidence into a corner. */
	if (!finding->subject.ended && finding->growth_bytes_per_second > 0 &&
	    finding->seconds_to_limit > 0 &&
	    finding->seconds_to_limit < 3 * (last->time - first->time))
		end = (struct sample){ last->time + finding->seconds_to_limit,
				       last->bytes + finding->growth_bytes_per_second *
							     finding->seconds_to_limit };
	axes = (struct axes){ first->time, end.bytes > 0 ? end.time : last->time };
	fit_sizes(&axes, finding, end.bytes);
	fprintf(out, "<div class=wide><svg viewBox='0 0 %d %d' role=img aria-label='%s'>\n", WIDTH,
		HEIGHT, "Size over time");
	print_axes(out, &axes);
	fputs("<polyline class=series points='", out);
	for (const struct sample *sample = first; sample <= last; sample++)
		fprintf(out, "%.1f,%.1f ", x_of(&axes, sample->time), y_of(&axes, sample->bytes));
	fputs("'/>\n", out);
	if (end.bytes > 0)
		fprintf(out,
			"<path class=forecast d='M%.1f %.1fL%d %.1f'/>"
			"<path class=limit d='M%d %.1fH%d'/>"
			"<text x=%d y=%.1f>its size when the limit is reached, at this "
			"rate</text>\n",
			x_of(&axes, last->time), y_of(&axes, last->bytes), RIGHT,
			y_of(&axes, end.bytes), LEFT, y_of(&axes, end.bytes), RIGHT, LEFT + 6,
			y_of(&axes, end.bytes) - 5);
	fputs("</svg></div>\n", out);
}
