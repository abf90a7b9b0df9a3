/* One sweep down the tile: each row of cells completes a row of nodes, and that a strip of the
 * output, whose input is then still in the cache. */
#include "kernels/simd.h"
#include "kernels/wallis/wallis.h"

GE_ISA_DECLARE(void, ge_wallis_signal,
               (const struct ge_wallis *wallis, const struct ge_wallis_rows *rows,
                const struct ge_image *in, const struct ge_image *out));

#define ROWS_AT_ONCE 8 /* few enough streams for the prefetcher and the ways of the cache */

enum { GAIN, OFFSET, WEIGHT };

/* Keeps NaN. */
static inline vfloat within(vfloat value, float limit)
{
    return v_min(v_all(limit), v_max(v_all(-limit), value));
}

static inline vfloat unit_of(const float *samples, int count, struct ge_wallis_band band)
{
    return within((v_load_some(samples, count, NAN) - band.lo) * band.scale, GE_WALLIS_LIMIT);
}

/* The mean u of each pixel's valid bands. */
static inline vfloat intensity(const struct ge_wallis *wallis, const struct ge_image *in,
                               const float *samples, int count)
{
    vfloat sum = {0}, valid = {0};
    for (int band = 0; band < in->bands; band++) {
        vfloat u = unit_of(samples + band * in->plane, count, wallis->bands[band]);
        sum += v_select(v_valid(u), u, v_all(0));
        valid += v_select(v_valid(u), v_all(1), v_all(0));
    }
    return sum / valid;
}

/* Adds a few rows to the moments of `count` columns. */
static inline void add_strip(const struct ge_wallis *wallis, const struct ge_image *in,
                             const float *samples, int height, int count, double *columns,
                             ptrdiff_t width)
{
    float units[ROWS_AT_ONCE][GE_LANES];
    vint valid = {0};
    for (int y = 0; y < height; y++, samples += in->pitch) {
        vfloat u = wallis->joint ? intensity(wallis, in, samples, count)
                                 : unit_of(samples, count, *wallis->bands);
        valid -= v_valid(u);
        v_store(units[y], v_select(v_valid(u), u, v_all(0)));
    }
    double sums[GE_LANES] = {0}, squares[GE_LANES] = {0};
    for (int y = 0; y < height; y++) {
#pragma GCC unroll 1
        for (int k = 0; k < GE_LANES; k++) {
            sums[k] += units[y][k];
            squares[k] += (double)units[y][k] * units[y][k];
        }
    }
    for (int k = 0; k < GE_LANES; k++)
        columns[GE_COUNTS * width + k] += valid[k];
    for (int k = 0; k < GE_LANES; k++)
        columns[GE_SUMS * width + k] += sums[k];
    for (int k = 0; k < GE_LANES; k++)
        columns[GE_SQUARES * width + k] += squares[k];
}

static void add_rows(const struct ge_wallis *wallis, const struct ge_wallis_rows *rows,
                     const struct ge_image *in, int top, int height)
{
    struct ge_rect area = {wallis->x, top, wallis->columns * wallis->grid, height};
    area = ge_rect_clip(area, in->rect);
    for (int y = 0; y < area.h; y += ROWS_AT_ONCE) {
        const float *samples = ge_image_at(in, 0, area.x, area.y + y);
        double *columns = rows->columns + (area.x - wallis->x);
        for (int x = 0; x < area.w; x += GE_LANES)
            add_strip(wallis, in, samples + x, GE_MIN(area.h - y, ROWS_AT_ONCE), area.w - x,
                      columns + x, rows->width);
    }
}

struct moments {
    double count, sum, squares;
};

static inline struct moments plus(struct moments to, const double *row, ptrdiff_t pitch, int i)
{
    return (struct moments){to.count + row[GE_COUNTS * pitch + i],
                            to.sum + row[GE_SUMS * pitch + i],
                            to.squares + row[GE_SQUARES * pitch + i]};
}

