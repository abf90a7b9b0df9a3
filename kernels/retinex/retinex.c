/* The pyramid is split at one level. That level is the summary, its solution is the table, and
 * each tile solves the finer levels for itself. See retinex.h for the mathematics. */
#include "kernels/retinex/cpu.h"

#define MAX_LEVELS 22 /* of the largest scene */
#define MARGIN 8      /* cells that rounding and alignment can add to a side of any level */

/* A table up to this many cells costs little to finish and to copy. */
#define SMALL_TABLE (1 << 20)

/* The stages before this one pay for its halo too, so only the budget may force a wider one. */
#define MODEST_HALO 80

struct retinex_plan {
    const struct ge_light_method *method;
    int split; /* the level of the table */
};

#define AT(field) .name = #field, .offset = offsetof(struct ge_retinex_params, field)

static const struct ge_param params[] = {
    {AT(iterations), .type = GE_PARAM_INT, .def = "4", .min = 1, .max = 32,
     .help = "rounds of comparison at each scale; fewer lift shadows more"},
    GE_COLOR_PARAM(struct ge_retinex_params),
    {0},
};

static int iterations_of(const struct ge_step *step)
{
    return ((const struct ge_retinex_params *)step->params)->iterations;
}

static int split_of(const struct ge_step *step)
{
    return ((const struct retinex_plan *)step->state)->split;
}

static const struct ge_retinex_kernels *kernels_for(enum ge_kind kind)
{
#ifdef GE_HAVE_CUDA
    if (kind == GE_CUDA)
        return ge_retinex_cuda();
#endif
    return kind == GE_OPENCL ? &ge_retinex_opencl : GE_ISA_PICK(ge_retinex_cpu)();
}

static struct ge_image table_over(const struct ge_step *step, int split, const float *data,
                                  int signals)
{
    struct ge_rect cells = ge_light_cells((struct ge_rect){0, 0, step->width, step->height}, split);
    int pitch = GE_ROUND_UP(cells.w, 4);
    return (struct ge_image){(float *)data, cells, signals, pitch, (int64_t)pitch * cells.h};
}

/* Levels 0 to `top`. All but the first are in scratch memory. */
struct pyramid {
    const struct ge_call *call;
    const struct ge_retinex_kernels *kernels;
    char *scratch;
    int top;
    struct ge_light_image level[MAX_LEVELS];
    void *shade[2]; /* sweeps write these in turn */
    int turn;
};

static size_t shade_bytes(const struct ge_step *step, int width, int height, int signals)
{
    /* Level 0 needs a place of its own only between sweeps. */
    int level = iterations_of(step) > GE_RETINEX_SWEEP ? 0 : 1;
    return ge_light_bytes(width, height, level, MARGIN, signals);
}

static void lay_out(struct pyramid *pyramid, const struct ge_call *call,
                    const struct ge_light_image *base, int top)
{
    *pyramid = (struct pyramid){.call = call,
                                .kernels = kernels_for(ge_light_kind(call)),
                                .scratch = call->scratch,
                                .top = top,
                                .level = {*base}};
    int signals = base->image.bands;
    for (int level = 1; level <= top; level++) {
        struct ge_rect finer = pyramid->level[level - 1].image.rect;
        struct ge_rect rect = ge_light_align(ge_light_cells(finer, 1));
        void *data = ge_scratch_take(&pyramid->scratch, ge_image_bytes(rect.w, rect.h, signals));
        pyramid->level[level].image = ge_image_over(data, rect, signals);
    }
}

static int average(const struct pyramid *pyramid, bool only_top)
{
    int status = 0;
    for (int level = 0; level < pyramid->top && !status; level += 2) {
        bool both = level + 2 <= pyramid->top;
        struct ge_image next[2] = {pyramid->level[level + 1].image};
        if (both)
            next[1] = pyramid->level[level + 2].image;
        status =
            pyramid->kernels->halve(pyramid->call, &pyramid->level[level], next, both && only_top);
    }
    return status;
}

static struct ge_image next_shade(struct pyramid *pyramid, struct ge_rect rect)
{
    const struct ge_image *base = &pyramid->level[0].image;
    void **place = &pyramid->shade[pyramid->turn ^= 1];
    if (!*place)
        *place = ge_scratch_take(&pyramid->scratch, shade_bytes(pyramid->call->step, base->rect.w,
                                                                base->rect.h, base->bands));
    return ge_image_over(*place, rect, base->bands);
}

/* What some iterations on a level must see, to get `target` right. */
static struct ge_rect seen_from(const struct pyramid *pyramid, int level, struct ge_rect target,
                                int iterations)
{
    return ge_rect_clip(ge_rect_grow(target, ge_retinex_reach(iterations)),
                        pyramid->level[level].image.rect);
}

/* Takes `shade` from the coarser level's solution to this one's over `target`. */
static int solve_level(struct pyramid *pyramid, int level, struct ge_rect target,
                       struct ge_image *shade, const struct ge_light_image *out)
{
    const struct ge_light_image *source = &pyramid->level[level];
    int left = iterations_of(pyramid->call->step), status = 0;
    for (int shift = 1; left > 0 && !status; shift = 0) {
        struct ge_rect seen = seen_from(pyramid, level, target, left);
        struct ge_retinex_sweep sweep = {
            .level = {ge_image_view(&source->image, seen, 0, source->image.bands), source->unit},
            .shade = *shade,
            .shift = shift,
            .iterations = (left - 1) % GE_RETINEX_SWEEP + 1,
        };
        left -= sweep.iterations;
        if (out && left == 0)
            sweep.out = *out;
        else
            sweep.out.image = next_shade(pyramid, seen_from(pyramid, level, target, left));
        *shade = sweep.out.image;
        status = pyramid->kernels->sweep(pyramid->call, &sweep);
    }
    return status;
}

