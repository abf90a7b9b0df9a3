#include "tools/compare/measure.h"

#include <stdlib.h>

#include "base/thread.h"
#include "kernels/pack/unpack.h"
#include "kernels/survey/survey.h"
#include "scheduler/plan/range.h"
#include "scheduler/store/placed.h"

#define MAX_CACHE (256 * GE_MIB) /* for each scene */
#define MAX_THREADS 32
#define MAX_GROUP 64 /* bands; each has a survey of 1 MiB */
#define MIN_TILE_HEIGHT 16
#define MAX_TILE_HEIGHT GE_DIFFERENCE_BLOCK

struct compared_scene {
    const struct ge_scene *scene;
    struct ge_store *store;
    void *memory;
};

/* A pass takes a group of bands that decode together, and its tasks are one band of one tile. */
struct measurement {
    struct compared_scene side[2];
    const struct ge_input_settings *input;
    struct ge_rect whole;
    int threads, group, tile_height;
    struct ge_range *range;
    struct ge_metric_sums *sums;
    struct ge_difference *difference;

    /* The pass. */
    int band, bands;
    struct ge_image lattice; /* with data while surveying */
    pthread_mutex_t order;   /* held to take a task, and to read if scenes must be read in order */
    int64_t taken;           /* tasks handed out */
    pthread_mutex_t lock;
    pthread_cond_t task_merged;
    int64_t merged; /* tasks summed, which is in the order they were taken */
    struct ge_error *err;
    _Atomic int status;
};

struct compare_thread {
    struct measurement *measure;
    pthread_t thread;
    float *pair;
    char *raw; /* a band and its masks, as stored */
    struct ge_error err;
};

static size_t plane_bytes(const struct measurement *measure)
{
    return ge_image_bytes(GE_METRIC_TILE_WIDTH + 2 * GE_SSIM_RADIUS,
                          measure->tile_height + 2 * GE_SSIM_RADIUS, 1);
}

/* `fine` would unpack the band if it lay on the scene's grid, and has the masks. */
static int resample_band(const struct compared_scene *side, int band, const struct ge_unpack *fine,
                         struct ge_error *err)
{
    const struct ge_placement *placement = &side->scene->placement[band];
    struct ge_patch samples = ge_unplaced_patch(
        placement, &(struct ge_patch){.rect = fine->out.rect, .plane = band, .planes = 1});
    float *floats = malloc(2 * sizeof *floats * samples.stride);
    if (!floats)
        return ge_fail_memory(err);
    struct ge_unpack unpack = *fine;
    unpack.samples = samples.data = floats + samples.stride;
    unpack.masks = 0;
    unpack.out = ge_image_over(floats, samples.rect, 1);
    struct ge_resample resample = {
        .in = unpack.out,
        .out = fine->out,
        .placement = *placement,
        .limits = ge_resampling_limits(side->scene, fine->transform),
        .mask_samples =
            (const char *)fine->samples + (size_t)fine->out.plane * ge_type_size(fine->type),
        .type = fine->type,
        .masks = fine->masks,
    };
    struct ge_store *store = side->store->unplaced;
    bool failed = store->read(store, &samples, err) || ge_unpack_cpu(NULL, &unpack, err) ||
                  ge_resample_cpu(NULL, &resample, err);
    free(floats);
    return failed ? (int)err->status : 0;
}

static int read_band(struct compare_thread *worker, int which, int band,
                     const struct ge_image *pair)
{
    const struct compared_scene *side = &worker->measure->side[which];
    const struct ge_scene *scene = side->scene;
    struct ge_patch patch = {worker->raw,         pair->rect,          band,     1,
                             (size_t)pair->pitch, (size_t)pair->plane, .step = 1};
    struct ge_unpack unpack = {
        .samples = worker->raw,
        .type = scene->type,
        .masks = scene->alpha + scene->mask,
        .nodata = scene->nodata + band,
        .transform = worker->measure->input->transform,
        .out = ge_image_view(pair, pair->rect, which, 1),
    };
    bool resampled = scene->resampled && scene->placement[band].resampled;
    int status = resampled ? 0 : side->store->read(side->store, &patch, &worker->err);
    patch.data = worker->raw + patch.stride * ge_type_size(scene->type);
    patch.plane = scene->bands;
    patch.planes = unpack.masks;
    if (!status && unpack.masks)
        status = side->store->read(side->store, &patch, &worker->err);
    if (!status && resampled)
        return resample_band(side, band, &unpack, &worker->err);
    return status ? status : ge_unpack_cpu(NULL, &unpack, &worker->err);
}

static void pick_points(const struct measurement *measure, const struct ge_image *pair,
                        struct ge_rect tile, int band)
{
    int step = ge_survey_step(measure->whole.w, measure->whole.h);
    struct ge_rect points = ge_rect_cells(tile, step);
    for (int j = points.y; j < points.y + points.h; j++)
        for (int i = points.x; i < points.x + points.w; i++)
            *ge_image_at(&measure->lattice, band - measure->band, i, j) =
                *ge_image_at(pair, 0, i * step, j * step);
}

