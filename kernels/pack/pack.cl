/* Packing on OpenCL. An item takes two rows of eight pixels, which make a byte of the mask each,
 * and four means of the next level. */
#include "kernels/opencl/prelude.clh"

#pragma OPENCL FP_CONTRACT OFF

#include "kernels/pack/opencl.h"

#define EACH(i, count) _Pragma("unroll") for (int i = 0; i < (count); i++)

GE_DECLARE_STRUCT_PARAM(ge_pack_planes)

/* Positions count from the tile's corner. */
struct packed_plane {
    struct ge_pack_planes all;
    struct ge_image values, weights; /* one band each. The weights have no data at level 0 */
    float2 scaling, ends;
};

GE_INLINE void load_row(const struct ge_image *image, int x, int y, float outside, float row[8])
{
    const int left = y < image->rect.h ? image->rect.w - x : 0;
    const global float4 *quads = (const global float4 *)(image->data + (long)y * image->pitch + x);
    const float4 a = left > 0 ? quads[0] : (float4)0, b = left > 4 ? quads[1] : (float4)0;
    const float all[] = {a.x, a.y, a.z, a.w, b.x, b.y, b.z, b.w};
    EACH(i, 8) row[i] = i < left ? all[i] : outside;
}

GE_INLINE float scaled(const struct packed_plane *plane, float value)
{
    return ge_product(value, plane->scaling.x) + plane->scaling.y;
}

GE_INLINE uint stored(const struct ge_quantiser *quantiser, float quantised)
{
    const float value = isnan(quantised) ? quantiser->fill : quantised;
    return quantiser->whole ? (uint)(int)value : as_uint(value);
}

GE_INLINE uint stored_at(const struct packed_plane *plane, int x, int y)
{
    const struct ge_rect rect = plane->values.rect;
    const float value = ge_image_get(&plane->values, 0, rect.x + x, rect.y + y);
    return stored(&plane->all.quantiser, ge_quantise(&plane->all.quantiser, scaled(plane, value)));
}

/* Adds to `counts`, whose halves are those of ge_counts. */
GE_INLINE uint8 read_row(const struct packed_plane *plane, int x, int y, struct ge_mean means[8],
                         uint2 *counts)
{
    const struct ge_quantiser *quantiser = &plane->all.quantiser;
    float values[8], weights[8] = {0};
    uint words[8];
    load_row(&plane->values, x, y, NAN, values);
    if (plane->weights.data)
        load_row(&plane->weights, x, y, 0, weights);
    EACH(i, 8)
    {
        const float value = scaled(plane, values[i]), quantised = ge_quantise(quantiser, value);
        *counts += (uint2)(!isnan(value) | ge_clips(quantiser, value) << 16,
                           (quantised <= plane->ends.x) | (quantised >= plane->ends.y) << 16);
        words[i] = stored(quantiser, quantised);
        means[i].value = plane->weights.data ? value : quantised;
        means[i].weight = plane->weights.data ? weights[i] : !isnan(value);
    }
    return (uint8)(words[0], words[1], words[2], words[3], words[4], words[5], words[6], words[7]);
}

