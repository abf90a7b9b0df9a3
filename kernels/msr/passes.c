/* The order in which msr calls its kernels, on any kind of device. */
#include "kernels/msr/cpu.h"

#define MARGIN 24 /* nodes that interpolation and alignment can add to a side of any field */

static const struct ge_msr_kernels *kernels_of(const struct ge_call *call)
{
    return ge_light_kind(call) == GE_CPU ? GE_ISA_PICK(ge_msr_cpu)() : GE_IF_CUDA(ge_msr_cuda());
}

void ge_msr_find_nodes(const struct ge_msr_plan *plan, int first, int last, struct ge_rect rect,
                       int level, struct ge_rect *nodes)
{
    for (int i = first; i < last; i++) {
        int shift = plan->scale[i].level - level;
        if (shift) {
            int x = ge_msr_centre(rect.x, shift), y = ge_msr_centre(rect.y, shift);
            struct ge_rect centres = {x, y, ge_msr_centre(rect.x + rect.w - 1, shift) - x + 1,
                                      ge_msr_centre(rect.y + rect.h - 1, shift) - y + 1};
            rect = ge_rect_grow(centres, 2);
        }
        nodes[i] = rect;
        level += shift;
    }
}

/* Some of the scales, and the source at `level` that they are computed from. */
struct stack {
    int first, last;
    int level;
    int width, height, signals; /* at most; of the part of the source that the field is for */
};

static struct stack tile_stack(const struct ge_msr_plan *plan, int width, int height, int signals)
{
    return (struct stack){0, plan->tiled, 0, width, height, signals};
}

static struct stack table_stack(const struct ge_msr_plan *plan, int width, int height, int signals)
{
    return (struct stack){plan->tiled, plan->count, plan->scale[plan->tiled].level,
                          width,       height,      signals};
}

/* Scales write two places in turn. The first scale that uses each has the largest field. */
static size_t field_bytes(const struct ge_msr_plan *plan, const struct stack *stack, int turn)
{
    if (stack->first + turn >= stack->last)
        return 0;
    int shift = plan->scale[stack->first + turn].level - stack->level;
    return ge_light_bytes(stack->width, stack->height, shift, MARGIN, stack->signals);
}

static size_t stack_bytes(const struct ge_msr_plan *plan, struct stack stack)
{
    size_t sums = 0;
    for (int i = stack.first; i < stack.last; i++) {
        int shift = plan->scale[i].level - stack.level, margin = MARGIN + 2 * plan->scale[i].radius;
        size_t bytes = ge_light_bytes(stack.width, stack.height, shift, margin, 2 * stack.signals);
        sums = GE_MAX(sums, shift ? bytes : 0);
    }
    return field_bytes(plan, &stack, 0) + field_bytes(plan, &stack, 1) + sums;
}

static size_t scratch(const struct ge_step *step, enum ge_kind kind, enum ge_phase phase, int which,
                      int width, int height, int signals)
{
    const struct ge_msr_plan *plan = step->state;
    if (phase == GE_FINISH)
        return which == plan->survey ? ge_percentiles_scratch(kind, width, height, signals)
                                     : stack_bytes(plan, table_stack(plan, width, height, signals));
    if (phase == GE_GATHER && which != plan->survey)
        return 0;
    return stack_bytes(plan, tile_stack(plan, width, height, signals));
}

/* Completes `surround` for a scale, by way of sums in `place` if its source is too fine. */
static int add_scale(const struct ge_call *call, const struct ge_msr_scale *scale, int shift,
                     struct ge_msr_surround *surround, void *place)
{
    surround->taps = call->constants + scale->taps;
    surround->radius = scale->radius;
    surround->weight = (float)scale->weight;
    if (shift) {
        struct ge_rect lit =
            ge_rect_grow(ge_light_cells(surround->source.image.rect, shift), scale->spline);
        struct ge_rect nodes = ge_rect_clip(ge_rect_grow(surround->out.rect, scale->radius), lit);
        struct ge_image sums = ge_image_over(place, nodes, 2 * surround->out.bands);
        int status = kernels_of(call)->shrink(call, &surround->source, shift, scale->spline, &sums);
        if (status)
            return status;
        surround->source = (struct ge_light_image){sums, NULL};
    }
    return kernels_of(call)->surround(call, surround);
}

/* Adds the stack's scales to `field`, which is that of the scales above it, so that it serves
 * `rect` of the source. The sum goes to `out` if that is given, and else to scratch memory. */
