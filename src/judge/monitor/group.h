/* Judges cgroups and the host. A group is blamed only for growth that nothing in it explains. */
#pragma once

#include "judge/monitor/roster.h"

int groups_record(struct monitor *monitor); /* before processes are judged */
void groups_judge(struct monitor *monitor); /* after */
