/* One sweep down the tile: each row of cells completes a row of nodes, and that a strip of the
 * output, whose input is then still in the cache. */
#include "kernels/wallis/cpu.h"

#define ROWS_AT_ONCE 8 /* few enough streams for the prefetcher and the ways of the cache */
#define AHEAD 64       /* samples to prefetch */
#define BEAT 128       /* rows of pixels between beats */

enum { GAIN, OFFSET, WEIGHT };

static inline vfloat unit_of(const float *samples, int count, struct ge_wallis_band band)
{
    return v_clamp((v_load_some(samples, count, NAN) - band.lo) * band.scale, -GE_WALLIS_LIMIT,
                   GE_WALLIS_LIMIT);
}

/* The mean u of each pixel's valid bands. */
GE_SPECIALISED vfloat intensity(const struct ge_wallis *wallis, const struct ge_image *in,
                                int bands, const float *samples, int count)
{
    vfloat sum = {0}, valid = {0};
#pragma GCC unroll 3
    for (int i = 0; i < bands; i++) {
        int band = ge_color_band(wallis->color, i);
        vfloat u = unit_of(samples + band * in->plane, count, wallis->bands[band]);
        sum += v_select(v_valid(u), u, v_all(0));
        valid += v_select(v_valid(u), v_all(1), v_all(0));
    }
    return sum / valid;
}

/* `bands` counts those of the colour, and is 0 for a band alone. */
GE_SPECIALISED vfloat signal_at(const struct ge_wallis *wallis, const struct ge_image *in,
                                int bands, const float *samples, int count)
{
    return bands ? intensity(wallis, in, bands, samples, count)
                 : unit_of(samples, count, *wallis->bands);
}

/* From moments about `least` to moments about zero. */
static inline void widen(double *restrict counts, double *restrict sums, double *restrict squares,
                         vint valid, vfloat least, vfloat excess, vfloat excess_squared)
{
#pragma GCC unroll 1 /* or it is unrolled before it can be vectorised */
    for (int k = 0; k < GE_LANES; k++) {
        double total = (double)least[k] * valid[k] + excess[k];
        counts[k] += valid[k];
        sums[k] += total;
        squares[k] += least[k] * (total + excess[k]) + excess_squared[k];
    }
}

/* Adds a few rows to the moments of `count` columns. */
GE_SPECIALISED void add_strip(const struct ge_wallis *wallis, const struct ge_image *in, int bands,
                              const float *samples, int height, int count, double *columns,
                              ptrdiff_t width)
{
    vfloat units[ROWS_AT_ONCE], least = v_all(GE_WALLIS_LIMIT);
    for (int y = 0; y < height; y++, samples += in->pitch) {
        __builtin_prefetch(samples + AHEAD);
        units[y] = signal_at(wallis, in, bands, samples, count);
        least = v_min(units[y], least);
    }
    vint valid = {0};
    vfloat excess = {0}, excess_squared = {0};
    for (int y = 0; y < height; y++) {
        vfloat above = v_max(units[y] - least, v_all(0));
        valid -= v_valid(units[y]);
        excess += above;
        excess_squared += above * above;
    }
    widen(columns + GE_COUNTS * width, columns + GE_SUMS * width, columns + GE_SQUARES * width,
          valid, least, excess, excess_squared);
}

static void add_rows(const struct ge_wallis *wallis, const struct ge_wallis_rows *rows,
                     const struct ge_image *in, int top, int height)
{
    const int bands = wallis->joint ? wallis->color.count : 0;
    struct ge_rect area = {wallis->x, top, wallis->columns * wallis->grid, height};
    area = ge_rect_clip(area, in->rect);
    for (int y = 0; y < area.h; y += ROWS_AT_ONCE) {
        const float *samples = ge_image_at(in, 0, area.x, area.y + y);
        double *columns = rows->columns + (area.x - wallis->x);
        int some = GE_MIN(area.h - y, ROWS_AT_ONCE), x = 0;
        for (; bands == 0 && x + GE_LANES <= area.w; x += GE_LANES)
            add_strip(wallis, in, 0, samples + x, some, GE_LANES, columns + x, rows->width);
        for (; bands == 3 && x + GE_LANES <= area.w; x += GE_LANES)
            add_strip(wallis, in, 3, samples + x, some, GE_LANES, columns + x, rows->width);
        for (; x < area.w; x += GE_LANES)
            add_strip(wallis, in, bands, samples + x, some, area.w - x, columns + x, rows->width);
    }
}

