/* Drives one stage over a scene that is resident on one lane, for the self-test, benchmarks and
 * tests. It shares no code with the scheduler, so that each checks the other. */
#ifndef GE_KERNELS_RUNNER_H
#define GE_KERNELS_RUNNER_H

#include "kernels/step.h"

struct ge_runner_setup {
    const struct ge_stage *stage;
    const void *params;
    int width, height, bands;
    const struct ge_range *range;         /* one for each band; must outlive the runner */
    size_t table_budget;                  /* 0: 256 MiB */
    int tile_width, tile_height;          /* multiples of GE_MAX_CELL; 0: the scene's */
    int group;                            /* bands in a call, unless the step is joint; 0: all */
    const int *rgb;                       /* as in ge_step */
    const struct ge_placement *placement; /* likewise */
};

/* Images and pointers are in the lane's device memory. */
struct ge_runner {
    struct ge_lane *lane;
    struct ge_step step;
    const struct ge_stage_ops *ops; /* a test may put its own in front of the stage's */
    int tile_width, tile_height, group;
    struct ge_image in, out;
    struct ge_image summary[GE_MAX_REDUCTIONS];
    float *table[GE_MAX_REDUCTIONS];
    float *constants;
    float *part; /* a tile's cells, on their way to the summary */
    char *scratch;
    size_t scratch_size;
};

/* Plans and loads the stage and allocates all that it needs. The lane's device must be current.
 * Close the runner also after a failure. It must not move while it is open. */
int ge_runner_open(struct ge_runner *runner, struct ge_lane *lane,
                   const struct ge_runner_setup *setup, struct ge_error *err);
void ge_runner_close(struct ge_runner *runner);

/* Copy the whole scene from and to the host, and wait for it. */
int ge_runner_upload(struct ge_runner *runner, const struct ge_image *from, struct ge_error *err);
int ge_runner_download(struct ge_runner *runner, const struct ge_image *to, struct ge_error *err);

/* Queues every reduction and the output pass. Each tile sees no more than its declared halo. */
int ge_runner_run(struct ge_runner *runner, struct ge_error *err);

#endif
