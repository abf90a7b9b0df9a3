/* How a chain is carried out within the budgets: its passes, tiles and memory.
 * Nothing here that could show in a pixel depends on the number of workers or threads. */
#ifndef GE_SCHEDULER_PLAN_PLAN_H
#define GE_SCHEDULER_PLAN_PLAN_H

#include "io/writer.h"
#include "kernels/pack/pack.h"
#include "scheduler/plan/chain.h"
#include "scheduler/store/store.h"

struct ge_budget {
    const struct ge_backend *backend;
    int threads;
    size_t memory, device_memory; /* as the user knows them; the second is 0 on the CPU */
};

/* The host budget's shares: for tiles in flight, and for what the running jobs keep. What is left
 * is for the codecs, the program itself and the allocator's waste. */
static inline size_t ge_budget_tiles(const struct ge_budget *budget)
{
    return budget->memory / 100 * 35;
}

static inline size_t ge_budget_jobs(const struct ge_budget *budget)
{
    return budget->memory / 100 * 55;
}

/* What tiles may take at once. Of a tight budget, too little is left for the program and for what
 * each thread keeps, so up to half of the tiles' share goes to those. */
static inline size_t ge_budget_in_flight(const struct ge_budget *budget)
{
    size_t tiles = ge_budget_tiles(budget), left = budget->memory - tiles - ge_budget_jobs(budget);
    size_t overhead = 12 * GE_MIB + 3 * GE_MIB * (size_t)budget->threads;
    return tiles - GE_MIN(overhead - GE_MIN(overhead, left), tiles / 2);
}

/* Each GPU's: for tiles in flight, and for the running jobs' tables. */
static inline size_t ge_budget_device_tiles(const struct ge_budget *budget)
{
    return budget->device_memory / 4 * 3;
}

/* What decoded scenes may borrow from the tiles' share. */
static inline size_t ge_budget_device_scenes(const struct ge_budget *budget)
{
    return ge_budget_device_tiles(budget) / 2;
}

static inline size_t ge_budget_device_tables(const struct ge_budget *budget)
{
    return budget->device_memory / 4;
}

enum { GE_BEFORE, GE_AFTER }; /* the two thumbnails */

/* Offsets of a task's buffers, large enough for any tile of the pass. */
struct ge_task_layout {
    size_t image[2]; /* steps go from one to the other; raw samples arrive in the second */
    size_t masks, scratch, part, thumbnails[2], carry;
    size_t wide_mask; /* the mask plane with its halo, for uncounted pixels */
    size_t device_bytes;
    /* Where they arrive on the host. The CPU has no copies, so there these repeat the above. */
    size_t host_raw, host_image, host_masks, host_part, host_thumbnails[2], host_carry, host_pack;
    size_t host_blocks;
    size_t host_bytes;
    size_t scratch_bytes;
};

enum ge_origin {
    GE_FROM_SOURCE,
    GE_FROM_STORE, /* what the last storing pass left */
    GE_FROM_CARRY, /* the overview level that the last output pass handed on */
};

/* One trip over all tiles: some steps, and then any of storing, gathering and output. */
struct ge_pass {
    enum ge_origin from;
    int first, last; /* runs steps first to last - 1 */
    int reduction;   /* of step `last`, or -1 */
    bool store, output;
    bool band_by_band;            /* a task has one band, as all joint steps are done */
    bool before, after;           /* takes the thumbnail of the input, or of the result */
    int level, levels;            /* for output: the level that it reads, and how many it writes */
    bool carry;                   /* more levels follow */
    struct ge_rect whole, region; /* the tiles cover the second, which only a view makes smaller */
    int tile_w, tile_h, columns, rows;
    int bands_at_once;     /* bands gathered before their reductions are finished */
    double progress_share; /* of the job's time, roughly */
    struct ge_task_layout layout;
};

enum ge_reading {
    GE_READ_KEEP,   /* decoded once, and kept in memory */
    GE_READ_STREAM, /* decoded in each pass */
    GE_READ_COPY,   /* decoded once into a scratch file, as its layout does not suit tiles */
};

#define GE_MAX_PASSES (GE_MAX_STEPS * (GE_MAX_REDUCTIONS + 1) + 24)

struct ge_plan {
    const struct ge_chain *chain;
    struct ge_budget budget;
    int tile_w, tile_h;
    int band_group; /* bands in a task */
    int low_h; /* if not 0, all bands of a block do not fit, and joint steps get tiles this low */
    bool deflate;     /* the device encodes */
    bool survey;      /* the input must be looked at first, for its ranges or its fill */
    int survey_bands; /* bands surveyed at once */
    double survey_progress_share;
    int thumbnail_cell; /* 0 for no thumbnails */
    int passes;
    struct ge_pass pass[GE_MAX_PASSES];
    size_t task_host, task_device; /* the most of any pass, so that all share their buffers */

