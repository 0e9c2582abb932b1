/* Logs of many hosts: as shippers save them, merged, and compared by version. */
#include "output/fleet.h"
#include "daemon/announce.h"
#include "daemon/status.h"
#include "import/logs.h"
#include "model/identity.h"
#include "reports.h"
#include "survey/container.h"
#include "survey/origin.h"

#include <elf.h>
#include <math.h>
#include <sys/mman.h>
#include <sys/wait.h>

#define EVENT(host, pid, time, subject, rest)                                                      \
	"{'subject':{'name':'api','host':'" host "','pid':" #pid ",'started_at':1.7e9" subject     \
	"},'time':" #time "," rest ",'event':'status'}\n"
#define OLD ",'image':'shop/api:1.4'"
#define NEW ",'image':'shop/api:1.5'"
#define LEAK(rate) "'verdict':'leak','span_seconds':900,'growth_bytes_per_second':" #rate
#define STABLE "'verdict':'stable','span_seconds':900,'growth_bytes_per_second':0"
#define SITE(rate, function)                                                                       \
	",'sites':[{'role':'leak','bytes_per_second':" #rate ",'frames':[{'function':'" function   \
	"','own':true}]}]"
#define HOLDER(rate)                                                                               \
	",'holders':[{'path':'open','type':'Map','place':'a.js','bytes':9,'bytes_per_second'"      \
	":" #rate "}]"
#define ONE EVENT("a", 1, 1700001000, OLD, LEAK(100) SITE(100, "keep"))

static const char *log_of(const char *events)
{
	AUTO(free) char *text = strdup(events);

	for (char *quote = text; (quote = strchr(quote, '\''));)
		*quote = '"';
	return scratch_file("log", text);
}

static struct fleet fleet_in(const char *path)
{
	struct fleet fleet;
	struct error error;

	fleet_init(&fleet);
	cr_assert_eq(logs_read(path, &fleet, &error), 0, "%s", error.text);
	cr_assert_eq(fleet_finish(&fleet), 0);
	return fleet;
}

/* The log as a shell command rewrites it. */
static const char *shipped(const char *events, const char *command)
{
	const char *path = scratch_file("shipped", "");
	struct outcome outcome = run_program(
		WORDS("sh", "-c", "(eval \"$0\") <\"$1\" >\"$2\"", command, log_of(events), path));

	cr_assert_eq(outcome.status, 0, "%s: %s", command, outcome.err);
	return path;
}

Test(fleet, reads_logs_as_shippers_save_them)
{
	static const char *const shippers[] = {
		"echo 'leakd: watching {'; echo '{\"subject\":\"mail\"}'; echo '{'; cat",
		"gzip",
		"printf %16380s; tr -d '\\n'",
		"sed 's/^/Dec 31 05:00:00 a leakd[7]: /; s/$/\\r/'",
		"iconv -t UTF-16",
		"jq .",
		"jq -Rc '{_HOSTNAME: \"a\", MESSAGE: .}'",
		"jq -Rc '{log: .[:50], stream: \"stderr\"}, {log: \"text\\n\", stream: \"stdout\"},"
		" {log: .[50:99], stream: \"stderr\"}, {log: (.[99:] + \"\\n\"), stream: "
		"\"stderr\"}'",
		"jq -Rr '\"T stderr P \" + .[:50], \"T stdout F text\", \"T stderr F \" + .[50:]'",
		"jq -S '[{insertId: \"x\", jsonPayload: ., resource: {type: \"k8s_container\"}}]'",
		"jq -Rc '[{textPayload: .}]'",
		"jq -R '{events: [{logStreamName: \"s\", message: ({log: .} | tojson)}]}'",
		"jq -Rj '{logEvents: []}, {logEvents: [{message: .}]} | tojson' | gzip",
		"jq -Rr '\"2026-01-01T00:00:00.000Z \" + ({log: .} | tojson)'",
		"jq -Rr '[1700000000, .] | @csv'",
		"jq -R '{results: [[{field: \"@message\", value: .}]]}'",
		"jq '{schema: 1, findings: [.]}'",
		"jq -Rr '\"level=info msg=\" + tojson'",
		"jq -R '[.]'",
		"jq -c '{message: \"\", log_processed: .}'",
		"jq -c '.time |= todate'",
		"printf '{}\\rleakd: watching\\r'; tr '\\n' '\\r'",
	};

	for (size_t i = 0; i < COUNT(shippers); i++) {
		CLEARED(fleet) struct fleet fleet = fleet_in(shipped(ONE, shippers[i]));

		cr_expect(fleet.cause_count == 1 && fleet.causes->site && !fleet.report.incomplete,
			  "%s", shippers[i]);
	}
}

