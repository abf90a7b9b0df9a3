/* A job's state machine: begins or loads its journal, and takes the step that is due. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/log.h"
#include "daemon/job_files.h"
#include "daemon/steps.h"
#include "io/archive/index.h"
#include "spool/archive.h"

static struct ge_path journal_path(const struct ge_spool_job *job)
{
    return ge_path_of("%s.journal", job->work.text);
}

static int begin_journal(struct ge_spool_job *job)
{
    struct ge_job_entry *entry = job->entry;
    struct ge_defaults defaults = {0};
    job->appeared = entry->new_delivery.appeared;
    int status = ge_defaults_read(&defaults, job->root, entry->new_delivery.folder, &job->err);
    job->unclaimed = status == GE_ERR_SETTING && !entry->cancelled &&
                     !ge_delivery_is_surely_job(&entry->new_delivery);
    bool refused = status == GE_ERR_SETTING && !job->unclaimed;
    if (refused)
        ge_defaults_free(&defaults);
    if (!status || refused)
        status = ge_journal_begin(&job->journal, journal_path(job).text, GE_PHASE_CHECKING,
                                  &entry->new_delivery, entry->stamp, &defaults,
                                  refused ? job->err.text : NULL, &job->err);
    ge_defaults_free(&defaults);
    ge_delivery_free(&entry->new_delivery);
    return status;
}

static bool crashed_too_often(struct ge_spool_job *job)
{
    const struct ge_journal *journal = &job->journal;
    if (!journal->crashed_alone || journal->crashes < job->spool->attempts)
        return false;
    ge_error_set(
        &job->err, GE_ERR_SCENE,
        "%s: set aside, as gpuenhd crashed or was killed %d time%s while working on it%s%s; "
        "try it with gpuenh run",
        ge_base_name(job->entry->path.text), journal->crashes, journal->crashes == 1 ? "" : "s",
        journal->fault.data ? ", after: " : "", journal->fault.data ? journal->fault.data : "");
    return true;
}

static bool is_cancelled(struct ge_spool_job *job)
{
    if (!job->entry->cancelled)
        return false;
    ge_error_set(&job->err, GE_ERR_CANCELLED, "%s: cancelled; gpuenh retry %s runs it again",
                 ge_base_name(job->entry->path.text), job->id);
    return true;
}

static bool is_ready_for_archive(const struct ge_journal *journal)
{
    return journal->phase == (journal->failure.data ? GE_PHASE_CLAIMED : GE_PHASE_LOGGED);
}

static int take_step(struct ge_spool_job *job)
{
    const struct ge_journal *journal = &job->journal;
    if (journal->phase <= GE_PHASE_CLAIMED && !journal->failure.data &&
        (is_cancelled(job) || crashed_too_often(job)))
        return ge_spool_job_fail(job);
    switch (journal->phase) {
    case GE_PHASE_CHECKING:
        return ge_claim_check(job);
    case GE_PHASE_CLAIMING:
        return ge_claim_move(job);
    case GE_PHASE_CLAIMED:
        job->staged = true;
        return ge_process(job);
    case GE_PHASE_PUBLISHING:
        return ge_output_publish(job);
    case GE_PHASE_PUBLISHED:
        return ge_output_finish(job);
    default:
        return ge_fail(&job->err, GE_ERR_IO, "%s: incomplete", journal->path.text);
    }
}

static int advance(struct ge_spool_job *job)
{
    struct ge_journal *journal = &job->journal;
    int status = 0;
    while (!status && !is_ready_for_archive(journal))
        status = take_step(job);
    if (!status && journal->failure.data) {
        ge_output_discard(job);
        status = ge_journal_sync(journal, &job->err);
    }
    return status ? status : ge_archive_job(job->root, job->id, journal, &job->err);
}

static bool remove_journal(struct ge_spool_job *job)
{
    struct ge_path path = journal_path(job);
    if (unlink(path.text) == 0 || (!ge_exists(AT_FDCWD, path.text) && errno != EIO))
        return true;
    job->delay = 0;
    ge_error_set(&job->err, GE_ERR_CREATE, "%s: cannot delete it", path.text);
    return false;
}

static enum ge_job_state run_job(struct ge_spool_job *job)
{
    struct ge_journal *journal = &job->journal;
    bool new_delivery = job->entry->new_delivery.count;
    int status = new_delivery ? begin_journal(job)
                              : ge_journal_load(journal, journal_path(job).text, &job->err);
    if (status == GE_ERR_NOINPUT && !new_delivery) {
        ge_log(GE_LOG_ERROR, "%s: job %s has vanished from work/; deliver it again",
               job->entry->path.text, job->id);
        return GE_JOB_GONE;
    }
    if (status && !new_delivery)
        return GE_JOB_WAITS;
    if (!status)
        status = advance(job);
    /* A fault that the triage could not save leaves the start open, to count as a crash. */
    struct ge_error ignored;
    if (status && status != GE_ERR_RESTART && journal->reading)
        ge_journal_add(journal, GE_EVENT_PAUSE, NULL, &ignored);
    if ((status && journal->phase > GE_PHASE_CHECKING) || !remove_journal(job))
        return GE_JOB_WAITS;
    if (!status)
        return journal->failure.data ? GE_JOB_FAILED : GE_JOB_DONE;
    return status == GE_ERR_NOINPUT ? GE_JOB_GONE
           : job->unclaimed         ? GE_JOB_UNCLAIMED
                                    : GE_JOB_RETURNED;
}

void *ge_lifecycle_run(void *argument)
{
    struct ge_job_entry *entry = argument;
    struct ge_daemon *daemon = entry->daemon;
    pthread_mutex_lock(&daemon->lock);
    struct ge_setup *setup = ge_setup_share(daemon->setup);
    pthread_mutex_unlock(&daemon->lock);
    struct ge_spool_job job = {
        .base = {.setup = setup,
                 .id = entry->id.text,
                 .scene = entry->path.text,
                 .progress = &entry->progress,
                 .started = entry->started},
        .entry = entry,
        .root = daemon->root.text,
        .id = entry->id.text,
        .spool = &setup->recipe.settings.spool,
        .work = ge_path_of("%s/work/%s", daemon->root.text, entry->id.text),
    };
    enum ge_job_state state = run_job(&job);
    ge_archive_free(job.archives);
    ge_outcome_record(&job, state);
    ge_journal_free(&job.journal);
    ge_setup_release(setup);
    return NULL;
}
