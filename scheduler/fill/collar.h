/* A band's collar: the runs of one value from the scene's edges, where they end in a cut. */
#ifndef GE_SCHEDULER_FILL_COLLAR_H
#define GE_SCHEDULER_FILL_COLLAR_H

#include <pthread.h>

#include "scheduler/fill/scan.h"
#include "scheduler/store/store.h"

#define GE_CORNERS 4 /* in row order */
#define GE_TRACE_LOCKS 16
#define GE_PROBE_REACH 64 /* how far a probe looks beyond the end of its run */

struct ge_probe {
    int32_t line;
    bool sharp;
    uint8_t level; /* bit i: a third of the way to 8 << i, the samples have stopped fading in */
};

struct ge_collar {
    float value;
    bool in_all_bands; /* the corners of every band suggest a collar */
    bool lossy;        /* a codec has left ringing beyond the border */
    int width, height;
    /* For each row or column, the length of the run from that side: as traced, then as judged. */
    int32_t *depth[GE_SIDES];
    int probes[GE_SIDES];
    struct ge_probe *probe[GE_SIDES]; /* runs whose ends are looked at, in order */
};

/* Products have fill values of their own, such as MODIS's -3000, and scaling makes others from 0.
 * Any negative value may be one, but only if it lies apart from the band's other samples. */
bool ge_collar_is_unlisted(float value);

/* The value that a band with these corners may have a collar of, or NaN. */
float ge_collar_candidate(const float corners[GE_CORNERS], enum ge_type type, float nodata);

size_t ge_collar_bytes(int width, int height);

/* Set the first three fields, and zero the rest. The collar lives in `memory`, which has
 * ge_collar_bytes() and stays the caller's. */
void ge_collar_start(struct ge_collar *collar, int width, int height, void *memory);

/* Takes every part of the band once, from any thread. */
void ge_collar_trace(struct ge_collar *collar, const struct ge_plane *plane,
                     pthread_mutex_t locks[GE_TRACE_LOCKS]);

/* The same for a part that has no sample of the value, and lies in one square of GE_RUN_SIDE. */
void ge_collar_trace_none(struct ge_collar *collar, struct ge_rect rect,
                          pthread_mutex_t locks[GE_TRACE_LOCKS]);

void ge_collar_place_probes(struct ge_collar *collar);

/* Looks at the runs that end in `rect`. Takes every part of the band once, from any thread. */
int ge_collar_probe(struct ge_collar *collar, struct ge_store *store, int band, struct ge_rect rect,
                    struct ge_error *err);

/* A rectangle around all that ge_collar_probe() would read. May be empty. */
struct ge_rect ge_collar_probed_area(const struct ge_collar *collar, struct ge_rect rect);

enum ge_collar_kind {
    GE_NO_COLLAR,
    GE_OUTSIDE,    /* what is left of the runs is fill */
    GE_EVERYWHERE, /* so is every other sample of that value */
};

/* `others` are the bounds of the band's other samples. */
int ge_collar_judge(struct ge_collar *collar, enum ge_type type, struct ge_bounds others,
                    enum ge_collar_kind *kind, struct ge_error *err);

#endif
