/* From the filter's parameters to its taps and their transform. Every job pays for this, so it
 * keeps to one quadrant, and takes under a millisecond at the default radius. It works in double
 * precision, since an outlier magnifies the rounding of the taps, and in portable code, so that a
 * GPU's results do not depend on its host's processor. */
#include <string.h>

#include "kernels/highboost/strip.h"

#define LINES GE_STRIP_LINES(any)

/* The top left of a plane that is even in both directions, and zero beyond `side`. */
struct quadrant {
    double *at;
    int side;
    ptrdiff_t pitch;
};

static double low_pass(const struct ge_boost_params *p, double fx, double fy)
{
    double q = (fy * fy + fx * fx) / (p->cutoff * p->cutoff), power = q;
    switch (p->filter) {
    case GE_BOOST_IDEAL:
        return q <= 1;
    case GE_BOOST_BUTTERWORTH:
        for (int i = 1; i < p->order; i++)
            power *= q;
        return 1 / (1 + power);
    default:
        /* The tail is far below rounding, and would be slow as denormals. */
        return q > 100 ? 0 : (p->filter == GE_BOOST_LOG ? 1 - q : 1) * exp(-q / 2);
    }
}

/* Transforms `lines` even sequences, whose first values are the rows of `from`. The first `to.side`
 * values of each result become a column of `to`. Even sequences have real transforms, so the real
 * and imaginary parts carry one each. */
static void transform_rows(struct ge_strip strip, struct quadrant from, int lines,
                           struct quadrant to)
{
    const ptrdiff_t size = strip.size;
    for (int first = 0; first < lines; first += 2 * LINES) {
        int count = GE_MIN(2 * LINES, lines - first);
        memset(strip.re, 0, sizeof(double[LINES]) * (size_t)size);
        memset(strip.im, 0, sizeof(double[LINES]) * (size_t)size);
        for (int line = 0; line < count; line++) {
            double *points = (line < LINES ? strip.re : strip.im) + line % LINES;
            for (ptrdiff_t i = 0; i < from.side; i++)
                points[i * LINES] = points[(-i & (size - 1)) * LINES] =
                    from.at[(first + line) * from.pitch + i];
        }
        ge_strip_forward(strip);
        for (int i = 0; i < to.side; i++) {
            int place = ge_strip_place(strip.size, i) * LINES;
            for (int line = 0; line < count; line++)
                to.at[i * to.pitch + first + line] =
                    (line < LINES ? strip.re : strip.im)[place + line % LINES];
        }
    }
}

/* In place. For even planes, the transform and its inverse differ only in scale. */
static struct quadrant transform(struct ge_strip strip, double *spare, struct quadrant from,
                                 int side)
{
    struct quadrant to = {from.at, side, side};
    transform_rows(strip, from, from.side, (struct quadrant){spare, side, from.side});
    transform_rows(strip, (struct quadrant){spare, from.side, from.side}, side, to);
    return to;
}

/* Also scales the taps by `scale`. */
static void taper(struct quadrant taps, int radius, double scale)
{
    for (int y = 0; y <= radius; y++) {
        for (int x = 0; x <= y; x++) {
            double along = GE_CLAMP(2 * sqrt(x * x + y * y) / radius - 1, 0, 1);
            taps.at[y * taps.pitch + x] = taps.at[x * taps.pitch + y] =
                taps.at[y * taps.pitch + x] * scale * (1 + cos(M_PI * along)) / 2;
        }
    }
}

static void sum_areas(struct quadrant taps, float *sums)
{
    double above[GE_BOOST_MOST_SIZE / 4 + 1] = {0};
    for (int y = 0; y < taps.side; y++) {
        double row = 0;
        for (int x = 0; x < taps.side; x++) {
            row += taps.at[y * taps.pitch + x] * (x ? 1 : 0.5) * (y ? 1 : 0.5);
            above[x] += row;
            *sums++ = (float)above[x];
        }
    }
}

/* A smaller transform takes every second, fourth... value of the response. */
static void store_responses(struct quadrant response, int radius, float *constants)
{
    const int size = ge_boost_size(radius), small = ge_boost_redo_size(radius), step = size / small;
    const double scale = 1.0 / size / size;
    for (int y = 0; y < response.side; y++)
        for (int x = 0; x < response.side; x++)
            constants[y * ge_boost_pitch(size) + x] =
                (float)(response.at[y * response.pitch + x] * scale);
    double *precise = (double *)(constants + ge_boost_precise_at(radius));
    for (int y = 0; y < response.side; y += step)
        for (int x = 0; x < response.side; x += step)
            *precise++ = response.at[y * response.pitch + x] * scale * step * step;
}

bool ge_boost_design(const struct ge_boost_params *params, float *constants)
{
    const int radius = params->radius, size = ge_boost_size(radius), grid = ge_boost_grid(radius);
    const size_t side = (size_t)size / 2 + 1, points = (size_t)size * LINES;
    double *plane = malloc(sizeof(double) * (side * (side + (size_t)radius + 1) + 2 * points));
    if (!plane)
        return false;
    double *re = plane + side * side, *im = re + points, *spare = im + points;
    double *cosine = (double *)(constants + ge_boost_cosine_at(radius));

    memset(constants, 0, sizeof(float) * ge_boost_bands_at(radius));
    for (int i = 0; i < GE_BOOST_MOST_SIZE / 2; i++)
        cosine[i] = cos(2 * M_PI * i / GE_BOOST_MOST_SIZE);
    struct quadrant wanted = {plane, grid / 2 + 1, grid / 2 + 1};
    for (int y = 0; y < wanted.side; y++)
        for (int x = 0; x <= y; x++)
            wanted.at[y * wanted.pitch + x] = wanted.at[x * wanted.pitch + y] =
                low_pass(params, (double)x / grid, (double)y / grid);
    struct quadrant taps =
        transform((struct ge_strip){grid, re, im, cosine}, spare, wanted, radius + 1);
    taper(taps, radius, 1.0 / grid / grid);
    sum_areas(taps, constants + ge_boost_quadrant_at(radius));
    store_responses(transform((struct ge_strip){size, re, im, cosine}, spare, taps, (int)side),
                    radius, constants);
    free(plane);
    return true;
}
