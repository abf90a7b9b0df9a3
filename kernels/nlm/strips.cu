/* The general kernel of non-local means. A block takes a strip 16 pixels across and about 120
 * along, vertical or horizontal, and goes through the search window in chunks that fit shared
 * memory. For each offset, a thread first sums one line across the strip, with its own samples of p
 * in registers. Then it sums those along the strip for a run of 16 pixels, and weighs them. */
#include "kernels/nlm/cuda.cuh"

namespace
{

constexpr int THREADS = 128, RUN = GE_NLM_STRIP;
constexpr int CHUNK = 17;       /* offsets on a side */
constexpr int SUMS_PITCH = 148; /* spreads 16-byte loads from eight rows over all banks */

template <int PATCH> struct StripMemory {
    static constexpr int ACROSS = RUN + 2 * PATCH + CHUNK - 1, ALONG = THREADS + CHUNK - 1;
    alignas(16) float squares[RUN][SUMS_PITCH];
    alignas(16) float counts[RUN][SUMS_PITCH];
    float window[ALONG + PATCH][ACROSS + 1];
};

struct Strip {
    ge_rect rect;
    bool horizontal;

    __device__ int x(int across, int along) const
    {
        return rect.x + (horizontal ? along : across);
    }
    __device__ int y(int across, int along) const
    {
        return rect.y + (horizontal ? across : along);
    }
};

/* Horizontal strips coalesce better, so they win a tie. */
__host__ __device__ bool is_horizontal(ge_rect part, int length)
{
    return GE_DIV_UP(part.w, length) * GE_DIV_UP(part.h, RUN) <=
           GE_DIV_UP(part.w, RUN) * GE_DIV_UP(part.h, length);
}

__host__ __device__ int strips_in(ge_rect part, int length)
{
    return GE_MIN(GE_DIV_UP(part.w, length) * GE_DIV_UP(part.h, RUN),
                  GE_DIV_UP(part.w, RUN) * GE_DIV_UP(part.h, length));
}

__device__ Strip find_strip(const ge_nlm_parts &parts, int length, int index)
{
    ge_rect part = parts.rect[0];
#pragma unroll
    for (int i = 1; i < GE_COUNT(parts.rect); i++) {
        if (index < strips_in(part, length))
            break;
        index -= strips_in(part, length);
        part = parts.rect[i];
    }
    const bool horizontal = is_horizontal(part, length);
    const int w = horizontal ? length : RUN, h = horizontal ? RUN : length,
              columns = GE_DIV_UP(part.w, w);
    return {ge_rect_clip({part.x + index % columns * w, part.y + index / columns * h, w, h}, part),
            horizontal};
}

template <int PATCH>
__device__ __forceinline__ void store_across(const float *term, float (*to)[SUMS_PITCH])
{
    float sum[RUN];
    ge_nlm_sum_windows<PATCH, RUN>(term, sum);
#pragma unroll
    for (int i = 0; i < RUN; i++)
        to[i][threadIdx.x] = sum[i];
}

template <int PATCH> __device__ __forceinline__ void sum_along(const float *from, float *sum)
{
    constexpr int QUADS = GE_DIV_UP(RUN + 2 * PATCH, 4);
    float term[4 * QUADS];
#pragma unroll
    for (int i = 0; i < QUADS; i++) {
        const float4 quad = reinterpret_cast<const float4 *>(from)[i];
        term[4 * i] = quad.x, term[4 * i + 1] = quad.y;
        term[4 * i + 2] = quad.z, term[4 * i + 3] = quad.w;
    }
    ge_nlm_sum_windows<PATCH, RUN>(term, sum);
}

template <int PATCH> struct StripThread {
    static constexpr int LINE = RUN + 2 * PATCH;
    int across, along; /* of its run */
    bool nearest;
    float line[LINE];
    float gain[RUN], total[RUN], weight[RUN];

    /* (i, j) is the offset's place in the chunk. */
    template <bool MASKED>
    __device__ __forceinline__ void visit(StripMemory<PATCH> &shared, int i, int j)
    {
        float square[LINE], count[LINE];
#pragma unroll
        for (int k = 0; k < LINE; k++) {
            const float difference = line[k] - shared.window[threadIdx.x + j][i + k];
            square[k] = MASKED ? fmaxf(difference * difference, 0) : difference * difference;
            count[k] = isnan(difference) ? 0 : 1;
        }
        __syncthreads();
        store_across<PATCH>(square, shared.squares);
        if (MASKED)
            store_across<PATCH>(count, shared.counts);
        __syncthreads();
        sum_along<PATCH>(&shared.squares[across][along], square);
        if (MASKED)
            sum_along<PATCH>(&shared.counts[across][along], count);
        float q[RUN];
#pragma unroll
        for (int k = 0; k < RUN; k++) {
            q[k] = shared.window[along + k + j + PATCH][across + i + PATCH];
            if (MASKED)
                square[k] *= ge_reciprocal(count[k]);
        }
        accumulate<MASKED>(square, q);
    }

    /* Masked distances are means, and the others sums. */
    template <bool MASKED>
    __device__ __forceinline__ void accumulate(const float *distance, const float *q)
    {
        constexpr float AREA = (2 * PATCH + 1) * (2 * PATCH + 1);
        if (nearest) {
#pragma unroll
            for (int k = 0; k < RUN; k++)
                if (!MASKED || !isnan(q[k]))
                    total[k] = fminf(total[k], MASKED ? distance[k] * AREA : distance[k]);
            return;
        }
#pragma unroll
        for (int k = 0; k < RUN; k++) {
            const float w = ge_exp2(distance[k] * (MASKED ? -gain[k] * AREA : -gain[k]));
            if (!MASKED || !isnan(q[k])) {
                total[k] += w * q[k];
                weight[k] += w;
            }
        }
    }
};

/* What a block needs to read scaled samples by their place relative to its strip. */
struct StripSource {
    const ge_image &in;
    ge_rect needed; /* samples beyond this only reach sums that are dropped */
    Strip strip;
    ge_nlm_scale scale;

