/* Packing on the CPU. Rows of a plane flow down through the levels: each is quantised and stored
 * in its blocks, and each second one is halved with the one before. So all scratch stays in cache.
 */
#include "kernels/pack/layout.h"
#include "kernels/pack/scatter.h"
#include "kernels/simd.h"

#define MAX_BLOCK 1024

GE_ISA_DECLARE(struct ge_counts, ge_pack_plane,
               (const struct ge_pack *, const struct ge_pack_layout *, int));

GE_ISA_DECLARE(struct ge_counts, ge_scatter_plane,
               (const struct ge_pack *, const struct ge_array *, int));

struct mean_row {
    float *values, *weights;
};

struct packer {
    const struct ge_pack *pack;
    const struct ge_pack_layout *layout;
    int plane;
    struct ge_quantiser quantiser;
};

/* Floats in a row of any level: whole blocks, and twice what the next level reads. */
static size_t row_floats(const struct ge_pack *pack, const struct ge_pack_layout *layout)
{
    return (size_t)layout->level[0].columns * (size_t)pack->format.block;
}

/* Each level keeps an even and an odd row, padded with invalid samples. */
static struct mean_row row_at(const struct packer *packer, int level, int y)
{
    size_t floats = row_floats(packer->pack, packer->layout);
    float *values = (float *)packer->pack->scratch + 2 * floats * (size_t)(2 * level + y % 2);
    return (struct mean_row){values, values + floats};
}

static void clear(struct mean_row row, int from, int to)
{
    for (int x = from; x < to; x++) {
        row.values[x] = NAN;
        row.weights[x] = 0;
    }
}

static struct ge_counts quantise_row(struct ge_quantiser q, struct ge_pack_plane plane,
                                     const float *restrict from, int width, float *restrict values,
                                     float *restrict weights)
{
    unsigned valid = 0, clipped = 0, black = 0, white = 0;
    for (int x = 0; x < width; x++) {
        float scaled = ge_product(from[x], plane.gain) + plane.offset;
        float stored = ge_quantise(&q, scaled);
        valid += !isnan(scaled);
        clipped += ge_clips(&q, scaled);
        black += stored <= plane.black;
        white += stored >= plane.white;
        values[x] = stored;
        weights[x] = isnan(scaled) ? 0.0F : 1.0F;
    }
    return (struct ge_counts){valid, clipped, black, white};
}

static inline struct ge_mean mean_at(struct mean_row row, size_t x)
{
    return (struct ge_mean){row.values[x], row.weights[x]};
}

static void halve(struct mean_row even, struct mean_row odd, int width, float *restrict values,
                  float *restrict weights)
{
    for (size_t x = 0; x < (size_t)width; x++) {
        struct ge_mean mean = ge_mean_of(mean_at(even, 2 * x), mean_at(even, 2 * x + 1),
                                         mean_at(odd, 2 * x), mean_at(odd, 2 * x + 1));
        values[x] = mean.value;
        weights[x] = mean.weight;
    }
}

static void pick_even(struct mean_row row, int width, float *restrict values,
                      float *restrict weights)
{
    for (size_t x = 0; x < (size_t)width; x++) {
        values[x] = row.values[2 * x];
        weights[x] = row.weights[2 * x];
    }
}

/* The bits that stand for each sample. Full resolution has been quantised already. */
static void to_words(struct ge_quantiser q, bool quantised, const float *restrict values, int count,
                     uint32_t *restrict words)
{
    for (int x = 0; x < count; x++) {
        float value = quantised ? values[x] : ge_quantise(&q, values[x]);
        value = isnan(value) ? q.fill : value;
        uint32_t bits;
        memcpy(&bits, &value, sizeof bits);
        words[x] = q.whole ? (uint32_t)(int32_t)value : bits;
    }
}

/* In these, words[-1] exists, and `keep` is 0 to leave the predictor out. */
static inline void put_bytes(const uint32_t *restrict words, int count, int shift, uint32_t keep,
                             size_t stride, uint8_t *restrict to)
{
    uint8_t packed[MAX_BLOCK], *row = stride == 1 ? to : packed;
    for (int x = 0; x < count; x++)
        row[x] = (uint8_t)((words[x] >> shift) - ((words[x - 1] >> shift) & keep));
    for (int x = 0; stride > 1 && x < count; x++)
        to[(size_t)x * stride] = packed[x];
}

static void put_shorts(const uint32_t *restrict words, int count, uint32_t keep, size_t stride,
                       uint16_t *restrict to)
{
    uint16_t packed[MAX_BLOCK], *row = stride == 1 ? to : packed;
    for (int x = 0; x < count; x++)
        row[x] = (uint16_t)(words[x] - (words[x - 1] & keep));
    for (int x = 0; stride > 1 && x < count; x++)
        to[(size_t)x * stride] = packed[x];
}

