/* What the monitor remembers of a process's managed heap, and its part in a round. */
#pragma once

#include "judge/heap/heap.h"
#include "model/heap_record.h"

struct monitor;
struct watched;

struct managed {
	struct heap_record record;
	struct series *pools[HEAP_POOL_COUNT]; /* live bytes, by the runtime's own figures */
	char *name;			       /* "Java 21" */
	char *trouble;			       /* why the last look fell short; or NULL */
	bool census_failed;		       /* the trouble is the last census's */
	bool is_outgrown;     /* that one was partial, and the whole ones before it stand */
	uint64_t hasty_bytes; /* what was live when it was called a leak before min_span; or 0 */
	struct heap_ruling ruling;
	double judged_at; /* 0 if there is a census that the ruling lacks */
	enum heap_bearing bearing;
	struct trend trend; /* of the process, with its heap weighed */
};

void managed_free(struct managed *managed);
DEFINE_CLEANUP(struct managed *, managed_free)
/* Weighs each heap against its process's size, which has been judged and forecast. */
int managed_judge(struct monitor *monitor);
/* Adds the heap to a finding whose ruling is written. */
int managed_describe(const struct monitor *monitor, const struct watched *process,
		     struct finding *finding);
/* Its evidence as a new buffer, and back. Loading gives -EINVAL for bytes that it cannot use. */
int managed_save(const struct managed *managed, void **bytes, size_t *size);
int managed_load(const void *bytes, size_t size, struct managed **managed);

static inline bool managed_leads(const struct managed *managed)
{
	return managed && managed->bearing == HEAP_LEADS;
}
