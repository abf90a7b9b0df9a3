/* Times a GPU: medians of device-event times, after a run to warm up. */
#include "bench/timing.h"

#include <stdlib.h>

#include "kernels/pack/resample.h"
#include "kernels/pack/unpack.h"
#include "kernels/user/glsl/glsl.h"

#define MOST_REPEATS 25
#define COPY_BYTES (512 * GE_MIB) /* far beyond any cache */

typedef int queue_work(struct ge_lane *lane, void *context, struct ge_error *err);

typedef int stopwatch(struct ge_lane *lane, queue_work *work, void *context, double *seconds,
                      struct ge_error *err);

static int by_marks(struct ge_lane *lane, queue_work *work, void *context, double *seconds,
                    struct ge_error *err)
{
    const struct ge_backend *backend = lane->device->backend;
    int status = backend->mark(lane, 0, err);
    if (!status)
        status = work(lane, context, err);
    if (!status)
        status = backend->mark(lane, 1, err);
    if (!status)
        status = backend->wait(lane, err);
    *seconds = status ? 0 : backend->elapsed(lane, 0, 1);
    return status;
}

static int by_opengl(struct ge_lane *lane, queue_work *work, void *context, double *seconds,
                     struct ge_error *err)
{
    double before = 0, after = 0;
    bool failed = ge_glsl_seconds(lane->device, &before, err) || work(lane, context, err) ||
                  ge_glsl_seconds(lane->device, &after, err);
    *seconds = failed ? 0 : after - before;
    return failed ? (int)err->status : 0;
}

static int time_median(struct ge_lane *lane, stopwatch *time_once, double budget, queue_work *work,
                       void *context, double *median, struct ge_error *err)
{
    double sorted[MOST_REPEATS], seconds, spent = 0;
    int status = time_once(lane, work, context, &seconds, err), count = 0;
    while (!status && count < MOST_REPEATS && (count % 2 == 0 || spent < budget)) {
        status = time_once(lane, work, context, &seconds, err);
        int at = count++;
        for (; at > 0 && sorted[at - 1] > seconds; at--)
            sorted[at] = sorted[at - 1];
        sorted[at] = seconds;
        spent += seconds;
    }
    *median = status ? 0 : sorted[count / 2];
    return status;
}

struct stage_work {
    struct ge_runner runner;
    char *pinned; /* the input and then the output, if copies count */
    size_t bytes, out_bytes;
    int turns;                    /* that the runner takes, so that each band has one to itself */
    struct ge_unpack coarse, pan; /* of a pair: its uint16 samples, and where they go */
};

/* Gives each of the unpacking's planes every so many samples of `plane`. */
static int upload_samples(struct ge_lane *lane, const struct ge_image *plane, int ratio,
                          struct ge_unpack *unpack, struct ge_error *err)
{
    const struct ge_backend *backend = lane->device->backend;
    const struct ge_image *out = &unpack->out;
    size_t count = (size_t)(out->plane * out->bands);
    uint16_t *samples = calloc(count, sizeof *samples);
    if (!samples)
        return ge_fail_memory(err);
    for (int band = 0; band < out->bands; band++)
        for (int y = 0; y < out->rect.h; y++)
            for (int x = 0; x < out->rect.w; x++)
                samples[ge_unpack_index(unpack, band, x, y)] =
                    (uint16_t)fmaxf(*ge_image_at(plane, 0, x * ratio, y * ratio), 0);
    void *memory = NULL;
    bool failed = backend->alloc(lane->device, count * sizeof *samples, &memory, err) ||
                  backend->copy(lane, memory, samples, count * sizeof *samples, err) ||
                  backend->wait(lane, err);
    unpack->samples = memory, unpack->type = GE_UINT16;
    free(samples);
    return failed ? (int)err->status : 0;
}