/* Empty past the last task. */
static struct ge_rect tile_of(const struct measurement *measure, int64_t task)
{
    int64_t index = task / measure->bands,
            columns = GE_DIV_UP(measure->whole.w, GE_METRIC_TILE_WIDTH);
    struct ge_rect tile = {(int)(index % columns) * GE_METRIC_TILE_WIDTH,
                           (int)(index / columns) * measure->tile_height, GE_METRIC_TILE_WIDTH,
                           measure->tile_height};
    return ge_rect_clip(tile, measure->whole);
}

static void end_task(struct compare_thread *worker, int64_t task, int status,
                     struct ge_metric_sums *into, const struct ge_metric_sums *part)
{
    struct measurement *measure = worker->measure;
    pthread_mutex_lock(&measure->lock);
    while (measure->merged != task)
        pthread_cond_wait(&measure->task_merged, &measure->lock);
    if (status && !measure->status) {
        *measure->err = worker->err;
        measure->status = status;
    }
    ge_metric_sums_merge(into, part);
    measure->merged++;
    pthread_cond_broadcast(&measure->task_merged);
    pthread_mutex_unlock(&measure->lock);
}

/* Returns false if there was none left. */
static bool do_task(struct compare_thread *worker)
{
    struct measurement *measure = worker->measure;
    bool in_order = measure->side[0].scene->sequential || measure->side[1].scene->sequential;
    bool surveying = measure->lattice.data != NULL;
    pthread_mutex_lock(&measure->order);
    int64_t task = measure->taken;
    struct ge_rect tile = tile_of(measure, task);
    bool any = !ge_rect_empty(tile) && !measure->status;
    measure->taken += any;
    if (!any || !in_order)
        pthread_mutex_unlock(&measure->order);
    if (!any)
        return false;

    int band = measure->band + (int)(task % measure->bands);
    struct ge_rect seen = ge_rect_grow(tile, surveying ? 0 : GE_SSIM_RADIUS);
    struct ge_image pair = ge_image_over(worker->pair, ge_rect_clip(seen, measure->whole), 2);
    int status = read_band(worker, 0, band, &pair);
    if (!status && !surveying)
        status = read_band(worker, 1, band, &pair);
    if (in_order)
        pthread_mutex_unlock(&measure->order);

    struct ge_metric_sums part = {0};
    if (!status && surveying)
        pick_points(measure, &pair, tile, band);
    else if (!status)
        ge_metric_sums_of_tile(&part, &pair, tile, measure->range[band]);
    if (!status && !surveying && measure->difference)
        status = ge_difference_put(measure->difference, &pair, tile, band, &worker->err);
    end_task(worker, task, status, &measure->sums[band], &part);
    return true;
}

static void *work(void *worker)
{
    while (do_task(worker))
        continue;
    return NULL;
}

/* If a thread cannot start, the others do its share. */
static int run_pass(struct measurement *measure, struct compare_thread *workers, int band)
{
    measure->band = band;
    measure->bands = GE_MIN(measure->group, measure->side[0].scene->bands - band);
    measure->taken = measure->merged = 0;
    int started = 1;
    for (; started < measure->threads; started++) {
        struct compare_thread *worker = &workers[started];
        if (ge_thread_start(&worker->thread, "compare", work, worker, &worker->err))
            break;
    }
    work(&workers[0]);
    while (--started > 0)
        pthread_join(workers[started].thread, NULL);
    return measure->status;
}

static int survey(struct measurement *measure, struct compare_thread *workers)
{
    struct ge_rect whole = measure->whole;
    struct ge_rect points = ge_rect_cells(whole, ge_survey_step(whole.w, whole.h));
    size_t bytes = ge_scratch_size(ge_image_bytes(points.w, points.h, measure->group));
    size_t scratch = ge_scratch_size(ge_percentiles_scratch(GE_CPU, points.w, points.h, 1));
    char *memory = aligned_alloc(256, bytes + scratch);
    if (!memory)
        return ge_fail_memory(measure->err);
    measure->lattice = ge_image_over(memory, points, measure->group);
    int status = 0;
    for (int band = 0; band < measure->side[0].scene->bands && !status; band += measure->group) {
        status = run_pass(measure, workers, band);
        for (int i = 0; i < measure->bands && !status; i++) {
            struct ge_image one = ge_image_view(&measure->lattice, points, i, 1);
            measure->range[band + i] = ge_range_measure(&one, memory + bytes);
        }
    }
    measure->lattice.data = NULL;
    free(memory);
    return status;
}

