/* The quality metrics, from sums that can be taken tile by tile and then merged. */
#ifndef GE_TOOLS_COMPARE_METRICS_H
#define GE_TOOLS_COMPARE_METRICS_H

#include "base/sample.h"
#include "kernels/image.h"
#include "kernels/simd.h"

#define GE_SSIM_RADIUS 5
#define GE_METRIC_TILE_WIDTH 512 /* of a tile, at most */
#define GE_ENTROPY_BINS 256

/* Over the samples that are valid in both scenes. Zero it to start. */
struct ge_metric_sums {
    double count;
    double mean[2], spread[2]; /* of the reference and the test; squares about the mean */
    double joint;              /* products about the means */
    double absolute, square;   /* of the error */
    double relative;           /* its square, in units of the range */
    double windows, similarity;
    double bins[GE_ENTROPY_BINS];
};

/* `pair` holds the reference and the test as two bands, with GE_SSIM_RADIUS around the tile where
 * the scene has it. */
void ge_metric_sums_of_tile(struct ge_metric_sums *sums, const struct ge_image *pair,
                            struct ge_rect tile, struct ge_range range);

void ge_metric_sums_merge(struct ge_metric_sums *into, const struct ge_metric_sums *part);

#define GE_METRICS 10
extern const char *const ge_metric_names[GE_METRICS];

/* A metric is NaN where it is undefined. Without any error, PSNR and SNR are infinite. */
void ge_metrics_from_sums(const struct ge_metric_sums *sums, double values[GE_METRICS]);

/* Adds the windows around `count` pixels from (x, y), which must lie inside `pair`. */
GE_ISA_DECLARE(void, ge_ssim_add_row,
               (struct ge_metric_sums * sums, const struct ge_image *pair, int x, int y, int count,
                double span));

#endif
