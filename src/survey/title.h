/* What an operator calls a process: its script, its title or its program. */
#pragma once

#include "base/base.h"

char *title_from(const char *arguments, size_t size, const char *comm);
