/* Denoise, one block and one pixel at a time. */
#include <stdlib.h>
#include <string.h>

#include "bench/reference/noise.h"
#include "kernels/denoise/denoise.h"

enum { COMPONENT, NOISE, FIRST, MEANS, VOTES, WEIGHTS, KINDS }; /* of planes */

/* One group of bands. */
struct denoise_group {
    const struct ge_reference_args *args;
    int first, count, components;
    struct ge_reference_noise *noise;
    double *weights; /* [component][band] */
    double *plane[KINDS];
};

static double span_of(const struct denoise_group *group, int band)
{
    return group->args->range[group->first + band].hi - group->args->range[group->first + band].lo;
}

/* The noise at black, and its growth in variance for each unit of a sample. */
static double sigma_of(const struct denoise_group *group, int band, double *growth)
{
    double black = fmax(group->noise[band].black, 1e-4 * span_of(group, band));
    *growth = (pow(fmax(group->noise[band].white / black, 1), 2) - 1) / span_of(group, band);
    return black;
}

/* NaN for a band that is left alone. */
static double whitened(const struct denoise_group *group, int band, double x, double strength)
{
    double growth, sigma = strength * sigma_of(group, band, &growth);
    x -= group->args->range[group->first + band].lo;
    if (isnan(x) || group->noise[band].white == 0)
        return NAN;
    x = GE_CLAMP(x, -1e12 * sigma, 1e12 * sigma);
    return 2 * x / sigma / (1 + sqrt(1 + growth * fmax(x, 0)));
}

static double point_of(const struct denoise_group *group, int band, int cell, int i, int j)
{
    const struct ge_reference_args *args = group->args;
    const double *plane = args->in + ge_reference_area(args) * (size_t)(group->first + band);
    double corner[4], lo = args->range[group->first + band].lo, span = span_of(group, band);
    for (int k = 0; k < 4; k++) {
        double x =
            ge_reference_at(plane, args->width, args->height, i * cell + k % 2, j * cell + k / 2);
        corner[k] = whitened(group, band, isnan(x) ? x : GE_CLAMP(x, lo - span, lo + 4 * span), 1);
    }
    double point = args->bands > group->components
                       ? (corner[0] + corner[1] + corner[2] + corner[3]) / 4
                       : corner[1 + (i + j) % 2] - corner[0];
    return isnan(point) ? 0 : point;
}

