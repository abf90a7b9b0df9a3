/* Despeckle, pass by pass. The input has no provenance: it is floats that were not transformed. */
#include "kernels/despeckle/despeckle.h"

#include <stdlib.h>

#include "bench/reference/reference.h"

enum { BLOCK = 12, MOST_BLOCKS = 1 << 18 };

static double limited(double value)
{
    return fabs(value) > GE_POWER_MOST ? copysign(GE_POWER_MOST, value) : value;
}

static double power_of(enum ge_radar_units units, double x)
{
    return limited(units == GE_UNITS_DB          ? pow(10, (x < -300 ? -300 : x) / 10)
                   : units == GE_UNITS_AMPLITUDE ? x * fabs(x)
                                                 : x);
}

static double sample_of(enum ge_radar_units units, double power)
{
    return units == GE_UNITS_DB          ? 10 * log10(power)
           : units == GE_UNITS_AMPLITUDE ? copysign(sqrt(fabs(power)), power)
                                         : power;
}

static bool crosses_zero(double a, double b)
{
    return !isnan(a + b) && (a > 0) != (b > 0);
}

static double units_channel(struct ge_reference_plane samples, int x, int y, int channel)
{
    double count = 0, sum = 0, squares = 0, cubes = 0, changes = 0;
    double least = INFINITY, most = -INFINITY;
    for (int pass = 0; pass < 2; pass++) {
        for (int j = 0; j < BLOCK; j++) {
            for (int i = 0; i < BLOCK; i++) {
                double value = limited(ge_reference_get(samples, x + i, y + j));
                if (isnan(value))
                    continue;
                if (pass == 0) {
                    count++, sum += value;
                    least = fmin(least, value), most = fmax(most, value);
                    continue;
                }
                double gap = value - sum / count;
                squares += gap * gap, cubes += gap * gap * gap;
                changes += i + 2 < BLOCK &&
                           crosses_zero(value, ge_reference_get(samples, x + i + 2, y + j));
                changes += j + 2 < BLOCK &&
                           crosses_zero(value, ge_reference_get(samples, x + i, y + j + 2));
            }
        }
    }
    double mean = sum / count, deviation = sqrt(squares / (count - 1));
    const double all[GE_UNITS_CHANNELS] = {mean, deviation, limited(deviation / fabs(mean)),
                                           cubes / count * (1 + 13 / count) * mean /
                                               pow(deviation, 4),
                                           8 * (0.2 - changes / 240) * deviation};
    return count >= 24 && most - least > GE_POWER_LEAST ? all[channel] : NAN;
}

static double curvature(struct ge_reference_plane amplitude, int x, int y, int lag)
{
    return (ge_reference_get(amplitude, x, y) - ge_reference_get(amplitude, x + lag, y)) -
           (ge_reference_get(amplitude, x, y + lag) -
            ge_reference_get(amplitude, x + lag, y + lag));
}

static double looks_channel(struct ge_reference_plane amplitude, int x, int y, int channel)
{
    double count = 0, sum = 0, pairs = 0, squares[2] = {0, 0};
    for (int j = 0; j < BLOCK; j++) {
        for (int i = 0; i < BLOCK; i++) {
            double value = ge_reference_get(amplitude, x + i, y + j);
            if (!isnan(value))
                count++, sum += value;
            double near = curvature(amplitude, x + i, y + j, 1);
            double far = curvature(amplitude, x + i, y + j, 3);
            if (i + 3 < BLOCK && j + 3 < BLOCK && !isnan(near + far))
                pairs++, squares[0] += near * near, squares[1] += far * far;
        }
    }
    return pairs >= 12 && squares[1] > 0 ? squares[channel] / 4 / pairs / pow(sum / count, 2) : NAN;
}

