/* The jobs that have a journal, or are about to get one. The daemon's lock guards the table. */
#ifndef GE_DAEMON_JOB_TABLE_H
#define GE_DAEMON_JOB_TABLE_H

#include <pthread.h>

#include "scheduler/engine.h"
#include "spool/delivery.h"
#include "spool/layout.h"

/* Where a job stands when its thread ends. */
enum ge_job_state {
    GE_JOB_DONE,
    GE_JOB_FAILED,
    GE_JOB_WAITS,     /* in work/ */
    GE_JOB_RETURNED,  /* its delivery stays in incoming/ for now */
    GE_JOB_UNCLAIMED, /* its delivery stays there for good */
    GE_JOB_GONE,
};

/* What is remembered of a job from one of its threads to the next. */
struct ge_job_entry {
    /* Fixed. */
    struct ge_daemon *daemon;
    struct ge_id id;
    struct ge_path path; /* of its scene, below incoming/ */
    int priority;
    bool large;
    bool alone; /* no other job may run beside it */

    /* Under the lock. */
    struct ge_job_entry *next; /* the table is in the order of the IDs */
    bool running, ended;       /* the state of its thread */
    pthread_t thread;
    double started, not_before, waiting_since;
    struct ge_path output;   /* the name that it has reserved below output/, less the extension */
    enum ge_job_state state; /* as its last thread left it */
    struct ge_error why;     /* why the job is waiting */
    uint64_t strict_stamp;   /* of its arrival, when the job was made from that */

    /* Only its thread uses these. */
    struct ge_delivery new_delivery; /* until there is a journal */
    uint64_t stamp;                  /* of its files */
    double since;                    /* when its files last changed */
    double backoff;                  /* the seconds of its last wait after an error */
    int io_errors;                   /* how often reading or writing has failed */
    uint64_t bytes_when_full;        /* the size at which a full disk cut its result off */

    atomic_bool cancelled;
    struct ge_progress progress;
};

struct ge_job_table {
    struct ge_job_entry *first;
    int count;
};

/* Returns NULL without memory. */
struct ge_job_entry *ge_job_entry_new(struct ge_daemon *daemon, struct ge_id id, const char *path,
                                      int priority, uint64_t bytes);
void ge_job_entry_free(struct ge_job_entry *entry);

void ge_job_table_add(struct ge_job_table *table, struct ge_job_entry *entry);

/* The job with this ID, or NULL. */
struct ge_job_entry *ge_job_table_find(const struct ge_job_table *table, const char *id);

/* The oldest job whose result would have the same name as that of the scene at `path`, or NULL. */
struct ge_job_entry *ge_job_table_find_name(const struct ge_job_table *table, const char *path);

#endif
