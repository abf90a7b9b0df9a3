/* gpuenh check: what a job file means, printed as a job file. */
#include <stdlib.h>
#include <string.h>

#include "job/pan.h"
#include "scheduler/engine.h"
#include "tools/command.h"

enum { COMMENT_COLUMN = 36 };

static void add_comment(struct ge_text *out, const char *text)
{
    char safe[1024];
    ge_printable(safe, sizeof safe, text);
    ge_text_printf(out, "; %s", safe);
}

static void add_section(const struct ge_config *config, const char *name,
                        const struct ge_param *params, const void *values, struct ge_text *out)
{
    const struct ge_section *fixed = ge_section_find(name);
    ge_text_printf(out, "\n[%s]\n%s", name,
                   fixed && fixed->trust != GE_TRUST_JOB
                       ? "; a file in the spool may not have this section\n"
                       : "");
    for (const struct ge_param *param = params; param && param->name; param++) {
        size_t start = out->length;
        ge_text_printf(out, "%s = ", param->name);
        ge_param_format(param, values, out);
        const struct ge_entry *entry = ge_config_find(config, name, param->name);
        int gap = GE_MAX(1, COMMENT_COLUMN - (int)(out->length - start));
        if (entry) {
            ge_text_printf(out, "%*s", gap, "");
            add_comment(out, entry->origin);
            if (entry->line)
                ge_text_printf(out, ":%d", entry->line);
        } else if (strcmp(name, "output") == 0 && strcmp(param->name, "quicklook") == 0) {
            ge_text_printf(out, "%*s; in the spool; no for gpuenh run", gap, "");
        }
        ge_text_printf(out, "\n");
    }
}

static void add_settings(const struct ge_config *config, const struct ge_recipe *recipe,
                         struct ge_text *out)
{
    ge_text_printf(out, "; Settings in force. Those with no origin beside them are defaults.\n");
    /* The daemon's sections are left out unless set, so that the text also serves in the spool. */
    for (const struct ge_section *section = ge_sections; section->name; section++)
        if (section->trust == GE_TRUST_JOB || ge_config_find(config, section->name, NULL))
            add_section(config, section->name, section->params,
                        (const char *)&recipe->settings + section->offset, out);
    for (const struct ge_recipe_step *step = recipe->step; step < recipe->step + recipe->count;
         step++)
        add_section(config, step->name, step->stage->params, step->params, out);
}

static int explain(const struct ge_recipe *recipe, struct ge_source *source, struct ge_text *out,
                   struct ge_error *err)
{
    const struct ge_scene *scene = ge_source_scene(source);
    struct ge_engine *engine;
    int status = ge_engine_open_for(&engine, recipe, source, err);
    if (status)
        return status;
    struct ge_engine_info info;
    ge_engine_info(engine, &info);
    struct ge_text plan = {0};
    ge_text_printf(&plan, "%s: %d x %d px, %d band%s of %s\n%s\n", scene->name, scene->width,
                   scene->height, scene->bands, scene->bands == 1 ? "" : "s",
                   ge_type_name(scene->type), info.choice);
    status = ge_engine_explain(engine, recipe, source, &plan, err);
    ge_engine_close(engine);
    out->failed |= plan.failed;
    for (char *rest = plan.data; rest && *rest;) {
        add_comment(out, strsep(&rest, "\n"));
        ge_text_printf(out, "\n");
    }
    free(plan.data);
    return status;
}

/* The scene is opened first, since it may add to the pipeline. */
static int add_job(struct ge_setup *setup, const char *path, struct ge_text *out,
                   struct ge_error *err)
{
    struct ge_warnings warnings = {0};
    struct ge_source *source;
    struct ge_scene_path where = {path, .scratch_dir = setup->recipe.settings.engine.scratch_dir};
    int status = ge_open_with_pan(&source, where, 0, setup->config, &setup->recipe, &warnings, err);
    add_settings(setup->config, &setup->recipe, out);
    if (status)
        return status;
    ge_text_printf(out, "\n");
    status = explain(&setup->recipe, source, out, err);
    ge_source_close(source);
    if (!status)
        ge_print_warnings(&warnings);
    return status;
}

static int check(const struct ge_invocation *call, struct ge_error *err)
{
    struct ge_options options = call->options;
    options.file = options.operand[0];
    struct ge_setup setup;
    struct ge_text text = {0};
    int status = ge_setup_load(&setup, &options, 0, err);
    if (!status && options.operands > 1)
        status = add_job(&setup, options.operand[1], &text, err);
    else if (!status)
        add_settings(setup.config, &setup.recipe, &text);
    ge_setup_close(&setup);
    return ge_print(&text, status, err);
}

const struct ge_command ge_command_check = {
    .name = "check",
    .operands = "JOB.ini [IN]",
    .least = 1,
    .most = 2,
    .summary = "validate settings, and show what a job would do",
    .details = "Prints each setting in force and where it came from. With a scene, also prints\n"
               "the passes, tiles and memory that the job would take. Writes no file.\n\n"
               "Examples:\n"
               "  gpuenh check job.ini scene.tif -s engine.memory=2G\n"
               "  gpuenh check /etc/gpuenhd/gpuenhd.ini\n",
    .options = GE_OPTIONS_JOB & ~GE_OPTION_CONFIG,
    .run = check,
};
