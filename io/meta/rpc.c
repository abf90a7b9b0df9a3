/* Rational polynomial camera models. */
#include <math.h>

#include "io/meta/parse.h"

enum { ERRORS = 2, OFFSETS = 2, SCALES = 7, SCALARS = 12, TERMS = 20 };
enum { LINE, SAMPLE, LATITUDE, LONGITUDE, HEIGHT };

/* In the order of the TIFF tag. The last four are polynomials. */
static const char *const fields[] = {
    "ERR_BIAS",       "ERR_RAND",       "LINE_OFF",       "SAMP_OFF",
    "LAT_OFF",        "LONG_OFF",       "HEIGHT_OFF",     "LINE_SCALE",
    "SAMP_SCALE",     "LAT_SCALE",      "LONG_SCALE",     "HEIGHT_SCALE",
    "LINE_NUM_COEFF", "LINE_DEN_COEFF", "SAMP_NUM_COEFF", "SAMP_DEN_COEFF",
};

void ge_rpc_from_items(struct ge_meta *meta, const struct ge_item *items)
{
    double values[GE_RPC_COUNT] = {-1, -1}, *at = values; /* the errors may be unknown */
    for (int i = 0; i < GE_COUNT(fields); i++) {
        int count = i < SCALARS ? 1 : TERMS;
        if (ge_parse_reals(ge_item_find(items, "RPC", fields[i]), at, count) < count && i >= ERRORS)
            return;
        at += count;
    }
    meta->geo.rpc = ge_arena_copy(meta->arena, values, sizeof values);
}

/* The line or the sample at which the camera sees a latitude, longitude and height. */
static double project(const double *rpc, int axis, const double ground[3])
{
    double unit[3];
    for (int i = 0; i < 3; i++)
        unit[i] = (ground[i] - rpc[OFFSETS + LATITUDE + i]) / rpc[SCALES + LATITUDE + i];
    double p = unit[0], l = unit[1], h = unit[2], above = 0, below = 0;
    const double terms[TERMS] = {1,         l,         p,         h,         l * p,
                                 l * h,     p * h,     l * l,     p * p,     h * h,
                                 p * l * h, l * l * l, l * p * p, l * h * h, l * l * p,
                                 p * p * p, p * h * h, l * l * h, p * p * h, h * h * h};
    for (int i = 0; i < TERMS; i++) {
        above += terms[i] * rpc[SCALARS + 2 * axis * TERMS + i];
        below += terms[i] * rpc[SCALARS + (2 * axis + 1) * TERMS + i];
    }
    return above / below * rpc[SCALES + axis] + rpc[OFFSETS + axis];
}

/* Steps of -1, 0 and 1 go through the ground that a model is made for. */
static void ground_point(const double *rpc, const int steps[3], double ground[3])
{
    for (int i = 0; i < 3; i++)
        ground[i] = rpc[OFFSETS + LATITUDE + i] + steps[i] * rpc[SCALES + LATITUDE + i];
}

bool ge_rpc_agree(const double *a, const double *b, double tolerance)
{
    bool same = true, near = true;
    for (int i = ERRORS; i < GE_RPC_COUNT; i++)
        same &= a[i] == b[i];
    for (int point = 0; !same && point < 27; point++) {
        const int steps[] = {point % 3 - 1, point / 3 % 3 - 1, point / 9 - 1};
        double ground[3];
        ground_point(a, steps, ground);
        for (int axis = LINE; axis <= SAMPLE; axis++)
            near &= fabs(project(a, axis, ground) - project(b, axis, ground)) <= tolerance;
    }
    return near;
}

/* Sensors of one satellite look at slightly different angles, so only the mean height is used. */
double ge_rpc_fit(const double *a, const double *b, double scale[2], double shift[2])
{
    enum { POINTS = 9 };
    double worst = 0;
    for (int i = 0; i < 2; i++) {
        double p[POINTS], q[POINTS], mean_p = 0, mean_q = 0, pp = 0, pq = 0;
        for (int k = 0; k < POINTS; k++) {
            const int steps[] = {k % 3 - 1, k / 3 - 1, 0};
            double ground[3];
            ground_point(a, steps, ground);
            p[k] = project(a, i ? LINE : SAMPLE, ground) + 0.5;
            q[k] = project(b, i ? LINE : SAMPLE, ground) + 0.5;
            mean_p += p[k] / POINTS, mean_q += q[k] / POINTS;
        }
        for (int k = 0; k < POINTS; k++)
            pp += (p[k] - mean_p) * (p[k] - mean_p), pq += (p[k] - mean_p) * (q[k] - mean_q);
        scale[i] = pq / pp;
        shift[i] = mean_q - mean_p * scale[i];
        if (!isfinite(shift[i]))
            return NAN;
        for (int k = 0; k < POINTS; k++)
            worst = fmax(worst, fabs(p[k] * scale[i] + shift[i] - q[k]));
    }
    return worst;
}

void ge_rpc_move(double *rpc, int column, int row)
{
    rpc[OFFSETS + SAMPLE] -= column;
    rpc[OFFSETS + LINE] -= row;
}
