#include "output/fleet.h"
#include "output/formats.h"
#include "output/heap/phrases.h"
#include "output/html.h"
#include "output/json.h"

#include <math.h>
#include <string.h>

#define MOST_CAUSES 30 /* in text and HTML */
#define MOST_NAMES 4
#define MOST_NOTES 10
#define SHORT_ID 12 /* of a build id: enough for `diff version:` */
#define LONG_ID 32

static size_t subjects_of(const struct cause *cause)
{
	return cause->subjects[PRESENCE_RUNNING] + cause->subjects[PRESENCE_SILENT] +
	       cause->subjects[PRESENCE_ENDED];
}

static struct phrase phrase_version(const char *name)
{
	const char *digest = strstr(name, "sha256:");

	if (digest)
		return phrase_of("%.*s", (int)(strchr(digest, ':') + 1 - name) + SHORT_ID, name);
	if (strlen(name) >= LONG_ID && !strpbrk(name, ".:"))
		return phrase_of("build %.*s", SHORT_ID, name);
	return phrase_fit(name, 160);
}

static struct phrase phrase_portions(const struct cause *cause, enum breakdown by)
{
	const struct portions *portions = &cause->portions[by];
	struct phrase phrase = { "" };

	for (size_t i = 0; i < MIN(portions->count, MOST_NAMES); i++) {
		const char *name = portions->items[i].name;

		phrase_add(&phrase, "%s%s", i ? ", " : "",
			   by == BY_VERSION ? phrase_version(name).text
					    : phrase_fit(name, 160).text);
		if (by == BY_VERSION || by == BY_SERVICE)
			phrase_add(&phrase, " (%s)",
				   format_count(portions->items[i].subjects).text);
	}
	if (portions->count > MOST_NAMES)
		phrase_add(&phrase, " and %s more",
			   format_count(portions->count - MOST_NAMES).text);
	return phrase;
}

static struct phrase phrase_cause(const struct cause *cause)
{
	struct phrase phrase = phrase_portions(cause, BY_PROGRAM);

	if (cause->holder)
		phrase_add(&phrase, ": kept by %s, %s",
			   cause->holder->name ?: cause->holder->path ?: "(unnamed)",
			   phrase_holder_kind(cause->holder).text);
	else if (cause->site)
		phrase_add(&phrase, ": %s", phrase_site_name(cause->site).text);
	else if (cause->kind != KIND_UNKNOWN)
		phrase_add(&phrase, ": %s, with no code to blame yet", kind_name(cause->kind));
	return phrase;
}

static struct phrase phrase_extent(const struct cause *cause)
{
	const size_t *subjects = cause->subjects;
	struct phrase phrase = { "none is known to run now" };

	if (subjects[PRESENCE_RUNNING]) {
		phrase.text[0] = '\0';
		if (cause->descriptors_per_second > 0)
			phrase_add(
				&phrase, "%s, whose kernel memory is an estimated ",
				phrase_hourly(cause->descriptors_per_second, " descriptors").text);
		phrase_add(&phrase, "%s in all, from %s running",
			   format_rate(cause->bytes_per_second[PRESENCE_RUNNING]).text,
			   format_count(subjects[PRESENCE_RUNNING]).text);
	}
	if (subjects[PRESENCE_SILENT])
		phrase_add(&phrase, "; %s no longer heard of, last at %s",
			   format_count(subjects[PRESENCE_SILENT]).text,
			   format_rate(cause->bytes_per_second[PRESENCE_SILENT]).text);
	if (subjects[PRESENCE_ENDED] > cause->killed)
		phrase_add(&phrase, "; %s ended",
			   format_count(subjects[PRESENCE_ENDED] - cause->killed).text);
	if (cause->killed)
		phrase_add(&phrase, "; %s killed for lack of memory",
			   format_count(cause->killed).text);
	return phrase;
}

static struct phrase phrase_soonest(const struct cause *cause)
{
	const struct subject *subject = cause->soonest ? &cause->soonest->subject : NULL;

	if (!subject)
		return (struct phrase){ "" };
	return phrase_of("%s%s for %s on %s", cause->seconds_to_limit > 0 ? "in about " : "",
			 cause->seconds_to_limit > 0 ? format_duration(cause->seconds_to_limit).text
						     : "due now",
			 phrase_subject(subject).text, phrase_fit(subject->host, 160).text);
}

static const char *heading_of(const struct cause *cause)
{
	return cause->leaks ? "LEAK" : cause->killed == subjects_of(cause) ? "KILLED" : "GROWING";
}