Test(fleet, says_what_it_could_not_read)
{
	static const char *const losses[] = {
		"tee /dev/null; echo '{\"subject\":{\"name\":\"cut'",
		"jq -Rc '{log: .}, {log: .[:50]}'",
		"jq -Rc '{log: .[:50]}, {log: .}'",
		"jq -c '., .verdict = \"odd\"'",
		"cat; echo '{\"SYSLOG_IDENTIFIER\":\"leakd\",\"MESSAGE\":null}'",
		"cat; echo 'leakd: 9 lines of this log went unread, and are lost'",
		"gzip | head -c -4",
		"cat; echo '{}' | jq '{SYSLOG_IDENTIFIER: \"leakd\", MESSAGE: null}'",
		"echo 'ines\":3}],\"blind_spots\":[],\"cost\":{}}'; cat",
	};

	for (size_t i = 0; i < COUNT(losses); i++) {
		CLEARED(fleet) struct fleet fleet = fleet_in(shipped(ONE, losses[i]));

		cr_expect(fleet.cause_count == 1 && fleet.report.incomplete &&
				  remarks_find(&fleet.report.notes, "input_damaged"),
			  "%s", losses[i]);
	}
}

Test(fleet, counts_each_process_once_and_only_those_that_run)
{
	CLEARED(fleet)
	struct fleet fleet = fleet_in(log_of(
		EVENT("a", 1, 1700009000, OLD,
		      LEAK(100)) EVENT("a", 1, 1700008000, OLD,
				       LEAK(900) SITE(900, "keep")) EVENT("b", 1, 1700009000, NEW,
									  LEAK(20) SITE(20, "keep"))
			EVENT("b", 1, 1700009000, NEW, LEAK(20) SITE(20, "keep")) EVENT(
				"c", 1, 1700009000, OLD ",'ended':'oom_kill'",
				LEAK(500) SITE(500, "keep")) EVENT("c", 1, 1700009000,
								   OLD, LEAK(500) SITE(500, "keep"))
				EVENT("d", 1, 1700001000, OLD, LEAK(700) SITE(700, "keep")) EVENT(
					"e", 1, 1700008000, OLD, LEAK(300) SITE(300, "keep"))
					EVENT("e", 1, 1700009000, OLD, STABLE) EVENT(
						"a", 2, 1700009000, OLD, LEAK(50) HOLDER(50))
						EVENT("b", 2, 1700009000, OLD,
						      LEAK(50) SITE(40, "gc") HOLDER(50))
							EVENT("b", 3, 1700009000, OLD, LEAK(7))));
	const struct cause *cause = fleet.causes;

	cr_assert_eq(fleet.cause_count, 3);
	cr_expect(fabs(cause->bytes_per_second[PRESENCE_RUNNING] - 120) < 1e-6);
	cr_expect(cause->subjects[PRESENCE_RUNNING] == 2 && cause->subjects[PRESENCE_SILENT] == 1 &&
		  cause->killed == 1);
	cr_expect(cause->portions[BY_HOST].count == 4 && cause->portions[BY_VERSION].count == 2);
	cr_expect(cause[1].holder && cause[1].bytes_per_second[PRESENCE_RUNNING] == 100);
	cr_expect(!cause[2].site && !cause[2].holder && cause[2].leaks);
}

