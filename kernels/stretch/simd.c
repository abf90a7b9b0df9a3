/* Stretch on the CPU. */
#include "kernels/simd.h"
#include "kernels/stretch/stretch.h"

GE_ISA_DECLARE(void, ge_stretch_rows,
               (const struct ge_stretch *stretch, const struct ge_image *in,
                const struct ge_image *out));

static void stretch_row(const float *in, float *out, int width, struct ge_stretch_band band,
                        struct ge_stretch_line line, float power)
{
    for (int x = 0; x < width; x += GE_LANES) {
        vfloat t = (v_load_some(in + x, width - x, 0) * 0.5F - line.start) * line.slope + line.flat;
        t = v_clamp(t, 0, 1);
        if (power != 1)
            t = v_select(t >= FLT_MIN, v_min(v_all(1), v_exp2(v_log2(t) * power)), t);
        v_store_some(out + x, t * band.span + band.lo, width - x);
    }
}

void GE_ISA(ge_stretch_rows)(const struct ge_stretch *stretch, const struct ge_image *in,
                             const struct ge_image *out)
{
    struct ge_rect rect = out->rect;
    for (int band = 0; band < out->bands; band++) {
        struct ge_stretch_line line = ge_stretch_line_of(stretch, band);
        for (int y = rect.y; y < rect.y + rect.h; y++)
            stretch_row(ge_image_at(in, band, rect.x, y), ge_image_at(out, band, rect.x, y), rect.w,
                        stretch->bands[band], line, stretch->power);
    }
}
