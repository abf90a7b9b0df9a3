/* Trials go through the same tile code as real passes. They count thread time, so other work on
 * the machine does not stretch them. */
#include "scheduler/baseline/calibrate.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/system.h"
#include "kernels/pack/unpack.h"
#include "kernels/step.h"

#define TRIAL_WORK 4e7  /* nanoseconds that a step's trial should stay within */
#define SLOW_WORK 2.5e5 /* nanoseconds a sample */
#define QUICK 0.02      /* seconds; a quicker trial is repeated, now that caches are warm */
#define WRITING_ROUNDS 3
#define LEAST_SHARE 0.05

double ge_valid_share(const struct ge_run *run, struct ge_rect rect)
{
    const struct ge_thumbnail *picture = &run->thumbs.picture[GE_BEFORE];
    struct ge_rect cells = ge_rect_cover(rect, run->plan.thumb_cell, run->plan.thumb_cell);
    int step = 1 + GE_MIN(cells.w, cells.h) / 64, valid = 0, all = 0;
    for (int y = cells.y; y < cells.y + cells.h; y += step)
        for (int x = cells.x; x < cells.x + cells.w; x += step, all++)
            valid += !isnan(picture->samples[(size_t)y * (size_t)picture->width + (size_t)x]);
    return (double)valid / GE_MAX(all, 1);
}

struct ge_trial ge_trial_choose(struct ge_run *run, const struct ge_plan *plan, int index)
{
    const struct ge_pass *pass = plan->pass;
    while (!pass->output && pass->last + (pass->reduction >= 0) <= index)
        pass++;
    struct ge_trial trial = {run, plan, pass, ge_pass_tile(pass, 0)};
    int64_t tiles = (int64_t)pass->columns * pass->rows;
    int64_t middle = (int64_t)pass->rows / 2 * pass->columns + pass->columns / 2;
    double most = 0, full = (double)ge_rect_area(trial.tile);
    for (int64_t i = 0; i < tiles && most < full; i++) {
        struct ge_rect tile = ge_pass_tile(pass, (middle + i) % tiles);
        double valid = ge_valid_share(run, tile) * (double)ge_rect_area(tile);
        if (valid > most) {
            most = valid;
            trial.tile = tile;
        }
    }
    return trial;
}

/* Stands in for what reaches a step: the scene as floats, its bands repeated to any number. */
struct stand_in {
    struct ge_store store;
    const struct ge_run *run;
};

static int read_stand_in(struct ge_store *store, const struct ge_patch *patch, struct ge_error *err)
{
    const struct ge_run *run = ((struct stand_in *)store)->run;
    const struct ge_scene *scene = run->chain.scene;
    int bands = store->planes - run->chain.masks, status = 0;
    void *raw = malloc(patch->stride * ge_type_size(scene->type));
    if (!raw)
        return ge_fail_memory(err);
    for (int i = 0; i < patch->planes && !status; i++) {
        int plane = patch->plane + i;
        struct ge_patch one = {raw,
                               patch->rect,
                               plane < bands ? plane % scene->bands : plane - bands + scene->bands,
                               1,
                               .pitch = patch->pitch,
                               .stride = patch->stride};
        struct ge_unpack unpack = {
            .samples = raw,
            .type = scene->type,
            .nodata = plane < bands ? scene->nodata + one.plane : NULL,
            .transform = plane < bands ? run->chain.settings->input.transform : GE_TRANSFORM_NONE,
            .out = ge_image_over((float *)patch->data + (size_t)i * patch->stride, patch->rect, 1),
        };
        status = run->source.store->read(run->source.store, &one, err);
        if (!status)
            status = ge_unpack_cpu(NULL, &unpack, err);
    }
    free(raw);
    return status;
}

/* One tile of a made-up pass, with all that it needs to run on this thread. */
struct bench {
    struct ge_pass pass;
    struct ge_route route;
    struct ge_tile tile;
    struct stand_in stand_in;
    struct ge_lane lane;
    const float *tables;
};

static bool beat(void *context)
{
    struct ge_progress *progress = context;
    progress->beats++;
    return !progress->cancel;
}

static int bench_open(struct bench *bench, const struct ge_trial *trial, struct ge_pass pass,
                      struct ge_rect rect, struct ge_error *err)
{
    struct ge_run *run = trial->run;
    pass.whole = run->chain.whole;
    pass.singly = trial->pass->singly;
    pass.tile_w = rect.w;
    pass.tile_h = rect.h;
    *bench = (struct bench){
        .pass = pass,
        .route = {.plan = trial->plan,
                  .pass = &bench->pass,
                  .from = run->source.store,
                  .thumbs = &run->thumbs},
        .tile = {.rect = rect, .bands = ge_pass_group(trial->plan, trial->pass)},
        .tables = (const float *)run->tables.data,
    };
    if (pass.from == GE_FROM_STORE) {
        int planes = ge_chain_bands(&run->chain, pass.first) + run->chain.masks;
        bench->stand_in =
            (struct stand_in){{.planes = planes, .type = GE_FLOAT32, .read = read_stand_in}, run};
        bench->route.from = &bench->stand_in.store;
    }
    ge_pass_lay_out(trial->plan, &bench->pass);
    size_t bytes = ge_scratch_size(bench->pass.layout.host_bytes);
    bench->tile.host = bench->tile.device = aligned_alloc(256, bytes);
    if (!bench->tile.host)
        return ge_fail_memory(err);
    memset(bench->tile.host, 0, bytes); /* real passes reuse their pages */
    int status = ge_lane_open(&bench->lane, &run->engine->cpu, err);
    ge_lane_watch(&bench->lane, beat, run->progress);
    return status;
}

