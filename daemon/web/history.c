#include "daemon/web/history.h"

#include <stdio.h>
#include <string.h>

#include "job/report.h"

const double ge_duration_bounds[GE_DURATION_BUCKETS] = {0.03, 0.1, 0.3, 1,   3,
                                                        10,   30,  100, 300, 1000};

struct ge_tally ge_tally_of(const struct ge_result *result)
{
    const struct ge_timing *total = &result->timing[result->timings - 1];
    return (struct ge_tally){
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
                    const struct ge_tally *tally)
{
    struct ge_totals *totals = &history->totals;
    totals->finished = time(NULL);
    if (!tally->bands)
        return;
    struct ge_past_job *job = &history->job[totals->jobs++ % GE_HISTORY_JOBS];
    *job = (struct ge_past_job){.id = id, .tally = *tally};
    snprintf(job->name, sizeof job->name, "%s", basename(scene));

    uint64_t pixels = (uint64_t)tally->width * (uint64_t)tally->height;
    totals->pixels += pixels;
    totals->samples += pixels * (uint64_t)tally->bands;
    totals->bytes += tally->bytes;
    totals->seconds += tally->seconds;
    for (int i = 0; i < GE_DURATION_BUCKETS; i++)
        totals->within[i] += tally->seconds <= ge_duration_bounds[i];
    if (tally->baseline > 0)
        totals->speedup = tally->baseline / tally->seconds;
}

json_t *ge_history_json(const struct ge_history *history)
{
    json_t *jobs = json_array();
    uint64_t end = history->totals.jobs;
    for (uint64_t n = end - GE_MIN(end, GE_HISTORY_JOBS); n < end; n++) {
        const struct ge_past_job *job = &history->job[n % GE_HISTORY_JOBS];
        const struct ge_tally *tally = &job->tally;
        json_t *speedup =
            tally->baseline > 0 ? json_real(tally->baseline / tally->seconds) : json_null();
        jobs = ge_json_append(jobs, json_pack("{ss so si si si sf so sb}", "job", job->id.text,
                                              "name", ge_json_text(job->name), "width",
                                              tally->width, "height", tally->height, "bands",
                                              tally->bands, "seconds", tally->seconds, "speedup",
                                              speedup, "quicklook", tally->quicklook));
    }
    return jobs;
}
