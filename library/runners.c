#include "library/runners.h"

#include <math.h>
#include <sched.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/system.h"
#include "base/thread.h"

#define LONGEST_WAIT 3600 /* seconds at a time, so that no clock overflows */

void ge_runners_init(struct ge_runners *runners)
{
    *runners = (struct ge_runners){0};
    pthread_mutex_init(&runners->lock, NULL);
    ge_cond_init(&runners->has_errand);
}

void ge_runners_destroy(struct ge_runners *runners)
{
    pthread_mutex_lock(&runners->lock);
    runners->closing = true;
    pthread_cond_broadcast(&runners->has_errand);
    pthread_mutex_unlock(&runners->lock);
    for (int i = 0; i < runners->count; i++)
        pthread_join(runners->thread[i], NULL);
    free(runners->thread);
    pthread_cond_destroy(&runners->has_errand);
    pthread_mutex_destroy(&runners->lock);
}

static void *run_errands(void *argument)
{
    struct ge_runners *runners = argument;
    pthread_mutex_lock(&runners->lock);
    while (!runners->closing) {
        struct ge_errand *errand = runners->waiting;
        if (!errand) {
            pthread_cond_wait(&runners->has_errand, &runners->lock);
            continue;
        }
        runners->waiting = errand->next;
        pthread_mutex_unlock(&runners->lock);
        errand->run(errand->context);
        pthread_mutex_lock(&runners->lock);
        runners->unclaimed++;
        errand->ended = true;
        pthread_cond_signal(&errand->changed);
    }
    pthread_mutex_unlock(&runners->lock);
    return NULL;
}

static int add_thread(struct ge_runners *runners, struct ge_error *err)
{
    pthread_t *grown = ge_grow(runners->thread, runners->count, sizeof *grown);
    if (!grown)
        return ge_fail_memory(err);
    runners->thread = grown;
    if (ge_thread_start(&grown[runners->count], "ge-job", run_errands, runners, err))
        return (int)err->status;
    runners->count++;
    runners->unclaimed++;
    return 0;
}

int ge_errand_start(struct ge_runners *runners, struct ge_errand *errand, struct ge_error *err)
{
    pthread_mutex_lock(&runners->lock);
    int status = runners->unclaimed ? 0 : add_thread(runners, err);
    if (!status) {
        ge_cond_init(&errand->changed);
        errand->ended = false;
        errand->next = runners->waiting;
        runners->waiting = errand;
        runners->unclaimed--;
    }
    pthread_mutex_unlock(&runners->lock);
    pthread_cond_signal(&runners->has_errand);
    return status;
}

bool ge_errand_wait(struct ge_runners *runners, struct ge_errand *errand, double seconds)
{
    double end = seconds < 0 ? INFINITY : ge_now() + seconds;
    while (!errand->ended && ge_now() < GE_MIN(end, errand->awake_until))
        sched_yield();
    pthread_mutex_lock(&runners->lock);
    for (double left; !errand->ended && (left = end - ge_now()) > 0;)
        ge_cond_wait_for(&errand->changed, &runners->lock, GE_MIN(left, LONGEST_WAIT));
    bool ended = errand->ended;
    pthread_mutex_unlock(&runners->lock);
    if (ended)
        pthread_cond_destroy(&errand->changed);
    return ended;
}
