#include "tracer/openings.h"

#include "proc/descriptors.h"

#define OWN_SHARE 0.2	  /* of the budget, for counting: before Linux 6.2 that is a listing */
#define LEAST_LOOK_GAP 3. /* seconds; a descriptor that outlives it has stayed */
#define CLIMB_SECONDS 3
#define NEAR_LIMIT_SHARE 0.75

enum {
	MOST_RECORDS = 3000, /* each is read again for a report */
	MOST_IDENTIFIED = 500,
	MOST_SITES = 8,
	NOTABLE_RISE = 8,
	NOTABLE_COUNT = 200, /* it may be at its limit already */
};

struct opening {
	double time;
	uint32_t stack, identity;
	enum descriptor_type type;
};

void openings_init(struct openings *openings, pid_t pid, bool known_to_rise)
{
	*openings = (struct openings){ pid, .least = INT32_MAX, .rising = known_to_rise,
				       .climbs_until = known_to_rise ? INFINITY : 0 };
	table_init(&openings->by_number, sizeof(struct opening), SIZE_MAX);
}

void openings_clear(struct openings *openings)
{
	table_clear(&openings->by_number);
}

static double time_watched(const struct openings *openings, double now)
{
	return openings->watched + (openings->on_since > 0 ? now - openings->on_since : 0);
}

void openings_remove(struct openings *openings, int number)
{
	if (!openings->near_limit) /* if it lives on, each is checked for a report */
		table_remove(&openings->by_number, number + 1ULL);
}

/* A full table thins out the numbers that it follows, so that it still spans the whole trace. */
static bool is_followed(const struct openings *openings, uint64_t key)
{
	return hash_word(key) % (1ULL << openings->thinnings) == 0;
}

void openings_add(struct openings *openings, int number, uint32_t stack, double time)
{
	struct opening *opening = is_followed(openings, number + 1ULL)
					  ? table_insert(&openings->by_number, number + 1ULL)
					  : NULL;

	if (opening)
		*opening = (struct opening){ time, stack };
}

enum sweep { IDENTIFY_NEW, CHECK_ALL, DROP_NEW };

static void sweep(struct openings *openings, enum sweep what)
{
	bool reads = what != DROP_NEW && openings->by_number.count > 0;
	AUTO(close) int folder = reads ? descriptors_open(openings->pid) : -1;
	AUTO(free) uint64_t *gone = NULL;
	size_t gone_count = 0, reads_left = what == CHECK_ALL ? SIZE_MAX : MOST_IDENTIFIED;
	struct opening *opening;
	uint64_t key;

	if (reads && folder < 0)
		return;
	for (size_t cursor = 0; (opening = table_next(&openings->by_number, &cursor, &key));) {
		bool stays = is_followed(openings, key) && (opening->identity || reads);

		if (stays && (what == CHECK_ALL || !opening->identity) && reads_left > 0) {
			uint32_t found = descriptor_identify(folder, (int)key - 1, &opening->type);

			reads_left--;
			stays = found && (!opening->identity || found == opening->identity);
			opening->identity = found;
		}
		if (!stays)
			ARRAY_PUSH(gone, gone_count, key);
	}
	while (gone_count > 0)
		table_remove(&openings->by_number, gone[--gone_count]);
}

void openings_begin(struct openings *openings, double time)
{
	openings->on_since = time;
	openings->began = openings->began ?: time;
}

void openings_identify(struct openings *openings)
{
	sweep(openings, IDENTIFY_NEW);
}

void openings_note_loss(struct openings *openings)
{
	sweep(openings, DROP_NEW);
}

void openings_end(struct openings *openings, double time)
{
	openings->watched = time_watched(openings, time);
	openings->on_since = 0;
	sweep(openings, DROP_NEW);
}

void openings_tend(struct openings *openings, const struct session *session,
		   struct trace_evidence *noted)
{
	double now = session_clock(), time = now + session->to_wall, cpu;
	double share = OWN_SHARE * (session->options->budget ?: 1);
	bool was_near;
	int count;

