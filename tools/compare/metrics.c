#include "tools/compare/metrics.h"

const char *const ge_metric_names[GE_METRICS] = {
    "mae", "mse", "rmse", "psnr", "snr", "pfe", "correlation", "ssim", "sd", "entropy",
};

/* Sums are taken about a row's first pair, so that a large offset costs them no precision. */
static void add_row(struct ge_metric_sums *sums, const float *reference, const float *test,
                    int count, struct ge_range range)
{
    double span = range.hi - range.lo, origin[2] = {0, 0}, n = 0, sum[2] = {0, 0};
    struct ge_metric_sums row = {0};
    for (int x = 0; x < count; x++) {
        double error = (double)test[x] - reference[x];
        if (isnan(error))
            continue;
        if (n++ == 0) {
            origin[0] = reference[x];
            origin[1] = test[x];
        }
        double a = reference[x] - origin[0], b = test[x] - origin[1];
        sum[0] += a;
        sum[1] += b;
        row.spread[0] += a * a;
        row.spread[1] += b * b;
        row.joint += a * b;
        row.absolute += fabs(error);
        row.square += error * error;
        double bin = (test[x] - range.lo) * GE_ENTROPY_BINS / span;
        row.bins[(int)GE_CLAMP(bin, 0, GE_ENTROPY_BINS - 1)]++;
    }
    if (n == 0)
        return;
    row.count = n;
    row.relative = row.square / (span * span);
    row.joint -= sum[0] * sum[1] / n;
    for (int i = 0; i < 2; i++) {
        row.mean[i] = origin[i] + sum[i] / n;
        row.spread[i] -= sum[i] * sum[i] / n;
    }
    ge_metric_sums_merge(sums, &row);
}

void ge_metric_sums_of_tile(struct ge_metric_sums *sums, const struct ge_image *pair,
                            struct ge_rect tile, struct ge_range range)
{
    *sums = (struct ge_metric_sums){0};
    for (int y = tile.y; y < tile.y + tile.h; y++)
        add_row(sums, ge_image_at(pair, 0, tile.x, y), ge_image_at(pair, 1, tile.x, y), tile.w,
                range);
    struct ge_rect centres = ge_rect_clip(tile, ge_rect_grow(pair->rect, -GE_SSIM_RADIUS));
    for (int y = centres.y; centres.w > 0 && y < centres.y + centres.h; y++)
        GE_ISA_PICK(ge_ssim_add_row)(sums, pair, centres.x, y, centres.w, range.hi - range.lo);
}

/* Chan, Golub and LeVeque's update. */
void ge_metric_sums_merge(struct ge_metric_sums *into, const struct ge_metric_sums *part)
{
    if (part->count == 0)
        return;
    double share = part->count / (into->count + part->count), weight = into->count * share;
    double apart[2] = {part->mean[0] - into->mean[0], part->mean[1] - into->mean[1]};
    for (int i = 0; i < 2; i++) {
        into->mean[i] += apart[i] * share;
        into->spread[i] += part->spread[i] + apart[i] * apart[i] * weight;
    }
    into->joint += part->joint + apart[0] * apart[1] * weight;
    into->count += part->count;
    into->absolute += part->absolute;
    into->square += part->square;
    into->relative += part->relative;
    into->windows += part->windows;
    into->similarity += part->similarity;
    for (int i = 0; i < GE_ENTROPY_BINS; i++)
        into->bins[i] += part->bins[i];
}

static double entropy(const struct ge_metric_sums *sums)
{
    double bits = 0;
    for (int i = 0; i < GE_ENTROPY_BINS; i++)
        if (sums->bins[i] > 0)
            bits += sums->bins[i] * log2(sums->count / sums->bins[i]);
    return bits / sums->count;
}

void ge_metrics_from_sums(const struct ge_metric_sums *sums, double values[GE_METRICS])
{
    double n = sums->count, energy = sums->spread[0] + n * sums->mean[0] * sums->mean[0];
    const double all[GE_METRICS] = {
        sums->absolute / n,
        sums->square / n,
        sqrt(sums->square / n),
        10 * log10(n / sums->relative),
        10 * log10(energy / sums->square),
        100 * sqrt(sums->square / energy),
        sums->joint / sqrt(sums->spread[0] * sums->spread[1]),
        sums->similarity / sums->windows,
        sqrt(sums->spread[1] / n),
        entropy(sums),
    };
    memcpy(values, all, sizeof all);
}
