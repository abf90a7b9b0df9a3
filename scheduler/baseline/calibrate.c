/* Calibrations go through the same tile code as real passes. They count thread time, so other work
 * on the machine does not stretch them. */
#include "scheduler/baseline/calibrate.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/system.h"
#include "kernels/pack/unpack.h"
#include "kernels/step.h"

#define MOST_WORK 4e7   /* nanoseconds that a step's calibration should stay within */
#define SLOW_WORK 2.5e5 /* nanoseconds a sample */
#define QUICK 0.02      /* seconds; a quicker calibration is repeated, now that caches are warm */
#define WRITING_ROUNDS 3
#define DECODED_CHUNKS 3
#define LEAST_SHARE 0.05

double ge_valid_share(const struct ge_active_job *job, struct ge_rect rect)
{
    const struct ge_thumbnail *picture = &job->thumbnails.picture[GE_BEFORE];
    struct ge_rect cells = ge_rect_cover(rect, job->plan.thumbnail_cell, job->plan.thumbnail_cell);
    int step = 1 + GE_MIN(cells.w, cells.h) / 64, valid = 0, all = 0;
    for (int y = cells.y; y < cells.y + cells.h; y += step)
        for (int x = cells.x; x < cells.x + cells.w; x += step, all++)
            valid += !isnan(picture->samples[(size_t)y * (size_t)picture->width + (size_t)x]);
    return (double)valid / GE_MAX(all, 1);
}

struct ge_calibration ge_calibration_for(struct ge_active_job *job, const struct ge_plan *plan,
                                         int index)
{
    const struct ge_pass *pass = plan->pass;
    while (!pass->output && pass->last + (pass->reduction >= 0) <= index)
        pass++;
    struct ge_calibration calibration = {job, plan, pass, ge_pass_tile(pass, 0)};
    int64_t tiles = (int64_t)pass->columns * pass->rows;
    int64_t middle = (int64_t)pass->rows / 2 * pass->columns + pass->columns / 2;
    double most = 0, full = (double)ge_rect_area(calibration.tile);
    for (int64_t i = 0; i < tiles && most < full; i++) {
        struct ge_rect tile = ge_pass_tile(pass, (middle + i) % tiles);
        double valid = ge_valid_share(job, tile) * (double)ge_rect_area(tile);
        if (valid > most) {
            most = valid;
            calibration.tile = tile;
        }
    }
    return calibration;
}

/* Stands in for what reaches a step: the scene as floats, its bands repeated to any number. */
struct stand_in {
    struct ge_store store;
    const struct ge_active_job *job;
};

static int read_stand_in(struct ge_store *store, const struct ge_patch *patch, struct ge_error *err)
{
    const struct ge_active_job *job = ((struct stand_in *)store)->job;
    const struct ge_scene *scene = job->chain.scene;
    int bands = store->planes - job->chain.masks, status = 0;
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
            .transform = plane < bands ? job->chain.settings->input.transform : GE_TRANSFORM_NONE,
            .out = ge_image_over((float *)patch->data + (size_t)i * patch->stride, patch->rect, 1),
        };
        status = job->source.store->read(job->source.store, &one, err);
        if (!status)
            status = ge_unpack_cpu(NULL, &unpack, err);
    }
    free(raw);
    return status;
}

