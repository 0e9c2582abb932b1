#include "output/json.h"
#include "reports.h"

#include <math.h>

/* Whether all that `part` says is in `whole`. */
static bool is_within(const json_t *part, const json_t *whole)
{
	bool within = json_array_size(part) == json_array_size(whole);
	const char *key;
	json_t *value;
	size_t index;

	if (!json_is_array(part) && !json_is_object(part))
		return json_equal(part, whole);
	json_array_foreach (part, index, value)
		within &= is_within(value, json_array_get(whole, index));
	json_object_foreach((json_t *)part, key, value) within &=
		is_within(value, json_object_get(whole, key));
	return within;
}

Test(json, every_field_survives_reading_storing_copying_and_writing)
{
	AUTO(json_decref)
	json_t *original = json_load_file(INCIDENT, 0, NULL), *stored = NULL, *written = NULL;
	CLEARED(report) struct report report = incident(), read = { 0 }, copy = { 0 };

	stored = report_to_json(&report);
	cr_assert(report_from_json(stored, &read, NULL) == 0 &&
		  report_copy_clean(&read, &copy) == 0);
	report_clear(&read);
	written = json_of_report(&copy);
	cr_expect(original && is_within(original, written));
}

Test(remarks, are_worded_beside_their_codes_and_never_repeated)
{
	CLEARED(report) struct report report = { 0 }, back = { 0 };
	AUTO(free) char *text = NULL;

	for (int i = 0; i < 2; i++) {
		REMARK(&report.notes, "store_is_stale", 7200);
		REMARK(&report.notes, "nothing_fits_filters", true);
		REMARK(&report.notes, "from_a_later_version", "name", 0.5, NAN);
	}
	text = report_printed(&report, FORMAT_JSON);
	expect_text(text,
		    "store 2 h ago; is it still running?\",\"No subject fits the filters.\","
		    "\"from_a_later_version: name, 0.5, "
		    "nan\"],\"note_codes\":[{\"code\":\"store_is_stale\",\"arguments\":[7200]}");
	back = last_report(text);
	cr_expect(back.notes.count == 3 && remarks_equal(&back.notes, &report.notes));
	remarks_remove(&back.notes, "store_is_stale");
	cr_expect(!remarks_find(&back.notes, "store_is_stale") &&
		  remarks_find(&back.notes, "nothing_fits_filters"));
}

Test(json, the_fixed_fields_are_always_there_and_unknown_ones_never)
{
	CLEARED(report) struct report report = { 0 };
	struct finding *finding = report_add_finding(&report);
	AUTO(free) char *text = NULL, *expected = NULL;

	ARRAY_APPEND(finding->sites, finding->site_count)->bytes_per_second = NAN;
	finding->seconds_to_limit = INFINITY;
	text = report_printed(&report, FORMAT_JSON);
	expected = text_format(
		"{\"schema\":1,\"lost_events\":0,\"table_overflows\":0,\"findings\":[{\"subject\":"
		"{\"type\":\"process\"},\"verdict\":\"undecided\",\"kind\":\"unknown\",\"sites\":"
		"[{\"fingerprint\":\"%s\",\"source\":\"malloc\",\"role\":\"bounded\",\"estimated\":"
		"false,\"bytes\":0,\"count\":0,\"bytes_per_second\":0,\"frames\":[]}],\"holders\":"
		"[],\"blind_spots\":[],\"blind_spot_codes\":[]}]}\n",
		site_fingerprint_label(finding->sites).text);
	cr_expect_str_eq(text, expected);
}

Test(json, numbers_are_rounded)
{
	CLEARED(report)
	struct report report = report_of(
		"{'time':1766650000.12345,'growth_bytes_per_second':100645.31,'explained':0.990001,"
		"'span_seconds':20.0000001,'seconds_needed':0.000123456,'bytes':1.5e12}");
	AUTO(free) char *text = report_printed(&report, FORMAT_JSON);

	expect_text(text, "\"time\":1766650000.123,\"bytes\":1500000000000,"
			  "\"growth_bytes_per_second\":100645,\"span_seconds\":20,"
			  "\"seconds_needed\":0.0001235,\"explained\":0.99,");
}

Test(json, invalid_text_is_kept_and_its_fingerprint_holds)
{
	CLEARED(report) struct report report = hostile_incident();
	AUTO(free) char *text = report_printed(&report, FORMAT_JSON);
	CLEARED(report) struct report back = last_report(text);

	cr_expect_eq(occurrences(text, "\n"), 1);
	expect_text(back.findings[0].subject.comm, "\\x0a\\xe2\\x80\\xae\\xff");
	cr_expect_eq(site_fingerprint(back.findings[0].sites),
		     site_fingerprint(report.findings[0].sites));
}

