/* High-boost on OpenCL, in the three passes of fused.cu and with its planes and flags. The size of
 * a block is an argument, so one program serves every radius. */
#include "kernels/opencl/prelude.clh"

#include "kernels/highboost/fft.clh"
#include "kernels/highboost/redo.clh"

#define ITEMS (GE_BOOST_GROUP_POINTS / POINTS)

/* A pair of blocks has two planes, and flags have a bit for each. */
enum { SAMPLES, HOLES, OUTLIER };

struct work {
    struct ge_boost_filter_view view;
    struct ge_boost_stack stack;
    struct ge_image in, out;
    global struct ge_boost_start *start;
    global int *flags;     /* [pair of the batch][group of rows] */
    global float2 *planes; /* [pair of the batch][plane][strip of columns][row][column] */
    int first, end;
};

GE_DECLARE_STRUCT_PARAM(ge_boost_filter_view)

#define WORK_PARAMS                                                                                \
    GE_STRUCT_PARAM(ge_boost_filter_view, view), GE_POINTER_PARAM(response),                       \
        GE_POINTER_PARAM(quadrant), GE_POINTER_PARAM(precise), GE_POINTER_PARAM(cosine),           \
        GE_POINTER_PARAM(bands), struct ge_boost_stack stack, GE_IMAGE_PARAM(in),                  \
        GE_IMAGE_PARAM(out), GE_POINTER_PARAM(start), GE_POINTER_PARAM(flags),                     \
        GE_POINTER_PARAM(planes), int first, int end

#define DECLARE_WORK(work)                                                                         \
    struct work work = {GE_STRUCT(ge_boost_filter_view, view),                                     \
                        stack,                                                                     \
                        GE_IMAGE(in),                                                              \
                        GE_IMAGE(out),                                                             \
                        GE_POINTER(start),                                                         \
                        GE_POINTER(flags),                                                         \
                        GE_POINTER(planes),                                                        \
                        first,                                                                     \
                        end};                                                                      \
    work.view.response = GE_POINTER(response);                                                     \
    work.view.quadrant = GE_POINTER(quadrant);                                                     \
    work.view.precise = GE_POINTER(precise);                                                       \
    work.view.cosine = GE_POINTER(cosine);                                                         \
    work.view.bands = GE_POINTER(bands)

GE_INLINE global int *pair_flags(const struct work *work, int pair)
{
    return (global int *)(work->start + 1) + pair;
}

kernel GE_GROUP(256, 1) void start_call(WORK_PARAMS)
{
    DECLARE_WORK(work);
    const int i = ge_column();
    if (i < end)
        *pair_flags(&work, i) = 0;
    if (i == 0) {
        work.start->has_outlier = 0;
    } else if (i < GE_BOOST_MOST_SIZE) {
        const int n = 1 << (31 - clz(i)), angle = (i - n) * (GE_BOOST_MOST_SIZE / 2 / n);
        work.start->roots[i][0] = (float)work.view.cosine[angle];
        work.start->roots[i][1] = -(float)work.view.cosine[abs(GE_BOOST_MOST_SIZE / 4 - angle)];
    }
}

/* Dividing by a power of two that is only known at run time. */
GE_INLINE int divided(int number, int power)
{
    return number >> (31 - clz(power));
}

/* The rows that a group takes, or the columns of a strip. */
GE_INLINE int lines_of(const struct work *work)
{
    return divided(GE_BOOST_GROUP_POINTS, work->stack.size);
}

GE_INLINE global float2 *plane_of(const struct work *work, int plane)
{
    return work->planes + (2 * ge_row() + plane) * work->stack.size * work->stack.size;
}

GE_INLINE global int *flags_of(const struct work *work)
{
    return work->flags + ge_row() * ge_boost_groups(work->stack.size);
}

/* Where every scaled sample is 0 or missing, holes change nothing. */
GE_INLINE int planes_needed(const struct work *work)
{
    const int met = *pair_flags(work, work->first + ge_row());
    return met & 1 << SAMPLES ? met : 0;
}

/* Where the outputs of the pair's blocks end. */
GE_INLINE int rows_needed(const struct work *work)
{
    const struct ge_boost_stack stack = work->stack;
    const int top = 2 * (work->first + ge_row()) / stack.across * ge_boost_stride(stack);
    return min(stack.period * work->out.bands - top, stack.size) - stack.margin;
}

/* An item's share of a row of the pair. */
struct row {
    struct fft_line line;
    int index;
};

