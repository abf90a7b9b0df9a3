/* The input is surveyed on the host: its lattice is picked and its fill sought as the chunks are
 * decoded, which also fills the cache for the passes to come, and nothing crosses the bus. */
#include <stdlib.h>
#include <string.h>

#include "base/system.h"
#include "kernels/pack/unpack.h"
#include "kernels/survey/survey.h"
#include "scheduler/fill/fill.h"
#include "scheduler/plan/range.h"
#include "scheduler/run/run.h"

#define SLAB 32 /* rows that a census unpacks at a time */

static struct ge_image lattice_shape(const struct ge_scene *scene)
{
    struct ge_rect whole = {0, 0, scene->width, scene->height};
    return ge_image_over(NULL, ge_rect_cells(whole, ge_survey_step(whole.w, whole.h)), 1);
}

size_t ge_range_lattice_bytes(const struct ge_scene *scene)
{
    return (size_t)lattice_shape(scene).plane * ge_type_size(scene->type);
}

/* Memory to turn some points of one band into floats. */
struct bench {
    struct ge_image floats;
    char *raw; /* the band and then the covers, laid out as the floats are */
    int32_t *outline;
    void *rest;
};

static size_t bench_bytes(const struct ge_chain *chain, struct ge_rect rect)
{
    size_t floats = ge_image_bytes(rect.w, rect.h, 1);
    size_t raw = floats / sizeof(float) * ge_type_size(chain->scene->type);
    return ge_scratch_size(floats) + ge_scratch_size(raw * (size_t)(1 + chain->masks)) +
           ge_scratch_size(sizeof(int32_t) * ge_outline_length(rect));
}

static struct bench bench_in(char *memory, const struct ge_chain *chain, struct ge_rect rect)
{
    struct bench bench = {.rest = memory + bench_bytes(chain, rect)};
    bench.outline = ge_scratch_take(&memory, sizeof(int32_t) * ge_outline_length(rect));
    bench.floats =
        ge_image_over(ge_scratch_take(&memory, ge_image_bytes(rect.w, rect.h, 1)), rect, 1);
    bench.raw = memory;
    return bench;
}

/* The bench's points are every `step`th pixel. */
static int unpack_band(const struct ge_run *run, const struct bench *bench, int band, int step,
                       struct ge_error *err)
{
    const struct ge_chain *chain = &run->chain;
    struct ge_unpack unpack = {
        .samples = bench->raw,
        .type = chain->scene->type,
        .masks = chain->masks,
        .nodata = chain->scene->nodata + band,
        .transform = chain->settings->input.transform,
        .out = bench->floats,
    };
    if (chain->seeks_fill) {
        ge_fill_outline(run->fill, band, bench->floats.rect, step, bench->outline);
        unpack.bounds = &run->fill->band[band].kept;
        unpack.outlines = bench->outline;
    }
    return ge_unpack_cpu(NULL, &unpack, err);
}

/* On the CPU, buffers of the tiles' size serve the passes that follow. */
static size_t task_bytes(const struct ge_run *run, size_t needed)
{
    return run->plan.budget.backend->is_host ? GE_MAX(needed, run->plan.task_host) : needed;
}

struct counting {
    struct ge_run *run;
    struct ge_census *census;
};

/* The bands of a tile follow each other, to share its decoded chunks. */
static int count_tile(struct ge_task *task, struct ge_error *err)
{
    const struct counting *counting = task->batch->context;
    struct ge_run *run = counting->run;
    struct ge_store *store = run->source.store;
    int band = counting->census->first + (int)(task->index % counting->census->signals);
    if (!ge_census_wants(counting->census, band, 1))
        return 0;
    struct ge_rect tile = ge_pass_tile(run->plan.pass, task->index / counting->census->signals);
    double start = ge_now();
    int status = 0;
    for (int y = tile.y; y < tile.y + tile.h && !status; y += SLAB) {
        struct ge_rect slab = ge_rect_clip((struct ge_rect){tile.x, y, tile.w, SLAB}, tile);
        struct bench bench = bench_in(task->host.data, &run->chain, slab);
        struct ge_patch samples = {bench.raw,
                                   slab,
                                   band,
                                   1,
                                   (size_t)bench.floats.pitch,
                                   .stride = (size_t)bench.floats.plane};
        struct ge_patch masks = samples;
        masks.data = bench.raw + samples.stride * ge_type_size(store->type);
        masks.plane = run->chain.scene->bands;
        masks.planes = run->chain.masks;
        if (store->read(store, &samples, err) || store->read(store, &masks, err) ||
            unpack_band(run, &bench, band, 1, err))
            status = (int)err->status;
        else
            ge_census_add(counting->census, band, &bench.floats);
    }
    ge_run_add_time(run, &run->host_read, ge_now() - start);
    return status;
}

