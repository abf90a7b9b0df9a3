/* The steps of a job whose input is an array on a GPU. They run on the job's own thread, since
 * each is shorter than a trip through the thread pool. */
#ifndef GE_SCHEDULER_RUN_DEVICE_INPUT_H
#define GE_SCHEDULER_RUN_DEVICE_INPUT_H

#include "scheduler/run/active_job.h"

/* Opens job->source. */
int ge_open_device_array(struct ge_active_job *job, struct ge_error *err);

/* Makes it the job's resident scene, and finds its squares if they are needed. */
int ge_settle_device_array(struct ge_active_job *job, struct ge_error *err);

/* Finds them now, unless they are known. */
int ge_find_device_squares(struct ge_active_job *job, struct ge_error *err);

/* Sets the ranges of bands whose fill has been judged. Sets `measured` unless the host must. */
int ge_measure_device_array(struct ge_active_job *job, int band, int bands, bool *measured,
                            struct ge_error *err);

#endif
