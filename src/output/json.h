/* The JSON that people and their tools are given: remarks have sentences beside their codes. */
#pragma once

#include "model/finding.h"

json_t *json_of_site(const struct site *site);
json_t *json_of_finding(const struct finding *finding);
json_t *json_of_report(const struct report *report);
