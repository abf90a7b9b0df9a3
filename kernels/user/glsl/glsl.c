#include "kernels/user/glsl/glsl.h"

#include <string.h>

#include "base/system.h"
#include "kernels/user/glsl/program.h"

#define LEAST_SIDE GE_USER_COLUMNS /* of a piece */

/* As the block ge_slice in dialect.glsl. */
struct glsl_slice {
    struct ge_rect in, out;
    int in_pitch, out_pitch;
    int width, height;
    int first_band, bands;
    int first_group, budget, two, padding[3];
};

struct glsl_call {
    const struct ge_call *call;
    const struct ge_image *in, *out;
    struct ge_gl_context *context;
    struct ge_gl_program *program;
    struct glsl_slice slice;
};

/* A call is cut into pieces whose samples fit the buffers. */
struct glsl_piece {
    struct ge_rect rect;
    int band, bands; /* of the call's input */
};

static const struct ge_backend *backend_of(const struct glsl_call *c)
{
    return c->call->lane->device->backend;
}

/* If an earlier kernel has failed, what it left is nothing to work on. */
static int await_lane(const struct glsl_call *c)
{
    int status = backend_of(c)->wait(c->call->lane, c->call->err);
    return status ? status : ge_lane_status(c->call->lane, c->call->err);
}

static void copy_buffer(const struct ge_gl_context *context, enum ge_gl_buffer to,
                        enum ge_gl_buffer from, size_t size)
{
    context->gl.CopyNamedBufferSubData(context->buffer[from], context->buffer[to], 0, 0, size);
}

static int reserve(const struct glsl_call *c, enum ge_gl_buffer which, size_t size)
{
    int status = ge_gl_reserve(c->context, which, size, c->call->err);
    return status ? status : ge_gl_reserve(c->context, GE_GL_STAGING, size, c->call->err);
}

/* Passes on what the lane is copying to the staging buffer. */
static int upload(const struct glsl_call *c, enum ge_gl_buffer to, size_t size)
{
    if (await_lane(c))
        return (int)c->call->err->status;
    copy_buffer(c->context, to, GE_GL_STAGING, size);
    return ge_gl_finish(c->context, c->call->err);
}

static int download(const struct glsl_call *c, enum ge_gl_buffer from, size_t size)
{
    c->context->gl.MemoryBarrier(GL_BUFFER_UPDATE_BARRIER_BIT);
    copy_buffer(c->context, GE_GL_STAGING, from, size);
    return ge_gl_finish(c->context, c->call->err);
}

static int upload_facts(const struct glsl_call *c)
{
    const struct ge_step *step = c->call->step;
    struct ge_user_args args = ge_user_args_of(c->call, c->in, c->out);
    size_t each = sizeof(float) * (size_t)step->bands, at = 0;
    const float *from[] = {args.constants, args.survey, args.totals};
    const size_t bytes[] = {sizeof(float) * GE_USER_VALUES + 2 * each,
                            args.survey ? GE_SURVEY_FLOATS * each : 0,
                            args.totals ? GE_TOTAL_FLOATS * each : 0};
    int status = reserve(c, GE_GL_FACTS, bytes[0] + bytes[1] + bytes[2]);
    for (int i = 0; i < GE_COUNT(from) && !status; at += bytes[i++])
        if (from[i])
            status = backend_of(c)->copy(c->call->lane, c->context->staging + at, from[i], bytes[i],
                                         c->call->err);
    return status ? status : upload(c, GE_GL_FACTS, at);
}

