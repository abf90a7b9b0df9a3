#include "tests/support/terrain.h"

#include <float.h>

#define WAVES 5

static float *sample_at(const struct harness_case *test, float *plane, int x, int y)
{
    return plane + (size_t)y * (size_t)test->width + x;
}

/* As 8-bit, 11-bit, signed, reflectance and low-contrast 16-bit scenes have them. */
static struct ge_range draw_range(struct harness_case *test)
{
    static const struct ge_range usual[] = {
        {0, 255}, {180, 1650}, {-2000, 9000}, {0.015, 0.62}, {21000, 26000},
    };
    return usual[harness_int(test, 0, GE_COUNT(usual) - 1)];
}

/* Hills of every size, fields with sharp edges, and noise. */
static void draw_ground(struct harness_case *test, float *plane, struct ge_range range)
{
    float across[WAVES], down[WAVES], phase[WAVES];
    for (int i = 0; i < WAVES; i++) {
        double most = 0.012 * pow(3, i);
        across[i] = (float)harness_real(test, -most, most);
        down[i] = (float)harness_real(test, -most, most);
        phase[i] = (float)harness_real(test, 0, 2 * M_PI);
    }
    int field = harness_int(test, 9, 70);
    double noise = harness_real(test, 0.005, 0.06);
    for (int y = 0; y < test->height; y++) {
        for (int x = 0; x < test->width; x++) {
            double share = 0.25 + 0.1 * ((x + y / 3) / field * 7 % 3 + y / field % 3);
            for (int i = 0; i < WAVES; i++)
                share +=
                    0.24 / (i + 1) * sinf(across[i] * (float)x + down[i] * (float)y + phase[i]);
            share += harness_real(test, -noise, noise);
            *sample_at(test, plane, x, y) = (float)(range.lo + share * (range.hi - range.lo));
        }
    }
}

static void fill(const struct harness_case *test, float *plane, struct ge_rect rect, double value)
{
    for (int y = rect.y; y < rect.y + rect.h; y++)
        for (int x = rect.x; x < rect.x + rect.w; x++)
            *sample_at(test, plane, x, y) = (float)value;
}

static struct ge_rect draw_rect(struct harness_case *test)
{
    struct ge_rect rect;
    rect.w = harness_int(test, 1, GE_DIV_UP(test->width, 2));
    rect.h = harness_int(test, 1, GE_DIV_UP(test->height, 2));
    rect.x = harness_int(test, 0, test->width - rect.w);
    rect.y = harness_int(test, 0, test->height - rect.h);
    return rect;
}

static void scatter(struct harness_case *test, float *plane, struct ge_rect rect, int64_t count,
                    double value)
{
    while (count-- > 0) {
        int x = rect.x + harness_int(test, 0, rect.w - 1);
        int y = rect.y + harness_int(test, 0, rect.h - 1);
        *sample_at(test, plane, x, y) = (float)value;
    }
}

static void cut_collar(const struct harness_case *test, float *plane, double angle)
{
    double c = cos(angle), s = sin(angle);
    for (int y = 0; y < test->height; y++) {
        for (int x = 0; x < test->width; x++) {
            double u = (x + 0.5) / test->width - 0.5, v = (y + 0.5) / test->height - 0.5;
            if (fabs(c * u + s * v) > 0.42 || fabs(c * v - s * u) > 0.42)
                *sample_at(test, plane, x, y) = NAN;
        }
    }
}

static void draw_band(struct harness_case *test, float *plane, struct ge_range range)
{
    struct ge_rect all = {0, 0, test->width, test->height};
    double span = range.hi - range.lo;
    draw_ground(test, plane, range);
    if (test->features & HARNESS_PLATEAU)
        fill(test, plane, draw_rect(test), range.lo + 0.97 * span);
    if (test->features & HARNESS_CONSTANT)
        fill(test, plane, all, range.lo + harness_real(test, 0, 1) * span);
    if (test->features & HARNESS_BRIGHT)
        scatter(test, plane, all, 1 + ge_rect_area(all) / 8000, range.lo + 2000 * span);
    if (test->features & HARNESS_SPECKS)
        scatter(test, plane, all, ge_rect_area(all) / (10 << harness_int(test, 0, 8)) + 1, NAN);
    for (int i = 0; test->features & HARNESS_GAPS && i < 2; i++) {
        struct ge_rect gap = draw_rect(test);
        fill(test, plane, gap, NAN);
        scatter(test, plane, gap, 2, range.lo + harness_real(test, 0, 1) * span);
    }
}

void terrain_fill(struct harness_case *test, float *samples, struct ge_range *range)
{
    struct ge_rect all = {0, 0, test->width, test->height};
    double angle = harness_real(test, 0.1, 0.7);
    for (int band = 0; band < test->bands; band++) {
        float *plane = samples + band * ge_rect_area(all);
        range[band] = draw_range(test);
        draw_band(test, plane, range[band]);
        if (test->features & HARNESS_COLLAR)
            cut_collar(test, plane, angle);
        if (test->features & HARNESS_EMPTY ||
            (test->features & HARNESS_EMPTY_BAND && band == test->bands - 1))
            fill(test, plane, all, NAN);
    }
}

void terrain_paint_largest_floats(const struct harness_case *test, float *samples,
                                  struct ge_range *range)
{
    (void)range;
    for (int i = 0; i < test->width * test->height; i += 397)
        samples[i] = i % 2 ? FLT_MAX : -FLT_MAX;
}

void terrain_paint_targets(const struct harness_case *test, float *samples, struct ge_range *range)
{
    static const double heights[] = {1e8, -1e8, 3e9, 1e5};
    int area = test->width * test->height, last = test->bands - 1;
    for (int i = 0; i < GE_COUNT(heights); i++)
        samples[(ptrdiff_t)last * area + area / 7 * i + i * test->width / 5] =
            (float)(range[last].lo + heights[i] * (range[last].hi - range[last].lo));
}
