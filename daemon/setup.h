/* The daemon's settings as one reading of its file gave them, and each job's on top of those. */
#ifndef GE_DAEMON_SETUP_H
#define GE_DAEMON_SETUP_H

#include <stdatomic.h>

#include "job/catalog.h"
#include "kernels/recipe.h"
#include "spool/journal.h"

/* Only read once it is made, so a job keeps its own across a reload. */
struct ge_setup {
    atomic_int users;
    const struct ge_options *options;
    struct ge_config *file;    /* the daemon's file alone */
    struct ge_config *config;  /* with -s */
    struct ge_catalog catalog; /* the kernel files as they were then */
    struct ge_recipe recipe;
};

int ge_setup_load(struct ge_setup **setup, const struct ge_options *options, struct ge_error *err);
struct ge_setup *ge_setup_share(struct ge_setup *setup);
void ge_setup_release(struct ge_setup *setup);

/* Reads each default.ini from incoming/ down to `folder`. */
int ge_defaults_read(struct ge_defaults *defaults, const char *root, const char *folder,
                     struct ge_error *err);

/* Zero it to start, and free its config to end. */
struct ge_job_setup {
    struct ge_config *config;
    struct ge_recipe recipe;
};

/* The settings of the delivery in `folder`. A job folder without job.ini gives GE_ERR_NOINPUT. */
int ge_job_setup_load(struct ge_job_setup *job, const struct ge_setup *setup,
                      const struct ge_defaults *defaults, const struct ge_delivery *delivery,
                      int folder, struct ge_error *err);

/* Its priority alone. A mistake in the settings is left for the job itself to report. */
int ge_job_priority(const struct ge_setup *setup, const struct ge_defaults *defaults,
                    const struct ge_delivery *delivery, int folder);

#endif
