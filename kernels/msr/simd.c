/* msr on the CPU. Each kernel works down the columns into lines on the stack, then along them. */
#include <stdalign.h>

#include "kernels/msr/cpu.h"

enum {
    MAX_CELL = 1 << GE_MSR_MAX_LEVEL,
    SPAN = 512, /* columns at a time */
    AHEAD = 64, /* samples to prefetch: too many rows are read at once to do without */
    LINE = SPAN + 2 * GE_MSR_MAX_RADIUS + 2 + 2 * GE_MAX_LANES,
};

struct lines {
    alignas(64) float light[LINE], count[LINE];
};

/* Sums `rows` rows of the source from (x, y) down, for at most a vector of columns. */
static inline void sum_down(const struct ge_light_image *source, int x, int y, int columns,
                            const float *taps, int rows, float *to_light, float *to_count)
{
    const struct ge_image *image = &source->image;
    const float *at = ge_image_at(image, 0, x, y);
    vfloat light = {0}, count = {0};
    if (source->unit) {
        struct ge_light_unit unit = *source->unit;
        for (ptrdiff_t i = 0; i < rows; i++) {
            __builtin_prefetch(at + i * image->pitch + AHEAD);
            vfloat u = v_to_light(v_load_some(at + i * image->pitch, columns, NAN), unit);
            light += v_or_zero(u) * taps[i];
            count += v_count_valid(u) * taps[i];
        }
    } else {
        for (ptrdiff_t i = 0; i < rows; i++) {
            light += v_load_some(at + i * image->pitch, columns, 0) * taps[i];
            count += v_load_some(at + i * image->pitch + image->plane, columns, 0) * taps[i];
        }
    }
    v_store(to_light, light);
    v_store(to_count, count);
}

/* Fills the lines with the weighted sums of the window's columns. It may leave the source. */
static void sum_columns(const struct ge_light_image *source, struct ge_rect window,
                        const float *taps, struct lines *lines)
{
    struct ge_rect inside = ge_rect_clip(window, source->image.rect);
    size_t bytes = sizeof(float) * (size_t)(window.w + GE_LANES);
    memset(lines->light, 0, bytes);
    memset(lines->count, 0, bytes);
    if (ge_rect_empty(inside))
        return;
    taps += inside.y - window.y;
    float *light = lines->light + (inside.x - window.x);
    float *count = lines->count + (inside.x - window.x);
    int i = 0;
    for (; i + GE_LANES <= inside.w; i += GE_LANES)
        sum_down(source, inside.x + i, inside.y, GE_LANES, taps, inside.h, light + i, count + i);
    if (i < inside.w)
        sum_down(source, inside.x + i, inside.y, inside.w - i, taps, inside.h, light + i,
                 count + i);
}

static void halve_line(const float *restrict from, ptrdiff_t count, float *restrict to)
{
    for (ptrdiff_t i = 0; i < count; i++)
        to[i] = from[2 * i] + from[2 * i + 3] + 3 * (from[2 * i + 1] + from[2 * i + 2]);
}

/* The spline for two levels is that for one, twice. */
static void shrink_line(const float *line, int shift, ptrdiff_t nodes, float *out)
{
    alignas(64) float half[LINE / 2];
    if (shift == 2)
        halve_line(line, 2 * nodes + 2, half);
    halve_line(shift == 2 ? half : line, nodes, out);
}

static int shrink(const struct ge_call *call, const struct ge_light_image *source, int shift,
                  const struct ge_image *sums)
{
    (void)call;
    int cell = 1 << shift, most = SPAN / cell;
    float taps[3 * 4];
    for (int i = 0; i < GE_COUNT(taps); i++)
        taps[i] = ge_msr_spline(cell, i);
    struct ge_rect rect = sums->rect;
    struct lines lines;
    for (int y = rect.y; y < rect.y + rect.h; y++) {
        for (int x = rect.x; x < rect.x + rect.w; x += most) {
            int nodes = GE_MIN(most, rect.x + rect.w - x);
            struct ge_rect cells = {x * cell, y * cell, nodes * cell, cell};
            sum_columns(source, ge_rect_grow(cells, cell - 1), taps, &lines);
            shrink_line(lines.light, shift, nodes, ge_image_at(sums, 0, x, y));
            shrink_line(lines.count, shift, nodes, ge_image_at(sums, 1, x, y));
        }
    }
    return 0;
}

typedef float vquad __attribute__((vector_size(16)));

/* A field, with the weights for each group of four columns until they repeat. */
struct field_reader {
    const struct ge_msr_field *field;
    int period;
    vquad weights[MAX_CELL / 4][5];
};

static void begin_reading(struct field_reader *reader, const struct ge_msr_field *field)
{
    reader->field = field;
    reader->period = field->image.data ? GE_MAX(1 << field->shift, 4) : 0;
    for (int x = 0; x < reader->period; x++) {
        float weight[5];
        ge_msr_weights(x, field->shift, weight);
        for (int k = 0; k < 5; k++)
            reader->weights[x / 4][k][x % 4] = weight[k];
    }
}

/* Interpolates `count` nodes from x on to the height y. */
static void read_nodes(const struct ge_msr_field *field, int x, int y, int count,
                       float *restrict nodes)
{
    const float *top = ge_image_at(&field->image, 0, x, ge_msr_centre(y, field->shift) - 2);
    ptrdiff_t pitch = field->image.pitch;
    float w[5];
    ge_msr_weights(y, field->shift, w);
    for (const float *at = top; at < top + count; at++)
        *nodes++ = w[0] * at[0] + w[1] * at[pitch] + w[2] * at[2 * pitch] + w[3] * at[3 * pitch] +
                   w[4] * at[4 * pitch];
}

