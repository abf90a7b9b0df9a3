/* The Wallis filter, summing the whole window of each node. */
#include <stdlib.h>

#include "bench/reference/reference.h"
#include "kernels/wallis/wallis.h"

struct node {
    double r1, r0; /* NaN with no valid sample */
};

static struct node node_at(const struct ge_reference_args *args, const double *plane, int band,
                           int x, int y)
{
    const struct ge_wallis_params *params = args->params;
    struct ge_rect window = ge_rect_grow((struct ge_rect){x, y, 1, 1}, params->window / 2);
    window = ge_rect_clip(window, (struct ge_rect){0, 0, args->width, args->height});
    double origin = NAN, count = 0, sum = 0, squares = 0; /* about the first valid sample */
    for (int row = window.y; row < window.y + window.h; row++) {
        for (int column = window.x; column < window.x + window.w; column++) {
            double value = plane[(size_t)row * (size_t)args->width + (size_t)column];
            if (isnan(value))
                continue;
            origin = count ? origin : value;
            count++;
            sum += value - origin;
            squares += (value - origin) * (value - origin);
        }
    }
    if (count == 0)
        return (struct node){NAN, NAN};
    double mg = origin + sum / count, sg = sqrt(fmax(squares - sum * sum / count, 0) / count);
    struct ge_range range = args->range[band];
    double mf = ge_level_value(params->mean.at[ge_levels_index(&params->mean, band)], range);
    double sf = ge_level_span(params->stddev.at[ge_levels_index(&params->stddev, band)], range);
    double c = params->contrast, b = params->brightness;
    double r1 = c * sf / (c * sg + (params->formula == GE_WALLIS_DAMPED ? sf / c : (1 - c) * sf));
    return (struct node){r1, b * mf + (1 - b - r1) * mg};
}

static double interpolate(const struct node *nodes, int columns, int grid, int x, int y,
                          double value)
{
    double across = (double)(x % grid) / grid, down = (double)(y % grid) / grid;
    double total = 0, weights = 0;
    for (int j = 0; j < 2; j++) {
        for (int i = 0; i < 2; i++) {
            struct node node = nodes[(ptrdiff_t)(y / grid + j) * columns + x / grid + i];
            double weight = (i ? across : 1 - across) * (j ? down : 1 - down);
            if (isnan(node.r1))
                continue;
            total += weight * (node.r1 * value + node.r0);
            weights += weight;
        }
    }
    return isnan(value) ? NAN : total / weights;
}

static bool filter(const struct ge_reference_args *args, const double *in, int band, double *out)
{
    const struct ge_wallis_params *params = args->params;
    int grid = params->grid == GE_AUTO ? GE_MIN(16, params->window) : params->grid;
    int columns = (args->width - 1) / grid + 2, rows = (args->height - 1) / grid + 2;
    struct node *nodes = calloc((size_t)columns * (size_t)rows, sizeof *nodes);
    if (!nodes)
        return false;
    for (int j = 0; j < rows; j++)
        for (int i = 0; i < columns; i++)
            nodes[(ptrdiff_t)j * columns + i] = node_at(args, in, band, i * grid, j * grid);
    for (int y = 0; y < args->height; y++)
        for (int x = 0; x < args->width; x++)
            *out++ = interpolate(nodes, columns, grid, x, y, *in++);
    free(nodes);
    return true;
}

static double span_of(const struct ge_reference_args *args, int band)
{
    return args->range[band].hi - args->range[band].lo;
}

static double place_of(const struct ge_reference_args *args, int band, size_t i)
{
    return (args->in[(size_t)band * ge_reference_area(args) + i] - args->range[band].lo) /
           span_of(args, band);
}

static bool filter_color(const struct ge_reference_args *args, int mode, int first)
{
    size_t area = ge_reference_area(args);
    double *grey = calloc(2 * area, sizeof *grey); /* in the first band's range */
    if (!grey)
        return false;
    double lo = args->range[first].lo, span = span_of(args, first);
    for (size_t i = 0; i < area; i++) {
        double sum = 0, count = 0;
        for (int band = 0; band < args->bands; band++)
            if (ge_reference_in_color(args, mode, band) && !isnan(place_of(args, band, i)))
                sum += place_of(args, band, i), count++;
        grey[i] = count ? lo + span * sum / count : NAN;
    }
    bool done = filter(args, grey, first, grey + area);
    for (size_t i = 0; i < area && done; i++) {
        double before = (grey[i] - lo) / span, after = (grey[area + i] - lo) / span;
        double gain = pow(fmin(6, fmax(after, 0.02) / fmax(before, 0.02)), 0.7);
        for (int band = 0; band < args->bands; band++)
            if (ge_reference_in_color(args, mode, band))
                args->out[(size_t)band * area + i] =
                    args->range[band].lo +
                    span_of(args, band) * (after + (place_of(args, band, i) - before) * gain);
    }
    free(grey);
    return done;
}

bool ge_reference_wallis(const struct ge_reference_args *args)
{
    int mode = ((const struct ge_wallis_params *)args->params)->color;
    size_t area = ge_reference_area(args);
    for (int band = 0; band < args->bands; band++)
        if (!ge_reference_in_color(args, mode, band) &&
            !filter(args, args->in + (size_t)band * area, band, args->out + (size_t)band * area))
            return false;
    int first = ge_reference_first_of_color(args, mode);
    return first == args->bands || filter_color(args, mode, first);
}