/* One tile of a made-up pass, with all that it needs to run on this thread. */
struct timed_tile {
    struct ge_pass pass;
    struct ge_pass_io io;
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

static int open_tile(struct timed_tile *timed, const struct ge_calibration *calibration,
                     struct ge_pass pass, struct ge_rect rect, struct ge_error *err)
{
    struct ge_active_job *job = calibration->job;
    pass.whole = job->chain.whole;
    pass.band_by_band = calibration->pass->band_by_band;
    pass.tile_w = rect.w;
    pass.tile_h = rect.h;
    *timed = (struct timed_tile){
        .pass = pass,
        .io = {.plan = calibration->plan,
               .pass = &timed->pass,
               .from = job->source.store,
               .thumbnails = &job->thumbnails},
        .tile = {&timed->io, rect,
                 .bands = ge_pass_band_group(calibration->plan, calibration->pass)},
        .tables = (const float *)job->tables.data,
    };
    if (pass.from == GE_FROM_STORE) {
        int planes = ge_chain_bands(&job->chain, pass.first) + job->chain.masks;
        timed->stand_in =
            (struct stand_in){{.planes = planes, .type = GE_FLOAT32, .read = read_stand_in}, job};
        timed->io.from = &timed->stand_in.store;
    }
    ge_pass_lay_out(calibration->plan, &timed->pass);
    size_t bytes = ge_scratch_size(timed->pass.layout.host_bytes);
    timed->tile.host = timed->tile.device = aligned_alloc(256, bytes);
    if (!timed->tile.host)
        return ge_fail_memory(err);
    memset(timed->tile.host, 0, bytes); /* real passes reuse their pages */
    int status = ge_lane_open(&timed->lane, &job->engine->cpu, err);
    ge_lane_watch(&timed->lane, beat, job->progress);
    return status;
}

static void close_tile(struct timed_tile *timed)
{
    ge_lane_close(&timed->lane);
    free(timed->tile.host);
}

static int compute_tile(struct timed_tile *timed, struct ge_device_times *times,
                        struct ge_error *err)
{
    double wall = ge_now(), start = ge_thread_time();
    int status = ge_tile_queue(&timed->tile, &timed->lane, timed->tables, err);
    double share = (ge_thread_time() - start) / GE_MAX(ge_now() - wall, 1e-9);
    *times = (struct ge_device_times){0};
    if (!status)
        ge_tile_time(&timed->pass, &timed->lane, share, times);
    return status;
}

/* The seconds of step `index` for each valid sample of the tile. */
static int time_step(struct timed_tile *timed, const struct ge_calibration *calibration, int index,
                     double *rate, struct ge_error *err)
{
    struct ge_device_times times = {0};
    for (int round = 0; round < 2 && times.step[index] < QUICK; round++)
        if (ge_tile_load(&timed->tile, err) || compute_tile(timed, &times, err))
            return (int)err->status;
    double valid = GE_MAX(ge_valid_share(calibration->job, timed->tile.rect), LEAST_SHARE);
    *rate =
        times.step[index] / ((double)ge_rect_area(timed->tile.rect) * timed->tile.bands * valid);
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

static int time_finish(struct timed_tile *timed, const struct ge_calibration *calibration,
                       double *rate, struct ge_error *err)
{
    const struct ge_chain *chain = &calibration->job->chain;
    int index = timed->pass.last, which = timed->pass.reduction;
    const struct ge_step *step = &chain->step[index];
    const struct ge_reduction *reduction = &step->reduction[which];
    struct ge_image summary = ge_chain_summary(chain, index, which, 1);
    summary.bands = reduction->channels;
    struct ge_image part =
        ge_image_over(timed->tile.host + timed->pass.layout.part,
                      ge_step_cells(step, which, timed->tile.rect), summary.bands);
    if (ge_rect_empty(part.rect))
        return 0;
    summary.data = (float *)calibration->job->summary.data;
    fill_summary(&summary, &part);

    struct ge_call call = ge_chain_call(chain, index, 0, &timed->lane, timed->tables, err);
    call.scratch_size = ge_step_scratch(step, GE_CPU, GE_FINISH, which, summary.rect.w,
                                        summary.rect.h, step->joint ? step->bands : 1);
    size_t bytes = call.scratch_size + ge_scratch_size(reduction->table * sizeof(float));
    call.scratch = aligned_alloc(256, bytes);
    if (!call.scratch)
        return ge_fail_memory(err);
    memset(call.scratch, 0, bytes);
    double start = ge_thread_time();
    int status = ge_step_ops(step, GE_CPU)
                     ->finish(&call, which, &summary, (float *)(call.scratch + call.scratch_size));
    *rate = (ge_thread_time() - start) / (double)ge_rect_area(summary.rect);
    free(call.scratch);
    return status;
}

/* The middle of the calibration's tile, as much as the step can do in its time. */
static struct ge_rect affordable(const struct ge_calibration *calibration,
                                 const struct ge_step *step)
{
    struct ge_rect rect = calibration->tile;
    /* Narrow pieces would misjudge vector code, but a slow enough step cannot afford more. */
    int least = step->work > SLOW_WORK ? 16 : 128;
    while ((double)ge_rect_area(rect) * ge_pass_band_group(calibration->plan, calibration->pass) *
                   step->work >
               MOST_WORK &&
           GE_MAX(rect.w, rect.h) >= least) {
        bool wide = rect.h < least || (rect.w > 2 * rect.h && rect.w >= least);
        int *at = wide ? &rect.x : &rect.y, *size = wide ? &rect.w : &rect.h;
        *at += *size / 16 * 4;
        *size = *size / 8 * 4;
    }
    return rect;
}

int ge_calibrate_step(const struct ge_calibration *calibration, int index,
                      struct ge_step_rates *rates, struct ge_error *err)
{
    const struct ge_step *step = &calibration->job->chain.step[index];
    struct ge_pass pass = {
        .from = GE_FROM_STORE, .first = index, .last = index + 1, .reduction = -1};
    struct timed_tile timed;
    *rates = (struct ge_step_rates){0};
    int status = ge_step_prepare(step, &calibration->job->engine->cpu, err);
    if (status)
        return status;
    status = open_tile(&timed, calibration, pass, affordable(calibration, step), err);
    if (!status)
        status = time_step(&timed, calibration, index, &rates->run, err);
    close_tile(&timed);
    for (int k = 0; k < step->reductions && !status; k++) {
        pass =
            (struct ge_pass){.from = GE_FROM_STORE, .first = index, .last = index, .reduction = k};
        if (open_tile(&timed, calibration, pass, calibration->tile, err) ||
            time_step(&timed, calibration, index, &rates->gather[k], err) ||
            time_finish(&timed, calibration, &rates->finish[k], err))
            status = (int)err->status;
        close_tile(&timed);
    }
    return status;
}

/* Writes the loaded tile as if it were a whole scene, to a file in memory. */
static int time_writing(struct timed_tile *timed, const struct ge_calibration *calibration,
                        struct ge_device_times *times, struct ge_error *err)
{
    struct ge_writer_spec writing = ge_plan_writer_spec(calibration->plan, "the baseline's trial");
    timed->tile.rect.x = timed->tile.rect.y = 0;
    timed->pass.whole = timed->tile.rect;
    writing.width = timed->tile.rect.w;
    writing.height = timed->tile.rect.h;
    writing.levels = timed->pass.levels;
    writing.blocks.bands =
        ge_pass_bands(calibration->plan, calibration->pass, calibration->job->chain.count);
    writing.tags = &(struct ge_tags){0};
    writing.scratch_dir = calibration->job->spec->scratch_dir;
    writing.fd = memfd_create("gpuenh-baseline", MFD_CLOEXEC);
    if (writing.fd < 0)
        return ge_fail_errno(err, GE_ERR_IO, "%s", writing.name);
    int status = ge_writer_open(&timed->io.writer, &writing, err);
    if (!status)
        status = compute_tile(timed, times, err);
    double start = ge_thread_time();
    struct ge_counts counts;
    uint64_t size;
    if (!status)
        status = ge_tile_deliver(&timed->tile, &counts, err);
    if (!status)
        status = ge_writer_finish(timed->io.writer, &size, err);
    times->write += ge_thread_time() - start;
    ge_writer_free(timed->io.writer);
    close(writing.fd);
    return status;
}

static int time_reading(const struct ge_calibration *calibration, double *seconds,
                        struct ge_error *err)
{
    struct timed_tile timed;
    struct ge_device_times times;
    int status =
        open_tile(&timed, calibration, (struct ge_pass){.reduction = -1}, calibration->tile, err);
    for (int round = 0; round < 2 && !status; round++) { /* the first may have to decode */
        double start = ge_thread_time();
        if (ge_tile_load(&timed.tile, err) || compute_tile(&timed, &times, err))
            status = (int)err->status;
        *seconds = ge_thread_time() - start;
    }
    close_tile(&timed);
    return status;
}

/* The first round pays for the encoder's pages and tables, which a real pass does only once. */
static int time_output(const struct ge_calibration *calibration, struct ge_pass pass,
                       double *seconds, struct ge_error *err)
{
    *seconds = INFINITY;
    double in_all = 0;
    for (int round = 0; round < WRITING_ROUNDS && in_all < 2 * QUICK; round++) {
        struct timed_tile timed;
        struct ge_device_times times = {0};
        bool failed = open_tile(&timed, calibration, pass, calibration->tile, err) ||
                      ge_tile_load(&timed.tile, err) ||
                      time_writing(&timed, calibration, &times, err);
        close_tile(&timed);
        if (failed)
            return (int)err->status;
        *seconds = GE_MIN(*seconds, times.write);
        in_all += times.write;
    }
    return 0;
}

int ge_calibrate_files(const struct ge_calibration *calibration, struct ge_file_rates *rates,
                       struct ge_error *err)
{
    const struct ge_pass *output = calibration->pass;
    struct ge_pass pass = {.from = GE_FROM_STORE,
                           .first = output->last,
                           .last = output->last,
                           .reduction = -1,
                           .output = true,
                           .levels = output->levels};
    double reading = 0, writing,
           samples = (double)ge_rect_area(calibration->tile) *
                     ge_pass_band_group(calibration->plan, calibration->pass);
    if (time_output(calibration, pass, &writing, err) || time_reading(calibration, &reading, err))
        return (int)err->status;
    rates->read = reading / samples;
    rates->write = writing / (samples * (1 - pow(0.25, pass.levels)) / 0.75);
    return 0;
}

int ge_calibrate_decoding(const struct ge_calibration *calibration, double *rate,
                          struct ge_error *err)
{
    const struct ge_scene *scene = calibration->job->chain.scene;
    struct ge_store shape = ge_scene_shape(scene);
    struct ge_patch tile = {.rect = calibration->tile, .planes = shape.planes}, chunk;
    if (scene->parts) /* each has pixels of its own */
        tile.rect = GE_ALL_PIXELS;
    void *samples = malloc(ge_chunk_bytes(scene));
    int status = samples ? 0 : ge_fail_memory(err);
    double seconds = 0, count = 0;
    for (int i = 0; i <= DECODED_CHUNKS && seconds < QUICK && !status; i++) {
        ge_store_chunk(&shape, &tile, ge_store_chunks(&shape, &tile) * i / (DECODED_CHUNKS + 1),
                       &chunk);
        chunk.data = samples;
        double start = ge_thread_time();
        status = ge_decode_chunk(calibration->job->spec->source, &chunk, err);
        double spent = ge_thread_time() - start;
        if (i || spent > 5 * QUICK) { /* the first pays for the decoder and for pages */
            seconds += spent;
            count += (double)ge_rect_area(chunk.rect) * chunk.planes;
        }
    }
    free(samples);
    *rate = seconds / GE_MAX(count, 1);
    return status;
}
