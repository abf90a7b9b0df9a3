#include "scheduler/run/device_input.h"

#include <stdlib.h>
#include <string.h>

#include "base/system.h"
#include "io/array.h"
#include "kernels/pack/unpack.h"
#include "kernels/survey/survey.h"
#include "scheduler/fill/fill.h"
#include "scheduler/plan/range.h"
#include "scheduler/store/device_array.h"

static int gpu_of(const struct ge_active_job *job)
{
    return (int)(ge_engine_gpu(job->engine, job->chain.scene->array->device) - job->engine->gpu);
}

int ge_open_device_array(struct ge_active_job *job, struct ge_error *err)
{
    return ge_device_array_open(&job->source.store, job->spec->source,
                                ge_thread_pool_downloader(job->thread_pool, gpu_of(job)), err);
}

/* Of a tile's size if that will do, so that the same buffer serves the passes. */
static int take_scratch(struct ge_active_job *job, struct ge_buffer *scratch, size_t bytes,
                        struct ge_error *err)
{
    return ge_buffer_take(scratch, ge_thread_pool_buffers(job->thread_pool, gpu_of(job)),
                          GE_MAX(bytes, job->plan.task_device), err);
}

/* The pinned buffer while squares are found. */
struct pinned_squares {
    int rounded;
    float nodata[GE_MAX_BANDS], corners[GE_MAX_BANDS * GE_CORNERS];
    struct ge_square squares[];
};

#define MOST_SQUARES                                                                               \
    ((GE_DOWNLOADER_BYTES - sizeof(struct pinned_squares)) / sizeof(struct ge_square))

static size_t corners_bytes(const struct ge_active_job *job)
{
    return sizeof(float) * GE_CORNERS * (size_t)job->chain.scene->bands;
}

/* `slab` is whole rows of squares. It is gathered into `scratch` unless it can be read in place. */
static int scan_slab(struct ge_active_job *job, struct ge_patch slab, char *scratch,
                     struct ge_error *err)
{
    const struct ge_scene *scene = job->chain.scene;
    const struct ge_stripe *stripe = job->resident->stripe;
    struct ge_downloader *downloader = stripe->downloader;
    struct pinned_squares *pinned = downloader->pinned;
    pinned->rounded = 0;
    memcpy(pinned->nodata, scene->nodata + slab.plane, sizeof(float) * (size_t)slab.planes);
    int status = 0;
    if (scratch) {
        slab.data = scratch;
        slab.pitch = (size_t)ge_image_pitch(slab.rect.w);
        slab.stride = slab.pitch * (size_t)slab.rect.h;
        status = ge_device_array_gather(job->resident->host, &slab, &pinned->rounded,
                                        &downloader->lane, err);
    } else {
        slab.data = ge_patch_at(&stripe->planes, scene->type, slab.plane, 0, slab.rect.y);
    }
    struct ge_extremes call = {slab.data,  scene->type, slab.rect.w,    slab.rect.h,    slab.planes,
                               slab.pitch, slab.stride, pinned->nodata, pinned->squares};
    if (!status)
        status = job->plan.budget.backend->extremes(&downloader->lane, &call, err);
    if (ge_downloader_wait(downloader, status, err))
        return (int)err->status;
    size_t each = (size_t)ge_rect_area(ge_rect_cells(slab.rect, GE_SQUARE_SIDE));
    for (int i = 0; i < slab.planes; i++)
        memcpy(ge_resident_square(job->resident, slab.plane + i, 0, slab.rect.y),
               pinned->squares + (size_t)i * each, each * sizeof *pinned->squares);
    return pinned->rounded ? ge_array_was_rounded(job->spec->source, err) : 0;
}

/* Fetches the corners too, to spare them a wait of their own. */
static int scan_slabs(struct ge_active_job *job, int planes, int height, char *scratch,
                      struct ge_error *err)
{
    const struct ge_stripe *stripe = job->resident->stripe;
    struct pinned_squares *pinned = stripe->downloader->pinned;
    struct ge_rect whole = job->chain.whole;
    struct ge_patch slab = stripe->planes;
    if (job->corners && ge_device_array_corners(job->resident->host, pinned->corners,
                                                &stripe->downloader->lane, err))
        return ge_downloader_wait(stripe->downloader, (int)err->status, err);
    for (; slab.plane < stripe->planes.planes; slab.plane += planes) {
        slab.planes = GE_MIN(planes, stripe->planes.planes - slab.plane);
        for (int y = 0; y < whole.h; y += height) {
            slab.rect = ge_rect_clip((struct ge_rect){0, y, whole.w, height}, whole);
            if (scan_slab(job, slab, scratch, err))
                return (int)err->status;
            if (job->progress->cancel)
                return ge_fail_cancelled(err);
        }
    }
    if (job->corners)
        memcpy(job->corners, pinned->corners, corners_bytes(job));
    return 0;
}

