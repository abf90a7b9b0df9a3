/* Overlap-save on a pair of blocks:
 *
 *   strips of columns -> transform down -> transpose -> transform across, filter, and back
 *                     <- back up        <- transpose <-
 *
 * A block's first output is at (radius, radius) of its transform. */
#include "kernels/highboost/cpu.h"
#include "kernels/highboost/fft.h"

#define AHEAD 16 /* rows to prefetch: the hardware does not follow a column from page to page */

#if GE_LANES == 16
#define LOW_HALVES 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23
#define HIGH_HALVES 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31
#elif GE_LANES == 8
#define LOW_HALVES 0, 8, 1, 9, 2, 10, 3, 11
#define HIGH_HALVES 4, 12, 5, 13, 6, 14, 7, 15
#else
#define LOW_HALVES 0, 4, 1, 5
#define HIGH_HALVES 2, 6, 3, 7
#endif

GE_SPECIALISED void transpose(vfloat rows[GE_LANES])
{
#pragma GCC unroll 4
    for (int round = 1; round < GE_LANES; round *= 2) {
        vfloat mixed[GE_LANES];
#pragma GCC unroll 8
        for (size_t i = 0; i < GE_LANES / 2; i++) {
            mixed[2 * i] = __builtin_shufflevector(rows[i], rows[i + GE_LANES / 2], LOW_HALVES);
            mixed[2 * i + 1] =
                __builtin_shufflevector(rows[i], rows[i + GE_LANES / 2], HIGH_HALVES);
        }
#pragma GCC unroll 16
        for (int i = 0; i < GE_LANES; i++)
            rows[i] = mixed[i];
    }
}

/* Vertical frequencies are kept as 0, 1 .. height/2 - 1 and then -1, -2 .. -height/2, so that the
 * lanes of a vector always find their responses in ascending order. */
static int signed_frequency(int index, int height)
{
    return index < height / 2 ? index : height / 2 - 1 - index;
}

/* The horizontal signals of GE_LANES vertical frequencies. The gap staggers them in the cache. */
static vcomplex *line_of(const struct ge_boost_pair *pair, int index)
{
    return (vcomplex *)pair->scratch + pair->height +
           (ptrdiff_t)(index / GE_LANES) * (pair->width + 1);
}

/* Moves a transformed strip to columns x.. of the lines, or back. */
GE_SPECIALISED void exchange(const struct ge_boost_pair *pair, vcomplex *strip, int x, bool back)
{
    const struct ge_fft_tables *tables = ge_fft_tables();
    const int height = pair->height;
    for (int index = 0; index < height; index += GE_LANES) {
        vcomplex *line = line_of(pair, index) + x, *row[GE_LANES];
        for (int i = 0; i < GE_LANES; i++)
            row[i] = strip + ge_fft_place(tables, height,
                                          signed_frequency(index + i, height) & (height - 1));
        vfloat square[GE_LANES];
        for (int i = 0; i < GE_LANES; i++)
            square[i] = (back ? line + i : row[i])->re;
        transpose(square);
        for (int i = 0; i < GE_LANES; i++)
            (back ? row[i] : line + i)->re = square[i];
        for (int i = 0; i < GE_LANES; i++)
            square[i] = (back ? line + i : row[i])->im;
        transpose(square);
        for (int i = 0; i < GE_LANES; i++)
            (back ? row[i] : line + i)->im = square[i];
    }
}

static inline vfloat scaled(struct ge_boost_band band, vfloat x)
{
    return (x - band.middle) * band.factor;
}

static inline void prefetch(const float *samples, int count)
{
    __builtin_prefetch(samples);
    __builtin_prefetch(samples + count - 1);
}

/* Puts columns x.. of a block's input into the strip, which starts as zeros. */
static void fetch(const struct ge_boost_pair *pair, int which, vcomplex *strip, int x)
{
    struct ge_boost_block block = pair->block[which];
    struct ge_rect wanted = ge_rect_grow(block.rect, pair->view.radius);
    struct ge_rect columns = {wanted.x + x, wanted.y, GE_MIN(GE_LANES, wanted.w - x), wanted.h};
    struct ge_rect held = ge_rect_clip(columns, pair->in->rect);
    if (ge_rect_empty(block.rect) || ge_rect_empty(held))
        return;
    const struct ge_boost_band band = pair->view.bands[block.band];
    const vfloat limit = v_all(pair->view.limit);
    const float *from = ge_image_at(pair->in, block.band, held.x, held.y);
    vcomplex *to = strip + (held.y - wanted.y);
    for (int y = 0; y < held.h; y++, to++, from += pair->in->pitch) {
        prefetch(from + (ptrdiff_t)GE_MIN(AHEAD, held.h - 1 - y) * pair->in->pitch, held.w);
        vfloat samples = v_all(band.middle);
        if (held.w == GE_LANES)
            samples = v_load(from);
        else
            memcpy((float *)&samples + (held.x - columns.x), from, sizeof(float) * (size_t)held.w);
        vfloat clamped = v_max(-limit, v_min(limit, scaled(band, samples)));
        *(which ? &to->im : &to->re) = v_select(v_valid(samples), clamped, v_all(0));
        if (pair->has_holes)
            to->im = v_select(v_valid(samples), v_all(0), v_all(1));
    }
}

