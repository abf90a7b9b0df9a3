/* The state of the engine and of one running job, shared by the scheduler's own files. */
#ifndef GE_SCHEDULER_RUN_RUN_H
#define GE_SCHEDULER_RUN_RUN_H

#include "scheduler/run/threads.h"
#include "scheduler/run/tile.h"
#include "scheduler/viewer.h"

struct ge_calibrations;

struct ge_engine {
    struct ge_engine_info info; /* as at the start */
    struct ge_budget budget;    /* with the largest GPU's */
    struct ge_budget gpu_budget[GE_MAX_WORKERS];
    struct ge_device cpu;
    int sites; /* physical GPUs */
    struct ge_device site[GE_MAX_WORKERS];
    int worker_site[GE_MAX_WORKERS];
    struct ge_crew *crew;
    struct ge_pool job_pool;
    struct ge_calibrations *calibrations;

    pthread_mutex_t lock; /* for admission */
    pthread_cond_t released;
    TAILQ_HEAD(, ge_run) waiting, running;
    size_t host_reserved, device_reserved[GE_MAX_WORKERS];
    uint64_t admitted;
};

/* A store and the memory behind it. */
struct ge_held_store {
    struct ge_store *store;
    struct ge_buffer memory;
};

struct ge_run {
    struct ge_engine *engine;
    struct ge_crew *crew;
    const struct ge_job_spec *job;
    struct ge_progress *progress;
    const char *scratch_dir;
    struct ge_chain chain;
    struct ge_plan plan;
    TAILQ_ENTRY(ge_run) link;
    struct ge_rank rank; /* its order is 0 until it is admitted */
    uint64_t barred;     /* the workers that may not take its tiles, as bits */

    struct ge_range *range; /* of the input; NULL if nothing needs it */
    struct ge_fill *fill;   /* NULL until it is sought */
    struct ge_buffer tables, summary;
    size_t tables_ready; /* floats */
    struct ge_mirror {   /* the tables on one GPU */
        pthread_mutex_t lock;
        struct ge_buffer memory;
        size_t ready;
    } mirror[GE_MAX_WORKERS];
    struct ge_held_store source, stored, carried;
    struct ge_thumbs thumbs;
    struct ge_lattice_sink input_sink, summary_sink; /* optional; the second replaces finishing */
    struct ge_tags tags;
    struct ge_writer *writer;

    pthread_mutex_t lock; /* for what tasks add up */
    struct ge_spent on_devices;
    double host_read, host_write; /* summed over threads */
    double copying, surveying;    /* thread time: decoding for a copy, and finding ranges */
    double drawing, finishing;    /* the quicklook's thread time, and the file's last wait */
    struct ge_counts counts;
    uint64_t *tiles; /* by worker; may be NULL */
};

/* run.c */
const char *ge_job_scratch_dir(const struct ge_job_spec *job);
struct ge_run *ge_run_new(struct ge_engine *engine, struct ge_crew *crew,
                          const struct ge_job_spec *job);
void ge_run_free(struct ge_run *run);
int ge_run_prepare_steps(const struct ge_run *run, struct ge_error *err);
int ge_run_take_tables(struct ge_run *run, struct ge_error *err);
void ge_run_drop_tables(struct ge_run *run);
int ge_run_load_steps(struct ge_run *run, struct ge_error *err);

/* admission.c: the budget to plan for, which is that of the largest GPU still in service. */
struct ge_budget ge_engine_budget(struct ge_engine *engine);

/* Waits until the plan's memory is free. An urgent job's plan may be changed to keep less. */
int ge_engine_admit(struct ge_run *run, struct ge_error *err);
void ge_engine_release(struct ge_run *run);

/* Frees the idle buffers that stand in the room which jobs have reserved for their other needs. */
void ge_engine_trim(struct ge_engine *engine);

/* devices.c: fills the engine's devices and workers, and says why. */
int ge_engine_choose_devices(struct ge_engine *engine, const struct ge_device_list *wanted,
                             const struct ge_backend *gpus, const char *const *left_out,
                             struct ge_error *err);

/* passes.c */
int ge_run_batch(struct ge_run *run, struct ge_batch *batch, double worth, struct ge_error *err);
void ge_run_add_time(struct ge_run *run, double *sum, double seconds);
int ge_run_sweep(struct ge_run *run, const struct ge_route *route, int band, int bands,
                 struct ge_error *err);
int ge_run_pass(struct ge_run *run, const struct ge_pass *pass, struct ge_error *err);
int ge_run_open_spill(struct ge_run *run, struct ge_held_store *held, const struct ge_store *shape,
                      bool in_memory, struct ge_error *err);
void ge_held_store_close(struct ge_held_store *held);

/* tables.c: the tables as a task's kernels see them, and finishing a summary into them. */
int ge_run_tables(struct ge_run *run, struct ge_task *task, const float **tables,
                  struct ge_error *err);
int ge_run_finish_summary(struct ge_run *run, const struct ge_route *route, struct ge_error *err);

/* survey.c: finishes a survey's summary, and runs its pass again for a census of some bands. */
int ge_run_settle_survey(struct ge_run *run, const struct ge_route *route, int bands,
                         struct ge_error *err);
int ge_run_count(struct ge_run *run, const struct ge_route *route, int band, int bands,
                 struct ge_census *census, struct ge_error *err);

/* input.c: opens run->source as the plan says, and tells the thread time spent decoding it. */
int ge_run_open_source(struct ge_run *run, struct ge_error *err);
double ge_run_decoding(const struct ge_run *run);

/* output.c: ge_run_output() runs the passes from `pass` on, and completes the file. */
struct ge_writer_spec ge_plan_writer_spec(const struct ge_plan *plan, const char *name);
int ge_run_open_thumbs(struct ge_run *run, struct ge_error *err);
int ge_run_output(struct ge_run *run, const struct ge_pass *pass, struct ge_result *result,
                  struct ge_error *err);

/* resolve.c: lists the settings in force, and appends the job's sections as INI text. */
int ge_run_resolve(const struct ge_run *run, struct ge_result *result, struct ge_text *ini,
                   struct ge_error *err);

/* baseline.c: estimates each timing on one CPU thread. */
struct ge_calibrations *ge_calibrations_new(void);
void ge_calibrations_free(struct ge_calibrations *calibrations);
int ge_baseline_sample(struct ge_run *run, struct ge_result *result, struct ge_error *err);

#endif
