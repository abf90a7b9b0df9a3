#include "scheduler/fill/sentinel.h"

#include <float.h>
#include <math.h>

/* Climate models write 1e20, netCDF 9.97e36, and GIS programs any spelling of the largest float. */
#define HUGE_SIZE 1e15F
#define BELOW_HUGE 1e12F

/* By size within each sign. `share` says how near to it the other samples may come. A sensor can
 * saturate at the top of its type, so there they must keep to 14 bits. */
static const struct {
    float value, share;
} listed[] = {
    {-999, 0.9F},      {-999.9F, 0.9F},  {-999.99F, 0.9F}, {-9999, 0.9F},  {-9999.9F, 0.9F},
    {-9999.99F, 0.9F}, {-28672, 0.9F},   {-32767, 0.9F},   {-32768, 0.9F}, {-99999, 0.9F},
    {-999999, 0.9F},   {-9999999, 0.9F}, {-0x1p31F, 0.9F}, {-1e10F, 0.9F}, {9999, 0.9F},
    {32767, 0.5F},     {65535, 0.25F},   {99999, 0.9F},    {999999, 0.9F}, {0x1p31F, 0.5F},
    {0x1p32F, 0.25F},  {1e10F, 0.9F},
};

_Static_assert(GE_COUNT(listed) + 2 <= GE_MAX_SENTINELS, "each has a bit, and a place if found");

bool ge_sentinel_is_huge(float value)
{
    return fabsf(value) >= HUGE_SIZE;
}

static uint32_t bit_of(float value)
{
    for (int i = 0; i < GE_COUNT(listed); i++)
        if (listed[i].value == value)
            return 1U << i;
    return 0;
}

bool ge_may_be_sentinel(float value)
{
    return isfinite(value) && (ge_sentinel_is_huge(value) || bit_of(value));
}

struct ge_spread ge_no_spread(void)
{
    return (struct ge_spread){ge_no_bounds(), ge_no_bounds(), 0};
}

/* Moves a bound past a possible sentinel at that end, towards `inwards`. */
static bool peel(struct ge_spread *spread, float extreme, float inwards, float *bound)
{
    if (!ge_may_be_sentinel(extreme) || (extreme < 0) != (inwards > 0))
        return false;
    spread->seen |= bit_of(extreme);
    *bound = nextafterf(GE_CLAMP(extreme, -HUGE_SIZE, HUGE_SIZE), inwards);
    return true;
}

struct ge_spread ge_spread_of(const struct ge_plane *plane, const float skipped[2])
{
    struct ge_bounds bounds = {-FLT_MAX, FLT_MAX};
    struct ge_spread spread = {.all = GE_ISA_PICK(ge_scan_extremes)(plane, bounds, skipped)};
    for (spread.ordinary = spread.all;;) {
        bool low = peel(&spread, spread.ordinary.least, INFINITY, &bounds.least);
        bool high = peel(&spread, spread.ordinary.most, -INFINITY, &bounds.most);
        if (!low && !high)
            return spread;
        spread.ordinary = spread.ordinary.least == spread.ordinary.most
                              ? ge_no_bounds()
                              : GE_ISA_PICK(ge_scan_extremes)(plane, bounds, skipped);
    }
}

void ge_spread_merge(struct ge_spread *spread, const struct ge_spread *more)
{
    spread->all = ge_bounds_join(spread->all, more->all);
    spread->ordinary = ge_bounds_join(spread->ordinary, more->ordinary);
    spread->seen |= more->seen;
}

void ge_spread_add(struct ge_spread *spread, float value)
{
    struct ge_bounds one = {value, value};
    ge_spread_merge(
        spread,
        &(struct ge_spread){one, ge_may_be_sentinel(value) ? ge_no_bounds() : one, bit_of(value)});
}

/* How far the bounds reach to the side of zero that `value` is on. */
static float reach(struct ge_bounds bounds, float value)
{
    return value < 0 ? -bounds.least : bounds.most;
}

int ge_sentinels_find(const struct ge_spread *spread, float saturated,
                      float found[GE_MAX_SENTINELS], struct ge_bounds *kept)
{
    int count = 0;
    bool alone = spread->ordinary.least > spread->ordinary.most;
    *kept = spread->ordinary;
    for (int i = 0; i < GE_COUNT(listed); i++) {
        float value = listed[i].value;
        if (!(spread->seen >> i & 1))
            continue;
        /* A band that is white all over shows nothing for the white to stand out from. */
        bool white = listed[i].share < 0.9F && spread->all.least == spread->all.most;
        if (!white && value != saturated && reach(*kept, value) < listed[i].share * fabsf(value))
            found[count++] = value;
        else
            *kept = ge_bounds_join(*kept, (struct ge_bounds){value, value});
    }
    bool stand_out = alone ? spread->seen || spread->all.least == spread->all.most
                           : fmaxf(-kept->least, kept->most) < BELOW_HUGE;
    if (!stand_out && ge_sentinel_is_huge(fmaxf(-spread->all.least, spread->all.most))) {
        *kept = spread->all;
        return 0;
    }
    if (spread->all.least <= -HUGE_SIZE)
        found[count++] = spread->all.least;
    if (spread->all.most >= HUGE_SIZE)
        found[count++] = spread->all.most;
    return count;
}
