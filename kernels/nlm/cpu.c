/* Non-local means on the CPU: cuts a call into blocks, and scales them for the search. */
#include "kernels/nlm/cpu.h"

enum { SAMPLES, RESIDUAL, GAIN, SHIFT, WEIGHT, PLANES };

/* Planes over a block and its margins. Pointers are at the block's first pixel. */
struct workspace {
    int halo_x, halo_y, margin_x, margin_y, rows;
    ptrdiff_t pitch;
    float *plane[PLANES];
    bool *has_holes;
};

/* The margins also take the lanes and rows by which a sweep overshoots. */
static struct workspace measure(const struct ge_step *step, int width, int height)
{
    struct workspace space = {
        .halo_x = GE_ROUND_UP(ge_nlm_halo(step, step->width), 4),
        .halo_y = GE_ROUND_UP(ge_nlm_halo(step, step->height), 4),
    };
    space.margin_x = GE_ROUND_UP(space.halo_x + 2 * GE_MAX_LANES, GE_MAX_LANES);
    space.margin_y = space.halo_y + GE_NLM_ROWS;
    space.pitch = GE_ROUND_UP(GE_MIN(width, GE_NLM_BLOCK_WIDTH), GE_MAX_LANES) + 2 * space.margin_x;
    space.pitch |= GE_MAX_LANES; /* an odd number of cache lines spreads rows over the cache */
    space.rows = GE_MIN(height, GE_NLM_BLOCK_HEIGHT) + 2 * space.margin_y;
    return space;
}

static size_t plane_bytes(const struct workspace *space)
{
    return sizeof(float) * (size_t)space->pitch * (size_t)space->rows;
}

static size_t scratch(const struct ge_step *step, enum ge_kind kind, enum ge_phase phase, int which,
                      int width, int height, int bands)
{
    (void)kind, (void)which, (void)bands;
    if (phase != GE_RUN)
        return 0;
    struct workspace space = measure(step, width, height);
    return PLANES * ge_scratch_size(plane_bytes(&space)) + ge_scratch_size((size_t)space.rows);
}

static struct workspace carve(const struct ge_call *call, struct ge_rect out)
{
    struct workspace space = measure(call->step, out.w, out.h);
    char *next = call->scratch;
    for (int i = 0; i < PLANES; i++)
        space.plane[i] = (float *)ge_scratch_take(&next, plane_bytes(&space)) +
                         space.margin_y * space.pitch + space.margin_x;
    space.has_holes = (bool *)ge_scratch_take(&next, (size_t)space.rows) + space.margin_y;
    return space;
}

static void fill(const struct workspace *space, int plane, float value)
{
    float *first = space->plane[plane] - space->margin_y * space->pitch - space->margin_x;
    for (ptrdiff_t i = 0; i < space->rows * space->pitch; i += GE_LANES)
        v_store(first + i, v_all(value));
}

static struct ge_rect grown(struct ge_rect rect, int x, int y)
{
    return (struct ge_rect){rect.x - x, rect.y - y, rect.w + 2 * x, rect.h + 2 * y};
}

/* Scales the samples within the block's halo. Those beyond only reach sums that are dropped.
 * Returns whether the block itself has a valid sample. */
static bool fetch(const struct workspace *space, const struct ge_image *in, int band,
                  struct ge_rect block, struct ge_nlm_scale scale)
{
    struct ge_rect wanted = grown(block, space->halo_x, space->halo_y);
    struct ge_rect held = ge_rect_clip(wanted, in->rect);
    bool any = false;
    fill(space, SAMPLES, NAN);
    memset(space->has_holes - space->margin_y, 0, (size_t)space->rows);
    memset(space->has_holes - space->halo_y, 1, (size_t)wanted.h);
    for (int y = held.y - block.y; y < held.y + held.h - block.y; y++) {
        const float *from = ge_image_at(in, band, held.x, block.y + y);
        float *row = space->plane[SAMPLES] + y * space->pitch, *to = row + (held.x - block.x);
        int valid = 0;
        for (int x = 0; x < held.w; x++) {
            to[x] = ge_nlm_scaled(scale, from[x]);
            valid += !isnan(from[x]);
        }
        space->has_holes[y] = valid < wanted.w;
        for (int x = 0; x < block.w && !any && y >= 0 && y < block.h; x++)
            any = !isnan(row[x]);
    }
    return any;
}

