#include "daemon/tasks.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/system.h"
#include "base/thread.h"
#include "daemon/attempt.h"

/* Three large jobs keep the disk busy: one reads, one computes and one syncs. */
enum { MOST_LARGE_JOBS = 3, MOST_AUTO_JOBS = 64 };
#define LARGE_BYTES (32 * GE_MIB)

struct ge_task *ge_task_new(struct ge_daemon *daemon, struct ge_id id, const char *path,
                            int priority, uint64_t bytes)
{
    struct ge_task *task = calloc(1, sizeof *task);
    if (!task)
        return NULL;
    task->daemon = daemon;
    task->id = id;
    task->path = ge_path_of("%s", path);
    task->priority = priority;
    task->large = bytes >= LARGE_BYTES;
    task->since = ge_now();
    return task;
}

void ge_task_free(struct ge_task *task)
{
    if (task)
        ge_delivery_free(&task->fresh);
    free(task);
}

void ge_tasks_add(struct ge_daemon *daemon, struct ge_task *task)
{
    struct ge_task **link = &daemon->tasks;
    while (*link && strcmp((*link)->id.text, task->id.text) < 0)
        link = &(*link)->next;
    task->next = *link;
    *link = task;
    daemon->task_count++;
}

struct ge_task *ge_tasks_namesake(const struct ge_daemon *daemon, const char *path)
{
    int length = ge_stem_length(path);
    for (struct ge_task *task = daemon->tasks; task; task = task->next)
        if (strncmp(task->path.text, path, (size_t)length) == 0 &&
            ge_stem_length(task->path.text) == length)
            return task;
    return NULL;
}

static void hand_back(struct ge_queue *queue, const struct ge_task *task)
{
    int index = ge_scan_find(&queue->scan, task->path.text);
    if (index < 0 || queue->scan.at[index].look.strict != task->strict)
        return;
    struct ge_hold *hold = &queue->place[index].hold;
    if (!hold->why)
        hold->since = ge_now();
    free(hold->why);
    hold->why = strdup(task->why.text);
    hold->stray = task->verdict == GE_JOB_STRAY;
    hold->cancelled = task->cancelled;
    hold->until = hold->stray ? INFINITY : task->not_before;
}

int ge_tasks_reap(struct ge_daemon *daemon)
{
    int running = 0;
    for (struct ge_task **link = &daemon->tasks, *task; (task = *link);) {
        bool ended = task->ended;
        if (ended) {
            pthread_join(task->thread, NULL);
            task->running = task->ended = false;
            daemon->ended++;
            daemon->drained = false;
        }
        running += task->running;
        if (!ended || task->verdict == GE_JOB_WAITS) {
            link = &task->next;
        } else {
            if (task->verdict == GE_JOB_RETURNED || task->verdict == GE_JOB_STRAY)
                hand_back(&daemon->queue, task);
            *link = task->next;
            daemon->task_count--;
        }
        if (ended && (task->cancelled || daemon->queue.next == daemon->queue.offers ||
                      task->verdict != GE_JOB_DONE))
            ge_wake(daemon->wake_scanner);
        if (ended && task->verdict != GE_JOB_WAITS)
            ge_task_free(task);
    }
    return running;
}

/* A lower priority waits until a higher one is through, and so takes no worker from it. */
static bool has_room_for(const struct ge_daemon *daemon, const struct ge_task *new)
{
    int running = 0, large = new->large;
    if (new->cancelled)
        return true;
    for (const struct ge_task *task = daemon->tasks; task; task = task->next) {
        if (!task->running)
            continue;
        if (task->alone || new->alone || task->priority > new->priority)
            return false;
        running++;
        large += task->large;
    }
    int jobs = daemon->setup->recipe.settings.spool.jobs;
    if (jobs != GE_AUTO)
        return running < jobs;
    return running < GE_CLAMP(daemon->threads, MOST_LARGE_JOBS, MOST_AUTO_JOBS) &&
           (!new->large || large <= MOST_LARGE_JOBS);
}

static void launch(struct ge_task *task)
{
    task->started = ge_now();
    task->progress.cancel = task->cancelled;
    task->progress.done = 0;
    task->running = ge_thread_start(&task->thread, "job", ge_attempt_run, task, &task->why) == 0;
    if (!task->running)
        task->not_before = task->started + 1;
}

/* Jobs in work/ go before those in incoming/. Returns false if one of them is left wanting. */
static bool start_waiting(struct ge_daemon *daemon)
{
    double now = ge_now();
    for (struct ge_task *task = daemon->tasks; task; task = task->next) {
        if (task->running || task->not_before > now ||
            (!task->cancelled && ge_tasks_namesake(daemon, task->path.text) != task))
            continue;
        if (!has_room_for(daemon, task))
            return false;
        launch(task);
    }
    return true;
}

static struct ge_task *task_for(struct ge_daemon *daemon, int index)
{
    const struct ge_arrival *arrival = &daemon->queue.scan.at[index];
    const struct ge_place *place = &daemon->queue.place[index];
    struct ge_task *task =
        ge_task_new(daemon, ge_id_new(), arrival->path, place->priority, arrival->look.bytes);
    if (!task || ge_delivery_copy(&task->fresh, &arrival->delivery) != 0) {
        ge_task_free(task);
        return NULL;
    }
    task->cancelled = place->cancelled;
    task->stamp = arrival->look.stamp;
    task->strict = arrival->look.strict;
    task->since = place->since;
    if (daemon->once) /* so that the waits of earlier runs count */
        task->since = fmin(task->since, ge_now() - difftime(time(NULL), arrival->look.changed + 1));
    if (place->hold.why) /* so that it is not logged again */
        ge_error_set(&task->why, GE_OK, "%s", place->hold.why);
    return task;
}

static void start_offered(struct ge_daemon *daemon, bool only_cancelled)
{
    struct ge_queue *queue = &daemon->queue;
    for (int at = queue->next; at < queue->offers; at++) {
        int index = queue->offer[at];
        struct ge_place *place = &queue->place[index];
        if (!place->cancelled && (only_cancelled || daemon->task_count >= GE_MAX_TASKS))
            return;
        /* Scenes of one name go in turn, which keeps their numbers in the order of arrival. */
        if (!place->taken && !ge_tasks_namesake(daemon, queue->scan.at[index].path)) {
            struct ge_task *task = task_for(daemon, index);
            if (!task || !has_room_for(daemon, task)) {
                ge_task_free(task);
                return;
            }
            place->taken = true;
            ge_tasks_add(daemon, task);
            launch(task);
        }
        if (place->taken && at == queue->next)
            queue->next++;
    }
}

double ge_tasks_start(struct ge_daemon *daemon)
{
    double now = ge_now(), due = INFINITY;
    start_offered(daemon, !start_waiting(daemon));
    for (const struct ge_task *task = daemon->tasks; task; task = task->next)
        if (!task->running && task->not_before > now)
            due = fmin(due, task->not_before);
    return due;
}
