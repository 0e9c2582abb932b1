#include "judge/monitor/managed.h"

#include "judge/monitor/heaps.h"
#include "judge/monitor/roster.h"
#include "judge/thresholds.h"

#include <string.h>

#define JUDGEMENTS_PER_SPAN 10
#define LEVEL_CENSUSES 6     /* kept of a heap that holds its level: a host may have hundreds */
#define STALE_SPANS 24	     /* a quiet heap is counted four times in this long */
#define STIRRING_SHARE 0.125 /* a runtime's own figure includes some garbage */

void managed_free(struct managed *managed)
{
	if (!managed)
		return;
	heap_record_clear(&managed->record);
	for (size_t pool = 0; pool < HEAP_POOL_COUNT; pool++)
		series_free(managed->pools[pool]);
	free(managed->name);
	free(managed->trouble);
	free(managed);
}

static void set_text(char **place, const char *text)
{
	if (!*place || !text || strcmp(*place, text) != 0)
		free(TAKE_AND_SET(*place, text ? strdup(text) : NULL));
}

static void note_signals(struct managed *managed, const struct heap_look *look)
{
	heap_record_note(&managed->record, look->signals);
	for (size_t pool = 0; pool < HEAP_POOL_COUNT; pool++) {
		uint64_t bytes = look->signals->pools[pool].live_bytes;

		if (bytes > 0 && (managed->pools[pool] || series_new(&managed->pools[pool]) == 0))
			series_add(managed->pools[pool], look->time, (double)bytes);
	}
}

static const struct census *last_census(const struct managed *managed)
{
	const struct heap_record *record = &managed->record;

	return record->census_count ? &record->censuses[record->census_count - 1] : NULL;
}

static bool is_level(const struct managed *managed)
{
	return managed->ruling.trend.verdict == VERDICT_STABLE ||
	       managed->ruling.trend.verdict == VERDICT_PLATEAU;
}

/* Whether its signals or its size have risen, whatever censuses last said. */
static bool stirs(const struct watched *process)
{
	const struct series *live = process->managed->pools[HEAP_POOL_OBJECTS];
	const struct census *last = last_census(process->managed);

	return track_rises(&process->size) ||
	       (live && last &&
		series_gain_since(live, last->time) > STIRRING_SHARE * live->last_bytes);
}

static void drop_census(struct managed *managed, size_t index)
{
	struct heap_record *record = &managed->record;

	census_clear(&record->censuses[index]);
	memmove(record->censuses + index, record->censuses + index + 1,
		(--record->census_count - index) * sizeof(*record->censuses));
	managed->ruling.first_census = 0;
	managed->judged_at = 0;
}

static void add_census(struct watched *process, struct census *census, double time)
{
	struct managed *managed = process->managed;

	/* A leak that outgrows leakd's memory has not lost the holder that was found before. */
	managed->is_outgrown = census->partial && managed->ruling.explained > 0 &&
			       managed->ruling.trend.growing && stirs(process);
	if (managed->is_outgrown)
		return;
	if (is_level(managed) && managed->record.census_count >= LEVEL_CENSUSES)
		drop_census(managed, 1);
	census->time = time; /* on the clock of the sizes, which setting the time does not move */
	if (heap_record_add(&managed->record, census) == 0)
		managed->judged_at = 0;
}

/* A look that cannot be kept is one that was never made. */
void monitor_hear_heap(struct monitor *monitor, uint64_t key, struct heap_look *look)
{
	struct watched *process = roster_find(monitor, key);
	struct managed *managed;

	if (process && !process->managed && look->name)
		process->managed = calloc(1, sizeof(*process->managed));
	if (!process || !(managed = process->managed))
		return;
	managed->record.is_managed = true;
	if (look->name) {
		set_text(&managed->name, look->name);
		set_text(&managed->record.runtime, look->runtime);
		managed->record.keeps_garbage = look->keeps_garbage;
		managed->record.is_unreadable = !look->runtime;
	}
	if (look->trouble || look->was_census || !managed->census_failed) {
		set_text(&managed->trouble, look->trouble);
		managed->census_failed = look->was_census && look->trouble;
	}
	if (look->signals)
		note_signals(managed, look);
	if (look->census)
		add_census(process, look->census, look->time);
}

void monitor_miss_heap(struct monitor *monitor, uint64_t key)
{
	struct watched *process = roster_find(monitor, key);

	if (process)
		process->heap_missed = true;
}

static struct evidence evidence_of(const struct monitor *monitor, const struct watched *process)
{
	struct evidence evidence = { &process->subject, monitor->min_span,
				     .sizes = process->basis->series, .limit = process->limit,
				     .heap = &process->managed->record };