int ge_range_count(struct ge_run *run, struct ge_census *census, struct ge_error *err)
{
    static const struct ge_task_ops ops = {.load = count_tile};
    const struct ge_pass *pass = run->plan.pass;
    struct ge_batch batch = {
        .ops = &ops,
        .context = &(struct counting){run, census},
        .count = (int64_t)pass->columns * pass->rows * census->signals,
        .host_bytes = task_bytes(
            run, bench_bytes(&run->chain,
                             (struct ge_rect){0, 0, GE_MIN(pass->tile_w, pass->whole.w), SLAB})),
    };
    return ge_run_batch(run, &batch, 0, err);
}

struct survey {
    struct ge_run *run;
    struct ge_fill *fill;         /* NULL unless it is to see the chunks */
    struct ge_patch bands, masks; /* the lattice of the whole scene; no data if none is needed */
    const struct ge_patch *picking;
    struct ge_census census;
};

static void look_at_chunk(const struct ge_patch *patch, const struct ge_patch *chunk)
{
    const struct survey *survey = patch->context;
    for (int band = patch->plane; band < patch->plane + patch->planes; band++)
        ge_fill_scan(survey->fill, band, chunk);
    if (survey->bands.data)
        ge_patch_copy(&survey->bands, chunk, survey->run->chain.scene->type);
}

static void pick_points(const struct ge_patch *patch, const struct ge_patch *chunk)
{
    const struct survey *survey = patch->context;
    ge_patch_copy(survey->picking, chunk, survey->run->chain.scene->type);
}

static int pick_from_chunk(struct ge_task *task, struct ge_error *err)
{
    struct survey *survey = task->batch->context;
    const struct ge_patch *all = survey->picking;
    struct ge_store *store = survey->run->source.store;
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
    double start = ge_now();
    int status = store->read(store, &part, err);
    ge_run_add_time(survey->run, &survey->run->host_read, ge_now() - start);
    return status;
}

static int pick(struct survey *survey, const struct ge_patch *patch, double worth,
                struct ge_error *err)
{
    static const struct ge_task_ops ops = {.load = pick_from_chunk};
    struct ge_batch batch = {
        .ops = &ops,
        .context = survey,
        .count = ge_store_chunks(survey->run->source.store, patch),
    };
    survey->picking = patch;
    return ge_run_batch(survey->run, &batch, worth, err);
}

/* Sets a band's range from its lattice, and asks for a census if that will not do. */
static int measure_band(struct ge_task *task, struct ge_error *err)
{
    struct survey *survey = task->batch->context;
    struct ge_run *run = survey->run;
    int band = survey->bands.plane + (int)task->index, step = survey->bands.step;
    struct ge_rect cells = lattice_shape(run->chain.scene).rect;
    size_t plane_bytes = ge_range_lattice_bytes(run->chain.scene);
    struct bench bench = bench_in(task->host.data, &run->chain, cells);

    double start = ge_thread_time();
    char *picked = (char *)survey->bands.data + (size_t)task->index * plane_bytes;
    memcpy(bench.raw, picked, plane_bytes);
    memcpy(bench.raw + plane_bytes, survey->masks.data, plane_bytes * (size_t)run->chain.masks);
    int status = unpack_band(run, &bench, band, step, err);
    if (!status && run->input_sink.take)
        run->input_sink.take(run->input_sink.context, band, &bench.floats);
    if (!status && step > 1 && ge_lattice_is_sparse(&bench.floats)) {
        ge_census_want(&survey->census, band, picked, plane_bytes);
    } else if (!status) {
        struct ge_bounds ends = ge_range_percentiles(&bench.floats, bench.rest);
        run->range[band] = ge_range_between(ends);
        if (ends.least == ends.most)
            ge_census_want(&survey->census, band, NULL, 0);
    }
    ge_run_add_time(run, &run->surveying, ge_thread_time() - start);
    return status;
}