Test(fleet, refuses_a_packed_file_that_some_records_show_through)
{
	expect_text(leakd_run("report", log_of("LPKSHHRH\n" ONE)).err, "journalctl -o cat --file");
}

Test(fleet, a_shippers_stamp_stands_in_for_a_time_that_it_took)
{
	CLEARED(fleet)
	struct fleet fleet = fleet_in(
		shipped(ONE, "jq -c '{timestamp: (.time | todate), jsonPayload: del(.time)}'"));

	cr_expect_eq(fleet.report.time, 1700001000);
}

/* In either order, the running and other subjects of each cause: "2+1 1+0". */
static void expect_causes(const char *events, const char *expected)
{
	for (int reversed = 0; reversed < 2; reversed++) {
		CLEARED(fleet)
		struct fleet fleet = fleet_in(shipped(events, reversed ? "tac" : "cat"));
		struct phrase found = { "" };

		for (size_t i = 0; i < fleet.cause_count; i++) {
			const struct cause *cause = &fleet.causes[i];

			phrase_add(&found, "%s%s%s%zu+%zu", i ? " " : "", cause->holder ? "h" : "",
				   cause->site ? "s" : "", cause->subjects[PRESENCE_RUNNING],
				   cause->subjects[PRESENCE_SILENT] +
					   cause->subjects[PRESENCE_ENDED]);
		}
		cr_expect_str_eq(found.text, expected, "%s, not %s, of %s", found.text, expected,
				 events);
	}
}

/* clang-format off */
#define NOW(host, subject, rest) EVENT(host, 1, 1700009000, subject, rest)
#define FRAMES(rate, frames) "{'role':'leak','bytes_per_second':" #rate ",'frames':[" frames "]}"
#define AT(offset, build, rest) "{'module':'api','offset':'" offset "','build_id':'" build "','own':true" rest "}"
#define SERVE ",'function':'serve'"
#define INLINED(name, offset, build)                                                               \
	AT(offset, build, ",'function':'" name "','line':3,'inlined':true,'debug_named':true") "," \
	AT(offset, build, SERVE ",'line':9")
#define PATH(host, frames) NOW(host, OLD, LEAK(100) ",'sites':[" FRAMES(100, frames) "]")
#define KEPT(rate, path, place)                                                                    \
	",'heap':{'runtime':'v8','leads':true},'holders':[{'path':'" path "','place':'" place      \
	"','bytes':9,'bytes_per_second':" #rate "}]"
#define GROUP(time, subject, rest)                                                                 \
	"{'subject':{'type':'cgroup','cgroup':'/a','host':'a'" subject "},'time':" #time "," rest "}\n"

Test(fleet, one_path_is_one_cause_whatever_symbols_a_host_has)
{
	expect_causes(PATH("a", AT("0x10", "aa", ""))
		      PATH("b", AT("0x10", "aa", SERVE))
		      PATH("c", INLINED("keep", "0x10", "aa"))
		      PATH("d", INLINED("keep", "0x80", "bb"))
		      PATH("e", AT("0x90", "cc", SERVE)), "s5+0");
	expect_causes(PATH("a", INLINED("keep", "0x10", "aa"))
		      PATH("b", INLINED("audit", "0x20", "aa"))
		      PATH("c", AT("0x20", "aa", SERVE)), "s2+0 s1+0");
}

Test(fleet, a_traced_leak_joins_the_holder_that_other_hosts_found)
{
#define BOTH(host, path) NOW(host, OLD, LEAK(100) SITE(100, "keep") KEPT(100, path, "a.py"))
	expect_causes(BOTH("a", "done")
		      NOW("b", OLD, LEAK(100) SITE(100, "keep"))
		      NOW("c", OLD, LEAK(100) KEPT(100, "done", "a.py"))
		      NOW("d", NEW, LEAK(90) SITE(90, "keep")), "hs3+0 s1+0");
	expect_causes(BOTH("a", "done") BOTH("b", "failed")
		      NOW("c", OLD, LEAK(90) SITE(90, "keep")), "hs1+0 hs1+0 s1+0");
}

