/* Replays loads against pacers, a millisecond at a time. */
#include "tracer/pacer/pacer.h"
#include "tracer/pacer/gauge.h"
#include "traces.h"

#include <math.h>

#define TICK 0.001
#define TICKS 600000
#define MINUTE 60000

struct replay {
	double worst_minute, coverage, longest_busy_burst;
	uint64_t starts;
};

/* `load` gives the share of a core that the probes would take at a time. */
static struct replay replay(double budget, double (*load)(double time))
{
	AUTO(free) double *spent = calloc(TICKS, sizeof(*spent));
	struct replay result = { 0 };
	struct pacer pacer;
	double busy = 0;

	pacer_init(&pacer, 0, budget, 0.018, 1);
	for (int tick = 1; tick < TICKS; tick++) {
		double now = tick * TICK, cost = pacer.on ? load(now) * TICK : 0;

		spent[tick] = spent[tick - 1] + cost;
		result.worst_minute = fmax(result.worst_minute,
					   (spent[tick] - spent[MAX(0, tick - MINUTE)]) / 60);
		result.coverage += pacer.on / (double)TICKS;
		busy = cost > 2 * budget * TICK ? busy + TICK : 0;
		result.longest_busy_burst = fmax(result.longest_busy_burst, busy);
		if (now < pacer_next_time(&pacer))
			continue;
		pacer_account(&pacer, now, spent[tick] - pacer.spent);
		if (pacer_must_stop(&pacer, now))
			pacer_stop(&pacer, now);
		else if (pacer_may_start(&pacer, now))
			pacer_start(&pacer, now);
	}
	result.starts = pacer.starts;
	return result;
}

static double quiet(double time)
{
	return fmod(time, 1) > 0.98 ? 0.3 : 0.002;
}
static double busy(double time)
{
	(void)time;
	return 0.5;
}
static double many_threads(double time)
{
	(void)time;
	return 16;
}
static double turning_busy(double time)
{
	return fmod(time, 100) < 50 ? 0.001 : 0.9;
}
static double periodic(double time)
{
	return 0.5 * (fmod(time, 0.2) < 0.19);
}

static double moderate(double time)
{
	(void)time;
	return 0.07;
}

Test(pacer, a_process_just_over_its_budget_is_watched_much_of_the_time_in_few_bursts)
{
	struct replay result = replay(0.05, moderate);

	cr_expect_gt(result.coverage, 0.5);
	cr_expect_leq(result.worst_minute, 0.05);
	cr_expect_lt(result.starts, 8 * TICKS * TICK);
}

Test(pacer, a_quiet_process_is_never_interrupted)
{
	cr_expect_eq(replay(0.05, quiet).starts, 1);
	cr_expect_eq(replay(0, many_threads).starts, 1);
}

Test(pacer, no_minute_goes_over_the_budget_and_little_is_wasted)
{
	double (*const loads[])(double) = { busy, turning_busy, periodic };
	const double budgets[] = { 0.01, 0.05 };

	for (size_t i = 0; i < COUNT(loads); i++) {
		for (size_t j = 0; j < COUNT(budgets); j++) {
			double worst = replay(budgets[j], loads[i]).worst_minute;

			cr_expect(worst <= budgets[j] && worst > 0.6 * budgets[j],
				  "load %zu took %g", i, worst);
		}
	}
	cr_expect_leq(replay(0.05, many_threads).worst_minute, 0.05);
}

Test(pacer, bursts_are_short_and_a_change_is_answered_within_100_ms)
{
	struct replay changing = replay(0.05, turning_busy);

	cr_expect_leq(replay(0.05, busy).longest_busy_burst, 0.025);
	cr_expect_leq(changing.longest_busy_burst, 0.1);
	cr_expect_gt(changing.coverage, 0.45); /* it settles again when the load has passed */
}