static int upload_pair(struct ge_lane *lane, const struct ge_image *plane, int ratio,
                       struct stage_work *work, struct ge_error *err)
{
    const struct ge_image *in = &work->runner.in;
    struct ge_rect cells = ge_rect_cells(in->rect, ratio);
    void *memory = NULL;
    int status = lane->device->backend->alloc(
        lane->device, ge_image_bytes(cells.w, cells.h, in->bands - 1), &memory, err);
    work->coarse.out = ge_image_over(memory, cells, in->bands - 1);
    work->pan.out = ge_image_view(in, in->rect, in->bands - 1, 1);
    if (!status)
        status = upload_samples(lane, plane, ratio, &work->coarse, err);
    return status ? status : upload_samples(lane, plane, 1, &work->pan, err);
}

static int unpack_rows(struct ge_lane *lane, const struct ge_unpack *all, struct ge_rect rows,
                       struct ge_error *err)
{
    struct ge_unpack unpack = *all;
    unpack.samples = (const uint16_t *)all->samples + ge_unpack_index(all, 0, rows.x, rows.y);
    unpack.out = ge_image_view(&all->out, rows, 0, all->out.bands);
    return lane->device->backend->unpack(lane, &unpack, err);
}

/* Unpacks and enlarges rows that start at the scene's left edge. */
static int queue_rows(struct ge_lane *lane, const struct stage_work *work, struct ge_rect rows,
                      struct ge_error *err)
{
    const struct ge_image *in = &work->runner.in;
    const struct ge_placement *grid = work->runner.step.placement;
    const struct ge_resample enlarge = {work->coarse.out, ge_image_view(in, rows, 0, in->bands - 1),
                                        *grid, .limits = {0, UINT16_MAX}};
    struct ge_rect cells = ge_placement_samples(grid, rows, ge_placement_reach(grid));
    bool failed = unpack_rows(lane, &work->pan, rows, err) ||
                  unpack_rows(lane, &work->coarse, cells, err) ||
                  lane->device->backend->resample(lane, &enlarge, err);
    return failed ? (int)err->status : 0;
}

/* The input of a reduction's pass, as a job whose tile is the scene would bring it. */
static int queue_gathered_rows(struct ge_lane *lane, const struct stage_work *work, int which,
                               struct ge_error *err)
{
    const struct ge_step *step = &work->runner.step;
    const struct ge_rect scene = work->runner.in.rect, cells = ge_step_cells(step, which, scene);
    if (!step->reduction[which].sparse)
        return queue_rows(lane, work, scene, err);
    int status = 0;
    for (int row = 0; row < cells.h && !status; row++) {
        struct ge_rect points = ge_step_points(step, which, (struct ge_rect){0, row, cells.w, 1});
        struct ge_rect needed = ge_rect_grow(points, step->reduction[which].halo);
        status = queue_rows(lane, work, ge_rect_clip(needed, scene), err);
    }
    return status;
}

/* As a job does, unpacks and enlarges the bands anew for each pass. */
static int queue_pair(struct ge_lane *lane, void *context, struct ge_error *err)
{
    struct stage_work *work = context;
    for (int which = 0; which < work->runner.step.reductions; which++)
        if (queue_gathered_rows(lane, work, which, err))
            return (int)err->status;
    int status = queue_rows(lane, work, work->runner.in.rect, err);
    return status ? status : ge_runner_run(&work->runner, err);
}

static int queue_stage(struct ge_lane *lane, void *context, struct ge_error *err)
{
    struct stage_work *work = context;
    const struct ge_backend *backend = lane->device->backend;
    for (int turn = 0; turn < work->turns; turn++)
        if (backend->copy(lane, work->runner.in.data, work->pinned, work->bytes, err) ||
            ge_runner_run(&work->runner, err) ||
            (work->pinned && backend->copy(lane, work->pinned + work->bytes, work->runner.out.data,
                                           work->out_bytes, err)))
            return (int)err->status;
    return 0;
}

