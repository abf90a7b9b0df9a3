#include "spool/snapshot.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/json.h"
#include "base/system.h"
#include "spool/archive.h"
#include "spool/bad_gpus.h"
#include "spool/scan.h"

#define SPARE_BYTES (128 * GE_KIB)

static int replace_file(const char *root, const struct ge_text *text)
{
    struct ge_path draft = ge_path_of("%s/.status.tmp", root);
    int fd = open(draft.text, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0666);
    if (fd < 0)
        return -1;
    bool failed = (fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, SPARE_BYTES) != 0 && errno == ENOSPC) ||
                  ge_write_all(fd, text->data, text->length) != 0;
    close(fd);
    if (!failed && rename(draft.text, GE_PATH("%s/status.json", root)) == 0)
        return 0;
    unlink(draft.text);
    return -1;
}

/* A full disk is when the status matters most, so each file keeps spare room for its successors. */
static int overwrite_file(const char *root, struct ge_text *text)
{
    int fd = open(GE_PATH("%s/status.json", root), O_WRONLY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return -1;
    off_t size = lseek(fd, 0, SEEK_END);
    if (size > (off_t)text->length)
        ge_text_printf(text, "%*s", (int)(size - (off_t)text->length), "");
    int status = ge_pwrite_all(fd, text->data, text->length, 0);
    close(fd);
    return status;
}

int ge_snapshot_write(const char *root, struct ge_text *text)
{
    return replace_file(root, text) == 0 ? 0 : overwrite_file(root, text);
}

void ge_snapshot_write_state(const char *root, const char *state, json_t *more)
{
    struct ge_text text = {0};
    struct ge_error ignored;
    json_t *snapshot = json_pack("{si ss}", "version", GE_SNAPSHOT_VERSION, "state", state);
    json_object_update_new(snapshot, more);
    if (ge_json_format(snapshot, &text, &ignored) == 0)
        ge_snapshot_write(root, &text);
    json_decref(snapshot);
    free(text.data);
}

json_t *ge_snapshot_lists_add(struct ge_snapshot_lists *lists, enum ge_snapshot_list list,
                              const char *id, const char *scene, const char *why)
{
    if (lists->count[list]++ >= GE_SNAPSHOT_MAX_ENTRIES)
        return NULL;
    if (!lists->items[list])
        lists->items[list] = json_array();
    json_t *item = json_pack("{ss* so so*}", "job", id, "scene", ge_json_text(scene), "why",
                             why ? ge_json_text(why) : NULL);
    return json_array_append_new(lists->items[list], item) == 0 ? item : NULL;
}

json_t *ge_snapshot_new(const char *root, const char *state, struct ge_snapshot_lists *lists)
{
    static const char *const names[] = {"running", "waiting", "queued", "unclaimed"};
    json_t *snapshot = json_pack("{si ss so s{}}", "version", GE_SNAPSHOT_VERSION, "state", state,
                                 "spool", ge_json_text(root), "counts");
    json_t *bad_gpus = ge_bad_gpus_list(root);
    int failed = json_object_set_new(snapshot, "bad_gpus", bad_gpus ? bad_gpus : json_array());
    for (int list = 0; list < GE_LISTS; list++) {
        failed |= json_object_set_new(json_object_get(snapshot, "counts"), names[list],
                                      json_integer(lists->count[list]));
        failed |= json_object_set_new(snapshot, names[list],
                                      lists->items[list] ? lists->items[list] : json_array());
    }
    if (!failed)
        return snapshot;
    json_decref(snapshot);
    return NULL;
}

static void list_work(const char *root, struct ge_snapshot_lists *lists)
{
    struct ge_entries listing = {0};
    ge_list(AT_FDCWD, GE_PATH("%s/work", root), &listing);
    for (int i = 0; i < listing.count; i++) {
        struct ge_path scene;
        if (ge_work_scene(root, listing.name[i], &scene))
            ge_snapshot_lists_add(lists, GE_LIST_WAITING, listing.name[i], scene.text,
                                  "gpuenhd is not running");
    }
    ge_entries_free(&listing);
}

static int survey_folders(const char *root, const char *state, json_t **snapshot,
                          struct ge_error *err)
{
    struct ge_scan scan = {0};
    if (ge_scan_incoming(root, &scan) != 0)
        return ge_fail_errno(err, GE_ERR_NOINPUT, "%s/incoming: cannot read", root);
    struct ge_snapshot_lists lists = {0};
    list_work(root, &lists);
    for (int i = 0; i < scan.count; i++)
        ge_snapshot_lists_add(&lists, scan.at[i].unclaimed ? GE_LIST_UNCLAIMED : GE_LIST_QUEUED,
                              NULL, scan.at[i].path, scan.at[i].unclaimed);
    ge_scan_free(&scan);
    *snapshot = ge_snapshot_new(root, state, &lists);
    return json_object_set_new(*snapshot, "failed", ge_archive_failures(root)) == 0
               ? 0
               : ge_fail_memory(err);
}

int ge_snapshot_read(const char *root, json_t **snapshot, struct ge_error *err)
{
    if (!ge_spool_has_daemon(root))
        return survey_folders(root, "stopped", snapshot, err);
    struct ge_path path = ge_path_of("%s/status.json", root);
    /* It may be blank still, or half overwritten. */
    for (int tries = 0; tries < 20; tries++) {
        if (access(path.text, R_OK) != 0 && errno != ENOENT)
            return ge_fail_errno(err, GE_ERR_NOINPUT, "%s: cannot read", path.text);
        *snapshot = json_load_file(path.text, 0, NULL);
        if (json_object_get(*snapshot, "counts"))
            return 0;
        json_decref(*snapshot);
        *snapshot = NULL;
        ge_sleep(0.05);
    }
    int status = survey_folders(root, "starting", snapshot, err);
    json_t *known = json_load_file(path.text, 0, NULL);
    json_object_update_missing(*snapshot, known);
    json_decref(known);
    return status;
}
