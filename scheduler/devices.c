/* Chooses the devices that engine.devices asks for, and says why. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "scheduler/run.h"

static int add_worker(struct ge_engine *engine, const struct ge_backend *gpus, int ordinal,
                      struct ge_error *err)
{
    int site = 0;
    while (site < engine->sites && engine->site[site].ordinal != ordinal)
        site++;
    if (site == engine->sites) {
        int status = gpus->open(&engine->site[site], ordinal, err);
        if (status)
            return status;
        engine->sites++;
    }
    engine->worker_site[engine->info.workers] = site;
    engine->info.worker[engine->info.workers++].device = engine->site[site];
    return 0;
}

static int add_listed(struct ge_engine *engine, const struct ge_backend *gpus, int count,
                      const struct ge_indices *list, struct ge_error *err)
{
    for (int i = 0; i < list->count; i++) {
        if (list->at[i] >= count)
            return ge_fail(err, GE_ERR_DEVICE, "there is no GPU %d, only %d numbered from 0",
                           list->at[i], count);
        int status = add_worker(engine, gpus, list->at[i], err);
        if (status)
            return status;
    }
    return 0;
}

/* Fails only if no GPU is usable. Those left out are named in `notes`. */
static int add_usable(struct ge_engine *engine, const struct ge_backend *gpus, int count,
                      struct ge_text *notes, struct ge_error *err)
{
    int status = 0;
    for (int ordinal = 0; ordinal < GE_MIN(count, GE_MAX_WORKERS); ordinal++) {
        status = add_worker(engine, gpus, ordinal, err);
        if (status)
            ge_text_printf(notes, "; not GPU %d: %s", ordinal, err->text);
    }
    return engine->sites ? 0 : status;
}

static int add_gpus(struct ge_engine *engine, const struct ge_device_list *wanted,
                    const struct ge_backend *gpus, struct ge_text *notes, struct ge_error *err)
{
    if (!gpus)
        return ge_fail(err, GE_ERR_DEVICE, "this program was built without CUDA");
    int count = gpus->count(err);
    if (count <= 0)
        return GE_ERR_DEVICE;
    return wanted->mode == GE_DEVICES_LIST ? add_listed(engine, gpus, count, &wanted->list, err)
                                           : add_usable(engine, gpus, count, notes, err);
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
    for (int i = 0; i < engine->sites; i++)
        ge_text_printf(choice, "%s GPU %d (%s, %s)", i ? "," : "", engine->site[i].ordinal,
                       engine->site[i].name, engine->site[i].uuid);
    if (info->workers > engine->sites)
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
                             const struct ge_backend *gpus, struct ge_error *err)
{
    int status = ge_backend_cpu.open(&engine->cpu, 0, err);
    if (status)
        return status;
    struct ge_text notes = {0}, choice = {0};
    bool automatic = wanted->mode == GE_DEVICES_AUTO;
    if (wanted->mode != GE_DEVICES_CPU)
        status = add_gpus(engine, wanted, gpus, &notes, err);

    if (status && !automatic) {
        status = ge_fail(err, GE_ERR_DEVICE, "engine.devices: %s; see `gpuenh devices`, or use cpu",
                         err->text);
    } else if (status) {
        take_cpu(engine, &choice);
        ge_text_printf(&choice, " because no GPU is usable: %s", err->text);
        engine->info.fell_back = true;
        status = 0;
    } else {
        (engine->sites ? describe_gpus : take_cpu)(engine, &choice);
        ge_text_printf(&choice, ", %s%s", automatic ? "as found" : "as engine.devices says",
                       notes.data ? notes.data : "");
    }
    snprintf(engine->info.choice, sizeof engine->info.choice, "%s", choice.data ? choice.data : "");
    free(notes.data);
    free(choice.data);
    return status;
}