Test(pacer, the_parts_add_up_to_the_budget_and_the_quiet_get_what_they_need)
{
	struct pacer pacers[5], *all[5];
	const double demands[] = { 0.9, 0, 0.002, 0.5, 4 };
	double sum = 0;

	for (size_t i = 0; i < COUNT(pacers); i++) {
		pacer_init(all[i] = &pacers[i], 0, 0.05, 0.018, i);
		pacers[i].demand = demands[i];
	}
	pacer_divide(all, COUNT(all), 2, 0.05);
	for (size_t i = 0; i < COUNT(pacers); i++)
		sum += pacers[i].share;
	expect_near(sum, 0.05, 1e-9);
	cr_expect_leq(pacers[0].share + pacers[1].share, 0.05 / 3 + 1e-9);
	cr_expect_gt(pacers[1].share, 0);
	cr_expect_gt(pacers[2].share, 0.004);
	expect_near(pacers[3].share, pacers[4].share, 1e-9);
}

Test(pacer, light_bursts_are_longer_when_something_else_holds_them_back)
{
	struct pacer pacer;
	double short_of_tokens;

	pacer_init(&pacer, 0, 0.05, 0.018, 1);
	pacer.starts = 1;
	pacer.demand = 0.2;
	pacer.tokens /= 2;
	pacer_start(&pacer, 0);
	short_of_tokens = pacer.length;
	pacer_account(&pacer, 10, 0);
	pacer_start(&pacer, 10);
	cr_expect_gt(pacer.length, 2 * short_of_tokens);
	pacer.demand = 0.6;
	pacer_start(&pacer, 10);
	cr_expect_leq(pacer.length, 0.025);
}

/* Ten minutes of `polling`, with a job of 30 ms whenever there is no debt and a second has passed.
 */
static struct replay replay_allowance(double budget, double polling, struct upkeep *upkeep)
{
	struct replay result = { 0 };
	double used = 0, last_job = 0;

	upkeep_init(upkeep, 0, budget);
	for (int tick = 1; tick < TICKS; tick++) {
		bool job = upkeep->allowance.balance >= 0 && tick * TICK >= last_job + 1;
		double cost = polling * TICK + job * 0.03;

		last_job = job ? tick * TICK : last_job;
		result.starts += job;
		used += cost;
		upkeep_account(upkeep, tick * TICK, cost, false);
	}
	result.worst_minute = used / (TICKS * TICK);
	return result;
}

Test(allowance, work_waits_until_it_fits)
{
	struct upkeep upkeep;
	struct replay result = replay_allowance(0.01, 0.003, &upkeep);

	cr_expect_leq(result.worst_minute, 0.01);
	cr_expect_gt(result.starts, 90);
	cr_expect_eq(upkeep.overruns, 0);
}

Test(allowance, upkeep_past_the_budget_does_not_stop_all_work)
{
	struct upkeep upkeep;
	struct replay result = replay_allowance(0.05, 0.16, &upkeep);

	cr_expect_gt(result.starts, 90);
	cr_expect_leq(result.worst_minute, 0.16 + 0.05 / 2);
	cr_expect_gt(upkeep.overruns, 1);
}

/* A service on a machine of `cpus`, whose hits cost `factor` times what the model says. */
struct service {
	double cpus, cores; /* that it uses by itself */
	double noise;	    /* by which those vary from moment to moment */
	double probed;	    /* cores that it really pays while the probes are on */
	double factor;
};

struct bill {
	double first_minute, worst_later_minute, whole; /* shares of a core */
};

/* The pacer and the gauge together, as a trace drives them. Where no core is free, the probes take
 * the place of the service's own work. */
static struct bill replay_service(struct service service, double budget)
{
	AUTO(free) double *paid = calloc(TICKS, sizeof(*paid));
	struct usage usage = { .most_cores = service.cpus };
	struct gauge gauge = { 0 };
	struct bill bill = { 0 };
	struct pacer pacer;
	double modelled = 0;

