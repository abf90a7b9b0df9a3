/* Wallis on the CPU: lays out the scratch memory, and filters one signal at a time. */
#include "kernels/wallis/cpu.h"

static void *take(char *memory, size_t *used, size_t bytes)
{
    size_t at = *used;
    *used += ge_scratch_size(bytes);
    return memory ? memory + at : NULL;
}

/* Returns the rows' size; `memory` may be NULL to ask only that. */
static size_t carve_rows(const struct ge_wallis *wallis, char *memory, struct ge_wallis_rows *rows)
{
    /* Room for a whole vector from any place. */
    rows->width = GE_ROUND_UP((wallis->columns + 1) * wallis->grid, GE_MAX_LANES) + GE_MAX_LANES;
    rows->pitch = GE_ROUND_UP(wallis->columns, GE_MAX_LANES);
    size_t width = (size_t)rows->width, pitch = (size_t)rows->pitch, used = 0;
    size_t moments = GE_MOMENTS * sizeof(double) * pitch;
    rows->columns = take(memory, &used, GE_MOMENTS * sizeof(double) * width);
    rows->cells = take(memory, &used, moments);
    rows->heads = take(memory, &used, moments);
    rows->prefix = take(memory, &used, moments);
    rows->run = take(memory, &used, moments * (size_t)wallis->whole);
    rows->gains = take(memory, &used, sizeof(float) * pitch);
    rows->offsets = take(memory, &used, sizeof(float) * pitch);
    for (int i = 0; i < GE_COUNT(rows->lines); i++)
        rows->lines[i] = take(memory, &used, 3 * sizeof(float) * width);
    return used;
}

static size_t cpu_scratch(const struct ge_step *step, enum ge_kind kind, enum ge_phase phase,
                          int which, int width, int height, int bands)
{
    (void)kind, (void)phase, (void)which, (void)bands;
    struct ge_wallis wallis = ge_wallis_largest(step, width, height);
    struct ge_wallis_rows rows;
    return carve_rows(&wallis, NULL, &rows);
}

static int cpu_filter(const struct ge_call *call, struct ge_wallis wallis,
                      const struct ge_image *in, const struct ge_image *out)
{
    struct ge_wallis_rows rows;
    carve_rows(&wallis, call->scratch, &rows);
    int bands = wallis.joint ? in->bands : 1;
    for (int band = 0; band < in->bands; band += bands, wallis.bands += bands) {
        struct ge_image from = ge_image_view(in, in->rect, band, bands);
        struct ge_image to = ge_image_view(out, out->rect, band, bands);
        if (GE_ISA_PICK(ge_wallis_signal)(call, &wallis, &rows, &from, &to))
            return (int)call->err->status;
    }
    return 0;
}

static int cpu_run(const struct ge_call *call, const struct ge_image *in,
                   const struct ge_image *out)
{
    return ge_wallis_run(call, in, out, cpu_filter);
}

const struct ge_stage_ops ge_wallis_cpu = {.scratch = cpu_scratch, .run = cpu_run};