Test(fleet, unrelated_programs_of_one_name_are_kept_apart)
{
#define MAIL ",'image':'shop/mail:1.4'"
	expect_causes(NOW("a", OLD, LEAK(100) KEPT(100, "cache", "api"))
		      NOW("b", ",'image':'mirror/api:1.5'", LEAK(100) KEPT(100, "cache", "api"))
		      NOW("c", MAIL, LEAK(100) KEPT(100, "cache", "api")), "h2+0 h1+0");
	expect_causes(NOW("a", OLD, LEAK(100) KEPT(100, "cache", "lru-1.2.jar"))
		      NOW("b", MAIL, LEAK(100) KEPT(100, "cache", "lru-1.3.jar")), "h2+0");
	expect_causes(NOW("a", ",'pod':'db-0'", LEAK(100)) NOW("b", ",'pod':'db-1'", LEAK(100))
		      NOW("c", ",'pod':'mail-0'", LEAK(100)), "2+0 1+0");
	expect_causes(NOW("a", OLD, LEAK(100) SITE(100, "<module>"))
		      NOW("b", MAIL, LEAK(100) SITE(100, "<module>")), "s1+0 s1+0");
}

Test(fleet, descriptors_are_a_cause_beside_a_heap)
{
	expect_causes(NOW("a", OLD, LEAK(100) HOLDER(100) ",'sites':[{'role':'leak','source':"
			  "'descriptor','bytes_per_second':9,'count_per_second':1}]"), "h1+0 s1+0");
}

Test(fleet, descriptors_with_no_site_have_their_own_entry_and_limit)
{
	const char *out = leakd_run("report", log_of(NOW("a", OLD, LEAK(100) HOLDER(100)
		",'limit_name':'RLIMIT_NOFILE','seconds_to_limit':600,'descriptors':{'leaks':true,"
		"'count':400,'limit':1000,'per_second':1,'seconds_to_limit':600}"))).out;
	const char *entry = strstr(out, "LEAK  api: descriptors");

	cr_assert(entry && strstr(out, "First limit") > entry, "%s", out);
	expect_text(entry, "+3,600 descriptors/h");
}

Test(fleet, a_cgroup_lives_again_after_its_end)
{
#define FIRST_LIFE GROUP(1700008000, "", LEAK(100))                                                \
	GROUP(1700008100, ",'ended':'oom_kill','ended_at':1700008110", LEAK(100))
	expect_causes(FIRST_LIFE FIRST_LIFE, "0+1");
	expect_causes(FIRST_LIFE GROUP(1700009000, "", LEAK(100)), "1+1");
}

Test(fleet, a_leak_that_its_host_no_longer_repeats_is_not_running)
{
	expect_causes(EVENT("a", 2, 1700007000, OLD, LEAK(100)) NOW("a", OLD, LEAK(100))
		      EVENT("b", 2, 1700007000, OLD, LEAK(100)), "2+1");
}

Test(fleet, blame_outlasts_a_lost_store)
{
	expect_causes(EVENT("a", 1, 1700007000, OLD, LEAK(100) SITE(100, "keep"))
		      EVENT("a", 1, 1700008000, OLD, "'verdict':'undecided','growing':true")
		      NOW("a", OLD, LEAK(100)), "s1+0");
}

Test(fleet, a_profile_has_holders_and_one_tower_for_a_program)
{
	const char *path = log_of(NOW("a", OLD, LEAK(100) KEPT(100, "open", "a.js")));

	cr_expect_str_eq(leakd_run("report", "--format", "folded", path).out, "api;[leak];open 9\n");
}

