/* What the two radix selections share: floats as integers of the same order. */
#ifndef GE_KERNELS_SURVEY_SELECT_H
#define GE_KERNELS_SURVEY_SELECT_H

#include <string.h>

#include "kernels/survey/survey.h"

GE_INLINE uint32_t ge_key_of(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits ^ ((0U - (bits >> 31)) | 0x80000000U);
}

GE_INLINE float ge_key_value(uint32_t key)
{
    uint32_t bits = key ^ (((key >> 31) - 1U) | 0x80000000U);
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

#endif