	for (size_t pool = 0; pool < HEAP_POOL_COUNT; pool++)
		evidence.pools[pool] = process->managed->pools[pool];
	return evidence;
}

static bool holders_explain(const struct managed *managed)
{
	return managed_leads(managed) && managed->ruling.explained >= CONFIRMING_SHARE;
}

static void weigh(const struct evidence *evidence, struct watched *process)
{
	struct managed *managed = process->managed;
	struct monitor_entry *entry = &process->is.entry;
	struct ruling ruling = { process->basis->is.trend, entry->kind, entry->seconds_to_limit };
	bool is_native = entry->kind == KIND_THREAD_STACKS || entry->kind == KIND_COPY_ON_WRITE ||
			 entry->kind == KIND_PROCESSES;

	ruling.trend.verdict = entry->verdict;
	ruling.trend.growing = entry->growing || entry->verdict == VERDICT_LEAK;
	ruling.trend.bytes_per_second = entry->bytes_per_second;
	managed->bearing = heap_weigh(&managed->ruling, evidence,
				      is_native ? entry->bytes_per_second : 0, &ruling);
	managed->trend = ruling.trend;
	entry->verdict = ruling.trend.verdict;
	entry->growing = ruling.trend.growing && entry->verdict == VERDICT_UNDECIDED;
	entry->kind = ruling.kind;
	entry->bytes_per_second = ruling.trend.bytes_per_second;
	/* A collector that takes room for garbage is not heading for any limit. */
	entry->seconds_to_limit = managed->bearing == HEAP_INNOCENT && !is_growth(entry)
					  ? NAN
					  : ruling.seconds_to_limit;
	entry->suspect = managed_leads(managed) || (entry->suspect && is_growth(entry));
	/* Nothing shares the runtime's limit, so nothing else can be what drives towards it. */
	entry->near_limit |= managed_leads(managed) &&
			     managed->ruling.seconds_to_limit <
				     NEAR_SECONDS * (process->before.near_limit ? 2 : 1);
	entry->near_limit &= entry->verdict == VERDICT_LEAK;
}

/* Until the runtime's limit, sooner than a verdict can say so; or NAN. */
static double seconds_of_room(const struct managed *managed)
{
	const struct heap_level *level = &managed->record.signals.pools[HEAP_POOL_OBJECTS];
	const struct census *last = last_census(managed);
	const struct trend *trend = &managed->ruling.trend;
	double live = last ? (double)last->live_bytes - (double)last->outside_bytes
			   : (double)level->live_bytes;

	if (isfinite(managed->ruling.seconds_to_limit) || !trend->rises || !level->limit_bytes)
		return managed->ruling.seconds_to_limit;
	return ((double)level->limit_bytes - live) / fmax(trend->bytes_per_second, 1);
}

/* A heap's forecast starts at its last census, which may be many minutes old. */
static int rule(const struct monitor *monitor, const struct managed *managed,
		const struct evidence *evidence, struct heap_ruling *ruling)
{
	const struct census *last = last_census(managed);
	int result = heap_judge(evidence, ruling);

	if (last && !last->partial && ruling->limit_pool == HEAP_POOL_OBJECTS &&
	    isfinite(ruling->seconds_to_limit))
		ruling->seconds_to_limit =
			fmax(ruling->seconds_to_limit - (monitor->now - last->time), 1);
	return result;
}

/* As with a size: what has taken half its room will not be there to judge after min_span. A heap
 * slows as it fills, since collecting takes the program's time, so the ruling then stands for as
 * long as what is live stays up. */
static int judge_heap(const struct monitor *monitor, const struct watched *process)
{
	struct managed *managed = process->managed;
	struct evidence evidence = evidence_of(monitor, process);
	const struct census *last = last_census(managed);
	double span = last ? last->time - managed->record.censuses[0].time : 0;
	struct heap_ruling before = managed->ruling, hasty = { 0 };
	uint64_t hasty_bytes = TAKE_AND_SET(managed->hasty_bytes, 0);
	int result = rule(monitor, managed, &evidence, &managed->ruling);

	managed->judged_at = monitor->now;
	if (result < 0 || !last || span >= monitor->min_span)
		return result;
	evidence.min_span = span;
	if (seconds_of_room(managed) < span)
		result = rule(monitor, managed, &evidence, &hasty);
	if (hasty.trend.verdict == VERDICT_LEAK && hasty.seconds_to_limit < span) {
		managed->ruling = hasty;
		managed->hasty_bytes = last->live_bytes;
	} else if (hasty_bytes > 0 &&
		   (double)last->live_bytes >= (1 - STIRRING_SHARE) * (double)hasty_bytes) {
		managed->ruling = before;
		managed->hasty_bytes = hasty_bytes;
	}
	return result;
}

