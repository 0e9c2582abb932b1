/* Earlier lives: what each came to, and what they say of the present one. */
#pragma once

#include "judge/trend/view.h"

/* The life that `last` ends. In a file, a fall may begin one. */
struct life life_ending_with(const struct series *series, const struct bucket *last,
			     const struct trend_rules *rules);
/* Amends the trend of the series' last life. */
void past_weigh(const struct series *series, const struct life *life,
		const struct trend_rules *rules, struct trend *trend);
