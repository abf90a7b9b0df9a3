/* gpuenh run: one scene, without the daemon. */
#include "base/log.h"
#include "job/job.h"
#include "tools/command.h"
#include "tools/terminal.h"

static int run_task(struct ge_job *task, struct ge_progress *progress, struct ge_error *err)
{
    const struct ge_engine_settings *settings = &task->recipe.settings.engine;
    struct ge_engine *engine;
    int status = ge_engine_open(&engine, settings, err);
    if (status)
        return status;
    if (settings->devices.mode == GE_DEVICES_AUTO) {
        struct ge_engine_info info;
        ge_engine_info(engine, &info);
        ge_log(GE_LOG_NOTICE, "%s", info.choice);
    }
    const struct ge_scene *scene = ge_source_scene(task->source);
    struct ge_bar bar;
    ge_bar_start(&bar, progress, (double)scene->width * scene->height);
    status = ge_job_run(task, engine, progress, err);
    ge_bar_stop(&bar, !status);
    ge_engine_close(engine);
    return status;
}

static int run(const struct ge_invocation *call, struct ge_error *err)
{
    struct ge_config *config;
    struct ge_catalog catalog;
    int status = ge_job_config(&call->options, &config, &catalog, err);
    struct ge_progress *progress = ge_catch_interrupts();
    struct ge_job task = {
        .in = call->options.operand[0],
        .out = call->options.operand[1],
        .config = config,
        .catalog = &catalog,
        .force = ge_flag_given(call, "force"),
    };
    if (!status)
        status = ge_job_open(&task, err);
    if (!status)
        status = run_task(&task, progress, err);
    if (!status) {
        ge_result_log_measured(&task.result, task.in);
        ge_print_warnings(&task.warnings);
    }
    ge_job_close(&task);
    ge_catalog_close(&catalog);
    ge_config_free(config);
    ge_exit_if_interrupted();
    return status;
}

static const struct ge_flag flags[] = {
    {"force", 'f', NULL, "replace OUT if it exists"},
    {0},
};

const struct ge_command ge_command_run = {
    .name = "run",
    .operands = "IN OUT",
    .least = 2,
    .most = 2,
    .summary = "enhance one scene",
    .details = "IN is a scene, or the folder that holds input.files. OUT appears whole or not at\n"
               "all: a Cloud Optimized GeoTIFF, or a PNG if it ends in .png.\n\n"
               "Examples:\n"
               "  gpuenh run scene.tif out.tif -s wallis.window=127\n"
               "  gpuenh run scene.tif out.tif -p nlm,retinex,highboost,wallis -d 0,1\n"
               "  gpuenh run scene.tif out.tif -c job.ini -s output.quicklook=yes\n"
               "  gpuenh run landsat/ rgb.tif -s 'input.files=*_B4.TIF,*_B3.TIF,*_B2.TIF'\n",
    .options = GE_OPTIONS_JOB,
    .flags = flags,
    .run = run,
};
