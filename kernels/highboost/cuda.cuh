/* High-boost on CUDA: how a call is cut into blocks, and the way in and out of a block. */
#ifndef GE_KERNELS_HIGHBOOST_CUDA_CUH
#define GE_KERNELS_HIGHBOOST_CUDA_CUH

#include "kernels/backend/cuda.cuh"

extern "C" {
#include "kernels/highboost/highboost.h"
}

constexpr int GE_BOOST_MOST_ROWS = 8; /* of a piece; bands and blocks start at multiples */

/* The bands of a call, each with its margins, are laid side by side or one below the other, so
 * that narrow bands share blocks. Blocks overlap by two margins, and count row by row. */
struct ge_boost_mosaic {
    int margin;  /* the radius, rounded up so that four samples move at once */
    int stride;  /* from block to block */
    int2 period; /* a band with its margins */
    int2 bands;  /* one of these is 1 */
    int2 blocks;

    __host__ __device__ int count() const
    {
        return blocks.x * blocks.y;
    }
    /* Where a block's outputs end. */
    __device__ int rows_of(int block) const
    {
        return min(period.y * bands.y - margin - corner(block).y, stride + margin);
    }
    __device__ int2 corner(int block) const
    {
        return {block % blocks.x * stride, block / blocks.x * stride};
    }
};

ge_boost_mosaic ge_boost_mosaic_of(int radius, int width, int height, int bands);

/* In scratch memory, and never cleared: a false alarm only costs a look at the samples. */
struct ge_boost_flags {
    unsigned outlier;   /* the serial of the last call that may have one */
    unsigned last_poll; /* for ge_heartbeat_stops() */
};

struct ge_boost_args {
    ge_boost_filter_view view;
    ge_boost_mosaic mosaic;
    ge_image in, out;
    ge_boost_flags *flags;
    unsigned serial;

    /* `magnitude` is at least that of each scaled sample that a thread has read. */
    __device__ void flag_outlier(float magnitude) const
    {
        if (magnitude >= view.limit)
            flags->outlier = serial;
    }
};

/* Transforms in shared memory, for blocks up to this size. */
constexpr int GE_BOOST_MOST_FUSED = 1024;
size_t ge_boost_fused_scratch(int size, int blocks);
int ge_boost_fused(const ge_call *call, const ge_boost_args &args);

/* Transforms by cuFFT, for any size. */
size_t ge_boost_cufft_scratch(int size);
int ge_boost_cufft(const ge_call *call, const ge_boost_args &args);

/* See redo.h. It needs ge_boost_redo_bytes() of scratch memory, and is quicker with more. */
int ge_boost_redo(const ge_call *call, const ge_boost_args &args);

/* NaN stays NaN. */
static __device__ __forceinline__ float ge_boost_limit(float x, float limit)
{
#if __CUDA_ARCH__ >= 860
    asm("min.NaN.xorsign.abs.f32 %0, %0, %1;" : "+f"(x) : "f"(limit));
    return x;
#else
    return fabsf(x) > limit ? copysignf(limit, x) : x;
#endif
}

/* A thread's piece of a block: four columns of a few rows, all in one band. */
struct ge_boost_piece {
    int band, x, y; /* in the scene */
    int columns;    /* how many of them are held; may be more than four */
    int first, end; /* the rows that are held; none if no column is */
    ge_boost_band scale;

    ge_boost_piece() = default;

    /* Holds what lies in `rect`, and `skip` or more from the block's sides. */
    __device__ ge_boost_piece(const ge_boost_args &args, ge_rect rect, int skip, int block,
                              int2 place)
    {
        const ge_boost_mosaic &mosaic = args.mosaic;
        const int2 corner = mosaic.corner(block), at = {corner.x + place.x, corner.y + place.y};
        const bool across = mosaic.bands.x > 1;
        const int far = args.view.size - skip;
        band = int(unsigned(across ? at.x : at.y) /
                   unsigned(across ? mosaic.period.x : mosaic.period.y));
        const int2 own = {at.x - (across ? band * mosaic.period.x : 0),
                          at.y - (across ? 0 : band * mosaic.period.y)};
        x = args.out.rect.x - mosaic.margin + own.x;
        y = args.out.rect.y - mosaic.margin + own.y;
        columns = rect.x + rect.w - x;
        const bool any = block < mosaic.count() && band < args.out.bands &&
                         own.x < mosaic.period.x && own.y < mosaic.period.y && x >= rect.x &&
                         columns > 0 && place.x >= skip && place.x < far;
        first = max(rect.y - y, skip - place.y);
        end = any ? min(rect.y + rect.h - y, far - place.y) : 0;
        scale = args.view.bands[any ? band : 0];
    }

    __device__ bool has(int row) const
    {
        return row >= first && row < end;
    }

    __device__ float4 *in(const ge_image &image, int row) const
    {
        return reinterpret_cast<float4 *>(ge_image_at(&image, band, x, y) + row * image.pitch);
    }

    __device__ float4 load(const ge_image &image, int row) const
    {
        return has(row) ? __ldg(in(image, row)) : float4{};
    }

    __device__ float4 scaled(float4 raw) const
    {
        auto one = [&](float sample) { return (sample - scale.middle) * scale.factor; };
        return {one(raw.x), one(raw.y), one(raw.z), one(raw.w)};
    }

    /* For the transforms. */
    __device__ float4 clamped(const ge_boost_args &args, float4 raw) const
    {
        const float4 x = scaled(raw);
        auto one = [&](float sample) { return ge_boost_limit(sample, args.view.limit); };
        return {one(x.x), one(x.y), one(x.z), one(x.w)};
    }

    /* With 0 for what is not held. */
    __device__ float4 kept(float4 quad, int row) const
    {
        const int count = has(row) ? columns : 0;
        return {count > 0 ? quad.x : 0, count > 1 ? quad.y : 0, count > 2 ? quad.z : 0,
                count > 3 ? quad.w : 0};
    }

    /* Whether every tap falls inside the image, for so many rows. */
    __device__ bool is_interior(const ge_boost_args &args, int rows) const
    {
        const ge_rect inner = ge_rect_grow(args.in.rect, -args.view.radius);
        return x >= inner.x && x + 4 <= inner.x + inner.w && y >= inner.y &&
               y + rows <= inner.y + inner.h;
    }

    __device__ float4 taps_inside(const ge_boost_args &args, int row) const
    {
        auto at = [&](int i) {
            return ge_boost_taps_inside(&args.view, args.in.rect, x + min(i, columns - 1), y + row);
        };
        return {at(0), at(1), at(2), at(3)};
    }

    /* base + boost * (raw * taps - low), where `low` is scaled. */
    __device__ float4 boosted(const ge_boost_args &args, float4 raw, float4 base, float4 taps,
                              float4 low) const
    {
        const float gain = __fdividef(args.view.boost, scale.factor);
        const float4 own = scaled(raw);
        auto add = [&](float sum, float detail) {
            return ge_boost_limit(fmaf(gain, detail, sum), FLT_MAX);
        };
        return {add(base.x, own.x * taps.x - low.x), add(base.y, own.y * taps.y - low.y),
                add(base.z, own.z * taps.z - low.z), add(base.w, own.w * taps.w - low.w)};
    }
};

#endif
