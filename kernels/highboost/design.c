/* From the filter's parameters to its taps and their transform. Every job pays for this, so it
 * keeps to one quadrant, and takes well under a millisecond at the default radius. It uses the
 * portable transforms, so that a GPU's results do not depend on its host's processor. */
#include <stdlib.h>

#include "kernels/highboost/fft.h"
#include "kernels/highboost/highboost.h"

/* The top left of a plane that is even in both directions, and zero beyond `side`. */
struct quadrant {
    float *at;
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
        return q > 80 ? 0 : (p->filter == GE_BOOST_LOG ? 1 - q : 1) * exp(-q / 2);
    }
}

/* Transforms `lines` even sequences of `size` points, whose first `count` values are the rows of
 * `from`. The first `to.side` values of each result become a column of `to`. Even sequences have
 * real transforms, so the real and imaginary parts carry one each. */
static void transform_rows(struct ge_fft_point *points, int size, struct quadrant from, int lines,
                           struct quadrant to)
{
    const struct ge_fft_tables *tables = ge_fft_tables();
    for (int first = 0; first < lines; first += 2 * GE_LANES) {
        int count = GE_MIN(2 * GE_LANES, lines - first);
        memset(points, 0, sizeof *points * (size_t)size);
        for (int i = 0; i < from.side; i++) {
            float values[2 * GE_LANES] = {0};
            for (int line = 0; line < count; line++)
                values[line] = from.at[(first + line) * from.pitch + i];
            memcpy(&points[i], values, sizeof values);
            points[(size - i) % size] = points[i];
        }
        GE_ISA(ge_fft_forward)(points, size);
        for (int i = 0; i < to.side; i++)
            memcpy(to.at + i * to.pitch + first, &points[ge_fft_place(tables, size, i)],
                   sizeof(float) * (size_t)count);
    }
}

/* For even planes, the transform and its inverse differ only in scale. */
static void transform(struct ge_fft_point *points, float *spare, int size, struct quadrant from,
                      struct quadrant to)
{
    transform_rows(points, size, from, from.side, (struct quadrant){spare, to.side, from.side});
    transform_rows(points, size, (struct quadrant){spare, from.side, from.side}, to.side, to);
}

/* Also scales the taps by `scale`. */
static void taper(struct quadrant taps, int radius, double scale)
{
    for (int y = 0; y <= radius; y++) {
        for (int x = 0; x <= y; x++) {
            double along = GE_CLAMP(2 * sqrt(x * x + y * y) / radius - 1, 0, 1);
            double tap = taps.at[y * taps.pitch + x] * scale * (1 + cos(M_PI * along)) / 2;
            taps.at[y * taps.pitch + x] = taps.at[x * taps.pitch + y] = (float)tap;
        }
    }
}

/* Turns the taps into their summed-area table, times `scale`. */
static void accumulate(struct quadrant taps, double scale)
{
    double above[GE_FFT_MOST / 4 + 1] = {0};
    for (int y = 0; y < taps.side; y++) {
        double row = 0;
        for (int x = 0; x < taps.side; x++) {
            row += taps.at[y * taps.pitch + x] * (x ? 1 : 0.5) * (y ? 1 : 0.5);
            above[x] += row;
            taps.at[y * taps.pitch + x] = (float)(above[x] * scale);
        }
    }
}

bool ge_boost_design(const struct ge_boost_params *params, float *constants)
{
    const int radius = params->radius, size = ge_boost_size(radius);
    int grid = 1;
    while (grid < 4 * radius)
        grid *= 2;
    struct quadrant wanted = {constants, grid / 2 + 1, grid / 2 + 1};
    struct quadrant response = {constants, size / 2 + 1, ge_boost_pitch(size)};
    struct quadrant taps = {constants + ge_boost_quadrant_at(radius), radius + 1, radius + 1};
    size_t spare_bytes = sizeof(float) * (size_t)response.side * (size_t)taps.side;
    struct ge_fft_point *points = malloc(sizeof *points * (size_t)size + spare_bytes);
    if (!points)
        return false;
    float *spare = (float *)(points + size);

    memset(constants, 0, sizeof(float) * ge_boost_bands_at(radius));
    for (int y = 0; y < wanted.side; y++)
        for (int x = 0; x <= y; x++)
            wanted.at[y * wanted.pitch + x] = wanted.at[x * wanted.pitch + y] =
                (float)low_pass(params, (double)x / grid, (double)y / grid);
    transform(points, spare, grid, wanted, taps);
    taper(taps, radius, 1.0 / grid / grid / size / size);
    transform(points, spare, size, taps, response);
    accumulate(taps, (double)size * size);
    free(points);
    return true;
}
