#include "daemon/reporter.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "base/system.h"
#include "base/thread.h"
#include "daemon/queue.h"
#include "daemon/tickets.h"
#include "daemon/web/site.h"
#include "job/report.h"
#include "spool/archive.h"
#include "spool/snapshot.h"

#define PERIOD 0.25

struct reporter {
    struct ge_daemon *daemon;
    struct ge_engine_info engine;
    json_t *written;  /* the snapshot on disk */
    json_t *failures; /* as of ... */
    struct timespec failures_changed;
    char line[2048]; /* the last one sent to systemd */
};

static bool is_unclaimed(const struct ge_ticket *ticket)
{
    return ticket->verdict == GE_JOB_RETURNED || ticket->verdict == GE_JOB_STRAY ||
           ticket->verdict == GE_JOB_GONE;
}

static bool is_overtaken(const struct ge_ticket *ticket)
{
    for (const struct ge_ticket *other = ticket->daemon->tickets; other; other = other->next)
        if (other->running && other->priority > ticket->priority && !other->progress.wants_memory)
            return true;
    return false;
}

static void list_ticket(struct ge_snapshot_lists *lists, const struct ge_ticket *ticket)
{
    const char *id = ticket->id.text, *scene = ticket->path.text;
    double done = ticket->progress.done, seconds = ge_now() - ticket->started;
    if (ticket->running && ticket->progress.wants_memory) {
        ge_snapshot_lists_add(lists, GE_LIST_WAITING, id, scene,
                              "other jobs hold the memory budget");
    } else if (ticket->running && is_overtaken(ticket)) {
        ge_snapshot_lists_add(lists, GE_LIST_WAITING, id, scene,
                              "paused for a job of higher priority");
    } else if (*ticket->why.text && (!ticket->running || done == 0)) {
        /* Each try at a delivery in incoming/ has a new ID, which only a claim makes last. */
        ge_snapshot_lists_add(lists, GE_LIST_WAITING, is_unclaimed(ticket) ? NULL : id, scene,
                              ticket->why.text);
    } else if (!ticket->running) {
        ge_snapshot_lists_add(lists, GE_LIST_QUEUED, id, scene, NULL);
    } else {
        json_t *item = ge_snapshot_lists_add(lists, GE_LIST_RUNNING, id, scene, NULL);
        json_object_set_new(item, "progress", json_real(done));
        json_object_set_new(item, "seconds", json_real(seconds));
        json_object_set_new(item, "seconds_left",
                            done >= 0.01 ? json_real(seconds * (1 - done) / done) : json_null());
    }
}

static void list_queue(struct ge_snapshot_lists *lists, const struct ge_daemon *daemon)
{
    const struct ge_queue *queue = &daemon->queue;
    for (int at = queue->next; at < queue->offers; at++) {
        int index = queue->offer[at];
        if (!queue->place[index].taken && !queue->place[index].hold.why)
            ge_snapshot_lists_add(lists, GE_LIST_QUEUED, NULL, queue->scan.at[index].path, NULL);
    }
    for (int i = 0; i < queue->scan.count; i++) {
        const struct ge_arrival *arrival = &queue->scan.at[i];
        const struct ge_place *place = &queue->place[i];
        if (arrival->unclaimed) {
            if (place->reported)
                ge_snapshot_lists_add(lists, GE_LIST_UNCLAIMED, NULL, arrival->path,
                                      arrival->unclaimed);
        } else if (place->hold.why &&
                   !(place->taken && ge_tickets_namesake(daemon, arrival->path))) {
            ge_snapshot_lists_add(lists, place->hold.stray ? GE_LIST_UNCLAIMED : GE_LIST_WAITING,
                                  NULL, arrival->path, place->hold.why);
        } else if (place->taken) {
            continue;
        } else if (ge_queue_awaits_marker(arrival, &daemon->setup->recipe.settings.spool)) {
            ge_snapshot_lists_add(lists, GE_LIST_WAITING, NULL, arrival->path,
                                  "it has no ready marker yet");
        } else if (!place->settled || arrival->blocked) {
            ge_snapshot_lists_add(lists, GE_LIST_QUEUED, NULL, arrival->path,
                                  place->settled ? "it shares a file with another scene"
                                                 : "settling");
        }
    }
}

static json_t *list_recent(const struct ge_daemon *daemon)
{
    json_t *latest = json_array();
    for (uint64_t age = 1; age <= GE_MIN(daemon->done, GE_RECENT_JOBS); age++) {
        const struct ge_recent *job = &daemon->recent[(daemon->done - age) % GE_RECENT_JOBS];
        char when[24];
        latest = ge_json_append(latest, json_pack("{ss so so ss sf so}", "job", job->id.text,
                                                  "scene", ge_json_text(job->scene.text), "result",
                                                  ge_json_text(job->result.text), "finished",
                                                  ge_format_time(when, job->finished), "seconds",
                                                  job->seconds, "warnings",
                                                  ge_json_warnings(&job->warnings)));
    }
    return json_pack("{sI so}", "count", (json_int_t)daemon->done, "latest", latest);
}

