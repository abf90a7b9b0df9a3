#include "scheduler/viewer.h"

#include <stdlib.h>
#include <string.h>

#include "kernels/pack/quantise.h"
#include "scheduler/run/active_job.h"

/* A table, and all the settings that it came from. */
struct kept_table {
    struct ge_text key;
    float *floats;
};

struct ge_viewer {
    struct ge_job_spec spec;

    struct ge_progress unwatched;
    struct ge_active_job *job;
    struct ge_text range_key;
    struct kept_table kept[GE_MAX_STEPS][GE_MAX_REDUCTIONS];
};

int ge_viewer_open(struct ge_viewer **opened, struct ge_engine *engine, struct ge_source *source,
                   const char *scratch_dir, struct ge_warnings *warnings, struct ge_error *err)
{
    struct ge_viewer *viewer = calloc(1, sizeof *viewer);
    if (!viewer)
        return ge_fail_memory(err);
    viewer->spec = (struct ge_job_spec){
        .source = source, .fd = -1, .scratch_dir = scratch_dir, .warnings = warnings};
    viewer->job = ge_active_job_new(engine, engine->thread_pool, &viewer->spec);
    if (!viewer->job) {
        free(viewer);
        return ge_fail_memory(err);
    }
    *opened = viewer;
    return 0;
}

static void forget(struct kept_table *kept)
{
    free(kept->key.data);
    free(kept->floats);
    *kept = (struct kept_table){0};
}

void ge_viewer_close(struct ge_viewer *viewer)
{
    if (!viewer)
        return;
    for (int i = 0; i < GE_MAX_STEPS; i++)
        for (int k = 0; k < GE_MAX_REDUCTIONS; k++)
            forget(&viewer->kept[i][k]);
    ge_active_job_free(viewer->job);
    free(viewer->range_key.data);
    free(viewer);
}

static bool same_key(const struct ge_text *a, const struct ge_text *b)
{
    return a->data && b->data && !a->failed && !b->failed && strcmp(a->data, b->data) == 0;
}

/* The input is surveyed again if its settings have changed, or if a sink wants the lattice. */
static int begin(struct ge_viewer *viewer, const struct ge_recipe *recipe,
                 const struct ge_view *view, struct ge_progress *progress, struct ge_error *err)
{
    struct ge_active_job *job = viewer->job;
    viewer->spec.recipe = recipe;
    job->progress = progress ? progress : &viewer->unwatched;
    if (ge_active_job_plan(job, ge_source_scene(viewer->spec.source),
                           (struct ge_viewing){view->shrink, view->masked, NULL},
                           &job->engine->budget, (struct ge_size){0, 0}, err))
        return (int)err->status;
    struct ge_text key = {0};
    ge_params_format(ge_section_find("input")->params, &recipe->settings.input, &key);
    ge_text_printf(&key, "%d", job->chain.seeks_fill);
    job->surveyed &= same_key(&key, &viewer->range_key) && !job->input_sink.take;
    free(viewer->range_key.data);
    viewer->range_key = key;
    return key.failed ? ge_fail_memory(err) : ge_active_job_prepare(job, err);
}

static void make_key(const struct ge_viewer *viewer, const struct ge_pass *pass,
                     struct ge_text *key)
{
    const struct ge_chain *chain = &viewer->job->chain;
    const struct ge_reduction *reduction = &chain->step[pass->last].reduction[pass->reduction];
    ge_text_printf(key, "%s %d %zu", viewer->range_key.data, reduction->cell, reduction->table);
    for (int i = 0; i <= pass->last; i++) {
        const struct ge_stage *stage = chain->step[i].stage;
        ge_text_printf(key, "\n%s %ju", stage->name, (uintmax_t)stage->revision);
        for (const struct ge_param *param = stage->params; param->name; param++) {
            bool ignored = reduction->ignores_params ||
                           (reduction->ignores && strcmp(param->name, reduction->ignores) == 0);
            ge_text_add(key, ";", 1);
            if (i < pass->last || !ignored)
                ge_param_format(param, chain->step[i].params, key);
        }
    }
}

