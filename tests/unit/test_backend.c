/* Memory, copies, unpacking, resampling and surveys, on every back end. */
#include <stdlib.h>

#include "kernels/pack/resample.h"
#include "kernels/pack/unpack.h"
#include "kernels/simd.h"
#include "kernels/survey/survey.h"
#include "tests/support/harness.h"

/* Pinned memory lets a test read and write what the kernels see. OpenCL's see a copy. */
struct rig {
    struct ge_lane *lane;
    const struct ge_backend *backend;
    struct ge_error err;
    struct harness_case dice;
    int count;
    struct {
        void *memory, *copy;
        size_t size;
    } pinned[8];
};

static struct rig rig_open(void **state)
{
    struct ge_lane *lane = harness_lane(state);
    return (struct rig){.lane = lane, .backend = lane->device->backend};
}

static void ok(struct rig *rig, int status)
{
    if (status)
        fail_msg("%s", rig->err.text);
}

static void finish(struct rig *rig, int status)
{
    ok(rig, status);
    for (int i = 0; i < rig->count; i++)
        if (rig->pinned[i].copy)
            ok(rig, rig->backend->copy(rig->lane, rig->pinned[i].memory, rig->pinned[i].copy,
                                       rig->pinned[i].size, &rig->err));
    ok(rig, rig->backend->wait(rig->lane, &rig->err));
}

static void *pin(struct rig *rig, size_t size)
{
    void *memory;
    assert_in_range(rig->count, 0, GE_COUNT(rig->pinned) - 1);
    ok(rig, rig->backend->alloc_pinned(rig->lane->device, size, &memory, &rig->err));
    assert_int_equal((uintptr_t)memory % 256, 0);
    rig->pinned[rig->count].memory = memory;
    rig->pinned[rig->count].copy = NULL;
    rig->pinned[rig->count++].size = size;
    return memset(memory, 0x7e, size);
}

/* What kernels must be given for memory from pin(), or for NULL. */
static void *seen(struct rig *rig, const void *memory)
{
    for (int i = 0; i < rig->count && rig->backend->kind == GE_OPENCL; i++) {
        void **copy = &rig->pinned[i].copy;
        if (rig->pinned[i].memory != memory)
            continue;
        ok(rig, rig->backend->alloc(rig->lane->device, rig->pinned[i].size, copy, &rig->err));
        ok(rig, rig->backend->copy(rig->lane, *copy, memory, rig->pinned[i].size, &rig->err));
        return *copy;
    }
    return (void *)memory;
}

static struct ge_image seen_image(struct rig *rig, struct ge_image image)
{
    image.data = seen(rig, image.data);
    return image;
}

static void unpin_all(struct rig *rig)
{
    for (int i = 0; i < rig->count; i++) {
        rig->backend->free_pinned(rig->lane->device, rig->pinned[i].memory, rig->pinned[i].size);
        rig->backend->free(rig->lane->device, rig->pinned[i].copy);
    }
    rig->count = 0;
}

static struct ge_image pin_image(struct rig *rig, struct ge_rect rect, int bands)
{
    return ge_image_over(pin(rig, ge_image_bytes(rect.w, rect.h, bands)), rect, bands);
}

#define FOR_SAMPLES(image)                                                                         \
    for (int band = 0; band < (image).bands; band++)                                               \
        for (int y = (image).rect.y; y < (image).rect.y + (image).rect.h; y++)                     \
            for (int x = (image).rect.x; x < (image).rect.x + (image).rect.w; x++)

static void assert_near(float got, double want, double bound)
{
    if (isnan(want) ? !isnan(got) : !(fabs(got - want) <= bound))
        fail_msg("%.9g is not %.9g", got, want);
}

