/* Picks the input's lattice and seeks its fill. On the host that is done as the chunks are decoded,
 * which also fills the cache for the passes to come. Of a scene on GPUs, only the lattice's rows
 * come back, and the squares whose extremes leave a doubt. */
#include <stdlib.h>
#include <string.h>

#include "base/system.h"
#include "kernels/pack/unpack.h"
#include "kernels/survey/survey.h"
#include "scheduler/fill/fill.h"
#include "scheduler/plan/range.h"
#include "scheduler/run/device_input.h"

#define SLAB 32 /* rows that a census unpacks at a time */

/* Memory to turn some points of one band into floats. */
struct unpack_space {
    struct ge_image floats;
    char *raw; /* the band and then alpha and mask, laid out as the floats are */
    int32_t *outline;
    void *rest;
};

static size_t space_bytes(const struct ge_chain *chain, struct ge_rect rect)
{
    size_t floats = ge_image_bytes(rect.w, rect.h, 1);
    size_t raw = floats / sizeof(float) * ge_type_size(chain->scene->type);
    return ge_scratch_size(floats) + ge_scratch_size(raw * (size_t)(1 + chain->masks)) +
           ge_scratch_size(sizeof(int32_t) * ge_outline_length(rect));
}

static struct unpack_space space_in(char *memory, const struct ge_chain *chain, struct ge_rect rect)
{
    struct unpack_space space = {.rest = memory + space_bytes(chain, rect)};
    space.outline = ge_scratch_take(&memory, sizeof(int32_t) * ge_outline_length(rect));
    space.floats =
        ge_image_over(ge_scratch_take(&memory, ge_image_bytes(rect.w, rect.h, 1)), rect, 1);
    space.raw = memory;
    return space;
}

/* The store repeats a file's edge where the file does not reach. */
static void hide_uncovered(const struct ge_scene *scene, int band, int step,
                           const struct ge_image *points)
{
    struct ge_rect rect = points->rect;
    struct ge_rect covered = ge_rect_cells(
        ge_placement_covered(&scene->placement[band], scene->width, scene->height), step);
    if (ge_rect_area(ge_rect_clip(rect, covered)) == ge_rect_area(rect))
        return;
    for (int y = rect.y; y < rect.y + rect.h; y++)
        for (int x = rect.x; x < rect.x + rect.w; x++)
            if (!ge_rect_has(covered, x, y))
                *ge_image_at(points, 0, x, y) = NAN;
}

static void hide_uncounted(const struct ge_unpack *band)
{
    struct ge_rect rect = band->out.rect;
    for (int y = rect.y; y < rect.y + rect.h; y++)
        for (int x = rect.x; x < rect.x + rect.w; x++)
            if (ge_sample_at(band->samples, band->type, ge_unpack_index(band, band->masks, x, y)) ==
                GE_UNCOUNTED)
                *ge_image_at(&band->out, 0, x, y) = NAN;
}

/* The space's points are every `step`th pixel. */
static int unpack_band(const struct ge_active_job *job, const struct unpack_space *space, int band,
                       int step, struct ge_error *err)
{
    const struct ge_chain *chain = &job->chain;
    struct ge_unpack unpack = {
        .samples = space->raw,
        .type = chain->scene->type,
        .masks = chain->masks,
        .nodata = chain->scene->nodata + band,
        .transform = chain->settings->input.transform,
        .out = space->floats,
    };
    if (chain->seeks_fill) {
        ge_fill_outline(job->fill, band, space->floats.rect, step, space->outline);
        unpack.bounds = &job->fill->band[band].kept;
        unpack.outlines = space->outline;
    }
    int status = ge_unpack_cpu(NULL, &unpack, err);
    if (chain->scene->resampled)
        hide_uncovered(chain->scene, band, step, &space->floats);
    if (chain->hides_uncounted)
        hide_uncounted(&unpack);
    return status;
}

/* On the CPU, buffers of the tiles' size serve the passes that follow. */
static size_t task_bytes(const struct ge_active_job *job, size_t needed)
{
    return job->plan.budget.backend->is_host ? GE_MAX(needed, job->plan.task_host) : needed;
}

struct counting {
    struct ge_active_job *job;
    struct ge_census *census;
};