/* `values` has room for a plane. */
static bool survey(struct ge_reference_plane plane,
                   double (*measure)(struct ge_reference_plane, int, int, int), int channels,
                   double *values, struct ge_block_percentiles *table)
{
    int step = ge_reference_cell(plane.width, plane.height, 1, MOST_BLOCKS);
    for (int channel = 0; channel < channels; channel++) {
        int count = 0;
        for (int y = 0; y < plane.height; y += 4 * step)
            for (int x = 0; x < plane.width; x += 4 * step)
                values[count++] = measure(plane, x, y, channel);
        double found[2];
        if (!ge_reference_survey(values, count, 1, 10, 50, found))
            return false;
        table[channel] =
            (struct ge_block_percentiles){.tenth = (float)found[0], .median = (float)found[1]};
    }
    return true;
}

static double rough_mean(struct ge_reference_plane power, int x, int y, double target)
{
    double centre = ge_reference_get(power, x, y), sorted[9], sum = 0, weights = 0;
    if (isnan(centre))
        return NAN;
    for (int i = 0; i < 9; i++) {
        double near = ge_reference_get(power, x + i % 3 - 1, y + i / 3 - 1);
        sorted[i] = isnan(near) ? centre : near;
    }
    qsort(sorted, 9, sizeof *sorted, ge_reference_ascending);
    for (int dy = -1; dy <= 1; dy++) {
        for (int dx = -1; dx <= 1; dx++) {
            double near = ge_reference_get(power, x + dx, y + dy);
            double weight = pow(0.25, abs(dx) + abs(dy)) / (1 + pow(near / sorted[4] / target, 4));
            if (!isnan(near))
                sum += weight * near, weights += weight;
        }
    }
    double own = 1 / (1 + pow(centre / sorted[4] / target, 4));
    return (1 - own) * centre + own * sum / weights;
}

static double guide_of(struct ge_reference_plane pilot, int x, int y, double own, double target,
                       double pit)
{
    double centre = ge_reference_get(pilot, x, y), rim = NAN, crest = NAN;
    for (int dy = -3; dy <= 3; dy += 3)
        for (int dx = -3; dx <= 3; dx += 3)
            if (dx || dy)
                rim = fmin(rim, ge_reference_get(pilot, x + dx, y + dy)),
                crest = fmax(crest, ge_reference_get(pilot, x + dx, y + dy));
    double filled = centre + fmin(fmax(rim - centre, 0), pit);
    double share = fmin(fmax(5 * ((own - fmin(crest, centre)) / log(target) - 1.1), 0), 1);
    return filled + share * (own - filled);
}

static double weighted_mean(struct ge_reference_plane guide, struct ge_reference_plane power, int x,
                            int y, double sharpness)
{
    double sum = 0, weights = 0;
    for (int dy = -8; dy <= 8; dy++) {
        for (int dx = -8; dx <= 8; dx++) {
            double gap = ge_reference_get(guide, x + dx, y + dy) - ge_reference_get(guide, x, y);
            double root = 1 - 0.003 * (dx * dx + dy * dy) - sharpness * gap * gap;
            if (dx * dx + dy * dy <= 80 && root > 0)
                sum += root * root * ge_reference_get(power, x + dx, y + dy),
                    weights += root * root;
        }
    }
    return sum / weights;
}

struct radar_band {
    const struct ge_reference_args *args;
    const double *in;
    double *out, *power, *floored, *work;
    enum ge_radar_units units;
    struct ge_range range;
};

static double view_of(const struct radar_band *band, double power, double floor)
{
    double white = fmax(power_of(band->units, band->range.hi), 0);
    return pow(fmax(power + floor, 0) / (white + floor), 0.25);
}

