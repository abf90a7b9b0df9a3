#include "kernels/survey/survey.h"

#include "kernels/survey/select.h"

enum { SURVEY_POINTS = 1 << 18, WAYS = 4 };

int ge_survey_step(int width, int height)
{
    int step = GE_MAX((int)sqrt((double)width * height / SURVEY_POINTS), 1);
    while ((int64_t)GE_DIV_UP(width, step) * GE_DIV_UP(height, step) > SURVEY_POINTS)
        step++;
    return step;
}

static float box_mean(const struct ge_image *in, int band, struct ge_rect box)
{
    double sum = 0;
    int64_t count = 0;
    for (int y = 0; y < box.h; y++) {
        const float *row = ge_image_at(in, band, box.x, box.y + y);
        for (int x = 0; x < box.w; x++) {
            sum += isnan(row[x]) ? 0 : row[x];
            count += !isnan(row[x]);
        }
    }
    return count ? (float)(sum / (double)count) : NAN;
}

static void sample_row(const struct ge_image *in, int band, int cell, int box, struct ge_rect cells,
                       float *out)
{
    int x = cells.x * cell, y = cells.y * cell;
    if (box == 1 && ge_rect_has(in->rect, x, y) &&
        ge_rect_has(in->rect, x + (cells.w - 1) * cell, y)) {
        const float *row = ge_image_at(in, band, x, y);
        for (int i = 0; i < cells.w; i++)
            out[i] = row[(ptrdiff_t)i * cell];
        return;
    }
    for (int i = 0; i < cells.w; i++) {
        struct ge_rect square = {x + i * cell, y, box, box};
        out[i] = box_mean(in, band, ge_rect_clip(square, in->rect));
    }
}

int ge_sample_cpu(struct ge_lane *lane, const struct ge_image *in, int cell, int box,
                  const struct ge_image *part, struct ge_error *err)
{
    (void)lane, (void)err;
    for (int band = 0; band < part->bands; band++) {
        for (int j = part->rect.y; j < part->rect.y + part->rect.h; j++) {
            struct ge_rect cells = {part->rect.x, j, part->rect.w, 1};
            sample_row(in, band, cell, box, cells, ge_image_at(part, band, cells.x, j));
        }
    }
    return 0;
}

/* Radix selection. Digits span only the keys' own range, so that imagery, whose samples share
 * their leading bits, still spreads over all the counters. */
struct keys {
    uint32_t *at;
    uint32_t count, least, most;
};

struct histogram {
    int shift;
    uint32_t counts[WAYS]
                   [GE_DIGITS]; /* several, so that equal neighbours do not wait on each other */
};

static void find_bounds(struct keys *keys)
{
    enum { SIDE_BY_SIDE = 16 }; /* a loop of fixed length, which the compiler vectorises */
    uint32_t least[SIDE_BY_SIDE], most[SIDE_BY_SIDE], i = 0;
    memset(least, 0xff, sizeof least);
    memset(most, 0, sizeof most);
    for (; i + SIDE_BY_SIDE <= keys->count; i += SIDE_BY_SIDE) {
        const uint32_t *some = keys->at + i;
        for (int k = 0; k < SIDE_BY_SIDE; k++) {
            least[k] = GE_MIN(least[k], some[k]);
            most[k] = GE_MAX(most[k], some[k]);
        }
    }
    for (int k = 0; i < keys->count; i++, k++) {
        least[k] = GE_MIN(least[k], keys->at[i]);
        most[k] = GE_MAX(most[k], keys->at[i]);
    }
    keys->least = UINT32_MAX, keys->most = 0;
    for (int k = 0; k < SIDE_BY_SIDE; k++) {
        keys->least = GE_MIN(keys->least, least[k]);
        keys->most = GE_MAX(keys->most, most[k]);
    }
}

static struct keys valid_keys(const struct ge_image *image, int band, uint32_t *room)
{
    struct keys keys = {.at = room};
    for (int y = 0; y < image->rect.h; y++) {
        const float *row = ge_image_at(image, band, image->rect.x, image->rect.y + y);
        for (int x = 0, width = image->rect.w; x < width; x++) {
            room[keys.count] = ge_key_of(row[x]);
            keys.count += !isnan(row[x]);
        }
    }
    find_bounds(&keys);
    return keys;
}

static void count_digits(struct keys keys, struct histogram *histogram)
{
    int shift = GE_MAX(32 - __builtin_clz((keys.most - keys.least) | 1) - GE_DIGIT_BITS, 0);
    memset(histogram, 0, sizeof *histogram);
    histogram->shift = shift;
    for (uint32_t i = 0; i < keys.count; i++)
        histogram->counts[i % WAYS][(keys.at[i] - keys.least) >> shift]++;
}

/* The keys that share a digit with the one of `rank`, which becomes its rank among them. */
static struct keys narrow(struct keys keys, const struct histogram *histogram, uint32_t *rank,
                          uint32_t *room)
{
    uint32_t digit = 0;
    for (;; digit++) {
        uint32_t count = 0;
        for (int way = 0; way < WAYS; way++)
            count += histogram->counts[way][digit];
        if (*rank < count)
            break;
        *rank -= count;
    }
    uint32_t first = keys.least + (digit << histogram->shift), span = 1U << histogram->shift;
    struct keys kept = {.at = room};
    for (uint32_t i = 0; i < keys.count; i++) {
        uint32_t key = keys.at[i];
        room[kept.count] = key;
        kept.count += key - first < span;
    }
    find_bounds(&kept);
    return kept;
}

static float select_percentile(struct keys keys, const struct histogram *first, double percent,
                               uint32_t *room)
{
    uint32_t rank = ge_percentile_rank(percent, keys.count);
    keys = narrow(keys, first, &rank, room);
    while (keys.least != keys.most) {
        struct histogram next;
        count_digits(keys, &next);
        keys = narrow(keys, &next, &rank, room);
    }
    return ge_key_value(keys.least);
}

size_t ge_percentiles_scratch(enum ge_kind kind, int width, int height, int planes)
{
    if (kind == GE_CUDA)
        return sizeof(struct ge_selection) * (size_t)GE_MIN(planes, GE_SELECTIONS);
    return 2 * sizeof(uint32_t) * (size_t)width * (size_t)height;
}

void ge_percentiles_cpu(const struct ge_percentiles *job)
{
    uint32_t *all = job->scratch, *room = all + ge_rect_area(job->summary.rect);
    for (int plane = 0; plane < job->summary.bands; plane++) {
        float *out = job->out + (ptrdiff_t)plane * job->stride;
        struct keys keys = valid_keys(&job->summary, plane, all);
        if (keys.count == 0) {
            out[0] = out[1] = NAN;
            continue;
        }
        struct histogram first;
        count_digits(keys, &first);
        out[0] = select_percentile(keys, &first, job->low, room);
        out[1] = job->high == job->low ? out[0] : select_percentile(keys, &first, job->high, room);
    }
}
