/* A second look, at every pixel, for the signals of which a survey's lattice saw too little. */
#ifndef GE_SCHEDULER_RUN_CENSUS_H
#define GE_SCHEDULER_RUN_CENSUS_H

#include <pthread.h>

#include "base/error.h"
#include "kernels/image.h"

/* Samples may come in any order and from any thread: neither shows in the outcome. */
struct ge_census {
    pthread_mutex_t lock;
    uint64_t scene; /* tells apart the scenes that are counted together */
    int first, signals;
    struct ge_census_signal {
        bool wanted;
        struct ge_bounds extremes;
        uint64_t *kept; /* every valid sample, or a random share of them that fits the room */
        size_t count, room;
        int halvings; /* of that share */
    } * signal;
};

/* For the signals from `first`, none of them wanted yet. Close it also after a failure. */
int ge_census_open(struct ge_census *census, int first, int signals, struct ge_error *err);
void ge_census_close(struct ge_census *census);

/* Asks for a signal's extremes, and for as many of its samples as `bytes` of `memory` hold. */
void ge_census_want(struct ge_census *census, int signal, void *memory, size_t bytes);

/* Whether any of `count` signals from `signal` is wanted. */
bool ge_census_wants(const struct ge_census *census, int signal, int count);

/* Counts the planes of `image` as the signals from `signal`. Each pixel must come once. */
void ge_census_add(struct ge_census *census, int signal, const struct ge_image *image);

/* Whether samples within these bounds would change nothing. */
bool ge_census_is_settled(struct ge_census *census, int signal, struct ge_bounds bounds);

/* For merging another census of the same signal: as many halvings, and then each kept entry. */
void ge_census_halve(struct ge_census_signal *count);
void ge_census_keep(struct ge_census_signal *count, uint64_t entry);

/* Takes the censuses of a scene whose samples are in other processes. */
struct ge_remote_census {
    int (*count)(void *context, struct ge_census *census, struct ge_error *err);
    void *context;
};

static inline struct ge_bounds ge_census_extremes(const struct ge_census *census, int signal)
{
    return census->signal[signal - census->first].extremes;
}

/* Turns what was kept into one row of samples, at the start of the same memory. Call it once. */
struct ge_image ge_census_samples(struct ge_census *census, int signal);

/* Whether a plane has too few valid points to take percentiles from. */
bool ge_lattice_is_sparse(const struct ge_image *lattice);

/* Some signals' lattices, and how to get from them to their table. */
struct ge_survey {
    struct ge_image lattices; /* may be overwritten */
    int first;                /* the signal of the first plane */
    bool complete;            /* every pixel is a point */
    float *table;
    size_t stride; /* floats from one signal's table to the next's */

    void *context;
    int (*count)(void *context, struct ge_census *census, struct ge_error *err);
    int (*finish)(void *context, struct ge_error *err);
    /* As that of ge_stage. May be NULL. */
    bool (*is_flat)(void *context, int signal, const float *limits, bool extremes);
};

/* Makes the table, with a census where the lattices do not suffice. */
int ge_survey_settle(const struct ge_survey *survey, struct ge_error *err);

#endif
