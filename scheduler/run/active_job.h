/* The state of the engine and of one running job, shared by the scheduler's own files. */
#ifndef GE_SCHEDULER_RUN_ACTIVE_JOB_H
#define GE_SCHEDULER_RUN_ACTIVE_JOB_H

#include "scheduler/plan/stripes.h"
#include "scheduler/run/thread_pool.h"
#include "scheduler/run/tile.h"
#include "scheduler/viewer.h"

struct ge_rate_cache;

struct ge_engine {
    struct ge_engine_info info; /* as at the start */
    struct ge_budget budget;    /* with the largest GPU's */
    struct ge_budget gpu_budget[GE_MAX_WORKERS];
    struct ge_device cpu;
    int gpu_count; /* physical GPUs */
    struct ge_device gpu[GE_MAX_WORKERS];
    int worker_gpu[GE_MAX_WORKERS];
    struct ge_thread_pool *thread_pool;
    struct ge_buffer_pool job_buffers;
    struct ge_rate_cache *rate_cache;
    struct ge_jpeg2000_pool *jpeg2000;
    struct ge_guest_engine *guest; /* NULL in our own programs */

    pthread_mutex_t lock; /* for admission */
    pthread_cond_t released;
    TAILQ_HEAD(, ge_active_job) waiting, running;
    size_t host_reserved, device_reserved[GE_MAX_WORKERS], scenes_reserved[GE_MAX_WORKERS];
    uint64_t admitted;
};

/* A store and the memory behind it. */
struct ge_owned_store {
    struct ge_store *store;
    struct ge_buffer memory;
    struct ge_resident *resident; /* `store` again, if that is on a GPU */
};

struct ge_active_job {
    struct ge_engine *engine;
    struct ge_thread_pool *thread_pool;
    const struct ge_job_spec *spec;
    struct ge_progress *progress;

    struct ge_chain chain;
    struct ge_plan plan;
    TAILQ_ENTRY(ge_active_job) link;
    struct ge_rank rank; /* its order is 0 until it is admitted */
    uint64_t excluded;   /* the workers that may not take its tiles, as bits */

    bool surveyed;          /* the range is known, and the fill if it is sought */
    bool all_uncounted;     /* so the survey found, and then they count after all */
    struct ge_range *range; /* of the input; NULL if nothing needs it */
    struct ge_fill *fill;   /* NULL until it is sought */
    void *corners;          /* of each band of an array on a GPU, once it has squares */
    struct ge_buffer tables, summary;
    size_t tables_ready; /* floats */
    struct ge_mirror {   /* the tables on one GPU */
        pthread_mutex_t lock;
        struct ge_buffer memory;
        size_t ready;       /* floats that equal the host's */
        atomic_size_t made; /* floats of the table in hand that this GPU has made itself */
    } mirror[GE_MAX_WORKERS];
    struct ge_owned_store source, stored, carried;
    enum ge_decoder decoder;               /* as wanted; once the input is open, as chosen */
    bool offloads_jpeg2000;                /* the source hands such tiles to the GPUs */
    struct ge_resident *resident;          /* source.store again, while that is on GPUs */
    size_t scene_reserved[GE_MAX_WORKERS]; /* for its stripes on each GPU */
    bool stores_on_gpu;                    /* as allowed; once it is admitted, as chosen */
    int store_gpu;                         /* then the only one that runs it */
    struct ge_thumbnails thumbnails;
    struct ge_lattice_sink input_sink, summary_sink; /* optional; the second replaces finishing */
    /* Optional. With it, the input's lattice is in `summary` already, and its fill is judged. */
    struct ge_remote_census remote_census;
    struct ge_tags tags;
    struct ge_writer *writer;
    struct ge_buffer held_output; /* the writer's memory, if that is pooled */

