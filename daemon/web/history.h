/* Figures of the jobs that this process has finished, for the status page and the metrics. */
#ifndef GE_DAEMON_WEB_HISTORY_H
#define GE_DAEMON_WEB_HISTORY_H

#include <jansson.h>

#include "scheduler/engine.h"
#include "spool/layout.h"

#define GE_HISTORY_JOBS 200
#define GE_DURATION_BUCKETS 10

/* All zero for a job that was computed before a wait or a restart, and only published since. */
struct ge_job_figures {
    int width, height, bands;
    uint64_t bytes;           /* of the result */
    double seconds, baseline; /* as in the speedup log's total */
    bool quicklook;
};

struct ge_job_figures ge_job_figures_of(const struct ge_result *result);

struct ge_totals {
    uint64_t jobs, pixels, samples, bytes;
    uint64_t within[GE_DURATION_BUCKETS]; /* jobs that took up to ge_duration_bounds[i] */
    double seconds;
    double speedup; /* the latest that was measured, or 0 */
    time_t finished;
};

extern const double ge_duration_bounds[GE_DURATION_BUCKETS];

/* Zero it to start. */
struct ge_history {
    struct ge_totals totals;
    struct ge_past_job {
        struct ge_id id;
        char name[NAME_MAX + 1];
        struct ge_job_figures figures;
    } job[GE_HISTORY_JOBS]; /* job n is at n % GE_HISTORY_JOBS */
};

void ge_history_add(struct ge_history *history, struct ge_id id, const char *scene,
                    const struct ge_job_figures *figures);

/* An array, oldest first; NULL without memory. */
json_t *ge_history_json(const struct ge_history *history);

#endif
