/* gpuenh tune: a local page for choosing a job's settings by eye. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/log.h"
#include "base/system.h"
#include "job/pan.h"
#include "tools/terminal.h"
#include "tools/tune/tuner.h"

/* A file that is not there yet is only saved to. A pipe or a device is only read. */
static int load_settings(struct ge_tuner *tuner, struct ge_options options, struct ge_error *err)
{
    struct stat info;
    if (options.file && lstat(options.file, &info) != 0 && errno == ENOENT) {
        ge_log(GE_LOG_NOTICE, "%s does not exist yet; Save will make it", options.file);
        snprintf(tuner->job_file, sizeof tuner->job_file, "%s", options.file);
        options.file = NULL;
    } else if (options.file && (stat(options.file, &info) != 0 || !S_ISREG(info.st_mode) ||
                                !realpath(options.file, tuner->job_file))) {
        tuner->job_file[0] = '\0';
    }
    return ge_setup_load(&tuner->given, &options, 0, err);
}

static int open_tuner(struct ge_tuner *tuner, const struct ge_options *options,
                      struct ge_error *err)
{
    const struct ge_settings *settings = &tuner->given.recipe.settings;
    int status = load_settings(tuner, *options, err);
    if (status)
        return status;
    tuner->catalog.setup = &tuner->given;
    const char *scratch = settings->engine.scratch_dir;
    struct ge_scene_path where = {options->operand[0], .scratch_dir = scratch};
    if (ge_live_catalog_open(&tuner->catalog, err) ||
        ge_open_with_pan(&tuner->source, where, 0, tuner->given.config, &tuner->given.recipe,
                         &tuner->source_warnings, err) ||
        ge_engine_open(&tuner->engine, &settings->engine, err))
        return (int)err->status;
    return ge_viewer_open(&tuner->viewer, tuner->engine, tuner->source,
                          *scratch ? scratch : ge_scratch_folder(), &tuner->warnings, err);
}

static void close_tuner(struct ge_tuner *tuner)
{
    ge_viewer_close(tuner->viewer);
    ge_engine_close(tuner->engine);
    ge_source_close(tuner->source);
    ge_live_catalog_close(&tuner->catalog);
    ge_setup_close(&tuner->given);
    free(tuner->saved.data);
}

static int serve(struct ge_tuner *tuner, const char *listen, struct ge_error *err)
{
    const struct ge_progress *interrupt = ge_catch_interrupts();
    struct ge_server *server;
    int status = ge_tune_serve(&server, tuner, listen, err);
    if (status)
        return status;
    struct ge_engine_info engine;
    ge_engine_info(tuner->engine, &engine);
    ge_log(GE_LOG_NOTICE, "%s", engine.choice);
    if (!ge_server_is_local(server))
        ge_log(GE_LOG_WARNING, "the scene and the token will cross the network unencrypted; an "
                               "SSH tunnel to 127.0.0.1 is safer");
    ge_log(GE_LOG_NOTICE, "open this address in a browser; Ctrl-C stops");
    puts(ge_server_url(server));
    fflush(stdout);
    while (!interrupt->cancel)
        ge_sleep(0.1);
    ge_viewer_lock_close(&tuner->viewer_lock);
    ge_server_close(server);
    return 0;
}

static int tune(const struct ge_invocation *call, struct ge_error *err)
{
    const char *listen = ge_flag_given(call, "listen");
    struct ge_tuner tuner = {
        .catalog.lock = PTHREAD_MUTEX_INITIALIZER,
        .viewer_lock = {.mutex = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER},
        .saving = PTHREAD_MUTEX_INITIALIZER,
    };
    int status = open_tuner(&tuner, &call->options, err);
    if (!status)
        status = serve(&tuner, listen ? listen : "127.0.0.1:0", err);
    close_tuner(&tuner);
    return status;
}

static const struct ge_flag flags[] = {
    {"config", 'c', "FILE", "start from this job file, and save to it"},
    {"listen", 0, "ADDRESS:PORT", "where to serve; by default a free port of 127.0.0.1"},
    {0},
};

const struct ge_command ge_command_tune = {
    .name = "tune",
    .operands = "IN",
    .least = 1,
    .most = 1,
    .summary = "choose settings by eye, in a local web page",
    .details = "Prints the address of a page that previews IN through the real engine, and saves\n"
               "a job file that gives the same result. Kernels are read again when they change.\n"
               "From another machine, forward the port: ssh -L 8471:127.0.0.1:8471 HOST\n\n"
               "Examples:\n"
               "  gpuenh tune scene.tif -c job.ini\n"
               "  gpuenh tune scene.tif -p nlm,mine --kernel mine.kernel --listen 127.0.0.1:8471\n",
    .options = GE_OPTIONS_JOB & ~GE_OPTION_CONFIG,
    .flags = flags,
    .run = tune,
};
