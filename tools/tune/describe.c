/* What the page builds itself from: the scene, the job to start with, and the parameter tables. */
#include "job/describe.h"
#include "base/path.h"
#include "config/presets.h"
#include "io/meta.h"
#include "job/report.h"
#include "tools/tune/tuner.h"

void ge_tune_stages(const struct ge_request *request, struct ge_reply *reply)
{
    struct ge_tuner *tuner = request->context;
    struct ge_catalog_snapshot snapshot = ge_live_catalog_take(&tuner->catalog);
    const struct ge_catalog *catalog = &snapshot.version->catalog;
    json_t *stages = ge_describe_stages(catalog->stages);
    json_t *faults = ge_json_warnings(&catalog->left_out);
    if (snapshot.fault.status)
        faults = ge_json_append(faults, ge_json_text(snapshot.fault.text));
    ge_catalog_version_release(snapshot.version);
    ge_reply_json(reply, json_pack("{si so so}", "revision", snapshot.revision, "stages", stages,
                                   "faults", faults));
}

void ge_tune_poll(const struct ge_request *request, struct ge_reply *reply)
{
    struct ge_tuner *tuner = request->context;
    struct ge_catalog_snapshot snapshot = ge_live_catalog_take(&tuner->catalog);
    ge_catalog_version_release(snapshot.version);
    ge_reply_json(reply, json_pack("{si sf}", "revision", snapshot.revision, "progress",
                                   (double)tuner->viewer_lock.progress.done));
}

/* The keys of a section that the command line set, and that the page may change. A preset
 * arrives as its keys, so that the page can take any of them back. */
static json_t *given_json(const struct ge_config *config, const char *section,
                          const struct ge_param *params, const void *values)
{
    json_t *pairs = json_array();
    for (const struct ge_param *param = params; param && param->name; param++) {
        if (!ge_config_find(config, section, param->name) ||
            ge_key_is_fixed(section, param->name) || param->words == ge_preset_names)
            continue;
        struct ge_text value = {0};
        ge_param_format(param, values, &value);
        pairs = ge_json_append(pairs, json_pack("[so]", param->name, ge_json_take_text(&value)));
    }
    return json_pack("{ss so}", "name", section, "values", pairs);
}

static json_t *job_json(const struct ge_setup *given)
{
    const struct ge_recipe *recipe = &given->recipe;
    json_t *sections = json_array(), *steps = json_array();
    for (const struct ge_section *section = ge_sections; section->name; section++)
        if (section->trust == GE_TRUST_JOB)
            sections = ge_json_append(
                sections, given_json(given->config, section->name, section->params,
                                     (const char *)&recipe->settings + section->offset));
    for (const struct ge_recipe_step *step = recipe->step; step < recipe->step + recipe->count;
         step++)
        steps = ge_json_append(
            steps, given_json(given->config, step->name, step->stage->params, step->params));
    return json_pack("{so so}", "sections", sections, "steps", steps);
}

/* Whether the preset would choose among bands that the tuner has opened as they come. */
static bool picks_bands(const struct ge_tuner *tuner, const struct ge_config *preset)
{
    const struct ge_scene *scene = ge_source_scene(tuner->source);
    bool as_picked =
        scene->bands == 1 || (scene->bands == 3 && scene->rgb[0] == 0 && scene->rgb[1] == 1);
    return !as_picked && ge_config_find(preset, "input", "bands") &&
           !ge_config_find(tuner->given.config, "input", "bands");
}

static json_t *preset_json(const struct ge_tuner *tuner, const char *name)
{
    struct ge_options options = {.count = 1,
                                 .override = &(struct ge_override){"", "job.preset", name}};
    struct ge_setup setup;
    struct ge_error err;
    const char *summary;
    int length = ge_preset_summary(name, &summary);
    json_t *preset = NULL;
    if (ge_setup_load(&setup, &options, GE_SETUP_NO_KERNELS, &err) == 0)
        preset = json_pack("{ss ss# so sb}", "name", name, "summary", summary, length, "job",
                           job_json(&setup), "picksBands", picks_bands(tuner, setup.config));
    ge_setup_close(&setup);
    return preset;
}

static json_t *presets_json(const struct ge_tuner *tuner)
{
    json_t *presets = json_array();
    for (const char *const *name = ge_preset_names + 1; *name; name++)
        presets = ge_json_append(presets, preset_json(tuner, *name));
    return presets;
}

/* The keys outside the stages that change what is seen. */
static json_t *settings_json(void)
{
    static const char *const keys[][2] = {
        {"input", "transform"}, {"input", "range"}, {"output", "type"}, {"output", "rescale"}};
    json_t *settings = json_array();
    for (int i = 0; i < GE_COUNT(keys); i++) {
        const struct ge_param *param =
            ge_param_find(ge_section_find(keys[i][0])->params, keys[i][1]);
        settings = ge_json_append(settings, json_pack("{ss so}", "section", keys[i][0], "param",
                                                      ge_describe_param(param)));
    }
    return settings;
}

static json_t *scene_json(const struct ge_scene *scene)
{
    json_t *names = json_array();
    for (int band = 0; band < scene->bands; band++) {
        const char *name = scene->meta->band[band].name;
        names = ge_json_append(names, ge_json_text(name ? name : ""));
    }
    const char *name = ge_base_name(scene->name);
    return json_pack("{so si si ss so s[iii]}", "name", ge_json_text(*name ? name : scene->name),
                     "width", scene->width, "height", scene->height, "type",
                     ge_type_name(scene->type), "bands", names, "rgb", scene->rgb[0], scene->rgb[1],
                     scene->rgb[2]);
}

void ge_tune_scene(const struct ge_request *request, struct ge_reply *reply)
{
    struct ge_tuner *tuner = request->context;
    struct ge_engine_info engine;
    ge_engine_info(tuner->engine, &engine);
    ge_reply_json(reply, json_pack("{so so so so so so so}", "presets", presets_json(tuner),
                                   "scene", scene_json(ge_source_scene(tuner->source)), "job",
                                   job_json(&tuner->given), "settings", settings_json(), "jobFile",
                                   ge_json_text(ge_base_name(tuner->job_file)), "devices",
                                   ge_report_devices(&engine), "warnings",
                                   ge_json_warnings(&tuner->source_warnings)));
}
