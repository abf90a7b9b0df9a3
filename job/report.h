/* The JSON report of a finished job. */
#ifndef GE_JOB_REPORT_H
#define GE_JOB_REPORT_H

#include "base/date.h"
#include "base/json.h"
#include "scheduler/regions/regions.h"

/* What the report and the speedup log are made from. */
struct ge_outcome {
    const char *job;            /* its ID */
    const char *scene, *output; /* paths, whose folders are left out */
    time_t finished;
    const struct ge_result *result;
    const struct ge_engine_info *engine;
    const struct ge_warnings *warnings;
    bool to_array;
    const struct ge_source *array_source;  /* if the input was an array too */
    const struct ge_region_result *region; /* if that held only a part of the scene */
};

/* Appends the report as a file's text. */
int ge_report_format(const struct ge_outcome *outcome, struct ge_text *out, struct ge_error *err);

/* The same for a job that found its result already made. */
int ge_report_format_kept(const char *scene, const char *output, struct ge_text *out,
                          struct ge_error *err);

/* The engine's workers, as the report and the daemon's status list them. */
json_t *ge_report_devices(const struct ge_engine_info *engine);

#endif
