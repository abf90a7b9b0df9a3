#include "tests/support/guard.h"

#include <stdlib.h>
#include <string.h>

#include "kernels/step.h"

/* Floats. The margin is a multiple of 256 bytes, which keeps scratch memory aligned. */
enum { MARGIN = 4096, SKEW = 4 };

/* Device memory with an image somewhere inside. Plain buffers are images of one row. */
struct guarded {
    const char *what;
    bool read_only;
    float *memory;
    float *before; /* on the host: all of the memory as the kernel found it */
    size_t floats;
    struct ge_image image;
};

/* One call with its guarded arguments. After a failure, the functions on it do nothing. */
struct guarded_call {
    struct ge_call call;
    const struct ge_backend *backend;
    const struct ge_stage_ops *ops;
    struct guarded in, out, scratch;
    int status;
};

static int copy_now(struct ge_lane *lane, void *to, const void *from, size_t bytes,
                    struct ge_error *err)
{
    int status = lane->device->backend->copy(lane, to, from, bytes, err);
    return status ? status : lane->device->backend->wait(lane, err);
}

int guard_fill(struct ge_lane *lane, void *memory, size_t bytes, float value, struct ge_error *err)
{
    if (!bytes)
        return 0;
    float *values = malloc(bytes);
    if (!values)
        return ge_fail_memory(err);
    for (size_t i = 0; i < bytes / sizeof *values; i++)
        values[i] = value;
    int status = copy_now(lane, memory, values, bytes, err);
    free(values);
    return status;
}

/* `layout` gives the image's shape. It is filled from `content`, or else with poison. */
static void enclose(struct guarded_call *guard, struct guarded *guarded, struct ge_image layout,
                    int skew, const struct ge_image *content)
{
    struct ge_lane *lane = guard->call.lane;
    struct ge_error *err = guard->call.err;
    guarded->floats = (size_t)(layout.plane * layout.bands) + MARGIN + MARGIN;
    size_t bytes = sizeof(float) * guarded->floats;
    void *memory = NULL;
    if (!guard->status)
        guard->status = guard->backend->alloc(lane->device, bytes, &memory, err);
    if (guard->status)
        return;
    guarded->memory = memory;
    guarded->image = layout;
    guarded->image.data = guarded->memory + MARGIN + skew;
    guarded->before = malloc(bytes);
    guard->status =
        guarded->before ? guard_fill(lane, memory, bytes, GUARD_POISON, err) : ge_fail_memory(err);
    if (!guard->status && content)
        guard->status = guard->backend->copy_image(lane, &guarded->image, content, err);
    if (!guard->status)
        guard->status = copy_now(lane, guarded->before, memory, bytes, err);
}

static void enclose_image(struct guarded_call *guard, struct guarded *guarded,
                          const struct ge_image *image, bool with_content)
{
    struct ge_image layout = *image;
    layout.pitch = GE_ROUND_UP(image->rect.w, 4) + 3 * SKEW;
    layout.plane = (int64_t)layout.pitch * (image->rect.h + 1) + SKEW;
    enclose(guard, guarded, layout, SKEW, with_content ? image : NULL);
}

static struct ge_image buffer_of(float *data, size_t floats)
{
    int width = (int)floats, pitch = GE_ROUND_UP(width, 4);
    return (struct ge_image){data, {0, 0, width, 1}, 1, pitch, pitch};
}

static void begin(struct guarded_call *guard, const struct ge_call *call, enum ge_phase phase,
                  int which, struct ge_rect size, int bands)
{
    const struct ge_backend *backend = call->lane->device->backend;
    *guard = (struct guarded_call){
        .call = *call,
        .backend = backend,
        .ops = call->step->stage->ops[backend->kind],
        .in = {.what = "input", .read_only = phase != GE_FINISH},
        .out = {.what = "output"},
        .scratch = {.what = "scratch memory"},
    };
    size_t bytes = ge_step_scratch(call->step, backend->kind, phase, which, size.w, size.h, bands);
    if (bytes > call->scratch_size)
        guard->status = ge_fail(call->err, GE_ERR_DEVICE,
                                "a smaller call declares more scratch memory than a larger one");
    enclose(guard, &guard->scratch, buffer_of(NULL, bytes / sizeof(float)), 0, NULL);
    guard->call.scratch = (char *)guard->scratch.image.data;
    guard->call.scratch_size = bytes;
}

