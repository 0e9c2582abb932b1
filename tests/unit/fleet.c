/* Logs of many hosts: as shippers save them, merged, and compared by version. */
#include "output/fleet.h"
#include "daemon/status.h"
#include "import/logs.h"
#include "reports.h"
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
	cr_expect(cause->hosts.count == 4 && cause->versions.count == 2);
	cr_expect(cause[1].holder && cause[1].bytes_per_second[PRESENCE_RUNNING] == 100);
	cr_expect(!cause[2].site && !cause[2].holder && cause[2].leaks);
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

Test(fleet, an_image_is_read_from_the_runtimes_files)
{
	static const char script[] =
		"mkdir -p $0/run/containerd/io.containerd.runtime.v2.task/k8s.io/abc && cd "
		"$0/run/*/*/*/abc &&"
		" echo '{\"annotations\":{\"io.kubernetes.cri.image-name\":\"shop/api:1.4\"}}' "
		">config.json";
	const char *root = scratch_folder();
	int status;
	pid_t child;

	if (geteuid() != 0)
		cr_skip_test("chroot needs root");
	cr_assert_eq(run_program(WORDS("sh", "-c", script, root)).status, 0);
	child = fork();
	if (child == 0)
		_exit(chroot(root) < 0 || !text_equal(origin_image("abc"), "shop/api:1.4") ||
		      origin_image("other"));
	cr_assert(waitpid(child, &status, 0) == child && status == 0);
}
