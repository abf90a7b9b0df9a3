/* Moves a delivery from incoming/ to work/ID, one file at a time. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/publish.h"
#include "daemon/steps.h"
#include "spool/late.h"

/* The headers are read only now that there is a journal, so that a scene which crashes its reader
 * is set aside like any other. */
int ge_claim_check(struct ge_spool_job *job)
{
    int status = 0;
    if (!job->journal.failure.data) {
        status = ge_intake_open(job);
        ge_job_close(&job->base);
    }
    return status ? status : ge_journal_add(&job->journal, GE_EVENT_CLAIM, NULL, &job->err);
}

/* `held` is the file if it was opened beforehand, or else -1. */
static int copy_member(int from, int to, const char *name, int held)
{
    int fd = held >= 0 ? held : ge_open_regular(from, name);
    if (fd < 0)
        return errno == EINVAL || errno == EACCES ? ge_move(from, name, to, name) : -1;
    int status = ge_copy_file(fd, to, ".copy") != 0 ? -1 : renameat(to, ".copy", to, name);
    if (held < 0)
        close(fd);
    return status;
}

/* What has been moved before stays: a file of that name in incoming/ is a new delivery. */
static int move_member(int from, int to, const struct ge_member *member, int held)
{
    if (ge_exists(to, member->name))
        return 0;
    if (errno != ENOENT)
        return -1;
    if (from < 0)
        return -1; /* its folder has gone */
    return member->shared ? copy_member(from, to, member->name, held)
                          : ge_move(from, member->name, to, member->name);
}

/* While the scene has not moved, nothing has, and the job can still be dropped. */
static int withdraw(struct ge_spool_job *job)
{
    const char *name = ge_spool_job_name(job);
    bool forbidden = errno == EACCES || errno == EPERM;
    int status = ge_fail_errno(&job->err, errno == ENOENT ? GE_ERR_NOINPUT : GE_ERR_CREATE,
                               "%s: cannot move it to work/%s", name,
                               forbidden ? " (gpuenhd must be able to write to its folder)" : "");
    if (rmdir(job->work.text) == 0)
        job->journal.phase = GE_PHASE_CHECKING;
    return status;
}

static int move_in_order(struct ge_spool_job *job, int from, int to, const int *held)
{
    const struct ge_delivery *delivery = &job->journal.delivery;
    if (move_member(from, to, &delivery->member[0], -1) != 0)
        return withdraw(job);
    if (ge_late_record_claim(job->root, delivery, job->journal.path.text) != 0)
        return ge_fail_errno(&job->err, GE_ERR_CREATE, "%s: cannot note the claim", job->root);
    for (int i = 1; i < delivery->count; i++)
        if (move_member(from, to, &delivery->member[i], held[i]) != 0 && errno != ENOENT)
            return ge_fail_errno(&job->err, GE_ERR_CREATE, "%s: cannot move it to work/",
                                 delivery->member[i].name);
    if (ge_sync_folder(to) != 0 || (from >= 0 && ge_sync_folder(from) != 0))
        return ge_fail_errno(&job->err, GE_ERR_IO, "%s: cannot sync", job->work.text);
    return ge_journal_add(&job->journal, GE_EVENT_CLAIMED, NULL, &job->err);
}

/* Once this scene has left, the next may take a file that they share. So those are opened first. */
static int move_members(struct ge_spool_job *job, int from, int to)
{
    const struct ge_delivery *delivery = &job->journal.delivery;
    int count = delivery->count, *held = calloc((size_t)count, sizeof *held);
    if (!held)
        return ge_fail_memory(&job->err);
    for (int i = 0; i < count; i++)
        held[i] = delivery->member[i].shared ? ge_open_regular(from, delivery->member[i].name) : -1;
    int status = move_in_order(job, from, to, held);
    for (int i = 0; i < count; i++)
        if (held[i] >= 0)
            close(held[i]);
    free(held);
    return status;
}

int ge_claim_move(struct ge_spool_job *job)
{
    int status = ge_journal_sync(&job->journal, &job->err);
    if (status)
        return status;
    /* One sync of work/ covers both the journal's name and the new folder's. */
    bool made = (mkdir(job->work.text, 0777) == 0 || errno == EEXIST) &&
                ge_sync_path(GE_PATH("%s/work", job->root)) == 0;
    int to = made ? ge_spool_job_open_folder(job, true) : -1;
    if (to < 0)
        return ge_fail_errno(&job->err, GE_ERR_CREATE, "%s: cannot make the folder",
                             job->work.text);
    int from = ge_spool_job_open_folder(job, false);
    if (from >= 0 || errno == ENOENT || errno == ENOTDIR)
        status = move_members(job, from, to);
    else
        status = ge_fail_errno(&job->err, GE_ERR_IO, "incoming/%s: cannot open",
                               job->journal.delivery.folder);
    if (from >= 0)
        close(from);
    close(to);
    return status;
}