struct window_moments {
    double count, sum, squares;
};

static inline struct window_moments plus(struct window_moments to, const double *row,
                                         ptrdiff_t pitch, int i)
{
    return (struct window_moments){to.count + row[GE_COUNTS * pitch + i],
                                   to.sum + row[GE_SUMS * pitch + i],
                                   to.squares + row[GE_SQUARES * pitch + i]};
}

static inline void put(double *row, ptrdiff_t pitch, int i, struct window_moments moments)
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
        struct window_moments prefix = {0}, suffix = {0};
        for (int i = first; i < end; i++) {
            struct window_moments cell = {0};
            for (int x = 0; x < wallis->rest; x++)
                cell = plus(cell, rows->columns, rows->width, i * grid + x);
            if (first) {
                struct window_moments head = {prefix.count + cell.count, prefix.sum + cell.sum,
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

/* Even an overflow leaves a valid sample valid. */
static inline void store_result(float *out, vfloat sample, vfloat result, int count)
{
    result = v_max(v_min(result, v_all(FLT_MAX)), v_all(-FLT_MAX));
    v_store_some(out, v_select(v_valid(sample), result, sample), count);
}

static inline vfloat color_gain(vfloat before, vfloat after)
{
    vfloat lift = v_max(after, v_all(GE_WALLIS_DARK)) / v_max(before, v_all(GE_WALLIS_DARK));
    return v_exp2(v_log2(v_min(lift, v_all(GE_WALLIS_LIFT))) * GE_WALLIS_POWER);
}

/* A few rows of the output that lie between the same two rows of nodes. */
struct output_strip {
    struct ge_image in, out; /* both from the strip's first pixel */
    const float *above, *below;
    ptrdiff_t width; /* of those lines */
    float down, step;
};

GE_SPECIALISED void apply_columns(const struct ge_wallis *wallis, const struct output_strip *strip,
                                  bool joint, int x, int count)
{
    vfloat top[3], change[3];
    for (int k = GAIN; k <= WEIGHT; k++) {
        top[k] = v_load(strip->above + k * strip->width + x);
        change[k] = v_load(strip->below + k * strip->width + x) - top[k];
    }
    const struct ge_image in = strip->in, out = strip->out;
    const struct ge_wallis_band first = *wallis->bands;
    const float *from = in.data + x;
    float *to = out.data + x, down = strip->down, step = strip->step;
    for (int y = 0; y < out.rect.h; y++, from += in.pitch, to += out.pitch, down += step) {
        __builtin_prefetch(to + AHEAD, 1);
        vfloat u = joint ? intensity(wallis, &in, wallis->color.count, from, count)
                         : unit_of(from, count, first);
        vfloat filtered =
            ((top[GAIN] + down * change[GAIN]) * u + (top[OFFSET] + down * change[OFFSET])) /
            (top[WEIGHT] + down * change[WEIGHT]);
        if (!joint) {
            store_result(to, u, filtered * first.span + first.lo, count);
            continue;
        }
        vfloat gain = color_gain(u, filtered);
        for (int i = 0; i < wallis->color.count; i++) {
            int band = ge_color_band(wallis->color, i);
            struct ge_wallis_band range = wallis->bands[band];
            vfloat own = unit_of(from + band * in.plane, count, range);
            store_result(to + band * out.plane, own,
                         (filtered + (own - u) * gain) * range.span + range.lo, count);
        }
    }
}

/* For three bands: whole vectors of one row, with the bands' constants in registers. The power is a
 * long chain, so it gets a loop of its own, whose rounds can overlap. Returns the columns done. */
static int apply_three(const struct ge_wallis *wallis, const struct output_strip *strip)
{
    enum { RUN = 16 }; /* vectors */
    const int width = strip->out.rect.w / GE_LANES * GE_LANES;
    const ptrdiff_t pitch = strip->width;
    const float *above = strip->above, *below = strip->below, down = strip->down;
    struct ge_wallis_band range[3];
    const float *from[3];
    float *to[3];
    for (int i = 0; i < 3; i++) {
        int band = ge_color_band(wallis->color, i);
        range[i] = wallis->bands[band];
        from[i] = strip->in.data + band * strip->in.plane;
        to[i] = strip->out.data + band * strip->out.plane;
    }
    for (int left = 0; left < width; left += RUN * GE_LANES) {
        const int count = GE_MIN((width - left) / GE_LANES, RUN);
        vfloat own[RUN][3], before[RUN], after[RUN], gain[RUN];
        for (int k = 0, x = left; k < count; k++, x += GE_LANES) {
            vfloat sum = {0}, valid = {0}, line[3];
#pragma GCC unroll 3
            for (int i = 0; i < 3; i++) {
                __builtin_prefetch(to[i] + x, 1);
                vfloat u = own[k][i] = unit_of(from[i] + x, GE_LANES, range[i]);
                sum += v_select(v_valid(u), u, v_all(0));
                valid += v_select(v_valid(u), v_all(1), v_all(0));
                vfloat top = v_load(above + i * pitch + x);
                line[i] = top + down * (v_load(below + i * pitch + x) - top);
            }
            before[k] = sum / valid;
            after[k] = (line[GAIN] * before[k] + line[OFFSET]) / line[WEIGHT];
        }
        for (int k = 0; k < count; k++)
            gain[k] = color_gain(before[k], after[k]);
        for (int k = 0, x = left; k < count; k++, x += GE_LANES) {
#pragma GCC unroll 3
            for (int i = 0; i < 3; i++) {
                vfloat u = after[k] + (own[k][i] - before[k]) * gain[k];
                store_result(to[i] + x, own[k][i], u * range[i].span + range[i].lo, GE_LANES);
            }
        }
    }
    return width;
}

static void apply_rows(const struct ge_wallis *wallis, const struct ge_wallis_rows *rows,
                       const struct ge_image *in, const struct ge_image *out, struct ge_rect area)
{
    const int j = area.y / wallis->grid - wallis->nodes.y, skip = area.x % wallis->grid;
    const struct output_strip strip = {
        .in = ge_image_view(in, area, 0, in->bands),
        .out = ge_image_view(out, area, 0, out->bands),
        .above = rows->lines[j % 2] + skip,
        .below = rows->lines[(j + 1) % 2] + skip,
        .width = rows->width,
        .down = (float)(area.y % wallis->grid) / (float)wallis->grid,
        .step = 1 / (float)wallis->grid,
    };
    int x = wallis->joint && wallis->color.count == 3 ? apply_three(wallis, &strip) : 0;
    for (; !wallis->joint && x + GE_LANES <= area.w; x += GE_LANES)
        apply_columns(wallis, &strip, false, x, GE_LANES);
    for (; x < area.w; x += GE_LANES)
        apply_columns(wallis, &strip, wallis->joint, x, area.w - x);
}

/* Makes a row of nodes, and the output between it and the row above. */
static void apply_nodes(const struct ge_wallis *wallis, const struct ge_wallis_rows *rows,
                        const struct ge_image *in, const struct ge_image *out, int j,
                        const double *moments)
{
    make_nodes(wallis, rows, moments);
    spread_nodes(wallis, rows, rows->lines[j % 2]);
    struct ge_rect area = {out->rect.x, (wallis->nodes.y + j - 1) * wallis->grid, out->rect.w,
                           wallis->grid};
    area = ge_rect_clip(area, out->rect);
    const int most = wallis->joint ? 1 : ROWS_AT_ONCE; /* bands are streams enough */
    for (int y = 0; y < area.h; y += most)
        apply_rows(wallis, rows, in, out,
                   (struct ge_rect){area.x, area.y + y, area.w, GE_MIN(area.h - y, most)});
}

int GE_ISA(ge_wallis_signal)(const struct ge_call *call, const struct ge_wallis *wallis,
                             const struct ge_wallis_rows *rows, const struct ge_image *in,
                             const struct ge_image *out)
{
    const size_t size = GE_MOMENTS * (size_t)rows->pitch;
    for (int row = 0; row < wallis->rows; row++) {
        if (row % GE_DIV_UP(BEAT, wallis->grid) == 0 && ge_lane_beat(call->lane, call->err))
            return (int)call->err->status;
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
    return 0;
}
