/* Transfers: calls of GDAL's VSI, with their retries and their errors. They run on threads of their
 * own, which keep connections open, and which nobody need wait for once the user has cancelled. */
#ifndef GE_IO_REMOTE_TRANSFER_H
#define GE_IO_REMOTE_TRANSFER_H

#include <stdatomic.h>

#include "base/error.h"
#include "io/remote/address.h"
#include "io/remote/reply.h"

#define GE_TRANSFER_THREADS 8

struct ge_remote_file {
    uint64_t size;
    uint64_t version; /* as from ge_http_reply_version() */
    int64_t time;     /* of its last change, or 0 */
    bool has_ranges;  /* it can be read in parts */
    bool is_page;     /* HTML, which servers send for folders and in place of errors */
};

/* Fill in the first two parts, as the action needs, and zero the rest. */
struct ge_transfer {
    /* One try: see io/remote/actions.h. It may explain a failure in `err`. */
    bool (*action)(struct ge_transfer *transfer);
    struct ge_location location;
    bool writes;  /* a refusal is GE_ERR_CREATE, not GE_ERR_NOINPUT */
    bool once;    /* it is not tried again */
    bool awaited; /* it has to clear up, so even a cancelled caller waits for it */

    struct ge_remote_file file;
    uint64_t offset, size; /* the part of it to read */
    int fd;                /* the local file, which must stay open */
    uint64_t local_offset;
    char prefix[NAME_MAX + 1]; /* of the names to list */
    int most;                  /* how many of them; 0 for all */
    char **names;              /* a folder's ends in a slash, if that is known. For CSLDestroy() */

    struct ge_http_reply reply;
    bool missing, forbidden;
    struct ge_error err; /* its status is 0 after success */
    void (*finish)(struct ge_transfer *transfer, void *context);
    void *context;
    const atomic_bool *cancel; /* that of a caller which waits for it to the end, or NULL */
    struct ge_transfer *next;
};

/* Runs a transfer, and waits for it. */
int ge_transfer_run(struct ge_transfer *transfer, struct ge_error *err);

/* Queues a copy of it. Another thread then hands that to `finish`, unless this fails. */
int ge_transfer_start(const struct ge_transfer *transfer,
                      void (*finish)(struct ge_transfer *transfer, void *context), void *context,
                      struct ge_error *err);

/* For a program that is about to end: all waits end, for good. Safe in a signal handler. */
void ge_transfers_cancel(void);

/* For one job of a guest: this thread's waits also end once *cancel is set, after which the job's
 * source cannot be read. NULL ends that. */
void ge_transfers_watch(const atomic_bool *cancel);

/* Whether either has happened. */
bool ge_transfers_cancelled(void);

/* Ends the threads, and so their connections. A later transfer starts others. */
void ge_transfers_stop(void);

#endif
