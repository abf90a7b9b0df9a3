/* What retinex and msr share. Both work on light, u = 1 + 255 * clamp((x - lo) / (hi - lo), 0, 1),
 * of one signal at a time: a band, or the mean light of a colour's bands.
 * A stage supplies a method for signals, and the ops below make a stage of it. */
#ifndef GE_KERNELS_LIGHT_H
#define GE_KERNELS_LIGHT_H

#include "kernels/stage.h"

/* Turns a signal's samples into light and back. The constants start with one for each band and
 * one more for the mean light, which calls then name as their band. */
struct ge_light_unit {
    float lo;
    float gain;  /* 1 / (hi - lo) */
    float step;  /* (hi - lo) / 255 */
    float least; /* of the light that is put out */
};

/* A colour's bands, with the units from its first one on. */
struct ge_light_color {
    struct ge_color bands;
    const GE_GLOBAL struct ge_light_unit *unit;
};

/* Samples with a unit for each plane, or, where `unit` is NULL, planes of the stage's own. */
struct ge_light_image {
    struct ge_image image;
    const GE_GLOBAL struct ge_light_unit *unit;
};

#ifndef __OPENCL_VERSION__
GE_INLINE const struct ge_light_unit *ge_light_units(const struct ge_call *call)
{
    return (const struct ge_light_unit *)call->constants + call->band;
}

static inline struct ge_light_color ge_light_color_of(const struct ge_call *call)
{
    struct ge_light_color color = {call->step->color,
                                   ge_light_units(call) + call->step->color.first};
    return color;
}

/* As ge_stage_ops, but on signals and for any kind of device. */
struct ge_light_method {
    size_t (*scratch)(const struct ge_step *step, enum ge_kind kind, enum ge_phase phase, int which,
                      int width, int height, int signals);
    int (*gather)(const struct ge_call *call, int which, const struct ge_light_image *in,
                  const struct ge_image *part);
    int (*finish)(const struct ge_call *call, int which, const struct ge_image *summary,
                  float *table);
    int (*run)(const struct ge_call *call, const struct ge_light_image *in,
               const struct ge_light_image *out);
};

/* The step's state must start with a pointer to its method. */
extern const struct ge_stage_ops ge_light_ops;

void ge_light_plan(struct ge_step *step, int *color);
int ge_light_load(struct ge_step *step, float *constants, struct ge_error *err);

/* Floats that the units take at the start of the constants. */
static inline size_t ge_light_constants(const struct ge_step *step)
{
    return sizeof(struct ge_light_unit) / sizeof(float) * (size_t)(step->bands + 1);
}

static inline enum ge_kind ge_light_kind(const struct ge_call *call)
{
    return call->lane->device->backend->kind;
}

/* The cells of side 2^level that `r` touches. Unlike ge_rect_cover(), `r` may start below 0. */
static inline struct ge_rect ge_light_cells(struct ge_rect r, int level)
{
    int x = r.x >> level, y = r.y >> level;
    struct ge_rect cells = {x, y, ((r.x + r.w - 1) >> level) - x + 1,
                            ((r.y + r.h - 1) >> level) - y + 1};
    return cells;
}

/* Extends `r` to the left and up, to start at multiples of four. */
static inline struct ge_rect ge_light_align(struct ge_rect r)
{
    struct ge_rect aligned = {r.x & ~3, r.y & ~3, r.w + (r.x & 3), r.h + (r.y & 3)};
    return aligned;
}

/* Scratch bytes for planes at a level, with `margin` more cells than the pixels come to. */
static inline size_t ge_light_bytes(int width, int height, int level, int margin, int planes)
{
    return ge_scratch_size(
        ge_image_bytes((width >> level) + margin, (height >> level) + margin, planes));
}

/* The kernels for a colour, on images that start with its first band.
 * Mix fills `mean` with the mean light of the valid bands.
 * Relight scales each band by the gain that took that mean to `enhanced`. */
int ge_light_mix_cuda(const struct ge_call *call, const struct ge_image *in,
                      const struct ge_image *mean);
int ge_light_relight_cuda(const struct ge_call *call, const struct ge_image *in,
                          const struct ge_image *enhanced, const struct ge_image *out);
int ge_light_mix_opencl(const struct ge_call *call, const struct ge_image *in,
                        const struct ge_image *mean);
int ge_light_relight_opencl(const struct ge_call *call, const struct ge_image *in,
                            const struct ge_image *enhanced, const struct ge_image *out);
#endif

#endif
