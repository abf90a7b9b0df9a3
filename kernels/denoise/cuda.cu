/* Denoise on CUDA: its surveys, and the table of its kernels. */
#include "kernels/denoise/cuda.cuh"

extern "C" {
#include "kernels/denoise/components.h"
}

namespace
{

constexpr int THREADS = 256, SOLVERS = 32 * GE_DENOISE_COMPONENTS;
constexpr int SQUARE = 4; /* bands a side, whose products a block of threads sums */

const ge_denoise_kernels kernels = {GE_MAX_SIDE,
                                    GE_MAX_SIDE,
                                    GE_DENOISE_COMPONENTS,
                                    nullptr,
                                    ge_denoise_scale_cuda,
                                    ge_denoise_project_cuda,
                                    ge_denoise_shrink_cuda,
                                    ge_denoise_restore_cuda};

__global__ void gather_points(ge_denoise_survey survey, ge_image in)
{
    const ge_rect cells = survey.points.rect;
    const int at = ge_column(), band = int(blockIdx.y);
    const int i = cells.x + at % cells.w, j = cells.y + at / cells.w;
    if (ge_rect_has(cells, i, j))
        *ge_image_at(&survey.points, band, i, j) =
            ge_denoise_point(&survey, ge_denoise_scale_of(&survey.levels, band), &in, band, i, j);
}

__global__ void __launch_bounds__(THREADS) multiply_bands(ge_image points, ge_denoise_group group)
{
    const int corner[2] = {SQUARE * int(blockIdx.x), SQUARE * int(blockIdx.y)};
    if (corner[0] > corner[1])
        return;
    double sums[SQUARE][SQUARE] = {};
    for (int at = int(threadIdx.x); at < points.rect.w * points.rect.h; at += THREADS) {
        const float *point = ge_image_at(&points, group.first, points.rect.x + at % points.rect.w,
                                         points.rect.y + at / points.rect.w);
        double values[2][SQUARE];
        GE_UNROLLED(side, 2) {
            GE_UNROLLED(i, SQUARE) {
                const float value = point[min(corner[side] + i, group.count - 1) * points.plane];
                values[side][i] = isnan(value) ? 0 : value;
            }
        }
        GE_UNROLLED(i, SQUARE)
            GE_UNROLLED(j, SQUARE)
                sums[i][j] += values[0][i] * values[1][j];
    }
    GE_UNROLLED(i, SQUARE) {
        GE_UNROLLED(j, SQUARE) {
            const int a = corner[0] + i, b = corner[1] + j;
            if (a > b || b >= group.count)
                continue;
            const double sum = ge_workgroup_sum(sums[i][j]);
            if (GE_WORKGROUP_LEADS())
                group.products[a * group.count + b] = group.products[b * group.count + a] = sum;
        }
    }
}

__global__ void __launch_bounds__(SOLVERS) start(ge_denoise_group group, int components)
{
    ge_denoise_start(group, components);
}

__global__ void __launch_bounds__(SOLVERS) iterate(ge_denoise_group group, int components)
{
    ge_denoise_iterate(group, components, int(blockIdx.x));
}

__global__ void __launch_bounds__(SOLVERS)
    end_round(ge_denoise_survey survey, ge_denoise_group group, float *weights)
{
    ge_denoise_end_round(&survey, group, weights);
}

int solve(const ge_call *call, const ge_denoise_survey &survey, const ge_denoise_group &group,
          float *weights)
{
    const int squares = GE_DIV_UP(group.count, SQUARE), threads = 32 * survey.components;
    bool failed = ge_launch(call->lane, call->err, multiply_bands, dim3(squares, squares), THREADS,
                            0, survey.points, group) ||
                  ge_launch(call->lane, call->err, start, 1, threads, 0, group, survey.components);
    for (int round = 0; round < GE_DENOISE_ROUNDS && !failed; round++)
        failed = ge_launch(call->lane, call->err, iterate, group.count, threads, 0, group,
                           survey.components) ||
                 ge_launch(call->lane, call->err, end_round, 1, threads, 0, survey, group, weights);
    return failed ? int(call->err->status) : 0;
}

size_t scratch(const ge_step *step, ge_kind kind, ge_phase phase, int which, int width, int height,
               int /*bands*/)
{
    if (phase == GE_RUN)
        return ge_denoise_run_scratch(&kernels, kind, step, width, height);
    return phase == GE_FINISH && !ge_denoise_surveys_noise(step, which)
               ? ge_denoise_group_bytes(step)
               : 0;
}

int gather(const ge_call *call, int which, const ge_image *in, ge_rect tile, const ge_image *part)
{
    if (ge_denoise_surveys_noise(call->step, which))
        return ge_noise_gather_cuda(call, which, in, tile, part);
    if (ge_rect_empty(part->rect))
        return 0;
    const dim3 grid(GE_DIV_UP(part->rect.w * part->rect.h, THREADS), in->bands);
    return ge_launch(call->lane, call->err, gather_points, grid, THREADS, 0,
                     ge_denoise_survey_of(call, which, part), *in);
}

int finish(const ge_call *call, int which, const ge_image *summary, float *table)
{
    if (ge_denoise_surveys_noise(call->step, which))
        return ge_noise_finish_cuda(call, which, summary, table);
    const ge_denoise_survey survey = ge_denoise_survey_of(call, which, summary);
    int status = 0;
    for (int index = 0; index < ge_denoise_plan_of(call->step)->groups && !status; index++)
        status = solve(call, survey, ge_denoise_group_of(call, index), table);
    return status;
}

int run(const ge_call *call, const ge_image *in, const ge_image *out)
{
    return ge_denoise_run(&kernels, call, in, out);
}

} // namespace

const ge_stage_ops ge_denoise_cuda = {scratch, gather, finish, run};
