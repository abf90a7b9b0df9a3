#include "tools/tune/viewer_lock.h"

static void supersede(struct ge_viewer_lock *lock)
{
    lock->generation++;
    lock->progress.cancel = true;
    pthread_cond_broadcast(&lock->changed);
}

bool ge_viewer_lock_acquire(struct ge_viewer_lock *lock, bool patient)
{
    pthread_mutex_lock(&lock->mutex);
    if (!patient)
        supersede(lock);
    uint64_t generation = lock->generation;
    while (lock->taken && lock->generation == generation)
        pthread_cond_wait(&lock->changed, &lock->mutex);
    bool granted = lock->generation == generation && !lock->closed;
    if (granted) {
        lock->taken = true;
        lock->progress.cancel = false;
        lock->progress.done = 0;
    }
    pthread_mutex_unlock(&lock->mutex);
    return granted;
}

void ge_viewer_lock_release(struct ge_viewer_lock *lock)
{
    pthread_mutex_lock(&lock->mutex);
    lock->taken = false;
    pthread_cond_broadcast(&lock->changed);
    pthread_mutex_unlock(&lock->mutex);
}

void ge_viewer_lock_close(struct ge_viewer_lock *lock)
{
    pthread_mutex_lock(&lock->mutex);
    lock->closed = true;
    supersede(lock);
    pthread_mutex_unlock(&lock->mutex);
}
