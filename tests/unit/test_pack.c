/* Quantising, overviews and predictors, against the contract worked out in double precision. */
#include <float.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/simd.h"
#include "tests/support/harness.h"
#include "tests/support/packing.h"

static int plane_count(const struct packing *packing)
{
    return packing->format.bands + packing->format.alpha + packing->format.mask;
}

static void paint(struct packing *packing, struct harness_case *random)
{
    const struct ge_block_format *format = &packing->format;
    size_t pixels = (size_t)packing->width * (size_t)packing->height;
    float *to = packing->planes = malloc(sizeof(float) * pixels * (size_t)plane_count(packing));
    assert_non_null(to);
    double lo = ge_type_min(format->type), span = ge_type_max(format->type) - lo;
    for (int plane = 0; plane < plane_count(packing); plane++) {
        for (size_t i = 0; i < pixels; i++) {
            int x = (int)(i % (size_t)packing->width), y = (int)(i / (size_t)packing->width);
            bool hole = harness_int(random, 0, 99) < (x + 2 * y < 200 + 30 * plane ? 98 : 3);
            double share = 0.5 + 0.52 * sin(x / 40.0 + plane) + harness_real(random, -0.02, 0.02);
            if (plane >= format->bands)
                *to++ = hole ? 0.0F : (float)harness_int(random, 1, x < 100 ? 1 : 255);
            else
                *to++ = hole ? NAN : (float)(lo + span * share);
        }
    }
}

static bool is_mask(const struct packing *packing, int plane)
{
    return plane == packing->format.bands + packing->format.alpha;
}

/* Whether `got` is a lawful way to store the valid value `want`. */
static bool stores(const struct packing *packing, int plane, double want, float got)
{
    const struct ge_block_format *format = &packing->format;
    if (is_mask(packing, plane))
        return got == (want > 0 ? 1.0F : 0.0F);
    bool cover = plane >= format->bands, avoids = !cover && format->has_nodata;
    if ((avoids && got == format->nodata) || (cover && (got > 0) != (want > 0)))
        return false;
    if (format->type == GE_FLOAT32)
        return fabs(got - want) <= 2e-6 * fmax(fabs(want), 1);
    want = GE_CLAMP(want, ge_type_min(format->type), ge_type_max(format->type));
    bool stepped = cover ? want < 1 : avoids && fabs(want - format->nodata) <= 0.51;
    return fabs(got - want) <= (stepped ? 1.01 : 0.51);
}

static void expect(const struct packing *packing, int level, int plane, double want, float got)
{
    const struct ge_block_format *format = &packing->format;
    float fill = format->has_nodata ? format->nodata : format->type == GE_FLOAT32 ? NAN : 0;
    if (isnan(want) ? (isnan(fill) ? isnan(got) : got == fill) : stores(packing, plane, want, got))
        return;
    fail_msg("level %d, plane %d of %s has %.9g for %.9g", level, plane, ge_type_name(format->type),
             got, want);
}

/* Returns the plane as it was stored, with NaN where it is invalid. */
static float *check_full(const struct packing *packing, const struct packed *packed, int plane,
                         struct ge_counts *counts)
{
    const struct ge_block_format *format = &packing->format;
    size_t pixels = (size_t)packing->width * (size_t)packing->height;
    bool band = plane < format->bands, scaled = band && packing->scaling;
    float gain = scaled ? packing->scaling[2 * (size_t)plane] : band ? 1 : packing->alpha_gain;
    float offset = scaled ? packing->scaling[2 * (size_t)plane + 1] : 0;
    float *got = packed_plane(packing, packed, 0, plane);
    for (size_t i = 0; i < pixels; i++) {
        volatile float product = packing->planes[plane * pixels + i] * gain; /* never fused */
        float want = product + offset;
        expect(packing, 0, plane, want, got[i]);
        got[i] = isnan(want) ? NAN : got[i];
        counts->valid += band && !isnan(want);
        counts->black += band && packing->ends && got[i] <= packing->ends[2 * (size_t)plane];
        counts->white += band && packing->ends && got[i] >= packing->ends[2 * (size_t)plane + 1];
        if (band && format->type != GE_FLOAT32)
            counts->clipped +=
                rintf(want) < ge_type_min(format->type) || rintf(want) > ge_type_max(format->type);
    }
    return got;
}

