/* Writes what a hearing decided into a finding: its sites, holders, totals and remarks. */
#pragma once

#include "judge/sites/blame.h"

int listing_write(struct hearing *hearing, struct finding *finding);
