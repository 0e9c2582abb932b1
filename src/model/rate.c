#include "model/rate.h"

#include <math.h>

double line_at(const struct line *line, double time)
{
	return line->bytes + line->slope * (time - line->time);
}

struct line line_fit(const struct sample *points, size_t count)
{
	struct line line = { .slope_error = INFINITY };
	double spread = 0, product = 0, squares = 0, jumps = 0, previous = 0, independence;

	for (size_t i = 0; i < count; i++) {
		line.time += points[i].time;
		line.bytes += points[i].bytes;
	}
	line.time /= (double)MAX(count, 1);
	line.bytes /= (double)MAX(count, 1);
	for (size_t i = 0; i < count; i++) {
		spread += (points[i].time - line.time) * (points[i].time - line.time);
		product += (points[i].time - line.time) * (points[i].bytes - line.bytes);
	}
	line.slope = spread > 0 ? product / spread : 0;
	if (count < 3 || spread <= 0)
		return line;
	for (size_t i = 0; i < count; i++) {
		double miss = points[i].bytes - line_at(&line, points[i].time);

		squares += miss * miss;
		jumps += i ? (miss - previous) * (miss - previous) : 0;
		previous = miss;
	}
	/* With a correlation of r between neighbours, n points are worth n(1 - r)/(1 + r). The
	 * Durbin-Watson statistic, jumps/squares, is 2(1 - r). */
	independence = jumps < 2 * squares ? jumps / (4 * squares - jumps) : 1;
	line.scatter = sqrt(squares / (double)(count - 2));
	line.slope_error = line.scatter / sqrt(spread * MAX(independence, 1 / (double)count));
	return line;
}
