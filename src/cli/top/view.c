#include "cli/top/view.h"
#include "output/heap/phrases.h"
#include "output/report.h"

#include <math.h>
#include <ncurses.h>
#include <string.h>

#define HEADING_ROWS 3
#define WIDE 100 /* columns, from which sparklines get more room */
#define WIDEST 180

enum { PAIR_LEAK = 1, PAIR_UNDECIDED };

void view_colours_start(void)
{
	const char *refused = getenv("NO_COLOR");

	if ((refused && refused[0]) || !has_colors())
		return;
	start_color();
	use_default_colors();
	init_pair(PAIR_LEAK, COLOR_RED, -1);
	init_pair(PAIR_UNDECIDED, COLOR_YELLOW, -1);
}

static uint64_t identity(const struct finding *finding)
{
	const struct subject *subject = &finding->subject;
	const char *path =
		subject->type == SUBJECT_CGROUP && subject->cgroup ? subject->cgroup : "";

	return hash_bytes((uint64_t)subject->pid << 8 | subject->type << 4 | !subject->ended, path,
			  strlen(path)) |
	       1;
}

static double sort_key(const struct finding *finding, enum order order)
{
	if (order == ORDER_SIZE)
		return (double)finding->bytes;
	if (order == ORDER_LIMIT)
		return finding->seconds_to_limit >= 0 ? -finding->seconds_to_limit : -INFINITY;
	return fmax(finding->growth_bytes_per_second, 0);
}

static int compare_rows(const void *left, const void *right, void *order)
{
	const struct finding *rows[] = { left, right };
	double keys[2][4];

	for (size_t i = 0; i < 2; i++) {
		keys[i][0] = rows[i]->subject.ended != ENDING_EXIT;
		keys[i][1] = sort_key(rows[i], *(const enum order *)order);
		keys[i][2] = (double)rows[i]->bytes;
		keys[i][3] = -(double)rows[i]->subject.pid;
	}
	return keys_compare(keys[0], keys[1], COUNT(keys[0]));
}

void view_sort(struct view *view)
{
	struct report *report = &view->feed.report;

	if (report->finding_count > 1)
		qsort_r(report->findings, report->finding_count, sizeof(struct finding),
			compare_rows, &view->order);
	view->selected = MAX(0, MIN(view->selected, (long)report->finding_count - 1));
	for (size_t i = 0; view->followed && i < report->finding_count; i++)
		if (identity(&report->findings[i]) == view->followed)
			view->selected = (long)i;
}

const struct finding *view_selected(const struct view *view)
{
	const struct report *report = &view->feed.report;

	return report->finding_count ? &report->findings[view->selected] : NULL;
}

void view_select(struct view *view, long row)
{
	view->selected = MAX(0, MIN(row, (long)view->feed.report.finding_count - 1));
	view->followed = view->selected > 0 ? identity(view_selected(view)) : 0;
}

void view_open(struct view *view)
{
	const struct finding *finding = view_selected(view);
	char *text = NULL;
	size_t size;
	FILE *out;

	if (!finding)
		return;
	if (view->detail && identity(finding) != view->followed) {
		view->message = (struct phrase){ "It has ended. q goes back to the list." };
		return;
	}
	out = open_memstream(&text, &size);
	if (!out)
		return;
	finding_print(finding, out);
	if (finding->site_count + finding->holder_count == 0 && finding->subject.pid &&
	    !finding->subject.ended)
		fputs("\n  There are no stacks for it yet. Press t to trace it now.\n", out);
	fclose(out);
	free(view->detail);
	view->detail = text;
	view->followed = identity(finding);
}

long view_page_rows(void)
{
	return MAX(1, LINES - HEADING_ROWS - 1);
}

static void draw_line(int row, attr_t style, const char *text)
{
	attrset(style);
	mvhline(row, 0, ' ' | style, COLS);
	mvaddstr(row, 0, phrase_fit(text, (size_t)MIN(COLS, WIDEST)).text);
	attrset(A_NORMAL);
}

