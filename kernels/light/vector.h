/* Light on the CPU. */
#ifndef GE_KERNELS_LIGHT_VECTOR_H
#define GE_KERNELS_LIGHT_VECTOR_H

#include "kernels/light/light.h"
#include "kernels/simd.h"

GE_ISA_DECLARE(void, ge_light_mix,
               (struct ge_light_color color, const struct ge_image *in,
                const struct ge_image *mean));
GE_ISA_DECLARE(void, ge_light_relight,
               (struct ge_light_color color, const struct ge_image *in,
                const struct ge_image *enhanced, const struct ge_image *out));

/* Both keep NaN. */
static inline vfloat v_to_light(vfloat x, struct ge_light_unit unit)
{
    return v_clamp((x - unit.lo) * unit.gain, 0, 1) * 255.0F + 1.0F;
}

static inline vfloat v_from_light(vfloat u, struct ge_light_unit unit)
{
    return (v_max(v_all(unit.least), u) - 1.0F) * unit.step + unit.lo;
}

#endif
