/* Places the blocks of large COGs, with made-up sizes and no file. */
#include <stdlib.h>

#include "io/write/layout.h"
#include "tests/support/harness.h"

#define BLOCK 512
#define START 5000

struct scenario {
    int side;
    int tile_levels;             /* that come along with each tile; the others come last */
    double ratio;                /* of encoded to raw size at full resolution */
    double overview_ratio;       /* 0: the same */
    double empty_from, empty_to; /* rows that hold nothing, as shares of the height */
    size_t memory;
    double turn; /* of a square footprint that touches the scene's sides, in degrees */
};

/* Shares of the file's size. */
struct outcome {
    double dead, rewritten, at_end;
};

struct sample_cog {
    struct scenario scenario;
    struct harness_case random;
    struct ge_grid grid;
    struct ge_cog_layout layout;
};

/* Whether the point, in shares of the scene's side, lies within the footprint. */
static bool in_footprint(double turn, double x, double y)
{
    double c = cos(turn * M_PI / 180), s = sin(turn * M_PI / 180), half = 0.5 / (c + s);
    x = fmin(x, 1) - 0.5;
    y = fmin(y, 1) - 0.5;
    return fabs(c * x + s * y) <= half && fabs(c * y - s * x) <= half;
}

static void arrive(struct sample_cog *sample_cog, int level, int column, int row)
{
    const struct scenario *is = &sample_cog->scenario;
    struct ge_block block = {level, 0, column, row, .encoded = true};
    int index = ge_grid_index(&sample_cog->grid, &block), side = ge_level_size(is->side, level);
    if (index < 0)
        return;
    double top = (double)row * BLOCK / side, bottom = fmin((row + 1.0) * BLOCK / side, 1);
    double empty = fmax(fmin(bottom, is->empty_to) - fmax(top, is->empty_from), 0);
    double raw = 2.0 * (bottom - top - empty) * side * GE_MIN(BLOCK, side - column * BLOCK);
    raw *= in_footprint(is->turn, (column + 0.5) * BLOCK / side, (row + 0.5) * BLOCK / side);
    double ratio = level && is->overview_ratio ? is->overview_ratio : is->ratio;
    ratio = fmin(ratio * harness_real(&sample_cog->random, 0.8, 1.2), 1);
    if (!ge_layout_place(&sample_cog->layout, index, 600 + (uint32_t)(raw * ratio)))
        ge_layout_hold(&sample_cog->layout, index);
    while (ge_layout_next(&sample_cog->layout) != GE_NO_BLOCK)
        continue;
    assert_true(sample_cog->layout.waiting <= is->memory);
}

static void arrive_in_tiles(struct sample_cog *sample_cog, int first, int levels)
{
    int span = 1 << (levels - 1), across = GE_DIV_UP(sample_cog->grid.level[first].columns, span);
    for (int tile = 0; tile < across * across; tile++)
        for (int level = 0, n = span; level < levels; level++, n /= 2)
            for (int i = 0; i < n * n; i++)
                arrive(sample_cog, first + level, tile % across * n + i % n,
                       tile / across * n + i / n);
}

static int by_offset(const void *a, const void *b)
{
    uint64_t x = ((const struct ge_placement *)a)->offset,
             y = ((const struct ge_placement *)b)->offset;
    return (x > y) - (x < y);
}

/* No two placed blocks overlap, and levels lie coarsest first. Returns their end. */
static uint64_t check_places(const struct sample_cog *sample_cog, const uint64_t *offsets)
{
    int count = sample_cog->grid.count;
    struct ge_placement *placements = malloc(sizeof *placements * (size_t)count);
    assert_non_null(placements);
    for (int i = 0; i < count; i++) {
        struct ge_placement placement = sample_cog->layout.placements[i];
        placements[i] =
            (struct ge_placement){offsets ? offsets[i] : placement.offset, placement.size, i};
    }
    qsort(placements, (size_t)count, sizeof *placements, by_offset);
    uint64_t end = START;
    for (int i = 0, level = GE_MAX_LEVELS; i < count; i++) {
        if (!offsets && !placements[i].offset)
            continue;
        assert_true(placements[i].offset >= end);
        assert_true(ge_grid_block(&sample_cog->grid, placements[i].next).level <= level);
        level = ge_grid_block(&sample_cog->grid, placements[i].next).level;
        end = placements[i].offset + placements[i].size;
    }
    free(placements);
    return end;
}