static inline void put(double *row, ptrdiff_t pitch, int i, struct moments moments)
{
    row[GE_COUNTS * pitch + i] = moments.count;
    row[GE_SUMS * pitch + i] = moments.sum;
    row[GE_SQUARES * pitch + i] = moments.squares;
}

/* From the columns' moments to those across each node's window. */
static void sum_across(const struct ge_wallis *wallis, const struct ge_wallis_rows *rows,
                       double *windows)
{
    const int grid = wallis->grid, whole = wallis->whole, pitch = rows->pitch;
    for (int first = 0; first < wallis->columns; first += whole) {
        int end = GE_MIN(first + whole, wallis->columns);
        struct moments prefix = {0}, suffix = {0};
        for (int i = first; i < end; i++) {
            struct moments cell = {0};
            for (int x = 0; x < wallis->rest; x++)
                cell = plus(cell, rows->columns, rows->width, i * grid + x);
            if (first) {
                struct moments head = {prefix.count + cell.count, prefix.sum + cell.sum,
                                       prefix.squares + cell.squares};
                put(windows, pitch, i - whole, plus(head, rows->cells, pitch, i - whole));
            }
            for (int x = wallis->rest; x < grid; x++)
                cell = plus(cell, rows->columns, rows->width, i * grid + x);
            put(rows->cells, pitch, i, cell);
            prefix = plus(prefix, rows->cells, pitch, i);
        }
        for (int i = end - 1; i >= first; i--) {
            suffix = plus(suffix, rows->cells, pitch, i);
            put(rows->cells, pitch, i, suffix);
        }
    }
}

static void add_moments(const struct ge_wallis *wallis, const struct ge_wallis_rows *rows,
                        double *restrict to, const double *restrict from)
{
    for (ptrdiff_t moment = 0; moment < GE_MOMENTS; moment++)
        for (int i = 0; i < wallis->nodes.w; i++)
            to[moment * rows->pitch + i] += from[moment * rows->pitch + i];
}

static void make_nodes(const struct ge_wallis *wallis, const struct ge_wallis_rows *rows,
                       const double *moments)
{
    const struct ge_wallis copy = *wallis; /* which the stores below cannot change */
    const struct ge_wallis_band band = *wallis->bands;
    const ptrdiff_t pitch = rows->pitch;
    float *restrict gains = rows->gains, *restrict offsets = rows->offsets;
    for (int i = 0; i < copy.nodes.w; i++) {
        struct ge_wallis_node node =
            ge_wallis_node_of(&copy, &band, moments[GE_COUNTS * pitch + i],
                              moments[GE_SUMS * pitch + i], moments[GE_SQUARES * pitch + i]);
        gains[i] = node.gain;
        offsets[i] = node.offset;
    }
}

/* Interpolates a row of nodes to every column from the first node on. */
static void spread_nodes(const struct ge_wallis *wallis, const struct ge_wallis_rows *rows,
                         float *line)
{
    const float step = 1.0F / (float)wallis->grid;
    vfloat lanes;
    for (int k = 0; k < GE_LANES; k++)
        lanes[k] = (float)k;
    for (int i = 0; i + 1 < wallis->nodes.w; i++, line += wallis->grid) {
        const float left[] = {rows->gains[i], rows->offsets[i], rows->gains[i] > 0};
        const float right[] = {rows->gains[i + 1], rows->offsets[i + 1], rows->gains[i + 1] > 0};
        for (int x = 0; x < wallis->grid; x += GE_LANES) {
            vfloat along = (lanes + (float)x) * step;
            for (ptrdiff_t k = GAIN; k <= WEIGHT; k++)
                v_store(line + k * rows->width + x, left[k] + along * (right[k] - left[k]));
        }
    }
}

static inline vfloat between(const float *above, const float *below, ptrdiff_t at, float down)
{
    vfloat top = v_load(above + at);
    return top + down * (v_load(below + at) - top);
}

