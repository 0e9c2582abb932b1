#include "lang/heap_split.h"

#define READING_SHARE 0.003 /* of a core */
#define LEAST_GROWTH MIB    /* less is not worth a note */
#define MOST_ENTRIES 131072 /* more take seconds to read */
#define MOST_SHARE 0.75	    /* of the growth, for one side to be named alone */

enum side { OUTSIDE, INSIDE, BOTH };

/* A heap in a file of its own may be mapped several times over: its proportional size is not. */
bool heap_split_measure(const struct heap_split *split, struct maps_reader *smaps, double sizes[2])
{
	struct mapping mapping;
	struct mapping_usage usage;

	sizes[OUTSIDE] = sizes[INSIDE] = 0;
	for (size_t entries = 0; smaps_next(smaps, &mapping, &usage); entries++) {
		bool inside = split->kind->holds(&split->presence, &mapping, &usage);

		if (entries == MOST_ENTRIES)
			return false;
		sizes[inside] += (double)(MAX(usage.anonymous, inside ? usage.proportional : 0) +
					  usage.swap);
	}
	return sizes[INSIDE] > 0;
}

static void read_sizes(struct presence *presence, double seconds)
{
	struct heap_split *split = (struct heap_split *)presence;
	pid_t pid = presence->process->pid;
	AUTO(maps_close) struct maps_reader smaps;
	double sizes[2];

	/* The file ends early, with no error, if the process does. */
	if (maps_open(process_living_thread(pid), "smaps", &smaps) < 0 ||
	    !heap_split_measure(split, &smaps, sizes) || process_living_thread(pid) < 0)
		return;
	for (enum side side = OUTSIDE; side < BOTH; side++)
		(void)series_add(&split->sizes[side], seconds, sizes[side]);
}

void heap_split_sample(struct presence *presence, double seconds)
{
	sample_within(&((struct heap_split *)presence)->allowance, READING_SHARE, read_sizes,
		      presence, seconds);
}

int heap_split_add_evidence(struct presence *presence, struct trace_evidence *evidence)
{
	const struct heap_split *split = (const struct heap_split *)presence;
	const struct series *sizes = split->sizes;
	double span = series_last_time(sizes) - series_first_time(sizes), rates[2], growth = 0;
	enum side most = BOTH;
	int result = 0;

	if (isnan(span))
		return REMARK(&evidence->blind_spots, "heap_not_told_apart", split->kind->name);
	for (int side = INSIDE; side >= OUTSIDE; side--) {
		rates[side] = span > 0 ? series_rate(&sizes[side], -INFINITY).slope : NAN;
		growth += fmax(0, rates[side]);
		result = result
				 ?: evidence_add_counter(evidence, split->kind->counters[side],
							 true, sizes[side].last_bytes, rates[side]);
	}
	if (result < 0 || growth * span < LEAST_GROWTH)
		return result;
	for (enum side side = OUTSIDE; side < BOTH; side++)
		most = rates[side] >= MOST_SHARE * growth ? side : most;
	result = REMARK(&evidence->notes, "heap_split", most, split->kind->name,
			sizes[INSIDE].last_bytes, fmax(0, rates[INSIDE]), sizes[OUTSIDE].last_bytes,
			fmax(0, rates[OUTSIDE]));
	if (result == 0 && most != INSIDE)
		result = REMARK(&evidence->notes, split->kind->outside_note);
	if (result == 0 && most != OUTSIDE)
		result = REMARK(&evidence->blind_spots, split->kind->inside_blind_spot);
	return result;
}

void heap_split_clear(struct presence *presence)
{
	for (enum side side = OUTSIDE; side < BOTH; side++)
		free(((struct heap_split *)presence)->sizes[side].buckets);
}
