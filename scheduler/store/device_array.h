/* An array on a GPU as a store. Tiles take their samples on the device; reading it brings just
 * the samples that are asked for to the host. */
#ifndef GE_SCHEDULER_STORE_DEVICE_ARRAY_H
#define GE_SCHEDULER_STORE_DEVICE_ARRAY_H

#include "scheduler/store/resident.h"

/* `source` is from ge_source_open_array(). Both it and `downloader` stay the caller's. */
int ge_device_array_open(struct ge_store **store, struct ge_source *source,
                         struct ge_downloader *downloader, struct ge_error *err);

/* The array as planes that kernels can read where they lie; or no data, if it must be gathered. */
struct ge_patch ge_device_array_planes(const struct ge_store *store);

/* Queues the filling of a patch whose data the GPU can write. It may have a step. `rounded` is as
 * in struct ge_array_gather. */
int ge_device_array_gather(const struct ge_store *store, const struct ge_patch *patch, int *rounded,
                           struct ge_lane *lane, struct ge_error *err);

/* The same for the four corners of each plane, in row order. */
int ge_device_array_corners(const struct ge_store *store, void *corners, struct ge_lane *lane,
                            struct ge_error *err);

#endif
