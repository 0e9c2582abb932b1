/* What happens when a subject has gone: how it ended, and what its successors are told. */
#pragma once

#include "judge/monitor/roster.h"

int endings_find(struct monitor *monitor);    /* and asks how they went */
void endings_settle(struct monitor *monitor); /* once those are known */
