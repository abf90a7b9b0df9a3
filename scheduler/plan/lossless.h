/* Keeps a conversion, which is a job with no stage, from changing a valid sample. */
#ifndef GE_SCHEDULER_PLAN_LOSSLESS_H
#define GE_SCHEDULER_PLAN_LOSSLESS_H

#include "scheduler/engine.h"

/* Call it before the job is planned. Does nothing to other jobs. */
int ge_make_lossless(struct ge_engine *engine, const struct ge_job_spec *job, struct ge_error *err);

#endif
