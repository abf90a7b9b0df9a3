/* Lends the viewer to one request at a time, and drops those that a newer one has superseded. */
#ifndef GE_TOOLS_TUNE_VIEWER_LOCK_H
#define GE_TOOLS_TUNE_VIEWER_LOCK_H

#include <pthread.h>

#include "scheduler/engine.h"

struct ge_viewer_lock {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    uint64_t generation; /* rises when the requests so far are superseded */
    bool taken, closed;
    struct ge_progress progress; /* of the request that holds the lock */
};

/* Waits for the lock, or returns false once superseded. Unless `patient`, a request supersedes
 * all that came before it. */
bool ge_viewer_lock_acquire(struct ge_viewer_lock *lock, bool patient);
void ge_viewer_lock_release(struct ge_viewer_lock *lock);

/* Supersedes every request, for good. */
void ge_viewer_lock_close(struct ge_viewer_lock *lock);

#endif