static int run_passes(struct measurement *measure, struct compare_thread *workers)
{
    const struct ge_scene *scene = measure->side[0].scene;
    const struct ge_levels *given = &measure->input->range;
    ge_range_preset(given, measure->range, scene->bands);
    bool known = given->word == GE_RANGE_GIVEN || ge_range_is_bytes(scene, measure->input);
    int status = known ? 0 : survey(measure, workers);
    if (given->word == GE_RANGE_SHARED)
        ge_range_share(measure->range, scene->bands);
    for (int band = 0; band < scene->bands && !status; band += measure->group)
        status = run_pass(measure, workers, band);
    return status;
}

static int run_workers(struct measurement *measure)
{
    /* Two planes of floats, and at most three as they are stored. */
    size_t plane = plane_bytes(measure), each = 5 * plane;
    char *memory = aligned_alloc(64, each * (size_t)measure->threads);
    struct compare_thread *workers = calloc((size_t)measure->threads, sizeof *workers);
    int status = memory && workers ? 0 : ge_fail_memory(measure->err);
    for (size_t i = 0; !status && i < (size_t)measure->threads; i++)
        workers[i] = (struct compare_thread){.measure = measure,
                                             .pair = (float *)(memory + i * each),
                                             .raw = memory + i * each + 2 * plane};
    if (!status)
        status = run_passes(measure, workers);
    free(workers);
    free(memory);
    return status;
}

/* The chunks that a row of tiles with this height touches. */
static size_t cache_wanted(const struct measurement *measure, const struct ge_scene *scene,
                           int height)
{
    if (scene->parts)
        return ge_touched_bytes(scene, scene->width, height + 2 * GE_SSIM_RADIUS);
    size_t rows = (size_t)GE_DIV_UP(height + 2 * GE_SSIM_RADIUS, scene->chunk_h) + 1;
    size_t layers =
        (size_t)GE_DIV_UP(measure->group + scene->alpha + scene->mask, scene->chunk_planes);
    return rows * (size_t)GE_DIV_UP(scene->width, scene->chunk_w) * layers * ge_chunk_bytes(scene);
}

static void choose_tiles(struct measurement *measure)
{
    const struct ge_scene *a = measure->side[0].scene, *b = measure->side[1].scene;
    /* Going back in a sequential scene means decoding it again from the start. */
    int group = a->sequential   ? a->chunk_planes
                : b->sequential ? b->chunk_planes
                                : GE_MAX(a->chunk_planes, b->chunk_planes);
    measure->group = GE_MIN(GE_MIN(group, a->bands), MAX_GROUP);
    int height = MAX_TILE_HEIGHT;
    for (int i = 0; i < 2 && !measure->difference; i++) {
        const struct ge_scene *scene = measure->side[i].scene;
        while (height > GE_MAX(MIN_TILE_HEIGHT, scene->chunk_h) &&
               cache_wanted(measure, scene, height) > MAX_CACHE)
            height /= 2;
    }
    measure->tile_height = height;
}

static int open_cache(struct measurement *measure, struct compared_scene *side,
                      struct ge_source *source)
{
    /* A difference is written in whole blocks, so its tiles cannot be made lower. */
    size_t size = cache_wanted(measure, side->scene, measure->tile_height);
    size = GE_MIN(size, measure->difference ? MAX_CACHE * (MAX_TILE_HEIGHT / MIN_TILE_HEIGHT)
                                            : MAX_CACHE);
    size = GE_MAX(size, ge_chunk_bytes(side->scene));
    side->memory = aligned_alloc(64, size);
    if (!side->memory)
        return ge_fail_memory(measure->err);
    int status = ge_cache_open(&side->store, side->scene, ge_decode_chunk, source, side->memory,
                               size, measure->threads, measure->err);
    return status ? status : ge_place_store(&side->store, side->scene, measure->err);
}

int ge_measure(struct ge_source *const sources[2], const struct ge_input_settings *input,
               int threads, struct ge_range *range, struct ge_metric_sums *sums,
               struct ge_difference *difference, struct ge_error *err)
{
    const struct ge_scene *scene = ge_source_scene(sources[0]);
    struct measurement measure = {
        .side = {{.scene = scene}, {.scene = ge_source_scene(sources[1])}},
        .input = input,
        .whole = {0, 0, scene->width, scene->height},
        .threads = GE_CLAMP(threads, 1, MAX_THREADS),
        .range = range,
        .sums = sums,
        .difference = difference,
        .order = PTHREAD_MUTEX_INITIALIZER,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .task_merged = PTHREAD_COND_INITIALIZER,
        .err = err,
    };
    memset(sums, 0, sizeof *sums * (size_t)scene->bands);
    choose_tiles(&measure);
    int status = 0;
    for (int i = 0; i < 2 && !status; i++)
        status = open_cache(&measure, &measure.side[i], sources[i]);
    if (!status)
        status = run_workers(&measure);
    for (int i = 0; i < 2; i++) {
        ge_store_close(measure.side[i].store);
        free(measure.side[i].memory);
    }
    return status;
}