static void check_overview(const struct packing *packing, const struct packed *packed, int level,
                           int plane, const float *full)
{
    int width = ge_level_size(packing->width, level), side = 1 << level;
    int reach = packing->nearest ? 1 : side;
    float *got = packed_plane(packing, packed, level, plane);
    for (int i = 0; i < width * ge_level_size(packing->height, level); i++) {
        struct ge_rect under = {i % width * side, i / width * side, reach, reach};
        under = ge_rect_clip(under, (struct ge_rect){0, 0, packing->width, packing->height});
        double sum = 0, count = 0;
        for (int y = under.y; y < under.y + under.h; y++) {
            for (int x = under.x; x < under.x + under.w; x++) {
                float value = full[(size_t)y * packing->width + x];
                sum += isnan(value) ? 0 : value;
                count += !isnan(value);
            }
        }
        expect(packing, level, plane, count ? sum / count : NAN, got[i]);
    }
    free(got);
}

static void check_samples(const struct packing *packing, const struct packed *packed)
{
    struct ge_counts counts = {0};
    for (int plane = 0; plane < plane_count(packing); plane++) {
        float *full = check_full(packing, packed, plane, &counts);
        for (int level = 1; level < packing->levels; level++)
            check_overview(packing, packed, level, plane, full);
        free(full);
    }
    assert_memory_equal(&packed->counts, &counts, sizeof counts);
}

static void expect_same_blocks(const struct packed *a, const struct packed *b)
{
    assert_int_equal(a->count, b->count);
    assert_memory_equal(&a->counts, &b->counts, sizeof a->counts);
    int same = 0;
    for (const struct ge_block *x = a->blocks; x < a->blocks + a->count; x++)
        for (const struct ge_block *y = b->blocks; y < b->blocks + b->count; y++)
            same += x->level == y->level && x->plane == y->plane && x->column == y->column &&
                    x->row == y->row && memcmp(x->data, y->data, x->size) == 0;
    assert_int_equal(same, a->count);
}

/* The portable code, on the whole scene at once, must keep the contract. Then every back end and
 * instruction set, in tiles, must give the very same bytes. */
static void check(void **state, struct packing packing, struct harness_case *random)
{
    struct ge_lane *lane = harness_lane(state);
    paint(&packing, random);
    struct packing whole = packing;
    whole.tile_levels = 0;
    whole.by_band = false;
    ge_isa_limit(GE_ISA_PORTABLE);
    struct packed want = packing_run(harness_lane(&(void *){&harness_kinds[GE_CPU]}), &whole);
    bool cpu = lane->device->backend->kind == GE_CPU;
    if (cpu)
        check_samples(&whole, &want);
    for (int isa = cpu ? GE_ISA_PORTABLE : GE_ISA_AVX512; isa <= GE_ISA_AVX512; isa++) {
        ge_isa_limit((enum ge_isa)isa);
        struct packed got = packing_run(lane, &packing);
        expect_same_blocks(&got, &want);
        packed_free(&got);
    }
    packed_free(&want);
    free(packing.planes);
}

static void every_type_and_layout(void **state)
{
    static const float scaling[] = {1.1F, -0.3F, 0.7F, 0.01F, -1, 200},
                       ends[] = {1, 255, 20, 100, 0, 3};
    struct harness_case random = {.random = 1};
    for (int i = 0; i < 16; i++) {
        enum ge_type type = (enum ge_type)(i % 4);
        const float nodata[] = {ge_type_min(type), ge_type_max(type), type == GE_FLOAT32 ? NAN : 9};
        struct packing packing = {
            .format = {type, 256, harness_int(&random, 1, 3), .alpha = harness_int(&random, 0, 1),
                       .mask = harness_int(&random, 0, 1), .interleaved = i / 4 % 2,
                       .predictor = i < 8, .has_nodata = i % 5 != 0, .nodata = nodata[i % 3]},
            .width = harness_int(&random, 200, 540),
            .height = harness_int(&random, 1, 300),
            .scaling = harness_int(&random, 0, 1) ? scaling : NULL,
            .ends = ends,
            .alpha_gain = i % 3 ? 1 : 1.0F / 257,
            .levels = 3,
            .tile_levels = harness_int(&random, 0, 2),
            .by_band = i / 4 % 2 == 0 && harness_int(&random, 0, 1),
            .deflate = i % 7 == 3,
        };
        check(state, packing, &random);
    }
}

static void odd_shapes_and_deep_pyramids(void **state)
{
    static const struct {
        int width, height, block, levels, tile_levels;
    } shapes[] = {{1, 1, 256, 1, 0},     {1, 1025, 256, 4, 1},  {4099, 3, 256, 6, 2},
                  {512, 512, 256, 2, 2}, {1030, 37, 512, 3, 2}, {1025, 9, 1024, 2, 0}};
    struct harness_case random = {.random = 2};
    for (int i = 0; i < GE_COUNT(shapes); i++) {
        struct packing packing = {
            .format = {i % 2 ? GE_UINT8 : GE_FLOAT32, shapes[i].block, 1, .mask = true,
                       .predictor = true},
            .width = shapes[i].width,
            .height = shapes[i].height,
            .alpha_gain = 1,
            .levels = shapes[i].levels,
            .tile_levels = shapes[i].tile_levels,
        };
        check(state, packing, &random);
    }
}

