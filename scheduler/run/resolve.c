/* The settings in force, with each auto replaced by what it came to. */
#include <stdlib.h>
#include <string.h>

#include "kernels/step.h"
#include "scheduler/fill/fill.h"
#include "scheduler/run/active_job.h"

struct listing {
    struct ge_result *result;
    struct ge_text *ini; /* may be NULL */
    bool failed;
};

/* Takes over `value`. */
static void add(struct listing *listing, const char *section, const char *key,
                struct ge_text *value, bool in_ini)
{
    struct ge_result *result = listing->result;
    ge_text_add(value, "", 0);
    struct ge_setting *grown =
        realloc(result->setting, (size_t)(result->settings + 1) * sizeof *grown);
    if (grown)
        result->setting = grown;
    if (!grown || value->failed) {
        free(value->data);
        listing->failed = true;
        return;
    }
    bool opens = !result->settings || strcmp(grown[result->settings - 1].section, section) != 0;
    grown[result->settings++] = (struct ge_setting){section, key, value->data, false};
    in_ini &= listing->ini != NULL;
    if (in_ini && opens)
        ge_text_printf(listing->ini, "[%s]\n", section);
    if (in_ini && value->length)
        ge_text_printf(listing->ini, "%s = %s\n", key, value->data);
}

static void add_section(struct listing *listing, const struct ge_settings *settings,
                        const char *name)
{
    const struct ge_section *section = ge_section_find(name);
    for (const struct ge_param *param = section->params; param->name; param++) {
        struct ge_text value = {0};
        ge_param_format(param, (const char *)settings + section->offset, &value);
        add(listing, section->name, param->name, &value, section->trust == GE_TRUST_JOB);
    }
}

static bool format_measured(const struct ge_active_job *job, int index, const char *key,
                            struct ge_text *out)
{
    const struct ge_step *step = &job->chain.step[index];
    const float *tables[GE_MAX_REDUCTIONS] = {0};
    bool ready = job->surveyed; /* a region's job may come before the statistics are complete */
    for (int k = 0; k < step->reductions; k++) {
        tables[k] = (const float *)job->tables.data + job->chain.table_at[index][k];
        ready &= job->chain.table_at[index][k] < job->tables_ready;
    }
    return ready && ge_step_format_resolved(step, tables, key, out);
}

static void add_step(struct listing *listing, const struct ge_active_job *job, int index)
{
    const struct ge_step *step = &job->chain.step[index];
    for (int i = 0; i < index; i++)
        if (strcmp(job->chain.step[i].name, step->name) == 0)
            return;
    for (const struct ge_param *param = step->stage->params; param->name; param++) {
        struct ge_text value = {0};
        bool measured =
            !(param->flags & GE_BULKY) && format_measured(job, index, param->name, &value);
        if (!measured) {
            value.length = 0;
            ge_param_format(param, step->params, &value);
        }
        add(listing, step->name, param->name, &value, true);
        if (!listing->failed)
            listing->result->setting[listing->result->settings - 1].measured = measured;
    }
}

static void resolve_engine(const struct ge_active_job *job, struct ge_engine_settings *engine,
                           int ordinals[GE_MAX_WORKERS])
{
    const struct ge_budget *budget = &job->plan.budget;
    const struct ge_engine_info *info = &job->engine->info;
    for (int i = 0; i < info->workers; i++)
        ordinals[i] = info->worker[i].device.ordinal;
    engine->devices.mode = budget->backend->is_host             ? GE_DEVICES_CPU
                           : budget->backend->kind == GE_OPENCL ? GE_DEVICES_OPENCL
                                                                : GE_DEVICES_LIST;
    engine->devices.list = (struct ge_indices){info->workers, ordinals};
    engine->threads = budget->threads;
    engine->tile = (struct ge_size){job->plan.tile_w, job->plan.tile_h};
    engine->decode = job->decoder;
    engine->memory = budget->memory;
    engine->device_memory = budget->device_memory;
    engine->scratch_dir = job->spec->scratch_dir;
}

/* The fixed sections, with the lists that they point to. */
struct ge_resolved {
    struct ge_settings settings;
    int ordinals[GE_MAX_WORKERS];
    struct ge_level range[];
};

static struct ge_resolved *resolve_sections(const struct ge_active_job *job)
{
    const struct ge_chain *chain = &job->chain;
    int bands = chain->scene->bands;
    struct ge_resolved *resolved =
        calloc(1, sizeof *resolved + 2 * (size_t)bands * sizeof *resolved->range);
    if (!resolved)
        return NULL;
    struct ge_settings *settings = &resolved->settings;
    *settings = *chain->settings;
    for (size_t band = 0; job->range && band < (size_t)bands; band++) {
        resolved->range[2 * band].value = job->range[band].lo;
        resolved->range[2 * band + 1].value = job->range[band].hi;
        settings->input.range = (struct ge_levels){GE_RANGE_GIVEN, bands, resolved->range};
    }
    settings->input.nodata =
        chain->fill ? ge_fill_setting(chain->fill) : chain->scene->nodata_setting;
    settings->input.alpha = chain->scene->alpha_setting;
    settings->output.type = (int)chain->format.type;
    settings->output.rescale = chain->rescale ? GE_RESCALE_YES : GE_RESCALE_NO;
    settings->output.interleave =
        chain->format.interleaved ? GE_INTERLEAVE_PIXEL : GE_INTERLEAVE_BAND;
    resolve_engine(job, &settings->engine, resolved->ordinals);
    return resolved;
}

/* Lists the steps of `job`, which may be NULL; and with `sections`, those around them. */
static int list(struct ge_result *result, const struct ge_active_job *job, bool sections,
                struct ge_text *ini, struct ge_error *err)
{
    struct listing listing = {result, ini, false};
    if (sections) {
        add_section(&listing, &result->unlisted->settings, "job");
        add_section(&listing, &result->unlisted->settings, "input");
    }
    for (int i = 0; job && i < job->chain.count; i++)
        add_step(&listing, job, i);
    if (sections) {
        add_section(&listing, &result->unlisted->settings, "output");
        add_section(&listing, &result->unlisted->settings, "engine");
        free(result->unlisted);
        result->unlisted = NULL;
    }
    return listing.failed || (ini && ini->failed) ? ge_fail_memory(err) : 0;
}

int ge_resolve_settings(const struct ge_active_job *job, struct ge_result *result,
                        struct ge_text *ini, struct ge_error *err)
{
    free(result->unlisted);
    if (!(result->unlisted = resolve_sections(job)))
        return ge_fail_memory(err);
    return job->spec->array ? list(result, job, false, NULL, err)
                            : list(result, job, true, ini, err);
}

int ge_result_list_settings(struct ge_result *result, struct ge_error *err)
{
    return list(result, NULL, result->unlisted, NULL, err);
}
