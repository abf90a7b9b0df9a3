/* Decides whether a delivery has wholly arrived, before the claim and again after it. */
#include <errno.h>
#include <math.h>
#include <unistd.h>

#include "base/system.h"
#include "daemon/steps.h"
#include "spool/late.h"
#include "spool/masks.h"

/* A file that is still open is claimed after this many times spool.settle, and then waits in
 * work/, where its writer can go on. */
enum { SETTLES_WHILE_OPEN = 10 };

/* Fails the job. A file of unknown extension is left in incoming/ instead, as it may be no scene.
 */
static int refuse(struct ge_spool_job *job)
{
    if (ge_spool_job_is_claimed(job) || ge_delivery_is_surely_job(&job->journal.delivery))
        return ge_spool_job_fail(job);
    job->unclaimed = true;
    return job->err.status == GE_ERR_SETTING
               ? GE_ERR_SETTING
               : ge_fail(&job->err, GE_ERR_SCENE, "it is no scene that can be read");
}

static int fail_to_examine(struct ge_spool_job *job)
{
    if (errno != ENOENT && errno != ENOTDIR)
        return ge_fail_errno(&job->err, GE_ERR_IO, "%s: cannot examine", ge_spool_job_name(job));
    ge_error_set(&job->err, GE_ERR_NOINPUT, "%s: it has vanished; deliver it again",
                 ge_spool_job_name(job));
    return ge_spool_job_is_claimed(job) ? ge_spool_job_fail(job) : GE_ERR_NOINPUT;
}

static int settle_again(struct ge_spool_job *job, const struct ge_file_stats *stats)
{
    job->entry->stamp = stats->stamp;
    job->entry->since = ge_now();
    ge_error_set(&job->err, GE_ERR_TRUNCATED, "it changed%s, and must settle again",
                 ge_spool_job_is_claimed(job) ? " after it was claimed" : "");
    return ge_spool_job_postpone(job, job->spool->settle);
}

static double time_left(const struct ge_spool_job *job, double limit)
{
    return fmin(limit, job->spool->incomplete_timeout) - (ge_now() - job->entry->since);
}

/* Whether the delivery may yet become complete. One that was claimed as it is has had its time. */
static bool has_time_left(const struct ge_spool_job *job)
{
    return time_left(job, INFINITY) > 0 &&
           !(ge_spool_job_is_claimed(job) && job->entry->stamp == job->journal.stamp);
}

static int await_the_rest(struct ge_spool_job *job)
{
    double left = time_left(job, INFINITY);
    /* The scanner notices changes only in incoming/. */
    return ge_spool_job_postpone(
        job, ge_spool_job_is_claimed(job) ? fmin(left, job->spool->scan_interval) : left);
}

/* Waits for the rest until the time is up, and then fails the job. */
static int await_or_fail(struct ge_spool_job *job)
{
    return has_time_left(job) ? await_the_rest(job) : ge_spool_job_fail(job);
}

/* Returns 0 also if the job has failed. */
static int check_problems(struct ge_spool_job *job, const struct ge_file_stats *stats,
                          const struct ge_file_problems *problems)
{
    struct ge_error *err = &job->err;
    double settle = job->spool->settle;
    double left =
        time_left(job, ge_spool_job_is_claimed(job) ? INFINITY : SETTLES_WHILE_OPEN * settle);
    if (*problems->writing && (left > 0 || ge_spool_job_is_claimed(job))) {
        ge_error_set(err, GE_ERR_TRUNCATED, "%s is still open for writing%s", problems->writing,
                     left > 0 ? "" : "; close it, then gpuenh retry");
        return left > 0 ? ge_spool_job_postpone(job, fmin(left, settle)) : ge_spool_job_fail(job);
    }
    /* A remote writer cannot be seen. But the scene is of use without its sidecar. */
    if (*problems->empty && !stats->ready && !ge_spool_job_is_claimed(job) && left > 0) {
        ge_error_set(err, GE_ERR_TRUNCATED, "%s is still empty", problems->empty);
        return ge_spool_job_postpone(job, left);
    }
    return ge_file_problems_check(problems, stats->ready, err) ? await_or_fail(job) : 0;
}

