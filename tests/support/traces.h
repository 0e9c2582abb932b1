/* Running `leakd trace` until it has enough evidence. */
#pragma once

#include "reports.h"

/* Starts a trace that prints JSON each second. */
#define trace_start(...)                                                                           \
	leakd_start("trace", "--format", "json", "--report-every", "1s", __VA_ARGS__)

/* The finding for a process name, or the first if `comm` is NULL; NULL if there is none. */
const struct finding *finding_named(const struct report *report, const char *comm);
/* The first site with role leak that has this function in its stack, or NULL. */
const struct site *blamed(const struct finding *finding, const char *function);
size_t blamed_count(const struct finding *finding);

/* What a report must show of a subject. All but `seconds` may be NULL. */
struct sight {
	const char *comm;
	double seconds;
	const char *function; /* blamed */
	bool (*holds)(const struct finding *finding);
};

struct report trace_await_sight(struct child *tracer, const struct sight *sight); /* that report */
struct finding trace_program_until(const char *const *words, const char *budget_flag,
				   const struct sight *sight);
/* Wait until a report shows the subject traced for `seconds` and, if given, `function` blamed. */
void trace_await(struct child *tracer, const char *comm, double seconds, const char *function);
struct report trace_interrupt(struct child *tracer); /* as Ctrl-C does; gives the final report */
/* Starts a program and traces it as above. It must come to no harm. */
struct finding trace_program(const char *const *words, const char *budget_flag, double seconds,
			     const char *function);

#define expect_near(value, truth, tolerance)                                                       \
	cr_expect((value) >= (truth) * (1 - (tolerance)) &&                                        \
			  (value) <= (truth) * (1 + (tolerance)),                                  \
		  #value " is %g, not about %g", (double)(value), (double)(truth))
