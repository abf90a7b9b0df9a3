#include "daemon/attempt.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "base/system.h"
#include "job/speedlog.h"
#include "spool/archive.h"

int ge_attempt_doom(struct ge_attempt *attempt)
{
    struct ge_error cause = attempt->err;
    ge_intake_shorten(attempt, cause.text);
    return ge_journal_add(&attempt->journal, GE_EVENT_FAIL, cause.text, &attempt->err);
}

int ge_attempt_postpone(struct ge_attempt *attempt, double seconds)
{
    attempt->delay = fmax(seconds, 0.05);
    return GE_ERR_TRUNCATED;
}

static struct ge_path journal_path(const struct ge_attempt *attempt)
{
    return ge_path_of("%s.journal", attempt->work.text);
}

static int begin_journal(struct ge_attempt *attempt)
{
    struct ge_ticket *ticket = attempt->ticket;
    struct ge_defaults defaults = {0};
    attempt->appeared = ticket->fresh.appeared;
    int status = ge_defaults_read(&defaults, attempt->root, ticket->fresh.folder, &attempt->err);
    attempt->stray = status == GE_ERR_SETTING && !ticket->cancelled &&
                     !ge_delivery_is_surely_job(&ticket->fresh);
    bool refused = status == GE_ERR_SETTING && !attempt->stray;
    if (refused)
        ge_defaults_free(&defaults);
    if (!status || refused)
        status = ge_journal_begin(&attempt->journal, journal_path(attempt).text, GE_PHASE_CHECKING,
                                  &ticket->fresh, ticket->stamp, &defaults,
                                  refused ? attempt->err.text : NULL, &attempt->err);
    ge_defaults_free(&defaults);
    ge_delivery_free(&ticket->fresh);
    return status;
}

static bool crashed_too_often(struct ge_attempt *attempt)
{
    const struct ge_journal *journal = &attempt->journal;
    if (!journal->crashed_alone || journal->crashes < attempt->spool->attempts)
        return false;
    ge_error_set(
        &attempt->err, GE_ERR_SCENE,
        "%s: set aside, as gpuenhd crashed or was killed %d time%s while working on it%s%s; "
        "try it with gpuenh run",
        basename(attempt->ticket->path.text), journal->crashes, journal->crashes == 1 ? "" : "s",
        journal->fault.data ? ", after: " : "", journal->fault.data ? journal->fault.data : "");
    return true;
}

static bool is_cancelled(struct ge_attempt *attempt)
{
    if (!attempt->ticket->cancelled)
        return false;
    ge_error_set(&attempt->err, GE_ERR_CANCELLED, "%s: cancelled; gpuenh retry %s runs it again",
                 basename(attempt->ticket->path.text), attempt->id);
    return true;
}

static int log_rows(struct ge_attempt *attempt)
{
    bool again = !attempt->staged; /* an earlier attempt may have written some of the rows */
    const char *csv = attempt->setup->recipe.settings.log.csv;
    const char *rows = attempt->journal.publication.rows.data;
    struct ge_path path =
        *csv == '/' ? ge_path_of("%s", csv) : ge_path_of("%s/%s", attempt->root, csv);
    int status = !*csv   ? 0
                 : again ? ge_speedlog_complete(path.text, rows, &attempt->err)
                         : ge_speedlog_append(path.text, rows, &attempt->err);
    return status ? status
                  : ge_journal_add(&attempt->journal, GE_EVENT_LOGGED, NULL, &attempt->err);
}

static bool is_ready_for_archive(const struct ge_journal *journal)
{
    return journal->phase == (journal->failure.data ? GE_PHASE_CLAIMED : GE_PHASE_LOGGED);
}

static int take_step(struct ge_attempt *attempt)
{
    const struct ge_journal *journal = &attempt->journal;
    if (journal->phase <= GE_PHASE_CLAIMED && !journal->failure.data &&
        (is_cancelled(attempt) || crashed_too_often(attempt)))
        return ge_attempt_doom(attempt);
    switch (journal->phase) {
    case GE_PHASE_CHECKING:
        return ge_claim_check(attempt);
    case GE_PHASE_CLAIMING:
        return ge_claim_move(attempt);
    case GE_PHASE_CLAIMED:
        attempt->staged = true;
        return ge_process(attempt);
    case GE_PHASE_PUBLISHING:
        return ge_output_publish(attempt);
    case GE_PHASE_PUBLISHED:
        return ge_output_finish(attempt) ? (int)attempt->err.status : log_rows(attempt);
    default:
        return ge_fail(&attempt->err, GE_ERR_IO, "%s: incomplete", journal->path.text);
    }
}

static int advance(struct ge_attempt *attempt)
{
    struct ge_journal *journal = &attempt->journal;
    int status = 0;
    while (!status && !is_ready_for_archive(journal))
        status = take_step(attempt);
    if (!status && journal->failure.data) {
        ge_output_discard(attempt);
        status = ge_journal_sync(journal, &attempt->err);
    }
    return status ? status : ge_archive_job(attempt->root, attempt->id, journal, &attempt->err);
}

static bool remove_journal(struct ge_attempt *attempt)
{
    struct ge_path path = journal_path(attempt);
    if (unlink(path.text) == 0 || (!ge_exists(AT_FDCWD, path.text) && errno != EIO))
        return true;
    attempt->delay = 0;
    ge_error_set(&attempt->err, GE_ERR_CREATE, "%s: cannot delete it", path.text);
    return false;
}

