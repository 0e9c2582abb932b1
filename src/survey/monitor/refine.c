/* The monitor's judgement of lazy freeing, copying and shared memory, for one traced process. */
#include "survey/monitor/state.h"

#include <string.h>

int monitor_read_detail(pid_t pid, struct memory_detail *detail)
{
	struct look look = { .time = survey_clock(), .detailed = true };
	int result = survey_read_process(pid, &look.counters);

	if (result == 0)
		result = survey_read_detail(pid, &look.detail);
	if (result == 0)
		*detail = look_detail(&look);
	return result;
}

static bool conclude(struct finding *finding, enum verdict verdict, enum kind kind, double rate)
{
	finding->verdict = verdict;
	finding->kind = kind;
	finding->growth_bytes_per_second = rate;
	if (verdict != VERDICT_UNDECIDED)
		finding->seconds_needed = NAN;
	if (verdict == VERDICT_RECLAIMABLE)
		finding->seconds_to_limit = NAN;
	remarks_clear(&finding->advice);
	return true;
}

bool monitor_refine(const struct memory_detail *first, const struct memory_detail *last,
		    struct finding *finding)
{
	struct shift shift = shift_between(first, last);
	double span = last->time - first->time;
	bool leaks = finding->verdict == VERDICT_LEAK;

	if (!(span > 0))
		return false;
	if (shift_is_lazy(&shift) && shift.size > 0) {
		finding_add_counter(finding, "lazy_free", true, (double)last->lazy_free,
				    shift.lazy / span);
		return conclude(finding, VERDICT_RECLAIMABLE, KIND_LAZY_FREE, shift.size / span);
	}
	/* Two looks cannot tell steady copying from one bout of it. */
	if (shift_is_copying(&shift) && !leaks) {
		finding_add_counter(finding, "private", true, (double)last->private_dirty,
				    shift.copied / span);
		texts_add(&finding->notes, "Pages that it shared are being copied. 'leakd watch' "
					   "tells whether that goes on.");
		finding->seconds_needed = span;
		return conclude(finding, VERDICT_UNDECIDED, KIND_COPY_ON_WRITE,
				(shift.copied + shift.size) / span);
	}
	if (leaks && shift.size > 0 && shift.shared > shift.size / 2) {
		finding_add_counter(finding, "shared_memory", true, (double)last->shared,
				    shift.shared / span);
		return conclude(finding, VERDICT_LEAK, KIND_SHARED_MEMORY,
				finding->growth_bytes_per_second);
	}
	return false;
}