static double dot(const double *a, const double *b, ptrdiff_t count)
{
    double sum = 0;
    for (ptrdiff_t i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

static void make_orthonormal(double *vectors, int components, ptrdiff_t count)
{
    for (double *v = vectors; v < vectors + components * count; v += count) {
        for (const double *earlier = vectors; earlier < v; earlier += count) {
            double share = dot(v, earlier, count);
            for (ptrdiff_t i = 0; i < count; i++)
                v[i] -= share * earlier[i];
        }
        double length = sqrt(dot(v, v, count));
        for (ptrdiff_t i = 0; i < count; i++)
            v[i] /= length;
    }
}

static bool find_components(const struct denoise_group *group)
{
    const struct ge_reference_args *args = group->args;
    const ptrdiff_t count = group->count;
    double *products = calloc((size_t)(count * count), sizeof *products), line[GE_DENOISE_GROUP];
    if (!products)
        return false;
    int cell =
        ge_reference_cell(args->width, args->height, 1, GE_MIN((1 << 22) / args->bands, 1 << 14));
    for (int j = 0; j * cell < args->height; j++) {
        for (int i = 0; i * cell < args->width; i++) {
            for (int band = 0; band < count; band++)
                line[band] = point_of(group, band, cell, i, j);
            for (ptrdiff_t a = 0; a < count; a++)
                for (ptrdiff_t b = 0; b < count; b++)
                    products[a * count + b] += line[a] * line[b];
        }
    }
    double kept = 1;
    for (int band = 0; band < count; band++) {
        kept += 1e-11 * products[band * count + band];
        for (int k = 0; k < group->components; k++)
            group->weights[k * count + band] = cos(M_PI * k * (band + 0.5) / group->count);
    }
    for (int round = 0; round < 8; round++) {
        for (double *v = group->weights; v < group->weights + group->components * count;
             v += count) {
            for (int band = 0; band < count; band++)
                line[band] = dot(products + band * count, v, count) + kept * v[band];
            memcpy(v, line, sizeof(double) * (size_t)count);
        }
        make_orthonormal(group->weights, group->components, count);
    }
    free(products);
    return true;
}

/* The threshold at a frequency is least + rise * frequency. */
struct shrink_pass {
    int side, step;
    double least, rise;
    const double *in, *pilot;
};

static void vote(const struct denoise_group *group, const struct shrink_pass *pass, int x, int y)
{
    const int side = pass->side, area = side * side;
    double block[64], distance[64], kept = 1;
    size_t at[64];
    for (int i = 0; i < area; i++) {
        at[i] = (size_t)(y + i / side * pass->step) * (size_t)group->args->width +
                (size_t)(x + i % side * pass->step);
        block[i] = pass->in[at[i]];
        distance[i] = pass->pilot ? block[i] - pass->pilot[at[i]] : 0;
        if (isnan(block[i]))
            return;
    }
    ge_reference_dct(block, side, false);
    if (pass->pilot)
        ge_reference_dct(distance, side, false);
    block[0] = distance[0];
    for (int i = 1; i < area; i++) {
        int frequency = i % side + i / side;
        double t = pass->least + pass->rise * frequency;
        double ratio = (block[i] - distance[i]) * (block[i] - distance[i]) / t;
        ratio *= pass->pilot ? 1 : ratio;
        kept += ratio / (ratio + 1) * ratio / (ratio + 1);
        block[i] /= ratio + 1;
    }
    ge_reference_dct(block, side, true);
    for (int i = 0; i < area; i++) {
        group->plane[VOTES][at[i]] += block[i] / kept;
        group->plane[WEIGHTS][at[i]] += 1 / kept;
    }
}

/* With a pilot it gives the noise, and else what is left without it. */
static void shrink(const struct denoise_group *group, struct shrink_pass pass, double *out)
{
    const size_t area = ge_reference_area(group->args);
    const int reach = (pass.side - 1) * pass.step;
    for (size_t i = 0; i < area; i++) {
        group->plane[WEIGHTS][i] = 1e-3;
        group->plane[VOTES][i] = pass.pilot ? 1e-3 * (pass.in[i] - pass.pilot[i]) : 0;
    }
    for (int y = 0; y + reach < group->args->height; y++)
        for (int x = 0; x + reach < group->args->width; x++)
            vote(group, &pass, x, y);
    for (size_t i = 0; i < area; i++) {
        double noise = group->plane[VOTES][i] / group->plane[WEIGHTS][i];
        out[i] = pass.pilot ? noise : pass.in[i] - noise;
    }
}

static bool find_noise(const struct denoise_group *group, const double *component, double *noise)
{
    double *first = group->plane[FIRST], *means = group->plane[MEANS];
    const struct ge_nlm_params alike = {.patch_radius = 1,
                                        .search_radius = 3,
                                        .h = {0, 1, &(struct ge_level){.value = 0.75}},
                                        .strength = 1};
    shrink(group, (struct shrink_pass){8, 1, 0.68, 0.29, component, NULL}, first);
    if (!ge_reference_nlm(&(struct ge_reference_args){.params = &alike,
                                                      .width = group->args->width,
                                                      .height = group->args->height,
                                                      .bands = 1,
                                                      .range = &(struct ge_range){0, 1},
                                                      .in = first,
                                                      .out = means}))
        return false;
    shrink(group, (struct shrink_pass){4, 4, 0.06, 0, means, NULL}, first);
    shrink(group, (struct shrink_pass){8, 1, 0.15, 0.15, component, first}, noise);
    return true;
}

/* A pixel's whitened bands, with 0 for those that are missing. Returns how many are not. */
static int spectrum_at(const struct denoise_group *group, size_t at, double *spectrum)
{
    const struct ge_reference_args *args = group->args;
    int x = (int)(at % (size_t)args->width), y = (int)(at / (size_t)args->width), valid = 0;
    for (int band = 0; band < group->count; band++) {
        double white = whitened(group, band, ge_reference_patched(args, group->first + band, x, y),
                                ((const struct ge_denoise_params *)args->params)->strength);
        spectrum[band] = isnan(white) ? 0 : white;
        valid += !isnan(white);
    }
    return valid;
}

static double combined(const struct denoise_group *group, int kind, int band, size_t at)
{
    double sum = 0;
    for (int k = 0; k < group->components; k++)
        sum += group->weights[k * group->count + band] *
               group->plane[kind][ge_reference_area(group->args) * (size_t)k + at];
    return sum;
}

static double share_of(double energy, int dimensions)
{
    return dimensions > 0 ? fmin((dimensions + 5 * sqrt(dimensions) + 12) / energy, 1) : 0;
}

static void restore(const struct denoise_group *group, size_t at)
{
    const struct ge_reference_args *args = group->args;
    double strength = ((const struct ge_denoise_params *)args->params)->strength;
    double spectrum[GE_DENOISE_GROUP], rest[GE_DENOISE_GROUP];
    int spare = spectrum_at(group, at, spectrum) - group->components;
    for (int band = 0; band < group->count; band++)
        rest[band] = group->noise[band].white > 0
                         ? spectrum[band] - combined(group, COMPONENT, band, at)
                         : 0;
    double share = share_of(dot(rest, rest, group->count), spare), found = 0;
    for (size_t k = 0; k < (size_t)group->components; k++)
        found += pow(group->plane[NOISE][ge_reference_area(args) * k + at], 2);
    for (int band = 0; band < group->count; band++) {
        double growth, sigma = strength * sigma_of(group, band, &growth);
        double noise = share_of(found, group->components) * combined(group, NOISE, band, at) +
                       share * rest[band];
        sigma *= 1 + growth * sigma / 2 * fmax(spectrum[band] - noise, 0);
        size_t sample = ge_reference_area(args) * (size_t)(group->first + band) + at;
        args->out[sample] = args->in[sample] - (group->noise[band].white > 0 ? sigma * noise : 0);
    }
}

static double level_of(const struct denoise_group *group, const struct ge_levels *levels, int band)
{
    band += group->first;
    return ge_level_span(levels->at[ge_levels_index(levels, band)], group->args->range[band]);
}

static bool filter_group(const struct denoise_group *group)
{
    const struct ge_denoise_params *p = group->args->params;
    const size_t area = ge_reference_area(group->args);
    for (int band = 0; band < group->count; band++) {
        if (!p->sigma.word)
            group->noise[band] = (struct ge_reference_noise){
                level_of(group, &p->sigma, band),
                level_of(group, p->sigma_white.word ? &p->sigma : &p->sigma_white, band)};
        else if (!ge_reference_measure(group->args, group->first + band, GE_BANDS_MIXED,
                                       group->noise + band))
            return false;
        for (int k = 0; k < group->components && !p->components.word; k++)
            group->weights[k * group->count + band] =
                p->components.at[(group->first + band) * group->components + k];
    }
    if (p->components.word && !find_components(group))
        return false;
    for (size_t at = 0; at < area; at++) {
        double spectrum[GE_DENOISE_GROUP];
        bool valid = spectrum_at(group, at, spectrum) > 0;
        for (ptrdiff_t k = 0; k < group->components; k++)
            group->plane[COMPONENT][area * (size_t)k + at] =
                valid ? dot(group->weights + k * group->count, spectrum, group->count) : NAN;
    }
    for (size_t k = 0; k < (size_t)group->components; k++)
        if (!find_noise(group, group->plane[COMPONENT] + area * k, group->plane[NOISE] + area * k))
            return false;
    for (size_t at = 0; at < area; at++)
        restore(group, at);
    return true;
}

bool ge_reference_denoise(const struct ge_reference_args *args)
{
    struct ge_reference_noise noise[GE_DENOISE_GROUP];
    struct denoise_group group = {args, .components = GE_MIN(args->bands, 24), .noise = noise};
    group.weights = calloc((size_t)group.components * GE_DENOISE_GROUP, sizeof(double));
    bool done = group.weights != NULL;
    for (int kind = 0; kind < KINDS; kind++) {
        size_t planes = kind <= NOISE ? (size_t)group.components : 1;
        group.plane[kind] = calloc(ge_reference_area(args) * planes, sizeof(double));
        done &= group.plane[kind] != NULL;
    }
    for (int i = 0, groups = GE_DIV_UP(args->bands, GE_DENOISE_GROUP); i < groups && done; i++) {
        group.first = args->bands * i / groups;
        group.count = args->bands * (i + 1) / groups - group.first;
        done = filter_group(&group);
    }
    for (int kind = 0; kind < KINDS; kind++)
        free(group.plane[kind]);
    free(group.weights);
    return done;
}
