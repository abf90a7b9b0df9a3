/* The life of a ge_step, for whoever drives one: the engine, a benchmark or a test. */
#ifndef GE_KERNELS_STEP_H
#define GE_KERNELS_STEP_H

#include "kernels/stage.h"

/* As in ge_step. What they point to must outlive it. */
struct ge_band_facts {
    const int *rgb;
    const struct ge_placement *placement;
};

/* Plans a stage for a scene, on its own copy of `params`. `facts` may be NULL.
 * Free the step also after a failure. */
int ge_step_plan(struct ge_step *step, const struct ge_stage *stage, const char *name,
                 const void *params, struct ge_rect scene, int bands,
                 const struct ge_band_facts *facts, size_t table_budget, struct ge_error *err);

/* `range` must outlive the step, and `constants` has room for step->constants floats. */
int ge_step_load(struct ge_step *step, const struct ge_range *range, float *constants,
                 struct ge_error *err);

int ge_step_prepare(const struct ge_step *step, const struct ge_device *device,
                    struct ge_error *err);

/* Appends the value that reductions found for a key, band by band. False if they found none. */
bool ge_step_format_resolved(const struct ge_step *step, const float *const *tables,
                             const char *key, struct ge_text *out);

void ge_step_free(struct ge_step *step);

size_t ge_step_scratch(const struct ge_step *step, enum ge_kind kind, enum ge_phase phase,
                       int which, int width, int height, int bands);

#endif
