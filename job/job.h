/* A job: one scene and its settings, on the way to its products.
 *
 *   add_file... > bind > open > (a staging fills job->products) > run > stage > publish > finish
 *
 * job/destination.h does the first part for paths that a user names. The last two steps are
 * job/products.h's. */
#ifndef GE_JOB_JOB_H
#define GE_JOB_JOB_H

#include <pthread.h>

#include "io/array.h"
#include "job/products.h"
#include "job/settings.h"
#include "scheduler/regions/regions.h"
#include "scheduler/triage.h"

/* Fill in the first part, and zero the rest. */
struct ge_job {
    const struct ge_setup *setup; /* only read, so jobs may share one */
    const char *id, *scene;       /* for the report and the logs; the second is a path */
    struct ge_progress *progress; /* may be NULL */
    double started;               /* by ge_now(), if the total time should count from then */
    const struct ge_array *input; /* in place of the scene's files; or NULL */
    const struct ge_array_band *input_bands; /* may be NULL */
    const struct ge_array *output; /* in place of all products; or NULL. Its shape may come later */
    const struct ge_region_spec *region; /* if the arrays hold only a part of the scene */

    struct ge_config *config;
    struct ge_recipe recipe;
    struct ge_source *source;
    struct ge_products products;
    struct ge_warnings warnings;
    struct ge_result result;
    struct ge_region_result region_result;
};

/* Lays a job file on the setup's file and on those added before. It may hold only job sections. */
int ge_job_add_file(struct ge_job *job, const char *name, const struct ge_text *content,
                    struct ge_error *err);

/* The same for the program's own user, who may set any section; and for keys above the files. */
int ge_job_add_trusted_file(struct ge_job *job, const char *name, const struct ge_text *content,
                            struct ge_error *err);
int ge_job_add_overrides(struct ge_job *job, const struct ge_options *options,
                         struct ge_error *err);

/* Lays the setup's overrides on top, and makes the recipe. `png` may name a result that must be
 * a PNG. */
int ge_job_bind(struct ge_job *job, const char *png, struct ge_error *err);

/* `flags` are ge_source_open()'s. engine.scratch_dir outranks where.scratch_dir. */
int ge_job_open(struct ge_job *job, struct ge_scene_path where, unsigned flags,
                struct ge_error *err);

/* Writes the staged result. */
int ge_job_run(struct ge_job *job, struct ge_engine *engine, struct ge_error *err);

/* The same, for a program that outlasts faults of its GPUs. Call it with `lock`, which guards
 * `triage` and is dropped while the engine runs. The rest is as in struct ge_triage_job. */
int ge_job_run_triaged(struct ge_job *job, struct ge_engine *engine, struct ge_triage *triage,
                       pthread_mutex_t *lock, const char *name, int attempts, struct ge_error *err);

/* Stages the other products. */
int ge_job_stage(struct ge_job *job, struct ge_engine *engine, struct ge_error *err);

/* Appends the report of a job that has run. An input array must still be open. */
int ge_job_report(struct ge_job *job, struct ge_engine *engine, time_t finished,
                  struct ge_text *out, struct ge_error *err);

/* Logs what the stages measured, in short, if they measured anything. */
void ge_job_log_measured(const struct ge_job *job);

/* Call it also after a failure. The job keeps its warnings, and may be bound again. */
void ge_job_close(struct ge_job *job);

#endif