static void copies_views_through_the_device(void **state)
{
    struct rig rig = rig_open(state);
    struct ge_rect all = {8, 4, 700, 400}, part = {12, 9, 45, 17};
    struct ge_image from = pin_image(&rig, all, 3), back = pin_image(&rig, part, 2);
    FOR_SAMPLES(from)
    {
        *ge_image_at(&from, band, x, y) = (float)(band + 3 * (x + 1000 * y));
    }
    void *memory;
    ok(&rig, rig.backend->alloc(rig.lane->device, 16 * GE_KIB, &memory, &rig.err));
    struct ge_image view = ge_image_view(&from, part, 1, 2);
    for (int gap = 0; gap <= 4; gap += 4) {
        struct ge_image there = ge_image_over(memory, part, 2);
        there.plane += gap;
        memset(back.data, 0, ge_image_bytes(part.w, part.h, 2));
        ok(&rig, rig.backend->mark(rig.lane, 0, &rig.err));
        ok(&rig, rig.backend->copy_image(rig.lane, &there, &view, &rig.err));
        ok(&rig, rig.backend->copy_image(rig.lane, &back, &there, &rig.err));
        finish(&rig, rig.backend->mark(rig.lane, GE_MAX_MARKS - 1, &rig.err));
        assert_true(rig.backend->elapsed(rig.lane, 0, GE_MAX_MARKS - 1) > 0);
        FOR_SAMPLES(back)
        {
            assert_near(*ge_image_at(&back, band, x, y), *ge_image_at(&view, band, x, y), 0);
        }
    }
    rig.backend->free(rig.lane->device, memory);
    unpin_all(&rig);
}

static void outlives_a_refused_allocation(void **state)
{
    struct rig rig = rig_open(state);
    void *memory;
    assert_int_equal(rig.backend->alloc(rig.lane->device, 4096 * GE_GIB, &memory, &rig.err),
                     GE_ERR_DEVICE_MEMORY);
    assert_non_null(strstr(rig.err.text, "engine.device_memory"));
    finish(&rig, rig.backend->alloc(rig.lane->device, 1, &memory, &rig.err));
    rig.backend->free(rig.lane->device, memory);
}

static void draw_samples(struct rig *rig, void *samples, enum ge_type type, size_t count)
{
    static const float odd[] = {NAN, INFINITY, -INFINITY, -1.5F, 1e-42F, FLT_MAX, 0.25F};
    for (size_t i = 0; i < count; i++) {
        bool small = harness_int(&rig->dice, 0, 1);
        int value = harness_int(&rig->dice, 0, small ? 7 : 65535);
        if (type == GE_UINT8)
            ((uint8_t *)samples)[i] = (uint8_t)value;
        else if (type != GE_FLOAT32)
            ((uint16_t *)samples)[i] = (uint16_t)value;
        else
            ((float *)samples)[i] = small ? (float)value : odd[value % GE_COUNT(odd)];
    }
}

static double raw_sample(const struct ge_unpack *unpack, int plane, int x, int y)
{
    struct ge_rect rect = unpack->out.rect;
    int index = (plane * rect.h + y - rect.y) * unpack->out.pitch + x - rect.x;
    return ge_sample_at(unpack->samples, unpack->type, (size_t)index);
}

static bool is_outside(const struct ge_unpack *unpack, int band, int x, int y)
{
    struct ge_outline outline = ge_unpack_outline(unpack, band);
    int row = y - unpack->out.rect.y, column = x - unpack->out.rect.x;
    return x < outline.first_x[row] || x >= outline.end_x[row] || y < outline.first_y[column] ||
           y >= outline.end_y[column];
}

static void draw_fill(struct rig *rig, struct ge_unpack *unpack, struct ge_rect rect)
{
    struct ge_bounds *bounds = pin(rig, 2 * sizeof *bounds);
    bounds[0] = (struct ge_bounds){2, 200}, bounds[1] = (struct ge_bounds){-FLT_MAX, 6};
    int32_t *at = pin(rig, 2 * ge_outline_length(rect) * sizeof *at);
    unpack->bounds = bounds;
    unpack->outlines = at;
    for (int side = 0; side < 8; side++) {
        bool rows = side % 4 < 2;
        int edge = rows ? rect.x + side % 2 * rect.w : rect.y + side % 2 * rect.h;
        for (int i = 0; i < (rows ? rect.h : rect.w); i++)
            *at++ = edge + harness_int(&rig->dice, -3, 3);
    }
}