#define PUT(type, to, stride, words)                                                               \
    if (stride == 1) {                                                                             \
        *(global type##8 *)(to) = convert_##type##8(words);                                        \
    } else {                                                                                       \
        const uint8 v = words;                                                                     \
        const uint each[] = {v.s0, v.s1, v.s2, v.s3, v.s4, v.s5, v.s6, v.s7};                      \
        EACH(k, 8)((global type *)(to))[k * stride] = (type)each[k];                               \
    }

GE_INLINE void write_row(const struct packed_plane *plane, global uchar *block, int first, int x,
                         int y, uint8 words)
{
    const int side = plane->all.side, stride = plane->all.stride;
    const int column = x & (side - 1), row = (y & (side - 1)) * side;
    if (plane->all.is_mask) {
        words <<= (uint8)(7, 6, 5, 4, 3, 2, 1, 0);
        const uint4 bits = words.lo | words.hi;
        block[(row + column) / 8] = (uchar)(bits.x | bits.y | bits.z | bits.w);
        return;
    }

    /* Predictor 3 sorts a row's bytes by significance, and differences them as one run. */
    const bool floats = plane->all.type == GE_FLOAT32;
    uint8 before = 0;
    if (plane->all.predictor) {
        const uint left = column || floats ? stored_at(plane, column ? x - 1 : x + side - 1, y) : 0;
        before = (uint8)(column ? left : left >> 8, words.s012, words.s3456);
    }
    const long at = (long)(row + column) * stride + first;
    if (floats && plane->all.predictor) {
        for (int byte = 0; byte < 4; byte++) {
            const uint shift = 24 - 8 * byte;
            PUT(uchar, block + at + (long)(3 * row + byte * side) * stride, stride,
                ((words >> shift) - (before >> shift)) & 0xff)
        }
    } else if (floats) {
        PUT(uint, block + 4 * at, stride, words)
    } else if (plane->all.type == GE_UINT8) {
        PUT(uchar, block + at, stride, (words - before) & 0xff)
    } else {
        PUT(ushort, block + 2 * at, stride, (words - before) & 0xffff)
    }
}

GE_INLINE void write_means(const struct ge_image *to, int band, int x, int y, bool nearest,
                           struct ge_mean rows[2][8])
{
    if (!to->bands || x >= to->rect.w || y >= to->rect.h)
        return;
    struct ge_mean m[4];
    EACH(i, 4)
    m[i] = nearest
               ? rows[0][2 * i]
               : ge_mean_of(rows[0][2 * i], rows[0][2 * i + 1], rows[1][2 * i], rows[1][2 * i + 1]);
    x += to->rect.x, y += to->rect.y;
    *ge_quad_at(to, 2 * band, x, y) = (float4)(m[0].value, m[1].value, m[2].value, m[3].value);
    *ge_quad_at(to, 2 * band + 1, x, y) =
        (float4)(m[0].weight, m[1].weight, m[2].weight, m[3].weight);
}

/* `total` is the low and the high half of a 64-bit number. */
GE_INLINE void add_count(global uint *total, uint count)
{
    if (count && atomic_add(total, count) + count < count)
        atomic_inc(total + 1);
}

kernel GE_GROUP(32, 4) void pack_planes(GE_STRUCT_PARAM(ge_pack_planes, all),
                                        GE_IMAGE_PARAM(values), GE_IMAGE_PARAM(weights),
                                        GE_POINTER_PARAM(scaling), GE_POINTER_PARAM(ends),
                                        GE_POINTER_PARAM(blocks), GE_IMAGE_PARAM(means),
                                        GE_POINTER_PARAM(totals))
{
    local uint sums[2];
    const int item = get_local_id(1) * 32 + get_local_id(0);
    if (item < 2)
        sums[item] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);

    /* Planes change fastest, so that those of an interleaved block meet in the cache. */
    const int group = get_group_id(0), band = group % values_shape.bands;
    const int x = 8 * (group / values_shape.bands * 32 + (int)get_local_id(0)), y = 2 * ge_row();
    struct packed_plane plane = {GE_STRUCT(ge_pack_planes, all), GE_IMAGE(values),
                                 GE_IMAGE(weights)};
    plane.values.data += band * plane.values.plane;
    plane.weights.data += plane.weights.data ? band * plane.weights.plane : 0;
    const global float *scaling = GE_POINTER(scaling), *ends = GE_POINTER(ends);
    /* Adding -0 leaves every float as it is, -0 too. */
    plane.scaling = scaling ? vload2(band, scaling) : (float2)(plane.all.gain, -0.0F);
    plane.ends = ends ? vload2(band, ends) : (float2)NAN;

    struct ge_mean rows[2][8];
    uint2 counts = 0;
    const uint8 upper = read_row(&plane, x, y, rows[0], &counts);
    const uint8 lower = read_row(&plane, x, y + 1, rows[1], &counts);
    const int shift = 31 - clz(plane.all.side),
              first = plane.all.stride > 1 ? plane.all.first + band : 0;
    global uchar *block = (global uchar *)GE_POINTER(blocks) + band * plane.all.layer +
                          ((y >> shift) * plane.all.columns + (x >> shift)) * plane.all.slot;
    write_row(&plane, block, first, x, y, upper);
    write_row(&plane, block, first, x, y + 1, lower);
    const struct ge_image means = GE_IMAGE(means);
    write_means(&means, band, x / 2, y / 2, plane.all.nearest, rows);

    global uint *totals = GE_POINTER(totals);
    if (totals && counts.x)
        atomic_add(&sums[0], counts.x);
    if (totals && counts.y)
        atomic_add(&sums[1], counts.y);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (totals && item < 4)
        add_count(totals + 2 * item, sums[item / 2] >> item % 2 * 16 & 0xffff);
}
