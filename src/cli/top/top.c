/* `leakd top`, a live view of what grows: its options, the terminal, its keys and the loop. */
#include "cli/cli.h"
#include "cli/top/view.h"

#include <langinfo.h>
#include <limits.h>
#include <locale.h>
#include <ncurses.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>

#define TRACE_DURATION "30s"
#define ESCAPE 27
#define FAR (LONG_MAX / 2)

/* Containers often have neither a locale nor their terminal's description. */
static SCREEN *terminal_open(void)
{
	SCREEN *screen;

	if (!setlocale(LC_CTYPE, "") || strcmp(nl_langinfo(CODESET), "UTF-8") != 0)
		setlocale(LC_CTYPE, "C.UTF-8");
	screen = newterm(NULL, stdout, stdin);
	if (!screen)
		screen = newterm("vt100", stdout, stdin);
	if (!screen)
		return NULL;
	cbreak();
	noecho();
	curs_set(0);
	keypad(stdscr, true);
	set_escdelay(50);
	view_colours_start();
	return screen;
}

static void terminal_close(SCREEN *screen)
{
	endwin();
	delscreen(screen);
}
DEFINE_CLEANUP(SCREEN *, terminal_close)

/* Ctrl-C ends the trace early, with its report, and must not end the view. */
static int run_trace(pid_t pid)
{
	struct sigaction ignore = { .sa_handler = SIG_IGN }, before;
	struct label number = format_label("%d", pid);
	char *words[] = { "leakd", "trace", "-p", number.text, "--duration", TRACE_DURATION, NULL };
	pid_t child;
	int result;

	printf("leakd trace -p %d --duration " TRACE_DURATION "   (Ctrl-C ends it early)\n", pid);
	fflush(stdout);
	result = -posix_spawn(&child, "/proc/self/exe", NULL, NULL, words, environ);
	sigaction(SIGINT, &ignore, &before);
	if (result == 0)
		TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
	sigaction(SIGINT, &before, NULL);
	return result;
}

/* A store may be old, or another host's: its PID may be some other process here. */
static bool is_running_here(const struct subject *subject)
{
	CLEARED(subject) struct subject now = { 0 };

	return subject->pid && !subject->ended && survey_name_process(subject->pid, &now) == 0 &&
	       now.started_at > subject->started_at - 2 && now.started_at < subject->started_at + 2;
}

static void trace_selected(struct view *view)
{
	const struct finding *finding = view_selected(view);
	char typed[256];
	int result;

	if (!finding || !is_running_here(&finding->subject)) {
		view->message = (struct phrase){ "Only a running process can be traced." };
		return;
	}
	endwin();
	result = run_trace(finding->subject.pid);
	if (result < 0)
		log_line("cannot start the trace: %s", strerror(-result));
	fputs("\nPress Enter to go back.", stdout);
	fflush(stdout);
	if (read(STDIN_FILENO, typed, sizeof(typed)) <= 0)
		ungetch('q');
}

/* How far a key moves the selection or the text; 0 for any other key. */
static long rows_of(int key)
{
	const struct {
		int key, letter;
		long rows;
	} motions[] = {
		{ KEY_UP, 'k', -1 },
		{ KEY_DOWN, 'j', 1 },
		{ KEY_PPAGE, 'b', -view_page_rows() },
		{ KEY_NPAGE, ' ', view_page_rows() },
		{ KEY_HOME, 'g', -FAR },
		{ KEY_END, 'G', FAR },
	};

	for (size_t i = 0; i < COUNT(motions); i++)
		if (key == motions[i].key || key == motions[i].letter)
			return motions[i].rows;
	return 0;
}