GE_INLINE struct row row_of(const struct work *work, int group, local float2 *room)
{
    const int size = work->stack.size, item = get_local_id(0), line = divided(item, size / POINTS);
    const struct row row = {{size, item & (size / POINTS - 1), room, line * size, 1,
                             (const global float2 *)work->start->roots},
                            group * lines_of(work) + line};
    return row;
}

/* Where a plane keeps a row's point. For columns that share no bit, their places add up. */
GE_INLINE int place_of(const struct work *work, int column, int row)
{
    const int lines = lines_of(work);
    return (column & -lines) * work->stack.size + row * lines + (column & (lines - 1));
}

/* Pixels move four at a time, and are staged in the room to become points: all rows of the first
 * block, and then all of the second. */
#define QUADS (POINTS / 4)

GE_INLINE local float *staged_point(const struct row *row, int part, int i)
{
    const struct fft_line *line = &row->line;
    return (local float *)line->room + part * GE_BOOST_GROUP_POINTS + line->origin + line->t +
           i * (line->size / POINTS);
}

GE_INLINE local float4 *staged_quad(const struct row *row, int part, int i)
{
    const struct fft_line *line = &row->line;
    return (local float4 *)line->room + (part * GE_BOOST_GROUP_POINTS + line->origin) / 4 +
           line->t + i * (line->size / POINTS);
}

/* An item's quads of a row, in one of the pair's blocks. */
struct span {
    int band, x, y; /* of the first quad */
    int apart;      /* the columns from quad to quad */
    int from, to;   /* the columns that are held */
    struct ge_boost_band scale;
};

/* Holds what lies in `rect`, and `skip` or more from the block's sides. */
GE_INLINE struct span span_of(const struct work *work, const struct row *row, int part,
                              struct ge_rect rect, int skip)
{
    const struct ge_boost_stack stack = work->stack;
    const uint block = 2 * (work->first + ge_row()) + part, stride = ge_boost_stride(stack);
    const uint down = block / stack.across * stride + row->index;
    const int left = work->out.rect.x - stack.margin + (int)(block % stack.across * stride);
    const int band = down / stack.period;
    const int x = left + 4 * row->line.t,
              y = work->out.rect.y - stack.margin + (int)(down % stack.period);
    const int from = max(left + skip, rect.x), to = min(left + stack.size - skip, rect.x + rect.w);
    const bool held = block < stack.blocks && band < work->out.bands && row->index >= skip &&
                      row->index < stack.size - skip && ge_rect_has(rect, from, y);
    const struct span span = {
        band, x, y, stack.size / QUADS, from, held ? to : from, work->view.bands[held ? band : 0]};
    return span;
}

GE_INLINE bool holds(const struct span *span, int i)
{
    return (uint)(span->x + i * span->apart - span->from) < (uint)(span->to - span->from);
}

GE_INLINE void load_span(const struct ge_image *image, const struct span *span, float4 quads[QUADS])
{
    const global float4 *at = ge_quad_at(image, span->band, span->x, span->y);
    GE_UNROLLED(i, QUADS)
        quads[i] = holds(span, i) ? at[i * span->apart / 4] : 0;
}

GE_INLINE float4 scaled(const struct span *span, float4 samples)
{
    return (samples - span->scale.middle) * span->scale.factor;
}

/* NaN stays NaN. */
GE_INLINE float4 limited(float4 x, float limit)
{
    return fabs(x) > limit ? copysign((float4)limit, x) : x;
}

/* Stages the scaled samples, with 0 for what is not held. Returns flags. */
GE_INLINE int stage_row(const struct work *work, const struct row *row)
{
    struct span spans[2];
    float4 quads[2][QUADS], most = 0, sum = 0;
    GE_UNROLLED(part, 2) {
        spans[part] = span_of(work, row, part, work->in.rect, 0);
        load_span(&work->in, &spans[part], quads[part]);
    }
    GE_UNROLLED(part, 2) {
        const struct span *span = &spans[part];
        GE_UNROLLED(i, QUADS) {
            const int columns = holds(span, i) ? span->to - span->x - i * span->apart : 0;
            const float4 x = (int4)(0, 1, 2, 3) < columns ? scaled(span, quads[part][i]) : 0.0F;
            *staged_quad(row, part, i) = x;
            most = fmax(most, fabs(x));
            sum += fabs(x);
        }
    }
    return any(most > 0) << SAMPLES | any(sum != sum) << HOLES |
           any(most >= work->view.limit) << OUTLIER;
}

