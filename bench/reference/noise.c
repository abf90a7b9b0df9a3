/* A band's noise: the high frequencies of the blocks whose low frequencies are weakest. */
#include "bench/reference/noise.h"

#include <stdlib.h>
#include <string.h>

enum { SIDE = 8, AREA = SIDE * SIDE, HIGHS = 15, LOWS = 43 };

static double sample(const struct ge_reference_args *args, int band, int x, int y)
{
    return ge_reference_at(args->in + ge_reference_area(args) * (size_t)band, args->width,
                           args->height, x, y);
}

double ge_reference_patched(const struct ge_reference_args *args, int band, int x, int y)
{
    if (!isnan(sample(args, band, x, y)))
        return sample(args, band, x, y);
    double sum = 0;
    int count = 0;
    for (int i = 0; i < 9; i++) {
        double near = sample(args, band, x + i % 3 - 1, y + i / 3 - 1);
        sum += isnan(near) ? 0 : near;
        count += !isnan(near);
    }
    return count >= 5 ? sum / count : NAN;
}

void ge_reference_dct(double *block, int side, bool inverse)
{
    static _Thread_local double bases[2][SIDE][SIDE];
    double(*basis)[SIDE] = bases[side == SIDE], turned[AREA];
    for (int i = basis[0][0] == 0 ? side * side : 0; i-- > 0;) {
        int k = i / side, x = i % side;
        basis[k][x] = sqrt((k ? 2.0 : 1.0) / side) * cos(M_PI * k * (x + 0.5) / side);
    }
    for (int axis = 0; axis < 2; axis++) {
        for (int row = 0; row < side; row++) {
            for (int k = 0; k < side; k++) {
                double sum = 0;
                for (int i = 0; i < side; i++)
                    sum += (inverse ? basis[i][k] : basis[k][i]) * block[row * side + i];
                turned[k * side + row] = sum;
            }
        }
        memcpy(block, turned, sizeof(double) * (size_t)(side * side));
    }
}

/* Returns how many samples it patched, or -1 if the block is of no use. */
static int read_block(const struct ge_reference_args *args, int band, int x, int y, double *block)
{
    if (isnan(sample(args, band, x, y)) && isnan(sample(args, band, x + 4, y)))
        return -1;
    int patched = 0;
    for (int i = 0; i < AREA; i++) {
        block[i] = ge_reference_patched(args, band, x + i % SIDE, y + i / SIDE);
        patched += isnan(sample(args, band, x + i % SIDE, y + i / SIDE));
        if (isnan(block[i]) || patched > 16)
            return -1;
    }
    return patched;
}

static int count_equal(const double *block, struct ge_rect part, double value)
{
    int count = 0;
    for (int i = 0; i < AREA; i++)
        count += ge_rect_has(part, i % SIDE, i / SIDE) && block[i] == value;
    return count;
}

static bool is_muted(const double *block, struct ge_range range)
{
    const struct ge_rect all = {0, 0, SIDE, SIDE};
    double least = INFINITY, most = -INFINITY, step = INFINITY;
    for (int i = 0; i < AREA; i++) {
        least = fmin(least, block[i]);
        most = fmax(most, block[i]);
        if (i % SIDE && block[i] != block[i - 1])
            step = fmin(step, fabs(block[i] - block[i - 1]));
    }
    bool muted = least == most || (least <= range.lo && count_equal(block, all, least) >= 4) ||
                 (most >= range.hi && count_equal(block, all, most) >= 4);
    for (int y = 0; y < SIDE; y += 5)
        for (int x = 0; x < SIDE; x += 5)
            muted |= count_equal(block, (struct ge_rect){x, y, 3, 3}, block[y * SIDE + x]) == 9 &&
                     most - least > 4.5 * step;
    return muted;
}

struct spectrum {
    double level, low, high[HIGHS];
};

static struct spectrum spectrum_of(double *block, struct ge_range range)
{
    double span = range.hi - range.lo, origin = block[0];
    for (int i = 0; i < AREA; i++)
        block[i] = GE_CLAMP((block[i] - origin) / span, -1e9, 1e9);
    ge_reference_dct(block, SIDE, false);
    double level = (origin - range.lo) / span + block[0] / SIDE;
    struct spectrum spectrum = {.level = GE_CLAMP(level, 0, 1)};
    for (int i = 0, highs = 0; i < AREA; i++) {
        int frequency = i % SIDE + i / SIDE;
        if (frequency > 9)
            spectrum.high[highs++] = block[i];
        else if (frequency > 2)
            spectrum.low += block[i] * block[i] / LOWS;
    }
    return spectrum;
}

static double dot(struct spectrum a, struct spectrum b)
{
    double sum = 0;
    for (int i = 0; i < HIGHS; i++)
        sum += a.high[i] * b.high[i];
    return sum;
}

static struct spectrum without(struct spectrum a, struct spectrum along)
{
    double share = dot(along, along) > 1e-24 ? dot(a, along) / dot(along, along) : 0;
    for (int i = 0; i < HIGHS; i++)
        a.high[i] -= share * along.high[i];
    return a;
}

struct point {
    double level, low, high, unshared, rough;
};

