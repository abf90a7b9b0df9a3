/* Chooses the devices that engine.devices asks for, and says why. */
#include "scheduler/devices.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/opencl/choice.h"
#include "kernels/user/user.h"
#include "scheduler/run/active_job.h"

struct choosing {
    struct ge_engine *engine;
    const struct ge_backend *gpus;
    const char *const *left_out;
    struct ge_text notes; /* on the GPUs that were not taken */
    struct ge_error not_ready;
};

static int open_gpu(const struct choosing *choosing, struct ge_device *gpu, int ordinal,
                    struct ge_error *err)
{
    int status = choosing->gpus->describe(gpu, ordinal, err);
    if (status)
        return status;
    for (const char *const *uuid = choosing->left_out; uuid && *uuid; uuid++)
        if (strcasecmp(*uuid, gpu->uuid) == 0)
            return ge_fail(err, GE_ERR_DEVICE, "%s is left out as faulty", gpu->uuid);
    const struct ge_backend *gpus = choosing->gpus;
    bool failed = gpus->open(gpu, ordinal, err) || (gpus->prepare && gpus->prepare(gpu, NULL, err));
    return failed ? ge_error_prefix(err, gpu->uuid) : 0;
}

static void add_worker(struct choosing *choosing, int ordinal, struct ge_error *err)
{
    struct ge_engine *engine = choosing->engine;
    int gpu = 0;
    while (gpu < engine->gpu_count && engine->gpu[gpu].ordinal != ordinal)
        gpu++;
    if (gpu == engine->gpu_count) {
        if (open_gpu(choosing, &engine->gpu[gpu], ordinal, err)) {
            ge_text_printf(&choosing->notes, "; not %s%d: %s", ge_device_prefix(choosing->gpus),
                           ordinal, err->text);
            if (err->status == GE_ERR_RESTART)
                choosing->not_ready = *err;
            return;
        }
        engine->gpu_count++;
    }
    engine->worker_gpu[engine->info.workers] = gpu;
    engine->info.worker[engine->info.workers++].device = engine->gpu[gpu];
}

/* Whether to try an OpenCL device that was not named. They are in order of preference. */
static bool is_candidate(const struct choosing *choosing, int ordinal, bool automatic)
{
    const struct ge_engine *engine = choosing->engine;
    if (automatic && ge_cl_is_barred(ordinal, choosing->left_out && *choosing->left_out))
        return false;
    if (engine->gpu_count)
        return ge_cl_are_alike(engine->gpu[0].ordinal, ordinal);
    return ge_cl_is_gpu(ordinal) || (!automatic && !ge_cl_is_gpu(0));
}

/* Goes on without the GPUs that do not work, as long as one does. */
static int add_gpus(struct choosing *choosing, const struct ge_device_list *wanted,
                    struct ge_error *err)
{
    if (!choosing->gpus)
        return ge_fail(err, GE_ERR_DEVICE, "this program was built without CUDA");
    int count = choosing->gpus->count(err);
    if (count <= 0)
        return err->status == GE_ERR_RESTART ? GE_ERR_RESTART : GE_ERR_DEVICE;
    bool opencl = choosing->gpus->kind == GE_OPENCL;
    bool listed = wanted->mode == GE_DEVICES_LIST || (opencl && wanted->list.count);
    if (opencl)
        ge_error_set(err, GE_ERR_DEVICE, "OpenCL offers no GPU that may be used");
    for (int i = 0; i < (listed ? wanted->list.count : GE_MIN(count, GE_MAX_WORKERS)); i++) {
        int ordinal = listed ? wanted->list.at[i] : i;
        if (ordinal >= count)
            return ge_fail(err, GE_ERR_DEVICE, "there is no %s%d, only %d numbered from 0",
                           ge_device_prefix(choosing->gpus), ordinal, count);
        if (listed || !opencl || is_candidate(choosing, ordinal, wanted->mode == GE_DEVICES_AUTO))
            add_worker(choosing, ordinal, err);
    }
    choosing->engine->info.incomplete = choosing->notes.length > 0;
    if (choosing->engine->gpu_count)
        return 0;
    if (!choosing->not_ready.status)
        return GE_ERR_DEVICE;
    *err = choosing->not_ready;
    return GE_ERR_RESTART;
}

