/* A scene with a window or several grids, over a store of its planes as their files have them.
 *
 * As a store it gives each pixel its nearest sample, and the edge's where a file ends. Those are
 * real values with their real nodata, which is what surveys and the search for fill want. Pictures
 * take a resampled band from `store->unplaced` instead, and enlarge it on their device. */
#ifndef GE_SCHEDULER_STORE_PLACED_H
#define GE_SCHEDULER_STORE_PLACED_H

#include "kernels/pack/resample.h"
#include "scheduler/store/store.h"

/* Wraps `*store`, and closes it in the end. Does nothing for a scene without placements. */
int ge_place_store(struct ge_store **store, const struct ge_scene *scene, struct ge_error *err);

/* Some resampled planes under `pixels`, laid out as a float image is, with no data. */
struct ge_patch ge_unplaced_patch(const struct ge_placement *placement,
                                  const struct ge_patch *pixels);

/* Fills the plane after those of such a patch with the store's last, the mask, as it is at each
 * sample's centre. */
int ge_read_mask_at_centres(struct ge_store *store, const struct ge_placement *placement,
                            const struct ge_patch *samples, struct ge_error *err);

/* What resampled values are clamped to: those that the files could hold. */
struct ge_bounds ge_resampling_limits(const struct ge_scene *scene, enum ge_transform transform);

#endif
