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

bool ge_rpc_agree(const double *a, const double *b, double tolerance)
{
    bool same = true, near = true;
    for (int i = ERRORS; i < GE_RPC_COUNT; i++)
        same &= a[i] == b[i];
    for (int point = 0; !same && point < 27; point++) {
        const int steps[] = {point % 3 - 1, point / 3 % 3 - 1, point / 9 - 1};
        double ground[3];
        for (int i = 0; i < 3; i++)
            ground[i] = a[OFFSETS + LATITUDE + i] + steps[i] * a[SCALES + LATITUDE + i];
        for (int axis = LINE; axis <= SAMPLE; axis++)
            near &= fabs(project(a, axis, ground) - project(b, axis, ground)) <= tolerance;
    }
    return near;
}
