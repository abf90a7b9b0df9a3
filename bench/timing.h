/* Times a workload on one device. time_gpu.c and time_cpu.c hold the timers. */
#ifndef GE_BENCH_TIMING_H
#define GE_BENCH_TIMING_H

#include "bench/workload.h"

/* Seconds for the whole workload, or 0 if it was not measured. */
struct ge_bench_time {
    double seconds;
    bool sampled; /* a part was timed and scaled up */
};

/* A GPU, the CPU back end, and the reference loop. */
int ge_time_gpu(struct ge_bench *bench, struct ge_lane *lane, const struct ge_workload *workload,
                const struct ge_bench_stage *bound, struct ge_bench_time *timing,
                struct ge_error *err);
int ge_time_cpu(struct ge_bench *bench, const struct ge_workload *workload,
                const struct ge_bench_stage *bound, int threads, struct ge_bench_time *timing,
                struct ge_error *err);
int ge_time_serial(struct ge_bench *bench, const struct ge_workload *workload,
                   const struct ge_bench_stage *bound, struct ge_bench_time *timing,
                   struct ge_error *err);

/* A GLSL kernel's dispatches alone, on the OpenGL device that goes with the lane's. */
int ge_time_shader(struct ge_bench *bench, struct ge_lane *lane, const struct ge_workload *workload,
                   const struct ge_bench_stage *bound, struct ge_bench_time *timing,
                   struct ge_error *err);

/* Measures the GPU's bandwidth and its rate of exponentials. */
int ge_bench_ceilings(struct ge_bench *bench, struct ge_error *err);

/* Queues a kernel that does nothing but take exponentials, and says how many. */
int ge_bench_exponentials(struct ge_lane *lane, float *sink, double *count, struct ge_error *err);

#endif
