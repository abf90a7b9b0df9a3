/* Times the CPU back end and the reference loops, on pieces small enough for the time allowed. */
#include <stdatomic.h>
#include <stdlib.h>

#include "base/system.h"
#include "base/thread.h"
#include "bench/reference/reference.h"
#include "bench/timing.h"

#define PIECE_SIDE 2048 /* a usual tile: larger than a core's caches */
#define PIECE_BANDS 3

struct thread_group {
    const struct ge_bench_stage *bound;
    struct ge_image plane;
    int bands, size;
    double budget;
    atomic_int ready, done; /* threads that have warmed up, and that have timed enough */
};

/* Each thread has a piece of its own, as the engine's workers have their tiles. */
struct timed_thread {
    struct ge_runner runner; /* first, so that a call's step leads back here */
    struct thread_group *group;
    pthread_t thread;
    struct ge_rect output; /* the part of the piece that is made */
    double output_seconds; /* the time of that part in the last run */
    double seconds;        /* the time of a whole piece */
    struct ge_error err;
};

static int run_part(const struct ge_call *call, const struct ge_image *in,
                    const struct ge_image *out)
{
    struct timed_thread *self =
        (struct timed_thread *)((char *)call->step - offsetof(struct timed_thread, runner.step));
    struct ge_image part = ge_image_view(out, self->output, 0, out->bands);
    struct ge_rect needed = ge_rect_clip(ge_rect_grow(part.rect, call->step->halo), in->rect);
    struct ge_image around = ge_image_view(in, needed, 0, in->bands);
    double start = ge_now();
    int status = call->step->stage->ops[GE_CPU]->run(call, &around, &part);
    self->output_seconds = ge_now() - start;
    return status;
}

/* About `area` pixels from the middle, so that a wide halo costs what it would in a whole scene. */
static struct ge_rect middle_of(struct ge_rect piece, double area)
{
    if (area >= (double)ge_rect_area(piece))
        return piece;
    int side = 64;
    while (4.0 * side * side <= area)
        side *= 2;
    struct ge_rect part = {GE_MAX(piece.w - side, 0) / 2 / GE_MAX_CELL * GE_MAX_CELL,
                           GE_MAX(piece.h - side, 0) / 2 / GE_MAX_CELL * GE_MAX_CELL, side, side};
    return ge_rect_clip(part, piece);
}

/* Runs on until the whole group is done, so that every timed run shares the CPU. */
static int time_runs(struct timed_thread *self)
{
    struct thread_group *group = self->group;
    double share = (double)ge_rect_area(self->output) / (double)ge_rect_area(group->plane.rect);
    double spent = 0, scaled = 0;
    int status = 0, runs = 0;
    for (; !status && spent < group->budget; runs++) {
        double start = ge_now();
        status = ge_runner_run(&self->runner, &self->err);
        double seconds = ge_now() - start;
        spent += seconds;
        scaled += seconds + self->output_seconds * (1 / share - 1);
    }
    self->seconds = scaled / runs;
    group->done++;
    while (!status && group->done < group->size)
        status = ge_runner_run(&self->runner, &self->err);
    return status;
}

static void *work(void *argument)
{
    struct timed_thread *self = argument;
    struct thread_group *group = self->group;
    struct ge_device device;
    struct ge_lane lane = {0};
    struct ge_stage_ops ops = *group->bound->stage->ops[GE_CPU];
    ops.run = run_part;
    int status = ge_backend_cpu.open(&device, 0, &self->err);
    if (!status)
        status = ge_lane_open(&lane, &device, &self->err);
    if (!status)
        status = ge_bench_open_runner(&self->runner, &lane, group->bound, &group->plane,
                                      group->bands, &self->err);
    if (!status) {
        double area = group->budget * 1e9 / self->runner.step.work / group->bands;
        self->output = middle_of(group->plane.rect, area);
        self->runner.ops = &ops;
        status = ge_runner_run(&self->runner, &self->err);
    }
    for (group->ready++; group->ready < group->size;)
        ge_sleep(1e-4);
    if (status)
        group->done++;
    else
        status = time_runs(self);
    self->err.status = status;
    ge_runner_close(&self->runner);
    ge_lane_close(&lane);
    return NULL;
}