bool ge_auto_tries_opencl(void)
{
    bool runs_everything = ge_user_stage.ops[GE_OPENCL];
    for (const struct ge_stage *const *stage = ge_stages; *stage; stage++)
        runs_everything &= (*stage)->ops[GE_OPENCL] != NULL;
    return runs_everything && ge_cl_may_have_gpu();
}

/* `err` says why CUDA would not do. */
static int add_opencl_instead(struct choosing *choosing, const struct ge_device_list *wanted,
                              struct ge_error *err)
{
    struct ge_error own, cuda = *err;
    choosing->gpus = &ge_backend_opencl;
    if (add_gpus(choosing, wanted, &own))
        return ge_fail(err, GE_ERR_DEVICE, "%s; %s", cuda.text, own.text);
    ge_text_printf(&choosing->notes, "; not CUDA: %s", cuda.text);
    return 0;
}

static void describe_gpus(struct ge_engine *engine, struct ge_text *choice)
{
    const char *prefix = ge_device_prefix(engine->gpu[0].backend);
    struct ge_engine_info *info = &engine->info;
    for (int i = 0; i < info->workers; i++) {
        size_t at = strlen(info->devices);
        snprintf(info->devices + at, sizeof info->devices - at, "%s%s%d", i ? "," : "",
                 engine->gpu[0].backend->kind == GE_OPENCL ? prefix : "",
                 info->worker[i].device.ordinal);
    }
    ge_text_printf(choice, "using");
    for (int i = 0; i < engine->gpu_count; i++)
        ge_text_printf(choice, "%s %s%d (%s, %s)", i ? "," : "", prefix, engine->gpu[i].ordinal,
                       engine->gpu[i].name, engine->gpu[i].uuid);
    if (info->workers > engine->gpu_count)
        ge_text_printf(choice, " with %d workers", info->workers);
}

static void take_cpu(struct ge_engine *engine, struct ge_text *choice)
{
    struct ge_engine_info *info = &engine->info;
    info->workers = 1;
    info->worker[0].device = engine->cpu;
    snprintf(info->devices, sizeof info->devices, "cpu");
    ge_text_printf(choice, "using the %s on %d thread%s", engine->cpu.name, info->threads,
                   info->threads == 1 ? "" : "s");
}

int ge_engine_choose_devices(struct ge_engine *engine, const struct ge_device_list *wanted,
                             const struct ge_backend *gpus, const char *const *left_out,
                             struct ge_error *err)
{
    int status = ge_backend_cpu.open(&engine->cpu, 0, err);
    if (status)
        return status;
    struct choosing choosing = {.engine = engine, .gpus = gpus, .left_out = left_out};
    struct ge_text choice = {0};
    bool automatic = wanted->mode == GE_DEVICES_AUTO;
    if (wanted->mode == GE_DEVICES_OPENCL)
        choosing.gpus = &ge_backend_opencl;
    if (wanted->mode != GE_DEVICES_CPU)
        status = add_gpus(&choosing, wanted, err);
    if (status == GE_ERR_DEVICE && automatic && gpus == ge_backend_cuda() && ge_auto_tries_opencl())
        status = add_opencl_instead(&choosing, wanted, err);

    /* The driver is not ready. A daemon that fell back now would stay on the CPU for good. */
    if (status == GE_ERR_RESTART)
        return status;
    if (status && !automatic) {
        status = ge_fail(
            err, GE_ERR_DEVICE, "engine.devices: %s; see `gpuenh devices%s`, or use cpu", err->text,
            wanted->list.count && wanted->mode == GE_DEVICES_OPENCL ? " -d opencl" : "");
    } else if (status) {
        take_cpu(engine, &choice);
        ge_text_printf(&choice, " because no GPU is usable: %s", err->text);
        engine->info.fell_back = true;
        status = 0;
    } else {
        (engine->gpu_count ? describe_gpus : take_cpu)(engine, &choice);
        ge_text_printf(&choice, ", %s%s", automatic ? "as found" : "as engine.devices says",
                       choosing.notes.data ? choosing.notes.data : "");
    }
    snprintf(engine->info.choice, sizeof engine->info.choice, "%s", choice.data ? choice.data : "");
    free(choosing.notes.data);
    free(choice.data);
    return status;
}
