/* JPEG and WebP code a picture in cells of 16 x 16 pixels, and decoders blend colour a little way
 * across their borders. So the valid area first grows by a few rings of pixels. Then each pixel
 * that is left takes the mean of the smallest square of its cell's quadtree that has any colour. */
#include "io/write/inpaint.h"

#include <string.h>

#include "base/common.h"

#define CELL 16
#define MOST_CELLS (1024 / CELL) /* along a side */
#define RINGS 2                  /* one sample of halved colour */

enum coverage { EMPTY, PARTIAL, FULL };

struct color_sum {
    int count, band[GE_MAX_PICTURE_BANDS];
};

static size_t index_of(const struct ge_canvas *canvas, int x, int y)
{
    return (size_t)y * (size_t)canvas->side + (size_t)x;
}

static void add_pixel(const struct ge_canvas *canvas, size_t index, struct color_sum *sum)
{
    sum->count++;
    for (int band = 0; band < canvas->bands; band++)
        sum->band[band] += canvas->pixels[index * (size_t)canvas->bands + (size_t)band];
}

static void paint_square(const struct ge_canvas *canvas, int x, int y, int side,
                         const struct color_sum *sum)
{
    size_t bands = (size_t)canvas->bands;
    uint8_t *first = canvas->pixels + index_of(canvas, x, y) * bands;
    for (size_t band = 0; band < bands; band++) {
        uint8_t mean = (uint8_t)((sum->band[band] + sum->count / 2) / sum->count);
        for (int row = 0; row < side; row++)
            for (int column = 0; column < side; column++)
                first[index_of(canvas, column, row) * bands + band] = mean;
    }
}

static enum coverage coverage_of(const struct ge_canvas *canvas, int x, int y)
{
    uint8_t rows_known[CELL] = {0}; /* in each column */
    for (int row = 0; row < CELL; row++) {
        const uint8_t *known = canvas->known + index_of(canvas, x, y + row);
        for (int column = 0; column < CELL; column++)
            rows_known[column] += known[column] != 0;
    }
    int count = 0;
    for (int column = 0; column < CELL; column++)
        count += rows_known[column];
    return !count ? EMPTY : count < CELL * CELL ? PARTIAL : FULL;
}

/* Ring r is made from what is known as 1 to r, and becomes known as r + 1. */
static void grow_pixel(const struct ge_canvas *canvas, int x, int y, int ring)
{
    struct color_sum sum = {0};
    for (int row = GE_MAX(y - 1, 0); row <= GE_MIN(y + 1, canvas->side - 1); row++) {
        for (int column = GE_MAX(x - 1, 0); column <= GE_MIN(x + 1, canvas->side - 1); column++) {
            size_t index = index_of(canvas, column, row);
            if (canvas->known[index] && canvas->known[index] <= ring)
                add_pixel(canvas, index, &sum);
        }
    }
    if (sum.count) {
        paint_square(canvas, x, y, 1, &sum);
        canvas->known[index_of(canvas, x, y)] = (uint8_t)(ring + 1);
    }
}

static void grow_cell(const struct ge_canvas *canvas, int left, int top, int ring)
{
    for (int y = top; y < top + CELL; y++) {
        const uint8_t *above = canvas->known + index_of(canvas, 0, GE_MAX(y - 1, 0));
        const uint8_t *here = canvas->known + index_of(canvas, 0, y);
        const uint8_t *below = canvas->known + index_of(canvas, 0, GE_MIN(y + 1, canvas->side - 1));
        for (int x = left; x < left + CELL; x++) {
            int before = GE_MAX(x - 1, 0), after = GE_MIN(x + 1, canvas->side - 1);
            if (!here[x] && (above[before] | above[x] | above[after] | here[before] | here[after] |
                             below[before] | below[x] | below[after]))
                grow_pixel(canvas, x, y, ring);
        }
    }
}

static void grow_rings(const struct ge_canvas *canvas)
{
    /* With a border of empty cells. */
    uint8_t coverage[MOST_CELLS + 2][MOST_CELLS + 2] = {0};
    int cells = canvas->side / CELL;
    for (int row = 0; row < cells; row++)
        for (int column = 0; column < cells; column++)
            coverage[row + 1][column + 1] = coverage_of(canvas, column * CELL, row * CELL);
    for (int ring = 1; ring <= RINGS; ring++) {
        for (int row = 0; row < cells; row++) {
            for (int column = 0; column < cells; column++) {
                bool near_valid = false;
                for (int i = 0; i < 9; i++)
                    near_valid |= coverage[row + i / 3][column + i % 3] != EMPTY;
                if (near_valid && coverage[row + 1][column + 1] != FULL)
                    grow_cell(canvas, column * CELL, row * CELL, ring);
            }
        }
    }
}

/* Returns the sum of the square's known pixels. If it has none, it is left to its parent. */
static struct color_sum fill_square(const struct ge_canvas *canvas, int x, int y, int side)
{
    struct color_sum sum = {0};
    if (side == 1) {
        if (canvas->known[index_of(canvas, x, y)])
            add_pixel(canvas, index_of(canvas, x, y), &sum);
        return sum;
    }
    int half = side / 2;
    bool empty[4];
    for (int i = 0; i < 4; i++) {
        struct color_sum quarter = fill_square(canvas, x + i % 2 * half, y + i / 2 * half, half);
        empty[i] = !quarter.count;
        sum.count += quarter.count;
        for (int band = 0; band < GE_MAX_PICTURE_BANDS; band++)
            sum.band[band] += quarter.band[band];
    }
    for (int i = 0; sum.count && i < 4; i++)
        if (empty[i])
            paint_square(canvas, x + i % 2 * half, y + i / 2 * half, half, &sum);
    return sum;
}

void ge_inpaint(const struct ge_canvas *canvas)
{
    size_t bands = (size_t)canvas->bands;
    grow_rings(canvas);
    for (int y = 0; y < canvas->side; y += CELL) {
        for (int x = 0; x < canvas->side; x += CELL) {
            enum coverage coverage = coverage_of(canvas, x, y);
            if (coverage == PARTIAL)
                fill_square(canvas, x, y, CELL);
            for (int row = y; coverage == EMPTY && row < y + CELL; row++)
                memset(canvas->pixels + index_of(canvas, x, row) * bands, 0, CELL * bands);
        }
    }
}
