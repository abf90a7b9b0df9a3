/* Pansharpen's passes on the CPU, for each instruction set. */
#include "kernels/pack/resample.h"
#include "kernels/pansharpen/cpu.h"
#include "kernels/pansharpen/gain.h"
#include "kernels/pansharpen/optics.h"

#define STRIP 1024 /* pixels whose sums stay in the first cache */

/* Sums down the columns of one row of cells. */
struct column_sums {
    int left, width;
    float sum[STRIP + GE_LANES], cover[STRIP + GE_LANES];
};

static void sum_down(const struct ge_reduce_args *args, int band, int j, struct column_sums *sums)
{
    const struct ge_footprints down = args->down;
    const float *top = ge_image_at(&args->in, band, sums->left, down.first[j]);
    const float origin = args->bands[band].lo;
    for (int x = 0, width = sums->width, count = down.count[j]; x < width; x += GE_LANES) {
        vfloat sum = {0}, cover = {0};
        for (ptrdiff_t k = 0; k < count; k++) {
            vfloat samples = v_load_some(top + k * args->in.pitch + x, width - x, 0);
            float weight = down.weight[k * down.cells + j];
            sum += v_or_zero(samples - origin) * weight;
            cover += v_count_valid(samples) * weight;
        }
        v_store(sums->sum + x, sum);
        v_store(sums->cover + x, cover);
    }
}

static void sum_across(struct ge_footprints across, const struct column_sums *sums, int from,
                       int to, float origin, float *out)
{
    for (int i = from; i < to; i++) {
        float sum = 0, cover = 0;
        for (int k = 0, x = across.first[i] - sums->left; k < across.count[i]; k++, x++) {
            sum += across.weight[k * across.cells + i] * sums->sum[x];
            cover += across.weight[k * across.cells + i] * sums->cover[x];
        }
        out[i] = ge_cell_mean(sum, cover, origin);
    }
}

int GE_ISA(ge_pansharpen_reduce)(const struct ge_call *call, const struct ge_reduce_args *args)
{
    const struct ge_footprints across = args->across;
    const struct ge_rect cells = args->out.rect;
    struct column_sums sums;
    for (int from = 0, to = 0; from < cells.w; from = to) {
        sums.left = across.first[from], sums.width = 0;
        for (; to < cells.w && across.first[to] + across.count[to] - sums.left <= STRIP; to++)
            sums.width = GE_MAX(sums.width, across.first[to] + across.count[to] - sums.left);
        for (int band = 0; band < args->out.bands; band++) {
            for (int j = 0; j < cells.h; j++) {
                sum_down(args, band, j, &sums);
                sum_across(across, &sums, from, to, args->bands[band].lo,
                           ge_image_at(&args->out, band, cells.x, cells.y + j));
            }
        }
    }
    return ge_lane_beat(call->lane, call->err);
}

static void contrast_row(const float *restrict means, int pitch, float scale, int width,
                         float *restrict out)
{
    for (int i = 0; i < width; i++)
        out[i] = ge_cell_contrast(means + i, pitch, scale);
}

static void gain_row(const struct ge_gain_args *args, int band, int y, float *restrict gains,
                     float *restrict corrections)
{
    const int x = args->gains.rect.x, last = args->means.bands - 1, pitch = args->contrast.pitch;
    const float *own = ge_image_at(&args->contrast, band, x, y);
    const float *pan = ge_image_at(&args->contrast, last, x, y);
    const float *own_mean = ge_image_at(&args->means, band, x, y);
    const float *pan_mean = ge_image_at(&args->means, last, x, y);
    const struct ge_pansharpen_band range = args->bands[band];
    const float pan_scale = args->pan->scale;
    const struct ge_gain_rule rule = ge_gain_rule_of(args);
    const int width = args->gains.rect.w;
    GE_VECTORISED for (int i = 0; i < width; i++)
    {
        struct ge_cell_gain cell = ge_cell_gain_of(own + i, pan + i, pitch, own_mean[i],
                                                   pan_mean[i], range, pan_scale, rule);
        gains[i] = cell.gain, corrections[i] = cell.correction;
    }
}

int GE_ISA(ge_pansharpen_gains)(const struct ge_call *call, const struct ge_gain_args *args)
{
    const int bands = args->means.bands - 1;
    struct ge_rect rect = args->contrast.rect;
    for (int band = 0; band <= bands; band++)
        for (int y = rect.y; y < rect.y + rect.h; y++)
            contrast_row(ge_image_at(&args->means, band, rect.x, y), args->means.pitch,
                         (band < bands ? args->bands + band : args->pan)->scale, rect.w,
                         ge_image_at(&args->contrast, band, rect.x, y));
    rect = args->gains.rect;
    for (int band = 0; band < bands; band++)
        for (int y = rect.y; y < rect.y + rect.h; y++)
            gain_row(args, band, y, ge_image_at(&args->gains, 2 * band, rect.x, y),
                     ge_image_at(&args->gains, 2 * band + 1, rect.x, y));
    return ge_lane_beat(call->lane, call->err);
}

static void inject_row(const struct ge_inject_args *args, const struct ge_image *enlarged, int band,
                       int y, float *restrict out)
{
    const int x = args->out.rect.x, width = args->out.rect.w;
    const float *in = ge_image_at(&args->in, band, x, y);
    const float *base = ge_image_at(&args->base, band, x, y);
    const float *pan = ge_image_at(&args->pan, 0, x, y);
    const float *smooth = ge_image_at(&args->smooth_pan, 0, x, y);
    const float *gain = ge_image_at(enlarged, 2 * band, x, y), *correction = gain + enlarged->plane;
    const bool positive = args->bands[band].positive;
    GE_VECTORISED for (int i = 0; i < width; i++) out[i] =
        ge_sharpened(in[i], base[i], pan[i], smooth[i], gain[i], correction[i], positive);
}

int GE_ISA(ge_pansharpen_inject)(const struct ge_call *call, const struct ge_inject_args *args)
{
    const struct ge_rect all = args->out.rect;
    int status = 0;
    for (int top = all.y; top < all.y + all.h && !status; top += GE_INJECT_ROWS) {
        struct ge_rect rows =
            ge_rect_clip((struct ge_rect){all.x, top, all.w, GE_INJECT_ROWS}, all);
        struct ge_resample enlarge = {args->gains,
                                      ge_image_over(args->strip, rows, args->gains.bands),
                                      args->grid, .limits = {-FLT_MAX, FLT_MAX}};
        status = ge_resample_cpu(call->lane, &enlarge, call->err);
        for (int band = 0; band < args->out.bands; band++)
            for (int y = top; y < top + rows.h; y++)
                inject_row(args, &enlarge.out, band, y, ge_image_at(&args->out, band, all.x, y));
    }
    return status;
}

void GE_ISA(ge_pansharpen_score)(const struct ge_call *call, const struct ge_image *in,
                                 const struct ge_image *part)
{
    struct ge_optics_patch patch;
    for (int j = part->rect.y; j < part->rect.y + part->rect.h; j++)
        for (int i = part->rect.x; i < part->rect.x + part->rect.w; i++)
            ge_optics_gather(&patch, ge_optics_survey_of(call), ge_pansharpen_bands(call), in, part,
                             i, j, 0, GE_OPTICS_TRIALS);
}
