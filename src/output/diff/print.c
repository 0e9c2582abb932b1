/* A comparison as text and as JSON. */
#include "output/diff/parts.h"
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
	return change->sites[change->fate <= FATE_REMAINS ? AFTER : BEFORE];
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
	return phrase;
}

static double descriptor_rate(const struct party *party)
{
	double rate = 0;

	for (size_t i = 0; i < party->member_count; i++)
		rate += party->members[i]->descriptors.per_second;
	return rate;
}

static void print_party(FILE *out, int side, const struct party *party)
{
	const struct finding *worst = party ? party->members[0] : NULL;

	fprintf(out, "      %-7s ", side_names[side]);
	if (!worst) {
		fputs("not listed\n", out);
		return;
	}
	fprintf(out, "%-11s %12s", phrase_verdict(worst),
		worst->kind == KIND_DESCRIPTORS ? phrase_hourly(descriptor_rate(party), " fd").text
						: phrase_growth(party->bytes_per_second).text);
	if (worst->span_seconds > 0)
		fprintf(out, " over %s", format_duration(worst->span_seconds).text);
	if (party->bytes > 0)
		fprintf(out, ", size %s", format_bytes(party->bytes).text);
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
	return format_label("%s%s", change->sites[side]->estimated ? "~" : "",
			    change->sites[side]->descriptor_type
				    ? phrase_hourly(change->count_per_second[side], " fd").text
				    : phrase_growth(change->bytes_per_second[side]).text);
}

static void print_site(FILE *out, const struct site_change *change)
{
	fprintf(out, "      %-7s %12s %12s  %s\n", fate_names[change->fate],
		site_rate(change, BEFORE).text, site_rate(change, AFTER).text,
		phrase_site_name(blamed_site(change)).text);
}

static void print_comparison(FILE *out, const struct comparison *comparison)
{
	const struct party *after = comparison->sides[AFTER];
	struct phrase explanation = explain(comparison);

	fprintf(out, "%s  %s%s%s\n", results[comparison->result].heading,
		phrase_name(subject_of(latest_party(comparison))), explanation.text[0] ? ": " : "",
		explanation.text);
	for (int side = BEFORE; side <= AFTER; side++)
		print_party(out, side, comparison->sides[side]);
	if (comparison->site_count)
		fprintf(out, "\n      %-7s %12s %12s\n", "site", "before", "after");
	for (size_t i = 0; i < MIN(comparison->site_count, MOST_SITES); i++)
		print_site(out, &comparison->sites[i]);
	if (comparison->site_count > MOST_SITES)
		fprintf(out, "      and %zu more, which --format json lists\n",
			comparison->site_count - MOST_SITES);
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
			print_comparison(out, &diff->comparisons[i]);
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
		fputs("Rates and sizes are the mean for one process.\n", out);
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
	return json_pack(
		"{so sI ss sb so ss so so* so*}", "subject", subject_to_json(subject_of(party)),
		"subjects", (json_int_t)party->member_count, "verdict",
		verdict_name(party->members[0]->verdict), "growing", party->members[0]->growing,
		"age_seconds", number_to_json(party->members[0]->age_seconds), "kind",
		kind_name(party->members[0]->kind), "bytes", number_to_json(party->bytes),
		"growth_bytes_per_second", if_known(party->bytes_per_second), "span_seconds",
		if_known(party->members[0]->span_seconds));
}

static json_t *site_side_to_json(const struct site_change *change, int side)
{
	if (!change->sites[side])
		return NULL;
	return json_pack(
		"{ss ss sb so so}", "fingerprint", site_fingerprint_label(change->sites[side]).text,
		"role", role_name(change->sites[side]->role), "estimated",
		change->sites[side]->estimated, "bytes", number_to_json(change->bytes[side]),
		"bytes_per_second", number_to_json(change->bytes_per_second[side]));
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
	return json_pack("{ss ss ss* so* so* sO}", "name",
			 phrase_name(subject_of(latest_party(comparison))), "result",
			 results[comparison->result].name, "doubt", comparison->doubt, "before",
			 party_to_json(comparison->sides[BEFORE]), "after",
			 party_to_json(comparison->sides[AFTER]), "sites", sites);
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
