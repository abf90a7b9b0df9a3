/* The kernels of uncounted.h, written once for every back end. Each call does one item. */
#ifndef GE_KERNELS_UNCOUNTED_KERNELS_H
#define GE_KERNELS_UNCOUNTED_KERNELS_H

#include "base/sample.h"
#include "kernels/uncounted/uncounted.h"

#define GE_UNCOUNTED_CELL 8   /* pixels; nodes lie at the cells' corners */
#define GE_UNCOUNTED_RADIUS 8 /* cells on each side of a node */
#define GE_UNCOUNTED_REACH (GE_UNCOUNTED_CELL * (GE_UNCOUNTED_RADIUS + 1))
#define GE_UNCOUNTED_POOLED 5 /* planes of the summary for each band */
#define GE_UNCOUNTED_TABLE 4  /* floats for each band's gain and offset */

/* Ground that varies by less than this share of the range says little about a gain. */
#define GE_UNCOUNTED_PRIOR (0.003 * 0.003)

enum ge_uncounted_kernel {
    GE_UNCOUNTED_HIDE,
    GE_UNCOUNTED_SUM,
    GE_UNCOUNTED_BLUR,
    GE_UNCOUNTED_FIT,
    GE_UNCOUNTED_FILL,
    GE_UNCOUNTED_POOL,
    GE_UNCOUNTED_FINISH,
};

/* x and y go from 0 to 1 over the range. The last two take the wider weights of the fade. */
struct ge_fit_moments {
    double count, x, y, xx, yy, xy;
    double counted, valid;
};

/* y = gain * x + offset */
struct ge_fit_line {
    double gain, offset;
};

struct ge_uncounted {
    struct ge_image mask, in;
    struct ge_image holed; /* what hide makes of `in`, and later what the step makes of that */
    struct ge_image out;
    const GE_GLOBAL struct ge_bounds *range; /* of each band */
    struct ge_image summary;
    GE_GLOBAL float *table;
    struct ge_rect cells, nodes;
    GE_GLOBAL struct ge_fit_moments *sums; /* for each band and cell */
    GE_GLOBAL struct ge_fit_moments *rows; /* for each band, row of cells and column of nodes */
    GE_GLOBAL struct ge_fit_line *lines;   /* for each band and node */
};

GE_INLINE size_t ge_uncounted_index(struct ge_rect rect, int band, int x, int y)
{
    return ((size_t)band * (size_t)rect.h + (size_t)(y - rect.y)) * (size_t)rect.w +
           (size_t)(x - rect.x);
}

GE_INLINE struct ge_rect ge_uncounted_rows(const struct ge_uncounted *args)
{
    struct ge_rect rows = {args->nodes.x, args->cells.y, args->nodes.w, args->cells.h};
    return rows;
}

GE_INLINE double ge_uncounted_span(struct ge_bounds range)
{
    return GE_MAX((double)range.most - range.least, FLT_MIN);
}

GE_INLINE void ge_uncounted_hide(const struct ge_uncounted *args, int band, int x, int y)
{
    float sample = *ge_image_at(&args->in, band, x, y);
    *ge_image_at(&args->holed, band, x, y) =
        args->mask.bands && *ge_image_at(&args->mask, 0, x, y) == GE_UNCOUNTED ? NAN : sample;
}

GE_INLINE void ge_uncounted_sum(const struct ge_uncounted *args, int band, int column, int row)
{
    const int side = GE_UNCOUNTED_CELL;
    struct ge_rect cell = {column * side, row * side, side, side};
    struct ge_fit_moments sum = {0, 0, 0, 0, 0, 0, 0, 0};
    double black = args->range[band].least, scale = 1 / ge_uncounted_span(args->range[band]);
    int counted = 0, valid = 0;
    cell = ge_rect_clip(cell, args->holed.rect);
    for (int y = cell.y; y < cell.y + cell.h; y++) {
        const GE_GLOBAL float *in = ge_image_at(&args->in, band, cell.x, y);
        const GE_GLOBAL float *result = ge_image_at(&args->holed, band, cell.x, y);
        for (int i = 0; i < cell.w; i++) {
            valid += !isnan(in[i]);
            if (isnan(result[i]))
                continue;
            double from = (in[i] - black) * scale, to = (result[i] - black) * scale;
            counted++;
            sum.x += from, sum.y += to;
            sum.xx += from * from, sum.yy += to * to, sum.xy += from * to;
        }
    }
    sum.count = sum.counted = counted;
    sum.valid = valid;
    args->sums[ge_uncounted_index(args->cells, band, column, row)] = sum;
}

