/* What a trace says on standard error while it runs. */
#pragma once

#include "tracer/bursts.h"

void progress_draw(const struct bursts *bursts);
void progress_predict_slowdown(const struct bursts *bursts);