static struct point compare(const struct ge_reference_args *args, int band,
                            enum ge_reference_bands how, int x, int y, struct spectrum own,
                            double whole)
{
    struct spectrum rest = own, used = {0};
    int freedom = HIGHS, copies = 1;
    for (int side = 0; how != GE_BANDS_APART && side < GE_MIN(args->bands - 1, 2); side++) {
        int other = (band + (side ? args->bands - 1 : 1)) % args->bands;
        double block[AREA];
        if (read_block(args, other, x, y, block) < 0)
            continue;
        struct spectrum beside = spectrum_of(block, args->range[other]);
        struct spectrum apart = without(beside, own), fresh = without(beside, used);
        if (dot(beside, beside) <= 1e-24)
            continue;
        if (dot(apart, apart) < 1e-6 * dot(beside, beside)) {
            copies += how == GE_BANDS_MIXED;
        } else if (dot(fresh, fresh) >= 1e-6 * dot(beside, beside)) {
            used = fresh;
            rest = without(rest, fresh);
            freedom--;
        }
    }
    return (struct point){own.level, whole * own.low, whole * copies * dot(own, own) / HIGHS,
                          whole * copies * dot(rest, rest) / freedom, 0};
}

/* From the first block in `cell` that can be read. */
static bool describe(const struct ge_reference_args *args, int band, enum ge_reference_bands how,
                     struct ge_rect cell, struct point *point)
{
    int rows = how == GE_BANDS_MIXED && args->bands > 64 ? 32 : 256;
    struct ge_rect square = {cell.x / 256 * 256, cell.y / rows * rows, 256, rows};
    struct ge_rect corners = {0, 0, args->width - SIDE + 1, args->height - SIDE + 1};
    cell = ge_rect_clip(ge_rect_clip(cell, square), corners);
    for (int y = cell.y; y < cell.y + cell.h; y += 4) {
        for (int x = cell.x; x < cell.x + cell.w; x += 4) {
            double block[AREA];
            int patched = read_block(args, band, x, y, block);
            if (patched < 0)
                continue;
            if (is_muted(block, args->range[band]))
                return false;
            struct spectrum own = spectrum_of(block, args->range[band]);
            *point = compare(args, band, how, x, y, own, (double)AREA / (AREA - patched));
            return true;
        }
    }
    return false;
}

static int by_roughness(const void *a, const void *b)
{
    const struct point *p = a, *q = b;
    return (p->rough > q->rough) - (p->rough < q->rough);
}

/* The variance, as black + slope * level. */
struct noise_line {
    double black, slope, shared;
};

static struct noise_line refit(struct point *points, int count, double overlap, double from_dark,
                               struct noise_line line)
{
    double growth = line.slope > 0 ? line.slope / line.black : 0;
    for (int i = 0; i < count; i++)
        points[i].rough = points[i].low / (1 + growth * points[i].level);
    qsort(points, (size_t)count, sizeof *points, by_roughness);
    double limit = points[(int)fmin(fmax(count / 256.0, 6 * overlap), count / 2.0)].rough;

    double total = 0, centre = 0, mean = 0, high = DBL_MIN;
    for (struct point *p = points; p < points + count; p++) {
        double rough = p->rough / (1.4 * fmax(limit, 1e-30));
        p->rough = rough < 8 ? 1 / (1 + pow(rough, 8)) / pow(1 + growth * p->level, 2) : 0;
        total += p->rough; /* from here on, its weight */
        centre += p->rough * p->level;
        mean += p->rough * p->unshared;
        high += p->rough * p->high;
    }
    double shared = 1 - mean / high;
    centre /= total;
    mean /= total;
    double spread = 1e-6 * total, moment = 0, scatter = 0;
    for (const struct point *p = points; p < points + count; p++) {
        spread += p->rough * pow(p->level - centre, 2);
        moment += p->rough * (p->level - centre) * p->unshared;
        scatter += pow(p->rough * (p->level - centre) * p->unshared, 2) / 7;
    }
    double slope = moment > 0 ? (moment - 9 * overlap * scatter / moment) / spread : 0;
    slope -= moment > 0 ? 1e-8 * spread / moment : 0;
    slope = GE_CLAMP(slope, 0, mean / (centre + from_dark));
    return (struct noise_line){mean - slope * centre, slope, shared};
}

bool ge_reference_measure(const struct ge_reference_args *args, int band,
                          enum ge_reference_bands how, struct ge_reference_noise *noise)
{
    int most = GE_CLAMP((1 << 20) / args->bands, 1 << 9, 1 << 14), count = 0;
    int cell = ge_reference_cell(args->width, args->height, 4, most);
    struct point *points = malloc(sizeof *points * (size_t)most);
    if (!points)
        return false;
    for (int y = 0; y < args->height; y += cell)
        for (int x = 0; x < args->width; x += cell)
            count += describe(args, band, how, (struct ge_rect){x, y, cell, cell}, points + count);
    double span = args->range[band].hi - args->range[band].lo;
    double from_dark = how == GE_BANDS_MIXED ? fmax(args->range[band].lo / span, 0.005) : INFINITY;
    struct noise_line line = {0};
    if (count && how == GE_BANDS_MIXED)
        line = (struct noise_line){.black = from_dark, .slope = 1};
    for (int round = 0; count && round < 4; round++)
        line = refit(points, count, cell < SIDE ? 4 : 1, from_dark, line);
    span /= sqrt(1 + GE_CLAMP(2 * line.shared - 0.1, 0, 1) / (args->bands > 2 ? 2 : 1));
    *noise =
        (struct ge_reference_noise){span * sqrt(line.black), span * sqrt(line.black + line.slope)};
    free(points);
    return true;
}