static double unpacked(const struct ge_unpack *unpack, int band, int x, int y)
{
    double value = raw_sample(unpack, band, x, y);
    if (unpack->nodata && value == unpack->nodata[band])
        return NAN;
    if (unpack->bounds && (value < unpack->bounds[band].least || value > unpack->bounds[band].most))
        return NAN;
    if (unpack->outlines && is_outside(unpack, band, x, y))
        return NAN;
    for (int i = 0; i < unpack->masks; i++) {
        double cover = raw_sample(unpack, unpack->out.bands + i, x, y);
        if (!isfinite(cover) || cover <= 0)
            return NAN;
    }
    if (unpack->transform != GE_TRANSFORM_NONE)
        value = unpack->transform == GE_TRANSFORM_DB ? 10 * log10(value) : sqrt(value);
    return isfinite(value) ? value : NAN;
}

static void check_unpack(struct rig *rig, enum ge_type type, enum ge_transform transform, int masks)
{
    struct ge_rect rect = {16, 8, harness_int(&rig->dice, 9, harness_is_simulated() ? 20 : 300), 0};
    rect.h = harness_int(&rig->dice, 5, 21);
    size_t count = ge_image_bytes(rect.w, rect.h, 2 + masks) / sizeof(float);
    void *samples = pin(rig, count * ge_type_size(type));
    float *nodata = pin(rig, 2 * sizeof(float));
    draw_samples(rig, samples, type, count);
    nodata[0] = 3, nodata[1] = NAN;
    struct ge_unpack unpack = {.samples = samples, .type = type, .masks = masks};
    unpack.nodata = masks == 1 ? NULL : nodata;
    unpack.transform = transform;
    if ((masks + (int)transform) % 2)
        draw_fill(rig, &unpack, rect);
    unpack.out = pin_image(rig, rect, 2);
    unpack.masks_out = pin_image(rig, (struct ge_rect){20, 12, rect.w - 4, 1}, masks);
    struct ge_unpack given = unpack;
    given.samples = seen(rig, samples), given.nodata = seen(rig, unpack.nodata);
    given.bounds = seen(rig, unpack.bounds), given.outlines = seen(rig, unpack.outlines);
    given.out = seen_image(rig, unpack.out), given.masks_out = seen_image(rig, unpack.masks_out);
    finish(rig, rig->backend->unpack(rig->lane, &given, &rig->err));
    FOR_SAMPLES(unpack.out)
    {
        double want = unpacked(&unpack, band, x, y);
        assert_near(*ge_image_at(&unpack.out, band, x, y), want,
                    transform == GE_TRANSFORM_NONE ? 0 : 1e-6 * (1 + fabs(want)));
    }
    FOR_SAMPLES(unpack.masks_out)
    {
        double want = raw_sample(&unpack, 2 + band, x, y);
        assert_near(*ge_image_at(&unpack.masks_out, band, x, y), isfinite(want) ? want : 0, 0);
    }
    unpin_all(rig);
}

static void unpacks_every_type_and_transform(void **state)
{
    struct rig rig = rig_open(state);
    for (int isa = rig.backend->is_host ? 0 : GE_ISA_AVX512; isa <= GE_ISA_AVX512; isa++) {
        ge_isa_limit(isa);
        for (int type = GE_UINT8; type <= GE_FLOAT32; type++)
            for (int transform = GE_TRANSFORM_NONE; transform <= GE_TRANSFORM_SQRT; transform++)
                for (int masks = 0; masks <= 2; masks++)
                    if (!harness_is_simulated() || masks == (type + transform) % 3)
                        check_unpack(&rig, type, transform, masks);
    }
}

