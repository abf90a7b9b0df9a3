/* A scene that no process holds whole, taken one region at a time, with the whole's pixels.
 *
 * Statistics are made in sweeps. In each, every region gives its part, and a job with no region
 * merges those into the next statistics. Once they are complete, a region's job gives its result.
 * The first statistics, which need no samples, fix the plan, since tiles show in the rounding. */
#ifndef GE_SCHEDULER_REGIONS_REGIONS_H
#define GE_SCHEDULER_REGIONS_REGIONS_H

#include "scheduler/engine.h"

#define GE_MAX_SWEEPS (4 + GE_MAX_STEPS * GE_MAX_REDUCTIONS * 3)

struct ge_bytes {
    const char *at;
    size_t length;
};

struct ge_region_spec {
    struct ge_rect region; /* whole tiles; empty for a job that plans or merges */
    struct ge_rect held;   /* all of the scene that may be read */
    int count;
    const struct ge_bytes *statistics; /* in any order: the latest, and parts to merge with them */
};

/* Zero it to start; free(statistics.data) to end. */
struct ge_region_result {
    struct ge_text statistics; /* the next ones, or the region's part; none with a result */
    struct ge_size tile;
    int sweeps, next; /* `next` is `sweeps` once the statistics are complete */
    int output_after; /* after so many, the result's nodata and rescale are settled */
    struct ge_sweep_need {
        struct ge_size halo;   /* how far around its region a job reads */
        bool corners;          /* only the tiles at the scene's corners are needed */
    } need[GE_MAX_SWEEPS + 1]; /* the last is the result's */
};

/* As ge_engine_run(), with a source and an output of the whole scene's size. It needs a
 * `progress`. */
int ge_engine_run_region(struct ge_engine *engine, const struct ge_job_spec *given,
                         const struct ge_region_spec *region, struct ge_result *result,
                         struct ge_region_result *outcome, struct ge_error *err);

#endif
