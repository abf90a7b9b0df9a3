/* Moves tasks between the thread pool's queues, for its host threads and GPU workers alike. */
#include "scheduler/run/task_queue.h"

#define MOST_YIELDS 3 /* of one task, or frequent urgent jobs would keep it from ever ending */

/* By rank, so that the oldest job ends first and gives back its memory. */
void ge_task_enqueue(struct ge_task_list *list, struct ge_task *task)
{
    struct ge_task *ahead = TAILQ_LAST(list, ge_task_list);
    while (ahead && ge_goes_before(task->group->rank, ahead->group->rank))
        ahead = TAILQ_PREV(ahead, ge_task_list, link);
    if (ahead)
        TAILQ_INSERT_AFTER(list, ahead, task, link);
    else
        TAILQ_INSERT_HEAD(list, task, link);
}

void ge_task_finished(struct ge_thread_pool *pool, struct ge_task *task)
{
    ge_task_enqueue(&pool->finished, task);
    task->group->news++;
    if (!task->group->attended)
        pthread_cond_signal(&pool->can_deliver);
}

void ge_task_group_fail(struct ge_thread_pool *pool, struct ge_task_group *group,
                        const struct ge_error *err)
{
    if (group->error.status)
        return;
    group->error = *err;
    group->failed = true;
    for (struct ge_task *task = TAILQ_FIRST(&pool->ready), *next; task; task = next) {
        next = TAILQ_NEXT(task, link);
        if (task->group == group) {
            TAILQ_REMOVE(&pool->ready, task, link);
            ge_task_finished(pool, task);
        }
    }
    pthread_cond_signal(&group->ended);
    pthread_cond_signal(&pool->can_load);
}

uint64_t ge_task_takers(const struct ge_task *task)
{
    const struct ge_thread_pool *pool = task->group->pool;
    uint64_t able = pool->live & ~task->group->failed_on;
    return task->stripe ? able & pool->gpu[task->stripe->gpu].workers : able;
}

bool ge_task_bind(struct ge_task *task, struct ge_stripe *stripe)
{
    struct ge_thread_pool *pool = task->group->pool;
    pthread_mutex_lock(&pool->lock);
    task->stripe = stripe;
    if (!ge_task_takers(task))
        task->stripe = NULL;
    pthread_mutex_unlock(&pool->lock);
    return task->stripe;
}

void ge_reload_stranded_tasks(struct ge_thread_pool *pool)
{
    for (struct ge_task *task = TAILQ_FIRST(&pool->ready), *next; task; task = next) {
        next = TAILQ_NEXT(task, link);
        if (task->stripe && !ge_task_takers(task)) {
            TAILQ_REMOVE(&pool->ready, task, link);
            task->reload = true;
            ge_task_finished(pool, task);
        }
    }
}

bool ge_task_group_beat(struct ge_task_group *group)
{
    group->progress->beats++;
    return !group->failed;
}

bool ge_task_beat(void *context)
{
    struct ge_task *task = context;
    /* Without a load, its input may be half overwritten by now. */
    if (task->group->must_yield && task->group->ops->load && task->yields < MOST_YIELDS)
        task->yielded = true;
    return ge_task_group_beat(task->group) && !task->yielded;
}
