/* What a job keeps whose arrays hold only a part of a larger one. */
#ifndef GE_LIBRARY_REGIONS_H
#define GE_LIBRARY_REGIONS_H

#include "base/strided.h"
#include "scheduler/regions/regions.h"

struct gpuenh_job;

struct ge_job_region {
    struct ge_region_spec spec;
    struct ge_bytes *statistics; /* the spec's, to be freed */
    int x, y;                    /* where the caller's input lies in the whole */
    /* The caller's arrays at the whole's size. Only the samples that those have may be touched. */
    struct ge_array input, output;
};

/* For a job that has a region, in this order: before its input is opened, once the output has the
 * whole's shape, and when it starts. */
int ge_region_widen_input(struct gpuenh_job *job, struct ge_error *err);
int ge_region_narrow_output(struct gpuenh_job *job, struct ge_error *err);
int ge_region_widen_output(struct gpuenh_job *job, struct ge_error *err);

#endif