/* Takes the staged samples, clamped. Returns the holes among them, at bit 2 * i + part. */
GE_INLINE uint take_points(const struct row *row, float limit, float2 points[POINTS])
{
    uint holes = 0;
    GE_UNROLLED(i, POINTS) {
        const float2 x = {*staged_point(row, 0, i), *staged_point(row, 1, i)};
        holes |= (x.x == x.x ? 0 : 1U << 2 * i) | (x.y == x.y ? 0 : 2U << 2 * i);
        points[i] = x == x ? fmin(fmax(x, (float2)-limit), (float2)limit) : 0.0F;
    }
    return holes;
}

kernel GE_GROUP(ITEMS, 1) void rows_forward(WORK_PARAMS)
{
    local float2 room[ROOM] __attribute__((aligned(16)));
    local int met;
    DECLARE_WORK(work);
    const int group = get_group_id(0);
    const struct row row = row_of(&work, group, room);
    if (get_local_id(0) == 0)
        met = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_or(&met, stage_row(&work, &row));
    barrier(CLK_LOCAL_MEM_FENCE);

    float2 points[POINTS];
    const uint holes = take_points(&row, work.view.limit, points);
    const int planes = met & ~(1 << OUTLIER);
    if (get_local_id(0) == 0) {
        flags_of(&work)[group] = planes;
        atomic_or(pair_flags(&work, work.first + ge_row()), planes);
        if (met & 1 << OUTLIER)
            atomic_or(&work.start->has_outlier, 1);
    }
#pragma unroll 1
    for (int left = planes; left; left &= left - 1) {
        const int plane = left & 1 << SAMPLES ? SAMPLES : HOLES;
        if (plane == HOLES) {
            GE_UNROLLED(i, POINTS)
                points[i] = (float2)(holes & 1U << 2 * i ? 1 : 0, holes & 2U << 2 * i ? 1 : 0);
        }
        transform(points, &row.line);
        global float2 *to = plane_of(&work, plane) + place_of(&work, row.line.t, row.index);
        GE_UNROLLED(i, POINTS)
            to[place_of(&work, i * (work.stack.size / POINTS), 0)] = points[i];
    }
}

/* Multiplies a column by the response, and swaps the parts for the way back. A smaller block takes
 * every second, fourth... value. The response is symmetric, so a row of it serves. */
GE_INLINE void apply_response(const struct work *work, float2 points[POINTS], int fx, int t)
{
    const int size = work->stack.size, every = divided(work->view.size, size);
    const global float *response =
        work->view.response + min(fx, size - fx) * every * ge_boost_pitch(work->view.size);
    GE_UNROLLED(i, POINTS) {
        const int fy = t + i * (size / POINTS);
        const float gain = response[(i < POINTS / 2 ? fy : size - fy) * every];
        points[i] = points[i].yx * (gain * (every * every));
    }
}

/* Leaves the parts of each point swapped, which is how rows_back() needs them. */
kernel GE_GROUP(ITEMS, 1) void filter_columns(WORK_PARAMS)
{
    local float2 room[ROOM];
    DECLARE_WORK(work);
    const int plane = ge_layer(), group = get_group_id(0), item = get_local_id(0);
    if (!(planes_needed(&work) & 1 << plane))
        return; /* the whole group does */
    const int lines = lines_of(&work), t = divided(item, lines), column = item & (lines - 1);
    const int apart = stack.size / POINTS;
    const struct fft_line line = {stack.size, t,     room,
                                  column,     lines, (const global float2 *)work.start->roots};
    global float2 *strip = plane_of(&work, plane) + group * GE_BOOST_GROUP_POINTS + item;
    const global int *flags = flags_of(&work);
    float2 points[POINTS];
    GE_UNROLLED(i, POINTS)
        points[i] = flags[divided(t + i * apart, lines)] & 1 << plane ? strip[i * ITEMS] : 0;
#pragma unroll 1
    for (int back = 0; back < 2; back++) {
        if (back)
            apply_response(&work, points, group * lines + column, t);
        transform(points, &line);
    }
    const int rows = rows_needed(&work);
    GE_UNROLLED(i, POINTS)
        if (t + i * apart >= stack.margin && t + i * apart < rows)
            strip[i * ITEMS] = points[i];
}