static void bench_close(struct bench *bench)
{
    ge_lane_close(&bench->lane);
    free(bench->tile.host);
}

static int bench_compute(struct bench *bench, struct ge_spent *spent, struct ge_error *err)
{
    double wall = ge_now(), start = ge_thread_time();
    int status = ge_tile_queue(&bench->route, &bench->tile, &bench->lane, bench->tables, err);
    double share = (ge_thread_time() - start) / GE_MAX(ge_now() - wall, 1e-9);
    *spent = (struct ge_spent){0};
    if (!status)
        ge_tile_time(&bench->pass, &bench->lane, share, spent);
    return status;
}

/* The seconds of step `index` for each valid sample of the bench's tile. */
static int time_step(struct bench *bench, const struct ge_trial *trial, int index, double *rate,
                     struct ge_error *err)
{
    struct ge_spent spent = {0};
    for (int round = 0; round < 2 && spent.step[index] < QUICK; round++)
        if (ge_tile_load(&bench->route, &bench->tile, err) || bench_compute(bench, &spent, err))
            return (int)err->status;
    double valid = GE_MAX(ge_valid_share(trial->run, bench->tile.rect), LEAST_SHARE);
    *rate =
        spent.step[index] / ((double)ge_rect_area(bench->tile.rect) * bench->tile.bands * valid);
    return 0;
}

/* Repeats the tile's part of a summary all over one signal's summary. */
static void fill_summary(const struct ge_image *summary, const struct ge_image *part)
{
    for (int plane = 0; plane < summary->bands; plane++)
        for (int y = 0; y < summary->rect.h; y++)
            for (int x = 0; x < summary->rect.w; x += part->rect.w)
                memcpy(ge_image_at(summary, plane, x, y),
                       ge_image_at(part, plane, part->rect.x, part->rect.y + y % part->rect.h),
                       sizeof(float) * (size_t)GE_MIN(part->rect.w, summary->rect.w - x));
}

static int time_finish(struct bench *bench, const struct ge_trial *trial, double *rate,
                       struct ge_error *err)
{
    const struct ge_chain *chain = &trial->run->chain;
    int index = bench->pass.last, which = bench->pass.reduction;
    const struct ge_step *step = &chain->step[index];
    const struct ge_reduction *reduction = &step->reduction[which];
    struct ge_image summary = ge_chain_summary(chain, index, which, 1);
    summary.bands = reduction->channels;
    struct ge_image part =
        ge_image_over(bench->tile.host + bench->pass.layout.part,
                      ge_step_cells(step, which, bench->tile.rect), summary.bands);
    if (ge_rect_empty(part.rect))
        return 0;
    summary.data = (float *)trial->run->summary.data;
    fill_summary(&summary, &part);

    struct ge_call call = ge_chain_call(chain, index, 0, &bench->lane, bench->tables, err);
    call.scratch_size = ge_step_scratch(step, GE_CPU, GE_FINISH, which, summary.rect.w,
                                        summary.rect.h, step->joint ? step->bands : 1);
    size_t bytes = call.scratch_size + ge_scratch_size(reduction->table * sizeof(float));
    call.scratch = aligned_alloc(256, bytes);
    if (!call.scratch)
        return ge_fail_memory(err);
    memset(call.scratch, 0, bytes);
    double start = ge_thread_time();
    int status = step->stage->ops[GE_CPU]->finish(&call, which, &summary,
                                                  (float *)(call.scratch + call.scratch_size));
    *rate = (ge_thread_time() - start) / (double)ge_rect_area(summary.rect);
    free(call.scratch);
    return status;
}

/* The middle of the trial's tile, as much as the step can do in its time. */
static struct ge_rect affordable(const struct ge_trial *trial, const struct ge_step *step)
{
    struct ge_rect rect = trial->tile;
    /* Narrow pieces would misjudge vector code, but a slow enough step cannot afford more. */
    int least = step->work > SLOW_WORK ? 16 : 128;
    while ((double)ge_rect_area(rect) * ge_pass_group(trial->plan, trial->pass) * step->work >
               TRIAL_WORK &&
           GE_MAX(rect.w, rect.h) >= least) {
        bool wide = rect.h < least || (rect.w > 2 * rect.h && rect.w >= least);
        int *at = wide ? &rect.x : &rect.y, *size = wide ? &rect.w : &rect.h;
        *at += *size / 16 * 4;
        *size = *size / 8 * 4;
    }
    return rect;
}

