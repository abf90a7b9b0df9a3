/* The scenes run in a child process. One that crashes a decoder, or poisons the GPU's context,
 * would otherwise end this run and every rerun at the same place. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <sysexits.h>
#include <unistd.h>

#include "base/log.h"
#include "tools/batch/batch.h"

/* For each GPU, with no scene enhanced in between. Past this, every scene would fail. */
#define MOST_GPU_FAULTS 8

int ge_bulk_count(const struct ge_bulk *bulk, enum ge_fate fate)
{
    int count = 0;
    for (int i = 0; i < bulk->roster.count; i++)
        count += bulk->tally->fate[i] == fate;
    return count;
}

static _Noreturn void be_worker(const struct ge_bulk *bulk, const struct ge_progress *interrupts,
                                pid_t parent)
{
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)
        _exit(EX_OSERR);
    if (!ge_bulk_work(bulk, interrupts))
        _exit(EX_TEMPFAIL); /* a lost GPU is not to be touched, even to let go of it */
    exit(EX_OK);
}

/* Sets `outcome` as waitpid() does. */
static int run_worker(const struct ge_bulk *bulk, const struct ge_progress *interrupts,
                      int *outcome, struct ge_error *err)
{
    int lifeline[2]; /* closes when the worker ends */
    if (pipe2(lifeline, O_CLOEXEC) != 0)
        return ge_fail_errno(err, GE_ERR_NOMEM, "cannot start a worker process");
    fflush(stdout);
    pid_t parent = getpid(), worker = fork();
    if (worker == 0)
        be_worker(bulk, interrupts, parent);
    int status = worker < 0 ? ge_fail_errno(err, GE_ERR_NOMEM, "cannot start a worker process") : 0;
    close(lifeline[1]);
    while (!status && poll(&(struct pollfd){.fd = lifeline[0]}, 1, 100) <= 0)
        if (interrupts->cancel)
            bulk->tally->stop = true;
    close(lifeline[0]);
    if (!status && TEMP_FAILURE_RETRY(waitpid(worker, outcome, 0)) < 0)
        status = ge_fail_errno(err, GE_ERR_IO, "lost the worker process");
    return status;
}

static int judge_crash(const struct ge_bulk *bulk, int outcome, struct ge_error *err)
{
    struct ge_path cause = WIFSIGNALED(outcome) ? ge_path_of("%s", strsignal(WTERMSIG(outcome)))
                                                : ge_path_of("exit code %d", WEXITSTATUS(outcome));
    bool killed = WIFSIGNALED(outcome) && WTERMSIG(outcome) == SIGKILL;
    const char *remedy = killed ? "if memory ran out, lower engine.memory" : "please report it";
    int running = ge_bulk_count(bulk, GE_RUNNING);
    if (!running && !ge_bulk_count(bulk, GE_ALONE))
        return ge_fail(err, GE_ERR_RESTART, "the worker process died between scenes (%s); %s",
                       cause.text, remedy);
    if (running)
        ge_log(GE_LOG_WARNING, "the worker process died (%s); trying its scenes one by one",
               cause.text);
    for (int i = 0; i < bulk->roster.count; i++) {
        if (bulk->tally->fate[i] == GE_RUNNING)
            bulk->tally->fate[i] = GE_SUSPECT;
        if (bulk->tally->fate[i] != GE_ALONE)
            continue;
        struct ge_error crash;
        ge_error_set(&crash, killed ? GE_ERR_NOMEM : GE_ERR_SCENE,
                     "the worker process died on it twice (%s); %s", cause.text, remedy);
        ge_bulk_fail(bulk, i, &crash);
    }
    return ge_bulk_recover(bulk, err);
}

int ge_bulk_supervise(const struct ge_bulk *bulk, const struct ge_progress *interrupts,
                      struct ge_error *err)
{
    struct ge_tally *tally = bulk->tally;
    signal(SIGCHLD, SIG_DFL); /* if ignored, the worker's outcome would be lost */
    while (ge_bulk_count(bulk, GE_WAITING) || ge_bulk_count(bulk, GE_SUSPECT)) {
        int outcome = 0;
        if (run_worker(bulk, interrupts, &outcome, err))
            return (int)err->status;
        bool gpu_lost = WIFEXITED(outcome) && WEXITSTATUS(outcome) == EX_TEMPFAIL;
        if (outcome && !gpu_lost && judge_crash(bulk, outcome, err))
            return (int)err->status;
        if (tally->fatal.status)
            return ge_fail(err, tally->fatal.status, "%s", tally->fatal.text);
        if (tally->stop || interrupts->cancel)
            return ge_fail(err, GE_ERR_CANCELLED, "stopped; run the same command to go on");
        if (gpu_lost && ++tally->gpu_faults >= MOST_GPU_FAULTS * tally->gpus)
            return ge_fail(
                err, GE_ERR_DEVICE,
                "a GPU failed %d times in a row; try one scene with `gpuenh run`, or use -d cpu",
                tally->gpu_faults);
    }
    return 0;
}
