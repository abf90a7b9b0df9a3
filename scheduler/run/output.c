/* The job's end: the output file's passes, and the quicklook. */
#include <stdlib.h>

#include "base/system.h"
#include "scheduler/fill/fill.h"
#include "scheduler/run/run.h"

struct ge_writer_spec ge_plan_writer_spec(const struct ge_plan *plan, const char *name)
{
    const struct ge_chain *chain = plan->chain;
    const struct ge_output_settings *output = &chain->settings->output;
    return (struct ge_writer_spec){
        .name = name,
        .fd = -1,
        .format = output->format,
        .compress = output->compress,
        .level = output->level,
        .width = chain->whole.w,
        .height = chain->whole.h,
        .levels = chain->levels,
        .blocks = chain->format,
        .memory = plan->writer_bytes,
    };
}

static bool keeps_units(const struct ge_chain *chain)
{
    bool keeps = chain->settings->input.transform == GE_TRANSFORM_NONE && !chain->change.units;
    for (int i = 0; i < chain->count; i++)
        keeps &= chain->step[i].stage->keeps_units;
    return keeps;
}

static int make_tags(struct ge_run *run, const char *ini, struct ge_error *err)
{
    const struct ge_chain *chain = &run->chain;
    int bands = chain->format.bands;
    struct ge_text pipeline = {0};
    for (int i = 0; i < chain->count; i++)
        ge_text_printf(&pipeline, "%s%s", i ? ", " : "", chain->step[i].name);
    double *gain = calloc(2 * (size_t)bands, sizeof *gain);
    for (int band = 0; gain && chain->rescale && band < bands; band++)
        ge_chain_scaling(chain, ge_chain_out_range(chain, run->range)[band], &gain[band],
                         &gain[bands + band]);
    struct ge_changes changes = {
        .format = &chain->format,
        .values = chain->count || chain->settings->input.transform != GE_TRANSFORM_NONE,
        .keeps_units = keeps_units(chain),
        .new_bands = chain->new_bands,
        .band_names = chain->change.band_names,
        .gain = chain->rescale ? gain : NULL,
        .offset = chain->rescale && gain ? gain + bands : NULL,
        .color = chain->settings->output.color,
        .ordered = chain->settings->input.bands.count || chain->settings->input.files.count > 1,
        .pipeline = pipeline.data ? pipeline.data : "none",
        .settings = ini,
    };
    int status = gain && !pipeline.failed
                     ? ge_tags_make(&run->tags, chain->scene->meta, &changes, err)
                     : ge_fail_memory(err);
    free(gain);
    free(pipeline.data);
    return status;
}

/* Reflectances from 0 to 1 would come out as nothing but zeros and ones. */
static void warn_if_flattened(const struct ge_run *run)
{
    enum { FEW_STEPS = 4 };
    const struct ge_chain *chain = &run->chain;
    bool fractions = chain->scene->sample_type == GE_FLOAT32 || chain->change.units ||
                     chain->settings->input.transform != GE_TRANSFORM_NONE;
    if (!run->range || !fractions || chain->rescale || chain->format.type == GE_FLOAT32)
        return;
    const struct ge_range *range = ge_chain_out_range(chain, run->range);
    for (int band = 0; band < chain->format.bands; band++)
        if (range[band].hi - range[band].lo >= FEW_STEPS)
            return;
    ge_warn(run->job->warnings,
            "%s: %s rounds values from %.3g to %.3g to whole numbers; set output.rescale = yes, "
            "or output.type = float32",
            run->job->name, ge_type_name(chain->format.type), range->lo, range->hi);
}

static int beat(void *context, struct ge_error *err)
{
    struct ge_progress *progress = context;
    progress->beats++;
    return progress->cancel ? ge_fail(err, GE_ERR_CANCELLED, "cancelled") : 0;
}

