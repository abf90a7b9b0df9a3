#include "kernels/pack/resample.h"

#include "kernels/simd.h"

GE_ISA_DECLARE(void, ge_resample_rows, (const struct ge_resample *resample));

int ge_resample_cpu(struct ge_lane *lane, const struct ge_resample *resample, struct ge_error *err)
{
    (void)lane, (void)err;
    GE_ISA_PICK(ge_resample_rows)(resample);
    return 0;
}