Test(fleet, a_page_leads_with_the_whole_fleet)
{
	const char *path = log_of(NOW("a", OLD, LEAK(100) KEPT(100, "<b>", "a.js"))
				  NOW("<b>", OLD, LEAK(100) KEPT(100, "<b>", "a.js")));
	const char *out = leakd_run("report", "--format", "html", path).out;

	expect_text(out, "<h1>1 cause of leaks, 703 KiB/h in all, among 2 subjects on 2 hosts.");
	expect_text(out, "<dt>Versions<dd>shop/api:1.4 (2)");
	expect_no_text(out, "<b>");
	expect_text(leakd_run("report", "--name", "other", path).out, "No subject fits");
}

Test(fleet, names_the_service_and_the_first_to_reach_its_limit)
{
	const char *out = leakd_run("report", log_of(
		EVENT("a", 1, 1700008400, ",'pod':'api-0'", LEAK(100) ",'seconds_to_limit':2400")
		NOW("b", ",'pod':'api-1'", LEAK(100) ",'seconds_to_limit':2000"))).out;

	expect_text(out, "in about 30 min for api (pid 1, pod api-0) on a\n");
	expect_text(out, "Services    api (2)");
}
/* clang-format on */

Test(fleet, a_version_is_named_as_people_name_it)
{
	static const char *const wanted[] = { "1.4",	      "api:1.4",
					      "shop/api:1.*", "sha256:abcdef0",
					      "abcdef0",      "2.0.1",
					      "v2.0.1",	      "3.1.4" };
	static const char *const others[] = {
		"1.5", "pi:1.4", "5000/shop/api", "abc", "2.0", "3.1"
	};
	const struct subject subject = { .image = "hub:5000/shop/api:1.4@sha256:abcdef0123",
					 .version = "v2.0.1",
					 .name = "log4j-3.1.4.jar" };

	for (size_t i = 0; i < COUNT(wanted); i++)
		cr_expect(subject_has_version(&subject, wanted[i]), "%s", wanted[i]);
	for (size_t i = 0; i < COUNT(others); i++)
		cr_expect(!subject_has_version(&subject, others[i]), "%s", others[i]);
}

Test(fleet, a_cut_stack_keeps_its_fingerprint)
{
	CLEARED(fleet)
	struct fleet fleet = fleet_in(shipped(
		ONE, "jq -c '.sites[0] += {truncated: true, fingerprint: \"00000000000000ff\"}'"));

	cr_expect_eq(site_fingerprint(fleet.causes->site), 0xff);
}

Test(fleet, prints_every_format_and_no_all_clear)
{
	static const char *const formats[] = { "text", "json", "html", "folded" };

	for (size_t i = 0; i < COUNT(formats); i++) {
		struct outcome outcome =
			leakd_run("report", "--format", formats[i],
				  shipped(ONE, "jq -c '.sites[0].bytes = 9 | .subject += "
					       "{command_line: \"hunter2\", host: \"\\u001b\"}'"));

		expect_text(outcome.out, "keep");
		cr_expect(!strstr(outcome.out, "hunter2") && !strchr(outcome.out, '\033'));
	}
	expect_text(leakd_run("report", log_of(EVENT("a", 1, 1700001000, OLD, STABLE))).out,
		    "No all-clear");
	expect_text(leakd_run("report", log_of("leakd: leak: api\n")).err, "--log-format json");
	expect_text(leakd_run("report", "/dev/zero").err, "over 64 MiB");
	expect_text(leakd_run("report", "/").err, "Is a directory");
}

static struct outcome versions_compared(const char *events)
{
	return leakd_run("diff", "--fail-on-leak", "version:1.4", "version:1.5", log_of(events));
}

Test(fleet, versions_are_compared_process_for_process)
{
#define THREE                                                                                      \
	ONE EVENT("b", 1, 1700001000, OLD, LEAK(100)) EVENT("c", 1, 1700001000, OLD, LEAK(100))
#define FIXED THREE EVENT("a", 2, 1700001000, NEW, STABLE)
	expect_text(versions_compared(THREE EVENT("a", 2, 1700001000, NEW, LEAK(100))).out,
		    "about the same rate");
	cr_expect_eq(versions_compared(FIXED).status, 0);
	cr_expect_eq(versions_compared(FIXED "{'subject':{'na").status, 4);
	expect_text(versions_compared(THREE).err, "nothing is recorded of version '1.5'");
}

