/* Each band's range, from the settings or from a survey of the input. */
#ifndef GE_SCHEDULER_RANGE_H
#define GE_SCHEDULER_RANGE_H

#include "scheduler/chain.h"

struct ge_run;

bool ge_range_needs_survey(const struct ge_chain *chain);

/* Whether the survey must find which value of alpha is opaque. */
bool ge_opaque_needs_survey(const struct ge_chain *chain);

/* The survey's memory for each plane. */
size_t ge_range_lattice_bytes(const struct ge_scene *scene);

/* What auto makes of a band's survey, which it may overwrite. `scratch` is for ge_percentiles. */
struct ge_range ge_range_measure(const struct ge_image *lattice, void *scratch);

/* Whether auto means 0..255. */
bool ge_range_is_bytes(const struct ge_scene *scene, const struct ge_input_settings *input);

/* Sets each band's range as given, or else to 0..255. */
void ge_range_preset(const struct ge_levels *given, struct ge_range *range, int bands);

/* Gives every band the lowest lo and the highest hi. */
void ge_range_share(struct ge_range *range, int bands);

/* Sets run->range, unless nothing in the job needs it. */
int ge_range_find(struct ge_run *run, struct ge_error *err);

#endif
