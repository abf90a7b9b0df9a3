/* The principal components on OpenCL. */
#include "kernels/opencl/prelude.clh"

#define GE_WARP_LANES 1 /* vectors are changed right after their dot products */
#include "kernels/denoise/components.h"
#include "kernels/denoise/opencl.h"

#define SQUARE GE_DENOISE_SQUARE
#define MULTIPLIERS 256

GE_DECLARE_STRUCT_PARAM(ge_denoise_survey)

kernel GE_GROUP(64, 1) void gather_points(GE_STRUCT_PARAM(ge_denoise_survey, survey),
                                          GE_POINTER_PARAM(range), GE_POINTER_PARAM(noise),
                                          GE_IMAGE_PARAM(points), GE_IMAGE_PARAM(in))
{
    struct ge_denoise_survey survey = GE_STRUCT(ge_denoise_survey, survey);
    survey.levels.range = GE_POINTER(range);
    survey.levels.noise = GE_POINTER(noise);
    const struct ge_image points = GE_IMAGE(points), in = GE_IMAGE(in);
    const int band = ge_layer(), across = points.rect.w;
    const int i = points.rect.x + ge_column() % across, j = points.rect.y + ge_column() / across;
    if (ge_rect_has(points.rect, i, j))
        *ge_image_at(&points, band, i, j) =
            ge_denoise_point(&survey, ge_denoise_scale_of(&survey.levels, band), &in, band, i, j);
}

#define SOLVER_PARAMS                                                                              \
    GE_STRUCT_PARAM(ge_denoise_survey, survey), GE_IMAGE_PARAM(points), int first, int count,      \
        GE_POINTER_PARAM(memory), GE_POINTER_PARAM(weights)
#define SURVEY GE_STRUCT(ge_denoise_survey, survey)
#define BANDS ge_denoise_group_in(GE_POINTER(memory), first, count, SURVEY.components)

kernel GE_GROUP(MULTIPLIERS, 1) void multiply_bands(SOLVER_PARAMS)
{
    GE_SUMS_MEMORY;
    const struct ge_image points = GE_IMAGE(points);
    const int row = SQUARE * ge_row(), column = SQUARE * ge_layer();
    if (row > column)
        return;
    double sums[SQUARE * SQUARE] = {0};
    for (int at = ge_column(); at < points.rect.w * points.rect.h; at += MULTIPLIERS) {
        const int x = points.rect.x + at % points.rect.w, y = points.rect.y + at / points.rect.w;
        GE_UNROLLED(k, SQUARE * SQUARE) {
            const float a = *ge_image_at(&points, first + min(row + k / SQUARE, count - 1), x, y);
            const float b =
                *ge_image_at(&points, first + min(column + k % SQUARE, count - 1), x, y);
            sums[k] += (double)(isnan(a) ? 0 : a) * (isnan(b) ? 0 : b);
        }
    }
    global double *products = BANDS.products;
#pragma unroll 1
    for (int k = 0; k < SQUARE * SQUARE; k++) {
        const int a = row + k / SQUARE, b = column + k % SQUARE;
        const double sum = ge_workgroup_sum(sums[k]);
        if (GE_WORKGROUP_LEADS() && a <= b && b < count)
            products[a * count + b] = products[b * count + a] = sum;
    }
}

kernel GE_GROUP(32, 1) void start(SOLVER_PARAMS)
{
    ge_denoise_start(BANDS, SURVEY.components);
}

kernel GE_GROUP(32, 1) void iterate(SOLVER_PARAMS)
{
    ge_denoise_iterate(BANDS, SURVEY.components, ge_layer());
}

kernel GE_GROUP(32, 1) void end_round(SOLVER_PARAMS)
{
    const struct ge_denoise_survey survey = SURVEY;
    ge_denoise_end_round(&survey, BANDS, GE_POINTER(weights));
}
