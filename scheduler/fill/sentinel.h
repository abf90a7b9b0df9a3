/* Sentinels: values that producers write for "no data", told by lying beyond all other samples. */
#ifndef GE_SCHEDULER_FILL_SENTINEL_H
#define GE_SCHEDULER_FILL_SENTINEL_H

#include "scheduler/fill/scan.h"

#define GE_MAX_SENTINELS 32

/* What some samples of a band hold. Spreads merge in any order. */
struct ge_spread {
    struct ge_bounds all;      /* of every finite sample but the skipped ones */
    struct ge_bounds ordinary; /* without the possible sentinels at either end */
    uint32_t seen;             /* which of the listed values those were, as bits */
};

struct ge_spread ge_no_spread(void);

/* `skipped` are the band's nodata and the value of its possible collar; either may be NaN. */
struct ge_spread ge_spread_of(const struct ge_plane *plane, const float skipped[2]);
void ge_spread_merge(struct ge_spread *spread, const struct ge_spread *more);

/* Counts a value that was skipped. */
void ge_spread_add(struct ge_spread *spread, float value);

bool ge_may_be_sentinel(float value);

/* Lists a whole band's sentinels, and returns their number. `kept` gets the bounds of the rest,
 * which include `saturated` unless that is NaN. */
int ge_sentinels_find(const struct ge_spread *spread, float saturated,
                      float found[GE_MAX_SENTINELS], struct ge_bounds *kept);

/* Whether a sentinel stands for all values of its sign and size, and not for itself alone. */
bool ge_sentinel_is_huge(float value);

#endif