int ge_find_device_squares(struct ge_active_job *job, struct ge_error *err)
{
    struct ge_stripe *stripe = job->resident->stripe;
    if (stripe->has_squares)
        return 0;
    double start = ge_now();
    struct ge_rect whole = job->chain.whole, squares = ge_rect_cells(whole, GE_SQUARE_SIDE);
    size_t row_bytes = (size_t)ge_image_pitch(whole.w) * (size_t)GE_MIN(GE_SQUARE_SIDE, whole.h) *
                       ge_type_size(job->chain.scene->type);
    struct ge_buffer scratch = {0};
    if (!stripe->planes.data && take_scratch(job, &scratch, row_bytes, err))
        return (int)err->status;
    size_t rows = MOST_SQUARES / (size_t)squares.w; /* of squares, that one slab can have */
    if (scratch.data)
        rows = GE_MIN(rows, scratch.size / row_bytes);
    int planes = (int)GE_MAX(rows / (size_t)squares.h, 1);
    int height = (int)GE_MIN(rows, (size_t)squares.h) * GE_SQUARE_SIDE;

    int status = ge_downloader_begin(stripe->downloader, err);
    if (!status)
        status = scan_slabs(job, planes, height, scratch.data, err);
    ge_downloader_end(stripe->downloader);
    ge_buffer_give(&scratch);
    stripe->has_squares = !status;
    job->device_times.read += ge_now() - start;
    return status;
}

static int read_through(struct ge_store *store, const struct ge_patch *patch, struct ge_error *err)
{
    struct ge_store *array = ((struct ge_resident *)store)->host;
    return array->read(array, patch, err);
}

/* Only a search of all samples can tell whether one of them is rounded. */
static bool may_be_rounded(struct ge_coding coding)
{
    return coding.bits > (coding.number == GE_REAL ? 32 : 24);
}

int ge_settle_device_array(struct ge_active_job *job, struct ge_error *err)
{
    struct ge_store *array = job->source.store;
    struct ge_stripe *stripe = calloc(1, sizeof *stripe);
    if (!stripe)
        return ge_fail_memory(err);
    stripe->own = stripe->with_halo = job->chain.whole;
    stripe->planes = ge_device_array_planes(array);
    stripe->gpu = gpu_of(job);
    stripe->downloader = ge_thread_pool_downloader(job->thread_pool, stripe->gpu);
    if (ge_resident_open(&job->resident, array, array, stripe, 1, 1, err))
        return (int)err->status;
    job->resident->end = 1;
    job->resident->store.read = read_through;
    job->source.store = &job->resident->store;
    if (job->chain.seeks_fill && ge_may_have_collar(job->chain.scene) && !job->corners &&
        !(job->corners = malloc(corners_bytes(job))))
        return ge_fail_memory(err);
    return job->chain.seeks_fill || may_be_rounded(job->chain.scene->array->coding)
               ? ge_find_device_squares(job, err)
               : 0;
}

/* What the host and the GPU exchange about one band's lattice, which follows it. */
struct lattice_head {
    float ends[2];
    float nodata;
    struct ge_bounds kept;
    int32_t outline[];
};

static size_t head_bytes(struct ge_rect cells)
{
    return ge_scratch_size(sizeof(struct lattice_head) +
                           sizeof(int32_t) * ge_outline_length(cells));
}

/* Whether the host must count the lattice's valid points. */
static bool may_be_sparse(const struct ge_active_job *job, int band, int step)
{
    const struct ge_band_fill *fill = job->chain.seeks_fill ? &job->fill->band[band] : NULL;
    struct ge_patch all = {.rect = job->chain.whole, .plane = band, .planes = 1};
    return step > 1 && ((fill && (fill->kind != GE_NO_COLLAR || fill->sentinels)) ||
                        !ge_resident_is_all_valid(job->resident, &all));
}