/* clang-format off */
Test(fleet, versions_are_compared_by_their_holders)
{
#define HELD_BEFORE NOW("a", OLD, LEAK(100) KEPT(100, "open", "a.js"))
	const char *moved = HELD_BEFORE NOW("b", NEW, LEAK(100) KEPT(100, "recent", "a.js"));
	const char *out = versions_compared(moved).out;

	expect_text(out, "at about the same rate, but from another cause");
	expect_text(out, "gone      +352 KiB/h            -  open");
	expect_text(out, "new                -   +352 KiB/h  recent");
	expect_text(leakd_run("diff", "--format", "json", "version:1.4", "version:1.5", log_of(moved)).out,
		    "\"holders\":[{\"fate\":\"gone\",\"path\":\"open\"");
	expect_text(versions_compared(HELD_BEFORE NOW("b", NEW, LEAK(100))).out, "unknown   +352 KiB/h");
	expect_text(versions_compared(HELD_BEFORE NOW("b", OLD, LEAK(100))
				      NOW("c", NEW, LEAK(100) KEPT(100, "open", "a.js"))).out,
		    "remains   +352 KiB/h   +352 KiB/h");
}

Test(fleet, a_site_is_gone_only_if_the_later_sites_are_all_known)
{
	expect_text(versions_compared(ONE NOW("b", NEW, LEAK(100) ",'explained':1" SITE(100, "other"))).out,
		    "gone  ");
	expect_no_text(versions_compared(ONE NOW("b", NEW, LEAK(100) ",'explained':1"
						 KEPT(100, "open", "a.py"))).out, "gone  ");
	expect_no_text(versions_compared(ONE NOW("b", NEW, LEAK(100) ",'explained':1,'omitted_sites':2"
						 SITE(100, "other"))).out, "gone  ");
}

Test(fleet, a_site_is_not_gone_because_its_names_are)
{
#define LATER(frames) NOW("z", NEW, LEAK(100) ",'explained':1,'sites':[" FRAMES(100, frames) "]")
#define NAMED PATH("a", INLINED("keep", "0x10", "aa")) PATH("b", INLINED("audit", "0x20", "aa"))
	expect_text(versions_compared(NAMED LATER(AT("0x10", "aa", ""))).out,
		    "remains   +352 KiB/h   +352 KiB/h  keep");
	expect_no_text(versions_compared(NAMED LATER(AT("0x80", "bb", ""))).out, "gone  ");
	expect_no_text(versions_compared(NAMED LATER(AT("0x80", "bb", SERVE))).out, "gone  ");
}

Test(fleet, a_canary_shows_a_fix_only_on_evidence)
{
#define CANARY(host, subject, rest) NOW(host, NEW ",'pod':'api-canary-" host "'" subject, rest)
	expect_text(versions_compared(THREE CANARY("x", "", STABLE)).out, "3 of 3 leaking");
	cr_expect_eq(versions_compared(THREE CANARY("x", "", STABLE) CANARY("y", "", STABLE)
				       CANARY("z", "", "'verdict':'undecided'")).status, 0);
	expect_text(versions_compared(THREE CANARY("x", ",'ended':'oom_kill'", STABLE)).out,
		    "CANNOT TELL  api: it is not called a leak now, but it was killed");
	expect_text(versions_compared(ONE NOW("b", OLD, STABLE) NOW("c", OLD, STABLE)
				      CANARY("x", "", STABLE)).out, "steady by chance");
}

Test(fleet, a_log_that_spans_a_rollout_shows_the_fix_even_from_a_pipe)
{
	const char *before = shipped(THREE, "cat");
	const char *after = log_of(EVENT("a", 1, 1700008000, OLD ",'ended':'exit'", LEAK(100))
				   EVENT("vanished", 1, 1700002000, OLD, LEAK(100))
				   EVENT("a", 2, 1700009000, NEW, STABLE));

	expect_text(run_program(WORDS("sh", "-c", "cat $2 | $0 diff $1 -", leakd_path(), before, after)).out,
		    "FIXED  api: the leak is gone");
}