static int run_slice(void *argument, int first, int count, int turns, struct ge_slice_fault *fault)
{
    struct glsl_call *c = argument;
    struct ge_gl_context *context = c->context;
    const struct ge_gl *gl = &context->gl;
    c->slice.first_group = first;
    c->slice.budget = turns;
    *fault = (struct ge_slice_fault){0};
    gl->NamedBufferSubData(context->buffer[GE_GL_SLICE], 0, sizeof c->slice, &c->slice);
    gl->NamedBufferSubData(context->buffer[GE_GL_FAULT], 0, sizeof *fault, fault);
    gl->BeginQuery(GL_TIME_ELAPSED, context->timer);
    const double start = ge_now();
    gl->DispatchCompute((unsigned)count, 1, 1);
    const double in_call = ge_now() - start;
    gl->EndQuery(GL_TIME_ELAPSED);
    if (download(c, GE_GL_FAULT, sizeof *fault))
        return (int)c->call->err->status;
    memcpy(fault, context->staging, sizeof *fault);
    uint64_t nanoseconds = 0;
    gl->GetQueryObjectui64v(context->timer, GL_QUERY_RESULT, &nanoseconds);
    context->seconds += context->on_llvmpipe ? in_call : 1e-9 * (double)nanoseconds;
    return 0;
}

static int out_bands_of(const struct glsl_call *c, struct glsl_piece piece)
{
    return c->call->step->joint ? c->out->bands : piece.bands;
}

static size_t bytes_of(const struct ge_image *image)
{
    return ge_image_bytes(image->rect.w, image->rect.h, image->bands);
}

static int shade(struct glsl_call *c, const struct ge_image *in, const struct ge_image *out,
                 int band)
{
    const struct ge_step *step = c->call->step;
    c->slice = (struct glsl_slice){
        in->rect,    out->rect,    ge_image_pitch(in->rect.w), ge_image_pitch(out->rect.w),
        step->width, step->height, c->call->band + band,       step->bands,
        .two = 2};
    int groups = GE_DIV_UP(out->rect.w, GE_USER_COLUMNS) * GE_DIV_UP(out->rect.h, c->program->rows);
    struct ge_paced_kernel kernel = {groups * (out->bands / ge_user_kernel_of(step)->traits.vector),
                                     c->context->limits.groups, c->context->limits.turns, run_slice,
                                     c};
    return ge_pace_run(&c->program->pace, c->call, &kernel);
}

static int run_piece(struct glsl_call *c, struct glsl_piece piece)
{
    const struct ge_call *call = c->call;
    struct ge_rect reach = ge_user_with_reach(ge_user_plan_of(call->step), piece.rect);
    struct ge_image in =
        ge_image_view(c->in, ge_rect_clip(reach, c->in->rect), piece.band, piece.bands);
    struct ge_image out = ge_image_view(c->out, piece.rect, piece.band, out_bands_of(c, piece));
    if (reserve(c, GE_GL_IN, bytes_of(&in)) || reserve(c, GE_GL_OUT, bytes_of(&out)))
        return (int)call->err->status;
    struct ge_image staged_in = ge_image_over(c->context->staging, in.rect, in.bands);
    struct ge_image staged_out = ge_image_over(c->context->staging, out.rect, out.bands);
    bool failed = backend_of(c)->copy_image(call->lane, &staged_in, &in, call->err) ||
                  upload(c, GE_GL_IN, bytes_of(&in)) || shade(c, &in, &out, piece.band) ||
                  download(c, GE_GL_OUT, bytes_of(&out)) ||
                  backend_of(c)->copy_image(call->lane, &out, &staged_out, call->err) ||
                  await_lane(c);
    return failed ? (int)call->err->status : 0;
}

/* Of the larger buffer, wherever the piece lies. */
static size_t piece_bytes(const struct glsl_call *c, struct glsl_piece piece)
{
    struct ge_rect reach = ge_user_with_reach(ge_user_plan_of(c->call->step), piece.rect);
    size_t in =
        ge_image_bytes(GE_MIN(reach.w, c->in->rect.w), GE_MIN(reach.h, c->in->rect.h), piece.bands);
    size_t out = ge_image_bytes(piece.rect.w, piece.rect.h, out_bands_of(c, piece));
    return GE_MAX(in, out);
}

/* A piece that is smaller than its halo would save little, so only the driver's limit forces one.
 */
