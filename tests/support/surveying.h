/* Watching real processes with a monitor until each is judged as expected. */
#pragma once

#include "output/phrase.h"
#include "support.h"
#include "survey/surveyor.h"

#include <math.h>
#include <string.h>

#define SURVEY_SECONDS 0.25

struct expectation {
	const char *habit; /* of the target "hoard", and the name of its process and cgroup */
	enum subject_type type;
	enum verdict verdict;
	enum kind kind;
	const char *words; /* in one of its notes */
	bool met;
	struct error last; /* what it was last judged to be */
};

static inline struct surveyor *surveyor_of(const struct scope *scope, double min_span)
{
	struct surveyor *surveyor = NULL;
	struct error error;

	cr_assert_eq(surveyor_new(scope, &(struct monitor_rules){ SURVEY_SECONDS, min_span },
				  &surveyor, &error),
		     0, "%s", error.text);
	return surveyor;
}

/* The findings of one more survey, for all that grows, ever grew or has ended. */
static inline struct report next_survey(struct surveyor *surveyor)
{
	const struct monitor *monitor = surveyor_monitor(surveyor);
	const struct monitor_entry *entries;
	struct report report = { 0 };
	size_t count;

	usleep((useconds_t)(SURVEY_SECONDS * 1e6));
	cr_assert_eq(surveyor_run(surveyor, NULL), 0);
	monitor_entries(monitor, &entries, &count);
	for (size_t i = 0; i < count; i++)
		if (entries[i].ever_grew || entries[i].ended || entries[i].bytes_per_second > 0)
			cr_assert_eq(monitor_finding(monitor, entries[i].key,
						     report_add_finding(&report)),
				     0);
	return report;
}

static inline bool is_about(const struct finding *finding, enum subject_type type, const char *name)
{
	const struct subject *subject = &finding->subject;

	if (subject->type != type || type == SUBJECT_HOST)
		return subject->type == type;
	return strcmp(type == SUBJECT_PROCESS ? subject->comm : strrchr(subject->cgroup, '/') + 1,
		      name) == 0;
}

static inline bool has_note(const struct finding *finding, const char *words)
{
	for (size_t i = 0; words && i < finding->notes.count; i++)
		if (strstr(phrase_remarks(&finding->notes.items[i], 1).text, words))
			return true;
	return !words;
}

/* Whether the finding is about an expected subject. */
static inline bool tick_off(const struct finding *finding, struct expectation *expected,
			    size_t count)
{
	for (struct expectation *next = expected; next < expected + count; next++) {
		if (!is_about(finding, next->type, next->habit))
			continue;
		error_set(&next->last, 0, "%s, %s, %s", verdict_name(finding->verdict),
			  kind_name(finding->kind),
			  finding->notes.count ? phrase_remarks(&finding->notes.items[0], 1).text
					       : "no notes");
		next->met |= finding->verdict == next->verdict && finding->kind == next->kind &&
			     has_note(finding, next->words);
		return true;
	}
	return false;
}

static inline bool all_met(const struct expectation *expected, size_t count, bool late)
{
	for (size_t i = 0; i < count; i++) {
		cr_assert(expected[i].met || !late, "%s is %s", expected[i].habit,
			  expected[i].last.text);
		if (!expected[i].met)
			return false;
	}
	return true;
}
