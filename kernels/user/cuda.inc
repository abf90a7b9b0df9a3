/* The GPU's entry point. A block copies its pixels and their halo into shared memory, unless the
 * kernel has no reach or the halo is too large. Each thread makes a short column. */

#define GE_BLOCK_ROWS (GE_USER_THREAD_ROWS * GE_USER_ROWS)
#define GE_MARGIN ((REACH_X + 3) / 4 * 4) /* keeps loads aligned */
#define GE_TILE_W (GE_USER_COLUMNS + 2 * GE_MARGIN)
#define GE_TILE_H (GE_BLOCK_ROWS + 2 * REACH_Y)

#if GE_OUT_BANDS <= 4
#define GE_UNROLL_BANDS GE_UNROLL
#else
#define GE_UNROLL_BANDS _Pragma("unroll 1")
#endif

extern "C" {
__device__ struct ge_user_link ge_link;
}

/* No barrier follows the user's function, so a thread may leave in the middle of it. It does so in
 * a call, since a warp that diverges in a loop with a way out of the kernel never joins again. */
GE_COLD void ge_fail(int cause, int line)
{
    if (!ge_link.heartbeat->fault) {
        ge_link.heartbeat->faulty_step = ge_link.faulty_step;
        ge_link.heartbeat->fault = cause + GE_FAULTS * line;
        ge_link.heartbeat->stop = 1;
    }
    asm volatile("exit;");
}

GE_COLD int ge_poll(int since, int line)
{
    if (ge_heartbeat_stops(ge_link.heartbeat, &ge_link.last_poll, __ffs(__activemask()) - 1 == threadIdx.x % 32))
        asm volatile("exit;");
    const unsigned now = ge_milliseconds() | 1;
    if (since && now - since > ge_link.timeout)
        ge_fail(GE_FAULT_ENDLESS, line);
    return since ? since : now;
}

/* A GPU divides whole numbers by zero without complaint, and C++ lets no operator on them be
 * replaced. So checks.c puts a type of ours between the two. In an #if, it is simply 1. */
#define GE_CHECKED (ge_at * __LINE__ + 1)
enum ge_at_line { ge_at };

template <typename T> struct ge_operand {
    T value;
    int line;
};

struct ge_checked {
    int line;
    constexpr ge_checked operator+(int) const { return *this; }
    template <typename T> constexpr ge_operand<T> operator=(T divisor) const { return {divisor, line}; }
};

constexpr ge_checked operator*(ge_at_line, int line) { return {line}; }
template <typename T> constexpr ge_operand<T> operator*(T dividend, ge_checked at) { return {dividend, at.line}; }

/* T is the type of the quotient. */
template <typename T> constexpr T ge_divisor(T a, T b, int line)
{
    if (T(1) / 2 == 0 && b == 0)
        ge_fail(GE_FAULT_ZERO, line);
    if (T(1) / 2 == 0 && T(-1) < 0 && b == T(-1) && a == T(1ULL << (8 * sizeof(T) - 1)))
        ge_fail(GE_FAULT_OVERFLOW, line);
    return b;
}

#define GE_DIVISION(op, assign)                                                                    \
    template <typename A, typename B> constexpr auto operator op(ge_operand<A> a, B b)             \
    {                                                                                              \
        return a.value op ge_divisor<decltype(a.value + b)>(a.value, b, a.line);                   \
    }                                                                                              \
    template <typename A, typename B> constexpr A &operator assign(A &a, ge_operand<B> b)          \
    {                                                                                              \
        return a assign ge_divisor<decltype(a + b.value)>(a, b.value, b.line);                     \
    }
GE_DIVISION(/, /=)
GE_DIVISION(%, %=)