/* The field at `count` columns from x, which is a multiple of four. */
static void read_line(const struct field_reader *reader, int x, int y, int count, float *line)
{
    if (!reader->period) {
        memset(line, 0, sizeof(float) * (size_t)count);
        return;
    }
    int shift = reader->field->shift, first = ge_msr_centre(x, shift);
    if (!shift) {
        memcpy(line, ge_image_at(&reader->field->image, 0, x, y), sizeof(float) * (size_t)count);
        return;
    }
    alignas(64) float nodes[LINE];
    read_nodes(reader->field, first - 2, y, ge_msr_centre(x + count - 1, shift) - first + 5, nodes);
    for (int i = 0, wrap = reader->period - 1; i < count; i += 4) {
        const vquad *w = reader->weights[((x + i) & wrap) >> 2];
        const float *n = nodes + (ge_msr_centre(x + i, shift) - first);
        vquad v = w[0] * n[0] + w[1] * n[1] + w[2] * n[2] + w[3] * n[3] + w[4] * n[4];
        memcpy(line + i, &v, sizeof v);
    }
}

static void surround_span(const struct ge_msr_surround *args, const struct field_reader *wider,
                          struct ge_rect span)
{
    struct lines lines;
    alignas(64) float field[SPAN];
    sum_columns(&args->source, ge_rect_grow(span, args->radius), args->taps, &lines);
    read_line(wider, span.x, span.y, span.w, field);
    float *out = ge_image_at(&args->out, 0, span.x, span.y);
    for (int i = 0; i < span.w; i += GE_LANES) {
        const float *l = lines.light + i + args->radius, *c = lines.count + i + args->radius;
        const float *taps = args->taps + args->radius;
        vfloat light = v_load(l) * taps[0], count = v_load(c) * taps[0];
        for (int k = 1; k <= args->radius; k++) {
            light += (v_load(l - k) + v_load(l + k)) * taps[k];
            count += (v_load(c - k) + v_load(c + k)) * taps[k];
        }
        vfloat sum = v_or_zero(v_log2(light / count)) * args->weight;
        v_store_some(out + i, sum + v_load_some(field + i, span.w - i, 0), span.w - i);
    }
}

static int surround(const struct ge_call *call, const struct ge_msr_surround *args)
{
    struct ge_rect rect = args->out.rect;
    struct field_reader wider;
    begin_reading(&wider, &args->wider);
    for (int x = rect.x; x < rect.x + rect.w; x += SPAN) {
        if (ge_lane_beat(call->lane, call->err))
            return (int)call->err->status;
        for (int y = rect.y; y < rect.y + rect.h; y++)
            surround_span(args, &wider, ge_rect_clip((struct ge_rect){x, y, SPAN, 1}, rect));
    }
    return 0;
}

/* log2 u less the field, for at most a vector of columns. */
static inline vfloat reflectance(const float *in, const float *field, int count,
                                 struct ge_light_unit unit)
{
    return v_log2(v_to_light(v_load_some(in, count, NAN), unit)) - v_load_some(field, count, 0);
}

static void survey_row(const struct ge_light_image *in, const struct field_reader *reader, int y,
                       int cell, struct ge_rect points, float *out)
{
    alignas(64) float line[SPAN];
    int next = points.x * cell, end = next + (points.w - 1) * cell + 1;
    while (next < end) {
        int x = next & ~3, count = GE_MIN(SPAN, end - x);
        const float *samples = ge_image_at(&in->image, 0, x, y);
        read_line(reader, x, y, count, line);
        for (int i = 0; i < count; i += GE_LANES)
            v_store(line + i, reflectance(samples + i, line + i, count - i, *in->unit));
        for (; next < x + count; next += cell)
            *out++ = line[next - x] * GE_MSR_LN2;
    }
}

static int survey(const struct ge_call *call, const struct ge_light_image *in,
                  const struct ge_msr_field *field, int cell, const struct ge_image *part)
{
    (void)call;
    struct field_reader reader;
    begin_reading(&reader, field);
    for (int y = part->rect.y; y < part->rect.y + part->rect.h; y++)
        survey_row(in, &reader, y * cell, cell, part->rect, ge_image_at(part, 0, part->rect.x, y));
    return 0;
}

static int apply(const struct ge_call *call, const struct ge_light_image *in,
                 const struct ge_msr_field *field, const float *limits, const struct ge_image *out)
{
    (void)call;
    struct ge_msr_stretch stretch = ge_msr_stretch_of(limits);
    struct ge_light_unit unit = *in->unit;
    struct ge_rect rect = out->rect;
    struct field_reader reader;
    alignas(64) float line[SPAN];
    begin_reading(&reader, field);
    for (int y = rect.y; y < rect.y + rect.h; y++) {
        for (int x = rect.x; x < rect.x + rect.w; x += SPAN) {
            int count = GE_MIN(SPAN, rect.x + rect.w - x);
            const float *from = ge_image_at(&in->image, 0, x, y);
            float *to = ge_image_at(out, 0, x, y);
            ptrdiff_t ahead = y + 1 < rect.y + rect.h ? in->image.pitch : 0;
            read_line(&reader, x, y, count, line);
            for (int i = 0; i < count; i += GE_LANES) {
                __builtin_prefetch(from + i + ahead, 0, 2);
                vfloat t = reflectance(from + i, line + i, count - i, unit) * stretch.gain;
                t = v_clamp(t + stretch.offset, 0, 1);
                v_store_some(to + i, t * (255 * unit.step) + unit.lo, count - i);
            }
        }
    }
    return 0;
}

const struct ge_msr_kernels *GE_ISA(ge_msr_cpu)(void)
{
    static const struct ge_msr_kernels kernels = {shrink, surround, survey, apply};
    return &kernels;
}