/* Even an overflow leaves a valid sample valid. */
static inline void store_result(float *out, vfloat sample, vfloat result, int count)
{
    result = v_max(v_min(result, v_all(FLT_MAX)), v_all(-FLT_MAX));
    v_store_some(out, v_select(v_valid(sample), result, sample), count);
}

static void apply_row(const struct ge_wallis *wallis, const struct ge_wallis_rows *rows,
                      const struct ge_image *in, const struct ge_image *out, int y)
{
    const int j = y / wallis->grid - wallis->nodes.y, skip = out->rect.x % wallis->grid;
    const float *above = rows->lines[j % 2] + skip, *below = rows->lines[(j + 1) % 2] + skip;
    const float down = (float)(y % wallis->grid) / (float)wallis->grid;
    const float *from = ge_image_at(in, 0, out->rect.x, y);
    float *to = ge_image_at(out, 0, out->rect.x, y);
    const struct ge_wallis_band first = *wallis->bands;
    const ptrdiff_t width = rows->width;
    const bool joint = wallis->joint;
    for (int x = 0, count = out->rect.w; count > 0; x += GE_LANES, count -= GE_LANES) {
        vfloat u = joint ? intensity(wallis, in, from + x, count) : unit_of(from + x, count, first);
        vfloat filtered = (between(above, below, GAIN * width + x, down) * u +
                           between(above, below, OFFSET * width + x, down)) /
                          between(above, below, WEIGHT * width + x, down);
        if (!joint) {
            store_result(to + x, u, filtered * first.span + first.lo, count);
            continue;
        }
        for (int band = 0; band < in->bands; band++) {
            vfloat sample = v_load_some(from + band * in->plane + x, count, NAN);
            store_result(to + band * out->plane + x, sample,
                         sample + (filtered - u) * wallis->bands[band].span, count);
        }
    }
}

/* Makes a row of nodes, and the output between it and the row above. */
static void apply_nodes(const struct ge_wallis *wallis, const struct ge_wallis_rows *rows,
                        const struct ge_image *in, const struct ge_image *out, int j,
                        const double *moments)
{
    make_nodes(wallis, rows, moments);
    spread_nodes(wallis, rows, rows->lines[j % 2]);
    int bottom = (wallis->nodes.y + j) * wallis->grid;
    for (int y = GE_MAX(bottom - wallis->grid, out->rect.y);
         y < GE_MIN(bottom, out->rect.y + out->rect.h); y++)
        apply_row(wallis, rows, in, out, y);
}

void GE_ISA(ge_wallis_signal)(const struct ge_wallis *wallis, const struct ge_wallis_rows *rows,
                              const struct ge_image *in, const struct ge_image *out)
{
    const size_t size = GE_MOMENTS * (size_t)rows->pitch;
    for (int row = 0; row < wallis->rows; row++) {
        int top = wallis->y + row * wallis->grid, place = row % wallis->whole;
        double *slot =
            rows->run + (size_t)place * size; /* a suffix of the last run, until reused */
        memset(rows->columns, 0, GE_MOMENTS * sizeof(double) * (size_t)rows->width);
        add_rows(wallis, rows, in, top, wallis->rest);
        if (row >= wallis->whole) {
            if (place)
                add_moments(wallis, rows, slot, rows->prefix);
            if (wallis->rest) {
                sum_across(wallis, rows, rows->heads);
                add_moments(wallis, rows, slot, rows->heads);
            }
            apply_nodes(wallis, rows, in, out, row - wallis->whole, slot);
        }
        if (row == wallis->rows - 1)
            break;
        add_rows(wallis, rows, in, top + wallis->rest, wallis->grid - wallis->rest);
        sum_across(wallis, rows, slot);
        if (place == 0)
            memset(rows->prefix, 0, sizeof(double) * size);
        add_moments(wallis, rows, rows->prefix, slot);
        for (; place == wallis->whole - 1 && slot > rows->run; slot -= size)
            add_moments(wallis, rows, slot - size, slot);
    }
}
