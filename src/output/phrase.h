/* The words for a finding that text, HTML, diff and top have in common. They take findings whose
 * strings are clean: see report_copy_clean(). */
#pragma once

#include "model/finding.h"

/* Smaller times count from the start of a series, not from the epoch. */
#define EARLIEST_DATE 1e8

/* A line of text returned by value. What does not fit is cut, between characters. */
struct phrase {
	char text[1000];
};

PRINTF(1, 2) struct phrase phrase_of(const char *format, ...);
PRINTF(2, 3) void phrase_add(struct phrase *phrase, const char *format, ...);
/* Cuts to `width` columns, ending in an ellipsis. */
struct phrase phrase_fit(const char *text, size_t width);
struct phrase phrase_pad(const char *text, size_t width); /* cuts, or fills with spaces */
size_t phrase_width(const char *text);			  /* in a terminal's columns */

struct label phrase_time(double seconds); /* 2026-03-01 14:05:09 UTC */
struct label phrase_share(double share);  /* 99%, 0.4% */
uint64_t phrase_round(uint64_t estimate); /* to two digits: more would claim too much */
struct label phrase_counted(uint64_t count, const char *noun); /* 1 block, 2 blocks */
struct label phrase_size(uint64_t bytes);		       /* 1.2 GiB, or - if unknown */
struct label phrase_growth(double bytes_per_second);	       /* +346 MiB/h, or - if unknown */

struct phrase phrase_remarks(const struct remark *remarks, size_t count);

const char *phrase_verdict(const struct finding *finding); /* its name, or "growing" */
struct label phrase_age(const struct finding *finding);	   /* 17 min ago; empty if it is current */
const char *phrase_name(const struct subject *subject);	   /* server */
struct phrase phrase_details(const struct subject *subject);  /* pid 4242, pod shop/api-7d9f */
struct phrase phrase_subject(const struct subject *subject);  /* both: server (pid 4242) */
struct phrase phrase_headline(const struct finding *finding); /* heap grows 346 MiB/h; now... */
struct phrase phrase_ending(const struct subject *subject);   /* empty while it lives */
struct phrase phrase_sparkline(const struct finding *finding, size_t width); /* or empty */
struct label phrase_time_left(const struct finding *finding);		     /* for a table */
struct phrase phrase_counters(const struct finding *finding);
struct phrase phrase_uses(const struct finding *finding);   /* its runtime and allocators */
struct phrase phrase_cost(const struct cost *cost);	    /* empty if it was not probed */
struct phrase phrase_totals(const struct finding *finding); /* outstanding and unlisted sites */
struct phrase phrase_advice(const struct finding *finding); /* or empty */
struct phrase phrase_summary(const struct report *report);  /* 1 leak among 10 subjects */
struct phrase phrase_losses(const struct report *report);   /* empty if there were none */

struct label phrase_hourly(double per_second, const char *unit); /* +3,600/h, or - */
/* descriptors grow +3,600/h (socket); 900 open of... Both are empty if there is nothing to say. */
struct phrase phrase_descriptors(const struct finding *finding);
struct phrase phrase_descriptors_beside(const struct finding *finding); /* under the headline */
struct label phrase_pace(const struct finding *finding); /* +346 MiB/h, or +3,600 fd/h */
struct phrase phrase_descriptor_site(const struct finding *finding, const struct site *site);

struct phrase phrase_site(const struct finding *finding, const struct site *site);
struct phrase phrase_site_size(const struct site *site);  /* holds 2 MiB in 2,000 blocks... */
struct phrase phrase_site_owner(const struct site *site); /* empty unless it was scanned */
struct phrase phrase_holder(const struct holder *holder); /* all but its path */
struct phrase phrase_function(const struct frame *frame); /* strdup, or libc.so.6+0x9a3c4 */
/* The same within `width`. A Go function loses its import path instead, and is never cut. */
struct phrase phrase_short_function(const struct frame *frame, size_t width);
struct phrase phrase_place(const struct frame *frame);	 /* service.c:46 (inlined) */
struct phrase phrase_site_name(const struct site *site); /* keep at service.c:46, from serve */
/* For a leak scattered over many sites, the innermost call that most of it is under; or empty. */
struct phrase phrase_common_caller(const struct finding *finding);

bool frame_is_in_library(const struct frame *frame);
bool frames_alike(const struct frame *left, const struct frame *right);
size_t sites_shared_frames(const struct site *left, const struct site *right); /* outermost ones */
/* The innermost frame that is the application's own, or NULL. One in a shared library with no
 * source is more likely a dependency's, and is taken only if there is no other. */
const struct frame *site_own_frame(const struct site *site);
/* The frame to name a site by: its own, or else the innermost with a name. NULL if it has none. */
const struct frame *site_best_frame(const struct site *site);
