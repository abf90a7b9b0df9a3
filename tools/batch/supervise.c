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
#include "io/remote/transfer.h"
#include "tools/batch/batch.h"

/* For each GPU, with no scene enhanced in between. Past this, every scene would fail. */
#define MAX_GPU_FAULTS 8

static _Noreturn void worker_main(const struct ge_batch *batch,
                                  const struct ge_progress *interrupts, pid_t parent)
{
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)
        _exit(EX_OSERR);
    if (!ge_batch_work(batch, interrupts))
        _exit(EX_TEMPFAIL); /* a lost GPU is not to be touched, even to let go of it */
    exit(EX_OK);
}

/* Sets `outcome` as waitpid() does. */
static int run_worker(const struct ge_batch *batch, const struct ge_progress *interrupts,
                      int *outcome, struct ge_error *err)
{
    int lifeline[2]; /* closes when the worker ends */
    if (pipe2(lifeline, O_CLOEXEC) != 0)
        return ge_fail_errno(err, GE_ERR_NOMEM, "cannot start a worker process");
    fflush(stdout);
    ge_transfers_stop(); /* or the worker would inherit their connections, but not the threads */
    pid_t parent = getpid(), worker = fork();
    if (worker == 0)
        worker_main(batch, interrupts, parent);
    int status = worker < 0 ? ge_fail_errno(err, GE_ERR_NOMEM, "cannot start a worker process") : 0;
    close(lifeline[1]);
    while (!status && poll(&(struct pollfd){.fd = lifeline[0]}, 1, 100) <= 0)
        if (interrupts->cancel)
            batch->shared->stop = true;
    close(lifeline[0]);
    if (!status && TEMP_FAILURE_RETRY(waitpid(worker, outcome, 0)) < 0)
        status = ge_fail_errno(err, GE_ERR_IO, "lost the worker process");
    return status;
}

static int record_crash(const struct ge_batch *batch, int outcome, struct ge_error *err)
{
    struct ge_path cause = WIFSIGNALED(outcome) ? ge_path_of("%s", strsignal(WTERMSIG(outcome)))
                                                : ge_path_of("exit code %d", WEXITSTATUS(outcome));
    bool killed = WIFSIGNALED(outcome) && WTERMSIG(outcome) == SIGKILL;
    const char *remedy = killed ? "if memory ran out, lower engine.memory" : "please report it";
    int running = ge_batch_count(batch, GE_BATCH_RUNNING);
    if (!running && !ge_batch_count(batch, GE_BATCH_ALONE))
        return ge_fail(err, GE_ERR_RESTART, "the worker process died between scenes (%s); %s",
                       cause.text, remedy);
    if (running)
        ge_log(GE_LOG_WARNING, "the worker process died (%s); trying its scenes one by one",
               cause.text);
    for (int i = 0; i < batch->scenes.count; i++) {
        if (batch->shared->state[i] == GE_BATCH_RUNNING)
            batch->shared->state[i] = GE_BATCH_SUSPECT;
        if (batch->shared->state[i] != GE_BATCH_ALONE)
            continue;
        struct ge_error crash;
        ge_error_set(&crash, killed ? GE_ERR_NOMEM : GE_ERR_SCENE,
                     "the worker process died on it twice (%s); %s", cause.text, remedy);
        ge_batch_fail_scene(batch, i, &crash);
    }
    return ge_batch_recover(batch, err);
}

int ge_batch_supervise(const struct ge_batch *batch, const struct ge_progress *interrupts,
                       struct ge_error *err)
{
    struct ge_batch_progress *shared = batch->shared;
    signal(SIGCHLD, SIG_DFL); /* if ignored, the worker's outcome would be lost */
    while (ge_batch_count(batch, GE_BATCH_WAITING) || ge_batch_count(batch, GE_BATCH_SUSPECT)) {
        int outcome = 0;
        if (run_worker(batch, interrupts, &outcome, err))
            return (int)err->status;
        bool gpu_lost = WIFEXITED(outcome) && WEXITSTATUS(outcome) == EX_TEMPFAIL;
        if (outcome && !gpu_lost && record_crash(batch, outcome, err))
            return (int)err->status;
        if (shared->fatal.status)
            return ge_fail(err, shared->fatal.status, "%s", shared->fatal.text);
        if (shared->stop || interrupts->cancel)
            return ge_fail(err, GE_ERR_CANCELLED, "stopped; run the same command to go on");
        if (gpu_lost && ++shared->gpu_faults >= MAX_GPU_FAULTS * shared->gpus)
            return ge_fail(
                err, GE_ERR_DEVICE,
                "a GPU failed %d times in a row; try one scene with `gpuenh run`, or use -d cpu",
                shared->gpu_faults);
    }
    return 0;
}
