/* The order in which msr calls its kernels, on any kind of device. */
#include "kernels/msr/cpu.h"

#define MARGIN 24 /* nodes that interpolation and alignment can add to a side of any plane */

static const struct ge_msr_kernels *kernels_of(const struct ge_call *call)
{
#ifdef GE_HAVE_CUDA
    if (ge_light_kind(call) == GE_CUDA)
        return ge_msr_cuda();
#endif
    return ge_light_kind(call) == GE_OPENCL ? &ge_msr_opencl : GE_ISA_PICK(ge_msr_cpu)();
}

void ge_msr_find_nodes(const struct ge_msr_plan *plan, int count, struct ge_rect rect,
                       struct ge_rect *nodes)
{
    for (int i = 0, level = 0; i < count; i++) {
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

/* Some of the scales, and the source that they are computed from. */
struct scale_stack {
    const struct ge_msr_plan *plan;
    int first, last;
    int level;
    int width, height, signals; /* of the source, at most */
};

static struct scale_stack tile_stack(const struct ge_step *step, int width, int height, int signals)
{
    const struct ge_msr_plan *plan = step->state;
    return (struct scale_stack){plan, 0, plan->tiled, 0, width, height, signals};
}

static struct scale_stack table_stack(const struct ge_step *step, int width, int height,
                                      int signals)
{
    const struct ge_msr_plan *plan = step->state;
    return (struct scale_stack){plan,  plan->tiled, plan->count, plan->summary,
                                width, height,      signals};
}

static size_t plane_bytes(const struct scale_stack *stack, int level, int planes)
{
    return ge_light_bytes(stack->width, stack->height, level - stack->level, MARGIN,
                          planes * stack->signals);
}

/* Scales write their fields to two places in turn. The first to use each needs the most room. */
static size_t field_bytes(const struct scale_stack *stack, int turn)
{
    int scale = stack->first + turn;
    return scale < stack->last ? plane_bytes(stack, stack->plan->scale[scale].level, 1) : 0;
}

/* Room for sums up to `top`. The largest, at level 1, are made only for a scale there. */
static size_t sums_bytes(const struct scale_stack *stack, int top)
{
    size_t bytes = 0;
    bool dense = stack->first < stack->last && stack->plan->scale[stack->first].level < 2;
    for (int level = stack->level + 1; level <= top; level++)
        bytes += level > 1 || dense ? plane_bytes(stack, level, 2) : 0;
    return bytes;
}

static size_t stack_bytes(struct scale_stack stack)
{
    if (stack.first == stack.last)
        return 0;
    return field_bytes(&stack, 0) + field_bytes(&stack, 1) +
           sums_bytes(&stack, stack.plan->scale[stack.last - 1].level);
}

static size_t scratch(const struct ge_step *step, enum ge_kind kind, enum ge_phase phase, int which,
                      int width, int height, int signals)
{
    (void)kind;
    const struct ge_msr_plan *plan = step->state;
    if (phase == GE_FINISH)
        return which == plan->survey ? 0 : stack_bytes(table_stack(step, width, height, signals));
    int halo = phase == GE_GATHER ? step->reduction[which].halo : step->halo;
    struct scale_stack stack = tile_stack(step, GE_MIN(width + 2 * halo, step->width),
                                          GE_MIN(height + 2 * halo, step->height), signals);
    bool for_summary = phase == GE_GATHER && which != plan->survey;
    return for_summary ? sums_bytes(&stack, plan->summary - 1) : stack_bytes(stack);
}

/* Samples or sums on their way up the levels. */
struct level_cursor {
    struct ge_light_image source;
    int level;
    char *room;
};

/* The sums at `level` go to `out` if that is given, and else, as all below them, to the room. */
static int shrink_to(const struct ge_call *call, const struct scale_stack *stack,
                     struct level_cursor *cursor, int level, const struct ge_image *out)
{
    int status = 0;
    while (cursor->level < level && !status) {
        int shift = GE_MIN(level - cursor->level, 2);
        cursor->level += shift;
        struct ge_rect lit = ge_rect_grow(ge_light_cells(cursor->source.image.rect, shift), 1);
        struct ge_image sums =
            out && cursor->level == level
                ? *out
                : ge_image_over(
                      ge_scratch_take(&cursor->room, plane_bytes(stack, cursor->level, 2)), lit,
                      2 * stack->signals);
        status = ge_lane_beat(call->lane, call->err);
        if (!status)
            status = kernels_of(call)->shrink(call, &cursor->source, shift, &sums);
        cursor->source = (struct ge_light_image){sums, NULL};
    }
    return status;
}

/* Some of a summary, by its nodes instead of its cells. */
static struct ge_image as_nodes(const struct ge_image *cells)
{
    struct ge_image nodes = *cells;
    nodes.rect.x--;
    nodes.rect.y--;
    return nodes;
}

/* Adds the stack's scales to `field`, which is that of the scales above it, so that it serves
 * `nodes`. The sum goes to `out` if that is given, and else to scratch memory. */
static int add_stack(const struct ge_call *call, struct scale_stack stack,
                     const struct ge_light_image *source, const struct ge_rect *nodes,
                     const struct ge_image *out, struct ge_msr_field *field)
{
    struct level_cursor cursor = {*source, stack.level, call->scratch};
    void *place[2];
    for (int turn = 0; turn < 2; turn++)
        place[turn] = ge_scratch_take(&cursor.room, field_bytes(&stack, turn));
    struct ge_light_image sources[GE_MSR_SCALES];
    int status = 0;
    for (int i = stack.first; i < stack.last && !status; i++) {
        status = shrink_to(call, &stack, &cursor, stack.plan->scale[i].level, NULL);
        sources[i] = cursor.source;
    }
    for (int i = stack.last - 1; i >= stack.first && !status; i--) {
        const struct ge_msr_scale *scale = &stack.plan->scale[i];
        struct ge_msr_surround surround = {
            .source = sources[i],
            .taps = call->constants + scale->taps,
            .radius = scale->radius,
            .weight = (float)scale->weight,
            .wider = {field->image, field->shift - scale->level},
            .out = ge_image_over(place[(i - stack.first) % 2], ge_light_align(nodes[i]),
                                 stack.signals),
        };
        if (out && i == stack.first)
            surround.out = *out;
        *field = (struct ge_msr_field){surround.out, scale->level};
        status = ge_lane_beat(call->lane, call->err);
        if (!status)
            status = kernels_of(call)->surround(call, &surround);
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
    struct ge_rect nodes[GE_MSR_SCALES], seen = in->image.rect;
    ge_msr_find_nodes(plan, plan->tiled, pixels, nodes);
    return add_stack(call, tile_stack(call->step, seen.w, seen.h, signals), in, nodes, NULL, field);
}

static int gather(const struct ge_call *call, int which, const struct ge_light_image *in,
                  const struct ge_image *part)
{
    const struct ge_msr_plan *plan = call->step->state;
    if (which != plan->survey) {
        struct ge_rect seen = in->image.rect;
        struct scale_stack stack = tile_stack(call->step, seen.w, seen.h, in->image.bands);
        struct ge_image nodes = as_nodes(part);
        return shrink_to(call, &stack, &(struct level_cursor){*in, 0, call->scratch}, plan->summary,
                         &nodes);
    }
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
    if (which == plan->survey)
        return ge_survey_finish(call, which, summary, table);
    const struct ge_step *step = call->step;
    struct scale_stack stack =
        table_stack(step, summary->rect.w, summary->rect.h, summary->bands / 2);
    struct ge_image out = table_over(step, table, stack.signals);
    struct ge_rect nodes[GE_MSR_SCALES];
    ge_msr_find_nodes(plan, plan->count, (struct ge_rect){0, 0, step->width, step->height}, nodes);
    struct ge_msr_field field = {0};
    struct ge_light_image sums = {as_nodes(summary), NULL};
    return add_stack(call, stack, &sums, nodes, &out, &field);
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
