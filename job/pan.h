/* A preset that makes a colour picture sharpens it, if the delivery turns out to have a pan. */
#ifndef GE_JOB_PAN_H
#define GE_JOB_PAN_H

#include "io/source.h"
#include "kernels/recipe.h"

/* Like ge_source_open_at(), for the recipe that was bound from `config`. If the preset's own
 * pipeline and bands would leave a pan out, puts pansharpen before that pipeline in both. */
int ge_open_with_pan(struct ge_source **source, struct ge_scene_path where, unsigned flags,
                     struct ge_config *config, struct ge_recipe *recipe,
                     struct ge_warnings *warnings, struct ge_error *err);

#endif
