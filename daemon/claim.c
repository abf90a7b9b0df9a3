/* Moves a delivery from incoming/ to work/ID, one file at a time. */
#include "daemon/attempt.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/publish.h"
#include "spool/late.h"

/* The headers are read only now that there is a journal, so that a scene which crashes its reader
 * is set aside like any other. */
int ge_claim_check(struct ge_attempt *attempt)
{
    int status = 0;
    if (!attempt->journal.failure.data) {
        struct ge_opened opened = {0};
        status = ge_intake_open(attempt, &opened);
        ge_intake_close(&opened);
    }
    return status ? status : ge_journal_add(&attempt->journal, GE_EVENT_CLAIM, NULL, &attempt->err);
}

static int copy_member(int from, int to, const char *name)
{
    int fd = ge_open_regular(from, name);
    if (fd < 0)
        return errno == EINVAL || errno == EACCES ? ge_move(from, name, to, name) : -1;
    int status = ge_copy_file(fd, to, ".copy") != 0 ? -1 : renameat(to, ".copy", to, name);
    close(fd);
    return status;
}

/* What an earlier attempt has moved stays: a file of that name in incoming/ is a new delivery. */
static int move_member(int from, int to, const struct ge_member *member)
{
    if (ge_exists(to, member->name))
        return 0;
    if (errno != ENOENT)
        return -1;
    if (from < 0)
        return -1; /* its folder has gone */
    return member->shared ? copy_member(from, to, member->name)
                          : ge_move(from, member->name, to, member->name);
}

/* While the scene has not moved, nothing has, and the job can still be dropped. */
static int withdraw(struct ge_attempt *attempt)
{
    const char *name = attempt->journal.delivery.member[0].name;
    bool forbidden = errno == EACCES || errno == EPERM;
    int status = ge_fail_errno(&attempt->err, errno == ENOENT ? GE_ERR_NOINPUT : GE_ERR_CREATE,
                               "%s: cannot move it to work/%s", name,
                               forbidden ? " (gpuenhd must be able to write to its folder)" : "");
    if (rmdir(attempt->work.text) == 0)
        attempt->journal.phase = GE_PHASE_CHECKING;
    return status;
}

static int move_members(struct ge_attempt *attempt, int from, int to)
{
    const struct ge_delivery *delivery = &attempt->journal.delivery;
    if (move_member(from, to, &delivery->member[0]) != 0)
        return withdraw(attempt);
    if (ge_late_record_claim(attempt->root, delivery, attempt->journal.path.text) != 0)
        return ge_fail_errno(&attempt->err, GE_ERR_CREATE, "%s: cannot note the claim",
                             attempt->root);
    for (int i = 1; i < delivery->count; i++)
        if (move_member(from, to, &delivery->member[i]) != 0 && errno != ENOENT)
            return ge_fail_errno(&attempt->err, GE_ERR_CREATE, "%s: cannot move it to work/",
                                 delivery->member[i].name);
    if (ge_sync_folder(to) != 0 || (from >= 0 && ge_sync_folder(from) != 0))
        return ge_fail_errno(&attempt->err, GE_ERR_IO, "%s: cannot sync", attempt->work.text);
    return ge_journal_add(&attempt->journal, GE_EVENT_CLAIMED, NULL, &attempt->err);
}

int ge_claim_move(struct ge_attempt *attempt)
{
    int status = ge_journal_sync(&attempt->journal, &attempt->err);
    if (status)
        return status;
    /* One sync of work/ covers both the journal's name and the new folder's. */
    bool made = (mkdir(attempt->work.text, 0777) == 0 || errno == EEXIST) &&
                ge_sync_path(GE_PATH("%s/work", attempt->root)) == 0;
    int to = made ? ge_intake_folder(attempt, true) : -1;
    if (to < 0)
        return ge_fail_errno(&attempt->err, GE_ERR_CREATE, "%s: cannot make the folder",
                             attempt->work.text);
    int from = ge_intake_folder(attempt, false);
    if (from >= 0 || errno == ENOENT || errno == ENOTDIR)
        status = move_members(attempt, from, to);
    else
        status = ge_fail_errno(&attempt->err, GE_ERR_IO, "incoming/%s: cannot open",
                               attempt->journal.delivery.folder);
    if (from >= 0)
        close(from);
    close(to);
    return status;
}
