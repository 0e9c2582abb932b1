/* Tracing a program in some language until its report says what a test waits for. */
#pragma once

#include "support.h"

/* The program that `variable` names, or else `usual`. Fails the test if it is not there. */
const char *installed_program(const char *variable, const char *usual);
/* The same for one that a cross-built root does not have, where the test is skipped. */
const char *optional_program(const char *variable, const char *usual);

/* The first finding that `enough` accepts, among reports made each second. `flag` may be NULL. */
struct finding trace_until(const struct child *target, bool (*enough)(const struct finding *),
			   const char *flag);

const struct frame *frame_named(const struct site *site, const char *part);	      /* or NULL */
const struct frame *first_own_frame(const struct site *site);			      /* or NULL */
const struct counter *counter_named(const struct finding *finding, const char *name); /* or NULL */
bool texts_mention(const struct remarks *remarks, const char *part);
