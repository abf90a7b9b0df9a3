/* Made-up satellite scenes: coast, farmland, forest and mountains, under cloud shadow and haze,
 * with sensor noise. Each sample depends only on the description and its place. */
#ifndef GE_TOOLS_GENERATE_SCENE_H
#define GE_TOOLS_GENERATE_SCENE_H

#include "kernels/image.h"
#include "scheduler/engine.h"

/* One band is panchromatic. More are red, green, blue, and then infrared from near to far. */
struct ge_synthetic {
    uint32_t seed;
    int width, height, bands;
    enum ge_type type; /* decides the scale: 8 bits, 11 bits, or reflectance for floats */
    double collar;     /* the share of pixels outside a rotated footprint: 0 to 0.5 */
};

/* Fills `image`, in host memory and with any pitch, from `first_band` on. Its rectangle may be any
 * within the scene. Samples are whole for integer types, and NaN in the collar. Thread-safe. */
int ge_synthetic_fill(const struct ge_synthetic *scene, int first_band,
                      const struct ge_image *image, struct ge_error *err);

/* Writes and syncs a georeferenced, tiled, Deflate GeoTIFF, using every CPU. `fd` is empty, and
 * open for reading and writing. `progress` may be NULL. */
int ge_synthetic_write(const struct ge_synthetic *scene, int fd, const char *name,
                       const char *scratch_dir, struct ge_progress *progress, struct ge_error *err);

#endif
