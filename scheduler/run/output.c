/* Describes the output, and opens a file's writer. */
#include <stdlib.h>

#include "io/read/samples.h"
#include "scheduler/run/active_job.h"

static bool keeps_units(const struct ge_chain *chain)
{
    bool keeps = chain->settings->input.transform == GE_TRANSFORM_NONE && !chain->change.units;
    for (int i = 0; i < chain->count; i++)
        keeps &= chain->step[i].stage->keeps_units;
    return keeps;
}

/* Each band's gain and then each one's offset, to be freed; or NULL. */
static double *list_scaling(const struct ge_active_job *job)
{
    const struct ge_chain *chain = &job->chain;
    int bands = chain->format.bands;
    double *gain = calloc(2 * (size_t)bands, sizeof *gain);
    for (int band = 0; gain && chain->rescale && band < bands; band++)
        ge_chain_scaling(chain, ge_chain_out_range(chain, job->range)[band], &gain[band],
                         &gain[bands + band]);
    return gain;
}

static int make_tags(struct ge_active_job *job, const char *ini, struct ge_error *err)
{
    const struct ge_chain *chain = &job->chain;
    int bands = chain->format.bands;
    struct ge_text pipeline = {0};
    for (int i = 0; i < chain->count; i++)
        ge_text_printf(&pipeline, "%s%s", i ? ", " : "", chain->step[i].name);
    double *gain = list_scaling(job);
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
                     ? ge_tags_make(&job->tags, chain->scene->meta, &changes, err)
                     : ge_fail_memory(err);
    free(gain);
    free(pipeline.data);
    return status;
}

/* Reflectances from 0 to 1 would come out as nothing but zeros and ones. */
static void warn_if_flattened(const struct ge_active_job *job)
{
    enum { FEW_STEPS = 4 };
    const struct ge_chain *chain = &job->chain;
    bool fractions = chain->scene->sample_type == GE_FLOAT32 || chain->change.units ||
                     chain->settings->input.transform != GE_TRANSFORM_NONE;
    if (!job->range || !fractions || chain->rescale || chain->format.type == GE_FLOAT32)
        return;
    const struct ge_range *range = ge_chain_out_range(chain, job->range);
    for (int band = 0; band < chain->format.bands; band++)
        if (range[band].hi - range[band].lo >= FEW_STEPS)
            return;
    ge_warn(job->spec->warnings,
            "%s: %s rounds values from %.3g to %.3g to whole numbers; set output.rescale = yes, "
            "or output.type = float32",
            job->spec->name, ge_type_name(chain->format.type), range->lo, range->hi);
}

static int beat(void *context, struct ge_error *err)
{
    struct ge_progress *progress = context;
    progress->beats++;
    return progress->cancel ? ge_fail_cancelled(err) : 0;
}

static int describe_array(const struct ge_active_job *job, struct ge_result *result,
                          struct ge_error *err)
{
    const struct ge_chain *chain = &job->chain;
    int bands = chain->format.bands;
    bool scaled = chain->rescale && job->range; /* a region may not have that yet */
    if (chain->format.type != ge_coding_type(job->spec->array->coding))
        return ge_fail(err, GE_ERR_SCENE,
                       "%s: its valid samples leave no value for nodata; give an output mask, or "
                       "set output.type = %s",
                       chain->scene->name, ge_type_name(chain->format.type));
    result->array = (struct ge_array_result){
        .has_nodata = chain->format.has_nodata,
        .nodata = chain->format.nodata,
        .new_bands = chain->new_bands,
        .keeps_units = !chain->new_bands && keeps_units(chain),
        .band_names = chain->change.band_names,
        .gain = scaled ? list_scaling(job) : NULL,
    };
    if (scaled && !result->array.gain)
        return ge_fail_memory(err);
    result->array.offset = scaled ? result->array.gain + bands : NULL;
    warn_if_flattened(job);
    return 0;
}

int ge_open_output(struct ge_active_job *job, struct ge_result *result, struct ge_error *err)
{
    struct ge_text ini = {0};
    int status = ge_resolve_settings(job, result, &ini, err);
    if (!status)
        status =
            job->spec->array ? describe_array(job, result, err) : make_tags(job, ini.data, err);
    free(ini.data);
    if (status || job->spec->array)
        return status;
    if (job->chain.settings->output.format == GE_FORMAT_PNG)
        ge_warn(job->spec->warnings, "%s: PNG holds no georeferencing; use a GeoTIFF to keep it",
                job->spec->name);
    else if (!job->tags.georeferenced)
        ge_warn(job->spec->warnings,
                "%s has no georeferencing, so neither has the output; if it "
                "came with a world file or RPCs, put them beside it",
                job->chain.scene->name);
    if (job->chain.settings->output.color == GE_TAG_RGB && !job->tags.rgb)
        ge_warn(job->spec->warnings, "%s: output.color = rgb needs three bands, so it stays grey",
                job->spec->name);
    warn_if_flattened(job);
    struct ge_writer_spec writing = ge_plan_writer_spec(&job->plan, job->spec->name);
    writing.fd = job->spec->fd;
    writing.scratch_dir = job->spec->scratch_dir;
    writing.tags = &job->tags;
    writing.beat = beat;
    writing.context = job->progress;
    if (job->plan.writer_is_pooled &&
        ge_buffer_take(&job->held_output, &job->engine->job_buffers, writing.memory, err))
        return (int)err->status;
    writing.buffer = job->held_output.data;
    return ge_writer_open(&job->writer, &writing, err);
}
