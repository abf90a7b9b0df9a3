#include "job/report.h"

#include <math.h>

#include "base/path.h"
#include "base/url.h"
#include "io/array.h"

#define REPORT_VERSION 1

static json_t *measured(double value)
{
    return value > 0 && isfinite(value) ? json_real(value) : json_null();
}

json_t *ge_report_devices(const struct ge_engine_info *engine)
{
    json_t *devices = json_array();
    for (int i = 0; i < engine->workers; i++) {
        const struct ge_worker_info *worker = &engine->worker[i];
        devices = ge_json_append(
            devices, json_pack("{so so sb}", "name", ge_json_text(worker->device.name), "uuid",
                               ge_json_text(worker->device.uuid), "failed", worker->failed));
    }
    return devices;
}

static json_t *settings_json(const struct ge_result *result)
{
    json_t *sections = json_object();
    for (int i = 0; sections && i < result->settings; i++) {
        const struct ge_setting *setting = &result->setting[i];
        if (!json_object_get(sections, setting->section))
            json_object_set_new(sections, setting->section, json_object());
        if (json_object_set_new(json_object_get(sections, setting->section), setting->key,
                                ge_json_text(setting->value)) != 0) {
            json_decref(sections);
            return NULL;
        }
    }
    return sections;
}

static json_t *tiles_json(const struct ge_result *result)
{
    json_t *tiles = json_array();
    for (int i = 0; i < result->workers; i++)
        tiles = ge_json_append(tiles, json_integer((json_int_t)result->tiles_per_worker[i]));
    return tiles;
}

/* The value is text, as in the settings, because the report's numbers have only six digits. */
static json_t *fill_json(const struct ge_result *result)
{
    json_t *list = json_array();
    for (const struct ge_found_fill *fill = result->fill; fill < result->fill + result->fills;
         fill++)
        list = ge_json_append(
            list, json_pack("{so ss si}", "value", json_sprintf("%.9g", fill->value), "where",
                            fill->collar ? "collar" : "anywhere", "bands", fill->bands));
    return list;
}

static json_t *times_json(const struct ge_result *result)
{
    json_t *times = json_array();
    for (int i = 0; i < result->timings; i++) {
        const struct ge_timing *timing = &result->timing[i];
        times = ge_json_append(times, json_pack("{ss sf so so}", "step", timing->step, "seconds",
                                                timing->seconds, "baseline_seconds",
                                                measured(timing->baseline), "speedup",
                                                measured(timing->baseline / timing->seconds)));
    }
    return times;
}

static json_t *share_json(const struct ge_result *result, uint64_t count)
{
    return result->has_range && result->counts.valid
               ? json_real((double)count / (double)result->counts.valid)
               : json_null();
}

static json_t *exact_numbers(const double *numbers, int count)
{
    json_t *list = numbers ? json_array() : json_null();
    for (int i = 0; numbers && i < count; i++)
        list = ge_json_append(list, json_sprintf("%.17g", numbers[i]));
    return list;
}

static json_t *band_names_json(const struct ge_result *result)
{
    const char *const *names = result->array.band_names;
    json_t *list = names ? json_array() : json_null();
    for (int i = 0; names && i < result->out_bands; i++)
        list = ge_json_append(list, ge_json_text(names[i]));
    return list;
}

static json_t *source_bands_json(const struct ge_outcome *outcome)
{
    bool known = outcome->array_source && !outcome->result->array.new_bands;
    json_t *list = known ? json_array() : json_null();
    for (int i = 0; known && i < outcome->result->out_bands; i++)
        list = ge_json_append(list, json_integer(ge_array_band_of(outcome->array_source, i) + 1));
    return list;
}

static json_t *window_json(const struct ge_source *source)
{
    if (!source)
        return json_null();
    struct ge_rect window = ge_array_window(source);
    return json_pack("[iiii]", window.x, window.y, window.w, window.h);
}

