#include "tools/compare/metrics.h"

const char *const ge_metric_names[GE_METRICS] = {
    "mae", "mse", "rmse", "psnr", "snr", "pfe", "correlation", "ssim", "sd", "entropy",
};

/* Sums are taken about a row's first pair, so that a large offset costs them no precision. */
static void tally_row(struct ge_tally *tally, const float *reference, const float *test, int count,
                      struct ge_range range)
{
    double span = range.hi - range.lo, origin[2] = {0, 0}, n = 0, sum[2] = {0, 0};
    struct ge_tally row = {0};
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
        double bin = (test[x] - range.lo) * GE_TALLY_BINS / span;
        row.bins[(int)GE_CLAMP(bin, 0, GE_TALLY_BINS - 1)]++;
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
    ge_tally_merge(tally, &row);
}

void ge_tally_tile(struct ge_tally *tally, const struct ge_image *pair, struct ge_rect tile,
                   struct ge_range range)
{
    *tally = (struct ge_tally){0};
    for (int y = tile.y; y < tile.y + tile.h; y++)
        tally_row(tally, ge_image_at(pair, 0, tile.x, y), ge_image_at(pair, 1, tile.x, y), tile.w,
                  range);
    struct ge_rect centres = ge_rect_clip(tile, ge_rect_grow(pair->rect, -GE_SSIM_RADIUS));
    for (int y = centres.y; centres.w > 0 && y < centres.y + centres.h; y++)
        GE_ISA_PICK(ge_tally_windows)(tally, pair, centres.x, y, centres.w, range.hi - range.lo);
}

/* Chan, Golub and LeVeque's update. */
void ge_tally_merge(struct ge_tally *into, const struct ge_tally *part)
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
    for (int i = 0; i < GE_TALLY_BINS; i++)
        into->bins[i] += part->bins[i];
}

static double entropy(const struct ge_tally *tally)
{
    double bits = 0;
    for (int i = 0; i < GE_TALLY_BINS; i++)
        if (tally->bins[i] > 0)
            bits += tally->bins[i] * log2(tally->count / tally->bins[i]);
    return bits / tally->count;
}

void ge_tally_metrics(const struct ge_tally *tally, double values[GE_METRICS])
{
    double n = tally->count, energy = tally->spread[0] + n * tally->mean[0] * tally->mean[0];
    const double all[GE_METRICS] = {
        tally->absolute / n,
        tally->square / n,
        sqrt(tally->square / n),
        10 * log10(n / tally->relative),
        10 * log10(energy / tally->square),
        100 * sqrt(tally->square / energy),
        tally->joint / sqrt(tally->spread[0] * tally->spread[1]),
        tally->similarity / tally->windows,
        sqrt(tally->spread[1] / n),
        entropy(tally),
    };
    memcpy(values, all, sizeof all);
}
