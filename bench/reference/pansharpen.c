/* Pansharpening, cell by cell and pixel by pixel. */
#include "kernels/pansharpen/pansharpen.h"

#include <stdlib.h>

#include "bench/reference/reference.h"

#define PATCH 8
#define TRIED 7

/* Scene position p is at p * scale + shift among the cells, of which some exist. */
struct cell_axis {
    double scale, shift;
    int first, end, pixels;
    struct ge_axis fixed; /* settles ties as the resampling does */
};

struct cell_grid {
    struct cell_axis x, y;
    enum ge_resampling method;
};

struct lens {
    double blur, shift[2];
};

static int cell_under(struct cell_axis axis, int pixel)
{
    return (int)floor((pixel + 0.5) * axis.scale + axis.shift + 2e-6);
}

static struct cell_axis axis_of(const struct ge_axis *own, double ratio, int pixels)
{
    struct cell_axis axis = {own ? ge_axis_scale(own) : 1, own ? ge_axis_shift(own) : 0,
                             .pixels = pixels};
    bool other = ratio > 0 && fabs(ratio * axis.scale - 1) >= 0.01;
    if (other)
        axis.shift /= axis.scale * ratio, axis.scale = 1 / ratio;
    axis.fixed = own && !other ? *own : ge_axis_make(axis.scale, axis.shift, 0);
    axis.first = cell_under(axis, 0), axis.end = cell_under(axis, pixels - 1) + 1;
    if (own && !other) {
        axis.first = GE_CLAMP(own->first, axis.first, axis.end - 1);
        axis.end = GE_CLAMP(own->end, axis.first + 1, axis.end);
    }
    return axis;
}

static bool has_larger_pixels(const struct ge_reference_args *args, int band)
{
    const struct ge_placement *own = args->placement ? args->placement + band : NULL;
    return own && fmin(ge_axis_scale(&own->x), ge_axis_scale(&own->y)) < 1 / 1.01;
}

static struct cell_grid grid_of(const struct ge_reference_args *args, int band, double ratio)
{
    const struct ge_placement *own = args->placement ? args->placement + band : NULL;
    return (struct cell_grid){axis_of(own ? &own->x : NULL, ratio, args->width),
                              axis_of(own ? &own->y : NULL, ratio, args->height),
                              own && has_larger_pixels(args, band) ? own->method : GE_CUBIC};
}

/* The ramp max(t, 0), smoothed by three boxes of this width. */
static double ramp(double t, double width)
{
    if (fabs(t) >= 1.5 * width)
        return fmax(t, 0);
    static const double signs[] = {1, -3, 3};
    double sum = 0;
    for (int k = 0; k < 3; k++) {
        double u = fmax(t / width + 1.5 - k, 0);
        sum += signs[k] * u * u * u * u;
    }
    return sum * width / 24;
}

/* Returns the first pixel, and sets `count` weights. */
static int footprint(struct cell_axis axis, int cell, double blur, double shift, double *weights,
                     int *count)
{
    double ratio = 1 / axis.scale, left = (cell + shift - axis.shift) * ratio, w = 2 * blur * ratio;
    int first = GE_MAX((int)floor(left - 1.5 * w), 0);
    *count = GE_MIN((int)ceil(left + ratio + 1.5 * w), axis.pixels) - first;
    for (int k = 0; k < *count; k++) {
        double a = left - first - k, b = a + ratio;
        weights[k] = (ramp(b, w) - ramp(b - 1, w) - ramp(a, w) + ramp(a - 1, w)) / ratio;
    }
    return first;
}

static bool exists(const struct cell_grid *grid, int i, int j)
{
    return i >= grid->x.first && i < grid->x.end && j >= grid->y.first && j < grid->y.end;
}

static double mean_of(const struct cell_grid *grid, const double *plane, int i, int j,
                      struct lens lens)
{
    double across[GE_FOOTPRINT_TAPS(GE_MOST_RATIO + 1)], down[GE_COUNT(across)], sum = 0, cover = 0;
    int columns, rows, left = footprint(grid->x, i, lens.blur, lens.shift[0], across, &columns);
    int top = footprint(grid->y, j, lens.blur, lens.shift[1], down, &rows);
    for (int y = 0; y < rows; y++) {
        for (int x = 0; x < columns; x++) {
            double value = plane[(size_t)(top + y) * (size_t)grid->x.pixels + (size_t)(left + x)];
            if (!isnan(value))
                sum += value * across[x] * down[y], cover += across[x] * down[y];
        }
    }
    return exists(grid, i, j) && cover >= GE_LEAST_COVER ? sum / cover : NAN;
}

/* Planes of cells start with the first that exists. */
static double cell_at(const struct cell_grid *grid, const double *cells, int i, int j)
{
    return ge_reference_at(cells, grid->x.end - grid->x.first, grid->y.end - grid->y.first,
                           i - grid->x.first, j - grid->y.first);
}

