/* gpuenh run: one scene, without the daemon. */
#include <string.h>

#include "base/log.h"
#include "job/destination.h"
#include "tools/command.h"
#include "tools/terminal.h"

static int enhance_on_new_engine(struct ge_job *job, struct ge_error *err)
{
    struct ge_engine *engine;
    int status = ge_engine_open_for(&engine, &job->recipe, job->source, err);
    if (status)
        return status;
    if (job->recipe.settings.engine.devices.mode == GE_DEVICES_AUTO) {
        struct ge_engine_info info;
        ge_engine_info(engine, &info);
        ge_log(GE_LOG_NOTICE, "%s", info.choice);
    }
    const struct ge_scene *scene = ge_source_scene(job->source);
    struct ge_bar bar;
    ge_bar_start(&bar, job->progress, (double)scene->width * scene->height);
    status = ge_destination_run(job->products.context, engine, err);
    ge_bar_stop(&bar, !status);
    ge_engine_close(engine);
    return status;
}

static int run(const struct ge_invocation *call, struct ge_error *err)
{
    const char *in = call->options.operand[0], *out = call->options.operand[1];
    bool force = ge_flag_given(call, "force");
    struct ge_setup setup;
    int status =
        ge_setup_load(&setup, &call->options, GE_SETUP_RESULT_ONLY | GE_SETUP_NO_PIPELINE, err);
    struct ge_job job = {
        .setup = &setup, .id = ge_base_name(out), .scene = in, .progress = ge_catch_interrupts()};
    struct ge_destination destination = {.path = out,
                                         .report = ge_flag_given(call, "report"),
                                         .replace_result = force,
                                         .replace_others = force};
    destination.prints_report = destination.report && strcmp(destination.report, "-") == 0;
    if (!status)
        status = ge_destination_open(&destination, &job, 0, err);
    if (!status)
        status = enhance_on_new_engine(&job, err);
    if (!status) {
        ge_job_log_measured(&job);
        ge_print_warnings(&job.warnings);
    }
    ge_destination_close(&destination);
    ge_job_close(&job);
    ge_setup_close(&setup);
    ge_exit_if_interrupted();
    return status;
}

static const struct ge_flag flags[] = {
    {"force", 'f', NULL, "replace OUT if it exists"},
    {"report", 0, "FILE", "write the daemon's JSON report; - prints it"},
    {0},
};

const struct ge_command ge_command_run = {
    .name = "run",
    .operands = "IN OUT",
    .least = 2,
    .most = 2,
    .summary = "enhance one scene",
    .details = "IN is a scene, or the folder or archive with input.files. OUT appears whole or\n"
               "not at all: a Cloud Optimized GeoTIFF, or a PNG if it ends in .png.\n"
               "IN may be a URL such as https:// or s3://, and OUT one of object storage.\n\n"
               "Examples:\n"
               "  gpuenh run scene.tif out.tif -s wallis.window=127\n"
               "  gpuenh run scene.tif out.tif -p nlm,retinex,highboost,wallis -d 0,1\n"
               "  gpuenh run scene.tif out.tif -c job.ini -s output.quicklook=yes\n"
               "  gpuenh run landsat/ rgb.tif -s 'input.files=*_B4.TIF,*_B3.TIF,*_B2.TIF'\n",
    .options = GE_OPTIONS_JOB,
    .flags = flags,
    .run = run,
};