static int count_rect(const struct ge_task *task, int band, struct ge_rect rect,
                      struct ge_error *err)
{
    const struct counting *counting = task->group->context;
    struct ge_active_job *job = counting->job;
    struct ge_store *store = job->source.store;
    struct unpack_space space = space_in(task->host.data, &job->chain, rect);
    struct ge_patch samples = {
        space.raw, rect, band, 1, (size_t)space.floats.pitch, .stride = (size_t)space.floats.plane};
    struct ge_patch masks = samples;
    masks.data = space.raw + samples.stride * ge_type_size(store->type);
    masks.plane = job->chain.scene->bands;
    masks.planes = job->chain.masks;
    if (store->read(store, &samples, err) || store->read(store, &masks, err) ||
        unpack_band(job, &space, band, 1, err))
        return (int)err->status;
    ge_census_add(counting->census, band, &space.floats);
    return 0;
}

/* The bands of a tile follow each other, to share its decoded chunks. */
static int count_tile(struct ge_task *task, struct ge_error *err)
{
    const struct counting *counting = task->group->context;
    int band = counting->census->first + (int)(task->index % counting->census->signals);
    if (!ge_census_wants(counting->census, band, 1))
        return 0;
    struct ge_rect tile =
        ge_pass_tile(counting->job->plan.pass, task->index / counting->census->signals);
    int status = 0;
    for (int y = tile.y; y < tile.y + tile.h && !status; y += SLAB)
        status = count_rect(task, band,
                            ge_rect_clip((struct ge_rect){tile.x, y, tile.w, SLAB}, tile), err);
    return status;
}

static bool square_adds_nothing(const struct counting *counting, int band, struct ge_rect square)
{
    const struct ge_active_job *job = counting->job;
    struct ge_bounds valid = ge_resident_square(job->resident, band, square.x, square.y)->valid;
    return valid.least > valid.most ||
           (valid.least == valid.most && job->chain.seeks_fill &&
            ge_fill_fills(job->fill, band, square, valid.least)) ||
           (job->chain.settings->input.transform == GE_TRANSFORM_NONE &&
            ge_census_is_settled(counting->census, band, valid));
}

/* One row of one band of an array on a GPU. Few squares of an empty or flat band need fetching. */
static int count_squares(struct ge_task *task, struct ge_error *err)
{
    const struct counting *counting = task->group->context;
    int band = counting->census->first + (int)(task->index % counting->census->signals);
    if (!ge_census_wants(counting->census, band, 1))
        return 0;
    struct ge_rect whole = counting->job->chain.whole;
    int y = (int)(task->index / counting->census->signals) * GE_SQUARE_SIDE, status = 0;
    for (int x = 0; x < whole.w && !status; x += GE_SQUARE_SIDE) {
        struct ge_rect square =
            ge_rect_clip((struct ge_rect){x, y, GE_SQUARE_SIDE, GE_SQUARE_SIDE}, whole);
        if (!square_adds_nothing(counting, band, square))
            status = count_rect(task, band, square, err);
    }
    return status;
}

static int count_device_array(struct ge_active_job *job, struct ge_census *census,
                              struct ge_error *err)
{
    if (ge_find_device_squares(job, err))
        return (int)err->status;
    return ge_run_on_host(
        job, count_squares, &(struct counting){job, census},
        (int64_t)GE_DIV_UP(job->chain.whole.h, GE_SQUARE_SIDE) * census->signals,
        space_bytes(&job->chain, (struct ge_rect){0, 0, GE_SQUARE_SIDE, GE_SQUARE_SIDE}), 0, err);
}

int ge_input_census(struct ge_active_job *job, struct ge_census *census, struct ge_error *err)
{
    if (job->remote_census.count)
        return job->remote_census.count(job->remote_census.context, census, err);
    if (ge_array_on_device(job->chain.scene->array))
        return count_device_array(job, census, err);
    const struct ge_pass *pass = job->plan.pass;
    struct ge_rect slab = {0, 0, GE_MIN(pass->tile_w, pass->whole.w), SLAB};
    return ge_run_on_host(job, count_tile, &(struct counting){job, census},
                          (int64_t)pass->columns * pass->rows * census->signals,
                          task_bytes(job, space_bytes(&job->chain, slab)), 0, err);
}

