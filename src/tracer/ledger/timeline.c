/* A ledger's time: its epochs, and when it was open. */
#include "tracer/ledger/records.h"

#include <math.h>

#define MOST_DRAG 3.0 /* more is likelier to be chance, from a few faults */

float site_floor(const struct site_record *site, int epoch)
{
	return epoch <= site->epoch ? site->floors[epoch] : (float)site->bytes;
}

static void widen_site(struct site_record *site)
{
	for (int epoch = 0; epoch < EPOCHS / 2; epoch++) {
		site->floors[epoch] =
			fminf(site_floor(site, 2 * epoch), site_floor(site, 2 * epoch + 1));
		site->peaks[epoch] = fmaxf(site->peaks[2 * epoch], site->peaks[2 * epoch + 1]);
	}
	for (int epoch = EPOCHS / 2; epoch < EPOCHS; epoch++)
		site->peaks[epoch] = 0;
	site->epoch /= 2;
}

static void add_pairs(double *sums)
{
	for (int epoch = 0; epoch < EPOCHS; epoch++)
		sums[epoch] = epoch < EPOCHS / 2 ? sums[2 * epoch] + sums[2 * epoch + 1] : 0;
}

static void widen(struct ledger *ledger)
{
	struct site_record *site;

	for (size_t cursor = 0; (site = table_next(&ledger->sites, &cursor, NULL));)
		widen_site(site);
	add_pairs(ledger->exposure);
	add_pairs(ledger->old_frees);
	add_pairs(ledger->net_bytes);
	add_pairs(ledger->told_bytes);
	add_pairs(ledger->net_blocks);
	add_pairs(ledger->done);
	add_pairs(ledger->at_burst_pace);
	ledger->width *= 2;
}

void ledger_advance(struct ledger *ledger, double time)
{
	time -= ledger->origin;
	while (time >= EPOCHS * ledger->width)
		widen(ledger);
	while (ledger->is_open && ledger->now < time) {
		int epoch = ledger_epoch(ledger, ledger->now);
		bool weighted = ledger->now < ledger->weighted_until;
		double until = fmin(time, (epoch + 1) * ledger->width);

		if (weighted)
			until = fmin(until, ledger->weighted_until);
		ledger->exposure[epoch] += (until - ledger->now) * (weighted ? ledger->weight : 1);
		ledger->open_time += until - ledger->now;
		ledger->now = until;
	}
	ledger->now = fmax(ledger->now, time);
}

/* Weighting a burst by the gap before it keeps estimates fair, although quiet spells get longer
 * bursts and shorter gaps than busy ones. */
void ledger_open(struct ledger *ledger, double time, double length)
{
	ledger_advance(ledger, time);
	if (ledger->burst == 0)
		ledger->first_open = ledger->closed_at = ledger->now;
	ledger->is_open = true;
	ledger->burst++;
	ledger->unbroken_since = ledger->now;
	ledger->weighted_until = ledger->now + length;
	ledger->weight = 1 + (ledger->now - ledger->closed_at) / length;
}

void ledger_close(struct ledger *ledger, double time)
{
	ledger_advance(ledger, time);
	if (ledger->is_open)
		ledger->closed_at = ledger->now;
	ledger->is_open = false;
}

void ledger_note_loss(struct ledger *ledger, double time)
{
	ledger_advance(ledger, time);
	if (ledger->burst == 0)
		return;
	ledger->burst++;
	ledger->unbroken_since = ledger->now;
}

void ledger_note_pace(struct ledger *ledger, double time, double done, double at_burst_pace)
{
	int epoch;

	ledger_advance(ledger, time);
	epoch = ledger_epoch(ledger, time - ledger->origin);
	ledger->done[epoch] += done;
	ledger->at_burst_pace[epoch] += at_burst_pace;
}

/* NAN if it was not measured. */
static double slowdown_in(const struct ledger *ledger, int first, int end)
{
	double done = 0, at_burst_pace = 0;

	for (int epoch = first; epoch < end; epoch++) {
		done += ledger->done[epoch];
		at_burst_pace += ledger->at_burst_pace[epoch];
	}
	return at_burst_pace > 0 ? done / at_burst_pace : NAN;
}

double ledger_drag(const struct ledger *ledger, int first, int end)
{
	double drag = slowdown_in(ledger, first, end) / slowdown_in(ledger, 0, EPOCHS);

	return isnan(drag) ? 1 : fmin(fmax(drag, 1 / MOST_DRAG), MOST_DRAG);
}

struct coverage ledger_coverage(const struct ledger *ledger)
{
	double span = ledger->burst > 0 ? ledger->now - ledger->first_open : 0;
	bool open_until_now = ledger->is_open || ledger->closed_at == ledger->now;

	return (struct coverage){
		.span = span,
		.share = span > 0 ? fmin(1, ledger->open_time / span) : 0,
		.exact = open_until_now && ledger->now - ledger->unbroken_since >= 0.75 * span,
		.unbroken = ledger->burst == 1 && ledger->overflows == 0,
		.sample_bytes = ledger->sample_bytes,
	};
}