	pacer_init(&pacer, 0.1, budget, 0.018, 1);
	for (int tick = 1; tick < TICKS; tick++) {
		double own = service.cores +
			     service.noise * ((double)hash_word(tick / 20) * 0x1p-63 - 1);
		double now = usage.time = tick * TICK, probed = pacer.on ? service.probed : 0;

		paid[tick] = paid[tick - 1] + probed * TICK;
		modelled += probed * TICK / service.factor;
		usage.cpu[CLOCK_ALL] += fmin(own + probed, service.cpus) * TICK;
		usage.cpu[CLOCK_KERNEL] += (0.1 * fmin(own, service.cpus - probed) + probed) * TICK;
		if (tick >= 2 * MINUTE)
			bill.worst_later_minute = fmax(bill.worst_later_minute,
						       (paid[tick] - paid[tick - MINUTE]) / 60);
		if (tick == 1)
			gauge_read(&gauge, &usage, STRETCH_REST);
		if (now < pacer_next_time(&pacer))
			continue;
		pacer_account(&pacer, now, gauge_cost(&gauge, TAKE_AND_SET(modelled, 0)));
		if (pacer.settled && gauge_wants_reading(&gauge, now))
			pacer_account(&pacer, now, gauge_read(&gauge, &usage, STRETCH_SETTLED));
		if (pacer_must_stop(&pacer, now)) {
			pacer_account(&pacer, now,
				      gauge_read(&gauge, &usage,
						 pacer.settled ? STRETCH_SETTLED : STRETCH_BURST));
			pacer_stop(&pacer, now);
		} else if (pacer_may_start(&pacer, now)) {
			gauge_read(&gauge, &usage, STRETCH_REST);
			pacer.demand =
				pacer.starts == 0 ? gauge_worst_demand(&gauge) : pacer.demand;
			pacer_start(&pacer, now);
		}
	}
	bill.first_minute = paid[MINUTE] / 60;
	bill.whole = paid[TICKS - 1] / (TICKS * TICK);
	return bill;
}

Test(gauge, a_service_pays_its_budget_however_much_its_threads_contend)
{
	static const struct service services[] = {
		{ 64, 64, 0, 60, 60 }, /* every core is full, so its CPU time shows nothing */
		{ 64, 20, 5, 44, 60 }, { 16, 8, 2, 7, 14 },
		{ 64, 2, 1, 50, 60 },  { 1, 0.1, 0.05, 0.8, 6 }, /* the model is simply wrong */
	};
	static const double budgets[] = { 0.01, 0.05 };

	for (size_t i = 0; i < COUNT(services) * COUNT(budgets); i++) {
		double budget = budgets[i % COUNT(budgets)];
		struct bill bill = replay_service(services[i / COUNT(budgets)], budget);

		cr_expect(bill.first_minute <= 1.25 * budget &&
				  bill.worst_later_minute <= 1.25 * budget &&
				  bill.whole <= budget && bill.whole > 0.5 * budget,
			  "service %zu paid %g, then at most %g, and %g in all, of %g",
			  i / COUNT(budgets), bill.first_minute, bill.worst_later_minute,
			  bill.whole, budget);
	}
}

Test(gauge, caution_wears_off_where_threads_do_not_contend)
{
	cr_expect_gt(replay_service((struct service){ 64, 32, 3, 4, 1 }, 0.05).whole, 0.03);
	cr_expect_gt(replay_service((struct service){ 64, 32, 3, 0.01, 1 }, 0.05).whole, 0.008);
}

Test(allowance, a_debt_is_waited_out_and_savings_stop_at_the_capacity)
{
	struct allowance allowance = allowance_full(0, 0.1, 1), unbounded = allowance_full(0, 0, 0);

	allowance_charge(&allowance, 100, 1.5);
	expect_near(allowance_wait(&allowance, 101), 4, 1e-9);
	cr_expect(!allowance_permits(&allowance, 104) && allowance_permits(&allowance, 106));
	allowance_charge(&unbounded, 1, 1000);
	cr_expect(allowance_permits(&unbounded, 1));
}
