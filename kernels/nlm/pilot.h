/* Non-local means as a pass of another stage, on planes whose noise that stage has scaled. */
#ifndef GE_KERNELS_NLM_PILOT_H
#define GE_KERNELS_NLM_PILOT_H

#include "kernels/nlm/nlm.h"

/* It points into itself, so it must stay where it was planned. */
struct ge_pilot {
    struct ge_step step;
    struct ge_nlm_params params;
    struct ge_level h;
    size_t at; /* among the outer step's constants */
};

/* Adds the pilot's constants after those that `outer` has so far. */
int ge_pilot_plan(struct ge_pilot *pilot, struct ge_step *outer, int planes, int patch_radius,
                  int search_radius, double h, struct ge_error *err);

/* `constants` are the outer step's. */
int ge_pilot_load(const struct ge_pilot *pilot, float *constants, struct ge_error *err);

/* `call` is the outer step's, with the scratch memory that the pilot may use. */
int ge_pilot_run(const struct ge_pilot *pilot, const struct ge_call *call,
                 const struct ge_image *in, const struct ge_image *out);

#endif
