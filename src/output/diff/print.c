/* A comparison as text and as JSON. */
#include "output/diff/parts.h"
#include "output/heap/phrases.h"
#include "output/json.h"
#include "output/phrase.h"

#include <math.h>

#define MOST_SITES 10 /* in text */

static const struct {
	const char *name, *heading, *counted;
} results[] = {
	[RESULT_NEW_LEAK] = { "new_leak", "NEW LEAK", "newly leaking" },
	[RESULT_FASTER] = { "faster", "WORSE", "leaking faster" },
	[RESULT_STILL_LEAKING] = { "still_leaking", "NOT FIXED", "still leaking" },
	[RESULT_SLOWER] = { "slower", "NOT FIXED", "leaking more slowly" },
	[RESULT_UNDECIDED] = { "undecided", "CANNOT TELL", "undecided" },
	[RESULT_GROWING] = { "growing", "GROWING", "growing" },
	[RESULT_UNJUDGED] = { "no_verdict", "NO VERDICT", "with no verdict yet" },
	[RESULT_FIXED] = { "fixed", "FIXED", "fixed" },
	[RESULT_NO_LEAK] = { "no_leak", "NO LEAK FOUND", "with no leak found in either" },
};

static const char *const side_names[] = { "before", "after" };
static const char *const fate_names[] = { "new", "remains", "unknown", "gone" };

static const struct subject *subject_of(const struct party *party)
{
	return &party->members[0]->subject;
}

static const struct party *latest_party(const struct comparison *comparison)
{
	return comparison->sides[comparison->sides[AFTER] ? AFTER : BEFORE];
}

static const struct site *blamed_site(const struct site_change *change)
{
	const struct site *site = change->sites[change->fate <= FATE_REMAINS ? AFTER : BEFORE];
	const struct frame *frame = site_best_frame(site);

	/* A stripped copy of the same build has no names to show. */
	return frame && frame->function ? site : change->sites[BEFORE] ?: site;
}

static const struct holder *blamed_holder(const struct holder_change *change)
{
	return change->holders[change->is_blamed[AFTER] ? AFTER : BEFORE];
}

/* Holders tell, if there are any: a site may fill another one now. */
static bool has_other_cause(const struct comparison *comparison)
{
	unsigned fates = 0;

	for (size_t i = 0; i < comparison->holder_count; i++)
		fates |= 1U << comparison->holders[i].fate;
	for (size_t i = 0; !comparison->holder_count && i < comparison->site_count; i++)
		fates |= 1U << comparison->sites[i].fate;
	return fates == (1U << FATE_NEW | 1U << FATE_GONE);
}

static struct phrase explain(const struct comparison *comparison)
{
	const struct party *before = comparison->sides[BEFORE], *after = comparison->sides[AFTER];
	double ratio = before && after ? after->bytes_per_second / before->bytes_per_second : NAN;
	struct phrase phrase = { "" };

	if (comparison->result == RESULT_UNDECIDED)
		phrase_add(&phrase, "%s", comparison->doubt);
	else if (comparison->result == RESULT_FIXED)
		phrase_add(&phrase, "the leak is gone, provided that it had the same work to do");
	else if (comparison->result == RESULT_SLOWER)
		phrase_add(&phrase, "it still leaks, at %s of the rate", phrase_share(ratio).text);
	else if (comparison->result == RESULT_FASTER && isfinite(ratio))
		phrase_add(&phrase, "it leaks %.1f times as fast", ratio);
	else if (comparison->result == RESULT_STILL_LEAKING)
		phrase_add(&phrase, "it still leaks%s",
			   isnan(ratio) ? "" : ", at about the same rate");
	else if (comparison->result == RESULT_NEW_LEAK &&
		 (!before || before->members[0]->verdict == VERDICT_UNDECIDED))
		phrase_add(&phrase, "it leaks; the earlier report cannot say whether it did then");
	else if (comparison->result == RESULT_NEW_LEAK)
		phrase_add(&phrase, "it leaks, and did not before");
	if (has_other_cause(comparison))
		phrase_add(&phrase, ", but from another cause");
	return phrase;
}

static void print_members(FILE *out, const struct party *party)
{
	size_t growing = 0, killed = 0;

	for (size_t i = 0; i < party->member_count; i++) {
		growing += party->members[i]->growing;
		killed += party->members[i]->subject.ended == ENDING_OOM_KILL;
	}
	fprintf(out, ", %s of %s leaking", format_count(party->leaking).text,
		format_count(party->member_count).text);
	if (growing)
		fprintf(out, ", %s growing", format_count(growing).text);
	if (killed)
		fprintf(out, ", %s killed for lack of memory", format_count(killed).text);
}