static int pin_scene(struct ge_lane *lane, struct stage_work *work, struct ge_error *err)
{
    const struct ge_image *in = &work->runner.in;
    const struct ge_backend *backend = lane->device->backend;
    void *memory = NULL;
    work->bytes = ge_image_bytes(in->rect.w, in->rect.h, in->bands);
    work->out_bytes = ge_image_bytes(in->rect.w, in->rect.h, work->runner.out.bands);
    int status = backend->alloc_pinned(lane->device, work->bytes + work->out_bytes, &memory, err);
    work->pinned = memory;
    return status ? status : backend->copy(lane, work->pinned, in->data, work->bytes, err);
}

static int time_stage(struct ge_bench *bench, struct ge_lane *lane, stopwatch *watch,
                      const struct ge_workload *workload, const struct ge_bench_stage *bound,
                      struct ge_bench_time *timing, struct ge_error *err)
{
    struct stage_work work = {.turns = workload->apart ? workload->bands : 1};
    struct ge_image plane;
    int status =
        ge_bench_plane(bench, workload->width, workload->height, workload->gaps, &plane, err);
    if (!status)
        status = ge_bench_open_runner(&work.runner, lane, bound, &plane,
                                      workload->bands / work.turns, err);
    if (!status && workload->copies)
        status = pin_scene(lane, &work, err);
    if (!status && workload->ratio)
        status = upload_pair(lane, &plane, workload->ratio, &work, err);
    if (!status)
        status = time_median(lane, watch, bench->budget, workload->ratio ? queue_pair : queue_stage,
                             &work, &timing->seconds, err);
    ge_runner_close(&work.runner);
    const void *pair[] = {work.coarse.out.data, work.coarse.samples, work.pan.samples};
    for (int i = 0; i < GE_COUNT(pair); i++)
        if (pair[i])
            lane->device->backend->free(lane->device, (void *)pair[i]);
    lane->device->backend->free_pinned(lane->device, work.pinned, work.bytes + work.out_bytes);
    return status;
}

int ge_time_gpu(struct ge_bench *bench, struct ge_lane *lane, const struct ge_workload *workload,
                const struct ge_bench_stage *bound, struct ge_bench_time *timing,
                struct ge_error *err)
{
    return time_stage(bench, lane, by_marks, workload, bound, timing, err);
}

int ge_time_shader(struct ge_bench *bench, struct ge_lane *lane, const struct ge_workload *workload,
                   const struct ge_bench_stage *bound, struct ge_bench_time *timing,
                   struct ge_error *err)
{
    return time_stage(bench, lane, by_opengl, workload, bound, timing, err);
}

struct ceiling_work {
    void *memory;
    size_t half;
    double exponentials;
};

static int queue_copy(struct ge_lane *lane, void *context, struct ge_error *err)
{
    const struct ceiling_work *work = context;
    return lane->device->backend->copy(lane, (char *)work->memory + work->half, work->memory,
                                       work->half, err);
}

static int queue_exponentials(struct ge_lane *lane, void *context, struct ge_error *err)
{
#ifdef GE_HAVE_CUDA
    struct ceiling_work *work = context;
    return ge_bench_exponentials(lane, work->memory, &work->exponentials, err);
#else
    (void)lane, (void)context;
    return ge_fail(err, GE_ERR_DEVICE, "this build has no CUDA");
#endif
}

int ge_bench_ceilings(struct ge_bench *bench, struct ge_error *err)
{
    struct ceiling_work work = {.half = GE_MIN(COPY_BYTES, bench->gpu.free_memory / 1024 * 256)};
    double copying = 0, computing = 0;
    int status = bench->gpu.backend->alloc(&bench->gpu, 2 * work.half, &work.memory, err);
    if (!status)
        status = time_median(&bench->lane, by_marks, bench->budget, queue_exponentials, &work,
                             &computing, err);
    if (!status)
        status =
            time_median(&bench->lane, by_marks, bench->budget, queue_copy, &work, &copying, err);
    bench->gpu.backend->free(&bench->gpu, work.memory);
    if (status)
        return status;
    bench->bandwidth = 2 * (double)work.half / copying;
    bench->exponentials = work.exponentials / computing;
    return 0;
}
