/* Making reports by hand, and reading what is printed of them. */
#pragma once

#include "output/report.h"
#include "support.h"

#include <string.h>

#define INCIDENT "tests/data/incident.json" /* made up, with most of what a report can hold */
/* An escape sequence, markup, quotes, a newline, a direction override and invalid UTF-8. */
#define HOSTILE "\033[2J</title><script>'\"\\;\n\xe2\x80\xae\xff"

#define expect_text(text, part) cr_expect(strstr(text, part), "no '%s' in:\n%s", part, text)
#define expect_no_text(text, part) cr_expect(!strstr(text, part), "'%s' in:\n%s", part, text)

/* From the JSON of its findings, written with ' for ". */
PRINTF(1, 2) struct report report_of(const char *findings_format, ...);
struct report incident(void);
struct report hostile_incident(void); /* every string of its first two findings is HOSTILE */
char *report_printed(const struct report *report, enum format format); /* a new string */
/* After a change that is meant, RECORD_GOLDEN=1 writes the file afresh. */
void expect_recorded(const struct report *report, enum format format, const char *path);
size_t occurrences(const char *text, const char *part);
/* Overwrites a few bytes with others from the same text, in a way that `seed` decides. */
void text_damage(char *text, uint64_t seed);

/* Sockets to a server that the test started at 127.0.0.1:PORT. */
int http_connect(const char *address);
char *http_read_all(int fd); /* until the server closes; a new string */
char *http_exchange(const char *address, const char *request);
char *http_get(const char *address, const char *path); /* the whole response */
const char *http_body(const char *response);
/* Waits for a child to log the address that it listens on, which follows `before`. */
struct label logged_address(const struct child *child, const char *before);
