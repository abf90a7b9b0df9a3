/* The sample types that cross the bus and reach the output. Readers widen all others. */
#ifndef GE_BASE_SAMPLE_H
#define GE_BASE_SAMPLE_H

#include "base/common.h"

enum ge_type { GE_UINT8, GE_UINT16, GE_INT16, GE_FLOAT32 };

enum ge_transform { GE_TRANSFORM_NONE, GE_TRANSFORM_DB, GE_TRANSFORM_SQRT };

enum ge_compress { GE_DEFLATE, GE_ZSTD, GE_LZW, GE_UNCOMPRESSED, GE_JPEG, GE_WEBP };

/* A mask plane has 0 where pixels are invalid, 1 where they are valid, and this where they are
 * valid but left out of all statistics. */
#define GE_UNCOUNTED 2

/* The values of a band that count as black and white. Always hi > lo. */
struct ge_range {
    double lo, hi;
};

GE_INLINE size_t ge_type_size(enum ge_type type)
{
    return type == GE_UINT8 ? 1 : type == GE_FLOAT32 ? 4 : 2;
}

/* What integers are clamped to. For floats, 0..1 is only the target of a rescale. */
GE_INLINE float ge_type_min(enum ge_type type)
{
    return type == GE_INT16 ? -32768.0F : 0.0F;
}

GE_INLINE float ge_type_max(enum ge_type type)
{
    return type == GE_UINT8    ? 255.0F
           : type == GE_UINT16 ? 65535.0F
           : type == GE_INT16  ? 32767.0F
                               : 1.0F;
}

#ifndef __OPENCL_VERSION__
static inline const char *ge_type_name(enum ge_type type)
{
    static const char *const names[] = {"uint8", "uint16", "int16", "float32"};
    return names[type];
}
#endif

GE_INLINE float ge_sample_at(const GE_GLOBAL void *samples, enum ge_type type, size_t index)
{
    switch (type) {
    case GE_UINT8:
        return ((const GE_GLOBAL uint8_t *)samples)[index];
    case GE_UINT16:
        return ((const GE_GLOBAL uint16_t *)samples)[index];
    case GE_INT16:
        return ((const GE_GLOBAL int16_t *)samples)[index];
    default:
        return ((const GE_GLOBAL float *)samples)[index];
    }
}

#endif
