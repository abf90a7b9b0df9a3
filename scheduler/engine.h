/* The engine: devices, threads and memory, made once and shared by any number of jobs. */
#ifndef GE_SCHEDULER_ENGINE_H
#define GE_SCHEDULER_ENGINE_H

#include "base/block.h"
#include "base/progress.h"
#include "io/source.h"
#include "kernels/recipe.h"
#include "scheduler/fill/found.h"

#define GE_MAX_WORKERS 64 /* GPU workers; CPU threads are not limited so */
#define GE_UUID_SIZE sizeof(((struct ge_device *)NULL)->uuid)

struct ge_engine;

struct ge_engine_info {
    char devices[256]; /* for logs: "cpu", or "0,1" */
    char choice[1280]; /* one line: which devices were taken, and why */
    bool fell_back;    /* auto found no usable GPU */
    bool incomplete;   /* `choice` names a GPU that was not taken */
    int threads;
    size_t memory, device_memory; /* the budgets: the second is the largest GPU's, or 0 */
    int workers;                  /* one for each entry of the device list; 1 on the CPU */
    int faulted_worker;           /* the one that reported the latest fault, or -1 */
    struct ge_worker_info {
        struct ge_device device;
        bool failed;
        uint64_t tiles;
        double busy_seconds;
    } worker[GE_MAX_WORKERS];
};

/* Keeps no pointer into `settings`. */
int ge_engine_open(struct ge_engine **engine, const struct ge_engine_settings *settings,
                   struct ge_error *err);

/* The same, with `gpus` in place of CUDA. */
int ge_engine_open_on(struct ge_engine **engine, const struct ge_engine_settings *settings,
                      const struct ge_backend *gpus, struct ge_error *err);

/* The same, keeping off the GPUs with these UUIDs. NULL ends the list, or stands for none. */
int ge_engine_open_without(struct ge_engine **engine, const struct ge_engine_settings *settings,
                           const struct ge_backend *gpus, const char *const *left_out,
                           struct ge_error *err);

/* The engine's CUDA device of this ordinal, or its first for GE_ON_HOST; or NULL. */
const struct ge_device *ge_engine_gpu(const struct ge_engine *engine, int ordinal);

/* Gives a GPU no more tiles. */
void ge_engine_retire(struct ge_engine *engine, const char *uuid, const char *cause);

/* No job may be running. */
void ge_engine_close(struct ge_engine *engine);

/* A snapshot, from any thread. */
void ge_engine_info(struct ge_engine *engine, struct ge_engine_info *info);

struct ge_job_spec {
    const struct ge_recipe *recipe; /* of [engine], only tile, decode and scratch_dir count */
    struct ge_source *source;
    int fd;                  /* the output: empty, open for reading and writing */
    const char *name;        /* the output's, for messages */
    const char *scratch_dir; /* for what exceeds the budget, unless engine.scratch_dir is set */
    struct ge_warnings *warnings;
    struct ge_progress *progress; /* may be NULL */
    const char *only_gpu;         /* a UUID, or NULL for all that have room */
    double seconds_before; /* the caller's time on the job so far, which the total includes */
    /* Takes the result in place of `fd`, in the shape of ge_engine_output_format(); or NULL. The
     * recipe must then ask for a plain TIFF, with no codec, quicklook or baseline. */
    const struct ge_array *array;
};

struct ge_timing {
    const char *step; /* "read", a step's name, "write" or "total" */
    double seconds;
    double baseline; /* on one CPU thread; 0 if not measured */
};

/* What a file's tags would say about the samples. */
struct ge_array_result {
    bool has_nodata, new_bands, keeps_units;
    float nodata;
    const char *const *band_names; /* of new bands; may be NULL */
    double *gain, *offset;         /* of each band's rescale, or NULL */
};

struct ge_result {
    int width, height, bands; /* of the input, alpha aside */
    int out_bands;
    enum ge_type out_type;
    int tile_w, tile_h, passes;
    struct ge_counts counts;
    bool has_range; /* without one, no sample counts as black or white */
    int fills;
    struct ge_found_fill fill[GE_MAX_FILLS];
    uint64_t file_size;
    int workers; /* GPU workers, or CPU threads */
    uint64_t *tiles_per_worker;
    int timings; /* read, each step, write, total */
    struct ge_timing timing[GE_MAX_STEPS + 3];
    enum ge_baseline baseline;
    int settings; /* the settings in force, section by section, with each auto resolved */
    struct ge_setting {
        const char *section, *key; /* these live as long as the recipe */
        char *value;
        bool measured; /* a stage measured the value */
    } * setting;
    struct ge_resolved *unlisted; /* see ge_result_list_settings() */
    struct ge_text quicklook;     /* a PNG file, if output.quicklook is set */
    struct ge_array_result array;
};

/* Runs a job to its end, leaving spec->fd complete and synced. Several threads may each run one;
 * their tiles share the workers, oldest job first, and a job pauses those of lower priority.
 * Free the result also after a failure. */
int ge_engine_run(struct ge_engine *engine, const struct ge_job_spec *spec,
                  struct ge_result *result, struct ge_error *err);
void ge_result_free(struct ge_result *result);

/* The result of an array lists only its steps' settings, since writing out the others takes a third
 * of a small job's time. This adds them. The recipe must still be there. */
int ge_result_list_settings(struct ge_result *result, struct ge_error *err);

/* The type and the bands that a job's result will have. Reads no samples. */
int ge_engine_output_format(struct ge_engine *engine, const struct ge_recipe *recipe,
                            const struct ge_source *source, struct ge_block_format *format,
                            struct ge_error *err);

/* How many jobs to run at once. Three keep the disk busy: one reads, one computes and one syncs. */
enum { GE_LEAST_JOBS = 3, GE_MOST_JOBS = 64 };
#define GE_LARGE_JOB_BYTES (32 * GE_MIB)

static inline int ge_auto_jobs(int threads)
{
    return GE_CLAMP(threads, GE_LEAST_JOBS, GE_MOST_JOBS);
}

/* Many cores decode faster than one file can be written, and so need more than three. */
static inline int ge_auto_large_jobs(int threads)
{
    return ge_auto_jobs(threads / 3);
}

/* Whether the CPU would finish one job sooner than a GPU that has yet to be started. An estimate,
 * from the recipe's [engine] threads and decode, the scene's size and its steps' stated work. */
bool ge_cpu_is_faster(const struct ge_recipe *recipe, const struct ge_source *source);

/* ge_engine_open() for that one job: `auto` takes the faster device, and the scene's files are
 * read ahead while a GPU starts. */
int ge_engine_open_for(struct ge_engine **engine, const struct ge_recipe *recipe,
                       const struct ge_source *source, struct ge_error *err);

/* Appends the passes, tiles and memory that a job would take. Reads no samples. */
int ge_engine_explain(struct ge_engine *engine, const struct ge_recipe *recipe,
                      struct ge_source *source, struct ge_text *out, struct ge_error *err);

#endif
