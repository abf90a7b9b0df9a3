/* A job, and the statistics that have been pooled for it so far. */
#ifndef GE_TOOLS_SURVEY_POOLED_H
#define GE_TOOLS_SURVEY_POOLED_H

#include "scheduler/plan/chain.h"
#include "scheduler/viewer.h"
#include "tools/command.h"

/* Set `given`, and zero the rest. */
struct ge_pooled {
    const struct ge_setup *given;
    struct ge_range *range; /* for each band */
    struct ge_text range_text;
    struct ge_chain chain; /* of the given job, for the stages' own arithmetic */
    float *constants;
    struct ge_text *resolved[GE_MAX_STEPS]; /* each parameter's value, or empty until pooled */
};

/* Finds what there is to pool, in scenes like this one, which must outlive `pooled`. */
int ge_pooled_open(struct ge_pooled *pooled, const struct ge_scene *scene, struct ge_error *err);
void ge_pooled_close(struct ge_pooled *pooled);

/* Whether the range is to come from a sample. */
bool ge_pooled_measures_range(const struct ge_pooled *pooled);

/* The step of a survey's lattice in a scene of this size. `index` may be GE_INPUT_LATTICE. */
int ge_pooled_cell(const struct ge_pooled *pooled, int index, int reduction, struct ge_rect whole,
                   int *cell, struct ge_error *err);

/* What a round over the scenes saw, and how to go round again if that is too little. */
struct ge_pooled_sample {
    struct ge_image points;
    int (*count)(void *context, struct ge_census *census, struct ge_error *err);
    void *context;
};

/* Each overwrites the sample. The range comes first, with NULL if it is not measured. Then come
 * the reductions that resolve keys, in order. */
int ge_pooled_resolve_range(struct ge_pooled *pooled, const struct ge_pooled_sample *sample,
                            struct ge_error *err);
int ge_pooled_resolve_step(struct ge_pooled *pooled, int index, int reduction,
                           const struct ge_pooled_sample *sample, struct ge_error *err);

/* `keys` are separated by spaces, and may be NULL. */
bool ge_keys_include(const char *keys, const char *key);

/* Appends a job file: the settings given, with what has been pooled in place of each auto. */
void ge_pooled_format(const struct ge_pooled *pooled, struct ge_text *out);

#endif