static enum ge_verdict run_to_verdict(struct ge_attempt *attempt)
{
    struct ge_journal *journal = &attempt->journal;
    bool fresh = attempt->ticket->fresh.count;
    int status = fresh ? begin_journal(attempt)
                       : ge_journal_load(journal, journal_path(attempt).text, &attempt->err);
    if (status == GE_ERR_NOINPUT && !fresh) {
        ge_log(GE_LOG_ERROR, "%s: job %s has vanished from work/; deliver it again",
               attempt->ticket->path.text, attempt->id);
        return GE_JOB_GONE;
    }
    if (status && !fresh)
        return GE_JOB_WAITS;
    if (!status)
        status = advance(attempt);
    /* A fault that the triage could not save leaves the start open, to count as a crash. */
    struct ge_error ignored;
    if (status && status != GE_ERR_RESTART && journal->reading)
        ge_journal_add(journal, GE_EVENT_PAUSE, NULL, &ignored);
    if ((status && journal->phase > GE_PHASE_CHECKING) || !remove_journal(attempt))
        return GE_JOB_WAITS;
    if (!status)
        return journal->failure.data ? GE_JOB_FAILED : GE_JOB_DONE;
    return status == GE_ERR_NOINPUT ? GE_JOB_GONE : attempt->stray ? GE_JOB_STRAY : GE_JOB_RETURNED;
}

static struct ge_path result_of(const struct ge_journal *journal)
{
    return ge_path_of("%s%s", journal->delivery.folder, journal->publication.result);
}

static void log_verdict(const struct ge_attempt *attempt, enum ge_verdict verdict)
{
    const struct ge_ticket *ticket = attempt->ticket;
    const char *scene = ticket->path.text, *why = attempt->err.text;
    for (int i = 0; verdict == GE_JOB_DONE && i < attempt->warnings.count; i++)
        ge_log(GE_LOG_WARNING, "job %s: %s", attempt->id, attempt->warnings.text[i]);
    if (verdict == GE_JOB_DONE)
        ge_log(GE_LOG_INFO, "%s: done in %.3g s: output/%s (job %s)", scene,
               ge_now() - ticket->started, result_of(&attempt->journal).text, attempt->id);
    else if (verdict == GE_JOB_FAILED)
        ge_log(GE_LOG_ERROR, "%s: failed, and kept in failed/%s: %s", scene, attempt->id,
               attempt->journal.failure.data);
    else if (verdict == GE_JOB_GONE || strcmp(why, ticket->why.text) == 0)
        return;
    else if (verdict == GE_JOB_STRAY)
        ge_log(GE_LOG_WARNING, "incoming/%s: left alone: %s", scene, why);
    else
        ge_log(attempt->delay > 0 ? GE_LOG_NOTICE : GE_LOG_WARNING, "%s: waiting: %s", scene, why);
}

/* With the lock. */
static void record_verdict(const struct ge_attempt *attempt, enum ge_verdict verdict)
{
    struct ge_ticket *ticket = attempt->ticket;
    struct ge_daemon *daemon = ticket->daemon;
    double now = ge_now(), interval = attempt->spool->scan_interval;
    if (verdict == GE_JOB_DONE)
        daemon->recent[daemon->done++ % GE_RECENT_JOBS] =
            (struct ge_recent){ticket->id, ticket->path,          result_of(&attempt->journal),
                               time(NULL), now - ticket->started, attempt->warnings};
    if (verdict == GE_JOB_DONE)
        ge_history_add(&daemon->history, ticket->id, ticket->path.text, &attempt->tally);
    daemon->failed += verdict == GE_JOB_FAILED;

    ticket->backoff = verdict == GE_JOB_RETURNED
                          ? interval
                          : GE_CLAMP(2 * ticket->backoff, fmin(interval, 1), 6 * interval);
    ticket->not_before = now + (attempt->delay > 0 ? attempt->delay : ticket->backoff);
    if (ticket->waiting_since == 0)
        ticket->waiting_since = now;
    if (attempt->journal.phase == GE_PHASE_CLAIMED)
        ticket->output.text[0] = '\0';
    ticket->why = attempt->err;
    ticket->verdict = verdict;
    ticket->ended = true;
}

void *ge_attempt_run(void *argument)
{
    struct ge_ticket *ticket = argument;
    struct ge_daemon *daemon = ticket->daemon;
    struct ge_attempt attempt = {
        .ticket = ticket,
        .root = daemon->root.text,
        .id = ticket->id.text,
        .setup = ge_daemon_setup(daemon),
        .work = ge_path_of("%s/work/%s", daemon->root.text, ticket->id.text),
    };
    attempt.spool = &attempt.setup->recipe.settings.spool;
    enum ge_verdict verdict = run_to_verdict(&attempt);
    ge_intake_shorten(&attempt, attempt.err.text);
    log_verdict(&attempt, verdict);

    pthread_mutex_lock(&daemon->lock);
    record_verdict(&attempt, verdict);
    pthread_mutex_unlock(&daemon->lock);
    ge_wake(daemon->wake_main);
    ge_journal_free(&attempt.journal);
    ge_setup_release(attempt.setup);
    return NULL;
}
