/* The daemon as a service: its settings, its signals, its output and its store. Nothing is probed.
 */
#include "watching.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#define TENANT (TARGET("tenant"))
#define LIFE_SECONDS 10
#define SURVEY(target, ...)                                                                        \
	watch_start(WORDS("--tree", (target).pid_text.text, "--mode", "survey", ##__VA_ARGS__))

static struct outcome check_config(const char *text)
{
	return leakd_run("watch", "--check-config", "--config", scratch_file("leakd.conf", text));
}

Test(service, survey_mode_gives_a_verdict_and_never_probes)
{
	struct child target = child_start_ready(WORDS(TENANT, "leaky"));
	struct child daemon = SURVEY(target, "--log-format", "json", "--report-every", "250ms",
				     "--format", "json");
	const struct finding *finding;
	struct outcome outcome;

	WAIT_FOR(times_printed(daemon.out, "\"verdict\":\"leak\"") >= 6);
	cr_assert(investigation_of(&daemon) == 0 && !is_probed(target.pid));
	cr_assert_eq(times_printed(daemon.err, "\"event\":\"verdict\""), 1);
	outcome = watch_stop(&daemon);
	cr_assert(!strstr(outcome.err, "attaching") && !strstr(outcome.err, "command_line"));
	cr_assert(strstr(outcome.err, "\"host\":") && strstr(outcome.err, "\"version\":"));
	cr_assert(strstr(leakd_run("report", scratch_file("log", outcome.err)).out, " on 1 host"));
	finding = stored_finding(target.pid);
	cr_assert(finding->verdict == VERDICT_LEAK && finding->site_count == 0);
	cr_assert(strstr(outcome.out, "Not probed: the mode is survey"));
}

Test(service, without_privileges_it_surveys_and_says_why)
{
	struct child target = child_start_ready(WORDS(TENANT, "leaky"));
	struct child daemon = child_start(WORDS("setpriv", "--bounding-set", "-all", "--inh-caps",
						"-all", leakd_path(), "watch", "--tree",
						target.pid_text.text, "--state-dir", state_folder(),
						"--interval", "250ms", "--min-span", "4s"));

	WAIT_FOR(child_printed(daemon.err, "leakd: leak: leaky"));
	cr_assert_eq(times_printed(daemon.err, "surveying only"), 1);
	cr_assert(!strstr(watch_stop(&daemon).err, "attaching"));
}

Test(service, ends_at_its_duration_and_refuses_a_second_daemon)
{
	struct child target = child_start_ready(WORDS(TENANT, "steady")), daemon = SURVEY(target);
	const char *const *again =
		WORDS(leakd_path(), "watch", "--tree", target.pid_text.text, "--state-dir",
		      state_folder(), "--duration", "1s", "--format", "json");
	struct outcome outcome = run_program(again);

	cr_assert(outcome.status == 1 && strstr(outcome.err, "already using"), "%s", outcome.err);
	cr_assert_eq(leakd_run("pause", "--state-dir", state_folder()).status, 0);
	cr_assert(strstr(watch_stop(&daemon).err, "paused"), "the first daemon lost its socket");
	outcome = run_program(again);
	cr_assert(outcome.status == 0 && last_report(outcome.out).subjects == 1, "%s", outcome.err);
}

Test(service, refuses_bad_input_in_one_line)
{
	const struct {
		const char *const *words;
		int status;
		const char *says;
	} cases[] = {
		{ WORDS("watch", "--mode", "all"), 2, "survey, probe or scan" },
		{ WORDS("watch", "--tree", "1", "--cgroup", "/"), 2, "one scope" },
		{ WORDS("watch", "--interval", "1ms"), 2, "50ms or more" },
		{ WORDS("watch", "--check-config", "--listen", "nowhere"), 2, "listen" },
		{ WORDS("watch", "--check-config", "--config", "/no/such"), 1, "/no/such" },
		{ WORDS("watch", "--tree", "4194303", "--state-dir", state_folder()), 1,
		  "4194303" },
		{ WORDS("report", "--since", "soon"), 2, "an age such as 2h" },
		{ WORDS("report", "--since", "1h", "--until", "2h"), 2, "later than" },
		{ WORDS("report", "--state-dir", state_folder()), 1, "no store" },
		{ WORDS("pause", "--state-dir", state_folder()), 1, "--state-dir" },
	};

	for (size_t i = 0; i < COUNT(cases); i++) {
		const char *words[8] = { leakd_path() };
		struct outcome outcome;

		for (size_t j = 0; cases[i].words[j]; j++)
			words[j + 1] = cases[i].words[j];
		outcome = run_program(words);
		cr_assert(outcome.status == cases[i].status && strstr(outcome.err, cases[i].says) &&
				  strchr(outcome.err, '\n')[1] == '\0',
			  "case %zu: status %d: %s", i, outcome.status, outcome.err);
	}
	cr_assert(access(state_folder(), F_OK) < 0, "a refused command made the folder");
}

Test(service, reads_a_configuration_as_people_write_it_and_flags_win)
{
	const char *path = scratch_file("leakd.conf", "\xef\xbb\xbf# ours\r\n[watch]\r\n"
						      "  Min_Span = 1h ; patient\r\n"
						      "  budget: \"2%\"\r\n"
						      "cgroup = /sys/fs/cgroup/shop\r\n"
						      "exclude = backup*\r\nexclude = 'a # b'\r\n"
						      "on-near-limit = drain ; restart # soon\r\n"
						      "interval = 30s");
	struct outcome outcome = leakd_run("watch", "--interval", "5s", "--tree", "1", "--config",
					   path, "--check-config");
	const char *const *lines = WORDS("min-span = 3600s\n", "budget = 2%\n", "interval = 5s\n",
					 "tree = 1\n", "exclude = backup*\nexclude = \"a # b\"\n",
					 "on-near-limit = drain ; restart # soon\n");

	for (; *lines; lines++)
		cr_assert(strstr(outcome.out, *lines), "%s%s", outcome.out, outcome.err);
	cr_assert(!strstr(outcome.out, "cgroup"));
	cr_assert(strstr(
		check_config("show-command-lines = Yes\non-near-limit = \"drain --now\"").out,
		"show-command-lines = true\non-near-limit = drain --now\n"));
	cr_assert_str_eq(check_config(outcome.out).out, outcome.out);
}

Test(service, a_user_with_no_store_is_pointed_at_the_systems)
{
	const char *script = "mount -t tmpfs none /var/lib && mkdir -m 700 /var/lib/leakd && "
			     "install \"$0\" /var/lib/program && "
			     "setpriv --reuid=65534 env -i HOME=/none /var/lib/program report";
	struct outcome outcome =
		run_program(WORDS("unshare", "--mount", "sh", "-c", script, leakd_path()));

	cr_assert(outcome.status == 1 && strstr(outcome.err, "/var/lib/leakd/") &&
			  strstr(outcome.err, "try sudo"),
		  "status %d: %s", outcome.status, outcome.err);
}

Test(service, refuses_a_bad_configuration_by_line)
{
	static const char *const cases[][2] = {
		{ "\n# one\nbudget = lots\n", "line 3: budget: 'lots'" },
		{ "mode = scan\nintervall = 1s\n", "line 2: unknown setting" },
		{ "mode = scan\nprobe everything\nbudget = 0\n", "line 2: expected NAME = VALUE" },
		{ "mode = scan\r\nmode = probe\r\n", "line 2: mode is set twice" },
		{ "[other]\nmode = scan\n", "line 2: unknown section" },
		{ "state-dir = here\n", "line 1: state-dir" },
		{ "allocator = alone\n", "line 1: allocator" },
	};

	for (size_t i = 0; i < COUNT(cases); i++) {
		struct outcome outcome = check_config(cases[i][0]);

		cr_assert(outcome.status == 1 && strstr(outcome.err, cases[i][1]), "%s",
			  outcome.err);
	}
}

Test(service, the_packaged_configuration_shows_the_defaults)
{
	struct outcome uncommented =
		run_program(WORDS("sed", "-n", "s/^#\\([a-z]\\)/\\1/p", "packaging/leakd.conf"));
	struct outcome packaged =
		leakd_run("watch", "--check-config", "--config", "packaging/leakd.conf");

	cr_assert(packaged.status == 0 && strstr(uncommented.out, "budget"));
	cr_assert_str_eq(packaged.out, check_config("").out);
	cr_assert_str_eq(packaged.out, check_config(uncommented.out).out);
}

Test(service, sighup_takes_a_good_file_and_keeps_the_old_settings_after_a_bad_one)
{
	struct child target = child_start_ready(WORDS(TENANT, "leaky"));
	struct child daemon = SURVEY(target, "--config", scratch_file("leakd.conf", ""));
	AUTO(free)
	char *accepting = text_format("suppressions = %s\nreport-every = 250ms\nformat = json",
				      scratch_file("accepted", "process:leaky\n"));
	size_t reports;

	WAIT_FOR(stored_as(target.pid, VERDICT_LEAK));
	scratch_file("leakd.conf", accepting);
	kill(daemon.pid, SIGHUP);
	WAIT_FOR(child_printed(daemon.out, "\"suppressed\":true"));
	WAIT_FOR(stored_as(target.pid, VERDICT_STABLE));

	scratch_file("leakd.conf", "format = text\nbudget = 0\n");
	kill(daemon.pid, SIGHUP);
	WAIT_FOR(child_printed(daemon.err, "line 2: budget"));
	reports = times_printed(daemon.out, "\"suppressed\":true");
	WAIT_FOR(times_printed(daemon.out, "\"suppressed\":true") > reports);

	scratch_file("leakd.conf", "exclude = leak*\nformat = json\n");
	kill(daemon.pid, SIGHUP);
	WAIT_FOR(child_printed(daemon.err, "nothing is left in the scope"));
	cr_assert_eq(last_report(watch_stop(&daemon).out).finding_count, 0);
	cr_assert_eq(stored_finding(target.pid)->subject.ended, ENDING_NONE);
}

static bool hears(int fd, const char *start)
{
	char message[256] = "";

	return recv(fd, message, sizeof(message) - 1, MSG_DONTWAIT) > 0 &&
	       text_starts_with(message, start);
}

Test(service, tells_the_service_manager)
{
	AUTO(close) int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct child target = child_start_ready(WORDS(TENANT, "steady")), daemon;
	struct sockaddr_un address = { AF_UNIX };

	snprintf(address.sun_path, sizeof(address.sun_path), "%s/notify", scratch_folder());
	cr_assert_eq(bind(fd, (struct sockaddr *)&address, sizeof(address)), 0);
	setenv("NOTIFY_SOCKET", address.sun_path, 1);
	setenv("WATCHDOG_USEC", "3000000", 1);
	daemon = SURVEY(target);
	WAIT_FOR(hears(fd, "READY=1"));
	WAIT_FOR(hears(fd, "WATCHDOG=1"));
	kill(daemon.pid, SIGHUP);
	WAIT_FOR(hears(fd, "RELOADING=1\nMONOTONIC_USEC="));
	WAIT_FOR(hears(fd, "READY=1"));
	watch_stop(&daemon);
	WAIT_FOR(hears(fd, "STOPPING=1"));
}

Test(service, output_that_nobody_reads_stalls_nothing)
{
	struct child target = child_start_ready(WORDS(TENANT, "leaky")), daemon;
	const char *pipe_path = scratch_file("pipe", "");
	AUTO(close) int fd = -1;

	cr_assert(unlink(pipe_path) == 0 && mkfifo(pipe_path, 0600) == 0);
	fd = open(pipe_path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
	while (write(fd, "full", 4) > 0)
		continue;
	daemon = child_start(WORDS("sh", "-c", "exec \"$@\" >\"$0\" 2>&1", pipe_path, leakd_path(),
				   "watch", "--tree", target.pid_text.text, "--mode", "survey",
				   "--state-dir", state_folder(), "--interval", "250ms",
				   "--min-span", "4s", "--report-every", "100ms"));
	WAIT_FOR(leakd_run("report", "--state-dir", state_folder()).status == 0);
	WAIT_FOR(stored_as(target.pid, VERDICT_LEAK));
	kill(daemon.pid, SIGTERM);
	cr_assert_eq(child_finish(&daemon).status, 1);
}

Test(service, keeps_watching_on_a_full_disk)
{
	struct child target = child_start_ready(WORDS(TENANT, "leaky")), daemon = SURVEY(target);

	cr_assert_eq(
		prlimit(daemon.pid, RLIMIT_FSIZE, &(struct rlimit){ 4096, RLIM_INFINITY }, NULL),
		0);
	WAIT_FOR(child_printed(daemon.err, "its disk is full") &&
		 child_printed(daemon.err, "leakd: leak: leaky"));
	kill(target.pid, SIGKILL);
	WAIT_FOR(child_printed(daemon.err, "leakd: ended: leaky"));
	prlimit(daemon.pid, RLIMIT_FSIZE, &(struct rlimit){ RLIM_INFINITY, RLIM_INFINITY }, NULL);
	WAIT_FOR(child_printed(daemon.err, "the store works again"));
	cr_assert(stored_as(target.pid, VERDICT_LEAK) && stored_finding(target.pid)->subject.ended);
	cr_assert_eq(times_printed(daemon.err, "its disk is full"), 1);
	watch_stop(&daemon);
}

Test(service, a_leak_that_the_store_could_not_take_is_still_reported)
{
	struct child target = child_start_ready(WORDS(TENANT, "leaky"));
	struct child daemon = SURVEY(target, "--min-span", "8s");
	AUTO(free) char *log = text_format("%s/leakd.db-wal", state_folder());
	struct stat status;

	/* No file can grow past what the store's log has reached. */
	cr_assert_eq(stat(log, &status), 0);
	cr_assert_eq(prlimit(daemon.pid, RLIMIT_FSIZE,
			     &(struct rlimit){ status.st_size, RLIM_INFINITY }, NULL),
		     0);
	WAIT_FOR(child_printed(daemon.err, "its disk is full") &&
		 stored_as(target.pid, VERDICT_LEAK));
	watch_stop(&daemon);
	cr_assert(strstr(leakd_run("report", "--state-dir", state_folder()).out, "could not save"));
}

/* Each life is far shorter than --min-span, and each has a daemon of its own. */
Test(service, a_crash_loop_is_a_leak_across_restarts_of_the_daemon)
{
	struct child loop = child_start(WORDS("sh", "-c", "while :; do $0 hoarder; done", TENANT));
	bool leaks = false;

	for (size_t life = 1; !leaks; life++) {
		struct child daemon;
		pid_t pid;

		cr_assert_leq(life, 6, "the earlier lives were forgotten");
		WAIT_FOR(times_printed(loop.out, "ready") == life);
		pid = investigation_of(&loop); /* its only child */
		daemon = SURVEY(loop, "--min-span", "1h");
		WAIT_FOR(stored_finding(pid)->span_seconds >= LIFE_SECONDS);
		leaks = stored_as(pid, VERDICT_LEAK);
		kill(pid, SIGKILL);
		WAIT_FOR(stored_finding(pid)->subject.ended);
		watch_stop(&daemon);
	}
}

Test(service, keeps_command_lines_only_when_asked)
{
	struct child target = child_start_ready(WORDS(TENANT, "leaky", "shop", "--token=hunter2"));
	struct child daemon = SURVEY(target, "--format", "json", "--log-format", "json");
	struct outcome outcome;

	WAIT_FOR(stored_as(target.pid, VERDICT_LEAK));
	outcome = watch_stop(&daemon);
	cr_assert(!strstr(outcome.out, "hunter2") && !strstr(outcome.err, "hunter2"));
	cr_assert_eq(run_program(WORDS("grep", "-r", "hunter2", state_folder())).status, 1);
	daemon = SURVEY(target, "--format", "json", "--show-command-lines");
	WAIT_FOR(run_program(WORDS("grep", "-r", "hunter2", state_folder())).status == 0);
	cr_assert(strstr(watch_stop(&daemon).out, "hunter2"));
}

Test(service, the_log_has_a_last_word_and_the_end_of_what_went_unwatched)
{
	struct child target = child_start_ready(WORDS(TENANT, "leaky", "shop", "--token=hunter2"));
	struct child other = child_start_ready(WORDS(TENANT, "steady"));
	struct child daemon =
		SURVEY(target, "--log-format", "json", "--format", "json", "--show-command-lines");
	CLEARED(report) struct report last = { 0 };
	struct outcome outcome;

	WAIT_FOR(stored_as(target.pid, VERDICT_LEAK));
	outcome = watch_stop(&daemon);
	last = last_report(outcome.out);
	cr_assert(strstr(outcome.err, format_label("\"time\":%.15g", last.findings->time).text));
	kill(target.pid, SIGKILL);
	child_finish(&target);
	daemon = SURVEY(other, "--log-format", "json");
	WAIT_FOR(child_printed(daemon.err, "\"event\":\"ended\""));
	cr_assert(!strstr(watch_stop(&daemon).err, "hunter2"));
}

Test(service, starts_whatever_the_list_of_barred_programs_holds)
{
	struct child target = child_start_ready(WORDS(TENANT, "steady")), daemon;

	cr_assert_eq(mkdir(state_folder(), 0700), 0);
	scratch_file("state/leakd.barred", "");
	daemon = watch_start(WORDS("--tree", target.pid_text.text));
	cr_assert(!strstr(watch_stop(&daemon).err, "leakd.barred"));
	scratch_file("state/leakd.barred", "{");
	daemon = watch_start(WORDS("--tree", target.pid_text.text));
	cr_assert(strstr(watch_stop(&daemon).err, "Not probed: leakd.barred"));
}

Test(service, ends_what_went_while_it_was_away_and_nothing_else)
{
	struct child gone = child_start_ready(WORDS(TENANT, "steady"));
	struct child elsewhere = child_start_ready(WORDS(TENANT, "steady"));
	struct child watched = child_start_ready(WORDS(TENANT, "steady")), daemon = SURVEY(gone);

	watch_stop(&daemon);
	daemon = SURVEY(elsewhere);
	watch_stop(&daemon);
	kill(gone.pid, SIGKILL);
	child_finish(&gone);
	daemon = SURVEY(watched, "--format", "json");
	cr_assert_eq(last_report(watch_stop(&daemon).out).subjects, 1);
	cr_assert_eq(stored_finding(gone.pid)->subject.ended, ENDING_EXIT);
	cr_assert_eq(stored_finding(elsewhere.pid)->subject.ended, ENDING_NONE);
}

Test(service, a_hundred_kills_lose_nothing_that_was_reported)
{
	struct child target = child_start_ready(WORDS(TENANT, "leaky")), daemon = SURVEY(target);
	double latest = 0;

	WAIT_FOR(stored_as(target.pid, VERDICT_LEAK));
	for (uint64_t round = 1; round <= 100; round++) {
		struct outcome outcome;
		struct report report;

		kill(daemon.pid, SIGKILL);
		outcome = child_finish(&daemon);
		cr_assert_eq(outcome.status, 128 + SIGKILL, "%s", outcome.err);
		outcome = leakd_run("report", "--state-dir", state_folder(), "--format", "json");
		cr_assert_eq(outcome.status, 0, "%s", outcome.err);
		report = last_report(outcome.out);
		cr_assert(report.finding_count == 1 && report.findings[0].time >= latest);
		latest = report.findings[0].time;
		report_clear(&report);
		daemon = leakd_start("watch", "--tree", target.pid_text.text, "--mode", "survey",
				     "--state-dir", state_folder(), "--interval", "50ms",
				     "--min-span", "4s");
		usleep(hash_word(round) % 150000);
	}
}
