#include "daemon/tickets.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/system.h"
#include "base/thread.h"
#include "daemon/attempt.h"

struct ge_ticket *ge_ticket_new(struct ge_daemon *daemon, struct ge_id id, const char *path,
                                int priority, uint64_t bytes)
{
    struct ge_ticket *ticket = calloc(1, sizeof *ticket);
    if (!ticket)
        return NULL;
    ticket->daemon = daemon;
    ticket->id = id;
    ticket->path = ge_path_of("%s", path);
    ticket->priority = priority;
    ticket->large = bytes >= GE_LARGE_JOB_BYTES;
    ticket->since = ge_now();
    return ticket;
}

void ge_ticket_free(struct ge_ticket *ticket)
{
    if (ticket)
        ge_delivery_free(&ticket->fresh);
    free(ticket);
}

void ge_tickets_add(struct ge_daemon *daemon, struct ge_ticket *ticket)
{
    struct ge_ticket **link = &daemon->tickets;
    while (*link && strcmp((*link)->id.text, ticket->id.text) < 0)
        link = &(*link)->next;
    ticket->next = *link;
    *link = ticket;
    daemon->ticket_count++;
}

struct ge_ticket *ge_tickets_namesake(const struct ge_daemon *daemon, const char *path)
{
    int length = ge_stem_length(path);
    for (struct ge_ticket *ticket = daemon->tickets; ticket; ticket = ticket->next)
        if (strncmp(ticket->path.text, path, (size_t)length) == 0 &&
            ge_stem_length(ticket->path.text) == length)
            return ticket;
    return NULL;
}

static void hand_back(struct ge_queue *queue, const struct ge_ticket *ticket)
{
    int index = ge_scan_find(&queue->scan, ticket->path.text);
    if (index < 0 || queue->scan.at[index].stats.strict_stamp != ticket->strict)
        return;
    struct ge_hold *hold = &queue->place[index].hold;
    if (!hold->why)
        hold->since = ge_now();
    free(hold->why);
    hold->why = strdup(ticket->why.text);
    hold->stray = ticket->verdict == GE_JOB_STRAY;
    hold->cancelled = ticket->cancelled;
    hold->until = hold->stray ? INFINITY : ticket->not_before;
}

int ge_tickets_reap(struct ge_daemon *daemon)
{
    int running = 0;
    for (struct ge_ticket **link = &daemon->tickets, *ticket; (ticket = *link);) {
        bool ended = ticket->ended;
        if (ended) {
            pthread_join(ticket->thread, NULL);
            ticket->running = ticket->ended = false;
            daemon->ended++;
            daemon->drained = false;
        }
        running += ticket->running;
        if (!ended || ticket->verdict == GE_JOB_WAITS) {
            link = &ticket->next;
        } else {
            if (ticket->verdict == GE_JOB_RETURNED || ticket->verdict == GE_JOB_STRAY)
                hand_back(&daemon->queue, ticket);
            *link = ticket->next;
            daemon->ticket_count--;
        }
        if (ended && (ticket->cancelled || daemon->queue.next == daemon->queue.offers ||
                      ticket->verdict != GE_JOB_DONE))
            ge_wake(daemon->wake_scanner);
        if (ended && ticket->verdict != GE_JOB_WAITS)
            ge_ticket_free(ticket);
    }
    return running;
}

/* A lower priority waits until a higher one is through, and so takes no worker from it. If it is
 * running already, the engine pauses it, and it takes up no place. */
static bool has_room_for(const struct ge_daemon *daemon, const struct ge_ticket *new)
{
    int running = 0, large = new->large;
    if (new->cancelled)
        return true;
    for (const struct ge_ticket *ticket = daemon->tickets; ticket; ticket = ticket->next) {
        if (!ticket->running)
            continue;
        if (ticket->alone || new->alone || ticket->priority > new->priority)
            return false;
        running += ticket->priority == new->priority;
        large += ticket->priority == new->priority && ticket->large;
    }
    int jobs = daemon->setup->recipe.settings.spool.jobs;
    if (jobs != GE_AUTO)
        return running < jobs;
    return running < ge_auto_jobs(daemon->threads) &&
           (!new->large || large <= ge_auto_large_jobs(daemon->threads));
}

