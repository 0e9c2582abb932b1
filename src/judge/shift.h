/* What the change between two looks at a process's page tables shows. */
#pragma once

#include "model/evidence.h"

/* How the change divides up, in bytes. */
struct shift {
	double size, lazy, shared, copied;
};

struct shift shift_between(const struct memory_detail *first, const struct memory_detail *last);
bool shift_is_lazy(const struct shift *shift);
bool shift_is_copying(const struct shift *shift);
