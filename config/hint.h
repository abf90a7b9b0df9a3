/* What to say about a name that is not known: the nearest known one, or else all of them. */
#ifndef GE_CONFIG_HINT_H
#define GE_CONFIG_HINT_H

#include "base/common.h"

/* Set `typed`, zero the rest, and offer each known name. */
struct ge_hint {
    const char *typed;
    const char *nearest; /* NULL unless one is near enough to be what was meant */
    int distance;
    char known[400], text[432];
};

void ge_hint_offer(struct ge_hint *hint, const char *name);

/* "did you mean window?", or "choose from window, grid, mean". */
const char *ge_hint_text(struct ge_hint *hint);

#endif
