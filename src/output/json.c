#include "output/json.h"
#include "model/shape.h"
#include "output/words/words.h"

static const struct json_style style = { .words = remarks_words };

json_t *json_of_site(const struct site *site)
{
	return shape_to_json(&site_shape, site, &style);
}

json_t *json_of_finding(const struct finding *finding)
{
	CLEARED(remarks) struct remarks advice = { 0 };
	struct finding shown = *finding;

	if (advice_add(finding, &advice) < 0)
		return NULL;
	shown.advice = advice;
	return shape_to_json(&finding_shape, &shown, &style);
}

json_t *json_of_report(const struct report *report)
{
	struct report bare = *report;
	AUTO(json_decref) json_t *json = NULL;

	bare.finding_count = 0;
	json = shape_to_json(&report_shape, &bare, &style);
	for (size_t i = 0; i < report->finding_count; i++)
		if (json_array_append_new(json_object_get(json, "findings"),
					  json_of_finding(&report->findings[i])) < 0)
			return NULL;
	return TAKE(json);
}