/* A companion that may be an earlier scene's fails the job: using it and ignoring it could both
 * give a wrong result. */
static int check_companions(struct ge_spool_job *job, int folder)
{
    struct ge_delivery delivery = job->journal.delivery;
    delivery.appeared = job->appeared;
    double settle = job->spool->settle;
    struct ge_path name;
    bool late =
        delivery.is_job && ge_job_folder_has_late(job->root, folder, &delivery, settle, &name);
    int mask = ge_delivery_find_mask(&delivery, job->base.recipe.settings.input.mask);
    for (int i = 1; !late && i < delivery.count; i++) {
        name = ge_path_of("%s", delivery.member[i].name);
        late = (i == mask || ge_affects_result(name.text)) &&
               ge_is_late(job->root, folder, &delivery, i, settle);
    }
    if (!late)
        return 0;
    return ge_fail(
        &job->err, GE_ERR_SETTING,
        "%s came well before the rest of %s, and may be an earlier one's; if so, take it "
        "away, then gpuenh retry",
        name.text, ge_spool_job_name(job));
}

/* Errors that more bytes could cure. */
static bool may_be_incomplete(const struct ge_spool_job *job, int status,
                              const struct ge_file_problems *problems)
{
    if (!ge_delivery_is_surely_job(&job->journal.delivery))
        return status == GE_ERR_TRUNCATED && ge_delivery_is_preallocated(job);
    return status == GE_ERR_TRUNCATED || (status == GE_ERR_SCENE && *problems->zeroed) ||
           (status == GE_ERR_NOINPUT && job->journal.delivery.is_job);
}

static int open_in(struct ge_spool_job *job, int folder)
{
    struct ge_file_problems problems;
    if (ge_delivery_stat(&job->journal.delivery, folder, &job->stats, &problems) != 0)
        return fail_to_examine(job);
    if (job->stats.stamp != job->entry->stamp)
        return settle_again(job, &job->stats);
    if (*problems.irregular) {
        ge_error_set(&job->err, GE_ERR_SCENE,
                     "%s: links, FIFOs and devices are refused; deliver the file itself",
                     problems.irregular);
        return refuse(job);
    }
    int status = check_problems(job, &job->stats, &problems);
    if (status || job->journal.failure.data)
        return status;
    status = ge_delivery_open(job, folder);
    if (!status)
        return !ge_spool_job_is_claimed(job) && check_companions(job, folder)
                   ? ge_spool_job_fail(job)
                   : 0;
    if (status == GE_ERR_CANCELLED) /* while an archive was expanded */
        return ge_spool_job_interrupted(job);
    if (status == GE_ERR_NOMEM || status == GE_ERR_NOSPACE || job->delay > 0)
        return status;
    /* The error may only mean that the files are still being written. */
    int changed = ge_intake_confirm(job);
    if (changed || job->journal.failure.data)
        return changed;
    if (*problems.forbidden) {
        ge_error_set(&job->err, GE_ERR_SCENE,
                     "%s: gpuenhd may not read it; chmod g+r, then gpuenh retry",
                     problems.forbidden);
        return refuse(job);
    }
    return may_be_incomplete(job, status, &problems) ? await_or_fail(job) : refuse(job);
}

int ge_intake_open(struct ge_spool_job *job)
{
    if (!job->journal.reading &&
        ge_journal_add(&job->journal, GE_EVENT_START, NULL, &job->err) != 0)
        return (int)job->err.status;
    int folder = ge_spool_job_open_folder(job, ge_spool_job_is_claimed(job));
    if (folder < 0)
        return fail_to_examine(job);
    int status = open_in(job, folder);
    close(folder);
    return status;
}

int ge_intake_confirm(struct ge_spool_job *job)
{
    int folder = ge_spool_job_open_folder(job, ge_spool_job_is_claimed(job));
    if (folder < 0)
        return fail_to_examine(job);
    struct ge_file_stats stats;
    int status = ge_delivery_stat(&job->journal.delivery, folder, &stats, NULL) != 0
                     ? fail_to_examine(job)
                 : stats.strict_stamp != job->stats.strict_stamp ? settle_again(job, &stats)
                                                                 : 0;
    close(folder);
    return status;
}
