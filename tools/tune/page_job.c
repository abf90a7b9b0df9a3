/* From the page's text to a recipe, and from that to a job file. */
#include <string.h>

#include "kernels/user/header.h"
#include "tools/tune/tuner.h"

bool ge_key_is_fixed(const char *section, const char *key)
{
    return strcmp(section, "input") == 0 && strcmp(key, "transform") != 0 &&
           strcmp(key, "range") != 0;
}

static int refuse_fixed_keys(const struct ge_config *config, struct ge_error *err)
{
    int count;
    const struct ge_entry *entries = ge_config_entries(config, &count);
    for (const struct ge_entry *entry = entries; entry < entries + count; entry++)
        if (entry->key && ge_key_is_fixed(entry->section, entry->key))
            return ge_fail(err, GE_ERR_SETTING,
                           "the page cannot set input.%.60s; start gpuenh tune with it",
                           entry->key);
    return 0;
}

int ge_page_job_open(struct ge_page_job *job, const struct ge_request *request,
                     struct ge_error *err)
{
    struct ge_tuner *tuner = request->context;
    *job = (struct ge_page_job){.version = ge_live_catalog_take(&tuner->catalog).version,
                                .config = ge_config_new(NULL)};
    if (!job->config)
        return ge_fail_memory(err);
    if (ge_config_parse(job->config, request->body, request->size, "page", GE_TRUST_JOB, err) ||
        refuse_fixed_keys(job->config, err) ||
        ge_recipe_bind_from(job->version->catalog.stages, job->config, &job->recipe, err))
        return (int)err->status;
    struct ge_input_settings *input = &job->recipe.settings.input, asked = *input;
    *input = tuner->given.recipe.settings.input;
    input->transform = asked.transform;
    input->range = asked.range;
    return 0;
}

void ge_page_job_close(struct ge_page_job *job)
{
    ge_config_free(job->config);
    ge_catalog_version_release(job->version);
}

void ge_reply_error(struct ge_reply *reply, const struct ge_error *err)
{
    int code = err->status == GE_ERR_CANCELLED ? 409
               : err->status == GE_ERR_USAGE   ? 400
               : err->status == GE_ERR_SETTING ? 422
                                               : 500;
    ge_reply_line(reply, code, err->text);
}

static void add_key(const struct ge_param *param, const void *values, struct ge_text *out)
{
    ge_text_printf(out, "%s = ", param->name);
    ge_param_format(param, values, out);
    ge_text_printf(out, "\n");
}

/* Keys that nobody set are left to the defaults of whoever runs the job. */
static void add_section(const struct ge_tuner *tuner, const struct ge_page_job *job,
                        const struct ge_section *section, struct ge_text *out)
{
    int keys = 0;
    for (const struct ge_param *param = section->params; param->name; param++) {
        bool fixed = ge_key_is_fixed(section->name, param->name);
        if (!ge_config_find(fixed ? tuner->given.config : job->config, section->name, param->name))
            continue;
        if (keys++ == 0)
            ge_text_printf(out, "\n[%s]\n", section->name);
        add_key(param, (const char *)&job->recipe.settings + section->offset, out);
    }
}

static void add_step(const struct ge_recipe_step *step, struct ge_text *out)
{
    ge_text_printf(out, "\n[%s]\n", step->name);
    if (!ge_stage_find(step->stage->name)) {
        char path[PATH_MAX];
        ge_printable(path, sizeof path, ((const struct ge_user_kernel *)step->stage)->path);
        ge_text_printf(out, "; needs %s, by --kernel or in engine.kernel_dir\n", path);
    }
    for (const struct ge_param *param = step->stage->params; param && param->name; param++)
        add_key(param, step->params, out);
}

void ge_page_job_format(const struct ge_tuner *tuner, const struct ge_page_job *job,
                        struct ge_text *out)
{
    char name[PATH_MAX];
    ge_printable(name, sizeof name, ge_source_scene(tuner->source)->name);
    ge_text_printf(out, "; Made with gpuenh tune, on %s\n", name);
    for (const struct ge_section *section = ge_sections; section->name; section++)
        if (section->trust == GE_TRUST_JOB)
            add_section(tuner, job, section, out);
    for (int i = 0; i < job->recipe.count; i++)
        add_step(&job->recipe.step[i], out);
}
