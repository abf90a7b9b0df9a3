/* Non-local means on OpenCL: cuts the search window into chunks. */
#include "kernels/nlm/opencl.h"

extern const char ge_nlm_sweep_cl[];

static const struct ge_nlm_params *params_of(const struct ge_step *step)
{
    return step->params;
}

static struct ge_cl_program program_for(const struct ge_step *step, enum ge_nlm_sweep sweep)
{
    return ge_cl_program_with(ge_nlm_sweep_cl, "-DPATCH=%d -DSWEEP=%d",
                              params_of(step)->patch_radius, (int)sweep);
}

static struct ge_rect window_of(const struct ge_step *step)
{
    const int x = ge_nlm_search(step, step->width), y = ge_nlm_search(step, step->height);
    return (struct ge_rect){-x, -y, 2 * x + 1, 2 * y + 1};
}

/* Scratch memory starts with the sums that wait from one chunk to the next. */
static size_t sums_bytes(const struct ge_step *step, int width, int height, int bands)
{
    const struct ge_rect window = window_of(step);
    return GE_MAX(window.w, window.h) > GE_NLM_CHUNK
               ? ge_scratch_size(ge_image_bytes(width, height, 2 * bands))
               : 0;
}

/* The length of the next chunk. Only the last is odd, since offsets go in fours. */
static int chunk_side(int left)
{
    return left <= GE_NLM_CHUNK ? left : GE_NLM_CHUNK - 1;
}

static int sweep(struct ge_cl_pacer *pacer, enum ge_nlm_sweep kind, const struct ge_image *in,
                 const struct ge_image *out)
{
    const struct ge_call *call = pacer->call;
    const int patch = params_of(call->step)->patch_radius;
    const struct ge_cl_program program = program_for(call->step, kind);
    const struct ge_nlm_scales scales = ge_nlm_scales_of(call);
    const struct ge_rect window = window_of(call->step);
    const struct ge_image sums = sums_bytes(call->step, 1, 1, 1)
                                     ? ge_image_over(call->scratch, out->rect, 2 * out->bands)
                                     : *out;
    struct ge_cl_work work = {&program,   "sweep_chunk",          out->rect,
                              out->bands, .width = GE_NLM_TILE_W, .height = GE_NLM_TILE_H(patch)};
    int status = 0;
    for (int y = 0, h = 0; y < window.h && !status; y += h) {
        h = chunk_side(window.h - y);
        for (int x = 0, w = 0; x < window.w && !status; x += w) {
            w = chunk_side(window.w - x);
            const struct ge_nlm_chunk chunk = {{window.x + x, window.y + y, w, h},
                                               x + y == 0,
                                               x + w == window.w && y + h == window.h};
            work.cost = 100 + w * h * (9 + patch * patch);
            status = GE_CL_LAUNCH_PIECES(pacer, &work, GE_CL_VALUE(chunk),
                                         GE_CL_POINTER(scales.bands), GE_CL_POINTER(scales.noise),
                                         GE_CL_IMAGE(in), GE_CL_IMAGE(&sums), GE_CL_IMAGE(out));
        }
    }
    return status;
}

/* How far around the output the residuals are needed. */
static int margin_of(const struct ge_step *step)
{
    const int search = ge_nlm_search(step, GE_MAX(step->width, step->height));
    return GE_ROUND_UP(search + params_of(step)->patch_radius, 4);
}

/* Leaves the gains in `out`. */
static int find_gains(struct ge_cl_pacer *pacer, const struct ge_image *in,
                      const struct ge_image *out)
{
    const struct ge_call *call = pacer->call;
    const struct ge_nlm_scales scales = ge_nlm_scales_of(call);
    const struct ge_cl_program program = program_for(call->step, GE_NLM_NEAREST);
    const struct ge_image residuals = ge_image_over(
        call->scratch + sums_bytes(call->step, out->rect.w, out->rect.h, out->bands),
        ge_rect_clip(ge_rect_grow(out->rect, margin_of(call->step)), in->rect), out->bands);
    const struct ge_cl_work work = {&program,
                                    "subtract_means",
                                    residuals.rect,
                                    out->bands,
                                    .width = GE_NLM_TILE_W,
                                    .height = GE_NLM_ITEMS_Y,
                                    .cost = 15.0 * scales.side * scales.side};
    const int status = GE_CL_LAUNCH_PIECES(pacer, &work, GE_CL_POINTER(scales.bands),
                                           GE_CL_IMAGE(in), GE_CL_IMAGE(&residuals));
    return status ? status : sweep(pacer, GE_NLM_NEAREST, &residuals, out);
}

static int run(const struct ge_call *call, const struct ge_image *in, const struct ge_image *out)
{
    struct ge_cl_pacer pacer = {.call = call};
    if (params_of(call->step)->h.word != GE_NLM_ADAPTIVE)
        return sweep(&pacer, GE_NLM_FILTER, in, out);
    const int status = find_gains(&pacer, in, out);
    return status ? status : sweep(&pacer, GE_NLM_FILTER_BY_GAIN, in, out);
}

static size_t scratch(const struct ge_step *step, enum ge_kind kind, enum ge_phase phase, int which,
                      int width, int height, int bands)
{
    (void)kind, (void)which;
    if (phase != GE_RUN)
        return 0;
    const int margins = 2 * margin_of(step);
    const size_t residuals = ge_image_bytes(GE_MIN(width + margins, step->width),
                                            GE_MIN(height + margins, step->height), bands);
    return sums_bytes(step, width, height, bands) +
           (params_of(step)->h.word == GE_NLM_ADAPTIVE ? residuals : 0);
}

const struct ge_stage_ops ge_nlm_opencl = {scratch, ge_noise_gather_opencl, ge_noise_finish_opencl,
                                           run};
