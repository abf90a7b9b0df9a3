/* Runs a user's kernel on the CPU, in blocks that stay in the cache. */
#include <dlfcn.h>
#include <inttypes.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "base/fork.h"
#include "base/library.h"
#include "base/path.h"
#include "base/system.h"
#include "kernels/simd.h"
#include "kernels/user/cc.h"

#define BLOCK_W 256
#define BLOCK_H 32
#define BEAT 2e-3 /* seconds between beats, and about the most for a call of the kernel */

struct cpu_program {
    int fd; /* stays open, or the loader could take another program's name for this one's */
    void *library;
    void (*entry)(const struct ge_user_args *args);
    struct ge_user_link *link;
};

static void unload(void *value)
{
    struct cpu_program *program = value;
    ge_fork_hold();
    if (program->library)
        dlclose(program->library);
    ge_fork_allow();
    if (program->fd >= 0)
        close(program->fd);
    free(program);
}

static int load(struct cpu_program *program, const struct ge_step *step, const struct ge_text *code,
                struct ge_error *err)
{
    const char *path = ge_user_kernel_of(step)->path;
    program->fd = memfd_create(step->stage->name, MFD_CLOEXEC);
    if (program->fd < 0 || ge_write_all(program->fd, code->data, code->length) != 0)
        return ge_fail_errno(err, GE_ERR_IO, "%s: cannot load its code", path);
    ge_fork_hold();
    program->library = dlopen(GE_PATH("/proc/self/fd/%d", program->fd), RTLD_NOW | RTLD_LOCAL);
    ge_fork_allow();
    const struct ge_symbol symbols[] = {
        {"ge_user_entry", &program->entry}, {"ge_link", &program->link}, {0}};
    if (program->library && ge_find_symbols(program->library, symbols))
        return 0;
    return ge_fail(err, GE_ERR_SETTING, "%s: cannot load its code: %s", path, dlerror());
}

static const struct cpu_program *program_for(const struct ge_call *call)
{
    char key[48];
    snprintf(key, sizeof key, "user %016" PRIx64 " %d", ge_user_plan_of(call->step)->code_hash,
             ge_isa());
    struct cpu_program *program = ge_lane_cache_get(call->lane, key);
    if (program)
        return program;
    program = malloc(sizeof *program);
    if (!program) {
        (void)ge_fail_memory(call->err);
        return NULL;
    }
    *program = (struct cpu_program){.fd = -1};
    struct ge_text code = {0};
    bool failed = ge_user_cpu_code(call->step, &code, call->err) ||
                  load(program, call->step, &code, call->err);
    free(code.data);
    if (failed) {
        unload(program);
        return NULL;
    }
    ge_lane_cache_put(call->lane, key, program, unload);
    return program;
}

size_t ge_user_cpu_scratch(const struct ge_step *step, int width, int height)
{
    const struct ge_user_plan *plan = ge_user_plan_of(step);
    struct ge_rect rect = ge_user_with_reach(
        plan, (struct ge_rect){0, 0, GE_MIN(width, BLOCK_W), GE_MIN(height, BLOCK_H)});
    return step->halo ? ge_image_bytes(rect.w, rect.h, plan->planes) : 0;
}

static bool has_invalid(const float *row, int count)
{
    vint valid = v_valid(v_all(0));
    for (int x = 0; x < count; x += GE_LANES)
        valid &= v_valid(v_load_some(row + x, count - x, 0));
    return !(valid[0] & valid[1] & valid[2] & valid[3]);
}

/* Fills `padded` from `in`, with NaN beyond it. Returns whether every sample is valid. */
static bool pad(const struct ge_image *padded, const struct ge_image *in)
{
    struct ge_rect all = padded->rect, inside = ge_rect_clip(all, in->rect);
    bool whole = ge_rect_area(inside) == ge_rect_area(all), clean = whole;
    for (int64_t i = 0; !whole && i < padded->plane * padded->bands; i++)
        padded->data[i] = NAN;
    for (int band = 0; band < padded->bands; band++) {
        for (int y = inside.y; y < inside.y + inside.h; y++) {
            float *row = ge_image_at(padded, band, inside.x, y);
            memcpy(row, ge_image_at(in, band, inside.x, y), sizeof(float) * (size_t)inside.w);
            clean = clean && !has_invalid(row, inside.w);
        }
    }
    return clean;
}

/* A block is first tried in whole rows. If the kernel fails or is slow there, the block is done
 * again pixel by pixel: without the invalid ones, where nothing is a fault, and with a clock. */
struct cpu_call {
    const struct ge_call *call;
    const struct cpu_program *program;
    jmp_buf escape;
    int rows;      /* rows in a call of the kernel; few while it proves slow */
    bool by_pixel; /* rows have failed, or would take too long */
    double now, next_beat;
    double pixel_seconds;
};