static void launch(struct ge_ticket *ticket)
{
    ticket->started = ge_now();
    ticket->progress.cancel = ticket->cancelled;
    ticket->progress.done = 0;
    ticket->running =
        ge_thread_start(&ticket->thread, "job", ge_attempt_run, ticket, &ticket->why) == 0;
    if (!ticket->running)
        ticket->not_before = ticket->started + 1;
}

#define NONE_WANTING INT64_MIN
#define ALL_WANTING INT64_MAX

/* Jobs in work/ go before those of their priority in incoming/. Returns the highest priority that
 * is left wanting. */
static int64_t start_waiting(struct ge_daemon *daemon)
{
    int64_t wanting = NONE_WANTING;
    double now = ge_now();
    for (struct ge_ticket *ticket = daemon->tickets; ticket; ticket = ticket->next) {
        if (ticket->running || ticket->not_before > now ||
            (!ticket->cancelled && ge_tickets_namesake(daemon, ticket->path.text) != ticket))
            continue;
        if (ticket->cancelled || (ticket->priority > wanting && has_room_for(daemon, ticket)))
            launch(ticket);
        else /* one that must run alone would never find the others gone */
            wanting = ticket->alone ? ALL_WANTING : GE_MAX(wanting, ticket->priority);
    }
    return wanting;
}

static struct ge_ticket *ticket_for(struct ge_daemon *daemon, int index)
{
    const struct ge_arrival *arrival = &daemon->queue.scan.at[index];
    const struct ge_place *place = &daemon->queue.place[index];
    struct ge_ticket *ticket =
        ge_ticket_new(daemon, ge_id_new(), arrival->path, place->priority, arrival->stats.bytes);
    if (!ticket || ge_delivery_copy(&ticket->fresh, &arrival->delivery) != 0) {
        ge_ticket_free(ticket);
        return NULL;
    }
    ticket->cancelled = place->cancelled;
    ticket->stamp = arrival->stats.stamp;
    ticket->strict = arrival->stats.strict_stamp;
    ticket->since = place->since;
    if (daemon->once) /* so that the waits of earlier runs count */
        ticket->since =
            fmin(ticket->since, ge_now() - difftime(time(NULL), arrival->stats.changed + 1));
    if (place->hold.why) { /* so that it is not logged again */
        ge_error_set(&ticket->why, GE_OK, "%s", place->hold.why);
        ticket->verdict = GE_JOB_RETURNED;
    }
    return ticket;
}

static void start_offered(struct ge_daemon *daemon, int64_t wanting)
{
    struct ge_queue *queue = &daemon->queue;
    for (int at = queue->next; at < queue->offers; at++) {
        int index = queue->offer[at];
        struct ge_place *place = &queue->place[index];
        if (!place->cancelled &&
            (place->priority <= wanting || daemon->ticket_count >= GE_MAX_TICKETS))
            return;
        /* Scenes of one name go in turn, which keeps their numbers in the order of arrival. */
        if (!place->taken && !ge_tickets_namesake(daemon, queue->scan.at[index].path)) {
            struct ge_ticket *ticket = ticket_for(daemon, index);
            if (!ticket || !has_room_for(daemon, ticket)) {
                ge_ticket_free(ticket);
                return;
            }
            place->taken = true;
            ge_tickets_add(daemon, ticket);
            launch(ticket);
        }
        if (place->taken && at == queue->next)
            queue->next++;
    }
}

double ge_tickets_start(struct ge_daemon *daemon)
{
    double now = ge_now(), due = INFINITY;
    start_offered(daemon, start_waiting(daemon));
    for (const struct ge_ticket *ticket = daemon->tickets; ticket; ticket = ticket->next)
        if (!ticket->running && ticket->not_before > now)
            due = fmin(due, ticket->not_before);
    return due;
}
