/* Drives `leakd top` in a tmux server of the test's own, and reads its screen. */
#include "reports.h"
#include "store/store.h"

#define tmux(...) run_program(WORDS("tmux", "-u", "-S", socket_path().text, __VA_ARGS__))

struct path {
	char text[100];
};

static struct path socket_path(void)
{
	struct path path;

	snprintf(path.text, sizeof(path.text), "%s/tmux", scratch_folder());
	return path;
}

static const char *screen(void)
{
	return tmux("capture-pane", "-p").out;
}

#define WAIT_TO_SEE(text) WAIT_FOR(strstr(screen(), text))

static void start_top(const char *scope, const char *value)
{
	if (run_program(WORDS("sh", "-c", "command -v tmux")).status != 0)
		cr_skip_test("tmux is not installed");
	child_start(WORDS("tmux", "-D", "-u", "-f", "/dev/null", "-S", socket_path().text));
	WAIT_FOR(tmux("-N", "start-server").status == 0);
	cr_assert_eq(tmux("new-session", "-d", "-x", "160", "-y", "30", "sh", "-c",
			  "trap : INT; \"$@\"; echo \"status $?\"; read -r _", "sh", leakd_path(),
			  "top", scope, value, "--interval", "250ms", "--min-span", "5s")
			     .status,
		     0);
}

static void store_findings(struct report report)
{
	AUTO(store_close) struct store *store = NULL;
	struct error error;

	cr_assert(store_open_writer(scratch_folder(), NULL, &store, NULL, &error) == 0, "%s",
		  error.text);
	for (size_t i = 0; i < report.finding_count; i++)
		cr_assert(store_put(store, i + 1, &report.findings[i], true, &error) == 0);
	cr_assert(store_commit(store, &(struct report){ .time = report.time }, true, &error) == 0,
		  "%s", error.text);
	report_clear(&report);
}

Test(top, ranks_a_store_by_growth_and_opens_the_stacks)
{
	store_findings(incident());
	start_top("--state-dir", scratch_folder());
	WAIT_TO_SEE("q quit");
	expect_text(screen(), "the daemon is not running");
	expect_text(screen(), "+346 MiB/h   1.2 GiB 2 h 20 min  ▁▂▂▃▃▄▄▅");
	tmux("send-keys", "Down", "Enter");
	WAIT_TO_SEE("→ remember_token   service.c:46");
	tmux("send-keys", "t");
	WAIT_TO_SEE("Only a running process can be traced");
	tmux("resize-window", "-x", "5", "-y", "2");
	tmux("send-keys", "End", "Right", "q", "s", "s");
	tmux("resize-window", "-x", "160", "-y", "30");
	WAIT_TO_SEE("LIMIT IN▲");
	tmux("send-keys", "q");
	WAIT_TO_SEE("status 0");
}

Test(top, says_what_is_growing_and_how_old_that_is)
{
	double time = clock_wall_seconds() - 5 * 86400;
	struct report report =
		report_of("{'growing':true,'time':%.0f,'subject':{'pid':7,'comm':'cart'}}", time);

	report.time = time;
	store_findings(report);
	start_top("--state-dir", scratch_folder());
	WAIT_TO_SEE("\ngrowing ");
	WAIT_TO_SEE("cart (pid 7), as of 5 d");
}

Test(top, shows_hostile_names_as_text)
{
	store_findings(hostile_incident());
	start_top("--state-dir", scratch_folder());
	WAIT_TO_SEE("\\x1b[2J</title>");
	expect_text(screen(), "leakd top");
}

Test(top, surveys_by_itself_and_traces_on_request)
{
	struct child shop = child_start_ready(WORDS(TARGET("shop"), "checkout"));

	start_top("--tree", shop.pid_text.text);
	WAIT_TO_SEE("\nleak ");
	expect_text(screen(), "surveying by itself");
	expect_text(screen(), shop.pid_text.text);
	tmux("send-keys", "t");
	WAIT_TO_SEE("Press Enter");
	expect_text(tmux("capture-pane", "-p", "-S", "-").out, "→ print_receipt");
	tmux("send-keys", "Enter");
	WAIT_TO_SEE("q quit");
}

Test(top, needs_a_terminal)
{
	struct outcome outcome = leakd_run("top", "--state-dir", scratch_folder());

	cr_expect_eq(outcome.status, 1);
	expect_text(outcome.err, "top needs a terminal");
}