/* Its stack is told apart. `tell` may be given an empty text. */
static void tell_facts(const struct page *page, const struct cause *cause,
		       void (*tell)(const struct page *page, const char *name, const char *text))
{
	const struct remarks *blind_spots = &cause->example->blind_spots;

	tell(page, "First limit", phrase_soonest(cause).text);
	tell(page, "Services", phrase_portions(cause, BY_SERVICE).text);
	tell(page, "Hosts",
	     phrase_of("%s: %s", format_count(cause->portions[BY_HOST].count).text,
		       phrase_portions(cause, BY_HOST).text)
		     .text);
	tell(page, "Versions", phrase_portions(cause, BY_VERSION).text);
	if (cause->holder) {
		struct phrase origin = phrase_holder_origin(cause->holder);

		if (cause->site)
			origin = phrase_of("allocated in %s", phrase_site_name(cause->site).text);
		tell(page, "Path", phrase_holder_trail(cause->holder).text);
		tell(page, "Origin", origin.text);
	} else if (cause->site) {
		tell(page, "Site", site_fingerprint_label(cause->site).text);
		tell(page, "Held", phrase_site_owner(cause->site).text);
	} else {
		tell(page, "Blind spot",
		     phrase_remarks(blind_spots->items, blind_spots->count).text);
	}
}

static void tell_in_text(const struct page *page, const char *name, const char *text)
{
	text_paragraph(page, format_label("  %-12s", name).text, text);
}

static void tell_in_html(const struct page *page, const char *name, const char *text)
{
	html_if_any(page->out, format_label("<dt>%s<dd>", name).text, text, "\n");
}

static void print_cause(const struct page *page, const struct cause *cause)
{
	fprintf(page->out, "%s%s%s  %s%s%s\n", cause->leaks ? page->alarm : page->caution,
		heading_of(cause), page->plain, page->strong, phrase_cause(cause).text,
		page->plain);
	text_paragraph(page, "      ", phrase_extent(cause).text);
	tell_facts(page, cause, tell_in_text);
	if (cause->site && !cause->holder)
		text_stack(page, cause->site, NULL, 0);
	fputc('\n', page->out);
}

static double total_rate(const struct fleet *fleet)
{
	double rate = 0;

	for (size_t i = 0; i < fleet->cause_count; i++)
		if (fleet->causes[i].leaks)
			rate += fleet->causes[i].bytes_per_second[PRESENCE_RUNNING];
	return rate;
}

/* Logs do not tell of every subject, nor of hosts that are missing, so this is never an all-clear.
 */
static struct phrase phrase_outcome(const struct fleet *fleet)
{
	struct phrase phrase = { "" };
	size_t leaks = 0, past = 0, undecided = 0;

	for (size_t i = 0; i < fleet->cause_count; i++) {
		leaks += fleet->causes[i].leaks;
		past += fleet->causes[i].leaks && !fleet->causes[i].subjects[PRESENCE_RUNNING];
	}
	for (size_t i = 0; i < fleet->report.finding_count; i++)
		undecided += fleet->report.findings[i].verdict == VERDICT_UNDECIDED;
	if (leaks)
		phrase_add(&phrase, "%s of leaks, %s in all,", phrase_counted(leaks, "cause").text,
			   format_rate(total_rate(fleet)).text);
	else
		phrase_add(&phrase, "No all-clear: no leak is recorded");
	phrase_add(&phrase, " among %s on %s",
		   phrase_counted(fleet->report.finding_count, "subject").text,
		   phrase_counted(fleet->host_count, "host").text);
	if (past)
		phrase_add(&phrase, "; %s not known to run now",
			   phrase_counted(past, "cause").text);
	if (undecided)
		phrase_add(&phrase, "; %s undecided", format_count(undecided).text);
	phrase_add(&phrase, "%s",
		   fleet->report.incomplete ? "; the input is incomplete."
		   : leaks		    ? "."
					    : "; the input says nothing of others.");
	if (fleet->report.time > EARLIEST_DATE)
		phrase_add(&phrase, " As of %s.", phrase_time(fleet->report.time).text);
	return phrase;
}

static int print_text(const struct fleet *fleet, FILE *out)
{
	const struct remarks *notes = &fleet->report.notes;
	struct page page = page_for(out);

	for (size_t i = 0; i < MIN(fleet->cause_count, MOST_CAUSES); i++)
		print_cause(&page, &fleet->causes[i]);
	if (fleet->cause_count > MOST_CAUSES)
		fprintf(out, "And %s, which --format json lists.\n",
			phrase_counted(fleet->cause_count - MOST_CAUSES, "lesser cause").text);
	for (size_t i = 0; i < MIN(notes->count, MOST_NOTES); i++)
		text_paragraph(&page, "Note: ", phrase_remarks(&notes->items[i], 1).text);
	if (notes->count > MOST_NOTES)
		fprintf(out, "And %s, which --format json lists.\n",
			phrase_counted(notes->count - MOST_NOTES, "more note").text);
	fprintf(out, "%s\n", phrase_outcome(fleet).text);
	return 0;
}

static json_t *portions_to_json(const struct portions *portions)
{
	AUTO(json_decref) json_t *list = json_array();

	for (size_t i = 0; i < portions->count; i++) {
		const struct portion *each = &portions->items[i];

		if (json_array_append_new(list,
					  json_pack("{ss sI so}", "name", each->name, "subjects",
						    (json_int_t)each->subjects, "bytes_per_second",
						    number_to_json(each->bytes_per_second))) < 0)
			return NULL;
	}
	return TAKE(list);
}

