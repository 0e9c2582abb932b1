/* From censuses to an answer: what grows, and which paths a person should look at. All pure. */
#pragma once

#include "model/finding.h"

/* Copies the last of some censuses of one process, which are in order of time, and gives it rates
 * from those that are not partial. With fewer than two of those it has none. Overwrites `latest`.
 */
int census_compare(const struct census *censuses, size_t count, struct census *latest);

/* The bytes of the branch with this key; 0 if there is none, and NAN when out of memory. */
double census_bytes_at(const struct census *census, uint64_t key);

enum ranking { BY_SIZE, BY_GROWTH };

/* Appends the holders of `finding->heap`, worst first. They never overlap, and their rates never
 * add up to more than the heap's. The runtime's own objects are not among them. */
int finding_add_holders(struct finding *finding, enum ranking ranking);

/* "Shop.openOrders", "carts[…].items", in a new string. A long one loses its middle. */
char *branch_path(const struct census *census, const struct branch *branch);
/* Without a long package: "HashMap" of "java.util.HashMap", but all of "main.Order". */
const char *type_short_name(const char *type);