struct input_survey {
    struct ge_active_job *job;
    struct ge_fill *fill;         /* NULL unless it is to see the chunks */
    struct ge_patch bands, masks; /* the lattice of the whole scene; no data if none is needed */
    const struct ge_patch *picking;
    int top; /* of the rows that are on the GPUs */
    struct ge_census census;
    atomic_bool measured; /* some band had samples to take its range from */
};

static void look_at_chunk(const struct ge_patch *patch, const struct ge_patch *chunk)
{
    const struct input_survey *survey = patch->context;
    for (int band = patch->plane; band < patch->plane + patch->planes; band++)
        ge_fill_scan(survey->fill, band, chunk);
    if (survey->bands.data)
        ge_patch_copy(&survey->bands, chunk, survey->job->chain.scene->type);
}

static void pick_points(const struct ge_patch *patch, const struct ge_patch *chunk)
{
    const struct input_survey *survey = patch->context;
    ge_patch_copy(survey->picking, chunk, survey->job->chain.scene->type);
}

static int pick_from_chunk(struct ge_task *task, struct ge_error *err)
{
    struct input_survey *survey = task->group->context;
    const struct ge_patch *all = survey->picking;
    struct ge_store *store = survey->job->source.store;
    bool scans = survey->fill && all == &survey->bands;
    struct ge_patch chunk;
    ge_store_chunk(store, all, task->index, &chunk);
    if (!scans && !ge_patch_needs(all, &chunk))
        return 0;
    struct ge_patch part = {.rect = chunk.rect,
                            .plane = GE_MAX(chunk.plane, all->plane),
                            .visit = scans ? look_at_chunk : pick_points,
                            .context = survey};
    part.planes = GE_MIN(chunk.plane + chunk.planes, all->plane + all->planes) - part.plane;
    return store->read(store, &part, err);
}

static int scan_square(const struct input_survey *survey, int band, struct ge_rect rect,
                       char *buffer, struct ge_error *err)
{
    struct ge_resident *resident = survey->job->resident;
    if (ge_resident_has_squares(resident, rect.y) &&
        ge_fill_scan_square(survey->fill, band, rect,
                            *ge_resident_square(resident, band, rect.x, rect.y)))
        return 0;
    struct ge_patch samples = {buffer, rect, band, 1, .pitch = GE_SQUARE_SIDE};
    int status = resident->store.read(&resident->store, &samples, err);
    if (!status)
        ge_fill_scan(survey->fill, band, &samples);
    return status;
}

/* One row of squares of one plane. */
static int pick_from_gpu(struct ge_task *task, struct ge_error *err)
{
    const struct input_survey *survey = task->group->context;
    const struct ge_patch *all = survey->picking;
    struct ge_store *store = survey->job->source.store;
    int y = survey->top + (int)(task->index / all->planes) * GE_SQUARE_SIDE, status = 0;
    struct ge_patch points = *all;
    points.rect = ge_rect_clip((struct ge_rect){0, y, store->width, GE_SQUARE_SIDE}, all->rect);
    points.plane += (int)(task->index % all->planes);
    points.planes = 1;
    if (all->data) {
        points.data = ge_patch_at(all, store->type, points.plane, 0, GE_DIV_UP(y, all->step));
        status = store->read(store, &points, err);
    }
    for (int x = 0; survey->fill && all == &survey->bands && x < store->width && !status;
         x += GE_SQUARE_SIDE) {
        struct ge_rect square = {x, y, GE_MIN(GE_SQUARE_SIDE, store->width - x), points.rect.h};
        status = scan_square(survey, points.plane, square, task->host.data, err);
    }
    return status;
}

static int pick(struct input_survey *survey, const struct ge_patch *patch, double progress_share,
                struct ge_error *err)
{
    struct ge_active_job *job = survey->job;
    if (job->remote_census.count)
        return 0;
    survey->picking = patch;
    if (!job->resident || !patch->planes)
        return ge_run_on_host(job, pick_from_chunk, survey,
                              ge_store_chunks(job->source.store, patch), 0, progress_share, err);
    struct ge_rect rows;
    for (survey->top = 0; survey->top < patch->rect.h; survey->top += rows.h)
        if (ge_decode_round(job, survey->top, &rows, err) ||
            ge_run_on_host(job, pick_from_gpu, survey,
                           (int64_t)GE_DIV_UP(rows.h, GE_SQUARE_SIDE) * patch->planes,
                           sizeof(float) * GE_SQUARE_SIDE * GE_SQUARE_SIDE,
                           progress_share * rows.h / patch->rect.h, err))
            return (int)err->status;
    return 0;
}

