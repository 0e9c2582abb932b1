/* The one estimator of a rate: a line of least squares, with how far it can be trusted. For a
 * quantity that is sampled for long, keep a series and ask series_rate(). */
#pragma once

#include "model/finding.h"

struct line {
	double time, bytes; /* a point on it: the centre of the data */
	double slope;	    /* 0 with fewer than two distinct times */
	double scatter;	    /* the root mean square of the points' distance from it */
	double slope_error; /* one standard error, allowing for neighbours that err alike; infinite
			     * with fewer than three points */
};

struct line line_fit(const struct sample *points, size_t count);
double line_at(const struct line *line, double time);
