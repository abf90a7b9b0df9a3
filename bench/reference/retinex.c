/* McCann99 retinex, on whole levels of the pyramid. */
#include "kernels/retinex/retinex.h"

#include <stdlib.h>
#include <string.h>

#include "bench/reference/light.h"

#define MAX_LEVELS 22

struct level {
    int width, height;
    double *r;
};

static double level_at(struct level level, int x, int y)
{
    return ge_reference_at(level.r, level.width, level.height, x, y);
}

static struct level halve(struct level fine)
{
    struct level coarse = {(fine.width + 1) / 2, (fine.height + 1) / 2, NULL};
    double *out = coarse.r = calloc((size_t)coarse.width * (size_t)coarse.height, sizeof *out);
    for (int y = 0; out && y < coarse.height; y++) {
        for (int x = 0; x < coarse.width; x++) {
            double sum = 0, count = 0;
            for (int i = 0; i < 4; i++) {
                double r = level_at(fine, 2 * x + i % 2, 2 * y + i / 2);
                sum += isnan(r) ? 0 : r;
                count += !isnan(r);
            }
            *out++ = count > 0 ? sum / count : NAN;
        }
    }
    return coarse;
}

static void visit(struct level level, int dx, int dy, const double *old, double *product)
{
    for (int y = 0; y < level.height; y++) {
        for (int x = 0; x < level.width; x++) {
            size_t i = (size_t)y * (size_t)level.width + (size_t)x;
            double candidate = ge_reference_at(old, level.width, level.height, x + dx, y + dy) +
                               level.r[i] - level_at(level, x + dx, y + dy);
            product[i] = isnan(candidate) ? old[i] : (old[i] + GE_MIN(candidate, 1)) / 2;
        }
    }
}

/* `product` holds the coarser level's on entry. */
static void solve(struct level level, int iterations, double *product, double *spare)
{
    static const int compass[8][2] = {{0, -1}, {1, -1}, {1, 0},  {1, 1},
                                      {0, 1},  {-1, 1}, {-1, 0}, {-1, -1}};
    size_t width = (size_t)level.width, area = width * (size_t)level.height;
    for (size_t i = 0; i < area; i++)
        spare[i] = product[i / width / 2 * ((width + 1) / 2) + i % width / 2];
    memcpy(product, spare, area * sizeof *product);
    for (int i = 0; i < 8 * iterations; i += 2) {
        visit(level, compass[i % 8][0], compass[i % 8][1], product, spare);
        visit(level, compass[i % 8 + 1][0], compass[i % 8 + 1][1], spare, product);
    }
}

static bool enhance(const struct ge_reference_args *args, int band, double *light)
{
    (void)band;
    const struct ge_retinex_params *params = args->params;
    size_t area = ge_reference_area(args);
    double *product = calloc(2 * area, sizeof *product);
    for (size_t i = 0; i < area; i++)
        light[i] = log(light[i]) / log(256);
    struct level levels[MAX_LEVELS] = {{args->width, args->height, light}};
    int top = 0;
    for (; levels[top].r && (levels[top].width > 1 || levels[top].height > 1); top++)
        levels[top + 1] = halve(levels[top]);

    bool done = product && levels[top].r;
    if (done) {
        product[0] = 1;
        for (int level = top - 1; level >= 0; level--)
            solve(levels[level], params->iterations, product, product + area);
        for (size_t i = 0; i < area; i++)
            light[i] = pow(256, product[i]);
    }
    free(product);
    for (; top > 0; top--)
        free(levels[top].r);
    return done;
}

bool ge_reference_retinex(const struct ge_reference_args *args)
{
    return ge_reference_light(args, ((const struct ge_retinex_params *)args->params)->color,
                              enhance);
}