static double kernel_weight(enum ge_resampling method, double distance)
{
    double d = fabs(distance);
    if (method == GE_BILINEAR)
        return fmax(1 - d, 0);
    return d < 1 ? (1.5 * d - 2.5) * d * d + 1 : d < 2 ? ((2.5 - 0.5 * d) * d - 4) * d + 2 : 0;
}

static double resampled(const struct ge_resample *call, enum ge_resampling method, int band, int x,
                        int y)
{
    const struct ge_placement *at = &call->placement;
    double u = (x + 0.5) * ge_axis_scale(&at->x) + ge_axis_shift(&at->x);
    double v = (y + 0.5) * ge_axis_scale(&at->y) + ge_axis_shift(&at->y);
    int column = (int)floor(u + 2e-6), row = (int)floor(v + 2e-6);
    struct ge_image unmasked = ge_resample_unmasked(call);
    if (method == GE_NEAREST || isnan(ge_image_get(&call->in, band, column, row)))
        return ge_image_get(&unmasked, band, column, row);
    int taps = ge_tap_count(method), left = (int)floor(u - 0.5) + 1 - taps / 2,
        top = (int)floor(v - 0.5) + 1 - taps / 2;
    double sum = 0, weights = 0;
    for (int j = top; j < top + taps; j++) {
        for (int i = left; i < left + taps; i++) {
            double sample = ge_image_get(&call->in, band, i, j);
            double weight = kernel_weight(method, i + 0.5 - u) * kernel_weight(method, j + 0.5 - v);
            if (isnan(sample) && method == GE_CUBIC && ge_rect_has(ge_placement_rect(at), i, j))
                return resampled(call, GE_BILINEAR, band, x, y);
            sum += isnan(sample) ? 0 : sample * weight;
            weights += isnan(sample) ? 0 : weight;
        }
    }
    return sum / weights;
}

/* The file ends inside the image as often as not. With `huge`, a cubic's sums overflow. */
static void check_resample(struct rig *rig, enum ge_resampling method, double scale, bool huge)
{
    struct harness_case *dice = &rig->dice;
    struct ge_rect rect = {4 * harness_int(dice, 0, 9), 8,
                           harness_int(dice, 1, harness_is_simulated() ? 20 : 600), 0};
    rect.h = harness_int(dice, 1, 37);
    struct ge_resample call = {.limits = {huge ? -FLT_MAX : 0, huge ? FLT_MAX : 1000}};
    call.placement = (struct ge_placement){.resampled = true, .method = method};
    for (int i = 0; i < 2; i++) {
        double shift = harness_int(dice, -40, 16) / 8.0, pixels = i ? rect.h : rect.w;
        int samples = 1 + (int)(pixels * scale * harness_real(dice, 0.9, 2));
        *(i ? &call.placement.y : &call.placement.x) = ge_axis_make(scale, shift, samples + 8);
    }
    call.in = pin_image(
        rig, ge_placement_samples(&call.placement, rect, ge_placement_reach(&call.placement)), 2);
    FOR_SAMPLES(call.in)
    {
        bool invalid = band && (harness_int(dice, 0, 40) == 0 || (x + y) % 50 > 30);
        *ge_image_at(&call.in, band, x, y) =
            invalid ? NAN : (float)harness_real(dice, call.limits.least, call.limits.most);
    }
    if (method != GE_NEAREST && harness_int(dice, 0, 1)) {
        struct ge_image unmasked = pin_image(rig, call.in.rect, 2);
        call.unmasked = unmasked.data;
        FOR_SAMPLES(unmasked)
        {
            *ge_image_at(&unmasked, band, x, y) = *ge_image_at(&call.in, band, x, y);
            if (harness_int(dice, 0, 30) == 0)
                *ge_image_at(&call.in, band, x, y) = NAN;
        }
    }
    call.out = pin_image(rig, rect, 2);
    call.masks = harness_int(dice, 0, 2);
    call.type = GE_UINT16;
    uint16_t *masks = pin(rig, 2 * sizeof *masks * (size_t)call.out.plane);
    for (int64_t i = 0; i < 2 * call.out.plane; i++)
        masks[i] = (uint16_t)harness_int(dice, 0, 9);
    call.mask_samples = masks;
    struct ge_resample given = call;
    given.in = seen_image(rig, call.in), given.out = seen_image(rig, call.out);
    given.unmasked = seen(rig, call.unmasked), given.mask_samples = seen(rig, masks);
    finish(rig, rig->backend->resample(rig->lane, &given, &rig->err));
    FOR_SAMPLES(call.out)
    {
        double want = resampled(&call, method, band, x, y),
               got = *ge_image_at(&call.out, band, x, y);
        for (int i = 0; i < call.masks; i++)
            want = masks[ge_image_at(&call.out, i, x, y) - call.out.data] ? want : NAN;
        if (huge)
            assert_true(isnan(want) ? isnan(got) : isfinite(got));
        else
            assert_near(got, isnan(want) ? NAN : GE_CLAMP(want, 0, 1000),
                        method == GE_NEAREST ? 0 : 1e-3);
    }
    unpin_all(rig);
}

