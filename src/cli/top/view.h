/* What is on the screen. */
#pragma once

#include "cli/top/feed.h"

enum order { ORDER_GROWTH, ORDER_SIZE, ORDER_LIMIT, ORDER_COUNT };

struct view {
	struct feed feed;
	enum order order;
	long selected, first_row; /* among the feed's findings */
	uint64_t followed;	  /* the subject that the selection stays on; 0 for the top row */
	char *detail;		  /* the open subject's text report, or NULL for the list */
	long first_line, first_column;
	struct phrase message; /* in place of the keys, until the next key */
};

void view_colours_start(void);
/* Orders the findings, and finds the followed subject among them again. */
void view_sort(struct view *view);
void view_select(struct view *view, long row);
const struct finding *view_selected(const struct view *view); /* NULL if there are none */
/* Shows the selected subject in full, or refreshes what is shown unless its subject has gone. */
void view_open(struct view *view);
long view_page_rows(void);
void view_draw(struct view *view);