/* base + boost * (samples * taps - low), where `low` is scaled. */
GE_INLINE float4 boosted(const struct work *work, const struct span *span, float4 samples,
                         float4 base, float4 taps, float4 low)
{
    const float gain = work->view.boost * ge_reciprocal(span->scale.factor);
    return limited(gain * (scaled(span, samples) * taps - low) + base, FLT_MAX);
}

/* Near the scene's edge, where some taps fall outside. */
GE_INLINE void boost_rim(const struct work *work, const struct row *row, int part,
                         const struct span *span)
{
#pragma unroll 1
    for (int i = 0; i < QUADS; i++) {
        const int x = span->x + i * span->apart;
        if (!holds(span, i))
            continue;
        float taps[4];
        GE_UNROLLED(k, 4)
            taps[k] =
                ge_boost_taps_inside(&work->view, work->in.rect, min(x + k, span->to - 1), span->y);
        const float4 samples = *ge_quad_at(&work->in, span->band, x, span->y);
        *ge_quad_at(&work->out, span->band, x, span->y) =
            boosted(work, span, samples, samples, (float4)(taps[0], taps[1], taps[2], taps[3]),
                    *staged_quad(row, part, i));
    }
}

/* The samples' plane gives the boosted outputs. The holes' then takes the taps that fell on holes
 * out of them. */
GE_INLINE void boost_row(const struct work *work, const struct row *row, int part, int plane)
{
    const struct span span = span_of(work, row, part, work->out.rect, work->stack.margin);
    const int radius = work->view.radius;
    const struct ge_rect inner = ge_rect_grow(work->in.rect, -radius);
    if (plane == SAMPLES && (span.from < inner.x || span.to > inner.x + inner.w ||
                             span.y < inner.y || span.y >= inner.y + inner.h)) {
        boost_rim(work, row, part, &span);
        return;
    }
    const float all = 4 * work->view.quadrant[radius * (radius + 2)];
    float4 samples[QUADS], bases[QUADS];
    load_span(&work->in, &span, samples);
    GE_UNROLLED(i, QUADS)
        bases[i] = samples[i];
    if (plane == HOLES)
        load_span(&work->out, &span, bases);
    global float4 *at = ge_quad_at(&work->out, span.band, span.x, span.y);
    GE_UNROLLED(i, QUADS) {
        const float4 staged = *staged_quad(row, part, i);
        const float4 result = boosted(work, &span, samples[i], bases[i],
                                      plane == HOLES ? -staged : all, plane == HOLES ? 0 : staged);
        if (holds(&span, i))
            at[i * span.apart / 4] = result;
    }
}

kernel GE_GROUP(ITEMS, 1) void rows_back(WORK_PARAMS)
{
    local float2 room[ROOM] __attribute__((aligned(16)));
    DECLARE_WORK(work);
    const int lines = lines_of(&work), group = (int)get_group_id(0) + divided(stack.margin, lines);
    const int needed = planes_needed(&work), rows = rows_needed(&work);
    const int planes = group * lines >= rows ? 0 : needed & 1 << HOLES ? 2 : 1;
    const struct row row = row_of(&work, group, room);
    const bool stored = needed && row.index >= stack.margin && row.index < rows;
#pragma unroll 1
    for (int plane = 0; plane < planes; plane++) {
        const global float2 *from = plane_of(&work, plane) + place_of(&work, row.line.t, row.index);
        float2 points[POINTS];
        GE_UNROLLED(i, POINTS)
            points[i] = stored ? from[place_of(&work, i * (stack.size / POINTS), 0)] : 0;
        transform(points, &row.line);
        barrier(CLK_LOCAL_MEM_FENCE);
        GE_UNROLLED(i, POINTS) {
            *staged_point(&row, 0, i) = points[i].y;
            *staged_point(&row, 1, i) = points[i].x;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll 1
        for (int part = 0; part < 2; part++)
            boost_row(&work, &row, part, plane);
    }
}

kernel GE_GROUP(REDO_ITEMS, 1) void redo_cells(WORK_PARAMS)
{
    local double re[GE_BOOST_MOST_SIZE], im[GE_BOOST_MOST_SIZE];
    DECLARE_WORK(work);
    const int size = redo_size(work.view.radius), group = get_group_id(0);
    struct ge_redo redo = {work.view,
                           work.in,
                           work.out,
                           {size, re, im, work.view.cosine},
                           (global double *)work.planes + (long)group * 2 * size * size};
    redo_share(&redo, first + group, work.start->has_outlier ? end : 0);
}
