/* Times a workload on a GPU, on the CPU, and as a plain serial loop. */
#ifndef GE_BENCH_MEASURE_H
#define GE_BENCH_MEASURE_H

#include "bench/timing.h"

struct ge_bench_times {
    struct ge_bench_time gpu, one_thread, all_threads, serial, opencl, glsl;
};

enum ge_cpu_variant { GE_ONE_THREAD = 1, GE_ALL_THREADS = 2, GE_SERIAL = 4 };

/* Times CUDA and OpenCL where they have a device, and the CPU variants in `others` unless threads
 * is 0. */
int ge_bench_measure(struct ge_bench *bench, const struct ge_workload *workload, unsigned others,
                     struct ge_bench_times *timings, struct ge_error *err);

/* Adds the time of the workload's twins in GLSL, whose names end in _glsl. They run on the card of
 * CUDA or else of OpenCL, or else as they would beside the CPU back end. */
int ge_bench_measure_shaders(struct ge_bench *bench, const struct ge_workload *workload,
                             struct ge_bench_times *timings, struct ge_error *err);

#endif
