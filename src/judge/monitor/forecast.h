/* Which limit each subject reaches first, how soon, and who is most urgent. */
#pragma once

#include "judge/monitor/roster.h"

void forecast_room(struct watched *group); /* after its parent's */
int forecast(struct monitor *monitor);	   /* after all are judged */