static void resamples_by_any_ratio(void **state)
{
    static const double scales[] = {0.5, 0.25, 1 / 6.0, 1 / 3.0, 0.4137, 0.9999, 1, 1.4, 0.01};
    struct rig rig = rig_open(state);
    for (int isa = rig.backend->is_host ? 0 : GE_ISA_AVX512; isa <= GE_ISA_AVX512; isa++) {
        ge_isa_limit(isa);
        for (int method = GE_CUBIC; method <= GE_NEAREST; method++)
            for (int i = 0; i <= GE_COUNT(scales); i += harness_is_simulated() ? 4 : 1)
                check_resample(&rig, method, scales[i % GE_COUNT(scales)], i == GE_COUNT(scales));
    }
}

static void survey_step_is_the_smallest_that_fits(void **state)
{
    (void)state;
    assert_int_equal(ge_survey_step(1, 1), 1);
    assert_int_equal(ge_survey_step(512, 512), 1);
    assert_int_equal(ge_survey_step(513, 512), 2);
    assert_int_equal(ge_survey_step(8192, 8192), 16);
    assert_int_equal(ge_survey_step(8193, 8192), 17);
    assert_int_equal(ge_survey_step(GE_MAX_SIDE, 1), 4);
    assert_int_equal(ge_survey_step(GE_MAX_SIDE, GE_MAX_SIDE), 2048);
}

static double mean_of_box(const struct ge_image *in, int band, int x, int y, int box)
{
    double sum = 0, count = 0;
    for (int i = 0; i < box * box; i++) {
        float value = ge_image_get(in, band, x + i % box, y + i / box);
        if (!isnan(value))
            sum += value, count++;
    }
    return count ? sum / count : NAN;
}

static void samples_points_and_boxes(void **state)
{
    static const int sizes[][2] = {{1, 1}, {7, 1}, {2, 2}, {9, 5}, {21, 21}, {150, 150}};
    struct rig rig = rig_open(state);
    const int end = harness_is_simulated() ? 4 : GE_COUNT(sizes);
    for (int k = harness_is_simulated(); k < end; k += 1 + harness_is_simulated()) {
        int cell = sizes[k][0], box = sizes[k][1];
        struct ge_image in = pin_image(&rig, (struct ge_rect){256, 512, 203, 111}, 2);
        struct ge_image part = pin_image(&rig, ge_rect_cells(in.rect, cell), 2);
        FOR_SAMPLES(in)
        {
            *ge_image_at(&in, band, x, y) =
                x + y < 840 || x % 11 == band ? NAN : (float)harness_real(&rig.dice, -1, 1);
        }
        const struct ge_image from = seen_image(&rig, in), to = seen_image(&rig, part);
        finish(&rig, rig.backend->sample(rig.lane, &from, cell, box, &to, &rig.err));
        FOR_SAMPLES(part)
        {
            assert_near(*ge_image_at(&part, band, x, y),
                        mean_of_box(&in, band, x * cell, y * cell, box), box == 1 ? 0 : 1e-7);
        }
        unpin_all(&rig);
    }
}