/* False to quit. */
static bool handle_key(struct view *view, int key)
{
	view->message.text[0] = '\0';
	if (key == 'q' && !view->detail)
		return false;
	if (rows_of(key) && view->detail) {
		view->first_line += rows_of(key);
	} else if (rows_of(key)) {
		view_select(view, view->selected + rows_of(key));
	} else if (key == 't') {
		trace_selected(view);
	} else if (view->detail && (key == KEY_LEFT || key == KEY_RIGHT)) {
		view->first_column += (key == KEY_LEFT ? -COLS : COLS) / 2;
	} else if (key == 'q' || key == ESCAPE || key == KEY_BACKSPACE) {
		free(TAKE(view->detail));
	} else if (!view->detail && (key == '\n' || key == KEY_ENTER || key == KEY_RIGHT)) {
		view->first_line = view->first_column = 0;
		view_open(view);
	} else if (!view->detail && key == 's') {
		view->order = (view->order + 1) % ORDER_COUNT;
		view_select(view, 0);
		view_sort(view);
	}
	return true;
}

static void look_again(struct view *view)
{
	struct error error;

	if (feed_refresh(&view->feed, &error) < 0) {
		AUTO(free) char *clean = text_clean(error.text);

		view->message = phrase_fit(clean ? clean : "out of memory", (size_t)COLS);
		return;
	}
	view_sort(view);
	if (view->detail)
		view_open(view);
}

static bool terminal_is_gone(void)
{
	struct pollfd input = { STDIN_FILENO, 0 };

	return poll(&input, 1, 0) > 0;
}

static void interact(struct view *view, uint64_t interval)
{
	uint64_t due = clock_now() + interval;

	for (;;) {
		int key;

		if (clock_now() >= due) {
			look_again(view);
			due = clock_now() + interval;
		}
		view_draw(view);
		timeout((int)MIN((due - MIN(due, clock_now())) / MILLISECOND + 1, INT_MAX));
		key = getch();
		if (key == ERR ? terminal_is_gone() : !handle_key(view, key))
			return;
	}
}

static void view_clear(struct view *view)
{
	feed_clear(&view->feed);
	free(view->detail);
}

/* Takes over the terminal until the user quits. */
static int top_run(const struct top_options *options, struct error *error)
{
	CLEARED(view) struct view view = { 0 };
	AUTO(terminal_close) SCREEN *screen = NULL;
	int result;

	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
		return error_set(
			error, -ENOTTY,
			"top needs a terminal; 'leakd report --all' prints the same as text");
	result = feed_open(options, &view.feed, error);
	result = result ?: feed_refresh(&view.feed, error);
	if (result < 0)
		return result;
	screen = terminal_open();
	if (!screen)
		return error_set(error, -ENOENT,
				 "there is no description of this terminal; install ncurses-base "
				 "or set TERM");
	view_sort(&view);
	interact(&view, (uint64_t)(options->interval * SECOND));
	return 0;
}

static int run(int argc, char **argv)
{
	AUTO(free) char *configured = state_folder(NULL);
	struct top_options top = { .usual_folder = configured, .interval = 2, .min_span = 600 };
	const struct option_spec options[] = {
		{ "state-dir", &option_path, &top.folder, "show this daemon's folder" },
		{ "tree", &option_pid, &top.scope.pid, "survey this process and its descendants" },
		{ "cgroup", &option_path, &top.scope.path, "survey this cgroup and all below it" },
		{ "interval", &option_duration, &top.interval, "the time between looks (2s)" },
		{ "min-span", &option_duration, &top.min_span,
		  "the least history that its own survey calls a leak (10m)" },
	};
	const struct usage usage = { "[--state-dir DIR | --tree PID | --cgroup PATH] [OPTION...]",
				     "Shows what grows, fastest first. It reads the daemon's "
				     "findings and stacks; with a\n"
				     "scope, or where no daemon runs, it surveys by itself and "
				     "probes nothing until asked.",
				     options, COUNT(options) };
	int status = options_parse(&usage, argc, argv, NULL);
	struct error error;

	if (status != OPTIONS_PARSED)
		return status;
	if (!!top.folder + !!top.scope.pid + !!top.scope.path > 1)
		return usage_error(argv[0], "give only one of --state-dir, --tree and --cgroup");
	if (top.scope.pid || top.scope.path)
		top.scope.type = top.scope.pid ? SCOPE_TREE : SCOPE_CGROUP;
	return top_run(&top, &error) < 0 ? failure("%s", error.text) : EXIT_DONE;
}

COMMAND(top, 4, "show what grows, live", run);
