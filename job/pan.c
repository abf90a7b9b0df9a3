#include "job/pan.h"

#include "base/path.h"

static const struct ge_entry *from_preset(const struct ge_config *config, const char *section,
                                          const char *key)
{
    const struct ge_entry *entry = ge_config_find(config, section, key);
    return entry && entry->of_preset ? entry : NULL;
}

static int put_pansharpen_first(struct ge_config *config, const struct ge_entry *pipeline,
                                struct ge_recipe *recipe, struct ge_error *err)
{
    struct ge_settings kept = recipe->settings; /* callers amend what they have bound */
    if (ge_config_assign(config, "the delivery's pan", "job.pipeline",
                         GE_PATH("pansharpen, %s", pipeline->value), err) ||
        ge_recipe_bind_from(recipe->stages, config, recipe, err))
        return (int)err->status;
    kept.job.pipeline = recipe->settings.job.pipeline;
    kept.input.bands = recipe->settings.input.bands;
    recipe->settings = kept;
    return 0;
}

int ge_open_with_pan(struct ge_source **source, struct ge_scene_path where, unsigned flags,
                     struct ge_config *config, struct ge_recipe *recipe,
                     struct ge_warnings *warnings, struct ge_error *err)
{
    const struct ge_input_settings *input = &recipe->settings.input;
    const struct ge_entry *pipeline = from_preset(config, "job", "pipeline");
    int earlier = warnings->count;
    int status = ge_source_open_at(source, where, input, flags, warnings, err);
    if (status || !ge_source_leaves_out_pan(*source) || !pipeline ||
        !from_preset(config, "input", "bands"))
        return status;
    ge_source_close(*source);
    *source = NULL;
    warnings->count = earlier;
    status = put_pansharpen_first(config, pipeline, recipe, err);
    return status ? status : ge_source_open_at(source, where, input, flags, warnings, err);
}
