/* Tells a faulty GPU from a job that makes any GPU fail. Most faults end the process and take
 * several jobs with them, so the answer takes several processes:
 *
 *   1. Each job that was caught in a fault runs again alone, held to the GPU that reported it.
 *   2. If it faults there too, it is held to each of the others in turn.
 *   3. If one of those completes it, the first GPU is bad. If none does, the job is, provided that
 *      the GPUs pass a self-test.
 *
 * The caller keeps a ge_triage from one process to the next, and makes one call at a time. */
#ifndef GE_SCHEDULER_TRIAGE_H
#define GE_SCHEDULER_TRIAGE_H

#include "scheduler/engine.h"

#define GE_MAX_GPU_FAULTS 512

/* What became of the job that a fault caught. */
enum ge_fault_outcome {
    GE_FAULT_OPEN,
    GE_FAULT_JOB_COMPLETED,
    GE_FAULT_JOB_SET_ASIDE,
    GE_FAULT_JOB_CLEARED, /* set aside, but then the GPU proved bad: the caller may run it again */
    GE_FAULT_DISMISSED,   /* the fault tells nothing against the GPU */
};

/* Holds no pointer, so that it can lie in shared memory. Zero it to start. */
struct ge_triage {
    int process; /* counts processes; each has at most one fault on a GPU, seen by several jobs */
    unsigned changes; /* rises whenever there is something to save */
    int faults;
    struct ge_gpu_fault {
        char uuid[GE_UUID_SIZE], job[32], cause[256];
        int process;
        int64_t time;
        bool isolated; /* the job ran alone, on this GPU only */
        bool built_in; /* the job had no user's kernel, which might fault on some runs only */
        enum ge_fault_outcome outcome;
    } fault[GE_MAX_GPU_FAULTS];
    int bad_gpus;
    struct ge_bad_gpu {
        char uuid[GE_UUID_SIZE], cause[512];
    } bad[GE_MAX_WORKERS];
};

/* One job on its way through the engine. */
struct ge_triage_job {
    const char *name; /* the same in each process */
    const struct ge_recipe *recipe;
    int attempts;                /* the least faults before it is set aside */
    char only_gpu[GE_UUID_SIZE]; /* from ge_triage_begin(); empty for any */
};

/* Starts a process: opens its engine without the bad GPUs. */
int ge_triage_open_engine(struct ge_triage *triage, struct ge_engine **engine,
                          const struct ge_engine_settings *settings, const struct ge_backend *gpus,
                          struct ge_error *err);

/* Whether the job must run alone. */
bool ge_triage_suspects(const struct ge_triage *triage, const char *job);

/* For a job that has left the queue in some other way. */
void ge_triage_forget(struct ge_triage *triage, const char *job);

/* Before the job runs. GE_ERR_SCENE sets it aside; GE_ERR_RESTART means that a GPU proved bad. */
int ge_triage_begin(struct ge_triage *triage, struct ge_engine *engine, struct ge_triage_job *job,
                    struct ge_error *err);

/* After it, with the engine's answer. A GPU that proves bad here is retired. */
void ge_triage_end(struct ge_triage *triage, struct ge_engine *engine,
                   const struct ge_triage_job *job, int status, const struct ge_error *err);

#endif
