/* The JSON report of a finished job. */
#ifndef GE_JOB_REPORT_H
#define GE_JOB_REPORT_H

#include <jansson.h>
#include <time.h>

#include "scheduler/engine.h"

/* What the report and the speedup log are made from. */
struct ge_outcome {
    const char *job;            /* its ID */
    const char *scene, *output; /* paths, whose folders are left out; output may be NULL */
    time_t finished;
    const struct ge_result *result;
    const struct ge_engine_info *engine;
    const struct ge_warnings *warnings; /* may be NULL */
};

/* Returns NULL without memory. */
json_t *ge_report_new(const struct ge_outcome *outcome);

/* Appends the report as a file's text. */
int ge_report_format(const struct ge_outcome *outcome, struct ge_text *out, struct ge_error *err);

/* The engine's workers, as the report and the daemon's status list them. */
json_t *ge_report_devices(const struct ge_engine_info *engine);

/* Appends `json`, indented and with a final newline. NULL stands for a failed allocation. */
int ge_json_format(const json_t *json, struct ge_text *out, struct ge_error *err);

/* Takes over both arguments, and returns the array, or NULL if either was NULL. */
json_t *ge_json_append(json_t *array, json_t *item);

/* A string from any bytes: what is not UTF-8 is shown as by ge_printable(). */
json_t *ge_json_text(const char *text);

/* An array of strings. `warnings` may be NULL. */
json_t *ge_json_warnings(const struct ge_warnings *warnings);

/* "2026-01-31T12:00:00Z". Returns `out`. */
const char *ge_format_time(char out[24], time_t when);

#endif
