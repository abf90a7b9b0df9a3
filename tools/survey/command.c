/* gpuenh survey: one mapping for many scenes. A stage surveys what reaches it, so the statistics
 * are found in the pipeline's order, with a round over the scenes for each. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>

#include "base/file.h"
#include "base/log.h"
#include "base/path.h"
#include "base/url.h"
#include "job/pan.h"
#include "scheduler/plan/range.h"
#include "tools/batch/scene_list.h"
#include "tools/survey/pooled.h"
#include "tools/survey/sample.h"
#include "tools/terminal.h"

#define MAX_SAMPLE_BYTES (256 * GE_MIB)
#define MOST_KEPT 64

struct pooled_survey {
    struct ge_setup setup;
    struct ge_scene_list list;
    bool keep_going;
    struct ge_stratum *strata;
    int scenes; /* how many are not left out */

    struct ge_source *model; /* the first scene, which the others must resemble */
    struct ge_warnings model_warnings;
    struct ge_pooled pooled;

    /* The first scenes stay open if they are remote, so that each round finds their copies. */
    struct ge_source *kept[MOST_KEPT];
    uint64_t kept_bytes;
    struct ge_warnings repeats;

    struct ge_engine *engine;
    size_t sample_bytes;
    struct ge_progress progress;
    struct ge_bar bar;
    double scene_reads, scenes_read; /* in all rounds, and so far */
};

static int by_path(const void *a, const void *b)
{
    return strcmp(((const struct ge_listed_scene *)a)->in, ((const struct ge_listed_scene *)b)->in);
}

/* Sorted, so that the order given cannot show in the result. */
static int list_scenes(struct pooled_survey *survey, const struct ge_invocation *call,
                       struct ge_error *err)
{
    struct ge_scene_list *list = &survey->list;
    const char *path = ge_flag_given(call, "list");
    list->settings = &survey->setup.recipe.settings;
    int status = path ? ge_scene_list_read(list, path, err) : 0;
    for (int i = 0; i < call->options.operands && !status; i++) {
        const char *in = call->options.operand[i];
        bool holds_scenes =
            !list->settings->input.files.count && ge_exists(AT_FDCWD, GE_PATH("%s/.", in));
        status = holds_scenes ? ge_scene_list_read(list, in, err)
                              : ge_scene_list_add(list, in, NULL, err);
    }
    if (status)
        return status;
    qsort(list->entry, (size_t)list->count, sizeof *list->entry, by_path);
    for (int i = 0; i < list->count; i++)
        if (!survey->scenes || by_path(&list->entry[survey->scenes - 1], &list->entry[i]) != 0)
            list->entry[survey->scenes++] = list->entry[i];
    list->count = survey->scenes;
    survey->strata = calloc((size_t)list->count + 1, sizeof *survey->strata);
    return survey->strata ? 0 : ge_fail_memory(err);
}

/* Returns 0 if the survey can go on without the scene. */
static int leave_out(struct pooled_survey *survey, int index, struct ge_error *err)
{
    int status = ge_error_prefix(err, survey->list.entry[index].in);
    if (status != GE_ERR_SCENE && status != GE_ERR_TRUNCATED && status != GE_ERR_NOINPUT)
        return status;
    if (survey->scenes == 1)
        return status;
    if (!survey->keep_going)
        return ge_fail(err, status, "%s (--keep-going leaves such scenes out)", err->text);
    ge_log(GE_LOG_WARNING, "leaving out %s", err->text);
    survey->strata[index].width = 0;
    survey->scenes--;
    return 0;
}