static void draw_row(int row, const struct finding *finding, bool selected, size_t chart_width)
{
	attr_t style = selected ? A_REVERSE : A_NORMAL;
	struct phrase line = { "" };

	if (finding->verdict == VERDICT_LEAK)
		style |= A_BOLD | COLOR_PAIR(PAIR_LEAK);
	else if (finding->growing)
		style |= COLOR_PAIR(PAIR_UNDECIDED);
	phrase_add(&line, "%-11s %12s %9s %10s  %s  %s", phrase_verdict(finding),
		   phrase_pace(finding).text, phrase_size(finding->bytes).text,
		   phrase_time_left(finding).text,
		   phrase_pad(phrase_sparkline(finding, chart_width).text, chart_width).text,
		   phrase_subject(&finding->subject).text);
	if (phrase_age(finding).text[0])
		phrase_add(&line, ", as of %s", phrase_age(finding).text);
	if (finding_holds_growth(finding))
		phrase_add(&line, " → %s", finding->holders[0].path);
	else if (finding->site_count && finding->sites[0].role == ROLE_LEAK &&
		 finding->sites[0].frame_count)
		phrase_add(&line, " → %s", phrase_function(site_best_frame(finding->sites)).text);
	draw_line(row, style, line.text);
}

static void draw_list(struct view *view)
{
	const struct report *report = &view->feed.report;
	size_t chart_width = COLS < WIDE ? 8 : 16;
	long rows = view_page_rows();
	struct phrase heading = { "" };

	phrase_add(&heading, "%-11s %11s%s %8s%s %9s%s  %-*s  %s", "VERDICT", "GROWTH",
		   view->order == ORDER_GROWTH ? "▼" : " ", "SIZE",
		   view->order == ORDER_SIZE ? "▼" : " ", "LIMIT IN",
		   view->order == ORDER_LIMIT ? "▲" : " ", (int)chart_width, "HISTORY", "SUBJECT");
	draw_line(HEADING_ROWS - 1, A_BOLD | A_UNDERLINE, heading.text);
	view->first_row = MAX(MIN(view->first_row, view->selected), view->selected - rows + 1);
	for (long row = 0; row < rows && view->first_row + row < (long)report->finding_count; row++)
		draw_row(HEADING_ROWS + (int)row, &report->findings[view->first_row + row],
			 view->first_row + row == view->selected, chart_width);
}

static void draw_detail(struct view *view)
{
	long lines = 0, row;

	for (const char *next = view->detail; (next = strchr(next, '\n')); next++)
		lines++;
	view->first_line = MAX(0, MIN(view->first_line, lines - view_page_rows()));
	view->first_column = MAX(0, MIN(view->first_column, WIDEST));
	row = -view->first_line;
	for (const char *next = view->detail, *end;
	     row < view_page_rows() && (end = strchr(next, '\n')); next = end + 1, row++) {
		struct phrase line = { "" };
		const char *shown = line.text;

		if (row < 0)
			continue;
		phrase_add(&line, "%.*s", (int)(end - next), next);
		for (long i = 0; i < view->first_column && *shown; i++)
			shown += MAX(1, mblen(shown, strlen(shown)));
		draw_line(HEADING_ROWS + (int)row,
			  next == view->detail || text_starts_with(next, "    →") ? A_BOLD
										  : A_NORMAL,
			  shown);
	}
}

void view_draw(struct view *view)
{
	const char *keys =
		view->detail ? "arrows scroll   t trace   q back"
			     : "↑↓ select   Enter details and stacks   t trace   s sort   q quit";
	struct phrase summary = phrase_summary(&view->feed.report);
	struct phrase losses = phrase_losses(&view->feed.report);

	if (losses.text[0])
		phrase_add(&summary, "; %s", losses.text);
	erase();
	draw_line(0, A_BOLD, phrase_of("leakd top: %s", view->feed.origin.text).text);
	draw_line(1, A_NORMAL, summary.text);
	if (view->detail)
		draw_detail(view);
	else
		draw_list(view);
	draw_line(LINES - 1, A_REVERSE, view->message.text[0] ? view->message.text : keys);
	refresh();
}