/* Solves levels `from` down to 0, given the solution above them. */
static int descend(struct pyramid *pyramid, int from, struct ge_image shade,
                   const struct ge_light_image *out)
{
    struct ge_rect target[MAX_LEVELS] = {out->image.rect};
    int iterations = iterations_of(pyramid->call->step), status = 0;
    for (int level = 0; level < from; level++) {
        struct ge_rect seen = seen_from(pyramid, level, target[level], iterations);
        target[level + 1] = ge_light_align(ge_light_cells(seen, 1));
    }
    for (int level = from; level >= 0 && !status; level--)
        status = solve_level(pyramid, level, target[level], &shade, level ? NULL : out);
    return status;
}

static int apex_level(enum ge_kind kind, struct ge_rect base)
{
    int level = 0;
    while (ge_rect_area(ge_light_cells(base, level)) > kernels_for(kind)->apex_cells)
        level++;
    return level;
}

static size_t scratch(const struct ge_step *step, enum ge_kind kind, enum ge_phase phase, int which,
                      int width, int height, int signals)
{
    (void)which;
    if (phase == GE_RUN) {
        width = GE_MIN(width + 2 * step->halo, step->width);
        height = GE_MIN(height + 2 * step->halo, step->height);
    }
    int top = phase == GE_FINISH ? apex_level(kind, (struct ge_rect){0, 0, width, height})
                                 : split_of(step) - 1;
    size_t bytes = phase == GE_GATHER ? 0 : 2 * shade_bytes(step, width, height, signals);
    for (int level = 1; level <= top; level++)
        bytes += ge_light_bytes(width, height, level, MARGIN, signals);
    return bytes;
}

static int gather(const struct ge_call *call, int which, const struct ge_light_image *in,
                  const struct ge_image *part)
{
    (void)which;
    struct pyramid pyramid;
    lay_out(&pyramid, call, in, split_of(call->step) - 1);
    pyramid.level[++pyramid.top].image = *part;
    return average(&pyramid, true);
}

static int finish(const struct ge_call *call, int which, const struct ge_image *summary,
                  float *table)
{
    (void)which;
    const struct ge_step *step = call->step;
    struct ge_light_image out = {table_over(step, split_of(step), table, summary->bands), NULL};
    struct pyramid pyramid;
    lay_out(&pyramid, call, &(struct ge_light_image){*summary, NULL},
            apex_level(ge_light_kind(call), summary->rect));
    const struct ge_image *apex = &pyramid.level[pyramid.top].image;
    struct ge_image shade = pyramid.top ? next_shade(&pyramid, apex->rect) : out.image;
    int status = average(&pyramid, false);
    if (!status)
        status = pyramid.kernels->apex(call, apex, iterations_of(step), &shade);
    return status ? status : descend(&pyramid, pyramid.top - 1, shade, &out);
}

static int run(const struct ge_call *call, const struct ge_light_image *in,
               const struct ge_light_image *out)
{
    int split = split_of(call->step);
    struct ge_image table = table_over(call->step, split, call->table[0], in->image.bands);
    struct pyramid pyramid;
    lay_out(&pyramid, call, in, split - 1);
    int status = average(&pyramid, false);
    return status ? status : descend(&pyramid, pyramid.top, table, out);
}

/* Each level below the split looks three of its cells an iteration, from the end of a whole one.
 * Tiles end at multiples of four, so that only larger cells can stick out of them. */
static int halo_for(int split, int iterations)
{
    int halo = 0;
    for (int level = 0; level < split; level++)
        halo = GE_ROUND_UP(halo, 1 << level) + (3 * iterations << level);
    return halo + GE_MAX((1 << (split - 1)) - 4, 0);
}

static int choose_split(const struct ge_step *step)
{
    int split = 1;
    for (; 1 << split < GE_MAX_CELL; split++) {
        int64_t cells = table_over(step, split, NULL, 1).plane * ge_step_signals(step, step->bands);
        bool fits = 2 * sizeof(float) * (size_t)cells <= step->table_budget;
        if (fits &&
            (cells <= SMALL_TABLE || halo_for(split + 1, iterations_of(step)) > MODEST_HALO))
            break;
    }
    return split;
}

static int plan(struct ge_step *step, struct ge_error *err)
{
    (void)err;
    static const struct ge_light_method method = {scratch, gather, finish, run};
    struct ge_retinex_params *settings = step->params;
    ge_light_plan(step, &settings->color);
    int split = choose_split(step);
    *(struct retinex_plan *)step->state = (struct retinex_plan){&method, split};
    step->halo = halo_for(split, settings->iterations);
    step->work = 2 + 1.3 * settings->iterations;
    step->reductions = 1;
    step->reduction[0] = (struct ge_reduction){
        .cell = 1 << split,
        .channels = 1,
        .table = (size_t)table_over(step, split, NULL, 1).plane,
    };
    return 0;
}

const struct ge_stage ge_stage_retinex = {
    .name = "retinex",
    .summary = "lift shadows and even out the light (McCann99)",
    .params = params,
    .params_size = sizeof(struct ge_retinex_params),
    .state_size = sizeof(struct retinex_plan),
    .measures_locally = true,
    .plan = plan,
    .load = ge_light_load,
    .ops = {[GE_CPU] = &ge_light_ops,
            [GE_CUDA] = GE_IF_CUDA(&ge_light_ops),
            [GE_OPENCL] = &ge_light_ops},
};
