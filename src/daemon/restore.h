/* Carries on from what an earlier run left in the store. */
#pragma once

#include "daemon/records.h"
#include "store/store.h"

/* Opens the store, logs what a reboot interrupted, and gives the records their past. */
int restore_open(struct records *records, struct store **store, struct error *error);
/* Ends the stored subjects that went while nobody was watching. */
int restore_end_missing(struct records *records, struct store *store, struct error *error);
