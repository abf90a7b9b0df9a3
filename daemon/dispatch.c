#include "daemon/dispatch.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/system.h"
#include "base/thread.h"
#include "daemon/steps.h"

static void defer_arrival(struct ge_queue *queue, const struct ge_job_entry *entry)
{
    int index = ge_scan_find(&queue->scan, entry->path.text);
    if (index < 0 || queue->scan.at[index].stats.strict_stamp != entry->strict_stamp)
        return;
    struct ge_deferral *deferral = &queue->state[index].deferral;
    if (!deferral->why)
        deferral->since = ge_now();
    free(deferral->why);
    deferral->why = strdup(entry->why.text);
    deferral->unclaimed = entry->state == GE_JOB_UNCLAIMED;
    deferral->cancelled = entry->cancelled;
    deferral->until = deferral->unclaimed ? INFINITY : entry->not_before;
}

int ge_dispatch_reap(struct ge_daemon *daemon)
{
    int running = 0;
    for (struct ge_job_entry **link = &daemon->table.first, *entry; (entry = *link);) {
        bool ended = entry->ended;
        if (ended) {
            pthread_join(entry->thread, NULL);
            entry->running = entry->ended = false;
            daemon->ended++;
            daemon->drained = false;
        }
        running += entry->running;
        if (!ended || entry->state == GE_JOB_WAITS) {
            link = &entry->next;
        } else {
            if (entry->state == GE_JOB_RETURNED || entry->state == GE_JOB_UNCLAIMED)
                defer_arrival(&daemon->queue, entry);
            *link = entry->next;
            daemon->table.count--;
        }
        if (ended && (entry->cancelled || daemon->queue.next == daemon->queue.ready_count ||
                      entry->state != GE_JOB_DONE))
            ge_wake(daemon->wake_scanner);
        if (ended && entry->state != GE_JOB_WAITS)
            ge_job_entry_free(entry);
    }
    return running;
}

/* A job waits until those of higher priority have ended, and so takes no worker from them. The
 * engine pauses running jobs of lower priority, so those do not count. */
static bool has_room_for(const struct ge_daemon *daemon, const struct ge_job_entry *new)
{
    int running = 0, large = new->large;
    if (new->cancelled)
        return true;
    for (const struct ge_job_entry *entry = daemon->table.first; entry; entry = entry->next) {
        if (!entry->running)
            continue;
        if (entry->alone || new->alone || entry->priority > new->priority)
            return false;
        running += entry->priority == new->priority;
        large += entry->priority == new->priority && entry->large;
    }
    int jobs = daemon->setup->recipe.settings.spool.jobs;
    if (jobs != GE_AUTO)
        return running < jobs;
    return running < ge_auto_jobs(daemon->threads) &&
           (!new->large || large <= ge_auto_large_jobs(daemon->threads));
}

static void launch(struct ge_job_entry *entry)
{
    entry->started = ge_now();
    entry->progress.cancel = entry->cancelled;
    entry->progress.done = 0;
    entry->running =
        ge_thread_start(&entry->thread, "job", ge_lifecycle_run, entry, &entry->why) == 0;
    if (!entry->running)
        entry->not_before = entry->started + 1;
}

#define NONE_BLOCKED INT64_MIN
#define ALL_BLOCKED INT64_MAX

/* Jobs in work/ go before those of their priority in incoming/. Returns the highest priority that
 * found no room. */
static int64_t start_waiting(struct ge_daemon *daemon)
{
    int64_t blocked_priority = NONE_BLOCKED;
    double now = ge_now();
    for (struct ge_job_entry *entry = daemon->table.first; entry; entry = entry->next) {
        if (entry->running || entry->not_before > now ||
            (!entry->cancelled &&
             ge_job_table_find_name(&daemon->table, entry->path.text) != entry))
            continue;
        if (entry->cancelled || (entry->priority > blocked_priority && has_room_for(daemon, entry)))
            launch(entry);
        else /* nothing may overtake a job that must run alone, or it would never start */
            blocked_priority =
                entry->alone ? ALL_BLOCKED : GE_MAX(blocked_priority, entry->priority);
    }
    return blocked_priority;
}

static struct ge_job_entry *entry_for(struct ge_daemon *daemon, int index)
{
    const struct ge_arrival *arrival = &daemon->queue.scan.at[index];
    const struct ge_arrival_state *state = &daemon->queue.state[index];
    struct ge_job_entry *entry =
        ge_job_entry_new(daemon, ge_id_new(), arrival->path, state->priority, arrival->stats.bytes);
    if (!entry || ge_delivery_copy(&entry->new_delivery, &arrival->delivery) != 0) {
        ge_job_entry_free(entry);
        return NULL;
    }
    entry->cancelled = state->cancelled;
    entry->stamp = arrival->stats.stamp;
    entry->strict_stamp = arrival->stats.strict_stamp;
    entry->since = state->since;
    if (daemon->once) /* so that the waits of earlier runs count */
        entry->since =
            fmin(entry->since, ge_now() - difftime(time(NULL), arrival->stats.changed + 1));
    if (state->deferral.why) { /* so that it is not logged again */
        ge_error_set(&entry->why, GE_OK, "%s", state->deferral.why);
        entry->state = GE_JOB_RETURNED;
    }
    return entry;
}

static void start_arrivals(struct ge_daemon *daemon, int64_t blocked_priority)
{
    struct ge_queue *queue = &daemon->queue;
    for (int at = queue->next; at < queue->ready_count; at++) {
        int index = queue->ready[at];
        struct ge_arrival_state *state = &queue->state[index];
        if (!state->cancelled &&
            (state->priority <= blocked_priority || daemon->table.count >= GE_MAX_CLAIMED_JOBS))
            return;
        /* Scenes of one name go in turn, which keeps their numbers in the order of arrival. */
        if (!state->taken && !ge_job_table_find_name(&daemon->table, queue->scan.at[index].path)) {
            struct ge_job_entry *entry = entry_for(daemon, index);
            if (!entry || !has_room_for(daemon, entry)) {
                ge_job_entry_free(entry);
                return;
            }
            state->taken = true;
            ge_job_table_add(&daemon->table, entry);
            launch(entry);
        }
        if (state->taken && at == queue->next)
            queue->next++;
    }
}

double ge_dispatch_start(struct ge_daemon *daemon)
{
    double now = ge_now(), due = INFINITY;
    start_arrivals(daemon, start_waiting(daemon));
    for (const struct ge_job_entry *entry = daemon->table.first; entry; entry = entry->next)
        if (!entry->running && entry->not_before > now)
            due = fmin(due, entry->not_before);
    return due;
}