static void reduce(const struct cell_grid *grid, const double *plane, struct lens lens,
                   double *cells)
{
    for (int j = grid->y.first; j < grid->y.end; j++)
        for (int i = grid->x.first; i < grid->x.end; i++)
            *cells++ = mean_of(grid, plane, i, j, lens);
}

static double tap(struct cell_axis axis, int pixel, int cell, enum ge_resampling method)
{
    double d = fabs((pixel + 0.5) * axis.scale + axis.shift - 0.5 - cell);
    if (method == GE_NEAREST)
        return cell == cell_under(axis, pixel);
    if (method == GE_BILINEAR)
        return fmax(1 - d, 0);
    return d < 1 ? 1 + d * d * (1.5 * d - 2.5) : d < 2 ? -0.5 * (d - 1) * (d - 2) * (d - 2) : 0;
}

static int cell_before(struct cell_axis axis, int pixel)
{
    return (int)((axis.fixed.start + pixel * axis.fixed.step - GE_AXIS_ONE / 2) >> GE_AXIS_BITS);
}

/* NaN if a tap is, unless it is to pass those over. */
static double interpolate(const struct cell_grid *grid, const double *cells, int x, int y,
                          enum ge_resampling method, bool passes_over)
{
    int more = method == GE_CUBIC, left = cell_before(grid->x, x), top = cell_before(grid->y, y);
    double sum = 0, weights = 0;
    for (int j = top - more; j <= top + 1 + more; j++) {
        for (int i = left - more; i <= left + 1 + more; i++) {
            double value = cell_at(grid, cells, i, j);
            double weight = tap(grid->x, x, i, method) * tap(grid->y, y, j, method);
            if (exists(grid, i, j) && !(passes_over && isnan(value)))
                sum += value * weight, weights += weight;
        }
    }
    return sum / weights;
}

static void enlarge(const struct cell_grid *grid, const double *cells, double *plane)
{
    for (int y = 0; y < grid->y.pixels; y++) {
        for (int x = 0; x < grid->x.pixels; x++, plane++) {
            *plane = cell_at(grid, cells, cell_under(grid->x, x), cell_under(grid->y, y));
            if (isnan(*plane) || grid->method == GE_NEAREST)
                continue;
            *plane = interpolate(grid, cells, x, y, grid->method, false);
            if (isnan(*plane))
                *plane = interpolate(grid, cells, x, y, GE_BILINEAR, true);
        }
    }
}

static double span_of(const struct ge_reference_args *args, int band)
{
    return args->range[band].hi - args->range[band].lo;
}

static double tried(int curve, double at)
{
    return curve ? 0.25 * (at - 3) : 0.15 * at;
}

/* The mean weight that enlarging gives the cells so far from a pixel's own. */
static double smoothing(struct cell_axis axis, int apart, enum ge_resampling method)
{
    double sum = 0;
    for (int x = 0; x < 240; x++)
        sum += tap(axis, x, cell_under(axis, x) - apart, method) +
               tap(axis, x, cell_under(axis, x) + apart, method);
    return sum / 480;
}

/* Bands that the survey compares with the pan. */
struct compared {
    struct cell_grid grid;
    int first, count;
    double smoothing[2][5];
};

static double correlation_score(double own[PATCH][PATCH], double pan[PATCH][PATCH])
{
    double both = 0, own_power = 112e-8, pan_power = 112e-8;
    for (int line = 0; line < PATCH; line++) {
        for (int i = 1; i < PATCH; i++) {
            double a[] = {own[line][i] - own[line][i - 1], own[i][line] - own[i - 1][line]};
            double b[] = {pan[line][i] - pan[line][i - 1], pan[i][line] - pan[i - 1][line]};
            for (int k = 0; k < 2; k++)
                both += a[k] * b[k], own_power += a[k] * a[k], pan_power += b[k] * b[k];
        }
    }
    return -log(1.01 - both * both / (own_power * pan_power));
}

