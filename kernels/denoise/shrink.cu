/* Shrinkage on CUDA. Each thread takes a column of blocks down a strip, with its sums in registers.
 * Neighbours trade the transforms of their columns, and then their votes, in shared memory. */
#include "kernels/denoise/cuda.cuh"

#define GE_DCT_REAL float
#define GE_SHRINK_INVERSE(x) ge_reciprocal(x)
extern "C" {
#include "kernels/denoise/shrink.h"
}

namespace
{

/* Threads at both sides of a strip only serve the others, so the coarse pass has wider strips. */
template <ge_denoise_pass PASS> constexpr int THREADS = PASS == GE_DENOISE_COARSE ? 256 : 128;

__device__ __forceinline__ float distance_of(float sample, float pilot)
{
    return fminf(fmaxf(sample - pilot, -GE_SHRINK_FARTHEST), GE_SHRINK_FARTHEST);
}

/* Reads down one column of an image, which may lie outside it. */
struct Column {
    const float *next;
    int row, rows, stride;

    __device__ Column(const ge_image &image, int x, int y, int step)
        : next(ge_image_at(&image, int(blockIdx.z), x, y)), row(y - image.rect.y),
          rows(ge_rect_has(image.rect, x, image.rect.y) ? image.rect.h : 0),
          stride(step * image.pitch)
    {
    }

    __device__ float read(int step)
    {
        const float sample = unsigned(row) < unsigned(rows) ? __ldg(next) : NAN;
        next += stride;
        row += step;
        return sample;
    }
};

template <ge_denoise_pass PASS>
__global__ void __launch_bounds__(THREADS<PASS>, 3)
    shrink_strips(ge_denoise_shrink args, int height)
{
    constexpr int SIDE = GE_SHRINK_SIDE(PASS), STEP = GE_SHRINK_STEP(PASS);
    constexpr int REACH = GE_SHRINK_REACH(PASS), WIDE = THREADS<PASS>;
    constexpr bool GUIDED = PASS == GE_DENOISE_LAST;
    __shared__ float2 columns[SIDE / (GUIDED ? 1 : 2)][WIDE];
    __shared__ float votes[SIDE + 1][WIDE]; /* and their weight */

    const ge_rect out = args.out.rect;
    const int me = int(threadIdx.x), x = out.x + int(blockIdx.x) * (WIDE - 2 * REACH) + me - REACH;
    const int strip = out.y + int(blockIdx.y) / STEP * height,
              first = strip + int(blockIdx.y) % STEP;
    const int end = min(strip + height, out.y + out.h), left = min(me, WIDE - 1 - REACH);
    const bool writes = me >= REACH && me < WIDE - REACH && x < out.x + out.w;
    const bool is_needed = x - me % 32 < out.x + out.w; /* of the whole warp */

    Column in(args.in, x, first - REACH, STEP);
    Column pilot(GUIDED ? args.pilot : args.in, x, first - REACH, STEP);
    float samples[SIDE], distances[SIDE], sums[SIDE - 1][8] = {}, weights[SIDE - 1] = {};
    GE_UNROLLED(j, SIDE - 1) {
        samples[j + 1] = in.read(STEP);
        distances[j + 1] = GUIDED ? distance_of(samples[j + 1], pilot.read(STEP)) : 0;
    }
    float sample = in.read(STEP), guide = GUIDED ? pilot.read(STEP) : 0;

    for (int y = first - REACH; y < end; y += STEP) {
        GE_UNROLLED(j, SIDE - 1)
            samples[j] = samples[j + 1], distances[j] = distances[j + 1];
        samples[SIDE - 1] = sample;
        distances[SIDE - 1] = distance_of(sample, guide);
        sample = in.read(STEP);
        guide = GUIDED ? pilot.read(STEP) : 0;

        float down[8], apart[8];
        GE_UNROLLED(j, SIDE)
            down[j] = samples[j], apart[j] = distances[j];
        ge_dct(SIDE, down);
        ge_dct(SIDE, apart);
        GE_UNROLLED(k, GE_COUNT(columns))
            columns[k][me] =
                GUIDED ? make_float2(down[k], apart[k]) : make_float2(down[2 * k], down[2 * k + 1]);
        __syncthreads();

        if (is_needed) {
            float removed[8][8], kept = 1, top[8];
            GE_UNROLLED(k, SIDE) {
                float distance[8];
                GE_UNROLLED(i, SIDE) {
                    const float2 pair = columns[GUIDED ? k : k / 2][left + i * STEP];
                    removed[k][i] = GUIDED || k % 2 == 0 ? pair.x : pair.y;
                    distance[i] = pair.y;
                }
                ge_shrink_row(PASS, k, removed[k], distance, &kept);
            }
            float weight = ge_reciprocal(kept);
            if (isnan(kept)) {
                weight = 0;
                GE_UNROLLED(k, SIDE)
                    GE_UNROLLED(l, SIDE)
                        removed[k][l] = 0;
            }
            votes[SIDE][me] = ge_shrink_vote(PASS, removed, weight, sums, weights, top);
            GE_UNROLLED(i, SIDE)
                votes[i][me] = top[i];
        }
        __syncthreads();

        if (writes && y >= first) {
            float weight = GE_SHRINK_OWN_VOTE, sum = GUIDED ? weight * distances[0] : 0;
            GE_UNROLLED(i, SIDE)
                sum += votes[i][me - i * STEP], weight += votes[SIDE][me - i * STEP];
            const float noise = sum * ge_reciprocal(weight);
            *ge_image_at(&args.out, int(blockIdx.z), x, y) = GUIDED ? noise : samples[0] - noise;
        }
    }
}

/* Strips are as high as still fills the device, since each starts a block's height early. */
template <ge_denoise_pass PASS> int launch(const ge_call *call, const ge_denoise_shrink &args)
{
    constexpr int STEP = GE_SHRINK_STEP(PASS);
    const int across = GE_DIV_UP(args.out.rect.w, THREADS<PASS> - 2 * GE_SHRINK_REACH(PASS));
    const int64_t rows = int64_t(across) * args.out.bands * args.out.rect.h;
    const int64_t fills = rows / (int64_t(6) * STEP * call->lane->device->multiprocessors);
    const int least = GE_MAX(16, args.out.rect.h / 32768); /* a grid has 65535 rows of blocks */
    const int height = STEP * int(GE_CLAMP(fills, least, 192));
    const dim3 grid(across, GE_DIV_UP(args.out.rect.h, height) * STEP, args.out.bands);
    return ge_launch(call->lane, call->err, shrink_strips<PASS>, grid, THREADS<PASS>, 0, args,
                     height);
}

} // namespace

int ge_denoise_shrink_cuda(const ge_call *call, const ge_denoise_shrink *args)
{
    return (args->pass == GE_DENOISE_FIRST    ? launch<GE_DENOISE_FIRST>
            : args->pass == GE_DENOISE_COARSE ? launch<GE_DENOISE_COARSE>
                                              : launch<GE_DENOISE_LAST>)(call, *args);
}
