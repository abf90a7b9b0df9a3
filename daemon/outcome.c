/* What the log and the main thread are told when a job's thread ends. */
#include <math.h>
#include <string.h>

#include "base/log.h"
#include "base/system.h"
#include "daemon/steps.h"

static struct ge_path result_of(const struct ge_journal *journal)
{
    return ge_path_of("%s%s", journal->delivery.folder, journal->publication.result);
}

static void log_state(const struct ge_spool_job *job, enum ge_job_state state)
{
    const struct ge_job_entry *entry = job->entry;
    const char *scene = entry->path.text, *why = job->err.text;
    for (int i = 0; state == GE_JOB_DONE && i < job->base.warnings.count; i++)
        ge_log(GE_LOG_WARNING, "job %s: %s", job->id, job->base.warnings.text[i]);
    if (state == GE_JOB_DONE)
        ge_log(GE_LOG_INFO, "%s: done in %.3g s: output/%s (job %s)", scene,
               ge_now() - entry->started, result_of(&job->journal).text, job->id);
    else if (state == GE_JOB_FAILED)
        ge_log(GE_LOG_ERROR, "%s: failed, and kept in failed/%s: %s", scene, job->id,
               job->journal.failure.data);
    else if (state == GE_JOB_GONE || strcmp(why, entry->why.text) == 0)
        return;
    else if (state == GE_JOB_UNCLAIMED)
        ge_log(GE_LOG_WARNING, "incoming/%s: left alone: %s", scene, why);
    else
        ge_log(job->delay > 0 ? GE_LOG_NOTICE : GE_LOG_WARNING, "%s: waiting: %s", scene, why);
}

/* With the lock. */
static void record_state(const struct ge_spool_job *job, enum ge_job_state state)
{
    struct ge_job_entry *entry = job->entry;
    struct ge_daemon *daemon = entry->daemon;
    double now = ge_now(), interval = job->spool->scan_interval;
    if (state == GE_JOB_DONE)
        daemon->recent[daemon->done++ % GE_RECENT_JOBS] =
            (struct ge_recent_job){entry->id,  entry->path,          result_of(&job->journal),
                                   time(NULL), now - entry->started, job->base.warnings};
    if (state == GE_JOB_DONE)
        ge_history_add(&daemon->history, entry->id, entry->path.text, &job->figures);
    daemon->failed += state == GE_JOB_FAILED;

    entry->backoff = state == GE_JOB_RETURNED
                         ? interval
                         : GE_CLAMP(2 * entry->backoff, fmin(interval, 1), 6 * interval);
    entry->not_before = now + (job->delay > 0 ? job->delay : entry->backoff);
    if (entry->waiting_since == 0)
        entry->waiting_since = now;
    if (job->journal.phase == GE_PHASE_CLAIMED)
        entry->output.text[0] = '\0';
    entry->why = job->err;
    entry->state = state;
    entry->ended = true;
}

void ge_outcome_record(const struct ge_spool_job *job, enum ge_job_state state)
{
    struct ge_daemon *daemon = job->entry->daemon;
    log_state(job, state);
    pthread_mutex_lock(&daemon->lock);
    record_state(job, state);
    pthread_mutex_unlock(&daemon->lock);
    ge_wake(daemon->wake_main);
}