static double score_at(const struct ge_reference_args *args, const struct compared *bands, int x,
                       int y, struct lens lens)
{
    const struct cell_grid *grid = &bands->grid;
    size_t area = ge_reference_area(args);
    int left = cell_under(grid->x, x) - PATCH / 2, top = cell_under(grid->y, y) - PATCH / 2;
    int last = args->bands - 1, most = GE_MIN(bands->count, 8);
    double seen[PATCH + 4][PATCH + 4], pan[PATCH][PATCH] = {{0}}, own[PATCH][PATCH];
    for (int j = 0; j < PATCH + 4; j++)
        for (int i = 0; i < PATCH + 4; i++)
            seen[j][i] = mean_of(grid, args->in + last * area, left + i - 2, top + j - 2, lens);
    for (int at = 0; at < PATCH * PATCH; at++)
        for (int k = 0, i = at % PATCH, j = at / PATCH; k < 25; k++)
            pan[j][i] += seen[j + k / 5][i + k % 5] * bands->smoothing[0][k % 5] *
                         bands->smoothing[1][k / 5] / span_of(args, last);
    double sum = 0, count = 0;
    for (int k = 0; k < most; k++) {
        int band = bands->first + (2 * k + 1) * bands->count / (2 * most);
        for (int j = 0; j < PATCH; j++)
            for (int i = 0; i < PATCH; i++)
                own[j][i] =
                    mean_of(grid, args->in + band * area, left + i, top + j, (struct lens){0}) /
                    span_of(args, band);
        double score = correlation_score(own, pan);
        if (!isnan(score))
            sum += score, count++;
    }
    return sum / count;
}

static double peak(int curve, const double *sums, double points)
{
    double net[TRIED];
    int best = 0;
    for (int i = 0; i < TRIED; i++) {
        net[i] = sums[i] / fmax(points, 1) - 0.01 * tried(curve, i) * tried(curve, i);
        best = net[i] > net[best] ? i : best;
    }
    if (best == 0 || best == TRIED - 1)
        return tried(curve, best);
    double before = net[best - 1], after = net[best + 1];
    return tried(curve, best + (after - before) / (2 * (2 * net[best] - before - after)));
}

static struct lens survey(const struct ge_reference_args *args, struct compared *bands,
                          bool regrids)
{
    const struct ge_pansharpen_params *params = args->params;
    for (int k = 0; k < 10; k++)
        bands->smoothing[k / 5][k % 5] = smoothing(k < 5 ? bands->grid.x : bands->grid.y, k % 5 - 2,
                                                   regrids ? GE_NEAREST : bands->grid.method);
    double sums[3][TRIED] = {{0}}, points = 0;
    int step = ge_reference_cell(args->width, args->height, 32, 144);
    for (int y = 0; y < args->height && (params->shift.word || params->blur < 0); y += step) {
        for (int x = 0; x < args->width; x += step) {
            double scores[3 * TRIED], all = 0;
            for (int k = 0; k < 3 * TRIED && !isnan(all); k++) {
                struct lens lens = {k < TRIED ? tried(0, k) : 0.45, {0, 0}};
                if (k >= TRIED)
                    lens.shift[k / TRIED - 1] = tried(1, k % TRIED);
                all += scores[k] = score_at(args, bands, x, y, lens);
            }
            for (int k = 0; k < 3 * TRIED && !isnan(all); k++)
                sums[k / TRIED][k % TRIED] += scores[k];
            points += !isnan(all);
        }
    }
    struct lens lens;
    for (int i = 0; i < 2; i++)
        lens.shift[i] = params->shift.word ? peak(1, sums[1 + i], points)
                                           : params->shift.at[GE_MIN(i, params->shift.count - 1)];
    double variance =
        pow(peak(0, sums[0], points), 2) - (pow(lens.shift[0], 2) + pow(lens.shift[1], 2)) / 2;
    lens.blur = params->blur < 0 ? sqrt(fmax(variance, 0)) : params->blur;
    return lens;
}

static double contrast(const struct cell_grid *grid, const double *cells, int i, int j)
{
    double centre = cell_at(grid, cells, i, j), sum = 0 * centre;
    for (int k = 0; k < 4; k++) {
        double other = cell_at(grid, cells, i + (k == 0) - (k == 1), j + (k == 2) - (k == 3));
        sum += isnan(other) ? 0 : (centre - other) / 4;
    }
    return sum;
}

/* Sets a cell's gain and correction. The cells are in shares of their ranges. */
static void fit(const struct cell_grid *grid, const double *own, const double *pan, int i, int j,
                double blur, double result[2])
{
    double both = 0, own_power = 0, pan_power = 1e-8;
    for (int dy = -1; dy <= 1; dy++) {
        for (int dx = -1; dx <= 1; dx++) {
            double a = contrast(grid, own, i + dx, j + dy), b = contrast(grid, pan, i + dx, j + dy);
            double weight = (2 - abs(dx)) * (2 - abs(dy)) / 16.0;
            if (!isnan(a * b))
                both += weight * a * b, own_power += weight * a * a, pan_power += weight * b * b;
        }
    }
    double r = both / sqrt((own_power + 1e-8) * pan_power);
    double ratio = fabs(cell_at(grid, own, i, j) / cell_at(grid, pan, i, j));
    double prior = fmin(ratio, 1.5 * sqrt(own_power / pan_power)), most = 8 * fmax(ratio, 1);
    double spurious = GE_CLAMP(4 * blur - 2, 0, 1);
    double doubt = 30 * spurious * spurious + 4 * (1 - r * r) * GE_CLAMP(0.5 + r, 0, 1);
    result[0] = GE_CLAMP((both / pan_power + doubt * prior) / (1 + doubt), -most, most);
    double lost = grid->method == GE_CUBIC ? 0.5 : grid->method == GE_BILINEAR ? 0.8 : 0;
    lost -= spurious * (lost + 1.25);
    result[1] = lost * (contrast(grid, own, i, j) - result[0] * contrast(grid, pan, i, j));
    result[1] = isnan(result[1]) ? 0 : result[1];
}