static int open_scene(struct pooled_survey *survey, int index, struct ge_source **source,
                      struct ge_warnings *warnings, struct ge_error *err)
{
    const struct ge_input_settings *input = &survey->setup.recipe.settings.input;
    struct ge_scene_path where = {survey->list.entry[index].in,
                                  .scratch_dir = survey->setup.recipe.settings.engine.scratch_dir};
    if (!survey->model)
        return ge_open_with_pan(source, where, GE_OPEN_ONE_OF_MANY, survey->setup.config,
                                &survey->setup.recipe, warnings, err);
    int status = ge_source_open_at(source, where, input, GE_OPEN_ONE_OF_MANY, warnings, err);
    if (status)
        return status;
    const struct ge_scene *scene = ge_source_scene(*source),
                          *model = ge_source_scene(survey->model);
    if (scene->bands != model->bands)
        return ge_fail(err, GE_ERR_SCENE,
                       "has %d band%s, but %s has %d; survey them apart, or set input.bands",
                       scene->bands, scene->bands == 1 ? "" : "s", model->name, model->bands);
    if (input->range.word != GE_RANGE_GIVEN &&
        ge_range_is_bytes(scene, input) != ge_range_is_bytes(model, input))
        return ge_fail(
            err, GE_ERR_SCENE,
            "has %d-bit samples, but %s has %d-bit ones; survey them apart, or set input.range",
            scene->bits, model->name, model->bits);
    return 0;
}

/* Reads every header first: the sizes decide the scenes' parts, and most faults show at once. */
static int inspect(struct pooled_survey *survey, int index, struct ge_error *err)
{
    struct ge_warnings own = {0}, *warnings = survey->model ? &own : &survey->model_warnings;
    struct ge_source *source;
    warnings->count = 0;
    int status = open_scene(survey, index, &source, warnings, err);
    if (!status) {
        survey->strata[index].width = ge_source_scene(source)->width;
        survey->strata[index].height = ge_source_scene(source)->height;
        ge_print_warnings(warnings);
    }
    if (status || survey->model)
        ge_source_close(source);
    else
        survey->model = source;
    return status ? leave_out(survey, index, err) : 0;
}

/* Copies may take half of the scratch folder's room, were they not compressed. */
static void keep_or_close(struct pooled_survey *survey, int index, struct ge_source *source)
{
    const char *folder = survey->setup.recipe.settings.engine.scratch_dir;
    struct statvfs disk;
    if (index < MOST_KEPT && source && !survey->kept[index] &&
        ge_is_url(survey->list.entry[index].in) &&
        statvfs(*folder ? folder : ge_scratch_folder(), &disk) == 0) {
        const struct ge_scene *scene = ge_source_scene(source);
        survey->kept_bytes += (uint64_t)scene->width * (uint64_t)scene->height *
                              (uint64_t)scene->bands * ge_type_size(scene->type);
        if (survey->kept_bytes <= disk.f_bavail * disk.f_frsize / 2)
            survey->kept[index] = source;
    }
    if (index < MOST_KEPT && survey->kept[index])
        ge_source_drop_readers(source);
    else
        ge_source_close(source);
}

/* One statistic's sweep over all the scenes. */
struct survey_round {
    struct pooled_survey *survey;
    struct ge_recipe recipe;
    int step; /* or GE_INPUT_LATTICE */
};

/* Gives a scene's survey to `part`, or else all its pixels to `census`. */
static int survey_scene(const struct survey_round *round, int index, struct ge_sample_part *part,
                        struct ge_census *census, struct ge_warnings *warnings,
                        struct ge_error *err)
{
    struct ge_warnings *repeats = &round->survey->repeats;
    struct ge_source *source = index < MOST_KEPT ? round->survey->kept[index] : NULL;
    struct ge_viewer *viewer = NULL;
    int status = source ? 0 : open_scene(round->survey, index, &source, repeats, err);
    if (!status)
        status = ge_viewer_open(&viewer, round->survey->engine, source, ge_scratch_folder(),
                                warnings ? warnings : repeats, err);
    if (!status && part)
        status = ge_viewer_survey(viewer, &round->recipe, round->step,
                                  (struct ge_lattice_sink){ge_sample_part_take, part}, NULL, err);
    else if (!status)
        status = ge_viewer_count(viewer, &round->recipe, round->step, census, err);
    ge_viewer_close(viewer);
    keep_or_close(round->survey, index, source);
    return status;
}

