/* Packing on the GPU: a launch for each level makes its raw blocks and the means of the next.
 * The blocks are put together in device memory, and cross the bus once, deflated or as they are. */
#include "kernels/pack/deflate.cuh"

namespace
{

/* A thread takes two rows of eight pixels: a byte of the mask, and four means. */
constexpr int SPAN = 8;
constexpr int ACROSS = 32, DOWN = 4, THREADS = ACROSS * DOWN;

struct level_args {
    ge_pack pack;
    ge_pack_layout layout;
    ge_quantiser quantisers[3]; /* by ge_plane_kind */
    int level;
    ge_image from, to; /* means and weights, as in a carry. `from` serves all but the first level */
    uint8_t *raw;
};

struct plane_reader {
    ge_pack_plane plane;
    ge_quantiser quantiser;
    int width, height;

    __device__ float scaled(float value) const
    {
        return ge_product(value, plane.gain) + plane.offset;
    }

    __device__ void load(const float *from, int pitch, int x, int y, float outside,
                         float (&to)[SPAN]) const
    {
        for (int i = 0; i < SPAN; i += 4) {
            float4 four = {};
            if (y < height && x + i < width)
                four = *reinterpret_cast<const float4 *>(from + (int64_t)y * pitch + x + i);
            const float got[] = {four.x, four.y, four.z, four.w};
            for (int k = 0; k < 4; k++)
                to[i + k] = y < height && x + i + k < width ? got[k] : outside;
        }
    }

    __device__ unsigned word(float quantised) const
    {
        float value = isnan(quantised) ? quantiser.fill : quantised;
        return quantiser.whole ? (unsigned)(int)value : __float_as_uint(value);
    }

    __device__ unsigned word_at(int x, int y) const
    {
        float value = x < width && y < height ? plane.values[(int64_t)y * plane.pitch + x] : NAN;
        return word(ge_quantise(&quantiser, scaled(value)));
    }