/* Returns with every thread ended, and how many pieces they make in a second. */
static int run_group(struct thread_group *group, struct timed_thread *timed, double *rate,
                     struct ge_error *err)
{
    int status = 0, started = 0;
    for (; started < group->size; started++) {
        timed[started].group = group;
        status = ge_thread_start(&timed[started].thread, "bench", work, &timed[started], err);
        if (status)
            break;
    }
    group->ready += group->size - started;
    group->done += group->size - started;
    for (int i = 0; i < started; i++) {
        pthread_join(timed[i].thread, NULL);
        if (!timed[i].err.status) {
            *rate += 1 / timed[i].seconds;
        } else if (!status) {
            *err = timed[i].err;
            status = err->status;
        }
    }
    return status;
}

int ge_time_cpu(struct ge_bench *bench, const struct ge_workload *workload,
                const struct ge_bench_stage *bound, int threads, struct ge_bench_time *timing,
                struct ge_error *err)
{
    struct thread_group group = {.bound = bound,
                                 .bands = workload->bands > PIECE_BANDS ? 1 : workload->bands,
                                 .size = threads,
                                 .budget = bench->budget};
    int width = GE_MIN(workload->width, PIECE_SIDE);
    int height = GE_MIN(workload->height, PIECE_SIDE * PIECE_SIDE / width);
    struct timed_thread *timed = calloc((size_t)threads, sizeof *timed);
    if (!timed)
        return ge_fail_memory(err);
    double rate = 0, samples = ge_workload_samples(workload);
    int status = ge_bench_plane(bench, width, height, workload->gaps, &group.plane, err);
    if (!status)
        status = run_group(&group, timed, &rate, err);
    if (!status) {
        timing->seconds = samples / (rate * width * height * group.bands);
        timing->sampled = (double)ge_rect_area(timed->output) * group.bands < samples;
    }
    free(timed);
    return status;
}

/* Pairs of pixels at most `reach` apart along a side. With no reach, just the pixels. */
static double pairs(int side, int reach)
{
    reach = GE_MIN(reach, side - 1);
    return (double)side * (2 * reach + 1) - (double)reach * (reach + 1);
}

static double loop_steps(const struct ge_workload *workload, int width, int height, int bands)
{
    return pairs(width, workload->reach) * pairs(height, workload->reach) * bands;
}

static int time_reference(const struct ge_bench_stage *bound, const struct ge_image *plane,
                          int bands, double *seconds, struct ge_error *err)
{
    size_t count = (size_t)ge_rect_area(plane->rect) * (size_t)bands;
    double *in = malloc(2 * count * sizeof *in);
    if (!in)
        return ge_fail_memory(err);
    size_t i = 0;
    for (int row = 0; row < bands * plane->rect.h; row++)
        for (int x = 0; x < plane->rect.w; x++, i++)
            in[i] = in[count + i] = *ge_image_at(plane, 0, x, row % plane->rect.h);
    const struct ge_reference_args job = {bound->params, plane->rect.w, plane->rect.h,
                                          bands,         bound->range,  in,
                                          in + count,    .rgb = NULL};
    double start = ge_thread_time();
    bool done = ge_reference_find(bound->stage->name)(&job);
    *seconds = ge_thread_time() - start;
    free(in);
    return done ? 0 : ge_fail_memory(err);
}

int ge_time_serial(struct ge_bench *bench, const struct ge_workload *workload,
                   const struct ge_bench_stage *bound, struct ge_bench_time *timing,
                   struct ge_error *err)
{
    const int bands = workload->bands > PIECE_BANDS ? 1 : workload->bands;
    const double whole = loop_steps(workload, workload->width, workload->height, workload->bands);
    for (int side = 16;; side += side / 2) {
        int width = GE_MIN(workload->width, side), height = GE_MIN(workload->height, side);
        struct ge_image plane;
        double seconds;
        int status = ge_bench_plane(bench, width, height, workload->gaps, &plane, err);
        if (status || (status = time_reference(bound, &plane, bands, &seconds, err)))
            return status;
        if (seconds > bench->budget / 2 || side >= GE_MAX(workload->width, workload->height)) {
            double part = loop_steps(workload, width, height, bands);
            *timing = (struct ge_bench_time){seconds * whole / part, part < whole};
            return 0;
        }
    }
}
