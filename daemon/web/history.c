#include "daemon/web/history.h"

#include <stdio.h>
#include <time.h>

#include "base/json.h"

const double ge_duration_bounds[GE_DURATION_BUCKETS] = {0.03, 0.1, 0.3, 1,   3,
                                                        10,   30,  100, 300, 1000};

struct ge_job_figures ge_job_figures_of(const struct ge_result *result)
{
    const struct ge_timing *total = &result->timing[result->timings - 1];
    return (struct ge_job_figures){
        .width = result->width,
        .height = result->height,
        .bands = result->bands,
        .bytes = result->file_size,
        .seconds = GE_MAX(total->seconds, 1e-9),
        .baseline = total->baseline,
        .quicklook = result->quicklook.length > 0,
    };
}

void ge_history_add(struct ge_history *history, struct ge_id id, const char *scene,
                    const struct ge_job_figures *figures)
{
    struct ge_totals *totals = &history->totals;
    totals->finished = time(NULL);
    if (!figures->bands)
        return;
    struct ge_past_job *job = &history->job[totals->jobs++ % GE_HISTORY_JOBS];
    *job = (struct ge_past_job){.id = id, .figures = *figures};
    snprintf(job->name, sizeof job->name, "%s", ge_base_name(scene));

    uint64_t pixels = (uint64_t)figures->width * (uint64_t)figures->height;
    totals->pixels += pixels;
    totals->samples += pixels * (uint64_t)figures->bands;
    totals->bytes += figures->bytes;
    totals->seconds += figures->seconds;
    for (int i = 0; i < GE_DURATION_BUCKETS; i++)
        totals->within[i] += figures->seconds <= ge_duration_bounds[i];
    if (figures->baseline > 0)
        totals->speedup = figures->baseline / figures->seconds;
}

json_t *ge_history_json(const struct ge_history *history)
{
    json_t *jobs = json_array();
    uint64_t end = history->totals.jobs;
    for (uint64_t n = end - GE_MIN(end, GE_HISTORY_JOBS); n < end; n++) {
        const struct ge_past_job *job = &history->job[n % GE_HISTORY_JOBS];
        const struct ge_job_figures *figures = &job->figures;
        json_t *speedup =
            figures->baseline > 0 ? json_real(figures->baseline / figures->seconds) : json_null();
        jobs = ge_json_append(jobs, json_pack("{ss so si si si sf so sb}", "job", job->id.text,
                                              "name", ge_json_text(job->name), "width",
                                              figures->width, "height", figures->height, "bands",
                                              figures->bands, "seconds", figures->seconds,
                                              "speedup", speedup, "quicklook", figures->quicklook));
    }
    return jobs;
}