/* Predictor 3: the row's bytes are sorted by significance, and then differenced as one run. */
static void put_predicted_floats(uint32_t *words, int count, size_t stride, uint8_t *to)
{
    for (int shift = 24; shift >= 0; shift -= 8) {
        put_bytes(words, count, shift, ~0U, stride, to);
        words[-1] = words[count - 1] >> 8;
        to += (size_t)count * stride;
    }
}

static void put_bits(const uint32_t *restrict words, int count, uint8_t *restrict to)
{
    uint8_t flags[MAX_BLOCK];
    put_bytes(words, count, 0, 0, 1, flags);
    for (size_t i = 0; i < (size_t)count / 8; i++) {
        uint64_t eight;
        memcpy(&eight, flags + 8 * i, sizeof eight);
        to[i] = (uint8_t)((eight * 0x8040201008040201U) >> 56); /* the first pixel leads */
    }
}

static void put_words(const struct packer *packer, uint32_t *words, int y, uint8_t *block)
{
    const struct ge_block_format *format = &packer->pack->format;
    int count = format->block;
    if (ge_kind_of_plane(packer->layout, packer->plane) == GE_PLANE_MASK) {
        put_bits(words, count, block + (size_t)y * (size_t)count / 8);
        return;
    }
    size_t stride = (size_t)packer->layout->stride, first = stride > 1 ? (size_t)packer->plane : 0;
    uint8_t *row = block + (size_t)y * (size_t)count * stride * ge_type_size(format->type);
    uint32_t keep = format->predictor ? ~0U : 0;
    if (format->type == GE_UINT8)
        put_bytes(words, count, 0, keep, stride, row + first);
    else if (format->type != GE_FLOAT32)
        put_shorts(words, count, keep, stride, (uint16_t *)row + first);
    else if (format->predictor)
        put_predicted_floats(words, count, stride, row + first);
    else
        for (int x = 0; x < count; x++)
            ((uint32_t *)row)[first + (size_t)x * stride] = words[x];
}

static void store_row(const struct packer *packer, int level, int y, const float *values)
{
    const struct ge_pack_layout *layout = packer->layout;
    int side = packer->pack->format.block;
    uint8_t *slots = (uint8_t *)packer->pack->out + layout->first_slot;
    _Alignas(64) uint32_t padded[GE_MAX_LANES + MAX_BLOCK];
    uint32_t *words = padded + GE_MAX_LANES;
    for (int column = 0; column < layout->level[level].columns; column++, values += side) {
        words[-1] = 0;
        to_words(packer->quantiser, packer->pack->level + level == 0, values, side, words);
        int index = ge_block_index(layout, level, packer->plane, column, y / side);
        put_words(packer, words, y % side, slots + ge_slot_offset(layout, index));
    }
}

static void store_carry(const struct packer *packer, int y, struct mean_row row)
{
    const struct ge_image *carry = &packer->pack->carry;
    struct ge_rect rect = packer->layout->level[packer->layout->levels].rect;
    size_t bytes = sizeof(float) * (size_t)rect.w;
    memcpy(ge_image_at(carry, 2 * packer->plane, rect.x, rect.y + y), row.values, bytes);
    memcpy(ge_image_at(carry, 2 * packer->plane + 1, rect.x, rect.y + y), row.weights, bytes);
}

/* Takes row `y` of the first level as far down as it completes rows. */
static void flow_down(const struct packer *packer, int y)
{
    const struct ge_pack_layout *layout = packer->layout;
    for (int level = 0; level < layout->levels; level++, y /= 2) {
        struct mean_row pair[] = {row_at(packer, level, 0), row_at(packer, level, 1)};
        struct ge_rect rect = layout->level[level].rect;
        store_row(packer, level, y, pair[y % 2].values);
        bool wanted = level + 1 < layout->levels || packer->pack->carry.bands;
        if (!wanted || (y % 2 == 0 && y + 1 < rect.h))
            return;
        if (y % 2 == 0)
            clear(pair[1], 0, rect.w);
        struct mean_row half = row_at(packer, level + 1, y / 2);
        if (packer->pack->nearest)
            pick_even(pair[0], (rect.w + 1) / 2, half.values, half.weights);
        else
            halve(pair[0], pair[1], (rect.w + 1) / 2, half.values, half.weights);
    }
    store_carry(packer, y, row_at(packer, layout->levels, y));
}

static void pad_bottom(const struct packer *packer, int level)
{
    const struct ge_pack_level *at = &packer->layout->level[level];
    struct mean_row blank = row_at(packer, level, 0);
    clear(blank, 0, at->rect.w);
    for (int y = at->rect.h; y < at->rows * packer->pack->format.block; y++)
        store_row(packer, level, y, blank.values);
}