/* Adds up the cells around a node along one axis. Those from `first` to `end` are there, and the
 * first of them is at `cells`. */
GE_INLINE struct ge_fit_moments ge_uncounted_around(const GE_GLOBAL struct ge_fit_moments *cells,
                                                    size_t stride, int node, int first, int end)
{
    struct ge_fit_moments sum = {0, 0, 0, 0, 0, 0, 0, 0};
    const int radius = GE_UNCOUNTED_RADIUS;
    for (int i = GE_MAX(node - radius, first); i < GE_MIN(node + radius, end); i++) {
        const GE_GLOBAL struct ge_fit_moments *cell = cells + (size_t)(i - first) * stride;
        int steps =
            i < node ? radius - node + i + 1 : radius + node - i; /* from 1 at the far end */
        double fade = steps, fit = 1 << steps;
        sum.count += fit * cell->count, sum.x += fit * cell->x, sum.y += fit * cell->y;
        sum.xx += fit * cell->xx, sum.xy += fit * cell->xy;
        sum.counted += fade * cell->counted, sum.valid += fade * cell->valid;
    }
    return sum;
}

GE_INLINE void ge_uncounted_blur(const struct ge_uncounted *args, int band, int column, int row)
{
    struct ge_rect cells = args->cells;
    args->rows[ge_uncounted_index(ge_uncounted_rows(args), band, column, row)] =
        ge_uncounted_around(args->sums + ge_uncounted_index(cells, band, cells.x, row), 1, column,
                            cells.x, cells.x + cells.w);
}

GE_INLINE void ge_uncounted_fit(const struct ge_uncounted *args, int band, int column, int row)
{
    struct ge_rect rows = ge_uncounted_rows(args);
    struct ge_fit_moments sum =
        ge_uncounted_around(args->rows + ge_uncounted_index(rows, band, column, rows.y),
                            (size_t)rows.w, row, rows.y, rows.y + rows.h);
    const GE_GLOBAL float *whole = args->table + GE_UNCOUNTED_TABLE * (size_t)band;
    struct ge_fit_line line = {whole[0], whole[1]};
    if (sum.count > 0) {
        double x = sum.x / sum.count, y = sum.y / sum.count;
        double variance = fmax(sum.xx / sum.count - x * x, 0.0) + GE_UNCOUNTED_PRIOR;
        double gain =
            fmax(sum.xy / sum.count - x * y + GE_UNCOUNTED_PRIOR * line.gain, 0.0) / variance;
        /* On the edge of a cloud half the pixels count, and in a bay of it fewer. */
        double share = fmin(3 * sum.counted / sum.valid, 1.0), weight = share * (2 - share);
        line.gain += weight * (gain - line.gain);
        line.offset += weight * (y - gain * x - line.offset);
    }
    args->lines[ge_uncounted_index(args->nodes, band, column, row)] = line;
}

GE_INLINE void ge_uncounted_fill(const struct ge_uncounted *args, int band, int x, int y)
{
    float result = *ge_image_at(&args->holed, band, x, y);
    float sample = *ge_image_at(&args->in, band, x, y);
    if (isnan(result) && !isnan(sample)) {
        const int side = GE_UNCOUNTED_CELL;
        const GE_GLOBAL struct ge_fit_line *line =
            args->lines + ge_uncounted_index(args->nodes, band, x / side, y / side);
        struct ge_bounds range = args->range[band];
        double across = (x % side + 0.5) / side, down = (y % side + 0.5) / side;
        double span = ge_uncounted_span(range), from = ((double)sample - range.least) / span, to[2];
        for (int i = 0; i < 2; i++, line += args->nodes.w)
            to[i] = (1 - across) * (line[0].gain * from + line[0].offset) +
                    across * (line[1].gain * from + line[1].offset);
        double value = range.least + span * ((1 - down) * to[0] + down * to[1]);
        /* The ground's gain would make the rim of a cloud many times as bright as its middle. */
        double least = GE_MIN(sample, range.least), most = GE_MAX(sample, range.most);
        result = (float)GE_CLAMP(value, least, most);
    }
    *ge_image_at(&args->out, band, x, y) = result;
}

