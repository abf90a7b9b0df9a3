/* The inner loop of the pairs kernel: a warp marches down the rows of a tile for one dy and a
 * group of consecutive dx. Each lane has four columns of p, and keeps in registers the part of
 * every patch sum that later rows need. A weight goes to both of its pixels:
 *
 *   lane n    p: |0 1 2 3|          its sums stay in the lane
 *             q:     |2 3 4 5|      for dx = 2; sums slide left as dx falls, so that the column
 *                  |1 2 3 4|        that leaves one lane enters the next by a shuffle
 *
 * That makes 11.5 arithmetic instructions for a pair of pixels with the default patch. Sums only
 * ever add, so that a bright target cannot spoil them by cancellation. */
#ifndef GE_KERNELS_NLM_MARCH_CUH
#define GE_KERNELS_NLM_MARCH_CUH

#include "kernels/nlm/cuda.cuh"

#define GE_NLM_INLINE __device__ __forceinline__

namespace nlm
{

constexpr int COLUMNS = 4, SPAN = 32 * COLUMNS; /* of p, for a lane and a warp */
constexpr int MARGIN = 4; /* columns of samples left of a lane's first pixel */

/* As many offsets as the registers hold. Groups start at even dx, so odd sizes overlap by one:
 * their first offset is dropped, unless it is dx = 0, and then serves p alone. */
__host__ __device__ constexpr int group_size(int patch, bool masked)
{
    return patch == 3 ? (masked ? 4 : 6) : (masked ? 5 : 9);
}

/* Rows between barriers: enough to fill a patch, and for the registers to rotate once. */
__host__ __device__ constexpr int slab_rows(int patch)
{
    return patch == 3 ? 6 : 4;
}

/* A masked tile shrinks its samples, so that a square can be saturated: that drops NaN at no
 * cost, and a square of 1 still means a weight of 0. Distances are then this times the mean. */
constexpr float MASKED_GAIN = 8192;

/* A row in shared memory holds pairs of columns: all the even pairs, then the odd ones. Lanes can
 * then start at any even column without bank conflicts. */
template <typename Pair> struct Cursor {
    Pair *even, *odd;

    static GE_NLM_INLINE Cursor at(Pair *row, int half, int pair)
    {
        return {row + (pair & 1) * half + (pair >> 1),
                row + (~pair & 1) * half + ((pair + 1) >> 1)};
    }
    GE_NLM_INLINE Pair &operator[](int pair) const
    {
        Pair *half = pair % 2 ? odd : even;
        return half[pair / 2];
    }
    GE_NLM_INLINE Cursor operator+(int by) const
    {
        return {even + by, odd + by};
    }
};

/* Loads columns FIRST to FIRST + COUNT - 1. */
template <int FIRST, int COUNT> GE_NLM_INLINE void load(Cursor<float2> from, float *to)
{
#pragma unroll
    for (int pair = FIRST / 2; 2 * pair < FIRST + COUNT; pair++) {
        const float2 both = from[pair];
        if (2 * pair >= FIRST)
            to[2 * pair - FIRST] = both.x;
        if (2 * pair + 1 < FIRST + COUNT)
            to[2 * pair + 1 - FIRST] = both.y;
    }
}

/* The sum of the last 2 * PATCH + 1 rows. Two rows in turn share all but their ends. */
template <int PATCH, typename T> struct RunningRows {
    T ends[PATCH], pairs[PATCH], last, core;

    GE_NLM_INLINE T push(T row, bool second)
    {
        if (second) {
            last = row;
            return core + row;
        }
        const T oldest = ends[0];
        core = pairs[PATCH - 1] = last + row;
#pragma unroll
        for (int i = 0; i < PATCH - 1; i++) {
            core += pairs[i];
            pairs[i] = pairs[i + 1];
            ends[i] = ends[i + 1];
        }
        ends[PATCH - 1] = row;
        return oldest + core;
    }
};

/* The four sums of 2 * PATCH + 1 terms, each on top of `start`. */
template <int PATCH, typename Add> GE_NLM_INLINE void sum_across(float start, Add add, float *sum)
{
    constexpr int LAST = 2 * PATCH;
#pragma unroll
    for (int i = 3; i <= LAST; i++)
        start = add(start, i);
    const float left = add(add(start, 1), 2), right = add(add(start, LAST + 1), LAST + 2);
    sum[0] = add(left, 0);
    sum[1] = add(left, LAST + 1);
    sum[2] = add(right, 2);
    sum[3] = add(right, LAST + 3);
}

/* In a masked tile only NaN has its lowest bit set. Word i gets the low bytes of samples i..i+3. */
template <int COUNT> GE_NLM_INLINE void gather_flags(const float *samples, unsigned *words)
{
    constexpr int QUADS = GE_DIV_UP(COUNT, 4);
    unsigned quad[QUADS + 1] = {};
    auto bits = [&](int i) { return __float_as_uint(samples[i < COUNT ? i : COUNT - 1]); };
#pragma unroll
    for (int i = 0; i < QUADS; i++)
        quad[i] = __byte_perm(__byte_perm(bits(4 * i), bits(4 * i + 1), 0x40),
                              __byte_perm(bits(4 * i + 2), bits(4 * i + 3), 0x40), 0x5410);
#pragma unroll
    for (int i = 0; i + 3 < COUNT; i++)
        words[i] = i % 4 ? __funnelshift_r(quad[i / 4], quad[i / 4 + 1], 8 * (i % 4)) : quad[i / 4];
}

/* Four columns' weighted sums and weights; or their least distances. */
template <ge_nlm_sweep SWEEP> struct ColumnSums {
    float total[COLUMNS], weight[COLUMNS];

    GE_NLM_INLINE void add(int i, float w, float sample, float valid, bool first)
    {
        if (SWEEP == GE_NLM_NEAREST) {
            total[i] = first ? w : fminf(total[i], w);
        } else {
            total[i] = first ? w * sample : total[i] + w * sample;
            weight[i] = first ? w * valid : weight[i] + w * valid;
        }
    }

    GE_NLM_INLINE void slide()
    {
        const float leaving = total[COLUMNS - 1], its_weight = weight[COLUMNS - 1];
#pragma unroll
        for (int i = COLUMNS - 1; i > 0; i--)
            total[i] = total[i - 1], weight[i] = weight[i - 1];
        total[0] = __shfl_up_sync(GE_WARP_ALL, leaving, 1);
        if (SWEEP != GE_NLM_NEAREST)
            weight[0] = __shfl_up_sync(GE_WARP_ALL, its_weight, 1);
    }

    /* A pair in shared memory is its two totals and then its two weights. */
    GE_NLM_INLINE void load(Cursor<float4> from, const bool *wanted)
    {
#pragma unroll
        for (int i = 0; i < COLUMNS; i += 2) {
            if (wanted[i / 2]) {
                const float4 pair = from[i / 2];
                total[i] = pair.x, total[i + 1] = pair.y;
                weight[i] = pair.z, weight[i + 1] = pair.w;
            }
        }
    }

    GE_NLM_INLINE void store(Cursor<float4> to, const bool *wanted) const
    {
#pragma unroll
        for (int i = 0; i < COLUMNS; i += 2)
            if (wanted[i / 2])
                to[i / 2] = {total[i], total[i + 1], weight[i], weight[i + 1]};
        __syncwarp();
    }

    GE_NLM_INLINE void merge(const ColumnSums &other)
    {
#pragma unroll
        for (int i = 0; i < COLUMNS; i++) {
            if (SWEEP == GE_NLM_NEAREST)
                total[i] = fminf(total[i], other.total[i]);
            else
                total[i] += other.total[i], weight[i] += other.weight[i];
        }
    }
};

/* One of the two pixels of a pair, at a lane's first column and the present row. */
struct Side {
    Cursor<float2> samples; /* MARGIN columns to the left */
    Cursor<float2> gains;
    Cursor<float4> sums;
    int row;
    bool inside[2]; /* whether each pair of columns is in the tile */
};

template <int PATCH, ge_nlm_sweep SWEEP, bool MASKED> struct March {
    static constexpr int GROUP = group_size(PATCH, MASKED), SIDE = 2 * PATCH + 1;
    static constexpr int REACH = COLUMNS + GROUP - 1; /* columns of q */
    static constexpr bool FOLDS_BIAS = !MASKED && SWEEP != GE_NLM_FILTER_BY_GAIN;

    float p_row[COLUMNS + 2 * PATCH], q_row[REACH + 2 * PATCH];
    RunningRows<PATCH, float> squares[GROUP][COLUMNS];
    RunningRows<PATCH, unsigned> holes[GROUP]; /* a byte for each column */

    /* Added to an offset's distances: 1 halves its weight and infinity drops it. */
    float bias[GROUP];

    GE_NLM_INLINE void set_bias(int k, float value)
    {
        bias[k] = FOLDS_BIAS ? value * (1.0F / SIDE) : value;
    }

    /* Takes in the patches' last row, and gives the distances for offset k. */
    GE_NLM_INLINE void measure(int k, const float *p, const float *q, bool second, float *distance)
    {
        auto add = [&](float sum, int i) {
            const float step = p[i] - q[i + k];
            if (!MASKED)
                return fmaf(step, step, sum);
            return sum +
                   (SWEEP == GE_NLM_FILTER ? __saturatef(step * step) : fmaxf(step * step, 0));
        };
        /* A masked sum is never 0, so that a count of 0 gives infinity instead of NaN. */
        sum_across<PATCH>(FOLDS_BIAS ? bias[k] : MASKED ? 1e-37F : 0, add, distance);
#pragma unroll
        for (int i = 0; i < COLUMNS; i++)
            distance[i] = squares[k][i].push(distance[i], second);
    }

    /* What turns the sums of a masked tile into distances. */
    GE_NLM_INLINE void count(int k, const unsigned *p, const unsigned *q, bool second,
                             float *factor)
    {
        constexpr float TWO_23 = 8388608;
        unsigned row = 0;
#pragma unroll
        for (int i = 0; i < SIDE; i++)
            row += (p[i] | q[i + k]) & 0x01010101U;
        const unsigned missing = holes[k].push(row, second);
#pragma unroll
        for (int i = 0; i < COLUMNS; i++) {
            const float offset_count =
                __uint_as_float(__byte_perm(missing, 0x4b000000, 0x7440 + i));
            factor[i] = ge_reciprocal(
                fmaf(offset_count, -1 / MASKED_GAIN, (TWO_23 + SIDE * SIDE) / MASKED_GAIN));
        }
    }

    /* The pixels of one side: their samples, with 0 for NaN unless the sweep only compares. */
    template <int COUNT> struct Centres {
        float sample[COUNT], valid[COUNT], gain[COUNT];

        GE_NLM_INLINE Centres(Cursor<float2> samples, Cursor<float2> gains)
        {
            load<MARGIN, COUNT>(samples, sample);
            if (SWEEP == GE_NLM_FILTER_BY_GAIN)
                load<0, COUNT>(gains, gain);
#pragma unroll
            for (int i = 0; i < COUNT; i++) {
                valid[i] = MASKED && isnan(sample[i]) ? 0 : 1;
                if (MASKED && SWEEP != GE_NLM_NEAREST)
                    sample[i] = isnan(sample[i]) ? 0 : sample[i];
            }
        }
    };

    /* What pixel `to` of one side takes from `other`: a weight, or the distance itself. */
    template <int COUNT>
    GE_NLM_INLINE float weigh(int k, float sum, float factor, const Centres<COUNT> &side, int to,
                              float other) const
    {
        if (SWEEP == GE_NLM_FILTER_BY_GAIN)
            return ge_exp2(-fmaf(MASKED ? sum * factor : sum, side.gain[to], bias[k]));
        const float distance = MASKED ? fmaf(sum, factor, bias[k]) : sum;
        if (SWEEP == GE_NLM_NEAREST)
            return MASKED ? fmaf(other, 0, distance) : distance;
        return ge_exp2(-distance);
    }

    /* Reads the last row of the next patches. */
    GE_NLM_INLINE void fetch(Cursor<float2> p, Cursor<float2> q)
    {
        load<MARGIN - PATCH, COLUMNS + 2 * PATCH>(p, p_row);
        load<MARGIN - PATCH, REACH + 2 * PATCH>(q, q_row);
    }

    /* Moves on by a row. The cursors are at the row of the pixels. */
    GE_NLM_INLINE void step(Cursor<float2> p_samples, Cursor<float2> q_samples,
                            Cursor<float2> p_gains, Cursor<float2> q_gains, bool second,
                            ColumnSums<SWEEP> &p_sums, ColumnSums<SWEEP> &q_sums)
    {
        unsigned p_flags[SIDE], q_flags[SIDE + GROUP - 1];
        if (MASKED) {
            gather_flags<COLUMNS + 2 * PATCH>(p_row, p_flags);
            gather_flags<REACH + 2 * PATCH>(q_row, q_flags);
        }
        const Centres<COLUMNS> p(p_samples, p_gains);
        const Centres<REACH> q(q_samples, q_gains);
#pragma unroll
        for (int k = GROUP - 1; k >= 0; k--) {
            float sum[COLUMNS], factor[COLUMNS] = {};
            measure(k, p_row, q_row, second, sum);
            if (MASKED)
                count(k, p_flags, q_flags, second, factor);
            if (k < GROUP - 1)
                q_sums.slide();
#pragma unroll
            for (int i = 0; i < COLUMNS; i++) {
                const float for_p = weigh(k, sum[i], factor[i], p, i, q.sample[i + k]);
                const float for_q = SWEEP == GE_NLM_FILTER
                                        ? for_p
                                        : weigh(k, sum[i], factor[i], q, i + k, p.sample[i]);
                p_sums.add(i, for_p, q.sample[i + k], q.valid[i + k], false);
                if (k > 0 || GROUP % 2 == 0)
                    q_sums.add(i, for_q, p.sample[i], p.valid[i], k == GROUP - 1);
            }
        }
    }
};

} // namespace nlm

#endif