/* Returns whether this thread met only valid samples. */
GE_INLINE bool ge_load_tile(float *tile, struct ge_user_planes from, int plane, int left, int top)
{
    const int quads = GE_TILE_W / 4, threads = GE_USER_COLUMNS * GE_USER_THREAD_ROWS;
    bool clean = true;
#pragma unroll 4
    for (int i = threadIdx.y * GE_USER_COLUMNS + threadIdx.x; i < quads * GE_TILE_H * GE_IN_BANDS;
         i += threads) {
        const int x = left + i % quads * 4, y = top + i / quads % GE_TILE_H;
        const int room = from.x + from.w - x;
        float4 v = make_float4(NAN, NAN, NAN, NAN);
        if (x >= from.x && room > 0 && (unsigned)(y - from.y) < (unsigned)from.h)
            v = *(const float4 *)ge_sample(from, plane + i / (quads * GE_TILE_H), x, y);
        v.y = room > 1 ? v.y : NAN;
        v.z = room > 2 ? v.z : NAN;
        v.w = room > 3 ? v.w : NAN;
        clean &= v.x == v.x && v.y == v.y && v.z == v.z && v.w == v.w;
        ((float4 *)tile)[i] = v;
    }
    return clean;
}

/* `centre` is the pixel in the tile. */
GE_INLINE float ge_compute(const struct ge_user_args &args, int plane, int x, int y,
                           const float *centre, bool clean)
{
    struct ge_pixel here = ge_pixel_in(args, plane, x, y);
    here.clean = clean;
#if GE_TILED
    here.centre = centre;
    here.pitch = GE_TILE_W;
    here.plane = GE_TILE_W * GE_TILE_H;
#else
    here.centre = ge_sample(args.in, blockIdx.z, x, y);
#endif
#ifdef GE_CAN_FAIL /* then only where the result counts; see nvrtc.c */
    if (!ge_any_valid(here))
        return NAN;
#endif
    return ge_result(here, pixel(here));
}

/* ROWS pixels at a time share their loads, which must all come before a store that might alias. */
template <int ROWS>
GE_INLINE void ge_column(const struct ge_user_args &args, int x, int top, const float *tile, bool clean)
{
    const int bottom = args.out.y + args.out.h;
#pragma unroll 1
    for (int y = top; y < top + GE_USER_ROWS; y += ROWS) {
        GE_UNROLL_BANDS
        for (int band = 0; band < GE_OUT_BANDS; band++) {
            const int plane = GE_MAPS_BANDS ? band : blockIdx.z;
            float value[ROWS];
#pragma unroll
            for (int row = 0; row < ROWS; row++)
                value[row] = ge_compute(args, plane, x, min(y + row, bottom - 1),
                                        tile + (y - top + row) * GE_TILE_W, clean);
            if (GE_WINDOW > GE_USER_WIDE)
                ge_poll(0, 0);
            float *to = ge_sample(args.out, plane, x, y);
#pragma unroll
            for (int row = 0; row < ROWS; row++)
                if (y + row < bottom)
                    to[(long)row * args.out.pitch] = value[row];
        }
    }
}

extern "C" __global__ void __launch_bounds__(GE_USER_COLUMNS * GE_USER_THREAD_ROWS, 3)
    ge_user_entry(const struct ge_user_args args)
{
    const int left = args.out.x + blockIdx.x * GE_USER_COLUMNS, x = left + threadIdx.x;
    const int top = args.out.y + blockIdx.y * GE_BLOCK_ROWS, y = top + threadIdx.y * GE_USER_ROWS;
    const float *centre = 0;
    bool clean = false;
#if GE_TILED
    extern __shared__ __align__(16) float ge_tile[];
    clean = __syncthreads_and(ge_load_tile(ge_tile, args.in, blockIdx.z, left - GE_MARGIN, top - REACH_Y));
    centre = ge_tile + (y - top + REACH_Y) * GE_TILE_W + GE_MARGIN + threadIdx.x;
#endif
    if (x >= args.out.x + args.out.w || y >= args.out.y + args.out.h)
        return;
    /* Longer unrolling would cost more in compiling and in registers than it saves. */
    if (clean)
        ge_column<GE_WINDOW <= 64 ? GE_USER_ROWS : GE_SMALL_WINDOW ? 4 : 1>(args, x, y, centre, true);
    else
        ge_column<GE_WINDOW <= 8 ? GE_USER_ROWS : 1>(args, x, y, centre, false);
}
