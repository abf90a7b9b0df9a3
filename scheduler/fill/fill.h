/* Finds the fill that a scene does not declare: collars and sentinels, band by band.
 *
 *   open: the corners -> scan: every chunk -> for each band: sentinels, probes, judge -> finish
 *
 * Chunks give only minima, maxima and sets, so their shape and order cannot show. */
#ifndef GE_SCHEDULER_FILL_FILL_H
#define GE_SCHEDULER_FILL_FILL_H

#include "kernels/survey/extremes.h"
#include "scheduler/fill/collar.h"
#include "scheduler/fill/found.h"
#include "scheduler/fill/sentinel.h"
#include "scheduler/store/buffers.h"

struct ge_band_fill {
    struct ge_spread spread;
    struct ge_collar collar; /* its value is NaN if the corners suggest none */

    /* Once the band is judged. */
    enum ge_collar_kind kind;
    struct ge_bounds kept; /* samples outside these are fill */
    int sentinels;
    float sentinel[GE_MAX_SENTINELS];
};

struct ge_fill {
    const struct ge_scene *scene;
    bool needs_scan; /* false if the corners and the type rule out all fill */
    bool finished;
    bool has_outline; /* some band's collar is of the kind GE_OUTSIDE */
    int count;
    struct ge_found_fill found[GE_MAX_FILLS]; /* the result declares the first */

    struct ge_buffer memory;
    pthread_mutex_t locks[GE_TRACE_LOCKS];
    struct ge_band_fill band[];
};

/* The most memory that a search takes. */
size_t ge_fill_bytes(const struct ge_scene *scene);

/* `corners` has GE_CORNERS samples for each plane, or is NULL unless ge_may_have_collar(). Close
 * the fill also after a failure. */
bool ge_may_have_collar(const struct ge_scene *scene);
int ge_fill_open(struct ge_fill **fill, const struct ge_scene *scene, const void *corners,
                 struct ge_buffer_pool *buffers, struct ge_error *err);
void ge_fill_close(struct ge_fill *fill);

/* Takes each chunk of a band once, from any thread. */
void ge_fill_scan(struct ge_fill *fill, int band, const struct ge_patch *chunk);

/* In place of that, takes a square by its extremes. Returns false if they do not tell enough. */
bool ge_fill_scan_square(struct ge_fill *fill, int band, struct ge_rect rect,
                         struct ge_square square);

/* For a band that has been scanned. Returns whether its collar needs ge_collar_probe() and then
 * ge_fill_judge(). */
bool ge_fill_find_sentinels(struct ge_fill *fill, int band);
int ge_fill_judge(struct ge_fill *fill, int band, struct ge_error *err);

void ge_fill_finish(struct ge_fill *fill);

/* Says what was found. */
void ge_fill_warn(const struct ge_fill *fill, struct ge_warnings *warnings);

/* The input.nodata that masks the same samples. */
struct ge_nodata ge_fill_setting(const struct ge_fill *fill);

/* Writes a band's outline for ge_unpack, as an image over `cells` of every `step`th pixel has it.
 */
void ge_fill_outline(const struct ge_fill *fill, int band, struct ge_rect cells, int step,
                     int32_t *outline);

/* The same for a resampled band, over some samples of its own grid. */
void ge_fill_unplaced_outline(const struct ge_fill *fill, int band,
                              const struct ge_placement *placement, struct ge_rect samples,
                              int32_t *outline);

/* Whether a band has nothing but fill in `rect`, where all its samples are `value`. */
bool ge_fill_fills(const struct ge_fill *fill, int band, struct ge_rect rect, float value);

#endif
