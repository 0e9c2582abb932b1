/* Sends readers on the errands that the rota gives, within the memory for investigations, and
 * passes on what they bring back. */
#pragma once

#include "daemon/heaps/heaps.h"
#include "daemon/heaps/link.h"

#define MOST_NATIVES 4096

/* A process in the rota. */
struct member {
	struct place place; /* first, so that a place leads to its member */
	struct heaps *heaps;
	struct monitor_entry entry;
	struct link *link;
	uint64_t program, survey;
	uint64_t objects;	      /* in its last census */
	uint64_t resting_bytes;	      /* what its reader held after that, or may need */
	double opened_at, investment; /* the reader's CPU time, up to the end of its first census */
	bool reader_has_counted;
	bool cramped; /* others left its last census too little memory */
	bool doubted; /* a first look has been made since it became a suspect */
};

static inline struct member *member_at(const struct heaps *heaps, size_t index)
{
	return (struct member *)heaps->rota.places[index];
}

void member_close_reader(struct member *member);
void errands_run(struct heaps *heaps); /* starts those that are due; each answer starts more */
void errands_make_room(struct heaps *heaps); /* for a trace that has begun or grown */
