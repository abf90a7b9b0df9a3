/* The loops that look at every sample, on a decoded chunk where it lies. */
#ifndef GE_SCHEDULER_FILL_SCAN_H
#define GE_SCHEDULER_FILL_SCAN_H

#include "base/sample.h"
#include "kernels/image.h"
#include "kernels/simd.h"

/* One band of a chunk, or a part of that. */
struct ge_plane {
    const char *data; /* the sample at (rect.x, rect.y) */
    enum ge_type type;
    size_t pitch; /* samples from row to row */
    struct ge_rect rect;
};

enum ge_side { GE_LEFT, GE_RIGHT, GE_TOP, GE_BOTTOM, GE_SIDES };

#define GE_RUN_SIDE 1024 /* the largest plane for ge_scan_runs(), each way */
#define GE_ALL_THE_WAY (INT32_MAX / 2)

/* For each row or column of a plane, how many samples from that side have one value. */
struct ge_runs {
    int32_t length[GE_SIDES][GE_RUN_SIDE];
};

/* The extremes of the samples that lie within `bounds` and are neither of `skipped`. */
GE_ISA_DECLARE(struct ge_bounds, ge_scan_extremes,
               (const struct ge_plane *plane, struct ge_bounds bounds, const float skipped[2]));

GE_ISA_DECLARE(void, ge_scan_runs,
               (const struct ge_plane *plane, float value, struct ge_runs *runs));

/* Lowers each depth to `gap` + its length. */
GE_ISA_DECLARE(void, ge_shorten_runs, (int32_t * depth, const int32_t *length, int count, int gap));

#endif