static int make_table(struct ge_viewer *viewer, const struct ge_pass *pass, struct ge_error *err)
{
    struct ge_active_job *job = viewer->job;
    struct kept_table *kept = &viewer->kept[pass->last][pass->reduction];
    size_t at = job->chain.table_at[pass->last][pass->reduction];
    size_t floats = ge_chain_table_floats(&job->chain, pass->last, pass->reduction);
    float *table = (float *)job->tables.data + at;
    struct ge_text key = {0};
    make_key(viewer, pass, &key);
    if (same_key(&key, &kept->key)) {
        memcpy(table, kept->floats, floats * sizeof *table);
        job->tables_ready = at + floats;
        free(key.data);
        return 0;
    }
    forget(kept);
    int status = ge_run_pass(job, pass, err);
    kept->floats = status ? NULL : malloc(floats * sizeof *table);
    if (kept->floats) {
        memcpy(kept->floats, table, floats * sizeof *table);
        kept->key = key;
    } else {
        free(key.data);
    }
    return status;
}

static int open_pictures(struct ge_active_job *job, const struct ge_view *view,
                         struct ge_rendering *rendering, struct ge_error *err)
{
    struct ge_rect cells = ge_rect_cells(view->rect, view->shrink);
    struct ge_thumbnail *pictures[] = {&rendering->before, &rendering->after};
    const struct ge_range *ranges[] = {job->range, ge_chain_out_range(&job->chain, job->range)};
    const int bands[] = {job->chain.scene->bands, job->chain.format.bands};
    job->thumbnails.origin_x = cells.x;
    job->thumbnails.origin_y = cells.y;
    for (int which = GE_BEFORE; which <= GE_AFTER; which++) {
        struct ge_thumbnail *picture = pictures[which];
        *picture = (struct ge_thumbnail){.width = cells.w, .height = cells.h, .bands = view->bands};
        picture->samples = malloc(sizeof(float) * (size_t)(ge_rect_area(cells) * view->bands));
        if (!picture->samples)
            return ge_fail_memory(err);
        for (int plane = 0; plane < view->bands; plane++) {
            int band = job->thumbnails.band[which][plane] =
                GE_MIN(view->band[plane], bands[which] - 1);
            picture->range[plane] = ranges[which][band];
        }
        job->thumbnails.picture[which] = *picture;
    }
    return 0;
}

static int draw(struct ge_active_job *job, struct ge_pass *pass, const struct ge_view *view,
                struct ge_error *err)
{
    ge_pass_narrow(&job->plan, pass, view->rect);
    struct ge_pass_io io = {.plan = &job->plan,
                            .pass = pass,
                            .from = job->source.store,
                            .thumbnails = &job->thumbnails};
    if (job->chain.together)
        return ge_run_tiles(job, &io, 0, job->chain.scene->bands, err);
    const int *band = job->thumbnails.band[GE_BEFORE];
    int status = 0;
    for (int i = 0; i < view->bands && !status; i++)
        if (i == 0 || (band[i] != band[0] && band[i] != band[i - 1]))
            status = ge_run_tiles(job, &io, band[i], 1, err);
    return status;
}

static void quantise(const struct ge_active_job *job, struct ge_thumbnail *picture)
{
    const struct ge_chain *chain = &job->chain;
    struct ge_quantiser quantiser = ge_quantiser_for(&chain->format, GE_PLANE_BAND);
    size_t count = (size_t)picture->width * (size_t)picture->height;
    for (int plane = 0; plane < picture->bands; plane++) {
        const float *pair = (const float *)job->tables.data + chain->scaling_at +
                            2 * (size_t)job->thumbnails.band[GE_AFTER][plane];
        float gain = chain->rescale ? pair[0] : 1, offset = chain->rescale ? pair[1] : 0;
        float *samples = picture->samples + (size_t)plane * count;
        for (size_t i = 0; i < count; i++)
            samples[i] = ge_quantise(&quantiser, ge_product(samples[i], gain) + offset);
        if (chain->rescale)
            picture->range[plane] = (struct ge_range){0, ge_type_max(chain->format.type)};
    }
}

