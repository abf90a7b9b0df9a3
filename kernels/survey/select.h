/* What the radix selections share. Keys are integers in the same order as their floats. */
#ifndef GE_KERNELS_SURVEY_SELECT_H
#define GE_KERNELS_SURVEY_SELECT_H

#include <string.h>

#include "kernels/survey/survey.h"

enum { GE_DIGIT_BITS = 11, GE_DIGITS = 1 << GE_DIGIT_BITS, GE_KEY_DIGITS = 3 };

/* A plane's selection on CUDA, between one digit and the next. Starts as zeros. */
struct ge_selection {
    uint32_t counts[2][GE_DIGITS]; /* for the low and the high percentile */
    uint32_t prefix[2], rank[2];   /* the digits found, and the place among keys that have them */
    uint32_t blocks_done, padding[3];
};

/* The same on OpenCL, where each digit has its own counts, and the state that they started from. */
struct ge_staged_selection {
    uint32_t counts[GE_KEY_DIGITS][2][GE_DIGITS];
    struct ge_selection_state {
        uint32_t prefix[2], rank[2];
    } state[GE_KEY_DIGITS];
};

#define GE_SELECTIONS 256 /* planes at once */

#ifndef __OPENCL_VERSION__
int ge_survey_build_opencl(const struct ge_device *device, struct ge_error *err);
#endif

GE_INLINE uint32_t ge_key_of(float value)
{
#ifdef __OPENCL_VERSION__
    uint32_t bits = as_uint(value);
#else
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
#endif
    return bits ^ ((0U - (bits >> 31)) | 0x80000000U);
}

GE_INLINE float ge_key_value(uint32_t key)
{
    uint32_t bits = key ^ (((key >> 31) - 1U) | 0x80000000U);
#ifdef __OPENCL_VERSION__
    return as_float(bits);
#else
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
#endif
}

#endif