static int size_pieces(const struct glsl_call *c, struct glsl_piece *piece)
{
    const struct ge_step *step = c->call->step;
    const struct ge_gl_limits *limits = &c->context->limits;
    *piece = (struct glsl_piece){c->out->rect, 0, c->in->bands};
    for (size_t bytes; (bytes = piece_bytes(c, *piece)) > limits->piece;) {
        int *side = piece->rect.w > piece->rect.h ? &piece->rect.w : &piece->rect.h;
        if (!step->joint && piece->bands > 1)
            piece->bands /= 2;
        else if (*side > LEAST_SIDE && (*side > step->halo || bytes > limits->buffer))
            *side = GE_ROUND_UP(GE_DIV_UP(*side, 2), LEAST_SIDE);
        else if (bytes > limits->buffer)
            return ge_fail(
                c->call->err, GE_ERR_SETTING,
                "%s: its reach over %d bands needs buffers of %zu MiB, and OpenGL allows "
                "%zu here; lower the reach, or choose fewer bands",
                ge_user_kernel_of(step)->path, piece->bands, bytes / GE_MIB,
                limits->buffer / GE_MIB);
        else
            break;
    }
    return 0;
}

static int run_pieces(struct glsl_call *c)
{
    const struct ge_rect all = c->out->rect;
    struct glsl_piece size;
    int status = size_pieces(c, &size);
    for (int band = 0; band < c->in->bands; band += size.bands) {
        for (int y = all.y; y < all.y + all.h; y += size.rect.h) {
            for (int x = all.x; x < all.x + all.w && !status; x += size.rect.w) {
                struct ge_rect rect = {x, y, size.rect.w, size.rect.h};
                status = run_piece(c, (struct glsl_piece){ge_rect_clip(rect, all), band,
                                                          GE_MIN(size.bands, c->in->bands - band)});
            }
        }
    }
    return status;
}

static int run_call(struct ge_gl_context *context, void *argument, struct ge_error *err)
{
    struct glsl_call *c = argument;
    c->context = context;
    if (backend_of(c)->use(c->call->lane->device, err) ||
        ge_glsl_program(context, c->call->step, &c->program, err))
        return (int)err->status;
    context->gl.UseProgram(c->program->name);
    if (!(reserve(c, GE_GL_SLICE, sizeof c->slice) ||
          reserve(c, GE_GL_FAULT, sizeof(struct ge_slice_fault)) || upload_facts(c) ||
          run_pieces(c)))
        return 0;
    struct ge_error later; /* no copy may outlive the staging buffer */
    backend_of(c)->wait(c->call->lane, &later);
    return (int)err->status;
}

int ge_glsl_run(const struct ge_call *call, const struct ge_image *in, const struct ge_image *out)
{
    struct glsl_call c = {.call = call, .in = in, .out = out};
    /* The context is not kept waiting for the steps before this one. */
    int status = await_lane(&c);
    return status ? status : ge_gl_run(call->lane->device, call->lane, run_call, &c, call->err);
}

static int compile_step(struct ge_gl_context *context, void *step, struct ge_error *err)
{
    struct ge_gl_program *program;
    return ge_glsl_program(context, step, &program, err);
}

int ge_glsl_prepare(const struct ge_step *step, const struct ge_device *device,
                    struct ge_error *err)
{
    const char *path = ge_user_kernel_of(step)->path;
    int status = ge_gl_run(device, NULL, compile_step, (void *)step, err);
    return status && strncmp(err->text, path, strlen(path)) != 0 ? ge_error_prefix(err, path)
                                                                 : status;
}

static int read_seconds(struct ge_gl_context *context, void *seconds, struct ge_error *err)
{
    (void)err;
    *(double *)seconds = context->seconds;
    return 0;
}

int ge_glsl_seconds(const struct ge_device *device, double *seconds, struct ge_error *err)
{
    return ge_gl_run(device, NULL, read_seconds, seconds, err);
}
