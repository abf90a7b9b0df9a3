/* An array on the host as a store. It is read in place, so it needs no cache. */
#ifndef GE_SCHEDULER_STORE_ARRAY_H
#define GE_SCHEDULER_STORE_ARRAY_H

#include "scheduler/store/store.h"

/* `source` is from ge_source_open_array(), and stays the caller's. */
int ge_array_store_open(struct ge_store **store, struct ge_source *source, struct ge_error *err);

#endif
