/* A stage with its settings on a made-up scene, and the devices that it is timed on. */
#ifndef GE_BENCH_WORKLOAD_H
#define GE_BENCH_WORKLOAD_H

#include "kernels/runner.h"

enum ge_gaps { GE_NO_GAPS, GE_COLLAR, GE_HOLES }; /* 30% and 1% of the pixels */

struct ge_workload {
    const char *stage;
    const char *then;  /* a second stage, with its defaults, whose time is added; or NULL */
    char settings[96]; /* KEY=VALUE, separated by spaces */
    int width, height, bands;
    enum ge_gaps gaps;
    bool copies; /* the GPU's time includes moving the scene there and back */
    bool apart;  /* and the bands take their turns on the GPU, each with its own copies */
    int reach;   /* radius of the square that the serial loop visits for each pixel, or 0 */
    int ratio; /* if not 0, the last band is a pan, and the GPU enlarges the others in each pass */
};

struct ge_bench {
    const struct ge_stage *const *stages;
    double budget; /* seconds that one timing should take */
    int threads;   /* 0 leaves out the CPU */
    struct ge_device cpu, gpu;
    struct ge_lane lane; /* the GPU's lane, which has no device without a GPU */
    struct ge_device opencl;
    struct ge_lane opencl_lane; /* likewise */
    double bandwidth;           /* bytes a second that the GPU copies, read plus written */
    double exponentials;        /* that the GPU takes in a second */

    struct ge_image ground, planes[GE_HOLES + 1]; /* kept from one workload to the next */
};

void ge_bench_close(struct ge_bench *bench);

/* A plane on the host, which lasts until the next call. */
int ge_bench_plane(struct ge_bench *bench, int width, int height, enum ge_gaps gaps,
                   struct ge_image *plane, struct ge_error *err);

/* A workload's stage, ready to be planned. */
struct ge_bench_stage {
    const struct ge_stage *stage;
    struct ge_config *config;
    void *params;
    struct ge_range *range;
    struct ge_placement *placement; /* NULL without a ratio */
};

/* Parses the workload's settings. Unbind also after a failure. */
int ge_bench_bind(const struct ge_bench *bench, const struct ge_workload *workload,
                  struct ge_bench_stage *bound, struct ge_error *err);
void ge_bench_unbind(struct ge_bench_stage *bound);

/* Opens a runner whose every band is `plane`. Close it also after a failure. */
int ge_bench_open_runner(struct ge_runner *runner, struct ge_lane *lane,
                         const struct ge_bench_stage *bound, const struct ge_image *plane,
                         int bands, struct ge_error *err);

static inline double ge_workload_samples(const struct ge_workload *workload)
{
    return (double)workload->width * workload->height * (workload->bands - !!workload->ratio);
}

#endif