/* Sets a band's range from its lattice, and asks for a census if that will not do. */
static int measure_band(struct ge_task *task, struct ge_error *err)
{
    struct input_survey *survey = task->group->context;
    struct ge_active_job *job = survey->job;
    int band = survey->bands.plane + (int)task->index, step = survey->bands.step;
    struct ge_rect cells = ge_range_lattice(job->chain.scene).rect;
    size_t plane_bytes = ge_range_lattice_bytes(job->chain.scene);
    struct unpack_space space = space_in(task->host.data, &job->chain, cells);

    double start = ge_thread_time();
    char *picked = (char *)survey->bands.data + (size_t)task->index * plane_bytes;
    memcpy(space.raw, picked, plane_bytes);
    memcpy(space.raw + plane_bytes, survey->masks.data, plane_bytes * (size_t)job->chain.masks);
    int status = unpack_band(job, &space, band, step, err);
    if (!status && job->input_sink.take)
        job->input_sink.take(job->input_sink.context, band, &space.floats);
    if (!status && step > 1 && ge_lattice_is_sparse(&space.floats)) {
        ge_census_want(&survey->census, band, picked, plane_bytes);
    } else if (!status) {
        struct ge_bounds ends = ge_range_percentiles(&space.floats, space.rest);
        job->range[band] = ge_range_between(ends);
        if (ends.least <= ends.most)
            survey->measured = true;
        if (ends.least == ends.most)
            ge_census_want(&survey->census, band, NULL, 0);
    }
    ge_add_seconds(job, &job->surveying, ge_thread_time() - start);
    return status;
}

static int measure_again(struct ge_task *task, struct ge_error *err)
{
    struct input_survey *survey = task->group->context;
    int band = survey->bands.plane + (int)task->index;
    if (!ge_census_wants(&survey->census, band, 1))
        return 0;
    struct ge_image samples = ge_census_samples(&survey->census, band);
    (void)err;
    struct ge_bounds ends =
        samples.rect.w ? ge_range_percentiles(&samples, task->host.data) : ge_no_bounds();
    if (ends.least <= ends.most)
        survey->measured = true;
    survey->job->range[band] =
        ge_range_between(ends.least < ends.most ? ends : ge_census_extremes(&survey->census, band));
    return 0;
}

static int measure_bands(struct input_survey *survey, struct ge_error *err)
{
    struct ge_active_job *job = survey->job;
    int band = survey->bands.plane, bands = survey->bands.planes;
    struct ge_rect cells = ge_range_lattice(job->chain.scene).rect;
    size_t bytes =
        task_bytes(job, space_bytes(&job->chain, cells) +
                            ge_percentiles_scratch(GE_CPU, ge_image_pitch(cells.w), cells.h, 1));
    bool failed = ge_census_open(&survey->census, band, bands, err) ||
                  ge_run_on_host(job, measure_band, survey, bands, bytes, 0, err) ||
                  (ge_census_wants(&survey->census, band, bands) &&
                   (ge_input_census(job, &survey->census, err) ||
                    ge_run_on_host(job, measure_again, survey, bands, bytes, 0, err)));
    ge_census_close(&survey->census);
    return failed ? (int)err->status : 0;
}

/* A file's type does not tell: widening an 8-bit scene leaves its alpha at 255, and a 12-bit camera
 * writes 4095. Scaled by the type's maximum, those would be all but transparent. */
static void find_opaque(struct ge_chain *chain, const struct ge_patch *alpha)
{
    struct ge_rect cells = ge_range_lattice(chain->scene).rect;
    float most = 0;
    for (int y = 0; y < cells.h; y++)
        for (int x = 0; x < cells.w; x++)
            most = fmaxf(most, ge_sample_at(alpha->data, chain->scene->type,
                                            (size_t)y * alpha->pitch + (size_t)x));
    /* 15 bits would be half of 16. */
    for (int bits = 8; bits <= 16; bits++)
        if (bits != 15 && most == (float)((1 << bits) - 1))
            chain->opaque = most;
}