Test(fleet, the_reports_of_many_hosts_are_compared_as_a_fleet)
{
	const char *before = shipped(THREE, "jq -c '{schema: 1, findings: [.]}'");
	const char *after = log_of("{'schema':1,'findings':[" NOW("x", NEW, LEAK(100)) "]}");

	expect_text(leakd_run("diff", before, after).out, "3 of 3 leaking");
}
/* clang-format on */

Test(fleet, a_line_of_the_log_keeps_blamed_sites_and_counts_the_rest)
{
	CLEARED(report) struct report report = report_of("{" LEAK(1) SITE(1, "keep") "}");
	struct finding *finding = report.findings;
	const char *path = scratch_file("log", "");
	CLEARED(fleet) struct fleet fleet;

	while (finding->site_count < 10) {
		struct site *site = ARRAY_APPEND(finding->sites, finding->site_count);

		cr_assert_eq(site_copy(finding->sites, site), 0);
		site->role = finding->site_count <= 7 ? ROLE_LEAK : ROLE_BOUNDED;
	}
	cr_assert(freopen(path, "w", stderr));
	announce(OCCASION_STATUS, finding, FORMAT_JSON);
	fflush(stderr);
	fleet = fleet_in(path);
	cr_expect(fleet.report.findings->site_count == 7 &&
		  fleet.report.findings->omitted_sites == 3);
}

Test(fleet, the_log_repeats_a_leak_and_tells_new_blame_and_the_end)
{
	CLEARED(report)
	struct report report = report_of("{" LEAK(1) "},{" LEAK(1)
						 SITE(1, "keep") "},{'subject':{'ended':'exit'}}");
	struct status status = { 0 };

	cr_expect(status_is_due(&status, &report.findings[0], 1000, 600));
	cr_expect(!status_is_due(&status, &report.findings[0], 1100, 600));
	cr_expect(status_is_due(&status, &report.findings[1], 1100, 600));
	cr_expect(status_is_due(&status, &report.findings[1], 1700, 600));
	cr_expect(status_is_due(&status, &report.findings[2], 1701, 600));
	cr_expect(!status_is_due(&status, &report.findings[2], 99999, 600));
}

static void expect_version(uint32_t note_type, const char *owner, const char *note,
			   const char *data, const char *expected)
{
	struct program {
		Elf64_Ehdr file;
		Elf64_Phdr segments[2];
		Elf64_Nhdr note;
		char owner[4], text[32], data[32];
	} program = { { .e_ident = ELFMAG "\2", .e_phoff = sizeof(Elf64_Ehdr), .e_phnum = 2 },
		      { { PT_NOTE, 0, offsetof(struct program, note), .p_filesz = 48 },
			{ PT_LOAD, PF_W, offsetof(struct program, data) } },
		      { 4, 32, note_type } };
	AUTO(close) int fd = memfd_create("program", 0);
	AUTO(free) char *version = NULL;

	snprintf(program.owner, sizeof(program.owner), "%s", owner);
	snprintf(program.text, sizeof(program.text), "%s", note);
	snprintf(program.data, sizeof(program.data), "%s", data);
	cr_assert_eq(write(fd, &program, sizeof(program)), sizeof(program));
	version = origin_read_version(fd);
	cr_expect_str_eq(version ?: "", expected);
	for (off_t size = offsetof(struct program, data); size-- > 0;)
		cr_assert(ftruncate(fd, size) == 0 && !origin_read_version(fd));
}

