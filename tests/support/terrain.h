/* The scenes of the stage harness. */
#ifndef GE_TESTS_TERRAIN_H
#define GE_TESTS_TERRAIN_H

#include "tests/support/harness.h"

/* Fills dense planes and a range for each band, drawing on the case's random state. */
void terrain_fill(struct harness_case *test, float *samples, struct ge_range *range);

/* For a case's `paint`: fill values that nobody declared as nodata. */
void terrain_paint_largest_floats(const struct harness_case *test, float *samples,
                                  struct ge_range *range);

/* A few targets of either sign, 50 to 95 dB over the range, in the last band. */
void terrain_paint_targets(const struct harness_case *test, float *samples, struct ge_range *range);

#endif