static int measure_again(struct ge_task *task, struct ge_error *err)
{
    struct survey *survey = task->batch->context;
    int band = survey->bands.plane + (int)task->index;
    if (!ge_census_wants(&survey->census, band, 1))
        return 0;
    struct ge_image samples = ge_census_samples(&survey->census, band);
    (void)err;
    struct ge_bounds ends =
        samples.rect.w ? ge_range_percentiles(&samples, task->host.data) : ge_no_bounds();
    survey->run->range[band] =
        ge_range_between(ends.least < ends.most ? ends : ge_census_extremes(&survey->census, band));
    return 0;
}

static int measure_bands(struct survey *survey, struct ge_error *err)
{
    static const struct ge_task_ops first = {.load = measure_band},
                                    second = {.load = measure_again};
    struct ge_run *run = survey->run;
    int band = survey->bands.plane, bands = survey->bands.planes;
    struct ge_rect cells = lattice_shape(run->chain.scene).rect;
    size_t bytes =
        task_bytes(run, bench_bytes(&run->chain, cells) +
                            ge_percentiles_scratch(GE_CPU, ge_image_pitch(cells.w), cells.h, 1));
    struct ge_batch lattices = {&first, survey, bands, .host_bytes = bytes};
    struct ge_batch counts = {&second, survey, bands, .host_bytes = bytes};
    bool failed =
        ge_census_open(&survey->census, band, bands, err) || ge_run_batch(run, &lattices, 0, err) ||
        (ge_census_wants(&survey->census, band, bands) &&
         (ge_range_count(run, &survey->census, err) || ge_run_batch(run, &counts, 0, err)));
    ge_census_close(&survey->census);
    return failed ? (int)err->status : 0;
}

/* A file's type does not tell: widening an 8-bit scene leaves its alpha at 255, and a 12-bit camera
 * writes 4095. Scaled by the type's maximum, those would be all but transparent. */
static void find_opaque(struct ge_chain *chain, const struct ge_patch *alpha)
{
    struct ge_rect cells = lattice_shape(chain->scene).rect;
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

static int survey_input(struct ge_run *run, struct ge_error *err)
{
    const struct ge_scene *scene = run->chain.scene;
    struct ge_image lattice = lattice_shape(scene);
    struct ge_patch patch = {
        .data = run->summary.data,
        .rect = run->chain.whole,
        .plane = scene->bands,
        .planes = run->chain.masks,
        .pitch = (size_t)lattice.pitch,
        .stride = (size_t)lattice.plane,
        .step = ge_survey_step(scene->width, scene->height),
    };
    bool measures = ge_range_needs_survey(&run->chain),
         opaque = ge_opaque_needs_survey(&run->chain);
    bool scans = run->chain.seeks_fill && run->fill->needs_scan && !run->fill->finished;
    struct survey survey = {run, scans ? run->fill : NULL, .bands = patch, .masks = patch};
    survey.bands.data =
        measures ? run->summary.data + ge_range_lattice_bytes(scene) * (size_t)patch.planes : NULL;

    int status = 0;
    if (measures || opaque)
        status = pick(&survey, &survey.masks, measures || scans ? 0 : run->plan.survey_worth, err);
    if (!status && opaque)
        find_opaque(&run->chain, &survey.masks);
    for (int band = 0; (measures || scans) && band < scene->bands && !status;
         band += run->plan.survey_sweep) {
        int bands = GE_MIN(run->plan.survey_sweep, scene->bands - band);
        survey.bands.plane = band;
        survey.bands.planes = bands;
        status = pick(&survey, &survey.bands, run->plan.survey_worth * bands / scene->bands, err);
        if (!status && scans)
            status = ge_fill_settle(run, band, bands, err);
        if (!status && measures)
            status = measure_bands(&survey, err);
    }
    return status;
}

int ge_range_find(struct ge_run *run, struct ge_error *err)
{
    const struct ge_levels *given = &run->chain.settings->input.range;
    int bands = run->chain.scene->bands;
    if (!ge_range_is_needed(&run->chain))
        return run->plan.survey ? survey_input(run, err) : 0;
    run->range = malloc((size_t)bands * sizeof *run->range);
    if (!run->range)
        return ge_fail_memory(err);
    ge_range_preset(given, run->range, bands);
    if ((run->chain.seeks_fill && ge_fill_open(run, err)) || survey_input(run, err))
        return (int)err->status;
    if (run->chain.seeks_fill)
        ge_fill_finish(run->fill);
    if (given->word == GE_RANGE_SHARED)
        ge_range_share(run->range, bands);
    return 0;
}
