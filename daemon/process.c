/* Runs a claimed job, stages what it made, and commits to publishing that. */
#include "daemon/attempt.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/system.h"
#include "daemon/gpus.h"
#include "job/speedlog.h"

/* Whether a GPU or the job is at fault shows in the next processes; see scheduler/triage.h. */
static int ask_for_restart(struct ge_attempt *attempt)
{
    struct ge_error ignored;
    ge_journal_add(&attempt->journal, GE_EVENT_FAULT, attempt->err.text, &ignored);
    attempt->err.status = GE_ERR_RESTART;
    ge_daemon_abort(attempt->ticket->daemon, &attempt->err);
    return GE_ERR_RESTART;
}

static int judge_engine_error(struct ge_attempt *attempt, const struct ge_opened *opened,
                              int status)
{
    struct ge_ticket *ticket = attempt->ticket;
    switch (status) {
    case GE_ERR_RESTART:
    case GE_ERR_DEVICE:
        return ask_for_restart(attempt);
    case GE_ERR_CANCELLED:
        if (ticket->cancelled)
            return 0; /* the next step sees to it */
        ge_error_set(&attempt->err, GE_ERR_CANCELLED, "it will run again at the next start");
        return ge_attempt_postpone(attempt, 0);
    case GE_ERR_NOSPACE:
    case GE_ERR_NOMEM:
    case GE_ERR_DEVICE_MEMORY:
        return status;
    case GE_ERR_IO:
    case GE_ERR_CREATE:
        if (++ticket->errors < attempt->spool->attempts)
            return status;
        break;
    default:
        break;
    }
    int changed = ge_intake_confirm(attempt, opened);
    return changed || attempt->journal.failure.data ? changed : ge_attempt_doom(attempt);
}

/* Without this, a job that cannot fit would fill the disk again and again under the others. */
static int check_space(struct ge_attempt *attempt, int fd)
{
    struct statvfs disk;
    if (!attempt->ticket->space_short || fstatvfs(fd, &disk) != 0 ||
        (uint64_t)disk.f_bavail * disk.f_frsize > attempt->ticket->space_short)
        return 0;
    char size[16];
    return ge_fail(&attempt->err, GE_ERR_NOSPACE,
                   "No space left on device: the result needs more than %s; free some for output/",
                   ge_format_bytes(size, attempt->ticket->space_short));
}

static int run_engine(struct ge_attempt *attempt, const struct ge_opened *opened, int fd,
                      const struct ge_publication *publication, struct ge_result *result)
{
    struct ge_ticket *ticket = attempt->ticket;
    struct ge_path scratch = ge_output_staging(attempt, publication->staged_in_output);
    struct ge_path name =
        ge_path_of("output/%s%s", attempt->journal.delivery.folder, publication->result);
    const struct ge_job_spec job = {
        .recipe = &opened->setup.recipe,
        .source = opened->source,
        .fd = fd,
        .name = name.text,
        .scratch_dir = scratch.text,
        .warnings = &attempt->warnings,
        .progress = &ticket->progress,
    };
    double called = ge_now();
    int status = ge_gpus_run(attempt, &job, result);
    /* The engine's total leaves out the measuring of the baseline, and so does the job's. */
    if (!status)
        result->timing[result->timings - 1].seconds += called - ticket->started;
    struct stat info;
    if (status == GE_ERR_NOSPACE && fstat(fd, &info) == 0)
        ticket->space_short = GE_MAX(ticket->space_short, (uint64_t)info.st_blocks * 512);
    return status;
}

static int stage_text(struct ge_attempt *attempt, enum ge_product product,
                      struct ge_publication *publication, const struct ge_text *text)
{
    int fd = -1;
    int status = ge_output_stage(attempt, product, publication, &fd);
    if (!status && ge_fill_file(fd, text->data, text->length) != 0)
        return ge_fail_errno(&attempt->err, GE_ERR_IO, "cannot write the %s",
                             product == GE_REPORT ? "report" : "quicklook");
    return status;
}

static int stage_report(struct ge_attempt *attempt, struct ge_publication *publication,
                        struct ge_result *result)
{
    for (int i = 0; i < attempt->warnings.count; i++)
        ge_intake_shorten(attempt, attempt->warnings.text[i]);
    struct ge_engine_info engine;
    ge_engine_info(attempt->ticket->daemon->engine, &engine);
    const struct ge_outcome outcome = {
        .job = attempt->id,
        .scene = attempt->ticket->path.text,
        .output = publication->result,
        .finished = time(NULL),
        .result = result,
        .engine = &engine,
        .warnings = &attempt->warnings,
    };
    attempt->tally = ge_tally_of(result);
    struct ge_text report = {0};
    int status = ge_report_format(&outcome, &report, &attempt->err);
    if (!status)
        status = stage_text(attempt, GE_REPORT, publication, &report);
    free(report.data);
    return status ? status : ge_speedlog_format(&outcome, &publication->rows, &attempt->err);
}

/* Stages the rest. Returns 0 with no rows if the job is doomed. */
static int stage_all(struct ge_attempt *attempt, const struct ge_opened *opened, int fd,
                     struct ge_publication *publication, struct ge_result *result)
{
    int status = check_space(attempt, fd);
    if (status)
        return status;
    status = run_engine(attempt, opened, fd, publication, result);
    if (status)
        return judge_engine_error(attempt, opened, status);
    double returned = ge_now();
    if (result->quicklook.length)
        status = stage_text(attempt, GE_PREVIEW, publication, &result->quicklook);
    result->timing[result->timings - 1].seconds += ge_now() - returned;
    if (!status)
        status = stage_report(attempt, publication, result);
    if (status || !ge_sync_path(ge_output_staging(attempt, publication->staged_in_output).text))
        return status;
    return ge_fail_errno(&attempt->err, GE_ERR_IO, "cannot sync the result's folder");
}

static int produce(struct ge_attempt *attempt, const struct ge_opened *opened,
                   struct ge_publication *publication)
{
    int status = ge_output_name(attempt, &opened->setup.recipe.settings.output, publication);
    if (status)
        return status == GE_ERR_SETTING ? ge_attempt_doom(attempt) : status;
    int fd = -1;
    status = ge_output_stage(attempt, GE_RESULT, publication, &fd);
    if (status)
        return status;
    struct ge_result result = {0};
    status = stage_all(attempt, opened, fd, publication, &result);
    if (!status)
        ge_result_log_measured(&result, attempt->ticket->path.text);
    ge_result_free(&result);
    close(fd);
    return status || !publication->rows.data ? status : ge_intake_confirm(attempt, opened);
}

static void tidy(const struct ge_attempt *attempt)
{
    ge_output_discard(attempt);
    unlink(GE_PATH("%s/" GE_ERROR_FILE, attempt->work.text));
    unlink(GE_PATH("%s/" GE_ORIGIN_FILE, attempt->work.text));
}

int ge_process(struct ge_attempt *attempt)
{
    struct ge_opened opened = {0};
    struct ge_publication publication = {0};
    tidy(attempt);
    attempt->warnings.count = 0;
    int status = ge_intake_open(attempt, &opened);
    if (!status && opened.source)
        status = produce(attempt, &opened, &publication);
    ge_intake_close(&opened);

    if (!status && publication.rows.data && !attempt->journal.failure.data &&
        !attempt->ticket->cancelled)
        status = ge_journal_publish(&attempt->journal, &publication, &attempt->err);
    else
        ge_output_discard(attempt);
    free(publication.rows.data);
    return status;
}
