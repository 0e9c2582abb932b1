/* The daemon's hold on a child that reads one heap, as child.h describes it. The child stays
 * between orders, so that what it has learned of the program serves again. It is killed if it takes
 * too long or too much memory. */
#pragma once

#include "daemon/heaps/rota.h"
#include "judge/monitor/heaps.h"

#include <event2/event.h>

struct link;

/* Each order gets one answer, from the loop. It may take the look's census, and free the link;
 * after a failure it must. */
typedef void link_answer(struct heap_look *look, struct errand_result *result, void *context);

int link_open(struct event_base *loop, const struct monitor_entry *entry, uint64_t memory,
	      link_answer *on_answer, void *context, struct link **link);
void link_free(struct link *link); /* kills the child */
DEFINE_CLEANUP(struct link *, link_free)
/* `memory` is the most that the child may hold meanwhile. */
void link_order(struct link *link, enum errand errand, uint64_t memory);
enum errand link_errand(const struct link *link);     /* that it has yet to answer */
uint64_t link_memory(const struct link *link);	      /* what the child held when last measured */
pid_t link_pid(const struct link *link);	      /* 0 once the child has been reaped */
double link_charged_seconds(const struct link *link); /* the costs of all its answers */
void link_reaped(struct link *link, int status, double cpu_seconds);