/* `work` is six planes of `room`: two of pixels, two of cells, and the gains. */
static void sharpen(const struct ge_reference_args *args, int band, const struct cell_grid *grid,
                    struct lens lens, bool regrids, double *work, size_t room)
{
    size_t area = ge_reference_area(args);
    int last = args->bands - 1, left = cell_under(grid->x, 0) - 1, top = cell_under(grid->y, 0) - 1;
    int columns = cell_under(grid->x, args->width - 1) + 2 - left;
    int rows = cell_under(grid->y, args->height - 1) + 2 - top;
    const double *in = args->in + band * area, *pan = args->in + last * area, *base = in;
    double *smooth = work, *own_cells = work + 2 * room, *pan_cells = work + 3 * room;
    double(*gains)[2] = (double(*)[2])(work + 4 * room), *out = args->out + band * area;
    if (regrids) {
        reduce(grid, in, (struct lens){0}, own_cells);
        enlarge(grid, own_cells, work + room);
        base = work + room;
    }
    reduce(grid, pan, lens, pan_cells);
    enlarge(grid, pan_cells, smooth);
    reduce(grid, base, (struct lens){0}, own_cells);
    reduce(grid, smooth, (struct lens){0}, pan_cells);
    for (int i = 0; i < columns * rows; i++)
        own_cells[i] /= span_of(args, band), pan_cells[i] /= span_of(args, last);
    for (int i = 0; i < columns * rows; i++)
        fit(grid, own_cells, pan_cells, left + i % columns, top + i / columns, lens.blur, gains[i]);
    for (size_t at = 0; at < area; at++) {
        int x = (int)(at % (size_t)args->width), y = (int)(at / (size_t)args->width);
        double detail = (pan[at] - smooth[at]) / span_of(args, last), sum = base[at];
        for (int k = 0; k < 4; k++) {
            int i = cell_before(grid->x, x) + k % 2, j = cell_before(grid->y, y) + k / 2;
            const double *cell = gains[(j - top) * columns + i - left];
            sum += tap(grid->x, x, i, GE_BILINEAR) * tap(grid->y, y, j, GE_BILINEAR) *
                   (cell[0] * detail + cell[1]) * span_of(args, band);
        }
        double share = pan[at] <= 0 ? 0 : pan[at] / fmax(smooth[at], pan[at]);
        double least = args->range[band].lo >= 0 ? fmin(base[at], share * base[at] / 2) : -INFINITY;
        out[at] = isnan(sum) || isnan(in[at]) ? in[at] : fmax(sum, least);
    }
}

static bool same_cells(struct cell_axis a, struct cell_axis b)
{
    return a.scale == b.scale && a.shift == b.shift && a.first == b.first && a.end == b.end;
}

bool ge_reference_pansharpen(const struct ge_reference_args *args)
{
    const struct ge_pansharpen_params *params = args->params;
    size_t area = ge_reference_area(args);
    bool any = false;
    for (int band = 0; band < args->bands - 1; band++)
        any |= has_larger_pixels(args, band);
    bool regrids = !any;
    double ratio = !any && params->ratio < 0 ? 4 : params->ratio;

    struct compared longest = {0}, run = {0};
    for (int band = 0; band < args->bands - 1; band++) {
        struct cell_grid grid = grid_of(args, band, ratio);
        regrids |=
            has_larger_pixels(args, band) && grid.x.fixed.step != args->placement[band].x.step;
        if (!run.count || !same_cells(grid.x, run.grid.x) || !same_cells(grid.y, run.grid.y))
            run = (struct compared){grid, .first = band};
        run.count = !any || has_larger_pixels(args, band) ? run.count + 1 : 0;
        longest = run.count > longest.count ? run : longest;
    }
    struct lens lens = survey(args, &longest, regrids);

    size_t room = (size_t)(args->width + 4) * (size_t)(args->height + 4);
    double *work = calloc(6 * room, sizeof *work);
    if (!work)
        return false;
    for (int band = 0; band < args->bands - 1; band++) {
        struct cell_grid grid = grid_of(args, band, ratio);
        for (size_t i = band * area; i < (band + 1) * area; i++)
            args->out[i] = args->in[i];
        if (!any || has_larger_pixels(args, band))
            sharpen(args, band, &grid, lens, regrids, work, room);
    }
    free(work);
    return true;
}