Test(fleet, a_version_is_the_packages_or_modules_or_else_the_build_id)
{
	AUTO(free) char *own = origin_version(getpid());

	cr_assert_not_null(own);
	expect_text(run_program(WORDS("readelf", "-n", format_label("/proc/%d/exe", getpid()).text))
			    .out,
		    own);
	expect_version(0xcafe1a7e, "FDO", "{\"version\":\"2.1-3\"}", "", "2.1-3");
	expect_version(4, "Go", "a/b", "\nmod\tshop/api\tv1.2.0\th1:x\n", "v1.2.0");
	expect_version(4, "Go", "a/b", "\nmod\tshop/api\t(devel)\t\n", "a/b");
}

Test(fleet, a_damaged_log_is_survived)
{
	for (uint64_t seed = 1; seed <= 300; seed++) {
		char text[] = ONE EVENT("b", 2, 1700001000, NEW, LEAK(50) HOLDER(50));
		AUTO(fclose) FILE *out = fopen("/dev/null", "w");
		CLEARED(fleet) struct fleet fleet;

		text_damage(text, seed);
		fleet = fleet_in(log_of(text));
		cr_expect(fleet.records > 0 || fleet.report.incomplete);
		for (enum format format = FORMAT_TEXT; format <= FORMAT_FOLDED; format++)
			cr_expect_eq(fleet_print(&fleet, format, out), 0);
	}
}

Test(fleet, two_logs_are_compared)
{
	const char *before = shipped(ONE, "gzip");

	expect_text(leakd_run("diff", before, log_of(EVENT("a", 2, 1700002000, NEW, STABLE))).out,
		    "FIXED  api");
}

Test(fleet, a_profile_names_the_pod_under_labels_that_no_scraper_has)
{
	const char *path = shipped(ONE, "jq -c '.subject.pod = \"api-1\" | .sites[0].bytes = 9'");

	cr_expect_eq(
		run_program(WORDS("sh", "-c", "$0 report --format pprof $1 | zgrep -q subject_pod",
				  leakd_path(), path))
			.status,
		0);
}

#define CONTAINER_ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define CONTAINERD "containerd/io.containerd.runtime.v2.task/k8s.io/" CONTAINER_ID "/config.json"
#define DOCKER "var/lib/docker/containers/" CONTAINER_ID "/config.v2.json"

/* From a container's cgroup, on a host that has only this file. */
static void expect_image(const char *file, const char *settings, const char *image)
{
	static const char script[] = "rm -rf $0 && install -D $1 $0/$2";
	AUTO(free) char *root = text_format("%s/root", scratch_folder());
	struct subject subject = { 0 };
	int status;
	pid_t child;

	cr_assert_eq(run_program(WORDS("sh", "-c", script, root, log_of(settings), file)).status,
		     0);
	child = fork();
	if (child == 0)
		_exit(chroot(root) < 0 ||
		      survey_name_cgroup("/system.slice/docker-" CONTAINER_ID ".scope", &subject) <
			      0 ||
		      !text_equal(subject.image, image) || origin_image("other"));
	cr_expect(waitpid(child, &status, 0) == child && status == 0, "%s: %s", file, settings);
}

Test(fleet, an_image_is_read_from_each_runtimes_files)
{
	const char *of_cri = "{'annotations':{'io.kubernetes.cri.image-name':'shop/api:1.4'}}";

	if (geteuid() != 0)
		cr_skip_test("chroot needs root");
	expect_image("run/" CONTAINERD, of_cri, "shop/api:1.4");
	expect_image("host/run/" CONTAINERD, of_cri, "shop/api:1.4");
	expect_image("proc/1/root/run/k3s/" CONTAINERD, of_cri, "shop/api:1.4");
	expect_image("run/containers/storage/overlay-containers/" CONTAINER_ID
		     "/userdata/config.json",
		     "{'annotations':{'io.kubernetes.cri-o.ImageName':'api:2'}}", "api:2");
	expect_image(DOCKER, "{'Image':'sha256:ab','Config':{'Env':['A=b'],'Image':'api'}}", "api");
	expect_image(DOCKER, "{'Config':{'Image':''}}", NULL);
	expect_image(DOCKER, "{'Config':{'Image':7}}", NULL);
	expect_image(DOCKER, "{'Config':{'Image':'ap", NULL);
}
