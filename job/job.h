/* One scene through an open engine, from a path to a published result. */
#ifndef GE_JOB_JOB_H
#define GE_JOB_JOB_H

#include "job/catalog.h"
#include "job/target.h"
#include "scheduler/engine.h"

/* Fill in the first part, and zero the rest. */
struct ge_job {
    const char *in, *out;
    const struct ge_config *config; /* only read, so tasks may share one */
    const struct ge_catalog *catalog;
    bool force;
    bool force_preview;   /* replace the quicklook even without `force` */
    unsigned open_flags;  /* for ge_source_open() */
    const char *only_gpu; /* as in struct ge_job_spec */

    struct ge_config *own_config;
    struct ge_recipe recipe;
    struct ge_source *source;
    struct ge_target output, preview;
    char preview_path[PATH_MAX];
    struct ge_warnings warnings;
    struct ge_result result;
};

/* The command line's defaults, which ask for no quicklook and no log, and then its options; and the
 * stages that they offer. Free both also after a failure. */
int ge_job_config(const struct ge_options *options, struct ge_config **config,
                  struct ge_catalog *catalog, struct ge_error *err);

/* Finds all that can be wrong before any work: with the settings, the scene and the output. */
int ge_job_open(struct ge_job *task, struct ge_error *err);

/* Publishes the result, its quicklook and its rows in the log. `progress` may be NULL. */
int ge_job_run(struct ge_job *task, struct ge_engine *engine, struct ge_progress *progress,
               struct ge_error *err);

/* The parts of ge_job_run(), for a caller that needs them in another order. `job` is for the
 * log's column of that name. */
int ge_job_compute(struct ge_job *task, struct ge_engine *engine, struct ge_progress *progress,
                   struct ge_error *err);
int ge_job_publish(struct ge_job *task, struct ge_error *err);
int ge_job_publish_preview(struct ge_job *task, struct ge_error *err);
int ge_job_format_rows(const struct ge_job *task, struct ge_engine *engine, const char *job,
                       struct ge_text *rows, struct ge_error *err);

/* The name of the quicklook of `out`. */
void ge_preview_path(char path[PATH_MAX], const char *out);

/* Call it also after a failure. */
void ge_job_close(struct ge_job *task);

#endif
