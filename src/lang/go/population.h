/* A number of things that come and go, of which only a sample may be seen. How far chance alone
 * moves it follows from the counts, where a series has only its own scatter to go by. Pure. */
#pragma once

#include "model/series.h"

/* Each member seen stands for a weight, such as the bytes that one of Go's samples represents. */
struct headcount {
	double size;	 /* the sum of the living members' weights */
	double chance;	 /* of their squares: the variance, if members come and go at random */
	double sampling; /* the part of that which comes from not seeing every member */
	double departed; /* of the squared weights of all members that have ever left */
};

/* Starts as zeros. Free the series' buckets. */
struct population {
	struct series sizes;
	struct headcount first, last;
	unsigned looks, rises, falls;
};

struct population_change {
	double span;
	double per_second, error; /* half of a 95% interval; both NAN with fewer than two looks */
	bool rose;		  /* by more than the error */
	bool steady;		  /* by far more than chance would, from early on, and to the end */
};

void population_add(struct population *population, double time, struct headcount count);
/* Says of an empty one that it was empty all the time that `whole` was followed. */
void population_backdate(struct population *population, const struct population *whole);
struct population_change population_change(const struct population *population);