static int open_writer(struct ge_run *run, struct ge_result *result, struct ge_error *err)
{
    struct ge_text ini = {0};
    int status = ge_run_resolve(run, result, &ini, err);
    if (!status)
        status = make_tags(run, ini.data, err);
    free(ini.data);
    if (status)
        return status;
    if (run->chain.settings->output.format == GE_FORMAT_PNG)
        ge_warn(run->job->warnings, "%s: PNG holds no georeferencing; use a GeoTIFF to keep it",
                run->job->name);
    else if (!run->tags.georeferenced)
        ge_warn(run->job->warnings,
                "%s has no georeferencing, so neither has the output; if it "
                "came with a world file or RPCs, put them beside it",
                run->chain.scene->name);
    if (run->chain.settings->output.color == GE_TAG_RGB && !run->tags.rgb)
        ge_warn(run->job->warnings, "%s: output.color = rgb needs three bands, so it stays grey",
                run->job->name);
    warn_if_flattened(run);
    struct ge_writer_spec spec = ge_plan_writer_spec(&run->plan, run->job->name);
    spec.fd = run->job->fd;
    spec.scratch_dir = run->scratch_dir;
    spec.tags = &run->tags;
    spec.beat = beat;
    spec.context = run->progress;
    return ge_writer_open(&run->writer, &spec, err);
}

int ge_run_open_thumbs(struct ge_run *run, struct ge_error *err)
{
    const struct ge_chain *chain = &run->chain;
    const int *rgb = chain->scene->rgb;
    if (!run->plan.thumb_cell)
        return 0;
    struct ge_rect cells = ge_rect_cells(chain->whole, run->plan.thumb_cell);
    for (int which = GE_BEFORE; which <= (chain->settings->output.quicklook ? GE_AFTER : GE_BEFORE);
         which++) {
        bool renumbered = which == GE_AFTER && chain->new_bands;
        bool grey = renumbered ? chain->format.bands < 3 : rgb[0] == rgb[1] && rgb[1] == rgb[2];
        struct ge_thumbnail *picture = &run->thumbs.picture[which];
        *picture =
            (struct ge_thumbnail){.width = cells.w, .height = cells.h, .bands = grey ? 1 : 3};
        picture->samples = malloc(sizeof(float) * (size_t)(ge_rect_area(cells) * picture->bands));
        if (!picture->samples)
            return ge_fail_memory(err);
        for (int plane = 0; plane < picture->bands; plane++)
            run->thumbs.band[which][plane] = renumbered ? plane : rgb[plane];
    }
    return 0;
}

static int draw_quicklook(struct ge_run *run, struct ge_text *png, struct ge_error *err)
{
    struct ge_thumbs *thumbs = &run->thumbs;
    const struct ge_range *range[] = {run->range, ge_chain_out_range(&run->chain, run->range)};
    for (int which = GE_BEFORE; which <= GE_AFTER; which++)
        for (int plane = 0; plane < thumbs->picture[which].bands; plane++)
            thumbs->picture[which].range[plane] = range[which][thumbs->band[which][plane]];
    double start = ge_thread_time();
    int status =
        ge_quicklook_png(&thumbs->picture[GE_BEFORE], &thumbs->picture[GE_AFTER], png, err);
    run->drawing = ge_thread_time() - start;
    return status;
}

int ge_run_output(struct ge_run *run, const struct ge_pass *pass, struct ge_result *result,
                  struct ge_error *err)
{
    for (; run->chain.fill && result->fills < run->fill->count; result->fills++)
        result->fill[result->fills] = run->fill->found[result->fills];
    int status = open_writer(run, result, err);
    for (; pass < run->plan.pass + run->plan.passes && !status; pass++)
        status = ge_run_pass(run, pass, err);
    /* Before the sync, so that the disk works meanwhile. */
    if (!status && run->chain.settings->output.quicklook)
        status = draw_quicklook(run, &result->quicklook, err);
    double start = ge_now();
    if (!status)
        status = ge_writer_finish(run->writer, &result->file_size, err);
    run->finishing = ge_now() - start;
    ge_writer_free(run->writer);
    run->writer = NULL;
    return status;
}