static void describe(const struct reporter *reporter, const struct ge_snapshot_lists *lists,
                     char *line, size_t size)
{
    const struct ge_daemon *daemon = reporter->daemon;
    const char *why =
        json_string_value(json_object_get(json_array_get(lists->items[GE_LIST_WAITING], 0), "why"));
    if (*daemon->trouble.text)
        why = daemon->trouble.text;
    ge_printable(
        line, size,
        GE_PATH("%d running, %d queued, %d waiting; %ju done, %ju failed; on %s%s%s%s%s",
                lists->count[GE_LIST_RUNNING], lists->count[GE_LIST_QUEUED],
                lists->count[GE_LIST_WAITING], (uintmax_t)daemon->done, (uintmax_t)daemon->failed,
                strcmp(reporter->engine.devices, "cpu") ? "GPU " : "", reporter->engine.devices,
                reporter->engine.fell_back ? " (no usable GPU)" : "", why ? "; " : "",
                why ? why : ""));
}

static void refresh_failures(struct reporter *reporter)
{
    const char *root = reporter->daemon->root.text;
    struct stat info = {0};
    stat(GE_PATH("%s/failed", root), &info);
    /* A change within the same tick of the file system's clock would not show. */
    if (reporter->failures && time(NULL) - info.st_mtim.tv_sec > 2 &&
        memcmp(&info.st_mtim, &reporter->failures_changed, sizeof info.st_mtim) == 0)
        return;
    json_decref(reporter->failures);
    reporter->failures = ge_archive_failures(root);
    reporter->failures_changed = info.st_mtim;
}

/* Returns NULL without memory. */
static json_t *take_snapshot(struct reporter *reporter, char *line, size_t size)
{
    struct ge_daemon *daemon = reporter->daemon;
    struct ge_snapshot_lists lists = {0};
    char started[24];
    refresh_failures(reporter);
    ge_engine_info(daemon->engine, &reporter->engine);

    pthread_mutex_lock(&daemon->lock);
    for (const struct ge_ticket *ticket = daemon->tickets; ticket; ticket = ticket->next)
        list_ticket(&lists, ticket);
    list_queue(&lists, daemon);
    describe(reporter, &lists, line, size);
    json_t *more = json_pack(
        "{so sO si ss so so sb so so}", "done", list_recent(daemon), "failed", reporter->failures,
        "pid", (int)getpid(), "started", ge_format_time(started, daemon->started), "devices",
        ge_report_devices(&reporter->engine), "device_choice",
        ge_json_text(reporter->engine.choice), "fell_back", reporter->engine.fell_back, "trouble",
        *daemon->trouble.text ? ge_json_text(daemon->trouble.text) : json_null(), "kernel_dir",
        ge_json_text(daemon->setup->catalog.folder));
    pthread_mutex_unlock(&daemon->lock);

    json_t *snapshot = ge_snapshot_new(daemon->root.text, "running", &lists);
    if (json_object_update_new(snapshot, more) == 0)
        return snapshot;
    json_decref(snapshot);
    return NULL;
}

static void report(struct reporter *reporter)
{
    const char *root = reporter->daemon->root.text;
    char line[sizeof reporter->line];
    json_t *snapshot = take_snapshot(reporter, line, sizeof line);
    ge_web_update(reporter->daemon->web, snapshot);
    if (strcmp(line, reporter->line) != 0) {
        sd_notifyf(0, "STATUS=%s", line);
        memcpy(reporter->line, line, strlen(line) + 1);
    }
    struct ge_text text = {0};
    struct ge_error err;
    bool current = json_equal(snapshot, reporter->written) &&
                   access(GE_PATH("%s/status.json", root), F_OK) == 0;
    if (!current && ge_json_format(snapshot, &text, &err) == 0 &&
        ge_snapshot_write(root, &text) == 0) {
        json_decref(reporter->written);
        reporter->written = json_incref(snapshot);
    }
    free(text.data);
    json_decref(snapshot);
}

void *ge_reporter_run(void *argument)
{
    struct ge_daemon *daemon = argument;
    struct reporter reporter = {.daemon = daemon};
    for (bool stopping = false; !stopping;) {
        double cost = ge_thread_time();
        report(&reporter);
        cost = ge_thread_time() - cost;
        pthread_mutex_lock(&daemon->lock);
        if (!daemon->stopping)
            ge_cond_wait_for(&daemon->stop, &daemon->lock, fmax(PERIOD, 20 * cost));
        stopping = daemon->stopping;
        pthread_mutex_unlock(&daemon->lock);
    }
    json_decref(reporter.written);
    json_decref(reporter.failures);
    return NULL;
}
