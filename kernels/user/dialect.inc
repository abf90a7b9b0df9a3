/* What a kernel may use, for C, CUDA and OpenCL C. Before this come abi.h and the definitions of
 * REACH_X, REACH_Y, GE_MAPS_BANDS, GE_IN_BANDS, GE_OUT_BANDS, GE_KEEPS_VALID, GE_TILED and GE_BOUNDED; after
 * it, a target's entry point, the parameters and the user's file. */

#if defined(__CUDACC__)
#define GE_INLINE static __device__ __forceinline__
#define GE_COLD static __device__ __noinline__
#define GE_UNROLL _Pragma("unroll")
#define NAN __int_as_float(0x7fc00000)
#define INFINITY __int_as_float(0x7f800000)
#define GE_TILE
#elif defined(__OPENCL_VERSION__) || defined(__OPENCL_C_VERSION__)
#define GE_INLINE static inline __attribute__((always_inline))
#define GE_COLD
#define GE_UNROLL _Pragma("unroll")
#if GE_TILED
#define GE_TILE local
#else
#define GE_TILE global
#endif
#else
#include <stdbool.h>
#include <tgmath.h>
#undef I
#undef isinf /* on a GPU these two give 0 or 1 */
#undef signbit
#define isinf(x) (__builtin_isinf(x) != 0)
#define signbit(x) (__builtin_signbit(x) != 0)
#define abs(x) ((x) < 0 ? -(x) : (x))
#define GE_INLINE static inline __attribute__((always_inline))
#define GE_COLD static __attribute__((cold, noinline))
#define GE_UNROLL _Pragma("GCC unroll 64")
#define GE_TILE
#endif

/* Unrolled, a window's weights become constants, and neighbouring pixels share their loads. */
#define GE_WINDOW ((2 * REACH_X + 1) * (2 * REACH_Y + 1) * GE_IN_BANDS)
#define GE_SMALL_WINDOW (GE_WINDOW <= GE_USER_SMALL)
#if GE_SMALL_WINDOW
#define GE_UNROLL_WINDOW GE_UNROLL
#else
#define GE_UNROLL_WINDOW
#endif

/* Each target defines this. It ends the kernel if its work is no longer wanted, or if it has been at one place
 * for too long. `since` is 0 at first, and then what it last returned. */
GE_COLD int ge_poll(int since, int line);

/* See checks.c. The first comparison is the one that a compiler can rule out for a short loop. */
#define GE_COUNTER ge_turns = 0, ge_since = 0
#define GE_TURN (void)((unsigned)++ge_turns < 512 || ge_turns & 511 ? 0 : (ge_since = ge_poll(ge_since, __LINE__)))

#if GE_WINDOW > GE_USER_WIDE
#define GE_FIRST_DX(dy) ((void)(dy & 15 ? 0 : ge_poll(0, __LINE__)), -REACH_X)
#else
#define GE_FIRST_DX(dy) -REACH_X
#endif

struct ge_pixel {
    GE_TILE const float *centre; /* in the first plane that the kernel may read */
    long plane;
    int pitch;
    int left, right, up, down; /* with GE_BOUNDED: the offsets that stay inside the planes */
    bool clean;                /* no sample within reach is invalid */
    /* X and its like name these within the user's code, where a parameter's macro would take a plain name. */
    int ge_x, ge_y, ge_width, ge_height, ge_band, ge_bands;
    GE_GLOBAL const float *constants, *survey;
#ifndef GE_NO_TOTALS
    GE_GLOBAL const float *totals;
#endif
};

#define PIXEL const struct ge_pixel ge_here
#define HERE ge_here

GE_INLINE float pixel(PIXEL);

GE_INLINE bool ge_within(PIXEL, int plane, int dx, int dy)
{
    return (unsigned)plane < GE_IN_BANDS && (unsigned)dx + REACH_X <= 2U * REACH_X &&
           (unsigned)dy + REACH_Y <= 2U * REACH_Y &&
           (!GE_BOUNDED || (dx >= HERE.left && dx <= HERE.right && dy >= HERE.up && dy <= HERE.down));
}

GE_INLINE float ge_read(PIXEL, int plane, int dx, int dy)
{
    return ge_within(HERE, plane, dx, dy) ? HERE.centre[plane * HERE.plane + (long)dy * HERE.pitch + dx] : NAN;
}

GE_INLINE bool ge_valid(PIXEL, int plane, int dx, int dy)
{
    float value = ge_read(HERE, plane, dx, dy);
    return HERE.clean ? ge_within(HERE, plane, dx, dy) : value == value;
}

GE_INLINE float ge_value(PIXEL, int index)
{
    return HERE.constants[index];
}