/* A transform smaller than view.size takes every second, fourth... value of the response. */
static void filter_line(const struct ge_boost_pair *pair, int index)
{
    const struct ge_fft_tables *tables = ge_fft_tables();
    const int width = pair->width, size = pair->view.size;
    const ptrdiff_t across = size / width, down = size / pair->height;
    const float scale = (float)(across * down);
    const float *first =
        pair->view.response + down * GE_MAX(signed_frequency(index, pair->height),
                                            -signed_frequency(index, pair->height));
    vcomplex *line = line_of(pair, index);
    GE_ISA(ge_fft_forward)(line, width);
    for (int place = 0; place < width; place++) {
        int frequency = ge_fft_place(tables, width, place);
        const float *at =
            first + GE_MIN(frequency, width - frequency) * across * ge_boost_pitch(size);
        vfloat response = v_load(at);
        for (int i = 1; i < GE_LANES && down > 1; i++)
            response[i] = at[i * down];
        line[place].re *= response * scale;
        line[place].im *= response * scale;
    }
    GE_ISA(ge_fft_inverse)(line, width);
}

static vfloat taps_inside(const struct ge_boost_pair *pair, int x, int y, int count)
{
    vfloat sum = {0};
    for (int i = 0; i < count; i++)
        sum[i] = ge_boost_taps_inside(&pair->view, pair->in->rect, x + i, y);
    return sum;
}

/* Writes the outputs that the strip at column x holds. */
static void combine(const struct ge_boost_pair *pair, int which, const vcomplex *strip, int x)
{
    struct ge_boost_block block = pair->block[which];
    const int radius = pair->view.radius, left = block.rect.x - radius + x;
    struct ge_rect part =
        ge_rect_clip((struct ge_rect){left, block.rect.y, GE_LANES, block.rect.h}, block.rect);
    if (ge_rect_empty(part))
        return;
    const struct ge_boost_band band = pair->view.bands[block.band];
    const struct ge_rect inner = ge_rect_grow(pair->in->rect, -radius);
    const float gain = pair->view.boost / band.factor;
    const int skipped = part.x - left;
    vfloat inside = {0};
    for (int y = part.y; y < part.y + part.h; y++) {
        const vcomplex *at = strip + radius + (y - part.y);
        const int later = GE_MIN(y + AHEAD, part.y + part.h - 1);
        prefetch(ge_image_at(pair->in, block.band, part.x, later), part.w);
        prefetch(ge_image_at(pair->out, block.band, part.x, later), part.w);
        if (y == part.y || y <= inner.y || y >= inner.y + inner.h)
            inside = taps_inside(pair, part.x, y, part.w);
        vfloat low = v_load((const float *)(which ? &at->im : &at->re) + skipped);
        vfloat valid = pair->has_holes ? inside - v_load((const float *)&at->im + skipped) : inside;
        vfloat samples = v_load_some(ge_image_at(pair->in, block.band, part.x, y), part.w, 0);
        vfloat result = samples + gain * (scaled(band, samples) * valid - low);
        result = v_max(v_all(-FLT_MAX), v_min(v_all(FLT_MAX), result));
        v_store_some(ge_image_at(pair->out, block.band, part.x, y), result, part.w);
    }
}

void GE_ISA(ge_boost_pair)(const struct ge_boost_pair *pair)
{
    const int radius = pair->view.radius;
    const int end = radius + GE_MAX(pair->block[0].rect.w, pair->block[1].rect.w);
    vcomplex *strip = pair->scratch;
    for (int x = 0; x < pair->width; x += GE_LANES) {
        memset(strip, 0, sizeof *strip * (size_t)pair->height);
        if (x < end + radius) {
            fetch(pair, 0, strip, x);
            fetch(pair, 1, strip, x);
            GE_ISA(ge_fft_forward)(strip, pair->height);
        }
        exchange(pair, strip, x, false);
    }
    for (int index = 0; index < pair->height; index += GE_LANES)
        filter_line(pair, index);
    for (int x = radius / GE_LANES * GE_LANES; x < end; x += GE_LANES) {
        exchange(pair, strip, x, true);
        GE_ISA(ge_fft_inverse)(strip, pair->height);
        combine(pair, 0, strip, x);
        combine(pair, 1, strip, x);
    }
}

struct ge_boost_scan GE_ISA(ge_boost_scan)(const struct ge_boost_filter_view *view,
                                           const struct ge_image *in, int band, struct ge_rect rect)
{
    const struct ge_boost_band scale = view->bands[band];
    vint valid = {0};
    vfloat farthest = {0};
    for (int y = rect.y; y < rect.y + rect.h; y++) {
        const float *row = ge_image_at(in, band, rect.x, y);
        for (int x = 0; x < rect.w; x += GE_LANES) {
            vfloat gap = v_load_some(row + x, rect.w - x, NAN) - scale.middle;
            valid -= v_valid(gap);
            farthest = v_max(v_abs(gap), farthest);
        }
    }
    struct ge_boost_scan scan = {.holes = ge_rect_area(rect)};
    for (int i = 0; i < GE_LANES; i++) {
        scan.holes -= valid[i];
        scan.outliers |= farthest[i] * scale.factor > view->limit;
    }
    return scan;
}
