/* How much memory the kubelet keeps free by evicting pods, which comes before any OOM kill. */
#pragma once

#include "base/base.h"

/* The largest `memory.available` threshold, hard or soft, in a kubelet's YAML or JSON configuration
 * or its flags; or the kubelet's default. */
uint64_t kubelet_parse_reserve(const char *settings, uint64_t capacity);
uint64_t kubelet_reserve(uint64_t capacity); /* of the first configuration that is in sight */
