#include "bench/workload.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "config/config.h"
#include "tools/generate/scene.h"

#define GROUND_SIDE 1024 /* of the made-up ground, which is mirrored to fill larger scenes */

static const struct ge_range eleven_bits = {0, 2047};

static int mirrored(int at)
{
    at %= 2 * GROUND_SIDE;
    return at < GROUND_SIDE ? at : 2 * GROUND_SIDE - 1 - at;
}

/* What is left inside is a square turned until its corners touch the edges, as a satellite's swath
 * is. Its corners divide the edges at this share, which leaves 30% outside. */
static bool in_collar(double across, double down)
{
    const double near = 0.18377, far = 1 - near;
    return across * far + down * near < near * far ||
           (1 - across) * far + (1 - down) * near < near * far ||
           (1 - across) * near + down * far < near * far ||
           across * near + (1 - down) * far < near * far;
}

static void fill_plane(const struct ge_image *plane, const struct ge_image *ground,
                       enum ge_gaps gaps)
{
    const double per_column = 1.0 / plane->rect.w, per_row = 1.0 / plane->rect.h;
    uint64_t random = 1;
    for (int y = 0; y < plane->rect.h; y++) {
        const float *from = ge_image_at(ground, 0, 0, mirrored(y));
        float *row = ge_image_at(plane, 0, 0, y);
        for (int x = 0; x < plane->rect.w; x++)
            row[x] = from[mirrored(x)];
        for (int x = 0; gaps != GE_NO_GAPS && x < plane->rect.w; x++) {
            random = random * 6364136223846793005U + 1442695040888963407U;
            if (gaps == GE_HOLES ? random < UINT64_MAX / 100
                                 : in_collar((x + 0.5) * per_column, (y + 0.5) * per_row))
                row[x] = NAN;
        }
    }
}

static int allocate_plane(struct ge_image *plane, int width, int height, struct ge_error *err)
{
    void *memory = NULL;
    int status = ge_backend_cpu.alloc(NULL, ge_image_bytes(width, height, 1), &memory, err);
    *plane = ge_image_over(memory, (struct ge_rect){0, 0, width, height}, 1);
    return status;
}

static int make_ground(struct ge_image *ground, struct ge_error *err)
{
    const struct ge_synthetic scene = {1, GROUND_SIDE, GROUND_SIDE, 1, GE_UINT16, 0};
    int status = allocate_plane(ground, GROUND_SIDE, GROUND_SIDE, err);
    return status ? status : ge_synthetic_fill(&scene, 0, ground, err);
}

int ge_bench_plane(struct ge_bench *bench, int width, int height, enum ge_gaps gaps,
                   struct ge_image *plane, struct ge_error *err)
{
    struct ge_image *made = &bench->planes[gaps];
    struct ge_rect wanted = {0, 0, width, height};
    int status = bench->ground.data ? 0 : make_ground(&bench->ground, err);
    /* A corner of a larger plane will do, unless a collar has to fit it. */
    bool fits = gaps == GE_COLLAR ? made->rect.w == width && made->rect.h == height
                                  : made->rect.w >= width && made->rect.h >= height;
    if (!status && !fits) {
        ge_backend_cpu.free(NULL, made->data);
        status = allocate_plane(made, width, height, err);
        if (!status)
            fill_plane(made, &bench->ground, gaps);
    }
    if (!status)
        *plane = ge_image_view(made, wanted, 0, 1);
    return status;
}

void ge_bench_close(struct ge_bench *bench)
{
    ge_lane_close(&bench->lane);
    ge_lane_close(&bench->opencl_lane);
    ge_backend_cpu.free(NULL, bench->ground.data);
    for (int i = 0; i < GE_COUNT(bench->planes); i++)
        ge_backend_cpu.free(NULL, bench->planes[i].data);
}

int ge_bench_open_runner(struct ge_runner *runner, struct ge_lane *lane,
                         const struct ge_bench_stage *bound, const struct ge_image *plane,
                         int bands, struct ge_error *err)
{
    const struct ge_backend *backend = lane->device->backend;
    const struct ge_runner_setup setup = {.stage = bound->stage,
                                          .params = bound->params,
                                          .width = plane->rect.w,
                                          .height = plane->rect.h,
                                          .bands = bands,
                                          .range = bound->range,
                                          .placement = bound->placement,
                                          .table_budget = 4 * GE_GIB};
    int status = ge_runner_open(runner, lane, &setup, err);
    if (status)
        return status;
    const struct ge_image first = ge_image_view(&runner->in, plane->rect, 0, 1);
    for (int band = 0; band < bands && !status; band++) {
        struct ge_image to = ge_image_view(&runner->in, plane->rect, band, 1);
        status = backend->copy_image(lane, &to, band ? &first : plane, err);
    }
    return status ? status : backend->wait(lane, err);
}

static int bind_settings(const struct ge_workload *workload, struct ge_bench_stage *bound,
                         struct ge_error *err)
{
    char text[sizeof workload->settings + 32];
    snprintf(text, sizeof text, "[%s] %s", workload->stage, workload->settings);
    for (char *space = text; (space = strchr(space, ' '));)
        *space = '\n';
    int status = ge_config_parse(bound->config, text, strlen(text), "bench", GE_TRUST_JOB, err);
    return status ? status
                  : ge_config_bind(bound->config, workload->stage, bound->stage->params,
                                   bound->params, err);
}

int ge_bench_bind(const struct ge_bench *bench, const struct ge_workload *workload,
                  struct ge_bench_stage *bound, struct ge_error *err)
{
    *bound = (struct ge_bench_stage){.stage = ge_stage_among(bench->stages, workload->stage)};
    if (!bound->stage)
        return ge_fail(err, GE_ERR_USAGE, "there is no stage '%s'", workload->stage);
    bound->config = ge_config_new(NULL);
    bound->params = calloc(1, bound->stage->params_size + 1);
    bound->range = calloc((size_t)workload->bands, sizeof *bound->range);
    if (!bound->config || !bound->params || !bound->range)
        return ge_fail_memory(err);
    for (int band = 0; band < workload->bands; band++)
        bound->range[band] = eleven_bits;
    if (workload->ratio &&
        !(bound->placement = calloc((size_t)workload->bands, sizeof *bound->placement)))
        return ge_fail_memory(err);
    for (int band = 0; bound->placement && band < workload->bands; band++) {
        int ratio = band + 1 < workload->bands ? workload->ratio : 1;
        bound->placement[band] = (struct ge_placement){
            ge_axis_make(1.0 / ratio, 0, GE_DIV_UP(workload->width, ratio)),
            ge_axis_make(1.0 / ratio, 0, GE_DIV_UP(workload->height, ratio)), ratio > 1, GE_CUBIC};
    }
    return bind_settings(workload, bound, err);
}

void ge_bench_unbind(struct ge_bench_stage *bound)
{
    if (bound->config)
        ge_config_free(bound->config);
    free(bound->params);
    free(bound->range);
    free(bound->placement);
}