	if (now < openings->count_at)
		return;
	cpu = session_cpu_seconds();
	count = descriptors_count(openings->pid);
	if (count < 0)
		return;
	was_near = TAKE_AND_SET(openings->near_limit,
				noted->last_look.limit > 0 &&
					count >= NEAR_LIMIT_SHARE * noted->last_look.limit);
	if (was_near &&
	    !openings->near_limit) /* a fall counts only if it lives to be counted again */
		return;
	trace_evidence_sample(noted, MEASURE_DESCRIPTORS, 0, (struct sample){ time, count });
	openings->count_at = now + (session_cpu_seconds() - cpu) / share;
	openings->first_counted = openings->first_counted ?: now;
	openings->least = MIN(openings->least, count);
	openings->rising |= count >= openings->least + NOTABLE_RISE;
	if (openings->rising && count > openings->most)
		openings->climbs_until = fmax(openings->climbs_until, now + CLIMB_SECONDS);
	openings->most = MAX(openings->most, count);
	openings->thinnings += openings->by_number.count > MOST_RECORDS;
	openings_identify(openings);
	if (now < openings->look_at || !(openings->rising || count >= NOTABLE_COUNT))
		return;
	if (descriptors_look(openings->pid, time, &noted->last_look, &openings->marks) == 0 &&
	    !(noted->first_look.time > 0))
		noted->first_look = noted->last_look;
	openings->look_at = now + fmax(fmax(LEAST_LOOK_GAP, (now - openings->first_counted) / 3),
				       (session_cpu_seconds() - cpu) / share);
}

static int by_count(const void *left, const void *right)
{
	return keys_compare(&((const struct opener *)left)->count,
			    &((const struct opener *)right)->count, 1);
}

static int add_openers(const struct openings *openings, struct trace_evidence *trace)
{
	double now = session_clock(), span = now - openings->began;
	double weight = span / time_watched(openings, now) * (double)(1ULL << openings->thinnings);
	const struct opening *opening;
	CLEARED(table) struct table places;

	table_init(&places, sizeof(size_t), SIZE_MAX);
	for (size_t cursor = 0; (opening = table_next(&openings->by_number, &cursor, NULL));) {
		int eighth = (int)fmax(8 * (opening->time - openings->began) / span, 0);
		size_t *place =
			table_insert(&places, (uint64_t)opening->type << 32 | opening->stack);
		struct opener *opener;

		if (!place || (!*place && !ARRAY_APPEND(trace->openers, trace->opener_count)))
			return -ENOMEM;
		*place = *place ?: trace->opener_count;
		opener = &trace->openers[*place - 1];
		opener->stack = opening->stack;
		opener->type = opening->type;
		opener->estimated = weight > 1.01;
		opener->count += weight;
		opener->oldest = fmax(opener->oldest, now - opening->time);
		if (eighth < OPENER_MOMENTS) {
			opener->moments |= 1U << eighth;
			opener->seen++;
			opener->rate += weight / (span * OPENER_MOMENTS / 8);
		}
	}
	return 0;
}

int openings_gather(struct openings *openings, const struct site_source *from, bool alive,
		    struct trace_evidence *trace)
{
	const struct session *session = from->session;
	int result;

	sweep(openings, alive ? CHECK_ALL : DROP_NEW);
	result = openings->began > 0 ? add_openers(openings, trace) : 0;
	if (trace->opener_count > 0)
		qsort(trace->openers, trace->opener_count, sizeof(struct opener), by_count);
	trace->opener_count = MIN(trace->opener_count, MOST_SITES);
	for (size_t i = 0; result == 0 && i < trace->opener_count; i++) {
		struct opener *opener = &trace->openers[i];
		location_t frames[LONGEST_STACK];
		size_t count = stacks_frames(session->stacks, opener->stack, frames, COUNT(frames));

		opener->site.truncated = !stacks_is_complete(session->stacks, opener->stack);
		result = modules_describe(session->modules, frames, count, &opener->site);
		from->pause(from->context);
	}
	return result;
}
