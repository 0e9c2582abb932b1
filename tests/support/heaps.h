/* Censuses of a running program in any language, and of the same program with its heap damaged. */
#pragma once

#include "support.h"

/* The finding of `leakd heap`, asked for again while collections spoil it. */
struct finding heap_finding(const struct child *target);
const struct census_type *type_named(const struct finding *finding, const char *name); /* or NULL */
const struct holder *holder_named(const struct finding *finding, const char *path);    /* or NULL */
/* Fails the test unless parts add up to no more than their wholes. */
void expect_sound_census(const struct finding *finding);

/* Stops the target for good. Then, `rounds` times, it overwrites words of the objects that a census
 * visits, and expects another census to end soon, sound or refused, with the reader still whole. */
void expect_survives_damage(const struct child *target, int rounds);