/* Signed, repeated, close together, of every size, nearly absent and absent. */
static float draw_surveyed(struct rig *rig, int plane)
{
    double x = harness_real(&rig->dice, -1, 1);
    switch (plane % 6) {
    case 0:
        return x > 0.8 ? NAN : (float)(x * x * x * 1e4);
    case 1:
        return roundf((float)(1000 + 20 * x));
    case 2:
        return (float)(1 + 1e-6 * x);
    case 3:
        return (float)copysign(exp2(fabs(x) * 276 - 149), x);
    case 4:
        return x > 0.9 ? -7.5F : NAN;
    default:
        return NAN;
    }
}

static int by_value(const void *a, const void *b)
{
    return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

static void check_percentiles(struct rig *rig, int width, int height, int planes, double low,
                              double high)
{
    struct ge_rect rect = {0, 0, width, height};
    struct ge_percentiles args = {.stride = 3};
    const struct ge_percents percents = {1, {low, high}};
    args.summary = pin_image(rig, rect, planes);
    args.out = pin(rig, 3 * sizeof(float) * (size_t)planes);
    size_t scratch = ge_percentiles_scratch(rig->backend->kind, width, height, planes);
    ok(rig, rig->backend->alloc(rig->lane->device, scratch, &args.scratch, &rig->err));
    float *sorted = pin(rig, sizeof(float) * (size_t)ge_rect_area(rect));
    float(*want)[2] = pin(rig, sizeof *want * (size_t)planes);
    for (int plane = 0; plane < planes; plane++) {
        struct ge_image one = ge_image_view(&args.summary, rect, plane, 1);
        int count = 0;
        FOR_SAMPLES(one)
        {
            sorted[count] = *ge_image_at(&one, band, x, y) = draw_surveyed(rig, plane);
            count += !isnan(sorted[count]);
        }
        qsort(sorted, (size_t)count, sizeof *sorted, by_value);
        want[plane][0] = count ? sorted[(int)floor(low / 100 * (count - 1) + 0.5)] : NAN;
        want[plane][1] = count ? sorted[(int)floor(high / 100 * (count - 1) + 0.5)] : NAN;
    }
    struct ge_percentiles given = {seen_image(rig, args.summary), seen(rig, args.out), args.stride,
                                   args.scratch};
    finish(rig, rig->backend->percentiles(rig->lane, &given, &percents, &rig->err));
    for (int plane = 0; plane < planes; plane++)
        for (int side = 0; side < 2; side++)
            assert_near(args.out[3 * plane + side], want[plane][side], 0);
    rig->backend->free(rig->lane->device, args.scratch);
    unpin_all(rig);
}

static void percentiles_match_a_sort(void **state)
{
    struct rig rig = rig_open(state);
    check_percentiles(&rig, 1, 1, 6, 0, 100);
    check_percentiles(&rig, 37, 3, 6, 0, 100);
    if (harness_is_simulated())
        return;
    check_percentiles(&rig, 1, 1001, 6, 50, 50);
    check_percentiles(&rig, 301, 207, 6, 0.1, 99.9);
    check_percentiles(&rig, 512, 512, 1, 2, 98);
    check_percentiles(&rig, 13, 2, 259, 25, 75);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        HARNESS_TEST(copies_views_through_the_device),
        cmocka_unit_test_prestate(outlives_a_refused_allocation, &harness_kinds[GE_CUDA]),
        OPENCL_TEST(outlives_a_refused_allocation),
        HARNESS_TEST(unpacks_every_type_and_transform),
        HARNESS_TEST(resamples_by_any_ratio),
        cmocka_unit_test(survey_step_is_the_smallest_that_fits),
        HARNESS_TEST(samples_points_and_boxes),
        HARNESS_TEST(percentiles_match_a_sort),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
