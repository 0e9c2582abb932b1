/* How far the kernel's batched counters are off. */
#pragma once

#include "base/base.h"

struct batching {
	long cpus;
	bool by_thread;
};

struct batching batching_find(void);
double batching_noise(const struct batching *batching, uint32_t threads);
