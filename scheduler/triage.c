#include "scheduler/triage.h"

#include <stdio.h>
#include <string.h>
#include <time.h>

#include "kernels/selftest.h"

#define MEMORY_SECONDS INT64_C(86400) /* for which a fault counts against a GPU */
#define MOST_FAULTS 2                 /* of its own, for a GPU that is not the last */
#define MOST_SET_ASIDE 3              /* jobs in a row, for the last */

#define EACH_FAULT(triage, each)                                                                   \
    for (__auto_type(each) = (triage)->fault; (each) < (triage)->fault + (triage)->faults; (each)++)

/* The GPUs in service, each once. */
struct live_gpus {
    struct ge_engine_info engine;
    int count;
    const struct ge_device *at[GE_MAX_WORKERS];
};

static bool same(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

static void list_live_gpus(struct ge_engine *engine, struct live_gpus *live)
{
    ge_engine_info(engine, &live->engine);
    live->count = 0;
    for (int i = 0; i < live->engine.workers; i++) {
        const struct ge_device *device = &live->engine.worker[i].device;
        int at = 0;
        while (at < live->count && !same(live->at[at]->uuid, device->uuid))
            at++;
        if (at == live->count && *device->uuid && !live->engine.worker[i].failed)
            live->at[live->count++] = device;
    }
}

static void drop_fault(struct ge_triage *triage, int index)
{
    memmove(&triage->fault[index], &triage->fault[index + 1],
            (size_t)(--triage->faults - index) * sizeof *triage->fault);
}

static struct ge_gpu_fault *add_fault(struct ge_triage *triage, const char *uuid, const char *job,
                                      const char *cause)
{
    if (triage->faults == GE_MAX_GPU_FAULTS) {
        int oldest = 0;
        while (oldest < triage->faults - 1 && triage->fault[oldest].outcome == GE_FAULT_OPEN)
            oldest++;
        drop_fault(triage, oldest);
    }
    struct ge_gpu_fault *fault = &triage->fault[triage->faults++];
    *fault = (struct ge_gpu_fault){.process = triage->process, .time = time(NULL)};
    snprintf(fault->uuid, sizeof fault->uuid, "%s", uuid);
    snprintf(fault->job, sizeof fault->job, "%s", job);
    ge_printable(fault->cause, sizeof fault->cause, cause);
    triage->changes++;
    return fault;
}

static bool is_open_for(const struct ge_gpu_fault *fault, const char *job)
{
    return fault->outcome == GE_FAULT_OPEN && same(fault->job, job);
}

static void close_faults(struct ge_triage *triage, const char *job, enum ge_fault_outcome outcome)
{
    EACH_FAULT(triage, fault)
    {
        if (is_open_for(fault, job)) {
            fault->outcome = outcome;
            triage->changes++;
        }
    }
}

/* Its faults go, so that it starts afresh when the operator takes it back. */
static const char *mark_bad(struct ge_triage *triage, const char *uuid, const char *reason,
                            const char *cause)
{
    struct ge_bad_gpu *bad = &triage->bad[GE_MIN(triage->bad_gpus, GE_MAX_WORKERS - 1)];
    triage->bad_gpus = (int)(bad - triage->bad) + 1;
    snprintf(bad->uuid, sizeof bad->uuid, "%s", uuid);
    snprintf(bad->cause, sizeof bad->cause, "%s: %.400s", reason, cause);
    for (int i = triage->faults - 1; i >= 0; i--) {
        struct ge_gpu_fault *fault = &triage->fault[i];
        if (same(fault->uuid, uuid) && fault->outcome == GE_FAULT_JOB_SET_ASIDE)
            fault->outcome = GE_FAULT_JOB_CLEARED;
        else if (same(fault->uuid, uuid))
            drop_fault(triage, i);
    }
    triage->changes++;
    return bad->cause;
}

int ge_triage_open_engine(struct ge_triage *triage, struct ge_engine **engine,
                          const struct ge_engine_settings *settings, const struct ge_backend *gpus,
                          struct ge_error *err)
{
    triage->process++;
    const char *left_out[GE_MAX_WORKERS + 1] = {0};
    for (int i = 0; i < triage->bad_gpus; i++)
        left_out[i] = triage->bad[i].uuid;
    return ge_engine_open_without(engine, settings, gpus, left_out, err);
}

bool ge_triage_suspects(const struct ge_triage *triage, const char *job)
{
    bool open = false;
    EACH_FAULT(triage, fault)
    {
        open |= is_open_for(fault, job);
    }
    return open;
}

void ge_triage_forget(struct ge_triage *triage, const char *job)
{
    close_faults(triage, job, GE_FAULT_DISMISSED);
}

/* What one GPU has done to one job, and to others. */
struct history {
    int faults;
    bool isolated;
    const char *cause; /* the latest */
    bool others;       /* were caught there too */
    int set_aside;     /* other jobs of built-in stages, since it last completed one */
};

static struct history history_of(const struct ge_triage *triage, const char *uuid, const char *job)
{
    struct history history = {0};
    const char *counted = "";
    EACH_FAULT(triage, fault)
    {
        if (!same(fault->uuid, uuid))
            continue;
        history.others |= !same(fault->job, job);
        if (is_open_for(fault, job)) {
            history.faults++;
            history.isolated |= fault->isolated;
            history.cause = fault->cause;
        } else if (fault->outcome == GE_FAULT_JOB_SET_ASIDE && fault->built_in && fault->isolated &&
                   !same(fault->job, counted) && !same(fault->job, job)) {
            history.set_aside++;
            counted = fault->job;
        }
    }
    return history;
}

static int fail_for(const char *uuid, const char *cause, struct ge_error *err)
{
    return ge_fail(err, GE_ERR_RESTART, "restarting without %s: %s", uuid, cause);
}

/* `last_chance`: the job is about to be set aside. Until then the last GPU is given the benefit of
 * the doubt, since jobs may still get through between its faults. */
static int examine(struct ge_triage *triage, const struct live_gpus *live, int index,
                   const struct ge_triage_job *job, bool last_chance, struct ge_error *err)
{
    const char *uuid = live->at[index]->uuid;
    struct history history = history_of(triage, uuid, job->name);
    if (!history.faults || !history.others || (live->count == 1 && !last_chance))
        return 0;
    int status = ge_self_test(live->at[index], err);
    if (status == GE_ERR_DEVICE || status == GE_ERR_RESTART)
        return fail_for(uuid, mark_bad(triage, uuid, "it failed a self-test", err->text), err);
    /* Some faults need more load than a self-test gives. */
    if (live->count == 1 && ge_recipe_is_built_in(job->recipe) &&
        history.set_aside + 1 >= MOST_SET_ASIDE)
        return fail_for(
            uuid, mark_bad(triage, uuid, "it failed on scene after scene", history.cause), err);
    return 0;
}

int ge_triage_begin(struct ge_triage *triage, struct ge_engine *engine, struct ge_triage_job *job,
                    struct ge_error *err)
{
    *job->only_gpu = '\0';
    if (!ge_triage_suspects(triage, job->name))
        return 0;
    struct live_gpus live;
    list_live_gpus(engine, &live);
    const struct ge_device *next = NULL;
    const char *cause = NULL;
    int faults = 0;
    for (int i = 0; i < live.count; i++) {
        struct history history = history_of(triage, live.at[i]->uuid, job->name);
        if (!history.isolated && (!next || history.faults))
            next = live.at[i];
        faults += history.faults;
        cause = history.cause ? history.cause : cause;
    }
    if (!cause) /* the GPUs that it faulted on are gone */
        return 0;
    if (!next && faults < job->attempts)
        next = live.at[0];
    for (int i = 0; i < live.count; i++)
        if (examine(triage, &live, i, job, !next, err))
            return GE_ERR_RESTART;
    if (next) {
        memcpy(job->only_gpu, next->uuid, sizeof job->only_gpu);
        return 0;
    }
    close_faults(triage, job->name, GE_FAULT_JOB_SET_ASIDE);
    return ge_fail(err, GE_ERR_SCENE, "set aside, as it made %s GPU fail, %d times in all: %s",
                   live.count > 1 ? "every" : "the", faults, cause);
}

/* A fault is the GPU's own once every job that it caught has been completed. */
static bool is_own(const struct ge_triage *triage, const struct ge_gpu_fault *fault)
{
    bool own = time(NULL) - fault->time < MEMORY_SECONDS;
    EACH_FAULT(triage, other)
    {
        if (other->process == fault->process && same(other->uuid, fault->uuid))
            own &= other->outcome == GE_FAULT_JOB_COMPLETED && other->built_in;
    }
    return own;
}

/* The cause of its latest fault, if the GPU has had too many. `job` has just been completed. */
static const char *keeps_faulting(const struct ge_triage *triage, const char *uuid, const char *job)
{
    int own = 0, on_this_job = 0, counted = -1;
    const char *cause = NULL;
    EACH_FAULT(triage, fault)
    {
        if (!same(fault->uuid, uuid))
            continue;
        cause = fault->cause;
        on_this_job +=
            same(fault->job, job) && fault->outcome == GE_FAULT_JOB_COMPLETED && fault->built_in;
        if (fault->process != counted && is_own(triage, fault)) {
            own++;
            counted = fault->process;
        }
    }
    return GE_MAX(own, on_this_job) >= MOST_FAULTS ? cause : NULL;
}

static bool is_known(const struct ge_triage *triage, const char *uuid)
{
    bool known = false;
    for (int i = 0; i < triage->bad_gpus; i++)
        known |= same(triage->bad[i].uuid, uuid);
    EACH_FAULT(triage, fault)
    {
        known |= fault->process == triage->process && same(fault->uuid, uuid);
    }
    return known;
}

/* The engine retires a GPU by itself where the process can go on. */
static void examine_retired(struct ge_triage *triage, const struct ge_device *gpu, const char *job)
{
    struct ge_gpu_fault *fault = add_fault(triage, gpu->uuid, "", "it was taken out of service");
    fault->outcome = GE_FAULT_JOB_COMPLETED;
    fault->built_in = true;
    struct ge_error err;
    /* Other jobs are running, so a poisoned context may be their doing. */
    if (ge_self_test(gpu, &err) == GE_ERR_DEVICE)
        mark_bad(triage, gpu->uuid, "it failed a self-test", err.text);
    else if (keeps_faulting(triage, gpu->uuid, job))
        mark_bad(triage, gpu->uuid, "it keeps failing", fault->cause);
}

static void note_success(struct ge_triage *triage, struct ge_engine *engine,
                         const struct live_gpus *live, const struct ge_triage_job *job)
{
    unsigned before = triage->changes;
    close_faults(triage, job->name, GE_FAULT_JOB_COMPLETED);
    int left = triage->changes != before ? live->count : 0;
    for (int i = 0; i < live->count && left > 1; i++) {
        const char *uuid = live->at[i]->uuid, *cause = keeps_faulting(triage, uuid, job->name);
        if (cause) {
            ge_engine_retire(engine, uuid, mark_bad(triage, uuid, "it keeps failing", cause));
            left--;
        }
    }
    for (int i = 0; i < live->engine.workers; i++) {
        const struct ge_worker_info *worker = &live->engine.worker[i];
        if (worker->failed && !is_known(triage, worker->device.uuid))
            examine_retired(triage, &worker->device, job->name);
    }
    EACH_FAULT(triage, fault)
    {
        if (fault->outcome == GE_FAULT_JOB_SET_ASIDE && live->count) { /* rightly, as this shows */
            fault->outcome = GE_FAULT_DISMISSED;
            triage->changes++;
        }
    }
}

void ge_triage_end(struct ge_triage *triage, struct ge_engine *engine,
                   const struct ge_triage_job *job, int status, const struct ge_error *err)
{
    struct live_gpus live;
    list_live_gpus(engine, &live);
    bool isolated = *job->only_gpu, faulted = status == GE_ERR_DEVICE || status == GE_ERR_RESTART;
    /* A GPU that is too busy for the job must not keep it from the others. */
    bool no_room = status == GE_ERR_DEVICE_MEMORY && isolated && live.count > 1;
    if (!status)
        note_success(triage, engine, &live, job);
    if (!faulted && !no_room)
        return;
    const struct ge_device *blamed =
        &live.engine.worker[GE_MAX(live.engine.faulted_worker, 0)].device;
    struct ge_gpu_fault *fault =
        add_fault(triage, isolated ? job->only_gpu : blamed->uuid, job->name, err->text);
    fault->isolated = isolated;
    fault->built_in = faulted && ge_recipe_is_built_in(job->recipe);
}
