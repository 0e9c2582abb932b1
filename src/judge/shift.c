#include "judge/shift.h"

#include "judge/thresholds.h"

#define CHANGE_IN(field) ((double)last->field - (double)first->field)

struct shift shift_between(const struct memory_detail *first, const struct memory_detail *last)
{
	double copied = CHANGE_IN(private_dirty) - CHANGE_IN(anonymous) - CHANGE_IN(shared);

	/* Writing to a mapped file dirties pages too, but leaves the anonymous share alone. And a
	 * page also turns private when the others copy it, which takes no fault here. */
	if (CHANGE_IN(proportional) - CHANGE_IN(anonymous) < copied / 4 ||
	    CHANGE_IN(faults) * getpagesize() < copied / 2)
		copied = 0;
	return (struct shift){
		.size = CHANGE_IN(anonymous) + CHANGE_IN(shared) + CHANGE_IN(swap),
		.lazy = CHANGE_IN(lazy_free),
		.shared = CHANGE_IN(shared),
		.copied = MAX(copied, 0),
	};
}

bool shift_is_lazy(const struct shift *shift)
{
	return shift->lazy > LEAST_SHIFT && shift->lazy > LAZY_SHARE * shift->size;
}

bool shift_is_copying(const struct shift *shift)
{
	return shift->copied > LEAST_SHIFT && shift->copied > shift->size;
}
