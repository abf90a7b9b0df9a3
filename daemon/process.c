/* Runs a claimed job, stages what it made, and commits to publishing that. */
#include <sys/statvfs.h>
#include <unistd.h>

#include "daemon/gpus.h"
#include "daemon/steps.h"

/* Whether a GPU or the job is at fault shows in the next processes; see scheduler/triage.h. */
static int ask_for_restart(struct ge_spool_job *job)
{
    struct ge_error ignored;
    ge_journal_add(&job->journal, GE_EVENT_FAULT, job->err.text, &ignored);
    job->err.status = GE_ERR_RESTART;
    ge_daemon_abort(job->entry->daemon, &job->err);
    return GE_ERR_RESTART;
}

static int handle_engine_error(struct ge_spool_job *job, int status)
{
    struct ge_job_entry *entry = job->entry;
    switch (status) {
    case GE_ERR_RESTART:
    case GE_ERR_DEVICE:
        return ask_for_restart(job);
    case GE_ERR_CANCELLED:
        return ge_spool_job_interrupted(job);
    case GE_ERR_NOSPACE:
    case GE_ERR_NOMEM:
    case GE_ERR_DEVICE_MEMORY:
        return status;
    case GE_ERR_IO:
    case GE_ERR_CREATE:
        if (++entry->io_errors < job->spool->attempts)
            return status;
        break;
    default:
        break;
    }
    int changed = ge_intake_confirm(job);
    return changed || job->journal.failure.data ? changed : ge_spool_job_fail(job);
}

/* Without this, a job that cannot fit would fill the disk again and again under the others. */
static int check_space(struct ge_spool_job *job, int fd)
{
    struct statvfs disk;
    if (!job->entry->bytes_when_full || fstatvfs(fd, &disk) != 0 ||
        (uint64_t)disk.f_bavail * disk.f_frsize > job->entry->bytes_when_full)
        return 0;
    char size[16];
    return ge_fail(&job->err, GE_ERR_NOSPACE,
                   "No space left on device: the result needs more than %s; free some for output/",
                   ge_format_bytes(size, job->entry->bytes_when_full));
}

/* Returns 0 with no rows if the job has failed or was cancelled. */
static int make_products(struct ge_spool_job *job)
{
    struct ge_job_entry *entry = job->entry;
    const struct ge_products *products = &job->base.products;
    if (check_space(job, products->fd))
        return GE_ERR_NOSPACE;
    int status = ge_gpus_run(job);
    struct stat info;
    if (status == GE_ERR_NOSPACE && fstat(products->fd, &info) == 0)
        entry->bytes_when_full = GE_MAX(entry->bytes_when_full, (uint64_t)info.st_blocks * 512);
    if (status)
        return handle_engine_error(job, status);
    job->figures = ge_job_figures_of(&job->base.result);
    if (ge_job_stage(&job->base, entry->daemon->engine, &job->err))
        return (int)job->err.status;
    if (ge_sync_path(products->scratch_dir.text) != 0)
        return ge_fail_errno(&job->err, GE_ERR_IO, "cannot sync the result's folder");
    ge_job_log_measured(&job->base);
    return ge_intake_confirm(job);
}

static int stage(struct ge_spool_job *job, struct ge_publication *publication)
{
    struct ge_output output = {job, publication, false};
    int status = ge_choose_name(job, publication);
    if (status)
        return status == GE_ERR_SETTING ? ge_spool_job_fail(job) : status;
    status = ge_output_open(&output);
    if (status)
        return status;
    status = make_products(job);
    close(job->base.products.fd);
    return status;
}

int ge_process(struct ge_spool_job *job)
{
    ge_output_discard(job);
    unlink(GE_PATH("%s/" GE_ERROR_FILE, job->work.text));
    unlink(GE_PATH("%s/" GE_ORIGIN_FILE, job->work.text));
    job->base.warnings.count = 0;

    struct ge_publication publication = {0};
    int status = ge_intake_open(job);
    if (!status && job->base.source)
        status = stage(job, &publication);
    publication.rows = job->base.products.rows;
    if (!status && publication.rows.data && !job->journal.failure.data && !job->entry->cancelled)
        status = ge_journal_publish(&job->journal, &publication, &job->err);
    else
        ge_output_discard(job);
    ge_job_close(&job->base);
    return status;
}