static void nearest_overviews_pick_the_top_left(void **state)
{
    struct harness_case random = {.random = 3};
    for (int type = GE_UINT8; type <= GE_FLOAT32; type++) {
        struct packing packing = {
            .format = {(enum ge_type)type, 256, 1 + type % 2, .alpha = type < 2, .mask = true,
                       .interleaved = type == 1, .has_nodata = true, .nodata = 9},
            .width = 517 + type,
            .height = 43,
            .alpha_gain = 1,
            .levels = 5,
            .tile_levels = type % 3,
            .nearest = true,
        };
        check(state, packing, &random);
    }
}

/* Packs one row, and compares one level of the result bit for bit. Returns the clipped. */
static uint64_t expect_row(void **state, enum ge_type type, float nodata, int level, int count,
                           const float *given, const float *want)
{
    struct packing packing = {{type, 256, 1, .has_nodata = true, .nodata = nodata},
                              .width = count << level,
                              .height = 1,
                              .planes = (float *)given,
                              .levels = level + 1};
    struct packed packed = packing_run(harness_lane(state), &packing);
    float *got = packed_plane(&packing, &packed, level, 0);
    assert_memory_equal(got, want, sizeof(float) * (size_t)count);
    free(got);
    packed_free(&packed);
    return packed.counts.clipped;
}

static void valid_samples_step_off_nodata(void **state)
{
    assert_int_equal(expect_row(state, GE_UINT8, 0, 0, 7,
                                (float[]){NAN, 0, -0.4F, -3e38F, 1.6F, 255.4F, 255.6F},
                                (float[]){0, 1, 1, 1, 2, 255, 255}),
                     2);
    expect_row(state, GE_UINT16, 65535, 0, 3, (float[]){NAN, 65535, 1e9F},
               (float[]){65535, 65534, 65534});
    expect_row(state, GE_INT16, -9, 0, 2, (float[]){-9.2F, -8.8F}, (float[]){-10, -8});
    expect_row(state, GE_INT16, 0, 1, 3, (float[]){-5, 5, NAN, 7, NAN, NAN}, (float[]){-1, 7, 0});
    expect_row(state, GE_FLOAT32, 0, 0, 2, (float[]){NAN, 0}, (float[]){0, -FLT_MIN});
    expect_row(state, GE_FLOAT32, -9999, 0, 3, (float[]){-9999, -9998.999F, -9998.9F},
               (float[]){-9999.01F, -9998.99F, -9998.9F});
    expect_row(state, GE_FLOAT32, -FLT_MAX, 0, 1, (float[]){-FLT_MAX},
               (float[]){-FLT_MAX + FLT_MAX * 1e-6F});
}

static void floats_keep_their_extremes(void **state)
{
    const float extremes[] = {-0.0F, FLT_MAX, -FLT_MAX, FLT_TRUE_MIN, NAN};
    expect_row(state, GE_FLOAT32, NAN, 0, GE_COUNT(extremes), extremes, extremes);
    expect_row(state, GE_FLOAT32, NAN, 2, 1, (float[]){FLT_MAX, FLT_MAX, NAN, FLT_MAX},
               (float[]){FLT_MAX});
}

/* Each way to store a row, the means and the counts, in as few blocks as can be. */
static void few_blocks(void **state)
{
    static const float scaling[] = {0.7F, 0.01F, 1, 0}, ends[] = {20, 100, 0, 3};
    const struct packing cases[] = {
        {{GE_UINT8, 256, 2, .interleaved = true, .predictor = true}, .levels = 1},
        {{GE_UINT16, 256, 1, .mask = true}, .levels = 1},
        {{GE_FLOAT32, 256, 1, .predictor = true}, .levels = 2},
    };
    struct harness_case random = {.random = 4};
    for (int i = 0; i < GE_COUNT(cases); i++) {
        struct packing packing = cases[i];
        packing.width = 251 + i, packing.height = 7;
        packing.scaling = scaling, packing.ends = ends;
        check(state, packing, &random);
    }
}

int main(void)
{
    if (harness_is_simulated()) {
        const struct CMUnitTest few[] = {OPENCL_TEST(few_blocks)};
        return cmocka_run_group_tests(few, NULL, NULL);
    }
    const struct CMUnitTest tests[] = {
        HARNESS_TEST(every_type_and_layout),
        HARNESS_TEST(odd_shapes_and_deep_pyramids),
        HARNESS_TEST(nearest_overviews_pick_the_top_left),
        HARNESS_TEST(valid_samples_step_off_nodata),
        HARNESS_TEST(floats_keep_their_extremes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
