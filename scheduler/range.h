/* Each band's range, from the settings or from a survey of the input. */
#ifndef GE_SCHEDULER_RANGE_H
#define GE_SCHEDULER_RANGE_H

#include "scheduler/chain.h"

struct ge_run;

bool ge_range_needs_survey(const struct ge_chain *chain);

/* The survey's memory for each plane. */
size_t ge_range_lattice_bytes(const struct ge_scene *scene);

/* Sets run->range, unless nothing in the job needs it. */
int ge_range_find(struct ge_run *run, struct ge_error *err);

#endif
