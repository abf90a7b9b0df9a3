/* Reads two scenes side by side, tile by tile on several threads, in bounded memory. */
#ifndef GE_TOOLS_COMPARE_MEASURE_H
#define GE_TOOLS_COMPARE_MEASURE_H

#include "io/source.h"
#include "tools/compare/difference.h"
#include "tools/compare/metrics.h"

/* The sources are the reference and the test, of the same size and bands. Fills the reference's
 * range and the sums for each band. The number of threads does not show in them.
 * `difference` may be NULL. */
int ge_measure(struct ge_source *const sources[2], const struct ge_input_settings *input,
               int threads, struct ge_range *range, struct ge_metric_sums *sums,
               struct ge_difference *difference, struct ge_error *err);

#endif
