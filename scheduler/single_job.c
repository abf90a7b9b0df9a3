/* An engine for a program that runs one job, to which starting a GPU is part of that job's time. */
#include <stdio.h>

#include "base/thread.h"
#include "scheduler/devices.h"
#include "scheduler/run/active_job.h"

struct read_ahead {
    const struct ge_source *source;
    atomic_bool stop;
};

static void *read_ahead(void *argument)
{
    struct read_ahead *ahead = argument;
    ge_source_read_ahead(ahead->source, &ahead->stop);
    return NULL;
}

static int open_while_reading(struct ge_engine **engine, const struct ge_engine_settings *settings,
                              const struct ge_source *source, struct ge_error *err)
{
    struct read_ahead ahead = {.source = source};
    pthread_t thread;
    if (ge_thread_start(&thread, "read-ahead", read_ahead, &ahead, err))
        return (int)err->status;
    int status = ge_engine_open(engine, settings, err);
    ahead.stop = true;
    pthread_join(thread, NULL);
    return status;
}

int ge_engine_open_for(struct ge_engine **engine, const struct ge_recipe *recipe,
                       const struct ge_source *source, struct ge_error *err)
{
    struct ge_engine_settings settings = recipe->settings.engine;
    bool may_start_gpu = ge_backend_cuda() || settings.devices.mode == GE_DEVICES_OPENCL ||
                         (settings.devices.mode == GE_DEVICES_AUTO && ge_auto_tries_opencl());
    if (!may_start_gpu || settings.devices.mode == GE_DEVICES_CPU)
        return ge_engine_open(engine, &settings, err);
    if (settings.devices.mode != GE_DEVICES_AUTO || !ge_cpu_is_faster(recipe, source))
        return open_while_reading(engine, &settings, source, err);
    settings.devices.mode = GE_DEVICES_CPU;
    if (ge_engine_open(engine, &settings, err))
        return (int)err->status;
    struct ge_engine_info *info = &(*engine)->info;
    snprintf(info->choice, sizeof info->choice,
             "using the %s on %d thread%s, as starting a GPU would not pay for this job",
             (*engine)->cpu.name, info->threads, info->threads == 1 ? "" : "s");
    return 0;
}
