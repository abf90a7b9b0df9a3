#include "daemon/queue.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"
#include "base/system.h"
#include "daemon/job_files.h"
#include "daemon/state.h"
#include "spool/disk.h"
#include "spool/late.h"

/* While a job is claimed, its sidecars are alone for a moment. */
#define LEAST_UNCLAIMED_AGE 0.25

struct update {
    struct ge_daemon *daemon;
    const struct ge_setup *setup;
    const struct ge_spool_settings *spool;
    struct ge_queue queue;
    int *before; /* each arrival's index in the old queue if it is unchanged, or -1 */
    double now;
    bool first_of_once; /* --once may end before unclaimed files have aged */
    struct ge_next_scan next_scan;
};

void ge_queue_free(struct ge_queue *queue)
{
    for (int i = 0; queue->state && i < queue->scan.count; i++)
        free(queue->state[i].deferral.why);
    free(queue->state);
    free(queue->ready);
    ge_scan_free(&queue->scan);
}

bool ge_queue_awaits_marker(const struct ge_arrival *arrival, const struct ge_spool_settings *spool)
{
    return spool->require_ready && !arrival->stats.ready;
}

static int read_priority(const struct update *update, const struct ge_delivery *delivery)
{
    const char *root = update->daemon->root.text;
    struct ge_defaults defaults = {0};
    struct ge_error err;
    int folder = ge_open_below(GE_PATH("%s/incoming", root), delivery->folder), priority = 0;
    if (folder < 0)
        return priority;
    if (ge_defaults_read(&defaults, root, delivery->folder, &err) == 0)
        priority = ge_job_files_priority(update->setup, &defaults, delivery, folder);
    ge_defaults_free(&defaults);
    close(folder);
    return priority;
}

static void watch_unclaimed(struct update *update, struct ge_arrival *arrival,
                            struct ge_arrival_state *state)
{
    bool late = ge_affects_result(ge_base_name(arrival->path)) &&
                ge_late_follows_claim(update->daemon->root.text, arrival->path);
    double due = state->since + fmax(update->spool->settle, LEAST_UNCLAIMED_AGE);
    if (due > update->now && !update->first_of_once) {
        update->next_scan.due = fmin(update->next_scan.due, due);
        return;
    }
    if (late)
        arrival->unclaimed =
            "it came too late: its scene was claimed without it. Deliver both again "
            "now, or remove it; a later scene of its name would fail";
    if (!state->reported)
        ge_log(GE_LOG_WARNING, "incoming/%s: left alone: %s", arrival->path, arrival->unclaimed);
    state->reported = true;
}

static void watch_delivery(struct update *update, const struct ge_arrival *arrival,
                           struct ge_arrival_state *state)
{
    if (state->settled)
        return;
    bool marked_ready = arrival->delivery.is_job && arrival->stats.ready;
    double due = state->since + (marked_ready ? 0 : update->spool->settle);
    state->settled = due <= update->now;
    if (state->settled) {
        state->priority = read_priority(update, &arrival->delivery);
    } else {
        update->next_scan.due = fmin(update->next_scan.due, due);
        update->next_scan.pending = true;
    }
}

/* Needs no lock: it reads only the scanner's own part of the old queue. */
static void carry_over(struct update *update, int index)
{
    const struct ge_queue *old = &update->daemon->queue;
    struct ge_arrival *arrival = &update->queue.scan.at[index];
    struct ge_arrival_state *state = &update->queue.state[index];
    int before = ge_scan_find(&old->scan, arrival->path);
    if (before >= 0)
        state->reported = old->state[before].reported;
    if (before >= 0 && old->scan.at[before].stats.strict_stamp == arrival->stats.strict_stamp &&
        !old->scan.at[before].unclaimed == !arrival->unclaimed) {
        state->since = old->state[before].since;
        state->settled = old->state[before].settled;
        state->priority = old->state[before].priority;
    } else {
        state->since = update->now;
        before = -1;
    }
    update->before[index] = before;
    if (arrival->unclaimed)
        watch_unclaimed(update, arrival, state);
    else
        watch_delivery(update, arrival, state);
}

static bool is_cancelled(struct ge_cancels *cancels, const char *id, const char *path)
{
    bool cancelled = false;
    for (int i = 0; i < cancels->count; i++)
        if (cancels->at[i].word.data && ge_spool_job_matches(cancels->at[i].word.data, id, path))
            cancelled = cancels->at[i].matched = true;
    return cancelled;
}