/* Puts back, in a copy of the memory, all that the kernel was allowed to change. */
static void undo_allowed(const struct guarded *guarded, float *after)
{
    const struct ge_image *image = &guarded->image;
    for (int band = 0; band < image->bands; band++) {
        for (int y = image->rect.y; y < image->rect.y + image->rect.h; y++) {
            ptrdiff_t row = ge_image_at(image, band, image->rect.x, y) - guarded->memory;
            memcpy(after + row, guarded->before + row,
                   sizeof(float) * (size_t)GE_ROUND_UP(image->rect.w, 4));
        }
    }
}

static int inspect(const struct guarded_call *guard, const struct guarded *guarded)
{
    size_t bytes = sizeof(float) * guarded->floats;
    float *after = malloc(bytes);
    if (!after)
        return ge_fail_memory(guard->call.err);
    int status = copy_now(guard->call.lane, after, guarded->memory, bytes, guard->call.err);
    if (!status && !guarded->read_only)
        undo_allowed(guarded, after);
    if (!status && memcmp(after, guarded->before, bytes) != 0)
        status = ge_fail(guard->call.err, GE_ERR_DEVICE, "a kernel wrote %s its %s",
                         guarded->read_only ? "to" : "outside", guarded->what);
    free(after);
    return status;
}

/* Hands the result to the real output, checks every guard, and frees all. */
static int end(struct guarded_call *guard, const struct ge_image *out)
{
    struct ge_lane *lane = guard->call.lane;
    if (!guard->status)
        guard->status = guard->backend->copy_image(lane, out, &guard->out.image, guard->call.err);
    struct guarded *all[] = {&guard->in, &guard->out, &guard->scratch};
    for (int i = 0; i < GE_COUNT(all); i++) {
        if (!guard->status)
            guard->status = inspect(guard, all[i]);
        if (all[i]->memory)
            guard->backend->free(lane->device, all[i]->memory);
        free(all[i]->before);
    }
    return guard->status;
}

static int gather(const struct ge_call *call, int which, const struct ge_image *in,
                  struct ge_rect tile, const struct ge_image *part)
{
    struct guarded_call guard;
    begin(&guard, call, GE_GATHER, which, tile, in->bands);
    enclose_image(&guard, &guard.in, in, true);
    enclose_image(&guard, &guard.out, part, false);
    if (!guard.status)
        guard.status =
            guard.ops->gather(&guard.call, which, &guard.in.image, tile, &guard.out.image);
    return end(&guard, part);
}

static int finish(const struct ge_call *call, int which, const struct ge_image *summary,
                  float *table)
{
    const struct ge_step *step = call->step;
    int signals = summary->bands / step->reduction[which].channels;
    struct ge_image tables = buffer_of(table, step->reduction[which].table * (size_t)signals);
    struct guarded_call guard;
    begin(&guard, call, GE_FINISH, which, summary->rect, step->joint ? step->bands : signals);
    enclose_image(&guard, &guard.in, summary, true);
    enclose(&guard, &guard.out, tables, SKEW, NULL);
    if (!guard.status)
        guard.status = guard.ops->finish(&guard.call, which, &guard.in.image, guard.out.image.data);
    return end(&guard, &tables);
}

static int run(const struct ge_call *call, const struct ge_image *in, const struct ge_image *out)
{
    struct guarded_call guard;
    begin(&guard, call, GE_RUN, 0, out->rect, in->bands);
    enclose_image(&guard, &guard.in, in, true);
    enclose_image(&guard, &guard.out, out, false);
    if (!guard.status)
        guard.status = guard.ops->run(&guard.call, &guard.in.image, &guard.out.image);
    return end(&guard, out);
}

const struct ge_stage_ops guard_ops = {.gather = gather, .finish = finish, .run = run};