static int survey_bands(struct input_survey *survey, double progress_share, struct ge_error *err)
{
    const struct ge_patch *bands = &survey->bands;
    bool failed = pick(survey, bands, progress_share, err) ||
                  (survey->fill && ge_judge_fill(survey->job, bands->plane, bands->planes, err)) ||
                  (bands->data && measure_bands(survey, err));
    return failed ? (int)err->status : 0;
}

/* The GPU measures its own array once the fill is known, so the lattice seldom comes back. */
static int survey_device_bands(struct input_survey *survey, double progress_share,
                               struct ge_error *err)
{
    struct ge_patch *bands = &survey->bands;
    void *lattice = bands->data;
    bands->data = NULL;
    int status = survey->fill ? survey_bands(survey, progress_share, err) : 0;
    bands->data = lattice;
    bool measured = !lattice;
    if (!status && lattice)
        status = ge_measure_device_array(survey->job, bands->plane, bands->planes, &measured, err);
    if (status || measured)
        return status;
    struct ge_store *store = survey->job->source.store;
    return store->read(store, bands, err) ? (int)err->status : measure_bands(survey, err);
}

static bool searches_fill(const struct ge_active_job *job)
{
    return job->chain.seeks_fill && !job->remote_census.count;
}

static int survey_input(struct ge_active_job *job, struct ge_error *err)
{
    const struct ge_scene *scene = job->chain.scene;
    struct ge_image lattice = ge_range_lattice(scene);
    struct ge_patch patch = {
        .data = job->summary.data,
        .rect = job->chain.whole,
        .plane = scene->bands,
        .planes = job->chain.masks,
        .pitch = (size_t)lattice.pitch,
        .stride = (size_t)lattice.plane,
        .step = ge_survey_step(scene->width, scene->height),
    };
    bool measures = ge_range_needs_survey(&job->chain),
         opaque = ge_opaque_needs_survey(&job->chain);
    bool scans = searches_fill(job) && job->fill->needs_scan && !job->fill->finished;
    struct input_survey survey = {job, scans ? job->fill : NULL, .bands = patch, .masks = patch};
    survey.bands.data =
        measures ? job->summary.data + ge_range_lattice_bytes(scene) * (size_t)patch.planes : NULL;

    int status = 0;
    if (measures || opaque)
        status = pick(&survey, &survey.masks,
                      measures || scans ? 0 : job->plan.survey_progress_share, err);
    if (!status && opaque)
        find_opaque(&job->chain, &survey.masks);
    for (int band = 0; (measures || scans) && band < scene->bands && !status;
         band += job->plan.survey_bands) {
        int bands = GE_MIN(job->plan.survey_bands, scene->bands - band);
        survey.bands.plane = band;
        survey.bands.planes = bands;
        double share = job->plan.survey_progress_share * bands / scene->bands;
        status = ge_array_on_device(scene->array) ? survey_device_bands(&survey, share, err)
                                                  : survey_bands(&survey, share, err);
    }
    /* Among pooled scenes, one that is all cloud should add nothing. */
    job->all_uncounted |=
        !status && measures && !survey.measured && scene->has_uncounted && !job->input_sink.take;
    return status;
}

int ge_survey_input(struct ge_active_job *job, struct ge_error *err)
{
    const struct ge_levels *given = &job->chain.settings->input.range;
    int bands = job->chain.scene->bands;
    if (!job->chain.needs_range)
        return job->plan.survey ? survey_input(job, err) : 0;
    free(job->range);
    job->range = malloc((size_t)bands * sizeof *job->range);
    if (!job->range)
        return ge_fail_memory(err);
    ge_range_preset(given, job->range, bands);
    job->all_uncounted = false;
    if ((searches_fill(job) && ge_start_fill_search(job, err)) || survey_input(job, err))
        return (int)err->status;
    if (job->chain.seeks_fill)
        ge_fill_finish(job->fill);
    if (job->all_uncounted) {
        job->chain.hides_uncounted = job->all_uncounted = false;
        if (survey_input(job, err))
            return (int)err->status;
        if (!job->all_uncounted) /* else it has no valid pixel, masked or not */
            ge_warn(job->spec->warnings,
                    "%s: input.mask covers all of it, so masked pixels are measured",
                    job->chain.scene->name);
    }
    if (given->word == GE_RANGE_SHARED)
        ge_range_share(job->range, bands);
    return 0;
}