static int by_start_order(const void *a, const void *b, void *context)
{
    const struct ge_queue *queue = context;
    int i = *(const int *)a, j = *(const int *)b;
    const struct ge_arrival_state *left = &queue->state[i], *right = &queue->state[j];
    double left_time = queue->scan.at[i].stats.modified,
           right_time = queue->scan.at[j].stats.modified;
    if (left->cancelled != right->cancelled)
        return left->cancelled ? -1 : 1;
    if (left->priority != right->priority)
        return left->priority > right->priority ? -1 : 1;
    if (left->since != right->since)
        return left->since < right->since ? -1 : 1;
    return left_time < right_time ? -1 : left_time > right_time ? 1 : i - j;
}

static bool may_start(struct update *update, int index)
{
    const struct ge_arrival *arrival = &update->queue.scan.at[index];
    const struct ge_arrival_state *state = &update->queue.state[index];
    const struct ge_deferral *deferral = &state->deferral;
    if (state->taken)
        return false;
    /* A cancelled delivery is held only by an error in moving it. */
    if (deferral->until > update->now && !(state->cancelled && !deferral->cancelled)) {
        update->next_scan.due = fmin(update->next_scan.due, deferral->until);
        update->next_scan.pending |= deferral->until - deferral->since <= GE_ONCE_TIMEOUT;
        return false;
    }
    return state->cancelled ||
           (state->settled && !arrival->blocked && !ge_queue_awaits_marker(arrival, update->spool));
}

/* With the lock. */
static void install(struct update *update, struct ge_cancels *cancels)
{
    struct ge_daemon *daemon = update->daemon;
    struct ge_queue *queue = &update->queue;
    for (struct ge_job_entry *entry = daemon->table.first; entry; entry = entry->next) {
        int index = ge_scan_find(&queue->scan, entry->path.text);
        if (index >= 0 && queue->scan.at[index].stats.strict_stamp == entry->strict_stamp)
            queue->state[index].taken = true;
        if (is_cancelled(cancels, entry->id.text, entry->path.text) && !entry->cancelled) {
            entry->cancelled = entry->progress.cancel = true;
            entry->not_before = 0;
            ge_log(GE_LOG_NOTICE, "%s: cancelling job %s", entry->path.text, entry->id.text);
        }
    }
    int kept = 0;
    for (int at = 0; at < queue->ready_count; at++) {
        int index = queue->ready[at];
        if (update->before[index] >= 0) {
            struct ge_deferral *old = &daemon->queue.state[update->before[index]].deferral;
            queue->state[index].deferral = *old;
            old->why = NULL;
        }
        if (may_start(update, index)) {
            queue->ready[kept++] = index;
            update->next_scan.pending |=
                !ge_job_table_find_name(&daemon->table, queue->scan.at[index].path);
        }
    }
    queue->ready_count = kept;
    struct ge_queue old = daemon->queue;
    daemon->queue = *queue;
    *queue = old;
}

int ge_queue_update(struct ge_daemon *daemon, const struct ge_setup *setup, struct ge_scan *scan,
                    struct ge_cancels *cancels, struct ge_next_scan *next_scan,
                    struct ge_error *err)
{
    size_t room = (size_t)scan->count + 1;
    struct update update = {
        .daemon = daemon,
        .setup = setup,
        .spool = &setup->recipe.settings.spool,
        .queue = {.scan = *scan,
                  .state = calloc(room, sizeof(struct ge_arrival_state)),
                  .ready = calloc(room, sizeof(int))},
        .before = calloc(room, sizeof(int)),
        .now = ge_now(),
        .first_of_once = daemon->once && !daemon->queue.state,
        .next_scan = {.due = INFINITY},
    };
    struct ge_queue *queue = &update.queue;
    int status = queue->state && queue->ready && update.before ? 0 : ge_fail_memory(err);
    if (!status) {
        for (int i = 0; i < queue->scan.count; i++) {
            carry_over(&update, i);
            if (queue->scan.at[i].unclaimed)
                continue;
            queue->state[i].cancelled = is_cancelled(cancels, NULL, queue->scan.at[i].path);
            queue->ready[queue->ready_count++] = i;
        }
        qsort_r(queue->ready, (size_t)queue->ready_count, sizeof(int), by_start_order, queue);
        pthread_mutex_lock(&daemon->lock);
        install(&update, cancels);
        pthread_mutex_unlock(&daemon->lock);
        *next_scan = update.next_scan;
    }
    ge_queue_free(queue);
    free(update.before);
    return status;
}
