/* Times one stage on one made-up scene: on a GPU, on the CPU, and as a plain serial loop. */
#ifndef GE_BENCH_MEASURE_H
#define GE_BENCH_MEASURE_H

#include "kernels/runner.h"

enum ge_gaps { GE_NO_GAPS, GE_COLLAR, GE_HOLES }; /* 30% and 1% of the pixels */

struct ge_workload {
    const char *stage;
    const char *then;  /* a second stage, with its defaults, whose time is added; or NULL */
    char settings[96]; /* KEY=VALUE, separated by spaces */
    int width, height, bands;
    enum ge_gaps gaps;
    bool copies; /* the GPU's time includes moving the scene there and back */
    int reach;   /* if the serial loop's time goes into a square around each pixel: its radius */
};

/* Seconds for the whole workload, or 0 if it was not measured. */
struct ge_lap {
    double seconds;
    bool sampled; /* a part was timed and scaled up */
};

struct ge_bench {
    const struct ge_stage *const *stages;
    double budget; /* seconds that one timing should take */
    int threads;   /* 0 leaves out the CPU */
    struct ge_device cpu, gpu;
    struct ge_lane lane; /* the GPU's; it has no device if there is none */
    double bandwidth;    /* bytes a second that the GPU copies, read plus written */
    double exponentials; /* a second, on the GPU */

    struct ge_image ground, planes[GE_HOLES + 1]; /* kept from one workload to the next */
};

void ge_bench_close(struct ge_bench *bench);

/* A plane on the host, which lasts until the next call. */
int ge_bench_plane(struct ge_bench *bench, int width, int height, enum ge_gaps gaps,
                   struct ge_image *plane, struct ge_error *err);

/* A workload's stage, ready to be planned. */
struct ge_bound {
    const struct ge_stage *stage;
    struct ge_config *config;
    void *params;
    struct ge_range *range;
};

/* Opens a runner whose every band is `plane`. Close it also after a failure. */
int ge_bench_open_runner(struct ge_runner *runner, struct ge_lane *lane,
                         const struct ge_bound *bound, const struct ge_image *plane, int bands,
                         struct ge_error *err);

/* Measures the GPU's bandwidth and its rate of exponentials. */
int ge_bench_ceilings(struct ge_bench *bench, struct ge_error *err);

/* Queues a kernel that does nothing but take exponentials, and says how many. */
int ge_bench_exponentials(struct ge_lane *lane, float *sink, double *count, struct ge_error *err);

struct ge_laps {
    struct ge_lap gpu, one_thread, all_threads, serial;
};

int ge_time_gpu(struct ge_bench *bench, const struct ge_workload *workload,
                const struct ge_bound *bound, struct ge_lap *timing, struct ge_error *err);
int ge_time_cpu(struct ge_bench *bench, const struct ge_workload *workload,
                const struct ge_bound *bound, int threads, struct ge_lap *timing,
                struct ge_error *err);
int ge_time_serial(struct ge_bench *bench, const struct ge_workload *workload,
                   const struct ge_bound *bound, struct ge_lap *timing, struct ge_error *err);

enum ge_contender { GE_ONE_THREAD = 1, GE_ALL_THREADS = 2, GE_SERIAL = 4 };

/* The GPU, and those of the `others` that the bench has. */
int ge_bench_measure(struct ge_bench *bench, const struct ge_workload *workload, unsigned others,
                     struct ge_laps *timings, struct ge_error *err);

static inline double ge_workload_samples(const struct ge_workload *workload)
{
    return (double)workload->width * workload->height * workload->bands;
}

#endif
