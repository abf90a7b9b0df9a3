/* The state of a region's job, shared by this folder's files. */
#ifndef GE_SCHEDULER_REGIONS_REGION_JOB_H
#define GE_SCHEDULER_REGIONS_REGION_JOB_H

#include "scheduler/regions/regions.h"
#include "scheduler/regions/wire.h"
#include "scheduler/run/active_job.h"

struct ge_sweep {
    enum ge_sweep_kind {
        GE_SWEEP_CORNERS,
        GE_SWEEP_SCAN,   /* for fill, and the range's lattice */
        GE_SWEEP_PROBES, /* of collars */
        GE_SWEEP_GATHER,
        GE_SWEEP_CENSUS,
        GE_SWEEP_RESULT,
    } kind;
    const struct ge_pass *pass; /* NULL for the input's survey */
};

struct ge_region_job {
    struct ge_active_job *job;
    struct ge_rect region;
    uint64_t planned_hash, swept_hash; /* of the job, in the first statistics and in all others */
    int sweeps; /* all that the scene may turn out to need; the result's follows them */
    struct ge_sweep sweep[GE_MAX_SWEEPS + 1];

    /* The statistics, with the job's plan, fill, range and tables. */
    struct ge_budget planned_for;
    int next;
    char *corners;
    /* While probes or a census are due, its survey waits to be settled again from the start: */
    struct ge_bytes lattice, answers; /* of the censuses so far */
    struct ge_bytes question;         /* what this one wants */
};

/* sweeps.c */
void ge_list_sweeps(struct ge_region_job *r);

/* How far around a region of whole tiles a sweep reads. */
struct ge_size ge_sweep_halo(const struct ge_plan *plan, const struct ge_sweep *sweep);

/* The pass that stored what this one reads, or NULL. */
const struct ge_pass *ge_pass_feeder(const struct ge_pass *pass);

/* statistics.c: the layout of statistics. A plan comes first, as the rest needs its job. */
int ge_statistics_hash_job(struct ge_region_job *r, struct ge_error *err);
int ge_statistics_read_plan(struct ge_region_job *r, struct ge_wire *wire, struct ge_error *err);
int ge_statistics_make_plan(struct ge_region_job *r, struct ge_error *err);
void ge_statistics_write_plan(struct ge_region_job *r, struct ge_wire *wire);
int ge_statistics_move(struct ge_region_job *r, struct ge_wire *wire, struct ge_error *err);

/* input.c: the sweeps of the search for fill and of the range's lattice. */
size_t ge_corners_bytes(const struct ge_scene *scene);
int ge_region_open_fill(struct ge_region_job *r, struct ge_error *err);
bool ge_region_scans_fill(const struct ge_region_job *r);
size_t ge_input_lattice_bytes(const struct ge_chain *chain);
int ge_sweep_input(struct ge_region_job *r, struct ge_wire *part, struct ge_error *err);
/* Writes a region's part, or merges it. */
void ge_move_input_part(struct ge_region_job *r, struct ge_wire *part, struct ge_rect region);

/* passes.c: the sweeps that take a region's tiles through steps, and the censuses. */
int ge_sweep_pass(struct ge_region_job *r, struct ge_wire *part, struct ge_error *err);

/* `io` is NULL for a census of the input. */
int ge_sweep_census(struct ge_region_job *r, const struct ge_pass_io *io, struct ge_wire *part,
                    struct ge_error *err);

/* The most that the feeders of a pass, which may be NULL, store at once. */
size_t ge_region_store_bytes(const struct ge_plan *plan, const struct ge_pass *pass,
                             struct ge_rect region);

/* The cells of a region in a pass's summary of all bands, which lies in the job's buffer. */
struct ge_image ge_region_summary(const struct ge_active_job *job, const struct ge_pass *pass,
                                  struct ge_rect region);

/* The size of that, or without a pass, of the input's whole lattice. */
size_t ge_region_summary_bytes(const struct ge_active_job *job, const struct ge_pass *pass,
                               struct ge_rect region);

/* censuses.c: a census as bytes. Close the one that a question opens also after a failure. */
void ge_census_ask(const struct ge_census *census, struct ge_text *question);
int ge_census_open_asked(struct ge_census *census, struct ge_bytes question, struct ge_error *err);
void ge_census_close_asked(struct ge_census *census);
void ge_census_answer(struct ge_census *census, struct ge_wire *answer);
void ge_census_add_answer(struct ge_census *census, struct ge_wire *answer);

/* merge.c: adds up the parts of a sweep, if there has been one, and writes the next statistics. */
struct ge_region_part {
    struct ge_rect region;
    struct ge_wire wire;
};
int ge_merge_sweep(struct ge_region_job *r, struct ge_region_part *parts, int count,
                   struct ge_wire *next, struct ge_error *err);

#endif
