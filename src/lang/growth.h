/* Judges whether a population grows, from few and coarse looks at it. Pure. */
#pragma once

#include "base/base.h"

#define GROWTH_POINTS 16

/* Each member seen stands for a weight, such as the bytes that one of Go's samples represents. */
struct growth_point {
	double time;
	double size;	 /* the sum of the living members' weights */
	double chance;	 /* of their squares: the variance, if members come and go at random */
	double sampling; /* the part of that which comes from not seeing every member */
	double departed; /* of the squared weights of all members that have ever left */
	double lowest, highest; /* of the sizes since the point before; growth_add() sets these */
};

/* The first and the latest point, and others spread between them. Starts as zeros. */
struct growth_history {
	struct growth_point points[GROWTH_POINTS];
	size_t count;
	double spacing;
};

struct growth {
	double span;
	double per_second, error; /* half of a 95% interval; both NAN with fewer than two points */
	bool rose;		  /* by more than the error */
	bool steady;		  /* by far more than chance would, from early on, and to the end */
};

/* A point that is no later than the last corrects it. */
void growth_add(struct growth_history *history, const struct growth_point *point);
struct growth growth_judge(const struct growth_history *history);