static int add_stack(const struct ge_call *call, struct stack stack,
                     const struct ge_light_image *source, struct ge_rect rect,
                     const struct ge_image *out, struct ge_msr_field *field)
{
    const struct ge_msr_plan *plan = call->step->state;
    struct ge_rect nodes[GE_MSR_SCALES];
    ge_msr_find_nodes(plan, stack.first, stack.last, rect, stack.level, nodes);
    char *rest = call->scratch;
    void *place[2];
    for (int turn = 0; turn < 2; turn++)
        place[turn] = ge_scratch_take(&rest, field_bytes(plan, &stack, turn));

    int status = 0;
    for (int i = stack.last - 1; i >= stack.first && !status; i--) {
        int shift = plan->scale[i].level - stack.level;
        struct ge_msr_surround surround = {
            .source = *source,
            .wider = {field->image, field->shift - shift},
            .out = ge_image_over(place[(i - stack.first) % 2], ge_light_align(nodes[i]),
                                 stack.signals),
        };
        if (out && i == stack.first)
            surround.out = *out;
        *field = (struct ge_msr_field){surround.out, shift};
        status = add_scale(call, &plan->scale[i], shift, &surround, rest);
    }
    return status;
}

static struct ge_image table_over(const struct ge_step *step, const float *data, int signals)
{
    struct ge_rect nodes = ((const struct ge_msr_plan *)step->state)->table;
    return (struct ge_image){(float *)data, nodes, signals, GE_ROUND_UP(nodes.w, 4),
                             (int64_t)step->reduction[0].table};
}

/* The field of all scales, for some pixels of `in`. */
static int find_field(const struct ge_call *call, const struct ge_light_image *in,
                      struct ge_rect pixels, struct ge_msr_field *field)
{
    const struct ge_msr_plan *plan = call->step->state;
    int signals = in->image.bands;
    *field = (struct ge_msr_field){0};
    if (plan->tiled < plan->count)
        *field = (struct ge_msr_field){table_over(call->step, call->table[0], signals),
                                       plan->scale[plan->tiled].level};
    return add_stack(call, tile_stack(plan, pixels.w, pixels.h, signals), in, pixels, NULL, field);
}

static int gather(const struct ge_call *call, int which, const struct ge_light_image *in,
                  const struct ge_image *part)
{
    const struct ge_msr_plan *plan = call->step->state;
    if (which != plan->survey)
        return kernels_of(call)->shrink(call, in, plan->scale[plan->tiled].level, false, part);
    int cell = call->step->reduction[which].cell;
    struct ge_rect points = part->rect;
    struct ge_rect pixels = {points.x * cell, points.y * cell, (points.w - 1) * cell + 1,
                             (points.h - 1) * cell + 1};
    struct ge_msr_field field;
    int status = find_field(call, in, pixels, &field);
    return status ? status : kernels_of(call)->survey(call, in, &field, cell, part);
}

static int finish(const struct ge_call *call, int which, const struct ge_image *summary,
                  float *table)
{
    const struct ge_msr_plan *plan = call->step->state;
    if (which == plan->survey) {
        double clip = ((const struct ge_msr_params *)call->step->params)->clip;
        struct ge_percentiles job = {*summary, clip,          100 - clip,
                                     table,    GE_MSR_LIMITS, call->scratch};
        return kernels_of(call)->percentiles(call->lane, &job, call->err);
    }
    struct stack stack = table_stack(plan, summary->rect.w, summary->rect.h, summary->bands / 2);
    struct ge_image out = table_over(call->step, table, stack.signals);
    struct ge_msr_field field = {0};
    return add_stack(call, stack, &(struct ge_light_image){*summary, NULL}, out.rect, &out, &field);
}

static int run(const struct ge_call *call, const struct ge_light_image *in,
               const struct ge_light_image *out)
{
    int survey = ((const struct ge_msr_plan *)call->step->state)->survey;
    const float *given = call->constants + ge_light_constants(call->step);
    const float *limits =
        survey < 0 ? given + GE_MSR_LIMITS * (size_t)call->band : call->table[survey];
    struct ge_msr_field field;
    int status = find_field(call, in, out->image.rect, &field);
    return status ? status : kernels_of(call)->apply(call, in, &field, limits, &out->image);
}

const struct ge_light_method ge_msr_method = {scratch, gather, finish, run};