/* Each sample less the mean of its valid patch, as far as the search looks. */
static void subtract_means(const struct workspace *space, const struct ge_nlm_block *block)
{
    const ptrdiff_t pitch = space->pitch;
    const struct ge_rect own = {0, 0, block->width, block->height};
    const struct ge_rect rect = ge_rect_clip(
        grown(own, block->search_x + block->patch, block->search_y + block->patch), block->held);
    fill(space, RESIDUAL, NAN);
    for (int y = rect.y; y < rect.y + rect.h; y++) {
        for (int x = rect.x; x < rect.x + rect.w; x += GE_LANES) {
            const float *at = space->plane[SAMPLES] + y * pitch + x;
            vfloat centre = v_load(at), sum = {0};
            vint count = {0};
            for (int dy = -block->patch; dy <= block->patch; dy++) {
                for (int dx = -block->patch; dx <= block->patch; dx++) {
                    vfloat step = centre - v_load(at + dy * pitch + dx);
                    sum += v_select(v_valid(step), step, v_all(0));
                    count -= v_valid(step);
                }
            }
            v_store(space->plane[RESIDUAL] + y * pitch + x,
                    sum / __builtin_convertvector(count, vfloat));
        }
    }
}

static int find_gains(const struct workspace *space, struct ge_nlm_block block,
                      struct ge_nlm_scale scale)
{
    subtract_means(space, &block);
    fill(space, SHIFT, INFINITY);
    fill(space, GAIN, 1);
    block.samples = space->plane[RESIDUAL];
    int status = GE_ISA_PICK(ge_nlm_sweep)(&block, GE_NLM_NEAREST);
    for (int y = 0; y < block.height; y++)
        for (ptrdiff_t at = y * space->pitch; at < y * space->pitch + block.width; at++)
            space->plane[GAIN][at] = ge_nlm_gain(scale, block.shift[at]);
    return status;
}

static int filter_block(const struct ge_call *call, const struct workspace *space,
                        const struct ge_image *in, const struct ge_image *out, int band,
                        struct ge_rect rect)
{
    const struct ge_nlm_params *p = call->step->params;
    struct ge_nlm_scales scales = ge_nlm_scales_of(call);
    struct ge_nlm_scale scale = ge_nlm_scale_of(&scales, band);
    struct ge_nlm_block block = {
        .call = call,
        .width = rect.w,
        .height = rect.h,
        .patch = p->patch_radius,
        .search_x = ge_nlm_search(call->step, call->step->width),
        .search_y = ge_nlm_search(call->step, call->step->height),
        .held = {in->rect.x - rect.x, in->rect.y - rect.y, in->rect.w, in->rect.h},
        .pitch = space->pitch,
        .samples = space->plane[SAMPLES],
        .has_holes = space->has_holes,
        .gain = space->plane[GAIN],
        .shift = space->plane[SHIFT],
        .weight = space->plane[WEIGHT],
    };
    bool any = fetch(space, in, band, rect, scale);
    if (any && scales.adaptive && find_gains(space, block, scale))
        return (int)call->err->status;
    fill(space, SHIFT, 0);
    fill(space, WEIGHT, 0);
    if (any &&
        GE_ISA_PICK(ge_nlm_sweep)(&block, scales.adaptive ? GE_NLM_FILTER_BY_GAIN : GE_NLM_FILTER))
        return (int)call->err->status;
    for (int y = 0; y < rect.h; y++) {
        const float *from = ge_image_at(in, band, rect.x, rect.y + y);
        const float *shift = block.shift + y * block.pitch,
                    *weight = block.weight + y * block.pitch;
        float *to = ge_image_at(out, band, rect.x, rect.y + y);
        for (int x = 0; x < rect.w; x++)
            to[x] = ge_nlm_shifted(scale, from[x], shift[x] / (1 + weight[x]));
    }
    return ge_lane_beat(call->lane, call->err);
}

static int run(const struct ge_call *call, const struct ge_image *in, const struct ge_image *out)
{
    struct ge_rect all = out->rect;
    struct workspace space = carve(call, all);
    for (int band = 0; band < out->bands; band++) {
        for (int y = all.y; y < all.y + all.h; y += GE_NLM_BLOCK_HEIGHT) {
            for (int x = all.x; x < all.x + all.w; x += GE_NLM_BLOCK_WIDTH) {
                struct ge_rect block = {x, y, GE_NLM_BLOCK_WIDTH, GE_NLM_BLOCK_HEIGHT};
                if (filter_block(call, &space, in, out, band, ge_rect_clip(block, all)))
                    return (int)call->err->status;
            }
        }
    }
    return 0;
}

const struct ge_stage_ops ge_nlm_cpu = {scratch, ge_noise_gather_cpu, ge_noise_finish_cpu, run};