static void print_party(FILE *out, int side, const struct party *party, bool of_fleets)
{
	const struct finding *worst = party ? party->members[0] : NULL;

	fprintf(out, "      %-7s ", side_names[side]);
	if (!worst) {
		fputs("not listed\n", out);
		return;
	}
	fprintf(out, "%-11s %12s", phrase_verdict(worst),
		worst->kind == KIND_DESCRIPTORS
			? phrase_hourly(party->descriptors_per_second, " fd").text
			: phrase_growth(party->bytes_per_second).text);
	if (worst->span_seconds > 0)
		fprintf(out, " over %s", format_duration(worst->span_seconds).text);
	if (party->bytes > 0)
		fprintf(out, ", size %s", format_bytes(party->bytes).text);
	if (of_fleets && party->member_count > 1) {
		print_members(out, party);
		fputc('\n', out);
		return;
	}
	fprintf(out, ", %s", phrase_subject(&worst->subject).text);
	if (party->member_count > 1)
		fprintf(out, " and %zu more", party->member_count - 1);
	if (worst->subject.ended)
		fprintf(out, ", %s", phrase_time_left(worst).text);
	if (phrase_age(worst).text[0])
		fprintf(out, ", as of %s", phrase_age(worst).text);
	fputc('\n', out);
}

static struct label site_rate(const struct site_change *change, int side)
{
	if (!change->sites[side])
		return (struct label){ "-" };
	return format_label(
		"%s%s", change->sites[side]->estimated ? "~" : "",
		change->sites[side]->descriptor_type
			? phrase_hourly(change->tallies[side].count_per_second, " fd").text
			: phrase_growth(change->tallies[side].bytes_per_second).text);
}

static void print_site(FILE *out, const struct site_change *change)
{
	fprintf(out, "      %-7s %12s %12s  %s\n", fate_names[change->fate],
		site_rate(change, BEFORE).text, site_rate(change, AFTER).text,
		phrase_site_name(blamed_site(change)).text);
}

static void print_holder(FILE *out, const struct holder_change *change)
{
	const struct holder *holder = blamed_holder(change);
	struct phrase name = phrase_fit(holder->name ?: holder->path ?: "(unnamed)", 160);

	fprintf(out, "      %-7s", fate_names[change->fate]);
	for (int side = BEFORE; side <= AFTER; side++)
		fprintf(out, " %12s",
			change->holders[side]
				? phrase_growth(change->tallies[side].bytes_per_second).text
				: "-");
	fprintf(out, "  %s, %s\n", name.text, phrase_holder_kind(holder).text);
}

static void print_heading(FILE *out, const char *what, size_t count)
{
	if (count)
		fprintf(out, "\n      %-7s %12s %12s\n", what, "before", "after");
}

static void print_left_out(FILE *out, size_t count)
{
	if (count > MOST_SITES)
		fprintf(out, "      and %zu more, which --format json lists\n", count - MOST_SITES);
}

static void print_comparison(FILE *out, const struct comparison *comparison, bool of_fleets)
{
	const struct party *after = comparison->sides[AFTER];
	struct phrase explanation = explain(comparison);

	fprintf(out, "%s  %s%s%s\n", results[comparison->result].heading,
		phrase_name(subject_of(latest_party(comparison))), explanation.text[0] ? ": " : "",
		explanation.text);
	for (int side = BEFORE; side <= AFTER; side++)
		print_party(out, side, comparison->sides[side], of_fleets);
	print_heading(out, "holder", comparison->holder_count);
	for (size_t i = 0; i < MIN(comparison->holder_count, MOST_SITES); i++)
		print_holder(out, &comparison->holders[i]);
	print_left_out(out, comparison->holder_count);
	print_heading(out, "site", comparison->site_count);
	for (size_t i = 0; i < MIN(comparison->site_count, MOST_SITES); i++)
		print_site(out, &comparison->sites[i]);
	print_left_out(out, comparison->site_count);
	for (size_t i = 0; after && i < after->members[0]->blind_spots.count; i++)
		fprintf(out, "%s      Blind spot: %s\n", i ? "" : "\n",
			phrase_remarks(&after->members[0]->blind_spots.items[i], 1).text);
	fputc('\n', out);
}

static void print_text(const struct diff *diff, FILE *out)
{
	size_t counts[COUNT(results)] = { 0 };
	struct phrase summary = { "" };

	for (size_t i = 0; i < diff->comparison_count; i++) {
		counts[diff->comparisons[i].result]++;
		if (diff->comparisons[i].result <= RESULT_FIXED || diff->comparison_count == 1)
			print_comparison(out, &diff->comparisons[i], diff->of_fleets);
	}
	for (int side = BEFORE; side <= AFTER; side++) {
		const struct report *report = &diff->reports[side];
		struct phrase losses = phrase_losses(report);

		fprintf(out, "%-7s %s%s%s%s%s\n",
			side == BEFORE ? "Before:" : "After:", diff->names[side],
			report->time > 0 ? ", " : "",
			report->time > 0 ? phrase_time(report->time).text : "",
			losses.text[0] ? "; " : "", losses.text);
	}
	if (diff->of_fleets)
		fputs("Rates and sizes are the mean for one process, of those that leak if any "
		      "does.\n",
		      out);
	for (size_t i = 0; i < COUNT(results); i++)
		if (counts[i])
			phrase_add(&summary, "%s%zu %s", summary.text[0] ? ", " : "", counts[i],
				   results[i].counted);
	fprintf(out, "%s.\n", summary.text[0] ? summary.text : "There is no subject to compare");
}

