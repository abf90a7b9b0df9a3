/* The CPU as a device. Work is done by the calling thread, before the call returns. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/system.h"
#include "base/text.h"
#include "kernels/backend/backend.h"
#include "kernels/pack/pack.h"
#include "kernels/pack/resample.h"
#include "kernels/pack/unpack.h"
#include "kernels/simd.h"
#include "kernels/survey/survey.h"

static int cpu_count(struct ge_error *err)
{
    (void)err;
    return 1;
}

static int cpu_open(struct ge_device *device, int ordinal, struct ge_error *err)
{
    (void)err;
    *device = (struct ge_device){.backend = &ge_backend_cpu, .ordinal = ordinal};
    snprintf(device->name, sizeof device->name, "CPU (%s)", ge_isa_name(ge_isa()));
    return 0;
}

static int cpu_use(const struct ge_device *device, struct ge_error *err)
{
    (void)device, (void)err;
    return 0;
}

static int cpu_alloc(const struct ge_device *device, size_t size, void **memory,
                     struct ge_error *err)
{
    (void)device;
    bool huge = size >= 2 * GE_HUGE_PAGE;
    if (posix_memalign(memory, huge ? GE_HUGE_PAGE : 256, GE_MAX(size, 1))) {
        char bytes[16];
        *memory = NULL;
        return ge_fail(err, GE_ERR_NOMEM, "cannot allocate %s; lower engine.memory",
                       ge_format_bytes(bytes, size));
    }
    /* Fewer faults and TLB misses. Only advice, so a refusal does not matter. */
    if (huge)
        madvise(*memory, size - size % GE_HUGE_PAGE, MADV_HUGEPAGE);
    return 0;
}

static void cpu_free(const struct ge_device *device, void *memory)
{
    (void)device;
    free(memory);
}

static void cpu_free_pinned(const struct ge_device *device, void *memory, size_t size)
{
    (void)size;
    cpu_free(device, memory);
}

static int cpu_lane_open(struct ge_lane *lane, struct ge_error *err)
{
    lane->backend_data = calloc(GE_MAX_MARKS, sizeof(double));
    return lane->backend_data ? 0 : ge_fail_memory(err);
}

static void cpu_lane_close(struct ge_lane *lane)
{
    free(lane->backend_data);
}

static int cpu_copy(struct ge_lane *lane, void *to, const void *from, size_t size,
                    struct ge_error *err)
{
    (void)lane, (void)err;
    if (size && to != from)
        memcpy(to, from, size);
    return 0;
}

static int cpu_copy_image(struct ge_lane *lane, const struct ge_image *to,
                          const struct ge_image *from, struct ge_error *err)
{
    for (int band = 0; band < to->bands; band++)
        for (int y = 0; y < to->rect.h; y++)
            cpu_copy(lane, ge_image_at(to, band, to->rect.x, to->rect.y + y),
                     ge_image_at(from, band, from->rect.x, from->rect.y + y),
                     sizeof(float) * (size_t)to->rect.w, err);
    return 0;
}

static int cpu_mark(struct ge_lane *lane, int index, struct ge_error *err)
{
    double *marks = lane->backend_data;
    marks[index] = ge_now();
    return ge_lane_beat(lane, err);
}

static double cpu_elapsed(struct ge_lane *lane, int from, int to)
{
    const double *marks = lane->backend_data;
    return marks[to] - marks[from];
}

static int cpu_poll(struct ge_lane *lane, bool *idle, struct ge_error *err)
{
    (void)lane, (void)err;
    *idle = true;
    return 0;
}

static int cpu_wait(struct ge_lane *lane, struct ge_error *err)
{
    (void)lane, (void)err;
    return 0;
}

static int cpu_percentiles(struct ge_lane *lane, const struct ge_percentiles *args,
                           const struct ge_percents *percents, struct ge_error *err)
{
    (void)lane, (void)err;
    ge_percentiles_cpu(args, percents);
    return 0;
}

const struct ge_backend ge_backend_cpu = {
    .name = "cpu",
    .kind = GE_CPU,
    .is_host = true,
    .count = cpu_count,
    .describe = cpu_open,
    .open = cpu_open,
    .use = cpu_use,
    .alloc = cpu_alloc,
    .free = cpu_free,
    .alloc_pinned = cpu_alloc,
    .free_pinned = cpu_free_pinned,
    .lane_open = cpu_lane_open,
    .lane_close = cpu_lane_close,
    .copy = cpu_copy,
    .copy_image = cpu_copy_image,
    .mark = cpu_mark,
    .elapsed = cpu_elapsed,
    .poll = cpu_poll,
    .wait = cpu_wait,
    .unpack = ge_unpack_cpu,
    .resample = ge_resample_cpu,
    .sample = ge_sample_cpu,
    .percentiles = cpu_percentiles,
    .pack_scratch = ge_pack_scratch_cpu,
    .pack = ge_pack_cpu,
};

#ifndef GE_HAVE_CUDA
const struct ge_backend *ge_backend_cuda(void)
{
    return NULL;
}
#endif
