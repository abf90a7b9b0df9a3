/* gpuenh compare: how far one scene is from another. */
#include <stdlib.h>

#include "base/json.h"
#include "base/system.h"
#include "tools/command.h"
#include "tools/compare/measure.h"
#include "tools/terminal.h"

struct comparison {
    int bands;
    struct ge_range *range;
    struct ge_metric_sums *sums; /* for each band, and then for all together */
};

static int column_width(int metric)
{
    return (int)GE_MAX(strlen(ge_metric_names[metric]), 9);
}

static void add_row(struct ge_text *out, const struct ge_metric_sums *sums)
{
    double values[GE_METRICS];
    ge_metrics_from_sums(sums, values);
    for (int i = 0; i < GE_METRICS; i++) {
        if (isnan(values[i]))
            ge_text_printf(out, " %*s", column_width(i), "-");
        else
            ge_text_printf(out, " %*.5g", column_width(i), values[i]);
    }
    ge_text_printf(out, "\n");
}

static void add_table(struct ge_text *out, const struct comparison *found)
{
    ge_text_printf(out, "band");
    for (int i = 0; i < GE_METRICS; i++)
        ge_text_printf(out, " %*s", column_width(i), ge_metric_names[i]);
    ge_text_printf(out, "\n");
    for (int band = 0; band < found->bands; band++) {
        ge_text_printf(out, "%-4d", band + 1);
        add_row(out, &found->sums[band]);
    }
    ge_text_printf(out, "all ");
    add_row(out, &found->sums[found->bands]);
}

/* Adds the metrics to `object`. Either may be NULL for a failed allocation. */
static json_t *with_metrics(json_t *object, const struct ge_metric_sums *sums)
{
    double values[GE_METRICS];
    ge_metrics_from_sums(sums, values);
    int failed = json_object_set_new(object, "samples", json_integer((json_int_t)sums->count));
    for (int i = 0; i < GE_METRICS; i++)
        failed |= json_object_set_new(object, ge_metric_names[i],
                                      isfinite(values[i]) ? json_real(values[i]) : json_null());
    if (!failed)
        return object;
    json_decref(object);
    return NULL;
}

static int add_json(struct ge_text *out, const struct comparison *found, struct ge_error *err)
{
    json_t *bands = json_array();
    for (int band = 0; band < found->bands; band++) {
        struct ge_range range = found->range[band];
        json_t *entry = json_pack("{s:i, s:[f, f]}", "band", band + 1, "range", range.lo, range.hi);
        bands = ge_json_append(bands, with_metrics(entry, &found->sums[band]));
    }
    json_t *all =
        json_pack("{s:i, s:o, s:o}", "version", 1, "overall",
                  with_metrics(json_object(), &found->sums[found->bands]), "bands", bands);
    int status = ge_json_format(all, out, err);
    json_decref(all);
    return status;
}

static int check_alike(const struct ge_scene *a, const struct ge_scene *b, struct ge_error *err)
{
    if (a->width == b->width && a->height == b->height && a->bands == b->bands)
        return 0;
    return ge_fail(err, GE_ERR_SCENE,
                   "%s: its size is %d x %d x %d, but that of %s is %d x %d x %d; compare scenes "
                   "with the same pixels and bands",
                   b->name, b->width, b->height, b->bands, a->name, a->width, a->height, a->bands);
}

static int compare_sources(struct ge_source *const sources[2], const struct ge_settings *settings,
                           const struct ge_invocation *call, struct ge_warnings *warnings,
                           struct ge_text *out, struct ge_error *err)
{
    const struct ge_scene *scene = ge_source_scene(sources[0]);
    int status = check_alike(scene, ge_source_scene(sources[1]), err);
    if (!status && settings->input.range.word == GE_RANGE_GIVEN)
        status = ge_levels_check(&settings->input.range, scene->bands, "input", "range", err);
    if (status)
        return status;

    struct comparison found = {scene->bands, calloc((size_t)scene->bands, sizeof *found.range),
                               calloc((size_t)scene->bands + 1, sizeof *found.sums)};
    int threads = settings->engine.threads > 0 ? settings->engine.threads : ge_cpu_count();
    const char *path = ge_flag_given(call, "difference");
    struct ge_difference difference = {0};
    status = found.range && found.sums ? 0 : ge_fail_memory(err);
    if (!status && path)
        status = ge_difference_open(&difference, path, ge_flag_given(call, "force"), sources, err);
    if (!status)
        status = ge_measure(sources, &settings->input, threads, found.range, found.sums,
                            path ? &difference : NULL, err);
    if (!status && path) {
        ge_catch_interrupts(); /* an upload must be aborted */
        status = ge_difference_publish(&difference, warnings, err);
    }
    ge_difference_close(&difference);
    ge_exit_if_interrupted();
    for (int band = 0; band < found.bands && !status; band++)
        ge_metric_sums_merge(&found.sums[found.bands], &found.sums[band]);
    if (!status && ge_flag_given(call, "json"))
        status = add_json(out, &found, err);
    else if (!status)
        add_table(out, &found);
    free(found.range);
    free(found.sums);
    return status;
}

static int compare(const struct ge_invocation *call, struct ge_error *err)
{
    struct ge_source *sources[2] = {NULL, NULL};
    struct ge_warnings warnings = {0};
    struct ge_setup setup;
    struct ge_text out = {0};
    int status = ge_setup_load(&setup, &call->options, GE_SETUP_NO_KERNELS, err);
    int opened = 0;
    for (; opened < 2 && !status; opened += !status)
        status = ge_source_open(&sources[opened], call->options.operand[opened],
                                &setup.recipe.settings.input, 0, &warnings, err);
    if (!status)
        status = compare_sources(sources, &setup.recipe.settings, call, &warnings, &out, err);
    if (!status)
        ge_print_warnings(&warnings);
    while (opened > 0)
        ge_source_close(sources[--opened]);
    ge_setup_close(&setup);
    return ge_print(&out, status, err);
}

static const struct ge_flag flags[] = {
    {"json", 0, NULL, "print JSON, with null for what is undefined or infinite"},
    {"difference", 0, "OUT", "also write REF less TEST, as a GeoTIFF of floats"},
    {"force", 'f', NULL, "replace OUT if it exists"},
    {0},
};

const struct ge_command ge_command_compare = {
    .name = "compare",
    .operands = "REF TEST",
    .least = 2,
    .most = 2,
    .summary = "measure how far a scene is from a reference",
    .details = "Uses the samples that are valid in both, for each band and for all together.\n"
               "The [input] settings apply to both scenes, and input.range is that of REF.\n\n"
               "  mae, mse, rmse  mean absolute and square error, and the root of that\n"
               "  psnr, snr       in dB, against the range and against REF's own energy\n"
               "  pfe             the error's norm in percent of REF's\n"
               "  correlation     Pearson's\n"
               "  ssim            over wholly valid 11 x 11 windows, Gaussian with sigma 1.5\n"
               "  sd, entropy     of TEST; in bits, with 256 bins over the range\n\n"
               "Examples:\n"
               "  gpuenh compare clean.tif denoised.tif\n"
               "  gpuenh compare noisy.tif denoised.tif --difference removed.tif\n"
               "  gpuenh compare a.tif b.tif -s 'input.range=0 2047' --json\n",
    .options = GE_OPTION_CONFIG | GE_OPTION_SET,
    .flags = flags,
    .run = compare,
};