/* For json_pack's "o*", which leaves out a NULL. */
static json_t *if_known(double number)
{
	return isfinite(number) ? number_to_json(number) : NULL;
}

static json_t *party_to_json(const struct party *party)
{
	if (!party)
		return NULL;
	return json_pack("{so sI sI ss sb so ss so so* so*}", "subject",
			 subject_to_json(subject_of(party)), "subjects",
			 (json_int_t)party->member_count, "leaking", (json_int_t)party->leaking,
			 "verdict", verdict_name(party->members[0]->verdict), "growing",
			 party->members[0]->growing, "age_seconds",
			 number_to_json(party->members[0]->age_seconds), "kind",
			 kind_name(party->members[0]->kind), "bytes", number_to_json(party->bytes),
			 "growth_bytes_per_second", if_known(party->bytes_per_second),
			 "span_seconds", if_known(party->members[0]->span_seconds));
}

static json_t *site_side_to_json(const struct site_change *change, int side)
{
	if (!change->sites[side])
		return NULL;
	return json_pack("{ss ss sb so so}", "fingerprint",
			 site_fingerprint_label(change->sites[side]).text, "role",
			 role_name(change->sites[side]->role), "estimated",
			 change->sites[side]->estimated, "bytes",
			 number_to_json(change->tallies[side].bytes), "bytes_per_second",
			 number_to_json(change->tallies[side].bytes_per_second));
}

static json_t *holder_side_to_json(const struct holder_change *change, int side)
{
	if (!change->holders[side])
		return NULL;
	return json_pack("{so so}", "bytes", number_to_json(change->tallies[side].bytes),
			 "bytes_per_second",
			 number_to_json(change->tallies[side].bytes_per_second));
}

static json_t *holders_to_json(const struct comparison *comparison)
{
	AUTO(json_decref) json_t *holders = json_array();

	for (size_t i = 0; i < comparison->holder_count; i++) {
		const struct holder_change *change = &comparison->holders[i];
		const struct holder *holder = blamed_holder(change);

		if (json_array_append_new(
			    holders,
			    json_pack("{ss ss* ss* ss* so* so*}", "fate", fate_names[change->fate],
				      "path", holder->path, "type", holder->type, "place",
				      holder->place, "before", holder_side_to_json(change, BEFORE),
				      "after", holder_side_to_json(change, AFTER))) < 0)
			return NULL;
	}
	return TAKE(holders);
}

static json_t *comparison_to_json(const struct comparison *comparison)
{
	AUTO(json_decref) json_t *sites = json_array();

	for (size_t i = 0; i < comparison->site_count; i++) {
		const struct site_change *change = &comparison->sites[i];
		AUTO(json_decref) json_t *site = json_of_site(blamed_site(change));

		if (json_array_append_new(
			    sites, json_pack("{ss so* so* sO}", "fate", fate_names[change->fate],
					     "before", site_side_to_json(change, BEFORE), "after",
					     site_side_to_json(change, AFTER), "frames",
					     json_object_get(site, "frames"))) < 0)
			return NULL;
	}
	return json_pack("{ss ss ss* so* so* sO so}", "name",
			 phrase_name(subject_of(latest_party(comparison))), "result",
			 results[comparison->result].name, "doubt", comparison->doubt, "before",
			 party_to_json(comparison->sides[BEFORE]), "after",
			 party_to_json(comparison->sides[AFTER]), "sites", sites, "holders",
			 holders_to_json(comparison));
}

static json_t *source_to_json(const struct diff *diff, int side)
{
	return json_pack("{ss so* so}", "source", diff->names[side], "time",
			 if_known(diff->reports[side].time), "lost_events",
			 number_to_json((double)diff->reports[side].lost_events));
}

static int print_json(const struct diff *diff, FILE *out)
{
	AUTO(json_decref) json_t *comparisons = json_array();
	AUTO(json_decref) json_t *json = NULL;

	for (size_t i = 0; i < diff->comparison_count; i++)
		if (json_array_append_new(comparisons, comparison_to_json(&diff->comparisons[i])) <
		    0)
			return -ENOMEM;
	json = json_pack("{si so so sO}", "schema", REPORT_SCHEMA, "before",
			 source_to_json(diff, BEFORE), "after", source_to_json(diff, AFTER),
			 "comparisons", comparisons);
	return json_write_line(json, out);
}

int diff_print(const struct diff *diff, enum format format, FILE *out)
{
	if (format == FORMAT_JSON)
		return stream_finish(out, print_json(diff, out));
	print_text(diff, out);
	return stream_finish(out, 0);
}
