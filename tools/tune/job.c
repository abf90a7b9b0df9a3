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

int ge_trial_open(struct ge_trial *trial, const struct ge_request *request, struct ge_error *err)
{
    struct ge_tuner *tuner = request->context;
    *trial = (struct ge_trial){.edition = ge_shelf_take(&tuner->shelf).edition,
                               .config = ge_config_new(NULL)};
    if (!trial->config)
        return ge_fail_memory(err);
    if (ge_config_parse(trial->config, request->body, request->size, "page", GE_TRUST_JOB, err) ||
        refuse_fixed_keys(trial->config, err) ||
        ge_recipe_bind_from(trial->edition->catalog.stages, trial->config, &trial->recipe, err))
        return (int)err->status;
    struct ge_input_settings *input = &trial->recipe.settings.input, asked = *input;
    *input = tuner->given.recipe.settings.input;
    input->transform = asked.transform;
    input->range = asked.range;
    return 0;
}

void ge_trial_close(struct ge_trial *trial)
{
    ge_config_free(trial->config);
    ge_edition_release(trial->edition);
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
static void add_section(const struct ge_tuner *tuner, const struct ge_trial *trial,
                        const struct ge_section *section, struct ge_text *out)
{
    int keys = 0;
    for (const struct ge_param *param = section->params; param->name; param++) {
        bool fixed = ge_key_is_fixed(section->name, param->name);
        if (!ge_config_find(fixed ? tuner->given.config : trial->config, section->name,
                            param->name))
            continue;
        if (keys++ == 0)
            ge_text_printf(out, "\n[%s]\n", section->name);
        add_key(param, (const char *)&trial->recipe.settings + section->offset, out);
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

void ge_trial_format(const struct ge_tuner *tuner, const struct ge_trial *trial,
                     struct ge_text *out)
{
    char name[PATH_MAX];
    ge_printable(name, sizeof name, ge_source_scene(tuner->source)->name);
    ge_text_printf(out, "; Made with gpuenh tune, on %s\n", name);
    for (const struct ge_section *section = ge_sections; section->name; section++)
        if (section->trust == GE_TRUST_JOB)
            add_section(tuner, trial, section, out);
    for (int i = 0; i < trial->recipe.count; i++)
        add_step(&trial->recipe.step[i], out);
}
