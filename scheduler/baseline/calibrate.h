/* Times this program's CPU path, on one thread, on a small piece of a job's own scene. */
#ifndef GE_SCHEDULER_BASELINE_CALIBRATE_H
#define GE_SCHEDULER_BASELINE_CALIBRATE_H

#include "scheduler/run/active_job.h"

/* Seconds for each valid sample that is put out or gathered, and for each cell of a summary. */
struct ge_step_rates {
    double run, gather[GE_MAX_REDUCTIONS], finish[GE_MAX_REDUCTIONS];
};

/* Seconds for each sample: fetching and unpacking it; packing, encoding and writing it. */
struct ge_file_rates {
    double read, write;
};

/* `plan` is the job's plan for one CPU thread, and `job` has finished its passes. */
struct ge_calibration {
    struct ge_active_job *job;
    const struct ge_plan *plan;
    const struct ge_pass *pass; /* the first with the step in it, or the output */
    struct ge_rect tile;        /* the plan's tile with the most valid samples */
};

/* For step `index`, or for the files if that is the number of steps. */
struct ge_calibration ge_calibration_for(struct ge_active_job *job, const struct ge_plan *plan,
                                         int index);

/* How much of a rectangle is valid, as far as the input's thumbnail shows. */
double ge_valid_share(const struct ge_active_job *job, struct ge_rect rect);

int ge_calibrate_step(const struct ge_calibration *calibration, int index,
                      struct ge_step_rates *rates, struct ge_error *err);
/* The host's seconds for each sample that it decodes, for a job whose GPUs did that. */
int ge_calibrate_decoding(const struct ge_calibration *calibration, double *rate,
                          struct ge_error *err);
int ge_calibrate_files(const struct ge_calibration *calibration, struct ge_file_rates *rates,
                       struct ge_error *err);

#endif