GE_INLINE float ge_range(PIXEL, int band, int end)
{
    return (unsigned)band < (unsigned)HERE.ge_bands ? HERE.constants[GE_USER_VALUES + 2 * band + end] : NAN;
}

GE_INLINE float ge_survey(PIXEL, int band, int which)
{
    return HERE.survey && (unsigned)band < (unsigned)HERE.ge_bands ? HERE.survey[GE_SURVEY_FLOATS * band + which] : NAN;
}

#ifndef GE_NO_TOTALS
GE_INLINE float ge_total_float(PIXEL, int band, int which)
{
    return (unsigned)band < (unsigned)HERE.ge_bands ? HERE.totals[GE_TOTAL_FLOATS * band + which] : NAN;
}

GE_INLINE double ge_total_double(PIXEL, int band, int which)
{
    union { float halves[2]; double whole; } total = {{ge_total_float(HERE, band, which), ge_total_float(HERE, band, which + 1)}};
    return (unsigned)band < (unsigned)HERE.ge_bands ? total.whole : NAN;
}
#endif

GE_INLINE bool ge_any_valid(PIXEL)
{
    bool any = HERE.clean;
    for (int plane = 0; plane < GE_IN_BANDS; plane++)
        any |= ge_valid(HERE, plane, 0, 0);
    return any;
}

/* The rules of validity, around what the user's function gave. */
GE_INLINE float ge_result(PIXEL, float value)
{
    bool any = ge_any_valid(HERE);
    float otherwise = GE_KEEPS_VALID ? HERE.centre[0] : NAN;
    return any && value - value == 0 ? value : otherwise;
}

GE_INLINE struct ge_pixel ge_pixel_in(struct ge_user_args args, int plane, int x, int y)
{
    struct ge_pixel here;
    here.plane = args.in.plane;
    here.pitch = args.in.pitch;
    here.left = args.in.x - x;
    here.right = here.left + args.in.w - 1;
    here.up = args.in.y - y;
    here.down = here.up + args.in.h - 1;
    here.clean = false;
    here.ge_x = x;
    here.ge_y = y;
    here.ge_width = args.width;
    here.ge_height = args.height;
    here.ge_band = args.band + plane;
    here.ge_bands = args.bands;
    here.constants = args.constants;
    here.survey = args.survey;
#ifndef GE_NO_TOTALS
    here.totals = args.totals;
#endif
    return here;
}

GE_INLINE GE_GLOBAL float *ge_sample(struct ge_user_planes planes, int plane, int x, int y)
{
    return planes.data + plane * planes.plane + (long)(y - planes.y) * planes.pitch + (x - planes.x);
}

#define X (+HERE.ge_x)
#define Y (+HERE.ge_y)
#define WIDTH (+HERE.ge_width)
#define HEIGHT (+HERE.ge_height)
#define BAND (+HERE.ge_band)
#if GE_MAPS_BANDS
#define BANDS GE_IN_BANDS
#define in_band(band, dx, dy) ge_read(HERE, band, dx, dy)
#define valid_band(band, dx, dy) ge_valid(HERE, band, dx, dy)
#else
#define BANDS (+HERE.ge_bands)
#endif
#define in(dx, dy) ge_read(HERE, GE_MAPS_BANDS ? BAND : 0, dx, dy)
#define valid(dx, dy) ge_valid(HERE, GE_MAPS_BANDS ? BAND : 0, dx, dy)
#define range_lo(band) ge_range(HERE, band, 0)
#define range_hi(band) ge_range(HERE, band, 1)
#define survey_min(band) ge_survey(HERE, band, GE_SURVEY_MIN)
#define survey_max(band) ge_survey(HERE, band, GE_SURVEY_MAX)
#define survey_mean(band) ge_survey(HERE, band, GE_SURVEY_MEAN)
#define survey_stddev(band) ge_survey(HERE, band, GE_SURVEY_STDDEV)
#define survey_median(band) ge_survey(HERE, band, GE_SURVEY_MEDIAN)
#define each_offset(dx, dy)                                                                        \
    GE_UNROLL_WINDOW for (int dy = -REACH_Y; dy <= REACH_Y; dy++)                                  \
        GE_UNROLL_WINDOW for (int dx = GE_FIRST_DX(dy); dx <= REACH_X; dx++)

#undef min
#undef max
#undef clamp
#define min(a, b) ((a) < (b) ? (a) : (b))
#define max(a, b) ((a) > (b) ? (a) : (b))
#define clamp(x, lo, hi) ((x) < (lo) ? (lo) : (x) > (hi) ? (hi) : (x))