    /* Returns the counts as fields of one word, in the order of ge_counts. */
    __device__ unsigned read(int x, int y, ge_mean (&means)[SPAN], unsigned (&words)[SPAN]) const
    {
        float values[SPAN], weights[SPAN];
        load(plane.values, plane.pitch, x, y, NAN, values);
        if (plane.weights)
            load(plane.weights, plane.weight_pitch, x, y, 0, weights);
        unsigned counts = 0;
        for (int i = 0; i < SPAN; i++) {
            float value = scaled(values[i]), quantised = ge_quantise(&quantiser, value);
            counts += (isnan(value) ? 0 : 1) | ge_clips(&quantiser, value) << 8 |
                      (quantised <= plane.black) << 16 | (quantised >= plane.white) << 24;
            words[i] = word(quantised);
            means[i] = plane.weights ? ge_mean{value, weights[i]}
                                     : ge_mean{quantised, isnan(value) ? 0.0F : 1.0F};
        }
        return plane.weights ? 0 : counts;
    }
};

__device__ plane_reader reader_of(const level_args &args, int plane)
{
    ge_rect rect = args.layout.level[args.level].rect;
    plane_reader reader = {
        {}, args.quantisers[ge_kind_of_plane(&args.layout, plane)], rect.w, rect.h};
    if (args.level == 0)
        reader.plane = ge_pack_plane_at(&args.pack, &args.layout, plane);
    else
        reader.plane = {ge_image_at(&args.from, 2 * plane, rect.x, rect.y),
                        ge_image_at(&args.from, 2 * plane + 1, rect.x, rect.y),
                        args.from.pitch,
                        args.from.pitch,
                        1,
                        -0.0F,
                        NAN,
                        NAN};
    return reader;
}

/* Stores a field of each word, less that of the word before it if `predict`. */
template <typename T>
__device__ void put_fields(const unsigned (&words)[SPAN], unsigned before, int shift, bool predict,
                           int stride, T *to)
{
    struct __align__(sizeof(T) > 1 ? 16 : 8) fields
    {
        T at[SPAN];
    }
    made;
    for (int i = 0; i < SPAN; i++)
        made.at[i] = T((words[i] >> shift) - (predict ? (i ? words[i - 1] : before) >> shift : 0));
    if (stride == 1)
        *reinterpret_cast<fields *>(to) = made;
    else
        for (int i = 0; i < SPAN; i++)
            to[i * stride] = made.at[i];
}

__device__ void put_row(const level_args &args, const plane_reader &reader, int plane, int x, int y,
                        const unsigned (&words)[SPAN])
{
    const ge_block_format &format = args.pack.format;
    int side = format.block, log_side = __ffs(side) - 1, stride = args.layout.stride;
    int index = ge_block_index(&args.layout, args.level, plane, x >> log_side, y >> log_side);
    uint8_t *block = args.raw + args.layout.first_slot + ge_slot_offset(&args.layout, index);
    int column = x & (side - 1), row = (y & (side - 1)) * side;
    if (ge_kind_of_plane(&args.layout, plane) == GE_PLANE_MASK) {
        unsigned bits = 0;
        for (unsigned word : words)
            bits = bits << 1 | word;
        block[(row + column) / SPAN] = bits;
        return;
    }

    /* Predictor 3 sorts a row's bytes by significance, and differences them as one run. */
    bool predict = format.predictor, sorted = predict && format.type == GE_FLOAT32;
    unsigned before = predict && column ? reader.word_at(x - 1, y)
                      : sorted          ? reader.word_at(x + side - 1, y) >> 8
                                        : 0;
    int first = stride > 1 ? plane : 0, at = (row + column) * stride + first;
    if (sorted)
        for (int i = 0; i < 4; i++)
            put_fields(words, before, 24 - 8 * i, true, stride,
                       block + (4 * row + i * side + column) * stride + first);
    else if (format.type == GE_FLOAT32)
        put_fields(words, before, 0, false, stride, reinterpret_cast<uint32_t *>(block) + at);
    else if (format.type == GE_UINT8)
        put_fields(words, before, 0, predict, stride, block + at);
    else
        put_fields(words, before, 0, predict, stride, reinterpret_cast<uint16_t *>(block) + at);
}

__device__ void put_means(const level_args &args, int plane, int x, int y,
                          const ge_mean (&rows)[2][SPAN])
{
    ge_rect rect = args.layout.level[args.level + 1].rect;
    if (!args.to.bands || x >= rect.w || y >= rect.h)
        return;
    ge_mean m[SPAN / 2];
    for (int i = 0; i < SPAN / 2; i++)
        m[i] = args.pack.nearest ? rows[0][2 * i]
                                 : ge_mean_of(rows[0][2 * i], rows[0][2 * i + 1], rows[1][2 * i],
                                              rows[1][2 * i + 1]);
    float *values = ge_image_at(&args.to, 2 * plane, rect.x + x, rect.y + y);
    *reinterpret_cast<float4 *>(values) =
        make_float4(m[0].value, m[1].value, m[2].value, m[3].value);
    *reinterpret_cast<float4 *>(values + args.to.plane) =
        make_float4(m[0].weight, m[1].weight, m[2].weight, m[3].weight);
}

/* A warp's sums need more than a byte, so the fields are added up two at a time. */
__device__ void add_counts(unsigned counts, unsigned long long *totals)
{
    unsigned even = counts & 0xff00ff, odd = counts >> 8 & 0xff00ff;
    for (int by = 16; by; by /= 2) {
        even += __shfl_xor_sync(GE_WARP_ALL, even, by);
        odd += __shfl_xor_sync(GE_WARP_ALL, odd, by);
    }
    unsigned field = threadIdx.x, sum = (field & 1 ? odd : even) >> (field & 2) * 8 & 0xffff;
    if (field < 4 && sum)
        atomicAdd(totals + field, sum);
}

__global__ void __launch_bounds__(THREADS, 6) pack_level(const __grid_constant__ level_args args)
{
    /* Planes change fastest, so that those of an interleaved block meet in the cache. */
    int plane = blockIdx.x % args.layout.planes;
    int across = args.layout.level[args.level].columns * args.pack.format.block / (ACROSS * SPAN);
    int patch = blockIdx.x / args.layout.planes;
    int x = (patch % across * ACROSS + threadIdx.x) * SPAN;
    int y = (patch / across * DOWN + threadIdx.y) * 2;

    plane_reader reader = reader_of(args, plane);
    ge_mean means[2][SPAN];
    unsigned words[2][SPAN];
    unsigned counts =
        reader.read(x, y, means[0], words[0]) + reader.read(x, y + 1, means[1], words[1]);
    put_row(args, reader, plane, x, y, words[0]);
    put_row(args, reader, plane, x, y + 1, words[1]);
    put_means(args, plane, x / 2, y / 2, means);

    if (plane < args.layout.bands && __any_sync(GE_WARP_ALL, counts))
        add_counts(counts, reinterpret_cast<unsigned long long *>(args.raw));
}

/* Offsets into the scratch memory, which starts with a buffer laid out as pack->out. */
struct scratch_plan {
    size_t means[2]; /* of odd and even levels, which take turns */
    size_t deflate, size;
};

scratch_plan plan_scratch(const ge_pack *pack, const ge_pack_layout &layout)
{
    scratch_plan plan = {};
    plan.size = ge_pack_out_bytes(pack);
    for (int level = 1; level <= 2 && level < layout.levels; level++) {
        ge_rect rect = layout.level[level].rect;
        plan.means[level - 1] = plan.size;
        plan.size += ge_image_bytes(rect.w, rect.h, 2 * layout.planes);
    }
    plan.deflate = plan.size;
    plan.size += ge_deflate_scratch(pack->format, layout);
    return plan;
}

int pack_levels(ge_lane *lane, level_args args, const scratch_plan &plan, ge_error *err)
{
    const ge_pack_layout &layout = args.layout;
    int side = args.pack.format.block, patches = side * side / (ACROSS * SPAN * DOWN * 2);
    int status = 0;
    for (args.level = 0; !status && args.level < layout.levels; args.level++) {
        args.from = args.to;
        args.to = args.level + 1 == layout.levels
                      ? args.pack.carry
                      : ge_image_over(args.raw + plan.means[args.level % 2],
                                      layout.level[args.level + 1].rect, 2 * layout.planes);
        const auto &at = layout.level[args.level];
        status = ge_launch(lane, err, pack_level, at.columns * at.rows * patches * layout.planes,
                           dim3(ACROSS, DOWN), 0, args);
    }
    return status;
}

} // namespace

size_t ge_pack_scratch_cuda(const ge_pack *pack)
{
    return plan_scratch(pack, ge_pack_layout_of(pack)).size;
}

int ge_pack_cuda(ge_lane *lane, const ge_pack *pack, ge_error *err)
{
    level_args args = {};
    args.pack = *pack;
    args.layout = ge_pack_layout_of(pack);
    args.raw = static_cast<uint8_t *>(pack->scratch);
    for (int kind = GE_PLANE_BAND; kind <= GE_PLANE_MASK; kind++)
        args.quantisers[kind] = ge_quantiser_for(&pack->format, static_cast<ge_plane_kind>(kind));
    scratch_plan plan = plan_scratch(pack, args.layout);

    int status = ge_cuda_check(cudaMemsetAsync(args.raw, 0, sizeof(ge_pack_head), ge_stream(lane)),
                               "clearing a counter", err);
    if (!status)
        status = pack_levels(lane, args, plan, err);
    if (status)
        return status;
    if (pack->deflate)
        return ge_deflate(lane, pack->format, args.layout, args.raw, args.raw + plan.deflate,
                          pack->out, err);
    return lane->device->backend->copy(lane, pack->out, args.raw, ge_pack_out_bytes(pack), err);
}