int ge_calibrate_step(const struct ge_trial *trial, int index, struct ge_step_rates *rates,
                      struct ge_error *err)
{
    const struct ge_step *step = &trial->run->chain.step[index];
    struct ge_pass pass = {
        .from = GE_FROM_STORE, .first = index, .last = index + 1, .reduction = -1};
    struct bench bench;
    *rates = (struct ge_step_rates){0};
    int status = ge_step_prepare(step, &trial->run->engine->cpu, err);
    if (status)
        return status;
    status = bench_open(&bench, trial, pass, affordable(trial, step), err);
    if (!status)
        status = time_step(&bench, trial, index, &rates->run, err);
    bench_close(&bench);
    for (int k = 0; k < step->reductions && !status; k++) {
        pass =
            (struct ge_pass){.from = GE_FROM_STORE, .first = index, .last = index, .reduction = k};
        if (bench_open(&bench, trial, pass, trial->tile, err) ||
            time_step(&bench, trial, index, &rates->gather[k], err) ||
            time_finish(&bench, trial, &rates->finish[k], err))
            status = (int)err->status;
        bench_close(&bench);
    }
    return status;
}

/* Writes the loaded tile as if it were a whole scene, to a file in memory. */
static int time_writing(struct bench *bench, const struct ge_trial *trial, struct ge_spent *spent,
                        struct ge_error *err)
{
    struct ge_writer_spec spec = ge_plan_writer_spec(trial->plan, "the baseline's trial");
    bench->tile.rect.x = bench->tile.rect.y = 0;
    bench->pass.whole = bench->tile.rect;
    spec.width = bench->tile.rect.w;
    spec.height = bench->tile.rect.h;
    spec.levels = bench->pass.levels;
    spec.blocks.bands = ge_pass_bands(trial->plan, trial->pass, trial->run->chain.count);
    spec.tags = &(struct ge_tags){0};
    spec.scratch_dir = trial->run->scratch_dir;
    spec.fd = memfd_create("gpuenh-baseline", MFD_CLOEXEC);
    if (spec.fd < 0)
        return ge_fail_errno(err, GE_ERR_IO, "%s", spec.name);
    int status = ge_writer_open(&bench->route.writer, &spec, err);
    if (!status)
        status = bench_compute(bench, spent, err);
    double start = ge_thread_time();
    struct ge_counts counts;
    uint64_t size;
    if (!status)
        status = ge_tile_deliver(&bench->route, &bench->tile, &counts, err);
    if (!status)
        status = ge_writer_finish(bench->route.writer, &size, err);
    spent->write += ge_thread_time() - start;
    ge_writer_free(bench->route.writer);
    close(spec.fd);
    return status;
}

static int time_reading(const struct ge_trial *trial, double *seconds, struct ge_error *err)
{
    struct bench bench;
    struct ge_spent spent;
    int status = bench_open(&bench, trial, (struct ge_pass){.reduction = -1}, trial->tile, err);
    for (int round = 0; round < 2 && !status; round++) { /* the first may have to decode */
        double start = ge_thread_time();
        if (ge_tile_load(&bench.route, &bench.tile, err) || bench_compute(&bench, &spent, err))
            status = (int)err->status;
        *seconds = ge_thread_time() - start;
    }
    bench_close(&bench);
    return status;
}

/* The first round pays for the encoder's pages and tables, which a real pass does only once. */
static int time_output(const struct ge_trial *trial, struct ge_pass pass, double *seconds,
                       struct ge_error *err)
{
    *seconds = INFINITY;
    double in_all = 0;
    for (int round = 0; round < WRITING_ROUNDS && in_all < 2 * QUICK; round++) {
        struct bench bench;
        struct ge_spent spent = {0};
        bool failed = bench_open(&bench, trial, pass, trial->tile, err) ||
                      ge_tile_load(&bench.route, &bench.tile, err) ||
                      time_writing(&bench, trial, &spent, err);
        bench_close(&bench);
        if (failed)
            return (int)err->status;
        *seconds = GE_MIN(*seconds, spent.write);
        in_all += spent.write;
    }
    return 0;
}

int ge_calibrate_files(const struct ge_trial *trial, struct ge_file_rates *rates,
                       struct ge_error *err)
{
    const struct ge_pass *output = trial->pass;
    struct ge_pass pass = {.from = GE_FROM_STORE,
                           .first = output->last,
                           .last = output->last,
                           .reduction = -1,
                           .output = true,
                           .levels = output->levels};
    double reading = 0, writing,
           samples = (double)ge_rect_area(trial->tile) * ge_pass_group(trial->plan, trial->pass);
    if (time_output(trial, pass, &writing, err) || time_reading(trial, &reading, err))
        return (int)err->status;
    rates->read = reading / samples;
    rates->write = writing / (samples * (1 - pow(0.25, pass.levels)) / 0.75);
    return 0;
}