/* Once no more looks are made, old ones stand only for as long as the size bears them out. */
static void forget_stale(const struct monitor *monitor, const struct watched *process)
{
	struct managed *managed = process->managed;
	double oldest = monitor->now - STALE_SPANS * monitor->min_span;

	for (size_t pool = 0; pool < HEAP_POOL_COUNT; pool++)
		if (managed->pools[pool] && series_last_time(managed->pools[pool]) < oldest)
			series_free(TAKE(managed->pools[pool]));
	if (last_census(managed) && last_census(managed)->time < oldest && !stirs(process))
		while (managed->record.census_count > 0)
			drop_census(managed, managed->record.census_count - 1);
}

static int judge_managed(const struct monitor *monitor, struct watched *process)
{
	double judged_at;
	struct evidence evidence;

	forget_stale(monitor, process);
	judged_at = process->managed->judged_at;
	if ((judged_at == 0 ||
	     monitor->now - judged_at >= monitor->min_span / JUDGEMENTS_PER_SPAN) &&
	    judge_heap(monitor, process) < 0)
		return -ENOMEM;
	evidence = evidence_of(monitor, process);
	weigh(&evidence, process);
	return 0;
}

int managed_judge(struct monitor *monitor)
{
	FOR_EACH (process, monitor->processes) {
		enum verdict *verdict = &process->is.entry.verdict;

		if (process->managed && judge_managed(monitor, process) < 0)
			return -ENOMEM;
		process->heap_is_unread = TAKE_AND_SET(process->heap_missed, false);
		if (process->heap_is_unread &&
		    (*verdict == VERDICT_STABLE || *verdict == VERDICT_PLATEAU))
			*verdict = VERDICT_UNDECIDED;
	}
	return 0;
}

int managed_describe(const struct monitor *monitor, const struct watched *process,
		     struct finding *finding)
{
	const struct managed *managed = process->managed;
	struct evidence evidence = evidence_of(monitor, process);
	int result = heap_write(&managed->ruling, managed->bearing, &evidence, finding);

	if (finding->heap.time > 0)
		finding->heap.time += monitor->wall_offset;
	for (size_t i = 0; finding->heap.leads && i < finding->history_count; i++)
		finding->history[i].time += monitor->wall_offset;
	set_text(&finding->runtime, managed->name);
	if (result == 0 && managed->hasty_bytes > 0 && finding->heap.leads)
		result = REMARK(&finding->notes, "judged_in_haste");
	if (result == 0 && managed->is_outgrown)
		result = REMARK(&finding->blind_spots, "heap_outgrown",
				finding->time - finding->heap.time);
	else if (result == 0 && finding->heap.leads && finding->heap.time > 0 &&
		 finding->time - finding->heap.time > monitor->min_span / 4)
		result = REMARK(&finding->notes, "census_is_old",
				finding->time - finding->heap.time);
	if (result == 0 && managed->trouble && !process->is.entry.ended)
		result = REMARK(&finding->blind_spots,
				managed->census_failed ? "no_census" : "heap_look_failed",
				managed->trouble);
	return result;
}

/* The holder of buffers may be only their pool, and then a stack tells who failed to release them.
 */
static bool grows_outside(const struct managed *managed)
{
	const struct census *last = last_census(managed), *first = managed->record.censuses;

	return last && (double)last->outside_bytes - (double)first->outside_bytes >
			       MOST_SHARE * ((double)last->live_bytes - (double)first->live_bytes);
}

struct heap_brief monitor_heap_brief(const struct monitor *monitor, uint64_t key)
{
	const struct watched *process = roster_find(monitor, key);
	const struct managed *managed = process ? process->managed : NULL;
	struct heap_brief brief = { key, .seconds_to_limit = NAN };

	if (!process)
		return brief;
	brief.program = process->is.version ?: key;
	brief.age = fmax(monitor->now + monitor->wall_offset - process->subject.started_at,
			 monitor->now - process->is.first_seen);
	brief.rises = process->is.rising;
	if (!managed)
		return brief;
	brief.is_level = is_level(managed);
	brief.rises = managed->ruling.trend.rises ||
		      (brief.rises && !brief.is_level && !isfinite(managed->ruling.most_rate));
	brief.censuses = managed->record.census_count;
	if (brief.censuses > 0) {
		brief.first_counted_at = managed->record.censuses[0].time;
		brief.counted_at = last_census(managed)->time;
	}
	brief.stirs = stirs(process);
	brief.explains = holders_explain(managed) && !grows_outside(managed);
	brief.names_holder = holders_explain(managed) && process->is.entry.verdict == VERDICT_LEAK;
	brief.seconds_to_limit = seconds_of_room(managed);
	return brief;
}