    pthread_mutex_t lock; /* for what tasks add up */
    struct ge_device_times device_times;
    double host_read, host_write; /* summed over threads */
    double decoding, surveying;   /* thread time: decoding chunks, and finding ranges */
    double drawing, finishing;    /* the quicklook's thread time, and the file's last wait */
    struct ge_counts counts;
    uint64_t *tiles; /* by worker; may be NULL */
};

/* active_job.c. The spec's progress and scratch_dir are final. */
struct ge_active_job *ge_active_job_new(struct ge_engine *engine, struct ge_thread_pool *pool,
                                        const struct ge_job_spec *spec);
void ge_active_job_free(struct ge_active_job *job);

/* Makes the chain and the plan, in place of any earlier ones, and readies the steps for the
 * devices. */
int ge_active_job_plan(struct ge_active_job *job, const struct ge_scene *scene,
                       struct ge_viewing viewing, const struct ge_budget *budget,
                       struct ge_size tile, struct ge_error *err);

/* Does all that comes before the first pass. An open source and a finished survey are kept. */
int ge_active_job_prepare(struct ge_active_job *job, struct ge_error *err);

/* The last step of that: gives the steps the survey's range and fill. */
int ge_load_steps(struct ge_active_job *job, struct ge_error *err);

/* admission.c: a GPU's budget, from engine.device_memory and what is free on it. */
size_t ge_device_budget(size_t setting, size_t free_memory);

/* The budget to plan for, which is that of the largest GPU still in service. */
struct ge_budget ge_engine_budget(struct ge_engine *engine);

/* Waits until the plan's memory is free. An urgent job's plan may be changed to keep less. */
int ge_engine_admit(struct ge_active_job *job, struct ge_error *err);
void ge_engine_release(struct ge_active_job *job);

/* Whether GPUs are to decode the scene. If so, reserves room on those that hold least. Never waits:
 * where they have too little, the host decodes. */
bool ge_engine_reserve_scene(struct ge_active_job *job, struct ge_striping *striping);
void ge_engine_release_scene(struct ge_active_job *job);

/* Frees the idle buffers that stand in the room which jobs have reserved for their other needs. */
void ge_engine_trim(struct ge_engine *engine);

/* device_store.c. Close the store also after a failure. */
int ge_open_device_store(struct ge_active_job *job, struct ge_owned_store *owned,
                         const struct ge_store *shape, struct ge_error *err);

/* jpeg2000.c. Decoders take no memory until they are used. */
struct ge_jpeg2000_pool *ge_jpeg2000_pool_new(struct ge_engine *engine);
void ge_jpeg2000_pool_free(struct ge_jpeg2000_pool *pool);
void ge_jpeg2000_pool_trim(struct ge_jpeg2000_pool *pool); /* closes the idle ones */
int ge_jpeg2000_decoders(const struct ge_jpeg2000_pool *pool);

/* Whether GPUs can and may decode the job's JPEG 2000. No read may be under way at a switch. */
bool ge_jpeg2000_suits(const struct ge_active_job *job);
void ge_jpeg2000_switch(struct ge_active_job *job, bool on_gpus);

/* devices.c: fills the engine's devices and workers, and says why. */
int ge_engine_choose_devices(struct ge_engine *engine, const struct ge_device_list *wanted,
                             const struct ge_backend *gpus, const char *const *left_out,
                             struct ge_error *err);

/* tasks.c. `progress_share` is that of all the tasks together. */
int ge_run_tasks(struct ge_active_job *job, struct ge_task_group *group, double progress_share,
                 struct ge_error *err);
/* For tasks that only load, each with a buffer of `bytes`. Their time counts as reading. */
int ge_run_on_host(struct ge_active_job *job, ge_task_step *load, void *context, int64_t count,
                   size_t bytes, double progress_share, struct ge_error *err);
void ge_add_seconds(struct ge_active_job *job, double *sum, double seconds);
/* The tables as a task's kernels see them: on a GPU, its mirror. */
int ge_task_tables(struct ge_active_job *job, struct ge_task *task, const float **tables,
                   struct ge_error *err);

