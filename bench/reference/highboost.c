/* High-boost by direct convolution, with taps from a direct inverse transform. */
#include <stdlib.h>

#include "bench/reference/reference.h"
#include "kernels/highboost/highboost.h"

static double response(const struct ge_boost_params *p, int size, int i, int j)
{
    double fx = (double)i / size, fy = (double)j / size;
    double q = (fy * fy + fx * fx) / (p->cutoff * p->cutoff);
    if (p->filter == GE_BOOST_IDEAL)
        return q <= 1;
    if (p->filter == GE_BOOST_BUTTERWORTH)
        return 1 / (1 + pow(q, p->order));
    return exp(-q / 2) * (p->filter == GE_BOOST_LOG ? 1 - q : 1);
}

/* At an offset, the inverse transform of an even spectrum given for frequencies 0..size/2. */
static double inverse(const double *spectrum, const double *cosine, int size, int offset)
{
    double sum = spectrum[0] + spectrum[size / 2] * cosine[size / 2 * offset & (size - 1)];
    for (int i = 1; i < size / 2; i++)
        sum += 2 * spectrum[i] * cosine[i * offset & (size - 1)];
    return sum / size;
}

/* The taps at [|dy| * (radius + 1) + |dx|]. Returns false if memory ran out. */
static bool design(const struct ge_boost_params *p, int radius, double *taps)
{
    int size = 2;
    while (size < 4 * radius)
        size *= 2;
    size_t half = (size_t)size / 2 + 1;
    double *cosine = calloc((size_t)size + half * (size_t)(radius + 2), sizeof(double));
    if (!cosine)
        return false;
    double *line = cosine + size, *columns = line + half;
    for (int i = 0; i < size; i++)
        cosine[i] = cos(2 * M_PI * i / size);
    for (int j = 0; j <= size / 2; j++) {
        for (int i = 0; i <= size / 2; i++)
            line[i] = response(p, size, i, j);
        for (int dx = 0; dx <= radius; dx++)
            columns[dx * half + j] = inverse(line, cosine, size, dx);
    }
    for (int dx = 0; dx <= radius; dx++) {
        for (int dy = 0; dy <= radius; dy++) {
            double taper = sin(M_PI / 2 * GE_CLAMP(2 - 2 * hypot(dx, dy) / radius, 0, 1));
            taps[dy * (radius + 1) + dx] =
                inverse(columns + dx * half, cosine, size, dy) * taper * taper;
        }
    }
    free(cosine);
    return true;
}

/* x * conv(l, m) - conv(l, x * m) at a valid pixel. */
static double detail(const struct ge_reference_args *args, const double *plane, const double *taps,
                     int radius, int x, int y)
{
    struct ge_rect around = ge_rect_clip(ge_rect_grow((struct ge_rect){x, y, 1, 1}, radius),
                                         (struct ge_rect){0, 0, args->width, args->height});
    double centre = plane[(ptrdiff_t)y * args->width + x], sum = 0;
    for (int j = around.y; j < around.y + around.h; j++) {
        const double *row = plane + (ptrdiff_t)j * args->width;
        const double *row_taps = taps + (ptrdiff_t)abs(j - y) * (radius + 1);
        for (int i = around.x; i < around.x + around.w; i++)
            if (!isnan(row[i]))
                sum += row_taps[abs(i - x)] * (centre - row[i]);
    }
    return sum;
}

bool ge_reference_highboost(const struct ge_reference_args *args)
{
    const struct ge_boost_params *p = args->params;
    int radius = p->radius == GE_AUTO ? (int)fmax(32, ceil(4 / p->cutoff)) : p->radius;
    double *taps = calloc((size_t)(radius + 1) * (size_t)(radius + 1), sizeof(double));
    bool ok = taps && design(p, radius, taps);
    const double *from = args->in;
    double *to = args->out;
    for (int band = 0; ok && band < args->bands; band++) {
        const double *plane = from;
        for (int y = 0; y < args->height; y++)
            for (int x = 0; x < args->width; x++, from++)
                *to++ =
                    isnan(*from) ? NAN : *from + p->boost * detail(args, plane, taps, radius, x, y);
    }
    free(taps);
    return ok;
}