static json_t *cause_to_json(const struct cause *cause)
{
	const struct portions *portions = cause->portions;
	struct finding bare = { .holders = (struct holder *)cause->holder,
				.holder_count = cause->holder != NULL };
	AUTO(json_decref) json_t *example = json_of_finding(&bare);

	return json_pack(
		"{ss ss so so* sI sI sI sI so so so so so so* sO*}", "verdict",
		verdict_name(cause->leaks ? VERDICT_LEAK : VERDICT_UNDECIDED), "kind",
		kind_name(cause->kind), "bytes_per_second",
		number_to_json(cause->bytes_per_second[PRESENCE_RUNNING]), "seconds_to_limit",
		isfinite(cause->seconds_to_limit) ? number_to_json(cause->seconds_to_limit) : NULL,
		"running", (json_int_t)cause->subjects[PRESENCE_RUNNING], "silent",
		(json_int_t)cause->subjects[PRESENCE_SILENT], "ended",
		(json_int_t)cause->subjects[PRESENCE_ENDED], "oom_killed",
		(json_int_t)cause->killed, "silent_bytes_per_second",
		number_to_json(cause->bytes_per_second[PRESENCE_SILENT]), "programs",
		portions_to_json(&portions[BY_PROGRAM]), "services",
		portions_to_json(&portions[BY_SERVICE]), "hosts",
		portions_to_json(&portions[BY_HOST]), "versions",
		portions_to_json(&portions[BY_VERSION]), "site",
		cause->site ? json_of_site(cause->site) : NULL, "holder",
		json_array_get(json_object_get(example, "holders"), 0));
}

static int print_json(const struct fleet *fleet, FILE *out)
{
	AUTO(json_decref) json_t *json = json_of_report(&fleet->report);
	int result = json_object_update_new(
		json, json_pack("{sI so s[]}", "hosts", (json_int_t)fleet->host_count,
				"bytes_per_second", number_to_json(total_rate(fleet)), "causes"));

	for (size_t i = 0; result == 0 && i < fleet->cause_count; i++)
		result = json_array_append_new(json_object_get(json, "causes"),
					       cause_to_json(&fleet->causes[i]));
	return result < 0 ? -ENOMEM : json_write_line(json, out);
}

static int print_html(const struct fleet *fleet, FILE *out)
{
	html_begin(out, phrase_outcome(fleet).text,
		   &(struct report){ .notes = fleet->report.notes });
	for (size_t i = 0; i < MIN(fleet->cause_count, MOST_CAUSES); i++) {
		const struct cause *cause = &fleet->causes[i];

		fprintf(out, "<section>\n<h2><span class='verdict %s'>%s</span> ",
			verdict_name(cause->leaks ? VERDICT_LEAK : VERDICT_UNDECIDED),
			heading_of(cause));
		html_between(out, "", phrase_cause(cause).text, "</h2>\n");
		html_between(out, "<p class=headline>", phrase_extent(cause).text, "</p>\n<dl>\n");
		tell_facts(&(struct page){ .out = out }, cause, tell_in_html);
		fputs("</dl>\n", out);
		if (cause->site)
			html_stack(out, cause->site);
		fputs("</section>\n", out);
	}
	if (fleet->cause_count > MOST_CAUSES)
		fprintf(out, "<p>And %s, which --format json lists.</p>\n",
			phrase_counted(fleet->cause_count - MOST_CAUSES, "lesser cause").text);
	html_end(out);
	return 0;
}

/* Without what would give each process a tower of its own in a flame graph. */
static int add_running(const struct finding *finding, enum format format, struct report *report)
{
	struct finding *copy = report_add_finding(report);

	if (!copy || finding_copy(finding, copy) < 0)
		return -ENOMEM;
	if (format == FORMAT_FOLDED) {
		copy->subject.pid = 0;
		copy->time = report->time;
	}
	return 0;
}

static int print_profile(const struct fleet *fleet, enum format format, FILE *out)
{
	CLEARED(report) struct report part = { .time = fleet->report.time, .incomplete = true };
	int result = remarks_add_all(&part.notes, &fleet->report.notes)
			     ?: REMARK(&part.notes, BARE_SENTENCE, phrase_outcome(fleet).text);

	for (size_t i = 0; result == 0 && i < fleet->report.finding_count; i++) {
		const struct finding *finding = &fleet->report.findings[i];

		if (fleet_presence(fleet, finding) == PRESENCE_RUNNING)
			result = add_running(finding, format, &part);
	}
	return result ?: report_print(&part, format, out);
}

int fleet_print(const struct fleet *fleet, enum format format, FILE *out)
{
	static int (*const printers[])(const struct fleet *fleet, FILE *out) = {
		[FORMAT_TEXT] = print_text, [FORMAT_JSON] = print_json, [FORMAT_HTML] = print_html
	};

	if (format == FORMAT_PPROF || format == FORMAT_FOLDED)
		return print_profile(fleet, format, out);
	errno = 0;
	return stream_finish(out, printers[format](fleet, out));
}