/* tile_tasks.c, passes.c and tables.c */
int ge_run_tiles(struct ge_active_job *job, const struct ge_pass_io *io, int band, int bands,
                 struct ge_error *err);
int ge_run_pass(struct ge_active_job *job, const struct ge_pass *pass, struct ge_error *err);
int ge_finish_summary(struct ge_active_job *job, const struct ge_pass_io *io, struct ge_error *err);

/* Once all bands are finished: offers the pass's table to later tasks. */
void ge_complete_table(struct ge_active_job *job, const struct ge_pass *pass);

/* step_survey.c: finishes a survey's summary, and runs its pass again for a census of some bands.
 */
int ge_finish_survey(struct ge_active_job *job, const struct ge_pass_io *io, int bands,
                     struct ge_error *err);
int ge_run_census(struct ge_active_job *job, const struct ge_pass_io *io, int band, int bands,
                  struct ge_census *census, struct ge_error *err);

/* stores.c: job->source as the plan says, and the stores between passes. */
int ge_open_input_store(struct ge_active_job *job, struct ge_error *err);
int ge_open_spill(struct ge_active_job *job, struct ge_owned_store *owned,
                  const struct ge_store *shape, bool in_memory, struct ge_error *err);
void ge_owned_store_close(struct ge_owned_store *owned);

/* Puts a resident scene in front of the input's cache, if the GPUs are to decode; and takes it
 * away. */
int ge_open_resident(struct ge_active_job *job, struct ge_error *err);
void ge_close_resident(struct ge_active_job *job);

/* decode.c: brings the round that starts at row `y` onto the GPUs, unless it is there, and gives
 * its rows. */
int ge_decode_round(struct ge_active_job *job, int y, struct ge_rect *rows, struct ge_error *err);

/* input_survey.c: finds the input's fill, and sets job->range unless nothing needs it; and shows a
 * census every pixel of the bands that it wants. */
int ge_survey_input(struct ge_active_job *job, struct ge_error *err);
int ge_input_census(struct ge_active_job *job, struct ge_census *census, struct ge_error *err);

/* fill_search.c: sets job->fill, unless a search has finished; and judges bands that were scanned.
 */
int ge_start_fill_search(struct ge_active_job *job, struct ge_error *err);
int ge_judge_fill(struct ge_active_job *job, int band, int bands, struct ge_error *err);

/* lossless.c: keeps a conversion, which is a job with no stage, from changing a valid sample. */
int ge_make_lossless(struct ge_engine *engine, const struct ge_job_spec *spec,
                     struct ge_error *err);

/* Its first step. Returns whether the samples must be searched for a spare value. */
bool ge_start_conversion(const struct ge_job_spec *spec);

/* job.c: what a result says of a planned job, and of one that has run. */
int ge_start_result(struct ge_active_job *job, struct ge_result *result, struct ge_error *err);
void ge_record_times(const struct ge_active_job *job, double total, struct ge_result *result);

/* thumbnails.c */
int ge_open_thumbnails(struct ge_active_job *job, struct ge_error *err);
int ge_draw_quicklook(struct ge_active_job *job, struct ge_text *png, struct ge_error *err);

/* output.c: makes the tags, warns of what the file will lack, and opens job->writer. */
int ge_open_output(struct ge_active_job *job, struct ge_result *result, struct ge_error *err);

/* resolve.c: lists the settings in force, and appends the job's sections as INI text. */
int ge_resolve_settings(const struct ge_active_job *job, struct ge_result *result,
                        struct ge_text *ini, struct ge_error *err);

/* baseline.c: estimates each timing on one CPU thread. */
struct ge_rate_cache *ge_rate_cache_new(void);
void ge_rate_cache_free(struct ge_rate_cache *rate_cache);
int ge_baseline_sample(struct ge_active_job *job, struct ge_result *result, struct ge_error *err);

#endif
