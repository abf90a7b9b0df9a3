/* The land under a made-up scene, a square patch at a time. */
#ifndef GE_TOOLS_GENERATE_GROUND_H
#define GE_TOOLS_GENERATE_GROUND_H

#include "kernels/simd.h"

enum { GE_PATCH = 128, GE_PATCH_MARGIN = 2, GE_PATCH_PITCH = GE_PATCH + GE_MAX_LANES };

enum ge_material {
    GE_WATER,
    GE_SHALLOWS,
    GE_SOIL,
    GE_LEAVES,
    GE_ROCK,
    GE_SNOW,
    GE_HAZE,
    GE_MATERIALS
};

enum ge_field { GE_HEIGHT, GE_MOISTURE, GE_SUNSHINE, GE_MIST, GE_FIELDS };

/* Smooth fields at each pixel of a patch and of its margin. */
struct ge_ground {
    uint32_t seed;
    int x, y;
    float field[GE_FIELDS][GE_PATCH_PITCH * GE_PATCH_PITCH];
};

/* `x` and `y` are multiples of GE_PATCH. */
void GE_ISA(ge_ground_make)(struct ge_ground *ground, uint32_t seed, int x, int y);

/* How much light each material sends up from the pixels of one row of the patch. */
void GE_ISA(ge_ground_row)(const struct ge_ground *ground, int row,
                           float light[GE_MATERIALS][GE_PATCH]);

static inline uint32_t ge_scramble(uint32_t seed, int x, int y)
{
    uint32_t bits = seed + (uint32_t)x * 0x9e3779b1U + (uint32_t)y * 0x85ebca77U;
    bits = (bits ^ bits >> 16) * 0x7feb352dU;
    bits = (bits ^ bits >> 15) * 0x846ca68bU;
    return bits ^ bits >> 16;
}

/* One of the four bytes, as a number from -1 to 1. */
static inline float ge_byte_of(uint32_t bits, int which)
{
    return (float)(int)(bits >> 8 * which & 0xff) * (2.0F / 255) - 1;
}

#endif
