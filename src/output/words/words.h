/* The wording of remarks. A placeholder names an argument by its position:
 *   {0}                              a text as it is, or a plain number
 *   {0:bytes} {0:rate} {0:duration}  1.2 GiB; 346 MiB/h, from bytes a second; 2 h 20 min
 *   {0:count} {0:share} {0:time}     1,000; 99%, from 0.99; 2026-03-01 14:05:09 UTC
 *   {0:errno}                        Permission denied, from either sign
 *   {0:#block}                       1 block, 2 blocks
 *   {0:no|yes}                       the choice that a bool or an enum selects
 */
#pragma once

#include "model/finding.h"

struct wording {
	const char *code, *sentence;
};

/* Each file here is one table, which ends with { 0 }. */
#define WORD_TABLES(TABLE)                                                                         \
	TABLE(daemon_words)                                                                        \
	TABLE(ground_words)                                                                        \
	TABLE(heap_words)                                                                          \
	TABLE(import_words)                                                                        \
	TABLE(lang_words)                                                                          \
	TABLE(output_words)                                                                        \
	TABLE(tracer_words)                                                                        \
	TABLE(watch_words)
#define DECLARE_TABLE(table) extern const struct wording table[];
WORD_TABLES(DECLARE_TABLE)

/* Their sentences as one new string, not yet cleaned. NULL when out of memory. A code with no
 * wording, from another version, is given with its arguments. */
char *remarks_words(const struct remark *remarks, size_t count);
/* The finding's own advice, or else that for its kind, if there is anything to do. */
int advice_add(const struct finding *finding, struct remarks *advice);
