/* A job's settings, checked and bound: the fixed sections, and each stage of the pipeline. */
#ifndef GE_KERNELS_RECIPE_H
#define GE_KERNELS_RECIPE_H

#include "config/settings.h"
#include "kernels/stage.h"

/* Points into its ge_config, and needs no freeing. */
struct ge_recipe {
    const struct ge_stage *const *stages; /* all that the pipeline could name */
    struct ge_settings settings;
    int count;
    struct ge_recipe_step {
        const struct ge_stage *stage;
        const char *name; /* "wallis" or "wallis:fine" */
        const void *params;
    } step[GE_MAX_STEPS];
};

/* Checks every section of `config`, also those of stages that the pipeline leaves out. */
int ge_recipe_bind_from(const struct ge_stage *const *stages, struct ge_config *config,
                        struct ge_recipe *recipe, struct ge_error *err);

/* Whether no step is a user's kernel. */
bool ge_recipe_is_built_in(const struct ge_recipe *recipe);

#endif
