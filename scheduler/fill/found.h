/* Fill that a scene did not declare, as results list it. */
#ifndef GE_SCHEDULER_FILL_FOUND_H
#define GE_SCHEDULER_FILL_FOUND_H

#include "base/common.h"

#define GE_MAX_FILLS 8

struct ge_found_fill {
    float value;
    bool collar; /* masked only outside the footprint, and not wherever it occurs */
    int bands;   /* how many bands have this fill */
};

#endif
