#include "daemon/status.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "base/system.h"
#include "daemon/web/routes.h"
#include "job/report.h"
#include "spool/archive.h"
#include "spool/snapshot.h"

#define PERIOD 0.25

struct status_writer {
    struct ge_daemon *daemon;
    struct ge_engine_info engine;
    json_t *written;                  /* the snapshot on disk */
    json_t *failures;                 /* the list of failed/ */
    struct timespec failures_changed; /* when that folder had last changed */
    char line[2048];                  /* the last one sent to systemd */
};

static bool is_in_incoming(const struct ge_job_entry *entry)
{
    return entry->state == GE_JOB_RETURNED || entry->state == GE_JOB_UNCLAIMED ||
           entry->state == GE_JOB_GONE;
}

static bool is_overtaken(const struct ge_job_entry *entry)
{
    for (const struct ge_job_entry *other = entry->daemon->table.first; other; other = other->next)
        if (other->running && other->priority > entry->priority && !other->progress.wants_memory)
            return true;
    return false;
}

static void list_job(struct ge_snapshot_lists *lists, const struct ge_job_entry *entry)
{
    const char *id = entry->id.text, *scene = entry->path.text;
    double done = entry->progress.done, seconds = ge_now() - entry->started;
    if (entry->running && entry->progress.wants_memory) {
        ge_snapshot_lists_add(lists, GE_LIST_WAITING, id, scene,
                              "other jobs hold the memory budget");
    } else if (entry->running && is_overtaken(entry)) {
        ge_snapshot_lists_add(lists, GE_LIST_WAITING, id, scene,
                              "paused for a job of higher priority");
    } else if (*entry->why.text && (!entry->running || done == 0)) {
        /* Each try at a delivery in incoming/ has a new ID, which only a claim makes last. */
        ge_snapshot_lists_add(lists, GE_LIST_WAITING, is_in_incoming(entry) ? NULL : id, scene,
                              entry->why.text);
    } else if (!entry->running) {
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
    for (int at = queue->next; at < queue->ready_count; at++) {
        int index = queue->ready[at];
        if (!queue->state[index].taken && !queue->state[index].deferral.why)
            ge_snapshot_lists_add(lists, GE_LIST_QUEUED, NULL, queue->scan.at[index].path, NULL);
    }
    for (int i = 0; i < queue->scan.count; i++) {
        const struct ge_arrival *arrival = &queue->scan.at[i];
        const struct ge_arrival_state *state = &queue->state[i];
        if (arrival->unclaimed) {
            if (state->reported)
                ge_snapshot_lists_add(lists, GE_LIST_UNCLAIMED, NULL, arrival->path,
                                      arrival->unclaimed);
        } else if (state->deferral.why &&
                   !(state->taken && ge_job_table_find_name(&daemon->table, arrival->path))) {
            ge_snapshot_lists_add(lists,
                                  state->deferral.unclaimed ? GE_LIST_UNCLAIMED : GE_LIST_WAITING,
                                  NULL, arrival->path, state->deferral.why);
        } else if (state->taken) {
            continue;
        } else if (ge_queue_awaits_marker(arrival, &daemon->setup->recipe.settings.spool)) {
            ge_snapshot_lists_add(lists, GE_LIST_WAITING, NULL, arrival->path,
                                  "it has no ready marker yet");
        } else if (!state->settled || arrival->blocked) {
            ge_snapshot_lists_add(lists, GE_LIST_QUEUED, NULL, arrival->path,
                                  state->settled ? "it shares a file with another scene"
                                                 : "settling");
        }
    }
}

static json_t *list_recent(const struct ge_daemon *daemon)
{
    json_t *latest = json_array();
    for (uint64_t age = 1; age <= GE_MIN(daemon->done, GE_RECENT_JOBS); age++) {
        const struct ge_recent_job *job = &daemon->recent[(daemon->done - age) % GE_RECENT_JOBS];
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

static void describe(const struct status_writer *writer, const struct ge_snapshot_lists *lists,
                     char *line, size_t size)
{
    const struct ge_daemon *daemon = writer->daemon;
    const char *why = ge_json_string_at(json_array_get(lists->items[GE_LIST_WAITING], 0), "why");
    if (*daemon->spool_error.text)
        why = daemon->spool_error.text;
    ge_printable(line, size,
                 GE_PATH("%d running, %d queued, %d waiting; %ju done, %ju failed; on %s%s%s%s%s",
                         lists->count[GE_LIST_RUNNING], lists->count[GE_LIST_QUEUED],
                         lists->count[GE_LIST_WAITING], (uintmax_t)daemon->done,
                         (uintmax_t)daemon->failed,
                         isdigit((unsigned char)*writer->engine.devices) ? "GPU " : "",
                         writer->engine.devices, writer->engine.fell_back ? " (no usable GPU)" : "",
                         *why ? "; " : "", why));
}

static void refresh_failures(struct status_writer *writer)
{
    const char *root = writer->daemon->root.text;
    struct stat info = {0};
    stat(GE_PATH("%s/failed", root), &info);
    /* A change within the same tick of the file system's clock would not show. */
    if (writer->failures && time(NULL) - info.st_mtim.tv_sec > 2 &&
        memcmp(&info.st_mtim, &writer->failures_changed, sizeof info.st_mtim) == 0)
        return;
    json_decref(writer->failures);
    writer->failures = ge_archive_failures(root);
    writer->failures_changed = info.st_mtim;
}

json_t *ge_status_for_senders(const struct ge_daemon *daemon)
{
    return json_pack("{so so}", "kernel_dir", ge_json_text(daemon->setup->catalog.folder), "mask",
                     ge_json_text(daemon->setup->recipe.settings.input.mask));
}

/* Returns NULL without memory. */
static json_t *take_snapshot(struct status_writer *writer, char *line, size_t size)
{
    struct ge_daemon *daemon = writer->daemon;
    struct ge_snapshot_lists lists = {0};
    char started[24];
    refresh_failures(writer);
    ge_engine_info(daemon->engine, &writer->engine);

    pthread_mutex_lock(&daemon->lock);
    for (const struct ge_job_entry *entry = daemon->table.first; entry; entry = entry->next)
        list_job(&lists, entry);
    list_queue(&lists, daemon);
    describe(writer, &lists, line, size);
    json_t *more = json_pack(
        "{so sO si ss so so sb so}", "done", list_recent(daemon), "failed", writer->failures, "pid",
        (int)getpid(), "started", ge_format_time(started, daemon->started), "devices",
        ge_report_devices(&writer->engine), "device_choice", ge_json_text(writer->engine.choice),
        "fell_back", writer->engine.fell_back, "trouble",
        *daemon->spool_error.text ? ge_json_text(daemon->spool_error.text) : json_null());
    bool whole = json_object_update_new(more, ge_status_for_senders(daemon)) == 0;
    pthread_mutex_unlock(&daemon->lock);

    json_t *snapshot = ge_snapshot_new(daemon->root.text, "running", &lists);
    if (json_object_update_new(snapshot, more) == 0 && whole)
        return snapshot;
    json_decref(snapshot);
    return NULL;
}

static void report(struct status_writer *writer)
{
    const char *root = writer->daemon->root.text;
    char line[sizeof writer->line];
    json_t *snapshot = take_snapshot(writer, line, sizeof line);
    ge_web_update(writer->daemon->web, snapshot);
    if (strcmp(line, writer->line) != 0) {
        sd_notifyf(0, "STATUS=%s", line);
        memcpy(writer->line, line, strlen(line) + 1);
    }
    struct ge_text text = {0};
    struct ge_error err;
    bool current =
        json_equal(snapshot, writer->written) && access(GE_PATH("%s/status.json", root), F_OK) == 0;
    if (!current && ge_json_format(snapshot, &text, &err) == 0 &&
        ge_snapshot_write(root, &text) == 0) {
        json_decref(writer->written);
        writer->written = json_incref(snapshot);
    }
    free(text.data);
    json_decref(snapshot);
}

void *ge_status_run(void *argument)
{
    struct ge_daemon *daemon = argument;
    struct status_writer writer = {.daemon = daemon};
    double cost;
    do {
        cost = ge_thread_time();
        report(&writer);
        cost = ge_thread_time() - cost;
    } while (ge_daemon_rest(daemon, fmax(PERIOD, 20 * cost)));
    json_decref(writer.written);
    json_decref(writer.failures);
    return NULL;
}