static bool filter(const struct radar_band *band, struct ge_speckle speckle)
{
    const struct ge_despeckle_params *p = band->args->params;
    const int w = band->args->width, h = band->args->height;
    double looks = speckle.looks / (p->strength * p->strength), r = speckle.correlation;
    double target = 1 + 4.75 / sqrt(looks) + 7.2 / looks;
    double variance = pow((9 + 8 * r + pow(r, 4)) / 18, 2) * (1 + 0.3 / looks) / looks;
    double speck = 1 + 2 * (r + pow(r, 4) + pow(r, 9) + pow(r, 16));
    for (int i = 0; i < w * h; i++)
        band->work[i] =
            log(rough_mean((struct ge_reference_plane){band->floored, w, h}, i % w, i / w, target));

    struct ge_level level = {sqrt(variance / 0.9), false};
    struct ge_nlm_params nlm = {
        .patch_radius = 2, .search_radius = 3, .h = {GE_NLM_LEVEL, 1, &level}, .strength = 1};
    struct ge_reference_args pilot = {.params = &nlm,
                                      .width = w,
                                      .height = h,
                                      .bands = 1,
                                      .range = &(struct ge_range){0, level.value},
                                      .in = band->work,
                                      .out = band->out};
    if (!ge_reference_nlm(&pilot))
        return false;
    for (int i = 0; i < w * h; i++)
        band->work[i] = guide_of((struct ge_reference_plane){band->out, w, h}, i % w, i / w,
                                 log(band->floored[i]), target, 3.8 * level.value);
    for (int i = 0; i < w * h; i++) {
        double mean = weighted_mean((struct ge_reference_plane){band->work, w, h},
                                    (struct ge_reference_plane){band->power, w, h}, i % w, i / w,
                                    0.4 * (looks + 1) / pow(speck, 1.25));
        double grain = speckle.looks < GE_MOST_LOOKS ? p->grain : 1;
        double power = (1 - grain) * mean + grain * band->power[i];
        bool stays = speckle.looks >= GE_MOST_LOOKS || fabs(band->power[i]) >= GE_POWER_MOST;
        if (p->result == GE_RESULT_VIEW && !isnan(power))
            band->out[i] = view_of(band, power, speckle.floor);
        else
            band->out[i] = stays ? band->in[i] : sample_of(band->units, power);
    }
    return true;
}

static float given_or(const struct ge_numbers *numbers, int band, float measured)
{
    return numbers->word ? measured : (float)numbers->at[numbers->count == 1 ? 0 : band];
}

/* The rules that turn the blocks' percentiles into units, floor and looks are the stage's own. */
static bool despeckle(const struct ge_reference_args *args, double *planes,
                      struct ge_block_percentiles *blocks)
{
    const struct ge_despeckle_params *p = args->params;
    const size_t area = ge_reference_area(args);
    const int w = args->width, h = args->height;
    struct ge_speckle_inputs inputs = {.bands = args->bands, .units = p->units, .table = {blocks}};
    for (size_t b = 0; b < (size_t)args->bands; b++)
        if (!survey((struct ge_reference_plane){args->in + b * area, w, h}, units_channel,
                    GE_UNITS_CHANNELS, planes, blocks + b * GE_UNITS_CHANNELS))
            return false;
    for (int b = 0; b < args->bands; b++) {
        struct radar_band band = {
            args,          args->in + b * area, args->out + b * area,       planes,
            planes + area, planes + 2 * area,   ge_radar_units_of(&inputs), args->range[b]};
        double floor = fmaxf(given_or(&p->floor, b, ge_speckle_floor(&inputs, b)), GE_POWER_LEAST);
        for (size_t i = 0; i < area; i++) {
            band.power[i] = power_of(band.units, band.in[i]);
            band.floored[i] =
                band.power[i] < 0 ? fmax(-band.power[i], floor) : band.power[i] + floor;
            band.out[i] = sqrt(band.floored[i]);
        }
        struct ge_block_percentiles looks[GE_LOOKS_CHANNELS];
        if (!survey((struct ge_reference_plane){band.out, w, h}, looks_channel, GE_LOOKS_CHANNELS,
                    band.work, looks))
            return false;
        struct ge_speckle speckle = ge_speckle_measured(looks);
        speckle.floor = (float)floor;
        speckle.looks = given_or(&p->looks, b, speckle.looks);
        speckle.correlation = given_or(&p->correlation, b, speckle.correlation);
        if (!filter(&band, speckle))
            return false;
    }
    return true;
}

bool ge_reference_despeckle(const struct ge_reference_args *args)
{
    double *planes = calloc(3 * ge_reference_area(args), sizeof *planes);
    struct ge_block_percentiles *blocks =
        calloc((size_t)args->bands * GE_UNITS_CHANNELS, sizeof *blocks);
    bool done = planes && blocks && despeckle(args, planes, blocks);
    free(planes);
    free(blocks);
    return done;
}
