#include "kernels/recipe.h"

#include <stdio.h>
#include <string.h>

#include "config/hint.h"

/* "wallis:fine" without its label. */
struct stem {
    char text[64];
};

static struct stem stem_of(const char *name)
{
    struct stem stem;
    snprintf(stem.text, sizeof stem.text, "%.*s", (int)strcspn(name, ":"), name);
    return stem;
}

static const struct ge_stage *stage_of(const struct ge_recipe *recipe, const char *name)
{
    return ge_stage_among(recipe->stages, stem_of(name).text);
}

static void offer_stages(const struct ge_recipe *recipe, struct ge_hint *hint)
{
    for (const struct ge_stage *const *stage = recipe->stages; *stage; stage++)
        ge_hint_offer(hint, (*stage)->name);
}

static int check_section_name(const struct ge_recipe *recipe, const struct ge_entry *entry,
                              struct ge_error *err)
{
    if (ge_section_find(entry->section) || stage_of(recipe, entry->section))
        return 0;
    struct stem stem = stem_of(entry->section);
    struct ge_hint hint = {.typed = stem.text};
    for (const struct ge_section *section = ge_sections; section->name; section++)
        ge_hint_offer(&hint, section->name);
    offer_stages(recipe, &hint);
    ge_error_set(err, GE_ERR_SETTING, "there is no section [%.60s]; %s", entry->section,
                 ge_hint_text(&hint));
    return ge_entry_blame(entry, err);
}

static int refuse_stage(const struct ge_recipe *recipe, const struct ge_entry *entry,
                        const char *name, struct ge_error *err)
{
    struct stem stem = stem_of(name);
    struct ge_hint hint = {.typed = stem.text};
    offer_stages(recipe, &hint);
    ge_error_set(err, GE_ERR_SETTING, "job.pipeline: there is no stage '%s'; %s", stem.text,
                 ge_hint_text(&hint));
    return ge_entry_blame(entry, err);
}

/* Any layer's pipeline, in force or not, may name only stages that exist. */
static int check_stage_names(struct ge_config *config, const struct ge_recipe *recipe,
                             const struct ge_entry *entry, struct ge_error *err)
{
    if (!entry->key || strcmp(entry->section, "job") != 0 || strcmp(entry->key, "pipeline") != 0)
        return 0;
    struct ge_job_settings job;
    int status = ge_config_bind_entry(config, entry, ge_section_find("job")->params, &job, err);
    for (int i = 0; !status && i < job.pipeline.count; i++)
        if (!stage_of(recipe, job.pipeline.at[i]))
            status = refuse_stage(recipe, entry, job.pipeline.at[i], err);
    return status;
}

/* With `whole`, also checks the rules between parameters. */
static int bind_step(struct ge_config *config, const struct ge_recipe *recipe, const char *name,
                     bool whole, struct ge_recipe_step *step, struct ge_error *err)
{
    const struct ge_stage *stage = stage_of(recipe, name);
    if (!stage)
        return refuse_stage(recipe, NULL, name, err);
    void *params = ge_config_alloc(config, stage->params_size);
    if (!params)
        return ge_fail_memory(err);
    *step = (struct ge_recipe_step){stage, name, params};
    int status = ge_config_bind(config, name, stage->params, params, err);
    const char *key = NULL;
    if (status || !whole || !stage->check || !stage->check(params, &key, err))
        return status;
    /* If the key at fault is at its default, another one made it wrong. */
    const struct ge_entry *entry = ge_config_find(config, name, key);
    return ge_entry_blame(entry ? entry : ge_config_find(config, name, NULL), err);
}

static int first_entry_of(const struct ge_config *config, const char *section)
{
    int count;
    const struct ge_entry *entries = ge_config_entries(config, &count);
    for (int i = 0; i < count; i++)
        if (strcmp(entries[i].section, section) == 0)
            return i;
    return -1;
}

static bool is_labelled_use(const char *name, const char *stem)
{
    return strncmp(name, stem, strlen(stem)) == 0 && name[strlen(stem)] == ':';
}

/* An unused [wallis:fien] beside a wallis:fine that has no section is a slip, not a preset. */
static int check_label(const struct ge_config *config, const struct ge_recipe *recipe,
                       const struct ge_entry *entry, struct ge_error *err)
{
    struct stem stem = stem_of(entry->section);
    if (!is_labelled_use(entry->section, stem.text))
        return 0;
    struct ge_hint hint = {.typed = strchr(entry->section, ':') + 1};
    for (int i = 0; i < recipe->count; i++) {
        const char *name = recipe->step[i].name;
        if (is_labelled_use(name, stem.text) && first_entry_of(config, name) < 0)
            ge_hint_offer(&hint, strchr(name, ':') + 1);
    }
    if (!hint.nearest)
        return 0;
    ge_error_set(err, GE_ERR_SETTING, "the pipeline has no %s; did you mean [%s:%s]?",
                 entry->section, stem.text, hint.nearest);
    return ge_entry_blame(entry, err);
}

/* Checks a stage's section that the pipeline does not name. */
static int check_unused(struct ge_config *config, const struct ge_recipe *recipe,
                        const struct ge_entry *entry, struct ge_error *err)
{
    bool whole = true; /* what labelled uses share need not make sense alone */
    for (int i = 0; i < recipe->count; i++) {
        if (strcmp(recipe->step[i].name, entry->section) == 0)
            return 0;
        whole &= !is_labelled_use(recipe->step[i].name, entry->section);
    }
    int count;
    const struct ge_entry *entries = ge_config_entries(config, &count);
    for (int i = 0; i < count; i++)
        whole &= !is_labelled_use(entries[i].section, entry->section);
    struct ge_recipe_step step;
    int status = check_label(config, recipe, entry, err);
    return status ? status : bind_step(config, recipe, entry->section, whole, &step, err);
}

int ge_recipe_bind_from(const struct ge_stage *const *stages, struct ge_config *config,
                        struct ge_recipe *recipe, struct ge_error *err)
{
    *recipe = (struct ge_recipe){.stages = stages};
    int count, status = 0;
    const struct ge_entry *entries = ge_config_entries(config, &count);
    for (int i = 0; i < count && !status; i++)
        status = check_section_name(recipe, &entries[i], err);
    for (int i = 0; i < count && !status; i++)
        status = check_stage_names(config, recipe, &entries[i], err);
    if (!status)
        status = ge_settings_bind(config, &recipe->settings, err);

    const struct ge_names *pipeline = &recipe->settings.job.pipeline;
    for (int i = 0; i < pipeline->count && !status; i++)
        status =
            bind_step(config, recipe, pipeline->at[i], true, &recipe->step[recipe->count++], err);
    for (int i = 0; i < recipe->count && !status; i++)
        recipe->settings.input.bands.with_last |= recipe->step[i].stage->needs_last_band;
    for (int i = 0; i < count && !status; i++)
        if (!ge_section_find(entries[i].section) && first_entry_of(config, entries[i].section) == i)
            status = check_unused(config, recipe, &entries[i], err);
    return status;
}

bool ge_recipe_is_built_in(const struct ge_recipe *recipe)
{
    for (int i = 0; i < recipe->count; i++)
        if (ge_stage_among(ge_stages, recipe->step[i].stage->name) != recipe->step[i].stage)
            return false;
    return true;
}
