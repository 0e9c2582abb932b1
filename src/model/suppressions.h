/* Call paths and processes that an operator has accepted. */
#pragma once

#include "model/finding.h"

struct suppressions;

int suppressions_load(const char *path, struct suppressions **suppressions, struct error *error);
/* The same from text; `name` stands for the file in messages. */
int suppressions_parse(const char *name, const char *text, struct suppressions **suppressions,
		       struct error *error);
void suppressions_free(struct suppressions *suppressions);
DEFINE_CLEANUP(struct suppressions *, suppressions_free)
/* With no site: whether a rule accepts the whole subject. */
bool suppressions_match(const struct suppressions *suppressions, const struct subject *subject,
			const struct site *site);