/* A joint step's summary may have planes to spare, which repeat the last band. */
GE_INLINE void ge_uncounted_pool(const struct ge_uncounted *args, int index, int column, int row)
{
    const int side = GE_MAX_CELL / GE_UNCOUNTED_CELL, band = GE_MIN(index, args->in.bands - 1);
    struct ge_rect cells = {column * side, row * side, side, side};
    double sums[GE_UNCOUNTED_POOLED] = {0, 0, 0, 0, 0};
    cells = ge_rect_clip(cells, args->cells);
    for (int y = cells.y; y < cells.y + cells.h; y++) {
        for (int x = cells.x; x < cells.x + cells.w; x++) {
            const GE_GLOBAL struct ge_fit_moments *cell =
                args->sums + ge_uncounted_index(args->cells, band, x, y);
            sums[0] += cell->count, sums[1] += cell->x, sums[2] += cell->y;
            sums[3] += cell->xx, sums[4] += cell->yy;
        }
    }
    for (int i = 0; i < GE_UNCOUNTED_POOLED; i++)
        *ge_image_at(&args->summary, GE_UNCOUNTED_POOLED * index + i, column, row) =
            ge_finite(sums[i]);
}

GE_INLINE void ge_uncounted_finish(const struct ge_uncounted *args, int band)
{
    struct ge_rect cells = args->summary.rect;
    double sums[GE_UNCOUNTED_POOLED] = {0, 0, 0, 0, 0};
    for (int i = 0; i < GE_UNCOUNTED_POOLED; i++)
        for (int y = cells.y; y < cells.y + cells.h; y++)
            for (int x = cells.x; x < cells.x + cells.w; x++)
                sums[i] += *ge_image_at(&args->summary, GE_UNCOUNTED_POOLED * band + i, x, y);
    double count = fmax(sums[0], 1.0), x = sums[1] / count, y = sums[2] / count;
    double gain = sqrt((fmax(sums[4] / count - y * y, 0.0) + GE_UNCOUNTED_PRIOR) /
                       (fmax(sums[3] / count - x * x, 0.0) + GE_UNCOUNTED_PRIOR));
    GE_GLOBAL float *line = args->table + GE_UNCOUNTED_TABLE * (size_t)band;
    line[0] = ge_finite(gain);
    line[1] = ge_finite(y - gain * x);
    line[2] = line[3] = 0;
}

GE_INLINE void ge_uncounted_item(const struct ge_uncounted *args, enum ge_uncounted_kernel which,
                                 int band, int x, int y)
{
    if (which == GE_UNCOUNTED_HIDE)
        ge_uncounted_hide(args, band, x, y);
    else if (which == GE_UNCOUNTED_SUM)
        ge_uncounted_sum(args, band, x, y);
    else if (which == GE_UNCOUNTED_BLUR)
        ge_uncounted_blur(args, band, x, y);
    else if (which == GE_UNCOUNTED_FIT)
        ge_uncounted_fit(args, band, x, y);
    else if (which == GE_UNCOUNTED_FILL)
        ge_uncounted_fill(args, band, x, y);
    else if (which == GE_UNCOUNTED_POOL)
        ge_uncounted_pool(args, band, x, y);
    else
        ge_uncounted_finish(args, band);
}

#ifndef __OPENCL_VERSION__
/* Queues a kernel for `items` of each band. */
int ge_uncounted_cuda(const struct ge_call *call, const struct ge_uncounted *args,
                      enum ge_uncounted_kernel which, struct ge_rect items, int bands);
int ge_uncounted_opencl(const struct ge_call *call, const struct ge_uncounted *args,
                        enum ge_uncounted_kernel which, struct ge_rect items, int bands);
#endif

#endif