/* Returns the seconds since the last tick. Escapes if the job is cancelled. */
static double tick(struct cpu_call *state)
{
    double last = state->now;
    state->now = ge_now();
    if (state->now >= state->next_beat) {
        state->next_beat = state->now + BEAT;
        if (ge_lane_beat(state->call->lane, state->call->err)) {
            state->by_pixel = true;
            longjmp(state->escape, 1);
        }
    }
    return state->now - last;
}

static void on_fault(void *context, int fault)
{
    struct cpu_call *state = context;
    if (state->by_pixel)
        ge_user_explain_fault(state->call->step, fault, state->call->err);
    longjmp(state->escape, 1);
}

static void on_poll(void *context, int line)
{
    struct cpu_call *state = context;
    double seconds = tick(state);
    /* A longer gap means that the process was suspended. */
    state->pixel_seconds += GE_MIN(seconds, 1);
    if (!state->by_pixel || state->pixel_seconds > ge_user_kernel_of(state->call->step)->timeout)
        on_fault(state, GE_FAULT_ENDLESS + GE_FAULTS * line);
}

static void compute(struct cpu_call *state, struct ge_user_args *args, const struct ge_image *out,
                    struct ge_rect rect)
{
    struct ge_image part = ge_image_view(out, rect, 0, out->bands);
    args->out = ge_user_planes_of(&part);
    state->program->entry(args);
}

static void compute_rows(struct cpu_call *state, struct ge_user_args *args,
                         const struct ge_image *block)
{
    const struct ge_rect all = block->rect;
    for (int y = all.y, rows; y < all.y + all.h; y += rows) {
        rows = state->rows;
        compute(state, args, block, ge_rect_clip((struct ge_rect){all.x, y, all.w, rows}, all));
        state->rows = tick(state) < BEAT ? GE_MIN(2 * rows, BLOCK_H) : 1;
    }
}

static void compute_pixels(struct cpu_call *state, struct ge_user_args *args,
                           const struct ge_image *in, const struct ge_image *block)
{
    for (int i = 0; i < ge_rect_area(block->rect); i++) {
        int x = block->rect.x + i % block->rect.w, y = block->rect.y + i / block->rect.w;
        bool any = false;
        for (int band = 0; band < in->bands; band++)
            any |= !isnan(*ge_image_at(in, band, x, y));
        for (int band = 0; !any && band < block->bands; band++)
            *ge_image_at(block, band, x, y) = NAN;
        tick(state);
        state->pixel_seconds = 0;
        if (any)
            compute(state, args, block, (struct ge_rect){x, y, 1, 1});
    }
}

static int compute_block(struct cpu_call *state, struct ge_user_args *args,
                         const struct ge_image *in, const struct ge_image *block)
{
    state->by_pixel = ge_user_window(ge_user_plan_of(state->call->step)) > GE_USER_WIDE;
    if (setjmp(state->escape)) {
        if (state->by_pixel)
            return (int)state->call->err->status;
        state->by_pixel = true;
    }
    if (state->by_pixel)
        compute_pixels(state, args, in, block);
    else
        compute_rows(state, args, block);
    return 0;
}

static int run_planes(struct cpu_call *state, const struct ge_image *in, const struct ge_image *out,
                      int band)
{
    const struct ge_call *call = state->call;
    struct ge_user_args args = ge_user_args_of(call, in, out);
    args.band += band;
    int status = 0;
    for (int y = out->rect.y; y < out->rect.y + out->rect.h && !status; y += BLOCK_H) {
        for (int x = out->rect.x; x < out->rect.x + out->rect.w && !status; x += BLOCK_W) {
            struct ge_rect rect = ge_rect_clip((struct ge_rect){x, y, BLOCK_W, BLOCK_H}, out->rect);
            struct ge_image block = ge_image_view(out, rect, 0, out->bands);
            if (call->step->halo) {
                struct ge_image padded =
                    ge_image_over(call->scratch,
                                  ge_user_with_reach(ge_user_plan_of(call->step), rect), in->bands);
                args.clean = pad(&padded, in);
                args.in = ge_user_planes_of(&padded);
            }
            status = compute_block(state, &args, in, &block);
        }
    }
    return status;
}

int ge_user_cpu_run(const struct ge_call *call, const struct ge_image *in,
                    const struct ge_image *out)
{
    struct cpu_call state = {.call = call, .program = program_for(call), .rows = 1};
    if (!state.program)
        return (int)call->err->status;
    state.now = ge_now();
    *state.program->link =
        (struct ge_user_link){.fail = on_fault, .poll = on_poll, .context = &state};
    int status = call->step->joint ? run_planes(&state, in, out, 0) : 0;
    for (int band = 0; !call->step->joint && band < in->bands && !status; band++) {
        struct ge_image from = ge_image_view(in, in->rect, band, 1);
        struct ge_image to = ge_image_view(out, out->rect, band, 1);
        status = run_planes(&state, &from, &to, band);
    }
    state.program->link->context = NULL;
    return status;
}
