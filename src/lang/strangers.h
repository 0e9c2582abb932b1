/* Interpreters that leakd cannot read. */
#pragma once

#include "model/trace_evidence.h"

/* Adds a blind spot for each one that a site's stack goes through. That a program merely holds one,
 * as many servers hold Lua, hides nothing. */
int strangers_add_blind_spots(struct trace_evidence *evidence);
