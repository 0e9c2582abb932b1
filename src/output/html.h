/* The parts of the HTML page. */
#pragma once

#include "output/formats.h"

extern const char html_style[], html_script[];

void html_escape(FILE *out, const char *text); /* safe between tags and in a quoted attribute */
/* The text, escaped, between two pieces of markup; nothing at all if there is no text. */
void html_between(FILE *out, const char *before, const char *text, const char *after);
void html_if_any(FILE *out, const char *before, const char *text, const char *after);
void html_begin(FILE *out, const char *title, const struct report *report); /* up to its notes */
void html_end(FILE *out);
void html_stack(FILE *out, const struct site *site);
void html_chart(FILE *out, const struct finding *finding);
int html_flame_graph(FILE *out, const struct finding *finding);
