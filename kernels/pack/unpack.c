#include "kernels/pack/unpack.h"

#include "kernels/simd.h"

GE_ISA_DECLARE(void, ge_unpack_rows, (const struct ge_unpack *unpack));

static void copy_masks(const struct ge_unpack *unpack)
{
    const struct ge_image *out = &unpack->out, *to = &unpack->masks_out;
    for (int mask = 0; mask < to->bands; mask++) {
        for (int y = to->rect.y; y < to->rect.y + to->rect.h; y++) {
            size_t first = ge_unpack_index(unpack, out->bands + mask, to->rect.x, y);
            float *row = ge_image_at(to, mask, to->rect.x, y);
            for (int x = 0; x < to->rect.w; x++) {
                float value = ge_sample_at(unpack->samples, unpack->type, first + (size_t)x);
                row[x] = isfinite(value) ? value : 0;
            }
        }
    }
}

int ge_unpack_cpu(struct ge_lane *lane, const struct ge_unpack *unpack, struct ge_error *err)
{
    (void)lane, (void)err;
    copy_masks(unpack);
    GE_ISA_PICK(ge_unpack_rows)(unpack);
    return 0;
}