static bool is_sound(const struct ge_view *view, const struct ge_scene *scene)
{
    struct ge_rect r = view->rect;
    bool sound = view->shrink >= 1 && view->shrink <= GE_MAX_SIDE &&
                 (view->bands == 1 || view->bands == 3) && r.x >= 0 && r.y >= 0 && r.w > 0 &&
                 r.h > 0 && r.w <= scene->width - r.x && r.h <= scene->height - r.y &&
                 r.x % view->shrink == 0 && r.y % view->shrink == 0;
    for (int i = 0; sound && i < view->bands; i++)
        sound = view->band[i] >= 0;
    return sound;
}

int ge_viewer_render(struct ge_viewer *viewer, const struct ge_recipe *recipe,
                     const struct ge_view *view, struct ge_progress *progress,
                     struct ge_rendering *rendering, struct ge_error *err)
{
    struct ge_active_job *job = viewer->job;
    *rendering = (struct ge_rendering){0};
    if (!is_sound(view, ge_source_scene(viewer->spec.source)))
        return ge_fail(err, GE_ERR_USAGE, "the view does not lie in the scene");
    int status = begin(viewer, recipe, view, progress, err);
    struct ge_pass *pass = job->plan.pass;
    for (; !status && pass->reduction >= 0; pass++)
        status = make_table(viewer, pass, err);
    if (!status)
        status = open_pictures(job, view, rendering, err);
    if (!status)
        status = draw(job, pass, view, err);
    if (!status)
        quantise(job, &rendering->after);
    job->thumbnails = (struct ge_thumbnails){0}; /* the pictures are the rendering's */
    rendering->out_bands = job->chain.format.bands;
    rendering->out_type = job->chain.format.type;
    return status;
}

void ge_rendering_free(struct ge_rendering *rendering)
{
    free(rendering->before.samples);
    free(rendering->after.samples);
    *rendering = (struct ge_rendering){0};
}

/* Makes the tables that the survey of step `index` depends on. Its pass is NULL if it has none. */
static int approach(struct ge_viewer *viewer, const struct ge_recipe *recipe, int index,
                    struct ge_progress *progress, const struct ge_pass **found,
                    struct ge_error *err)
{
    struct ge_active_job *job = viewer->job;
    int status = begin(viewer, recipe, &(struct ge_view){.shrink = GE_MAX_CELL}, progress, err);
    *found = NULL;
    for (const struct ge_pass *pass = job->plan.pass;
         !status && !*found && pass->reduction >= 0 && pass->last <= index; pass++) {
        if (pass->last == index && job->chain.step[index].reduction[pass->reduction].resolves)
            *found = pass;
        else
            status = make_table(viewer, pass, err);
    }
    return status;
}

int ge_viewer_survey(struct ge_viewer *viewer, const struct ge_recipe *recipe, int index,
                     struct ge_lattice_sink sink, struct ge_progress *progress,
                     struct ge_error *err)
{
    struct ge_active_job *job = viewer->job;
    const struct ge_pass *pass;
    job->input_sink = index == GE_INPUT_LATTICE ? sink : (struct ge_lattice_sink){0};
    int status = approach(viewer, recipe, index, progress, &pass, err);
    job->input_sink.take = NULL;
    if (!pass)
        return status;
    job->summary_sink = sink;
    status = ge_run_pass(job, pass, err);
    job->summary_sink.take = NULL;
    return status;
}

int ge_viewer_count(struct ge_viewer *viewer, const struct ge_recipe *recipe, int index,
                    struct ge_census *census, struct ge_error *err)
{
    struct ge_active_job *job = viewer->job;
    const struct ge_pass *pass;
    int status = approach(viewer, recipe, index, NULL, &pass, err);
    if (!status && index == GE_INPUT_LATTICE)
        return ge_input_census(job, census, err);
    struct ge_pass_io io = {.plan = &job->plan, .pass = pass, .from = job->source.store};
    return pass ? ge_run_census(job, &io, 0, job->chain.scene->bands, census, err) : status;
}