static int queue_lattice(const struct ge_active_job *job, int band, int step,
                         const struct ge_image *on_host, char *scratch, struct ge_error *err)
{
    const struct ge_scene *scene = job->chain.scene;
    const struct ge_backend *backend = job->plan.budget.backend;
    struct ge_lane *lane = &job->resident->stripe->downloader->lane;
    struct ge_rect cells = on_host->rect;
    size_t bytes = ge_image_bytes(cells.w, cells.h, 1);
    struct lattice_head *head = job->resident->stripe->downloader->pinned,
                        *copy = ge_scratch_take(&scratch, head_bytes(cells));
    const struct ge_band_fill *fill = job->chain.seeks_fill ? &job->fill->band[band] : NULL;
    struct ge_patch raw = {ge_scratch_take(&scratch, bytes), job->chain.whole, band, 1,
                           .pitch = (size_t)on_host->pitch,  .step = step};
    struct ge_unpack unpack = {
        .samples = raw.data,
        .type = scene->type,
        .nodata = &copy->nodata,
        .bounds = fill ? &copy->kept : NULL,
        .outlines = fill && fill->kind == GE_OUTSIDE ? copy->outline : NULL,
        .out = ge_image_over(ge_scratch_take(&scratch, bytes), cells, 1),
    };
    head->nodata = scene->nodata[band];
    if (unpack.bounds)
        head->kept = fill->kept;
    if (unpack.outlines)
        ge_fill_outline(job->fill, band, cells, step, head->outline);
    bool failed =
        backend->copy(lane, copy, head, unpack.outlines ? head_bytes(cells) : sizeof *head, err) ||
        ge_device_array_gather(job->resident->host, &raw, NULL, lane, err) ||
        backend->unpack(lane, &unpack, err) ||
        (may_be_sparse(job, band, step) &&
         backend->copy(lane, on_host->data, unpack.out.data, bytes, err)) ||
        backend->percentiles(lane, &(struct ge_percentiles){unpack.out, head->ends, 2, scratch},
                             &ge_range_percents, err);
    return failed ? (int)err->status : 0;
}

/* A lattice that is sparse or flat needs a census, which is the host's. */
static int measure_band(struct ge_active_job *job, int band, char *scratch, bool *measured,
                        struct ge_error *err)
{
    struct ge_downloader *downloader = job->resident->stripe->downloader;
    struct ge_image lattice = ge_range_lattice(job->chain.scene);
    int step = ge_survey_step(job->chain.whole.w, job->chain.whole.h);
    lattice.data = (float *)((char *)downloader->pinned + head_bytes(lattice.rect));
    int status = queue_lattice(job, band, step, &lattice, scratch, err);
    if (ge_downloader_wait(downloader, status, err))
        return (int)err->status;
    const float *ends = ((const struct lattice_head *)downloader->pinned)->ends;
    *measured =
        ends[0] < ends[1] && !(may_be_sparse(job, band, step) && ge_lattice_is_sparse(&lattice));
    job->range[band] = ge_range_between((struct ge_bounds){ends[0], ends[1]});
    return 0;
}

int ge_measure_device_array(struct ge_active_job *job, int band, int bands, bool *measured,
                            struct ge_error *err)
{
    struct ge_downloader *downloader = job->resident->stripe->downloader;
    struct ge_rect cells = ge_range_lattice(job->chain.scene).rect;
    size_t image = ge_scratch_size(ge_image_bytes(cells.w, cells.h, 1));
    /* A GPU's logarithm is not the host's to the last bit, and a range must not show the device. */
    *measured = job->chain.settings->input.transform == GE_TRANSFORM_NONE &&
                !job->input_sink.take && head_bytes(cells) + image <= GE_DOWNLOADER_BYTES;
    if (!*measured)
        return 0;
    struct ge_buffer scratch;
    if (take_scratch(job, &scratch,
                     head_bytes(cells) + 2 * image +
                         ge_percentiles_scratch(GE_CUDA, cells.w, cells.h, 1),
                     err))
        return (int)err->status;
    double start = ge_now();
    int status = ge_downloader_begin(downloader, err);
    for (int i = 0; i < bands && !status && *measured; i++)
        status = job->progress->cancel ? ge_fail_cancelled(err)
                                       : measure_band(job, band + i, scratch.data, measured, err);
    ge_downloader_end(downloader);
    ge_buffer_give(&scratch);
    job->device_times.read += ge_now() - start;
    return status;
}
