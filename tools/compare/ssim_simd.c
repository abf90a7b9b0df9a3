/* Structural similarity, after Wang, Bovik, Sheikh and Simoncelli. One invalid sample makes its
 * whole window NaN. The loops are plain, for the compiler to turn into vector code. */
#include "tools/compare/metrics.h"

enum { SIDE = 2 * GE_SSIM_RADIUS + 1, LINE = GE_METRIC_TILE_WIDTH + SIDE };

#define SIGMA 1.5

struct window_sums {
    double a[LINE], b[LINE], squares[LINE], products[LINE];
};

static void make_taps(double taps[SIDE])
{
    double sum = 0;
    for (int k = 0; k < SIDE; k++) {
        double distance = (k - GE_SSIM_RADIUS) / SIGMA;
        taps[k] = exp(-distance * distance / 2);
        sum += taps[k];
    }
    for (int k = 0; k < SIDE; k++)
        taps[k] /= sum;
}

static void add_row(struct window_sums *restrict sums, const float *reference, const float *test,
                    int count, double weight)
{
    for (int i = 0; i < count; i++) {
        double a = reference[i], b = test[i];
        sums->a[i] += weight * a;
        sums->b[i] += weight * b;
        sums->squares[i] += weight * (a * a + b * b);
        sums->products[i] += weight * (a * b);
    }
}

static inline double across(const double *line, const double taps[SIDE])
{
    double sum = 0;
    for (int k = 0; k < SIDE; k++)
        sum += taps[k] * line[k];
    return sum;
}

void GE_ISA(ge_ssim_add_row)(struct ge_metric_sums *sums, const struct ge_image *pair, int x, int y,
                             int count, double span)
{
    double taps[SIDE], similarity[GE_METRIC_TILE_WIDTH];
    struct window_sums down = {0};
    make_taps(taps);
    for (int k = 0, left = x - GE_SSIM_RADIUS; k < SIDE; k++)
        add_row(&down, ge_image_at(pair, 0, left, y + k - GE_SSIM_RADIUS),
                ge_image_at(pair, 1, left, y + k - GE_SSIM_RADIUS), count + SIDE - 1, taps[k]);

    double c1 = 1e-4 * span * span, c2 = 9e-4 * span * span;
    for (int i = 0; i < count; i++) {
        double a = across(down.a + i, taps), b = across(down.b + i, taps);
        double variances = across(down.squares + i, taps) - (a * a + b * b);
        double covariance = across(down.products + i, taps) - a * b;
        similarity[i] =
            (2 * a * b + c1) * (2 * covariance + c2) / ((a * a + b * b + c1) * (variances + c2));
    }
    double windows = 0, sum = 0;
    for (int i = 0; i < count; i++) {
        if (!isnan(similarity[i])) {
            windows++;
            sum += similarity[i];
        }
    }
    sums->windows += windows;
    sums->similarity += sum;
}
