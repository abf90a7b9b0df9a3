/* The survey runs on the host: it picks its samples as the chunks are decoded, which also fills
 * the cache for the passes to come, and nothing crosses the bus. */
#include "scheduler/range.h"

#include <stdlib.h>
#include <string.h>

#include "base/system.h"
#include "kernels/pack/unpack.h"
#include "kernels/survey/survey.h"
#include "scheduler/run.h"

#define LOW_PERCENT 0.1
#define HIGH_PERCENT 99.9

static bool is_needed(const struct ge_chain *chain)
{
    return chain->count || chain->rescale || chain->settings->output.quicklook;
}

bool ge_range_is_bytes(const struct ge_scene *scene, const struct ge_input_settings *input)
{
    return scene->type == GE_UINT8 && scene->bits == 8 && input->transform == GE_TRANSFORM_NONE;
}

bool ge_range_needs_survey(const struct ge_chain *chain)
{
    return is_needed(chain) && chain->settings->input.range.word != GE_RANGE_GIVEN &&
           !ge_range_is_bytes(chain->scene, &chain->settings->input);
}

bool ge_opaque_needs_survey(const struct ge_chain *chain)
{
    return ge_chain_scales_alpha(chain) && chain->scene->type != GE_UINT8;
}

static struct ge_image lattice_shape(const struct ge_scene *scene)
{
    struct ge_rect whole = {0, 0, scene->width, scene->height};
    return ge_image_over(NULL, ge_rect_cells(whole, ge_survey_step(whole.w, whole.h)), 1);
}

size_t ge_range_lattice_bytes(const struct ge_scene *scene)
{
    return (size_t)lattice_shape(scene).plane * ge_type_size(scene->type);
}

struct survey {
    struct ge_run *run;
    struct ge_patch bands, covers; /* the lattice of the whole scene */
    const struct ge_patch *picking;
};

