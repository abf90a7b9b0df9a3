/* Places the blocks of large COGs, with made-up sizes and no file. */
#include <stdlib.h>

#include "io/write/layout.h"
#include "tests/support/harness.h"

#define BLOCK 512
#define START 5000

static struct ge_grid draw_grid(struct harness_case *random)
{
    struct ge_writer_spec spec = {.width = harness_int(random, 1, 15000),
                                  .height = harness_int(random, 1, 15000),
                                  .levels = 1};
    spec.blocks = (struct ge_block_format){GE_UINT16, BLOCK, .bands = harness_int(random, 1, 4)};
    spec.blocks.mask = harness_int(random, 0, 1);
    while (ge_level_size(GE_MAX(spec.width, spec.height), spec.levels - 1) > BLOCK)
        spec.levels++;
    return ge_grid_of(&spec);
}

/* Brings the blocks in a random order, and returns how many got offsets before the end. */
static int bring_blocks(struct ge_cog_layout *layout, const uint32_t *sizes,
                        struct harness_case *random)
{
    int count = layout->grid->count, placed = 0, *order = calloc((size_t)count, sizeof *order);
    assert_non_null(order);
    for (int i = 0, reach = harness_int(random, 0, 200); i < count; i++) {
        int other = harness_int(random, GE_MAX(i - reach, 0), i);
        order[i] = order[other];
        order[other] = i;
    }
    for (int i = 0; i < count; i++) {
        if (ge_layout_place(layout, order[i], sizes[order[i]]))
            placed++;
        else
            ge_layout_hold(layout, order[i], sizes[order[i]]);
        while (ge_layout_take_due(layout) != GE_NO_BLOCK)
            placed++;
    }
    free(order);
    return placed;
}

/* The blocks lie in order, and none overlaps another. Returns their end. */
static uint64_t check_order(const struct ge_cog_layout *layout, const uint32_t *sizes)
{
    uint64_t end = START;
    for (int i = 0; i < layout->grid->count; i++) {
        assert_true(layout->placements[i].offset >= end);
        end = layout->placements[i].offset + sizes[i];
    }
    return end;
}

static void check_layout(const struct ge_grid *grid, const uint32_t *sizes, uint64_t used,
                         struct harness_case *random)
{
    struct ge_cog_layout staged, waiting;
    assert_true(ge_layout_init(&staged, grid, GE_DEFLATE, START));
    assert_true(ge_layout_init(&waiting, grid, GE_DEFLATE, START));
    staged.staged = true;
    assert_int_equal(bring_blocks(&staged, sizes, random), grid->count);
    assert_int_equal(bring_blocks(&waiting, sizes, random), 0);
    assert_true(check_order(&staged, sizes) <= staged.staged_end);

    uint64_t size = ge_layout_settle(&staged);
    assert_int_equal(check_order(&staged, sizes), size);
    assert_int_equal(ge_layout_settle(&waiting), size);
    assert_true(size - used <= (used < 32 * GE_MIB ? 0 : used / 50));
    for (int i = 0; i < grid->count; i++) {
        assert_int_equal(ge_layout_take_due(&waiting), i);
        assert_int_equal(waiting.placements[i].offset, staged.placements[i].offset);
    }
    for (int i = 0; i < staged.segment_count; i++)
        assert_true(staged.segments[i].settled <= staged.segments[i].staged);
    ge_layout_free(&staged);
    ge_layout_free(&waiting);
}

static void offsets_depend_only_on_the_sizes(void **state)
{
    (void)state;
    struct harness_case random = {.random = 8};
    for (int round = 0; round < 200; round++) {
        struct ge_grid grid = draw_grid(&random);
        uint32_t *sizes = malloc(sizeof *sizes * (size_t)grid.count);
        assert_non_null(sizes);
        uint64_t used = START;
        double ratio = pow(10, harness_real(&random, -3, 0.5)); /* at times, nothing compresses */
        for (int i = 0; i < grid.count; used += sizes[i++]) {
            double most = (double)ge_layout_bound(&grid, GE_DEFLATE, i);
            sizes[i] = (uint32_t)fmin(20 + most * ratio * harness_real(&random, 0.5, 1.5), most);
        }
        check_layout(&grid, sizes, used, &random);
        free(sizes);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(offsets_depend_only_on_the_sizes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
