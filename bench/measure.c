#include "bench/measure.h"

#include <stdio.h>

#include "base/log.h"
#include "bench/reference/reference.h"

static int time_on(struct ge_bench *bench, struct ge_lane *lane, const struct ge_workload *workload,
                   const struct ge_bench_stage *bound, struct ge_bench_time *timing,
                   struct ge_error *err)
{
    if (!lane->device || !bound->stage->ops[lane->device->backend->kind])
        return 0;
    int status = ge_time_gpu(bench, lane, workload, bound, timing, err);
    if (status == GE_ERR_DEVICE_MEMORY)
        ge_log(GE_LOG_WARNING, "%s on %d x %d x %d does not fit the GPU; lower --size",
               workload->stage, workload->width, workload->height, workload->bands);
    /* A kernel that one driver refuses costs only its own cell. */
    else if (status == GE_ERR_DEVICE && lane == &bench->opencl_lane)
        ge_log(GE_LOG_WARNING, "%s: %s", workload->stage, err->text);
    else
        return status;
    return 0;
}

static int measure_stage(struct ge_bench *bench, const struct ge_workload *workload,
                         unsigned others, struct ge_bench_times *timings, struct ge_error *err)
{
    *timings = (struct ge_bench_times){0};
    others = bench->threads ? others : 0;
    struct ge_bench_stage bound;
    int status = ge_bench_bind(bench, workload, &bound, err);
    if (!status)
        status = time_on(bench, &bench->lane, workload, &bound, &timings->gpu, err);
    if (!status)
        status = time_on(bench, &bench->opencl_lane, workload, &bound, &timings->opencl, err);
    if (!status && others & GE_ONE_THREAD)
        status = ge_time_cpu(bench, workload, &bound, 1, &timings->one_thread, err);
    if (!status && others & GE_ALL_THREADS)
        status = ge_time_cpu(bench, workload, &bound, bench->threads, &timings->all_threads, err);
    if (!status && others & GE_SERIAL && ge_reference_find(workload->stage))
        status = ge_time_serial(bench, workload, &bound, &timings->serial, err);
    ge_bench_unbind(&bound);
    return status;
}

static void add_time(struct ge_bench_time *to, struct ge_bench_time more)
{
    to->seconds = to->seconds > 0 && more.seconds > 0 ? to->seconds + more.seconds : 0;
    to->sampled |= more.sampled;
}

static struct ge_workload second_of(const struct ge_workload *workload)
{
    struct ge_workload second = *workload;
    second.stage = workload->then;
    second.settings[0] = '\0';
    second.copies = false;
    return second;
}

int ge_bench_measure(struct ge_bench *bench, const struct ge_workload *workload, unsigned others,
                     struct ge_bench_times *timings, struct ge_error *err)
{
    int status = measure_stage(bench, workload, others, timings, err);
    if (status || !workload->then)
        return status;
    const struct ge_workload second = second_of(workload);
    struct ge_bench_times more;
    status = measure_stage(bench, &second, others, &more, err);
    add_time(&timings->gpu, more.gpu);
    add_time(&timings->opencl, more.opencl);
    add_time(&timings->one_thread, more.one_thread);
    add_time(&timings->all_threads, more.all_threads);
    add_time(&timings->serial, more.serial);
    return status;
}

static int time_twin(struct ge_bench *bench, struct ge_lane *lane, struct ge_workload workload,
                     struct ge_bench_time *timing, struct ge_error *err)
{
    char name[32];
    snprintf(name, sizeof name, "%s_glsl", workload.stage);
    workload.stage = name;
    struct ge_bench_stage bound;
    int status = ge_bench_bind(bench, &workload, &bound, err);
    if (!status)
        status = ge_time_shader(bench, lane, &workload, &bound, timing, err);
    ge_bench_unbind(&bound);
    return status;
}

int ge_bench_measure_shaders(struct ge_bench *bench, const struct ge_workload *workload,
                             struct ge_bench_times *timings, struct ge_error *err)
{
    struct ge_lane cpu;
    struct ge_lane *lane = bench->lane.device          ? &bench->lane
                           : bench->opencl_lane.device ? &bench->opencl_lane
                                                       : &cpu;
    struct ge_bench_time more = {0};
    bool failed = ge_lane_open(&cpu, &bench->cpu, err) ||
                  time_twin(bench, lane, *workload, &timings->glsl, err) ||
                  (workload->then && time_twin(bench, lane, second_of(workload), &more, err));
    if (workload->then)
        add_time(&timings->glsl, more);
    ge_lane_close(&cpu);
    return failed ? (int)err->status : 0;
}