    __device__ float operator()(int across, int along) const
    {
        const int x = strip.x(across, along), y = strip.y(across, along);
        const float sample = ge_nlm_scaled(scale, ge_nlm_fetch(in, int(blockIdx.y), x, y));
        return ge_rect_has(needed, x, y) ? sample : 0;
    }
};

/* Returns whether this thread met an invalid sample. */
template <int PATCH>
__device__ bool load_window(StripMemory<PATCH> &shared, const StripSource &source, int across,
                            int along)
{
    constexpr int ACROSS = StripMemory<PATCH>::ACROSS, ALONG = StripMemory<PATCH>::ALONG;
    bool has_holes = false;
#pragma unroll 4
    for (int at = int(threadIdx.x); at < ACROSS * ALONG; at += THREADS) {
        const int i = source.strip.horizontal ? at / ALONG : at % ACROSS;
        const int j = source.strip.horizontal ? at % ALONG : at / ACROSS;
        const float sample = source(across + i - PATCH, along + j - PATCH);
        shared.window[j][i] = sample;
        has_holes |= isnan(sample);
    }
    return has_holes;
}

/* Visits the offsets of one chunk, with x across the strip and y along it. */
template <int PATCH>
__device__ __forceinline__ void visit_chunk(StripThread<PATCH> &own, StripMemory<PATCH> &shared,
                                            const StripSource &source, ge_rect chunk,
                                            bool has_holes)
{
    __syncthreads();
    const bool masked =
        __syncthreads_or(load_window(shared, source, chunk.x, chunk.y) || has_holes);
    for (int j = 0; j < chunk.h; j++) {
#pragma unroll 1
        for (int i = 0; i < chunk.w; i++) {
            if (own.nearest && chunk.x + i == 0 && chunk.y + j == 0)
                continue;
            if (masked)
                own.template visit<true>(shared, i, j);
            else
                own.template visit<false>(shared, i, j);
        }
    }
}

/* The offsets that can lead from the strip into the image, with x across the strip. */
__device__ ge_rect useful_offsets(const ge_nlm_args &args, Strip strip)
{
    const ge_rect in = args.in.rect, own = strip.rect;
    const ge_rect reach = {in.x - own.x - own.w + 1, in.y - own.y - own.h + 1, in.w + own.w - 1,
                           in.h + own.h - 1};
    const ge_rect both = ge_rect_clip(reach, ge_rect_grow({0, 0, 1, 1}, args.search));
    return strip.horizontal ? ge_rect{both.y, both.x, both.h, both.w} : both;
}

template <int PATCH>
__global__ void __launch_bounds__(THREADS, 3) sweep_strips(ge_nlm_args args, ge_nlm_parts parts)
{
    StripMemory<PATCH> &shared = *ge_shared<StripMemory<PATCH>>();
    float2(*sums)[THREADS] = reinterpret_cast<float2(*)[THREADS]>(&shared + 1);
    const int band = int(blockIdx.y), thread = int(threadIdx.x);
    const Strip strip = find_strip(parts, THREADS - 2 * PATCH, int(blockIdx.x));
    const StripSource source = {args.in, ge_rect_grow(strip.rect, args.search + PATCH), strip,
                                ge_nlm_input_scale(args, band)};
    StripThread<PATCH> own;
    own.across = thread % RUN;
    own.along = thread / RUN * RUN;
    own.nearest = args.sweep == GE_NLM_NEAREST;
    bool has_holes = false, any = false;
#pragma unroll
    for (int k = 0; k < own.LINE; k++) {
        own.line[k] = source(k - PATCH, thread - PATCH);
        has_holes |= isnan(own.line[k]);
        any |= !isnan(own.line[k]);
    }
#pragma unroll
    for (int k = 0; k < RUN; k++) {
        const int x = strip.x(own.across, own.along + k), y = strip.y(own.across, own.along + k);
        const bool gained = args.sweep == GE_NLM_FILTER_BY_GAIN && ge_rect_has(strip.rect, x, y);
        own.gain[k] = gained ? *ge_image_at(&args.out, band, x, y) : 1;
        own.total[k] = own.nearest ? INFINITY : 0;
        own.weight[k] = 0;
        sums[k][thread] = {own.total[k], 0};
    }

    /* Chunks are summed apart, so that a large window rounds little worse than a small one. */
    const ge_rect offsets = __syncthreads_or(any) ? useful_offsets(args, strip) : ge_rect{};
    for (int y = offsets.y; y < offsets.y + offsets.h; y += CHUNK) {
        for (int x = offsets.x; x < offsets.x + offsets.w; x += CHUNK) {
            if (args.search > CHUNK / 2 &&
                __syncthreads_or(thread == 0 && ge_heartbeat_stops(args.heartbeat, args.last_poll)))
                return;
            visit_chunk(own, shared, source, ge_rect_clip({x, y, CHUNK, CHUNK}, offsets),
                        has_holes);
#pragma unroll
            for (int k = 0; k < RUN; k++) {
                const float2 sum = own.nearest ? float2{0, 0} : sums[k][thread];
                sums[k][thread] = {sum.x + own.total[k], sum.y + own.weight[k]};
                own.total[k] = own.nearest ? own.total[k] : 0;
                own.weight[k] = 0;
            }
        }
    }
#pragma unroll 4
    for (int k = 0; k < RUN; k++) {
        const int x = strip.x(own.across, own.along + k), y = strip.y(own.across, own.along + k);
        if (ge_rect_has(strip.rect, x, y))
            *ge_image_at(&args.out, band, x, y) =
                ge_nlm_result(args.sweep, source.scale, __ldg(ge_image_at(&args.in, band, x, y)),
                              sums[k][thread].x, sums[k][thread].y);
    }
}

template <int PATCH>
int launch(const ge_call *call, const ge_nlm_args &args, const ge_nlm_parts &parts)
{
    if constexpr (PATCH < GE_NLM_MAX_PATCH)
        if (args.patch > PATCH)
            return launch<PATCH + 1>(call, args, parts);
    constexpr size_t SHARED = sizeof(StripMemory<PATCH>) + sizeof(float2[RUN][THREADS]);
    static_assert(SHARED <= 64 * GE_KIB, "every supported device must have room");
    int strips = 0;
    for (const ge_rect &part : parts.rect)
        strips += strips_in(part, THREADS - 2 * PATCH);
    return strips == 0 ? 0
                       : ge_launch(call->lane, call->err, sweep_strips<PATCH>,
                                   dim3(strips, args.out.bands), THREADS, SHARED, args, parts);
}

} // namespace

int ge_nlm_strips(const ge_call *call, const ge_nlm_args &args, const ge_nlm_parts &parts)
{
    return launch<1>(call, args, parts);
}
