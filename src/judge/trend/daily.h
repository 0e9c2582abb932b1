/* Looks beneath a daily cycle, by comparing each hour with the same hour of the day before. */
#pragma once

#include "judge/trend/climb.h"

#define DAY_SECONDS 86400.0

/* Whether a climb has stopped, though the size still rises and falls with the day. False where the
 * days are too few or too unlike each other to tell. */
bool daily_gain_has_stopped(const struct life *life, const struct climb *climb);
