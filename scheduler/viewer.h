/* Looks at one scene under many recipes, writing nothing. The decoded scene, its ranges and the
 * tables of unchanged steps are kept from call to call. One thread uses a viewer at a time, and it
 * takes the engine's whole budget for jobs. */
#ifndef GE_SCHEDULER_VIEWER_H
#define GE_SCHEDULER_VIEWER_H

#include "io/write/quicklook.h"
#include "scheduler/engine.h"
#include "scheduler/run/census.h"

struct ge_viewer;

/* All that is passed must outlive the viewer. Later recipes cannot change which files, bands and
 * nodata the source has. */
int ge_viewer_open(struct ge_viewer **viewer, struct ge_engine *engine, struct ge_source *source,
                   const char *scratch_dir, struct ge_warnings *warnings, struct ge_error *err);
void ge_viewer_close(struct ge_viewer *viewer);

struct ge_view {
    struct ge_rect rect; /* inside the scene; x and y are multiples of `shrink` */
    int shrink;          /* scene pixels for each one of the picture */
    int bands;           /* 1 or 3 */
    int band[3];         /* from 0; past the output's last band, that one is shown */
    bool masked;         /* leaves out undeclared fill even if the recipe has no stage */
};

/* `after` is in the output's units, rounded and clamped as its type would be. */
struct ge_rendering {
    struct ge_thumbnail before, after;
    int out_bands;
    enum ge_type out_type;
};

/* Computes the view at full resolution, with the whole scene's statistics, and then shrinks it.
 * `progress` may be NULL. Free the rendering also after a failure. */
int ge_viewer_render(struct ge_viewer *viewer, const struct ge_recipe *recipe,
                     const struct ge_view *view, struct ge_progress *progress,
                     struct ge_rendering *rendering, struct ge_error *err);
void ge_rendering_free(struct ge_rendering *rendering);

/* Gets one signal's survey lattice. It may be called for different signals at once. */
struct ge_lattice_sink {
    void (*take)(void *context, int signal, const struct ge_image *lattice);
    void *context;
};

#define GE_INPUT_LATTICE (-1)

/* Hands over what a survey sees: of the input, or for the reduction of step `index` that resolves
 * a key. The sink gets nothing where the recipe needs no such survey. */
int ge_viewer_survey(struct ge_viewer *viewer, const struct ge_recipe *recipe, int index,
                     struct ge_lattice_sink sink, struct ge_progress *progress,
                     struct ge_error *err);

/* Shows a census every pixel of the same survey. */
int ge_viewer_count(struct ge_viewer *viewer, const struct ge_recipe *recipe, int index,
                    struct ge_census *census, struct ge_error *err);

#endif
