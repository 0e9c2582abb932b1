/* Follows how much of a process's memory is in its managed heap, and how much is outside. */
#pragma once

#include "lang/language.h"
#include "model/series.h"

struct heap_kind {
	bool (*holds)(const struct presence *presence, const struct mapping *mapping,
		      const struct mapping_usage *usage);
	const char *name;	 /* of its language, as in "the Java heap" */
	const char *counters[2]; /* for what is outside it, and what is in it */
	const char *outside_note, *inside_blind_spot; /* codes, for growth there */
};

/* A presence that starts with this may use the hooks below. Only `kind` need be set. */
struct heap_split {
	struct presence presence;
	const struct heap_kind *kind;
	struct series sizes[2];
	struct allowance allowance;
};

void heap_split_sample(struct presence *presence, double seconds);
int heap_split_add_evidence(struct presence *presence, struct trace_evidence *evidence);
void heap_split_clear(struct presence *presence);
/* Sums resident and swapped bytes: the rest that belongs to no file, and all of the heap's. False
 * if there is no heap, or there are too many entries to read. */
bool heap_split_measure(const struct heap_split *split, struct maps_reader *smaps, double sizes[2]);