static int draw_sample(const struct survey_round *round, const struct ge_image *sample,
                       struct ge_error *err)
{
    struct pooled_survey *survey = round->survey;
    int status = 0;
    for (int i = 0; i < survey->list.count && !status; i++) {
        struct ge_sample_part part = {sample, &survey->strata[i]};
        struct ge_warnings found = {0}; /* such as fill; later rounds would repeat them */
        bool first = survey->scenes_read < survey->list.count;
        bool failed =
            part.stratum->count && survey_scene(round, i, &part, NULL, first ? &found : NULL, err);
        if (failed || found.count) {
            ge_bar_hide(&survey->bar);
            ge_print_warnings(&found);
            if (failed) {
                ge_sample_part_clear(&part);
                status = leave_out(survey, i, err);
            }
            ge_bar_show(&survey->bar);
        }
        survey->progress.done = ++survey->scenes_read / survey->scene_reads;
    }
    return status;
}

static int count_pixels(void *context, struct ge_census *census, struct ge_error *err)
{
    const struct survey_round *round = context;
    for (int i = 0; i < round->survey->list.count; i++) {
        census->scene = (uint64_t)i;
        if (round->survey->strata[i].width && survey_scene(round, i, NULL, census, NULL, err))
            return ge_error_prefix(err, round->survey->list.entry[i].in);
    }
    return 0;
}

/* From the very text that will be printed, so that later stages see what they will see then. */
static int bind_so_far(const struct pooled_survey *survey, struct ge_config *config,
                       struct ge_recipe *recipe, struct ge_error *err)
{
    struct ge_text text = {0};
    ge_pooled_format(&survey->pooled, &text);
    int status = text.failed || !config
                     ? ge_fail_memory(err)
                     : ge_config_parse(config, text.data, text.length, "the pooled settings",
                                       GE_TRUST_ADMIN, err);
    free(text.data);
    if (!status)
        status = ge_recipe_bind_from(survey->setup.catalog.stages, config, recipe, err);
    recipe->settings.engine = survey->setup.recipe.settings.engine;
    return status;
}

static int find_cells(struct pooled_survey *survey, int step, int reduction, struct ge_error *err)
{
    int status = 0;
    for (int i = 0; i < survey->list.count && !status; i++) {
        struct ge_stratum *stratum = &survey->strata[i];
        struct ge_rect whole = {0, 0, stratum->width, stratum->height};
        if (whole.w)
            status = ge_pooled_cell(&survey->pooled, step, reduction, whole, &stratum->cell, err);
    }
    return status;
}

/* `step` may be GE_INPUT_LATTICE. */
static int run_round(struct pooled_survey *survey, int step, int reduction, struct ge_error *err)
{
    struct ge_pooled *pooled = &survey->pooled;
    bool is_range = step == GE_INPUT_LATTICE;
    int bands = ge_chain_bands(&pooled->chain, is_range ? 0 : step);
    int planes = is_range ? bands : ge_chain_summary(&pooled->chain, step, reduction, bands).bands;
    struct ge_config *config = ge_config_new(NULL);
    struct survey_round round = {.survey = survey, .step = step};
    struct ge_pooled_sample sample = {.count = count_pixels, .context = &round};
    bool failed = bind_so_far(survey, config, &round.recipe, err) ||
                  find_cells(survey, step, reduction, err) ||
                  ge_sample_open(&sample.points, survey->strata, survey->list.count, planes,
                                 survey->sample_bytes, err) ||
                  draw_sample(&round, &sample.points, err) ||
                  (is_range ? ge_pooled_resolve_range(pooled, &sample, err)
                            : ge_pooled_resolve_step(pooled, step, reduction, &sample, err));
    free(sample.points.data);
    ge_config_free(config);
    return failed ? (int)err->status : 0;
}

