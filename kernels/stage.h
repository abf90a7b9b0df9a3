/* What a stage declares, so that the engine can tile it without knowing what it does.
 *
 *   plan -> load -> for each reduction (gather on every tile -> finish) -> run on every tile
 *
 * A reduction turns the stage's whole input into a small table. Each tile fills its own cells of
 * a summary, so nothing is merged and the order of tiles cannot show. */
#ifndef GE_KERNELS_STAGE_H
#define GE_KERNELS_STAGE_H

#include "base/placement.h"
#include "kernels/backend/backend.h"
#include "kernels/color.h"
#include "kernels/image.h"

#define GE_MAX_REDUCTIONS 3 /* two of a stage's own, and one for uncounted pixels */
#define GE_MAX_CELL 256     /* every tile that is gathered starts at a multiple of this */
#define GE_LOW_TILE 32      /* or, in y, of this, if the reduction allows it */

/* Percentiles are selected two at a time. */
struct ge_percents {
    int pairs;
    double at[6];
};

#ifndef __OPENCL_VERSION__
#include "config/param.h"

/* Sizes count for one signal: each band, or what a joint step makes of the bands. */
struct ge_reduction {
    int cell;             /* the summary has a value every `cell` pixels; see ge_step_cells() */
    int margin;           /* the summary's cells beyond the scene's right and bottom edges */
    int channels;         /* planes of the summary */
    int halo;             /* how far gather looks beyond its tile */
    size_t table;         /* floats that finish makes; a multiple of four keeps them aligned */
    bool survey;          /* each cell is a point's value, and gather would work with any `cell` */
    bool low_tiles;       /* gather works on tiles as low as GE_LOW_TILE, which saves memory */
    bool sparse;          /* gather needs only ge_step_points() and its halo, and takes any tile */
    const char *resolves; /* if scenes can be pooled: the keys whose auto it resolves */
    bool ignores_params;  /* the table depends on the input alone, so a viewer can keep it */
    const char *ignores;  /* or else, one key that the table does not depend on */
    /* The percentiles that ge_survey_finish() selects. ge_step_scratch() adds their memory. */
    struct ge_percents percents;
};

/* What a step does to the meaning of the samples. Zero for one that only enhances them. */
struct ge_change {
    bool units;       /* the values are no longer in the input's units */
    bool invalidates; /* a valid pixel may get an invalid result */
    bool has_type;    /* `type` suits the output better than the input's does */
    enum ge_type type;
    const char *const *band_names; /* one for each band put out, or NULL */
    bool keeps_first_bands;        /* fewer bands come out, but each is still what it was */
};

/* What the file and the job say of the samples that reach a step. All zero where nothing is known,
 * as after a stage that does not keep units. */
struct ge_provenance {
    enum ge_transform transform;
    bool integers; /* the file stores integers */
    bool scaled;   /* every band's values are scale * sample + offset */
    double scale, offset;
};

/* One use of a stage in one job. Once loaded it is only read, by any number of threads. */
struct ge_step {
    const struct ge_stage *stage;
    const char *name; /* "wallis" or "wallis:fine" */
    void *params;     /* plan() replaces each auto that it can with its value */

    /* Given to plan(). */
    int width, height, bands;
    const int *rgb;      /* the bands that are tagged red, green and blue, or NULL */
    size_t table_budget; /* host bytes that tables and summaries should stay within */
    /* The grid that each band was resampled from, or NULL if all were on the scene's. */
    const struct ge_placement *placement;

    /* Set by plan(). All start as zero, but out_bands as bands and signals as 1. None depends on
     * the back end. */
    void *state; /* stage->state_size zeroed bytes, for the stage's own use */
    bool joint;  /* calls must bring all bands at once */
    int signals; /* how many a joint step has. For finish, call->band is then the first signal */
    struct ge_color color;
    int out_bands;
    struct ge_change change;
    int halo;            /* how far run looks beyond its output */
    double work;         /* rough nanoseconds a sample on one CPU thread: is storing worth it? */
    size_t constants;    /* floats that load() makes */
    const char *warning; /* of a guess that it had to make, or NULL */
    int reductions;
    struct ge_reduction reduction[GE_MAX_REDUCTIONS];

    const struct ge_stage_ops *wrapper; /* for every kind, in place of the stage's ops; or NULL */

    /* Given to load(). out_range starts as a copy of range, for stages that change meaning. */
    bool enhanced; /* an earlier step has fitted the values to the range, whatever their units */
    const struct ge_range *range;
    struct ge_range *out_range;
    struct ge_provenance provenance;
};

/* One call of a kernel. Pointers to floats and scratch are in the lane's device memory. */
struct ge_call {
    const struct ge_step *step;
    struct ge_lane *lane;
    int band; /* which of the scene's bands the images start with */
    const float *constants;
    const float *table[GE_MAX_REDUCTIONS]; /* the finished tables, from this call's first signal */
    char *scratch;                         /* aligned to 256 bytes; holds anything */
    size_t scratch_size;
    struct ge_image mask; /* for a wrapper: the mask plane over the input, or no bands */
    struct ge_error *err;
};

enum ge_phase { GE_GATHER, GE_FINISH, GE_RUN };