Test(json, what_is_not_a_report_is_refused_with_the_cause)
{
	static const char *const cases[][2] = {
		{ "[]", "not a leakd report" },
		{ "{\"schema\":2,\"findings\":[]}", "schema 2" },
		{ "{\"schema\":1,\"findings\":{}}", "\"findings\"" },
		{ "{\"schema\":1,\"findings\":[{\"advice\":\"a\",\"bytes\":-1}]}", "\"bytes\"" },
		{ "{\"schema\":1,\"findings\":[{\"verdict\":\"bad\"}]}", "\"verdict\"" },
		{ "{\"schema\":1,\"findings\":[{\"note_codes\":[{}]}]}", "\"note_codes\"" },
		{ "{\"schema\":1,\"findings\":[{\"notes\":[\"a\",1]}]}", "\"notes\"" },
		{ "{\"schema\":1,\"findings\":[{\"subject\":{\"pid\":1e10}}]}", "\"pid\"" },
		{ "{\"schema\":1,\"findings\":[{\"sites\":[{\"frames\":[{\"offset\":\"0xg\"}]}]}]}",
		  "\"offset\"" },
	};

	for (size_t i = 0; i < COUNT(cases); i++) {
		AUTO(json_decref) json_t *json = json_loads(cases[i][0], 0, NULL);
		struct report report;
		struct error error;

		cr_assert_eq(report_from_json(json, &report, &error), -EINVAL, "%s", cases[i][0]);
		expect_text(error.text, cases[i][1]);
		cr_expect_eq(report.finding_count, 0);
	}
}

static uint64_t fingerprint_of(const char *frames)
{
	CLEARED(report) struct report report = report_of("{'sites':[{'frames':[%s]}]}", frames);

	return site_fingerprint(report.findings->sites);
}

#define OWN(name) "{'function':'" name "','own':true}"

Test(fingerprint, outlasts_a_rebuild)
{
	static const char *const alike[] = {
		"{'function':'keep','own':true,'line':9,'offset':'0x10','inlined':true}," OWN(
			"main"),
		OWN("keep.constprop.0.isra.0") "," OWN("main.cold"),
		OWN("keep [clone .part.0]") "," OWN("main"),
		OWN("keep::h0f1e2d3c4b5a6978") "," OWN("main"),
		OWN("keep") "," OWN("keep") "," OWN("main") ",{'function':'_start'}",
		"{'function':'in_libc','inlined':true}," OWN("keep") "," OWN("main"),
	};

	for (size_t i = 0; i < COUNT(alike); i++)
		cr_expect_eq(fingerprint_of(alike[i]), fingerprint_of(OWN("keep") "," OWN("main")),
			     "%s", alike[i]);
	cr_expect_eq(fingerprint_of("{'module':'libz.so.1.2.13','offset':'0x1'}," OWN("main")),
		     fingerprint_of("{'module':'libz.so.1.3','offset':'0x2'}," OWN("main")));
}

Test(fingerprint, tells_paths_apart)
{
	cr_expect_neq(fingerprint_of(OWN("a") "," OWN("b")), fingerprint_of(OWN("b") "," OWN("a")));
	cr_expect_neq(fingerprint_of(OWN("main.insert")), fingerprint_of(OWN("main.remove")));
	cr_expect_neq(fingerprint_of("{'module':'stripped','offset':'0x1','own':true}"),
		      fingerprint_of("{'module':'stripped','offset':'0x2','own':true}"));
}

Test(order, findings_go_by_verdict_then_urgency_then_rate)
{
	CLEARED(report)
	struct report report = report_of(
		"{'bytes':6,'verdict':'stable','growth_bytes_per_second':900},"
		"{'bytes':5,'verdict':'undecided'},"
		"{'bytes':4,'verdict':'leak','seconds_to_limit':1,'subject':{'ended':'exit'}},"
		"{'bytes':3,'verdict':'leak','growth_bytes_per_second':500},"
		"{'bytes':2,'verdict':'leak','growth_bytes_per_second':9,'seconds_to_limit':90},"
		"{'bytes':1,'verdict':'leak','growth_bytes_per_second':1,'seconds_to_limit':60},"
		"{'bytes':0,'verdict':'leak','subject':{'ended':'oom_kill'}}");

	report_sort_findings(&report);
	for (size_t i = 0; i < report.finding_count; i++)
		cr_expect_eq(report.findings[i].bytes, i);
}

Test(order, sites_go_by_role_then_rate_then_size)
{
	CLEARED(report)
	struct report report = report_of("{'sites':[{'count':4,'bytes':1},{'count':3,'bytes':99},"
					 "{'count':2,'role':'hint','bytes_per_second':99},"
					 "{'count':1,'role':'leak','bytes_per_second':1},"
					 "{'count':0,'role':'leak','bytes_per_second':2}]}");

	finding_sort_sites(report.findings);
	for (size_t i = 0; i < report.findings->site_count; i++)
		cr_expect_eq(report.findings->sites[i].count, i);
}
