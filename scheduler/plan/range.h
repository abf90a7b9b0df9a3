/* Each band's range, from the settings or from a survey of the input. */
#ifndef GE_SCHEDULER_PLAN_RANGE_H
#define GE_SCHEDULER_PLAN_RANGE_H

#include "scheduler/plan/chain.h"

bool ge_range_needs_survey(const struct ge_chain *chain);

/* Whether the survey must find which value of alpha is opaque. */
bool ge_opaque_needs_survey(const struct ge_chain *chain);

/* Whether the input gets a pass of its own, whatever it turns out to hold. */
bool ge_input_needs_survey(const struct ge_chain *chain);

/* One plane of the survey's lattice, with no data; and its size in the scene's own type. */
struct ge_image ge_range_lattice(const struct ge_scene *scene);
size_t ge_range_lattice_bytes(const struct ge_scene *scene);

/* The percentiles that auto starts from, or NaN. `scratch` is for ge_percentiles. */
struct ge_bounds ge_range_percentiles(const struct ge_image *lattice, void *scratch);

/* The range between a band's percentiles or extremes, which may be equal, empty or NaN. */
struct ge_range ge_range_between(struct ge_bounds ends);

/* What auto makes of a lattice, with no second look at the scene. */
struct ge_range ge_range_measure(const struct ge_image *lattice, void *scratch);

/* Whether auto means 0..255. */
bool ge_range_is_bytes(const struct ge_scene *scene, const struct ge_input_settings *input);

/* Sets each band's range as given, or else to 0..255. */
void ge_range_preset(const struct ge_levels *given, struct ge_range *range, int bands);

/* Gives every band the lowest lo and the highest hi. */
void ge_range_share(struct ge_range *range, int bands);

/* The two percentiles that a range lies between. */
extern const struct ge_percents ge_range_percents;

#endif