/* A stage on one kind of device. A GPU's calls only queue work on the lane: they never wait. */
struct ge_stage_ops {
    /* Scratch bytes for any call up to this size: of the output, the tile or the summary.
     * `which` is the reduction, and `bands` counts the call's input bands. May be NULL. */
    size_t (*scratch)(const struct ge_step *step, enum ge_kind kind, enum ge_phase phase, int which,
                      int width, int height, int bands);

    /* Fills `part`, the cells of `tile`, with plane signal * channels + channel.
     * `in` covers at least the tile and its halo, within the scene. */
    int (*gather)(const struct ge_call *call, int which, const struct ge_image *in,
                  struct ge_rect tile, const struct ge_image *part);

    /* Makes the table of each signal in `summary`, which it may overwrite. */
    int (*finish)(const struct ge_call *call, int which, const struct ge_image *summary,
                  float *table);

    /* Fills `out`. `in` covers at least out->rect and its halo, within the scene. */
    int (*run)(const struct ge_call *call, const struct ge_image *in, const struct ge_image *out);
};

struct ge_stage {
    const char *name;
    const char *summary; /* one line of help */
    const struct ge_param *params;
    size_t params_size, state_size;
    uint64_t revision;    /* tells apart the versions of a kernel file, for caches */
    bool keeps_units;     /* results measure what the input did, so its scale and offset hold */
    bool uses_driver;     /* even on the CPU a driver's threads run it, so it has no baseline */
    bool needs_last_band; /* as a guide for the others, so input.bands = rgb keeps it too */
    /* Its run takes statistics around each pixel, which uncounted pixels must stay out of. Such a
     * stage keeps the bands, their ranges, and every valid sample valid. */
    bool measures_locally;

    /* Rules between parameters that need no scene. Sets `key` to the one at fault. May be NULL. */
    int (*check)(const void *params, const char **key, struct ge_error *err);

    /* Declares the step's needs. Cheap, repeatable, and allocates nothing. */
    int (*plan)(struct ge_step *step, struct ge_error *err);

    /* Fills step->constants floats, once the ranges are known. May be NULL. */
    int (*load)(struct ge_step *step, float *constants, struct ge_error *err);

    /* Slow set-up for a device, such as compiling, done before the job's first tile so that no
     * worker waits for it and a fault shows early. The ops must not rely on it. May be NULL. */
    int (*prepare)(const struct ge_step *step, const struct ge_device *device,
                   struct ge_error *err);

    /* For a survey whose table starts with two limits: whether they are too close to stretch
     * between. The engine then puts the signal's extremes in their place, if those pass too.
     * May be NULL. */
    bool (*is_flat)(const struct ge_step *step, int signal, const float *limits, bool extremes);

    /* For the report: if a reduction resolved `key` for this band, appends the value as a user
     * would type it, and returns true. `tables` are whole and on the host, but where
     * scenes are pooled only one is given at a time. A choice is asked for once. May be NULL. */
    bool (*resolved)(const struct ge_step *step, const float *const *tables, const char *key,
                     int band, struct ge_text *out);

    const struct ge_stage_ops *ops[GE_KINDS];
};

static inline const struct ge_stage_ops *ge_step_ops(const struct ge_step *step, enum ge_kind kind)
{
    return step->wrapper ? step->wrapper : step->stage->ops[kind];
}

static inline int ge_step_signals(const struct ge_step *step, int bands)
{
    return step->joint ? step->signals : bands;
}

/* The part of a summary that a tile fills. The margin belongs to the tiles next to it. */
static inline struct ge_rect ge_step_cells(const struct ge_step *step, int which,
                                           struct ge_rect tile)
{
    const struct ge_reduction *reduction = &step->reduction[which];
    struct ge_rect cells = ge_rect_cells(tile, reduction->cell);
    cells.w += tile.x + tile.w == step->width ? reduction->margin : 0;
    cells.h += tile.y + tile.h == step->height ? reduction->margin : 0;
    return cells;
}

/* The most that any tile up to this size fills. */
static inline struct ge_rect ge_step_most_cells(const struct ge_step *step, int which, int width,
                                                int height)
{
    const struct ge_reduction *reduction = &step->reduction[which];
    struct ge_rect cells = {0, 0, GE_DIV_UP(width, reduction->cell) + reduction->margin,
                            GE_DIV_UP(height, reduction->cell) + reduction->margin};
    return cells;
}

/* For a sparse reduction: the least tile that fills these cells, short of the scene's edges. */
static inline struct ge_rect ge_step_points(const struct ge_step *step, int which,
                                            struct ge_rect cells)
{
    int cell = step->reduction[which].cell;
    struct ge_rect points = {cells.x * cell, cells.y * cell, (cells.w - 1) * cell + 4,
                             (cells.h - 1) * cell + 4};
    return points;
}

/* Carves scratch memory from the front. Sum ge_scratch_size() of each piece to declare it. */
GE_INLINE size_t ge_scratch_size(size_t bytes)
{
    return GE_ROUND_UP(bytes, 256);
}

static inline void *ge_scratch_take(char **scratch, size_t bytes)
{
    void *piece = *scratch;
    *scratch += ge_scratch_size(bytes);
    return piece;
}

/* The built-in stages, NULL-terminated. */
extern const struct ge_stage *const ge_stages[];

/* The one called `name`, or NULL. */
const struct ge_stage *ge_stage_among(const struct ge_stage *const *stages, const char *name);

static inline const struct ge_stage *ge_stage_find(const char *name)
{
    return ge_stage_among(ge_stages, name);
}
#endif

#endif
