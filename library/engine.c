#include "library/engine.h"

#include <stdlib.h>

#include "base/fork.h"
#include "job/describe.h"
#include "job/report.h"

static json_t *devices_json(const struct ge_engine_info *info)
{
    json_t *devices = ge_report_devices(info);
    for (int i = 0; devices && i < info->workers; i++) {
        const struct ge_device *device = &info->worker[i].device;
        if (json_object_update_new(
                json_array_get(devices, (size_t)i),
                json_pack("{ss si}", "kind", device->backend->name, "ordinal", device->ordinal))) {
            json_decref(devices);
            return NULL;
        }
    }
    return devices;
}

static int describe(struct gpuenh_engine *engine, struct ge_error *err)
{
    const struct ge_catalog *catalog = &engine->setup.catalog;
    struct ge_engine_info info;
    ge_engine_info(engine->engine, &info);
    json_t *json =
        json_pack("{so so si sI sI so so}", "devices", devices_json(&info), "device_choice",
                  ge_json_text(info.choice), "threads", info.threads, "memory",
                  (json_int_t)info.memory, "device_memory", (json_int_t)info.device_memory,
                  "kernels", ge_describe_stages(catalog->stages + catalog->built_in), "warnings",
                  ge_json_warnings(&catalog->left_out));
    int status = ge_json_format(json, &engine->info, err);
    json_decref(json);
    return status;
}

int gpuenh_engine_open(gpuenh_engine **opened, const char *settings)
{
    if (!opened)
        return ge_misuse("%s: engine is NULL; give the address of a handle", __func__);
    GE_GUEST_SCOPE;
    struct ge_error err;
    struct gpuenh_engine *engine = *opened = calloc(1, sizeof *engine);
    if (!engine)
        return ge_call_result(ge_fail_memory(&err), &err);
    engine->made_at = ge_fork_count();
    engine->holders = 1;
    ge_runners_init(&engine->runners);
    if (!ge_setup_parse(&engine->setup, settings ? settings : "", GE_SETUP_RESULT_ONLY, &err) &&
        !ge_engine_open(&engine->engine, &engine->setup.recipe.settings.engine, &err) &&
        !describe(engine, &err))
        return 0;
    gpuenh_engine_close(engine);
    *opened = NULL;
    return ge_call_result((int)err.status, &err);
}

const char *gpuenh_engine_info(const gpuenh_engine *engine)
{
    if (!engine)
        (void)ge_misuse("%s: the engine is NULL", __func__);
    return engine ? engine->info.data : NULL;
}

void gpuenh_engine_close(gpuenh_engine *engine)
{
    if (!engine || engine->made_at != ge_fork_count() || --engine->holders)
        return;
    GE_GUEST_SCOPE;
    ge_runners_destroy(&engine->runners);
    ge_engine_close(engine->engine);
    ge_setup_close(&engine->setup);
    free(engine->info.data);
    free(engine);
}