    enum ge_reading reading;
    int decoders;
    bool stores_in_memory, carries_in_memory;
    size_t cache_bytes, summary_bytes, writer_bytes;
    bool writer_is_pooled; /* its memory is a job buffer, whose pages serve job after job */
    size_t host_bytes, device_bytes; /* all that the job keeps, tasks aside */
};

static inline bool ge_device_can_encode(const struct ge_output_settings *output)
{
    return output->compress == GE_DEFLATE && output->level == GE_AUTO &&
           output->format != GE_FORMAT_PNG;
}

/* What ge_chain_make() may spend on tables. */
size_t ge_plan_table_budget(const struct ge_budget *budget);

/* `tile` is the user's, or zeros. Fails, naming the limit, if nothing fits. A viewer's plan
 * stores nothing, and ends in a pass for ge_pass_narrow(). */
int ge_plan_make(struct ge_plan *plan, const struct ge_chain *chain, const struct ge_budget *budget,
                 struct ge_size tile, struct ge_error *err);

/* The output file, with no descriptor or tags yet. */
struct ge_writer_spec ge_plan_writer_spec(const struct ge_plan *plan, const char *name);

/* Limits a view's pass to the tiles that `rect` needs. */
void ge_pass_narrow(const struct ge_plan *plan, struct ge_pass *pass, struct ge_rect rect);

/* For plan.c: chooses how the source, stores and summaries are kept. */
int ge_plan_memory(struct ge_plan *plan, struct ge_error *err);

/* The decoded bytes that neighbouring tasks would each decode if the cache could not hold them. */
size_t ge_plan_shared_bytes(const struct ge_plan *plan);

/* The widest halo with which any pass reads the input. */
int ge_plan_source_halo(const struct ge_plan *plan);

/* Whether the steps on so many devices take longer than the host does to feed them. */
bool ge_plan_outlasts_the_host(const struct ge_plan *plan, int devices);

/* How far beyond the tile step `index` needs its input. At `last`, that is the reduction's halo. */
int ge_pass_halo(const struct ge_chain *chain, const struct ge_pass *pass, int index);

struct ge_rect ge_pass_tile(const struct ge_pass *pass, int64_t index);

/* Whether the pass only gathers a sparse reduction from the input, and so skips most of that. */
bool ge_pass_is_sparse(const struct ge_chain *chain, const struct ge_pass *pass);

/* What a pass's tasks take: its tiles, or if it is sparse, runs of points from one row of cells. */
struct ge_task_grid {
    int step_x, step_y, columns, rows;
};

struct ge_task_grid ge_pass_task_grid(const struct ge_chain *chain, const struct ge_pass *pass);
struct ge_rect ge_pass_task_tile(const struct ge_chain *chain, const struct ge_pass *pass,
                                 int64_t index);

/* Lays the pass's tiles over a part of its scene. */
void ge_pass_cover(struct ge_pass *pass, struct ge_rect region);

/* The sizes of a tile's packing, with no memory behind them. `bands` count at the output. */
struct ge_pack ge_pass_pack(const struct ge_plan *plan, const struct ge_pass *pass,
                            struct ge_rect tile, int band, int bands);

/* Fills pass->layout, for tiles up to its size. */
void ge_pass_lay_out(const struct ge_plan *plan, struct ge_pass *pass);

/* The shape of what a pass stores or hands on; no planes if it does neither. */
struct ge_store ge_pass_spill(const struct ge_plan *plan, const struct ge_pass *pass);

static inline bool ge_pass_together(const struct ge_plan *plan, const struct ge_pass *pass)
{
    return plan->chain->together && !pass->band_by_band;
}

/* The scene's bands in a full task. */
static inline int ge_pass_band_group(const struct ge_plan *plan, const struct ge_pass *pass)
{
    return pass->band_by_band ? 1 : plan->band_group;
}

/* The bands in a full task at the input of step `index`. */
static inline int ge_pass_bands(const struct ge_plan *plan, const struct ge_pass *pass, int index)
{
    return ge_pass_together(plan, pass) ? ge_chain_bands(plan->chain, index)
                                        : ge_pass_band_group(plan, pass);
}

struct ge_striping; /* scheduler/plan/stripes.h; NULL where the host decodes */
void ge_plan_explain(const struct ge_plan *plan, const struct ge_striping *striping,
                     struct ge_text *out);

#endif
