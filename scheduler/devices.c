/* Chooses the devices that engine.devices asks for, and says why. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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
    return choosing->gpus->open(gpu, ordinal, err) ? ge_error_prefix(err, gpu->uuid) : 0;
}

static void add_worker(struct choosing *choosing, int ordinal, struct ge_error *err)
{
    struct ge_engine *engine = choosing->engine;
    int gpu = 0;
    while (gpu < engine->gpu_count && engine->gpu[gpu].ordinal != ordinal)
        gpu++;
    if (gpu == engine->gpu_count) {
        if (open_gpu(choosing, &engine->gpu[gpu], ordinal, err)) {
            ge_text_printf(&choosing->notes, "; not GPU %d: %s", ordinal, err->text);
            if (err->status == GE_ERR_RESTART)
                choosing->not_ready = *err;
            return;
        }
        engine->gpu_count++;
    }
    engine->worker_gpu[engine->info.workers] = gpu;
    engine->info.worker[engine->info.workers++].device = engine->gpu[gpu];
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
    bool listed = wanted->mode == GE_DEVICES_LIST;
    for (int i = 0; i < (listed ? wanted->list.count : GE_MIN(count, GE_MAX_WORKERS)); i++) {
        int ordinal = listed ? wanted->list.at[i] : i;
        if (ordinal >= count)
            return ge_fail(err, GE_ERR_DEVICE, "there is no GPU %d, only %d numbered from 0",
                           ordinal, count);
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

static void describe_gpus(struct ge_engine *engine, struct ge_text *choice)
{
    struct ge_engine_info *info = &engine->info;
    for (int i = 0; i < info->workers; i++) {
        size_t at = strlen(info->devices);
        snprintf(info->devices + at, sizeof info->devices - at, "%s%d", i ? "," : "",
                 info->worker[i].device.ordinal);
    }
    ge_text_printf(choice, "using");
    for (int i = 0; i < engine->gpu_count; i++)
        ge_text_printf(choice, "%s GPU %d (%s, %s)", i ? "," : "", engine->gpu[i].ordinal,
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
    if (wanted->mode != GE_DEVICES_CPU)
        status = add_gpus(&choosing, wanted, err);

    /* The driver is not ready. A daemon that fell back now would stay on the CPU for good. */
    if (status == GE_ERR_RESTART)
        return status;
    if (status && !automatic) {
        status = ge_fail(err, GE_ERR_DEVICE, "engine.devices: %s; see `gpuenh devices`, or use cpu",
                         err->text);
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
