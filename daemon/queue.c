#include "daemon/queue.h"

#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "base/system.h"
#include "daemon/tickets.h"
#include "spool/late.h"

/* While a job is claimed, its sidecars are alone for a moment. */
#define LEAST_STRAY_AGE 0.25

struct update {
    struct ge_daemon *daemon;
    const struct ge_setup *setup;
    const struct ge_spool_settings *spool;
    struct ge_queue queue;
    int *before; /* each arrival's index in the old queue if it is unchanged, or -1 */
    double now;
    bool first_of_once; /* --once may end before strays have aged */
    struct ge_outlook outlook;
};

void ge_queue_free(struct ge_queue *queue)
{
    for (int i = 0; queue->place && i < queue->scan.count; i++)
        free(queue->place[i].hold.why);
    free(queue->place);
    free(queue->offer);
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
        priority = ge_job_priority(update->setup, &defaults, delivery, folder);
    ge_defaults_free(&defaults);
    close(folder);
    return priority;
}

static void watch_stray(struct update *update, struct ge_arrival *arrival, struct ge_place *place)
{
    bool late = ge_affects_result(basename(arrival->path)) &&
                ge_late_follows_claim(update->daemon->root.text, arrival->path);
    double due = place->since + fmax(update->spool->settle, LEAST_STRAY_AGE);
    if (due > update->now && !update->first_of_once) {
        update->outlook.due = fmin(update->outlook.due, due);
        return;
    }
    if (late)
        arrival->unclaimed =
            "it came too late: its scene was claimed without it. Deliver both again "
            "now, or remove it; a later scene of its name would fail";
    if (!place->reported)
        ge_log(GE_LOG_WARNING, "incoming/%s: left alone: %s", arrival->path, arrival->unclaimed);
    place->reported = true;
}

static void watch_delivery(struct update *update, const struct ge_arrival *arrival,
                           struct ge_place *place)
{
    if (place->settled)
        return;
    bool vouched = arrival->delivery.is_job && arrival->stats.ready;
    double due = place->since + (vouched ? 0 : update->spool->settle);
    place->settled = due <= update->now;
    if (place->settled) {
        place->priority = read_priority(update, &arrival->delivery);
    } else {
        update->outlook.due = fmin(update->outlook.due, due);
        update->outlook.pending = true;
    }
}

/* Needs no lock: it reads only the scanner's own part of the old queue. */
static void carry_over(struct update *update, int index)
{
    const struct ge_queue *old = &update->daemon->queue;
    struct ge_arrival *arrival = &update->queue.scan.at[index];
    struct ge_place *place = &update->queue.place[index];
    int before = ge_scan_find(&old->scan, arrival->path);
    if (before >= 0)
        place->reported = old->place[before].reported;
    if (before >= 0 && old->scan.at[before].stats.strict_stamp == arrival->stats.strict_stamp &&
        !old->scan.at[before].unclaimed == !arrival->unclaimed) {
        place->since = old->place[before].since;
        place->settled = old->place[before].settled;
        place->priority = old->place[before].priority;
    } else {
        place->since = update->now;
        before = -1;
    }
    update->before[index] = before;
    if (arrival->unclaimed)
        watch_stray(update, arrival, place);
    else
        watch_delivery(update, arrival, place);
}

static bool is_cancelled(struct ge_cancels *cancels, const char *id, const char *path)
{
    bool cancelled = false;
    for (int i = 0; i < cancels->count; i++)
        if (cancels->at[i].word.data && ge_spool_job_matches(cancels->at[i].word.data, id, path))
            cancelled = cancels->at[i].matched = true;
    return cancelled;
}

static int by_turn(const void *a, const void *b, void *context)
{
    const struct ge_queue *queue = context;
    int i = *(const int *)a, j = *(const int *)b;
    const struct ge_place *left = &queue->place[i], *right = &queue->place[j];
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
    const struct ge_place *place = &update->queue.place[index];
    const struct ge_hold *hold = &place->hold;
    if (place->taken)
        return false;
    /* A cancelled delivery is held only by an error in moving it. */
    if (hold->until > update->now && !(place->cancelled && !hold->cancelled)) {
        update->outlook.due = fmin(update->outlook.due, hold->until);
        update->outlook.pending |= hold->until - hold->since <= GE_ONCE_PATIENCE;
        return false;
    }
    return place->cancelled ||
           (place->settled && !arrival->blocked && !ge_queue_awaits_marker(arrival, update->spool));
}

/* With the lock. */
static void install(struct update *update, struct ge_cancels *cancels)
{
    struct ge_daemon *daemon = update->daemon;
    struct ge_queue *queue = &update->queue;
    for (struct ge_ticket *ticket = daemon->tickets; ticket; ticket = ticket->next) {
        int index = ge_scan_find(&queue->scan, ticket->path.text);
        if (index >= 0 && queue->scan.at[index].stats.strict_stamp == ticket->strict)
            queue->place[index].taken = true;
        if (is_cancelled(cancels, ticket->id.text, ticket->path.text) && !ticket->cancelled) {
            ticket->cancelled = ticket->progress.cancel = true;
            ticket->not_before = 0;
            ge_log(GE_LOG_NOTICE, "%s: cancelling job %s", ticket->path.text, ticket->id.text);
        }
    }
    int kept = 0;
    for (int at = 0; at < queue->offers; at++) {
        int index = queue->offer[at];
        if (update->before[index] >= 0) {
            struct ge_hold *old = &daemon->queue.place[update->before[index]].hold;
            queue->place[index].hold = *old;
            old->why = NULL;
        }
        if (may_start(update, index)) {
            queue->offer[kept++] = index;
            update->outlook.pending |= !ge_tickets_namesake(daemon, queue->scan.at[index].path);
        }
    }
    queue->offers = kept;
    struct ge_queue old = daemon->queue;
    daemon->queue = *queue;
    *queue = old;
}

int ge_queue_update(struct ge_daemon *daemon, const struct ge_setup *setup, struct ge_scan *scan,
                    struct ge_cancels *cancels, struct ge_outlook *outlook, struct ge_error *err)
{
    size_t room = (size_t)scan->count + 1;
    struct update update = {
        .daemon = daemon,
        .setup = setup,
        .spool = &setup->recipe.settings.spool,
        .queue = {.scan = *scan,
                  .place = calloc(room, sizeof(struct ge_place)),
                  .offer = calloc(room, sizeof(int))},
        .before = calloc(room, sizeof(int)),
        .now = ge_now(),
        .first_of_once = daemon->once && !daemon->queue.place,
        .outlook = {.due = INFINITY},
    };
    struct ge_queue *queue = &update.queue;
    int status = queue->place && queue->offer && update.before ? 0 : ge_fail_memory(err);
    if (!status) {
        for (int i = 0; i < queue->scan.count; i++) {
            carry_over(&update, i);
            if (queue->scan.at[i].unclaimed)
                continue;
            queue->place[i].cancelled = is_cancelled(cancels, NULL, queue->scan.at[i].path);
            queue->offer[queue->offers++] = i;
        }
        qsort_r(queue->offer, (size_t)queue->offers, sizeof(int), by_turn, queue);
        pthread_mutex_lock(&daemon->lock);
        install(&update, cancels);
        pthread_mutex_unlock(&daemon->lock);
        *outlook = update.outlook;
    }
    ge_queue_free(queue);
    free(update.before);
    return status;
}