static int pick_from_chunk(struct ge_task *task, struct ge_error *err)
{
    const struct survey *survey = task->batch->context;
    const struct ge_patch *all = survey->picking;
    struct ge_store *store = survey->run->source.store;
    struct ge_patch chunk, part = *all;
    ge_store_chunk(store, all, task->index, &chunk);
    if (!ge_patch_needs(all, &chunk))
        return 0;
    struct ge_rect cells = ge_rect_cells(chunk.rect, all->step);
    part.rect = chunk.rect;
    part.plane = GE_MAX(chunk.plane, all->plane);
    part.planes = GE_MIN(chunk.plane + chunk.planes, all->plane + all->planes) - part.plane;
    part.data = (char *)all->data +
                ge_type_size(store->type) * ((size_t)(part.plane - all->plane) * all->stride +
                                             (size_t)cells.y * all->pitch + (size_t)cells.x);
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

struct ge_range ge_range_measure(const struct ge_image *lattice, void *scratch)
{
    float ends[2];
    ge_percentiles_cpu(
        &(struct ge_percentiles){*lattice, LOW_PERCENT, HIGH_PERCENT, ends, 2, scratch});
    float lo = ends[0], hi = ends[1];
    if (isnan(lo))
        return (struct ge_range){0, 1};
    /* Past 2^53, adding 1 changes nothing. */
    return (struct ge_range){lo, hi > lo ? hi : fmax(lo + 1.0, nextafter((double)lo, INFINITY))};
}

static int measure_band(struct ge_task *task, struct ge_error *err)
{
    const struct survey *survey = task->batch->context;
    struct ge_run *run = survey->run;
    const struct ge_scene *scene = run->chain.scene;
    int band = survey->bands.plane + (int)task->index;
    struct ge_image lattice = lattice_shape(scene);
    size_t plane_bytes = ge_range_lattice_bytes(scene);
    size_t floats = ge_scratch_size(ge_image_bytes(lattice.rect.w, lattice.rect.h, 1));
    size_t raw_bytes = ge_scratch_size(plane_bytes * (size_t)(1 + run->chain.covers));
    size_t scratch = ge_percentiles_scratch(GE_CPU, lattice.rect.w, lattice.rect.h, 1);
    /* Before 2.38, glibc seldom reuses a block that aligned_alloc() made, and the heap swells. */
    char *block = malloc(256 + floats + raw_bytes + scratch);
    if (!block)
        return ge_fail_memory(err);
    char *memory = block + -(uintptr_t)block % 256;

    double start = ge_thread_time();
    char *raw = memory + floats;
    lattice.data = (float *)memory;
    memcpy(raw, (char *)survey->bands.data + (size_t)task->index * plane_bytes, plane_bytes);
    memcpy(raw + plane_bytes, survey->covers.data, plane_bytes * (size_t)run->chain.covers);
    struct ge_unpack unpack = {
        .samples = raw,
        .type = scene->type,
        .covers = run->chain.covers,
        .nodata = scene->nodata + band,
        .transform = run->chain.settings->input.transform,
        .out = lattice,
    };
    int status = ge_unpack_cpu(NULL, &unpack, err);
    if (!status && run->input_sink.take)
        run->input_sink.take(run->input_sink.context, band, &lattice);
    if (!status)
        run->range[band] = ge_range_measure(&lattice, raw + raw_bytes);
    free(block);
    ge_run_add_time(run, &run->surveying, ge_thread_time() - start);
    return status;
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
    static const struct ge_task_ops measuring = {.load = measure_band};
    const struct ge_scene *scene = run->chain.scene;
    struct ge_image lattice = lattice_shape(scene);
    struct ge_patch patch = {
        .data = run->summary.data,
        .rect = run->chain.whole,
        .plane = scene->bands,
        .planes = run->chain.covers,
        .pitch = (size_t)lattice.pitch,
        .stride = (size_t)lattice.plane,
        .step = ge_survey_step(scene->width, scene->height),
    };
    struct survey survey = {.run = run, .bands = patch, .covers = patch};
    survey.bands.data = run->summary.data + ge_range_lattice_bytes(scene) * (size_t)patch.planes;

    bool only_alpha = !ge_range_needs_survey(&run->chain);
    int status = pick(&survey, &survey.covers, only_alpha ? run->plan.survey_worth : 0, err);
    if (!status && ge_opaque_needs_survey(&run->chain))
        find_opaque(&run->chain, &survey.covers);
    if (only_alpha)
        return status;
    for (int band = 0; band < scene->bands && !status; band += run->plan.survey_sweep) {
        int bands = GE_MIN(run->plan.survey_sweep, scene->bands - band);
        survey.bands.plane = band;
        survey.bands.planes = bands;
        status = pick(&survey, &survey.bands, run->plan.survey_worth * bands / scene->bands, err);
        struct ge_batch batch = {.ops = &measuring, .context = &survey, .count = bands};
        if (!status)
            status = ge_run_batch(run, &batch, 0, err);
    }
    return status;
}

void ge_range_share(struct ge_range *range, int bands)
{
    struct ge_range all = range[0];
    for (int band = 1; band < bands; band++)
        all = (struct ge_range){fmin(all.lo, range[band].lo), fmax(all.hi, range[band].hi)};
    for (int band = 0; band < bands; band++)
        range[band] = all;
}

void ge_range_preset(const struct ge_levels *given, struct ge_range *range, int bands)
{
    for (int band = 0; band < bands; band++) {
        range[band] = (struct ge_range){0, 255};
        if (given->word == GE_RANGE_GIVEN) {
            const struct ge_level *pair = given->at + 2 * (size_t)ge_levels_index(given, band);
            range[band] = (struct ge_range){pair[0].value, pair[1].value};
        }
    }
}

int ge_range_find(struct ge_run *run, struct ge_error *err)
{
    const struct ge_levels *given = &run->chain.settings->input.range;
    int bands = run->chain.scene->bands;
    if (!is_needed(&run->chain))
        return run->plan.survey ? survey_input(run, err) : 0;
    run->range = malloc((size_t)bands * sizeof *run->range);
    if (!run->range)
        return ge_fail_memory(err);
    ge_range_preset(given, run->range, bands);
    int status = run->plan.survey ? survey_input(run, err) : 0;
    if (!status && given->word == GE_RANGE_SHARED)
        ge_range_share(run->range, bands);
    return status;
}
