/* A finding's heap and its holders, in each format. Its strings must be clean. */
#pragma once

#include "output/formats.h"
#include "output/heap/phrases.h"

/* Each prints nothing for a finding that has no heap. */
void text_heap(const struct page *page, const struct finding *finding);
int html_heap(FILE *out, const struct finding *finding);

/* For the formats that know only stacks. Where a finding is about its heap and blames no site, its
 * sites become the paths that keep the heap, each with the bytes that end there. */
int report_put_paths_for_sites(struct report *report);
