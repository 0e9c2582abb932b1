/* The one judge: evidence in, a finding out. It has no clock, does no I/O and writes no English, so
 * the same evidence always gives the same finding, whether `trace`, `watch` or `trend` brought it.
 * Nobody changes a verdict, a kind or a role afterwards. */
#pragma once

#include "model/evidence.h"

/* Fills an initialised finding. Only -ENOMEM can fail it. */
int judge(const struct evidence *evidence, struct finding *finding);
