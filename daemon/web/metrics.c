#include "daemon/web/metrics.h"

#include <string.h>

#include "base/json.h"

static void declare(struct ge_text *out, const char *name, const char *help)
{
    const char *last = strrchr(name, '_');
    ge_text_printf(out, "# HELP gpuenhd_%s %s\n# TYPE gpuenhd_%s %s\n", name, help, name,
                   last && strcmp(last, "_total") == 0 ? "counter" : "gauge");
}

static void add_single(struct ge_text *out, const char *name, double value, const char *help)
{
    declare(out, name, help);
    ge_text_printf(out, "gpuenhd_%s %.15g\n", name, value);
}

static void add_label_value(struct ge_text *out, const char *value)
{
    char shown[512];
    ge_printable(shown, sizeof shown, value);
    for (const char *at = shown; *at; at++)
        ge_text_printf(out, "%s%c", *at == '"' || *at == '\\' ? "\\" : "", *at);
}

static void add_jobs(const struct ge_metrics *metrics, struct ge_text *out)
{
    static const char *const states[] = {"running", "waiting", "queued", "unclaimed"};
    declare(out, "jobs", "Jobs and files in the spool, by state.");
    for (int i = 0; i < GE_COUNT(states); i++)
        ge_text_printf(out, "gpuenhd_jobs{state=\"%s\"} %.0f\n", states[i],
                       ge_json_number_at(json_object_get(metrics->snapshot, "counts"), states[i]));
    ge_text_printf(out, "gpuenhd_jobs{state=\"failed\"} %.0f\n",
                   ge_json_number_at(json_object_get(metrics->snapshot, "failed"), "count"));
    declare(out, "jobs_finished_total", "Jobs that have ended, by outcome.");
    ge_text_printf(out,
                   "gpuenhd_jobs_finished_total{outcome=\"done\"} %ju\n"
                   "gpuenhd_jobs_finished_total{outcome=\"failed\"} %ju\n",
                   (uintmax_t)metrics->done, (uintmax_t)metrics->failed);
}

static void add_durations(const struct ge_totals *totals, struct ge_text *out)
{
    const char *name = "gpuenhd_job_duration_seconds";
    ge_text_printf(out, "# HELP %s Time from claiming a job to its result.\n# TYPE %s histogram\n",
                   name, name);
    for (int i = 0; i < GE_DURATION_BUCKETS; i++)
        ge_text_printf(out, "%s_bucket{le=\"%g\"} %ju\n", name, ge_duration_bounds[i],
                       (uintmax_t)totals->within[i]);
    ge_text_printf(out, "%s_bucket{le=\"+Inf\"} %ju\n%s_sum %.9g\n%s_count %ju\n", name,
                   (uintmax_t)totals->jobs, name, totals->seconds, name, (uintmax_t)totals->jobs);
}

static void add_totals(const struct ge_totals *totals, struct ge_text *out)
{
    add_single(out, "pixels_total", (double)totals->pixels, "Pixels of finished scenes.");
    add_single(out, "samples_total", (double)totals->samples, "Their pixels times their bands.");
    add_single(out, "output_bytes_total", (double)totals->bytes, "Size of the results.");
    add_durations(totals, out);
    if (totals->finished)
        add_single(out, "last_success_timestamp_seconds", (double)totals->finished,
                   "When the latest result was published.");
    if (totals->speedup > 0)
        add_single(out, "last_speedup_ratio", totals->speedup,
                   "Speed-up of the latest measured job over one CPU thread.");
}

static void add_devices(const struct ge_engine_info *engine, struct ge_text *out)
{
    static const char *const series[][2] = {
        {"device_up", "Whether the device is still in use."},
        {"device_tiles_total", "Tiles that the device has computed."},
        {"device_busy_seconds_total", "Time that the device has spent on tiles."},
    };
    for (int which = 0; which < GE_COUNT(series); which++) {
        declare(out, series[which][0], series[which][1]);
        for (int i = 0; i < engine->workers; i++) {
            const struct ge_worker_info *worker = &engine->worker[i];
            const double values[] = {!worker->failed, (double)worker->tiles, worker->busy_seconds};
            ge_text_printf(out, "gpuenhd_%s{worker=\"%d\",name=\"", series[which][0], i);
            add_label_value(out, worker->device.name);
            ge_text_printf(out, "\"} %.15g\n", values[which]);
        }
    }
    add_single(out, "cpu_fallback", engine->fell_back,
               "Whether engine.devices = auto found no usable GPU.");
}

void ge_metrics_format(const struct ge_metrics *metrics, struct ge_text *out)
{
    declare(out, "build_info", "The version, as a label.");
    ge_text_printf(out, "gpuenhd_build_info{version=\"" GE_VERSION "\"} 1\n");
    add_single(out, "start_time_seconds", (double)metrics->started, "When the daemon started.");
    add_single(out, "healthy", metrics->healthy, "Whether /healthz answers 200.");
    add_jobs(metrics, out);
    add_totals(&metrics->totals, out);
    add_devices(&metrics->engine, out);
    add_single(out, "bad_gpus",
               (double)json_array_size(json_object_get(metrics->snapshot, "bad_gpus")),
               "GPUs that are left out as faulty.");
}