static int run_rounds(struct pooled_survey *survey, struct ge_error *err)
{
    struct ge_pooled *pooled = &survey->pooled;
    int status = ge_engine_open(&survey->engine, &survey->setup.recipe.settings.engine, err);
    if (status)
        return status;
    struct ge_engine_info info;
    ge_engine_info(survey->engine, &info);
    if (survey->setup.recipe.settings.engine.devices.mode == GE_DEVICES_AUTO)
        ge_log(GE_LOG_NOTICE, "%s", info.choice);
    survey->sample_bytes = GE_MIN(info.memory / 16, MAX_SAMPLE_BYTES);

    int rounds = ge_pooled_measures_range(pooled);
    for (int i = 0; i < pooled->chain.count; i++)
        for (int k = 0; k < pooled->chain.step[i].reductions; k++)
            rounds += pooled->chain.step[i].reduction[k].resolves != NULL;
    survey->scene_reads = (double)rounds * survey->list.count;
    ge_bar_start_counting(&survey->bar, &survey->progress, survey->scene_reads, "scenes");
    status = ge_pooled_measures_range(pooled) ? run_round(survey, GE_INPUT_LATTICE, 0, err)
                                              : ge_pooled_resolve_range(pooled, NULL, err);
    for (int i = 0; i < pooled->chain.count && !status; i++)
        for (int k = 0; k < pooled->chain.step[i].reductions && !status; k++)
            if (pooled->chain.step[i].reduction[k].resolves)
                status = run_round(survey, i, k, err);
    ge_bar_stop(&survey->bar, false);
    ge_engine_close(survey->engine);
    return status;
}

static int pool_scenes(const struct ge_invocation *call, struct ge_error *err)
{
    if (!call->options.operands && !ge_flag_given(call, "list"))
        return ge_fail(err, GE_ERR_USAGE, "survey needs IN... or --list; see gpuenh survey --help");
    struct pooled_survey survey = {.keep_going = ge_flag_given(call, "keep-going"),
                                   .pooled.given = &survey.setup};
    int status = ge_setup_load(&survey.setup, &call->options, 0, err);
    if (!status)
        status = list_scenes(&survey, call, err);
    for (int i = 0; i < survey.list.count && !status; i++)
        status = inspect(&survey, i, err);
    if (!status)
        status = ge_pooled_open(&survey.pooled, ge_source_scene(survey.model), err);
    if (!status)
        status = run_rounds(&survey, err);
    struct ge_text out = {0};
    if (!status) {
        ge_text_printf(&out, "; Pooled by gpuenh survey over %d scene%s\n", survey.scenes,
                       survey.scenes == 1 ? "" : "s");
        ge_pooled_format(&survey.pooled, &out);
    }
    ge_pooled_close(&survey.pooled);
    ge_source_close(survey.model);
    for (int i = 0; i < MOST_KEPT; i++)
        ge_source_close(survey.kept[i]);
    free(survey.strata);
    ge_scene_list_free(&survey.list);
    ge_setup_close(&survey.setup);
    return ge_print(&out, status, err);
}

static const struct ge_flag flags[] = {
    {"list", 0, "LIST", "take the scenes that batch would"},
    {"keep-going", 0, NULL, "leave bad scenes out, with a warning"},
    {0},
};

const struct ge_command ge_command_survey = {
    .name = "survey",
    .operands = "IN...",
    .most = GE_ANY_NUMBER,
    .summary = "pool scenes' statistics, so that a mosaic gets one mapping",
    .details = "Each IN is a scene or a folder of scenes. Prints a job file: the settings given,\n"
               "with the range, the noise and the stretch limits of all the scenes together.\n\n"
               "Example:\n"
               "  gpuenh survey tiles/ -p nlm,highboost,stretch >mosaic.ini\n"
               "  gpuenh batch tiles/ out/ -c mosaic.ini\n",
    .options = GE_OPTIONS_JOB,
    .flags = flags,
    .run = pool_scenes,
};