/* An array has no tags, so the report says what its samples mean. */
static json_t *labels_json(const struct ge_outcome *outcome)
{
    const struct ge_result *result = outcome->result;
    const struct ge_array_result *array = &result->array;
    return json_pack("{so so so so sb so so}", "nodata",
                     array->has_nodata ? json_sprintf("%.9g", array->nodata) : json_null(),
                     "window", window_json(outcome->array_source), "source_bands",
                     source_bands_json(outcome), "band_names", band_names_json(result),
                     "keeps_units", array->keeps_units, "gain",
                     exact_numbers(array->gain, result->out_bands), "offset",
                     exact_numbers(array->offset, result->out_bands));
}

static json_t *regions_json(const struct ge_region_result *region)
{
    json_t *sweeps = json_array();
    for (const struct ge_sweep_need *need = region->need; need <= region->need + region->sweeps;
         need++)
        sweeps = ge_json_append(sweeps, json_pack("{s[ii] sb}", "halo", need->halo.h, need->halo.w,
                                                  "corners", need->corners));
    return json_pack("{s[ii] so si si}", "tile", region->tile.h, region->tile.w, "sweeps", sweeps,
                     "next", region->next, "output_after", region->output_after);
}

int ge_report_format(const struct ge_outcome *outcome, struct ge_text *out, struct ge_error *err)
{
    const struct ge_result *result = outcome->result;
    char finished[24];
    const struct {
        const char *key;
        json_t *value;
    } fields[] = {
        {"version", json_integer(REPORT_VERSION)},
        {"software", json_string("gpuenhd " GE_VERSION)},
        {"job", ge_json_text(outcome->job)},
        {"finished", json_string(ge_format_time(finished, outcome->finished))},
        {"scene",
         json_pack("{so si si si}", "name", ge_json_text(ge_base_name(outcome->scene)), "width",
                   result->width, "height", result->height, "bands", result->bands)},
        {"output", json_pack("{so si ss sI}", "name", ge_json_text(ge_base_name(outcome->output)),
                             "bands", result->out_bands, "type", ge_type_name(result->out_type),
                             "bytes", (json_int_t)result->file_size)},
        {"settings", settings_json(result)},
        {"devices", ge_report_devices(outcome->engine)},
        {"device_choice", ge_json_text(outcome->engine->choice)},
        {"tile", json_pack("{si si}", "width", result->tile_w, "height", result->tile_h)},
        {"passes", json_integer(result->passes)},
        {"tiles_per_worker", tiles_json(result)},
        {"times", times_json(result)},
        {"fill", fill_json(result)},
        {"clipped_samples", json_integer((json_int_t)result->counts.clipped)},
        {"share_at_black", share_json(result, result->counts.black)},
        {"share_at_white", share_json(result, result->counts.white)},
        {"warnings", ge_json_warnings(outcome->warnings)},
    };
    json_t *report = json_object();
    int failed = 0;
    for (int i = 0; i < GE_COUNT(fields); i++)
        failed |= json_object_set_new(report, fields[i].key, fields[i].value);
    if (outcome->to_array)
        failed |= json_object_update_new(json_object_get(report, "output"), labels_json(outcome));
    if (outcome->region)
        failed |= json_object_set_new(report, "regions", regions_json(outcome->region));
    int status = failed ? ge_fail_memory(err) : ge_json_format(report, out, err);
    json_decref(report);
    return status;
}

static json_t *name_json(const char *path)
{
    return json_pack("{so}", "name", ge_json_text(ge_shown_name(path).text));
}

int ge_report_format_kept(const char *scene, const char *output, struct ge_text *out,
                          struct ge_error *err)
{
    json_t *report = json_pack("{si ss sb so so s[]}", "version", REPORT_VERSION, "software",
                               "gpuenhd " GE_VERSION, "kept", true, "scene", name_json(scene),
                               "output", name_json(output), "warnings");
    int status = ge_json_format(report, out, err);
    json_decref(report);
    return status;
}