static struct outcome settle(const struct sample_cog *sample_cog)
{
    uint64_t *offsets = malloc(sizeof *offsets * (size_t)sample_cog->grid.count);
    assert_non_null(offsets);
    check_places(sample_cog, NULL);
    uint64_t size = ge_layout_settle(&sample_cog->layout, offsets);
    assert_int_equal(check_places(sample_cog, offsets), size);
    struct outcome outcome = {.dead = 1 - (START + sample_cog->layout.bytes) / (double)size};
    for (int i = 0; i < sample_cog->grid.count; i++) {
        struct ge_placement placement = sample_cog->layout.placements[i];
        double share = placement.offset == offsets[i] ? 0 : placement.size / (double)size;
        outcome.at_end += share;
        outcome.rewritten += placement.offset && i >= sample_cog->grid.level[0].first ? share : 0;
    }
    free(offsets);
    assert_true(outcome.dead < 0.03);
    return outcome;
}

static struct outcome play(struct scenario scenario)
{
    struct ge_writer_spec spec = {.width = scenario.side, .height = scenario.side, .levels = 1};
    spec.blocks = (struct ge_block_format){GE_UINT16, BLOCK, .bands = 1};
    while (ge_level_size(scenario.side, spec.levels - 1) > BLOCK)
        spec.levels++;
    struct sample_cog sample_cog = {scenario, {.random = 7}, .grid = ge_grid_of(&spec)};
    uint64_t worst = (uint64_t)sample_cog.grid.count * (ge_block_bytes(&spec.blocks, 0) + 2000);
    assert_true(
        ge_layout_init(&sample_cog.layout, &sample_cog.grid, START, worst, scenario.memory));
    for (int level = 0; level < spec.levels; level += scenario.tile_levels)
        arrive_in_tiles(&sample_cog, level, GE_MIN(scenario.tile_levels, spec.levels - level));
    struct outcome outcome = settle(&sample_cog);
    ge_layout_free(&sample_cog.layout);
    return outcome;
}

static void full_resolution_is_written_once(void **state)
{
    (void)state;
    const size_t memory = 64 * GE_MIB;
    const struct scenario usual[] = {
        {20000, 3, 0.65, .memory = memory},
        {20000, 2, 0.65, .memory = memory},
        {20000, 1, 0.65, .memory = 2 * memory},
        {64000, 3, 0.65, .memory = memory},
        {64000, 2, 0.4, .memory = 2 * memory},
        {20000, 3, 1.3, .memory = memory},
        {20000, 3, 0.1, .memory = memory},
        {20000, 3, 0.3, 0.42, .memory = memory},
        {20000, 3, 0.2, 0.4, .memory = memory},
        {20000, 3, 0.6, .empty_to = 0.4, .memory = memory},
        {20000, 3, 0.6, .memory = memory, .turn = 13},
        {20000, 3, 0.6, .memory = memory, .turn = 45},

        {64000, 3, 0.6, .empty_to = 0.3, .memory = memory},
        {7000, 3, 0.65, .memory = memory},
    };
    for (int i = 0; i < GE_COUNT(usual); i++) {
        struct outcome outcome = play(usual[i]);
        assert_true(outcome.rewritten == 0);
        assert_true(outcome.at_end < 0.05);
    }
}

static void a_collar_too_large_for_memory_moves_little(void **state)
{
    (void)state;
    struct scenario huge = {64000, 3, 0.6, .memory = 64 * GE_MIB, .turn = 13};
    assert_true(play(huge).rewritten < 0.05);
}

static void small_outputs_leave_no_gap(void **state)
{
    (void)state;
    struct outcome outcome = play((struct scenario){5000, 3, 0.65, .memory = 128 * GE_MIB});
    assert_true(outcome.dead == 0 && outcome.rewritten == 0);
}

/* play() holds each to the order, the dead space and the memory. */
static void wrong_forecasts_are_mended(void **state)
{
    (void)state;
    struct harness_case random = {.random = 8};
    int mended = 0;
    for (int i = 0; i < 300; i++) {
        double from = harness_real(&random, -0.5, 1);
        struct scenario scenario = {
            .side = harness_int(&random, 1, 15000),
            .tile_levels = harness_int(&random, 1, 4),
            .ratio = pow(10, harness_real(&random, -2.5, 0)),
            .overview_ratio = pow(10, harness_real(&random, -2.5, 0)),
            .empty_from = from,
            .empty_to = from + harness_real(&random, 0, 1),
            .memory = (size_t)1 << harness_int(&random, 10, 26),
        };
        mended += play(scenario).rewritten > 0;
    }
    assert_in_range(mended, 30, 270);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(full_resolution_is_written_once),
        cmocka_unit_test(a_collar_too_large_for_memory_moves_little),
        cmocka_unit_test(small_outputs_leave_no_gap),
        cmocka_unit_test(wrong_forecasts_are_mended),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
