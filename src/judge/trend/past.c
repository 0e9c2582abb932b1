#include "judge/trend/past.h"

#include "judge/thresholds.h"
#include "judge/trend/drift.h"

/* The buckets from the latest restart or collapse up to `last`. */
static struct life run_ending_with(const struct series *series, const struct bucket *last,
				   const struct trend_rules *rules)
{
	const struct bucket *first = last;

	while (first > series->buckets && !first->restarted &&
	       !(first->collapsed && rules->hides_restarts))
		first--;
	return (struct life){ first, last, first->start, bucket_end(last) };
}

/* A collapse is taken for a restart if it undoes a run that was mostly a climb. The end of a job
 * follows a run that was mostly idle, and the end of a spike undoes only the spike. */
struct life life_ending_with(const struct series *series, const struct bucket *last,
			     const struct trend_rules *rules)
{
	struct life life = run_ending_with(series, last, rules);

	while (life.first > series->buckets && !life.first->restarted) {
		struct life run = run_ending_with(series, life.first - 1, rules);
		struct climb climb;

		if (life.first->low < (run.first->mean + run.last->low) / 2 &&
		    run.end - run.start >= rules->min_span &&
		    (climb_find_rough(&run, rules, &climb) ||
		     (climb_find(&run, rules, &climb) && climb.start < (run.start + run.end) / 2)))
			break;
		life.first = run.first;
		life.start = run.start;
	}
	return life;
}

/* Where even the restarts are a guess, a rough climb is too little to go on. */
static struct run sum_up(const struct life *life, const struct trend_rules *rules)
{
	struct run run = { life->end - life->start, life->last->mean };
	struct climb climb = { 0 };
	bool steady = climb_find(life, rules, &climb);
	double gain = climb.bytes_per_second * (life->end - climb.start);

	if (steady && climb_is_large(life, rules, &climb))
		run.outcome = OUTCOME_LEAKED;
	else if ((steady && run.bytes > PERSISTENT_FACTOR * (run.bytes - gain)) ||
		 (!rules->hides_restarts && climb_find_rough(life, rules, &climb) &&
		  climb_is_large(life, rules, &climb)))
		run.outcome = OUTCOME_CLIMBED;
	run.bytes_per_second = climb.bytes_per_second;
	return run;
}

struct run series_sum_up(const struct series *series, const struct trend_rules *rules,
			 const struct trend *trend)
{
	struct life life = life_ending_with(series, &series->buckets[series->count - 1], rules);

	if (trend->verdict == VERDICT_STABLE || trend->verdict == VERDICT_PLATEAU)
		return (struct run){ life.end - life.start, life.last->high,
				     .outcome = OUTCOME_LEVELLED };
	return sum_up(&life, rules);
}

/* A job grows until it is done, and exits, so a short life counts only if it was killed. After one
 * life that grew to its end, the next must keep its pace. After more, it must clearly fall behind
 * to be cleared, unless it runs a new version. */
static void follow_growers(const struct past *past, const struct life *life,
			   const struct trend_rules *rules, struct trend *trend)
{
	const struct run *last = past->runs, *run = last;
	double age = life->end - life->start;
	struct line pace = line_of_means(life, life->start + age / 3, 32);
	bool follows = pace.slope - 2 * pace.slope_error > last->bytes_per_second / 2, leaks;

	while (run < last + past->count && run->outcome >= OUTCOME_CLIMBED &&
	       (run->killed || run->seconds >= rules->min_span))
		run++;
	if (run - last >= HABIT_LIVES && last->version == rules->version)
		follows = age < MIN(last->seconds / 8, LASTING_SPANS * rules->min_span) ||
			  pace.slope + 2 * pace.slope_error > last->bytes_per_second / 3;
	if (run == last || !follows)
		return;
	leaks = run - last >= HABIT_LIVES ||
		(last->outcome == OUTCOME_LEAKED && age >= MAX(rules->min_span, last->seconds / 4));
	*trend = trend_of_growth(leaks || trend->verdict == VERDICT_LEAK, life->start,
				 trend->steady ? trend->bytes_per_second : last->bytes_per_second);
	trend->precedent = PRECEDENT_GREW;
	trend->precedents = (uint32_t)(run - last);
}

/* Growth is a warm-up while it stays within the size at which earlier lives levelled off. */
static void follow_settlers(const struct past *past, const struct life *life,
			    const struct trend_rules *rules, struct trend *trend)
{
	const struct run *end = past->runs + past->count;
	uint32_t settled = 0;
	double level = 0;

	for (const struct run *run = past->runs; run < end && run->outcome < OUTCOME_CLIMBED;
	     run++) {
		settled += run->outcome == OUTCOME_LEVELLED;
		level = MAX(level, run->outcome == OUTCOME_LEVELLED ? run->bytes : 0);
	}
	if (settled == 0 || (trend->verdict != VERDICT_UNDECIDED && !trend->growing))
		return;
	trend->precedents = settled;
	if (life->last->mean > WARM_UP_MARGIN * level) {
		trend->precedent = trend->growing ? PRECEDENT_OUTGROWN : PRECEDENT_NONE;
	} else if (settled >= HABIT_LIVES &&
		   !(rules->room > 0 && rules->room < level - life->last->mean)) {
		trend->precedent = PRECEDENT_WARMED;
		trend->verdict = VERDICT_UNDECIDED;
		trend->growing = trend->steady = false;
	}
}

void past_weigh(const struct series *series, const struct life *life,
		const struct trend_rules *rules, struct trend *trend)
{
	struct past past = rules->past ? *rules->past : (struct past){ 0 };
	struct life earlier = *life;

	for (int i = 0; !rules->past && i < MOST_RUNS / 2 && earlier.first > series->buckets; i++) {
		earlier = life_ending_with(series, earlier.first - 1, rules);
		if (earlier.end - earlier.start >= rules->min_span)
			past.runs[past.count++] = sum_up(&earlier, rules);
	}
	if (past.count == 0)
		return;
	follow_growers(&past, life, rules, trend);
	follow_settlers(&past, life, rules, trend);
}
