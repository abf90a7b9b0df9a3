/* gpuenh status */
#include <stdio.h>
#include <string.h>

#include "base/json.h"
#include "spool/bad_gpus.h"
#include "spool/snapshot.h"
#include "tools/commands/client.h"

enum { LINES_SHOWN = 10 };

static struct ge_path duration(double seconds)
{
    return seconds < 100    ? ge_path_of("%.2g s", seconds)
           : seconds < 6000 ? ge_path_of("%.0f min", seconds / 60)
                            : ge_path_of("%.1f h", seconds / 3600);
}

static struct ge_path detail_of(const json_t *item)
{
    if (json_is_number(json_object_get(item, "seconds_left")))
        return ge_path_of("%.0f%%, %s left", 100 * ge_json_number_at(item, "progress"),
                          duration(ge_json_number_at(item, "seconds_left")).text);
    if (json_object_get(item, "progress"))
        return ge_path_of("starting");
    if (json_object_get(item, "result"))
        return ge_path_of("output/%s in %s", ge_json_string_at(item, "result"),
                          duration(ge_json_number_at(item, "seconds")).text);
    return ge_path_of("%s%s", ge_json_string_at(item, "why"), ge_json_string_at(item, "cause"));
}

static void print_list(const char *title, double count, const json_t *items)
{
    if (count == 0)
        return;
    printf("\n%s: %.0f\n", title, count);
    size_t shown = GE_MIN(json_array_size(items), LINES_SHOWN);
    for (size_t i = 0; i < shown; i++) {
        const json_t *item = json_array_get(items, i);
        const char *id = ge_json_string_at(item, "job");
        struct ge_path detail = detail_of(item);
        ge_say("  %s%s%s%s%s", id, *id ? "  " : "", ge_json_string_at(item, "scene"),
               *detail.text ? "  " : "", detail.text);
        const json_t *warnings = json_object_get(item, "warnings");
        for (size_t k = 0; k < json_array_size(warnings); k++)
            if (json_is_string(json_array_get(warnings, k)))
                ge_say("    warning: %s", json_string_value(json_array_get(warnings, k)));
    }
    if (count > (double)shown)
        printf("  and %.0f more\n", count - (double)shown);
}

static void print_daemon(const json_t *snapshot)
{
    const char *state = ge_json_string_at(snapshot, "state"),
               *spool = ge_json_string_at(snapshot, "spool");
    if (strcmp(state, "running") != 0) {
        ge_say("gpuenhd is %s on %s", strcmp(state, "stopped") == 0 ? "not running" : state, spool);
        return;
    }
    ge_say("gpuenhd is running on %s (process %.0f, since %s)", spool,
           ge_json_number_at(snapshot, "pid"), ge_json_string_at(snapshot, "started"));
    ge_say("Devices: %s", ge_json_string_at(snapshot, "device_choice"));
    const json_t *devices = json_object_get(snapshot, "devices");
    for (size_t i = 0; i < json_array_size(devices); i++) {
        const json_t *device = json_array_get(devices, i);
        if (json_is_true(json_object_get(device, "failed")))
            ge_say("  %s %s has failed", ge_json_string_at(device, "name"),
                   ge_json_string_at(device, "uuid"));
    }
    if (*ge_json_string_at(snapshot, "trouble"))
        ge_say("Trouble: %s", ge_json_string_at(snapshot, "trouble"));
}

static void print_bad_gpus(const json_t *snapshot)
{
    const json_t *gpus = json_object_get(snapshot, "bad_gpus");
    for (size_t i = 0; i < json_array_size(gpus); i++) {
        const json_t *gpu = json_array_get(gpus, i);
        ge_say("Left out: %s  %s", ge_json_string_at(gpu, "uuid"), ge_json_string_at(gpu, "cause"));
    }
    if (json_array_size(gpus))
        ge_say("  To take one back, delete its file in %s/" GE_BAD_GPUS " and restart gpuenhd.",
               ge_json_string_at(snapshot, "spool"));
}

static void print_snapshot(const json_t *snapshot)
{
    static const char *const lists[][2] = {{"running", "Running"},
                                           {"waiting", "Waiting"},
                                           {"queued", "Queued"},
                                           {"unclaimed", "Unclaimed in incoming/"}};
    static const char *const ends[][2] = {{"done", "Done since the start"},
                                          {"failed", "In failed/"}};
    const json_t *counts = json_object_get(snapshot, "counts");
    print_daemon(snapshot);
    print_bad_gpus(snapshot);
    if (ge_json_number_at(counts, "running") + ge_json_number_at(counts, "waiting") +
            ge_json_number_at(counts, "queued") ==
        0)
        puts("The queue is empty.");
    for (int i = 0; i < GE_COUNT(lists); i++)
        print_list(lists[i][1], ge_json_number_at(counts, lists[i][0]),
                   json_object_get(snapshot, lists[i][0]));
    for (int i = 0; i < GE_COUNT(ends); i++) {
        const json_t *end = json_object_get(snapshot, ends[i][0]);
        print_list(ends[i][1], ge_json_number_at(end, "count"), json_object_get(end, "latest"));
    }
}

static int show_status(const struct ge_invocation *call, struct ge_error *err)
{
    struct ge_path root;
    json_t *snapshot = NULL;
    int status = ge_client_spool(call, &root, err);
    if (!status)
        status = ge_snapshot_read(root.text, &snapshot, err);
    if (!status && ge_flag_given(call, "json")) {
        struct ge_text text = {0};
        status = ge_print(&text, ge_json_format(snapshot, &text, err), err);
    } else if (!status) {
        print_snapshot(snapshot);
    }
    json_decref(snapshot);
    return status;
}

static const struct ge_flag flags[] = {{"json", 0, NULL, "print JSON"}, {0}};

const struct ge_command ge_command_status = {
    .name = "status",
    .operands = "",
    .summary = "show the daemon's queue, progress and failures",
    .details = "Example:\n"
               "  watch gpuenh status\n",
    .options = GE_OPTION_SPOOL,
    .flags = flags,
    .run = show_status,
};
