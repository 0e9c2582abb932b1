/* The parts of the HTML page. */
#pragma once

#include "output/formats.h"

extern const char html_style[], html_script[];

void html_escape(FILE *out, const char *text); /* safe between tags and in a quoted attribute */
void html_chart(FILE *out, const struct finding *finding);
int html_flame_graph(FILE *out, const struct finding *finding);