static void pad_right(const struct packer *packer, int level)
{
    const struct ge_pack_level *at = &packer->layout->level[level];
    for (int y = 0; y < 2; y++)
        clear(row_at(packer, level, y), at->rect.w, at->columns * packer->pack->format.block);
}

struct ge_counts GE_ISA(ge_pack_plane)(const struct ge_pack *pack,
                                       const struct ge_pack_layout *layout, int plane)
{
    struct packer packer = {.pack = pack, .layout = layout, .plane = plane};
    packer.quantiser = ge_quantiser_for(&pack->format, ge_kind_of_plane(layout, plane));
    for (int level = 0; level < layout->levels; level++)
        pad_right(&packer, level);

    struct ge_pack_plane from = ge_pack_plane_at(pack, layout, plane);
    struct ge_rect rect = layout->level[0].rect;
    struct ge_counts counts = {0};
    for (int y = 0; y < rect.h; y++) {
        struct mean_row row = row_at(&packer, 0, y);
        const float *values = from.values + (int64_t)y * from.pitch;
        if (from.weights) {
            size_t bytes = sizeof(float) * (size_t)rect.w;
            memcpy(row.values, values, bytes);
            memcpy(row.weights, from.weights + (int64_t)y * from.weight_pitch, bytes);
        } else {
            ge_counts_add(&counts, quantise_row(packer.quantiser, from, values, rect.w, row.values,
                                                row.weights));
        }
        flow_down(&packer, y);
    }
    for (int level = 0; level < layout->levels; level++)
        pad_bottom(&packer, level);
    return plane < layout->bands ? counts : (struct ge_counts){0};
}

static void scatter_words(const uint32_t *words, int count, size_t size, char *to, int64_t step)
{
    uint16_t narrow[MAX_BLOCK];
    if (size == 1)
        put_bytes(words, count, 0, 0, 1, (uint8_t *)narrow);
    else if (size == 2)
        put_shorts(words, count, 0, 1, narrow);
    ge_copy_strided(to, step, size == 4 ? (const void *)words : narrow, (int64_t)size, count, size);
}

struct ge_counts GE_ISA(ge_scatter_plane)(const struct ge_pack *pack, const struct ge_array *array,
                                          int plane)
{
    struct ge_pack_layout layout = ge_pack_layout_of(pack);
    struct ge_pack_plane from = ge_pack_plane_at(pack, &layout, plane);
    struct ge_quantiser q = ge_quantiser_for(&pack->format, GE_PLANE_BAND);
    struct ge_rect rect = pack->samples.rect;
    struct ge_counts counts = {0};
    _Alignas(64) float values[MAX_BLOCK], weights[MAX_BLOCK];
    _Alignas(64) uint32_t padded[GE_MAX_LANES + MAX_BLOCK] = {0};
    uint32_t *words = padded + GE_MAX_LANES;
    for (int y = 0; y < rect.h; y++) {
        for (int x = 0; x < rect.w; x += MAX_BLOCK) {
            int count = GE_MIN(MAX_BLOCK, rect.w - x);
            const float *run = from.values + (int64_t)y * from.pitch + x;
            ge_counts_add(&counts, quantise_row(q, from, run, count, values, weights));
            to_words(q, true, values, count, words);
            scatter_words(
                words, count, ge_type_size(pack->format.type),
                ge_strided_at(&array->samples, pack->band + plane, rect.x + x, rect.y + y),
                array->samples.column);
        }
    }
    return counts;
}

#if GE_LANES == 4 /* the portable copy also holds the entry points */
size_t ge_pack_scratch_cpu(const struct ge_pack *pack)
{
    struct ge_pack_layout layout = ge_pack_layout_of(pack);
    return sizeof(float) * row_floats(pack, &layout) * 4 * (size_t)(pack->levels + 1);
}

int ge_pack_cpu(struct ge_lane *lane, const struct ge_pack *pack, struct ge_error *err)
{
    (void)lane;
    (void)err;
    struct ge_pack_layout layout = ge_pack_layout_of(pack);
    struct ge_pack_head head = {0};
    for (int plane = 0; plane < layout.planes; plane++)
        ge_counts_add(&head.counts, GE_ISA_PICK(ge_pack_plane)(pack, &layout, plane));
    memcpy(pack->out, &head, sizeof head);
    return 0;
}

void ge_scatter_cpu(const struct ge_pack *pack, const struct ge_array *array)
{
    struct ge_counts *counts = pack->out;
    *counts = (struct ge_counts){0};
    for (int plane = 0; plane < pack->samples.bands; plane++)
        ge_counts_add(counts, GE_ISA_PICK(ge_scatter_plane)(pack, array, plane));
}
#endif
