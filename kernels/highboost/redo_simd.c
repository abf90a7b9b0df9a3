/* The CPU as the workgroup that redoes the cells around outliers. */
#include "kernels/highboost/cpu.h"
#include "kernels/highboost/redo.h"

GE_DEVICE_INLINE double redo_max(const struct ge_redo *redo, double value)
{
    (void)redo;
    return value;
}

GE_DEVICE_INLINE bool redo_stops(void *watch)
{
    const struct ge_call *call = watch;
    return ge_lane_beat(call->lane, call->err) != 0;
}

int GE_ISA(ge_boost_redo)(const struct ge_call *call, const struct ge_image *in,
                          const struct ge_image *out)
{
    struct ge_redo redo = {.view = ge_boost_view(call), .in = *in, .out = *out};
    const int size = ge_boost_redo_size(redo.view.radius);
    const size_t strip = sizeof(double) * GE_STRIP_LINES(size) * (size_t)size;
    char *scratch = call->scratch;
    redo.strip = (struct ge_strip){.size = size, .cosine = redo.view.cosine};
    redo.strip.re = ge_scratch_take(&scratch, strip);
    redo.strip.im = ge_scratch_take(&scratch, strip);
    redo.plane = (double *)scratch;
    for (int64_t i = 0; ge_redo_seek(&redo, i); i++)
        if (GE_ISA(ge_boost_scan)(&redo.view, in, redo.band, redo.seen).outliers &&
            !ge_redo_cell(&redo, (void *)call))
            return (int)call->err->status;
    return 0;
}
