/* Prints reports, and chooses what they show. */
#pragma once

#include "model/finding.h"

enum format { FORMAT_TEXT, FORMAT_JSON, FORMAT_HTML, FORMAT_PPROF, FORMAT_FOLDED };

/* Whether reports can follow one another in a stream. In other formats, print only the last. */
bool format_repeats(enum format format);
/* Writes and flushes one report. A failed write is returned. */
int report_print(const struct report *report, enum format format, FILE *out);
/* They may hold secrets: every command drops them unless --show-command-lines is given. */
void report_drop_command_lines(struct report *report);
/* One finding as the text format gives it in full. Its strings must be clean. */
void finding_print(const struct finding *finding, FILE *out);

int json_write_line(const json_t *json, FILE *out); /* -ENOMEM if `json` is NULL */
int stream_finish(FILE *out, int result); /* flushes; returns a failed write, or else `result` */
