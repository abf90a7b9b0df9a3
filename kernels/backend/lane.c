#include <stdio.h>
#include <string.h>

#include "kernels/backend/backend.h"

static int open_pulse(struct ge_lane *lane, struct ge_error *err)
{
    void *memory = NULL;
    int status =
        lane->device->backend->alloc_pinned(lane->device, sizeof *lane->pulse, &memory, err);
    lane->pulse = memory;
    ge_lane_watch(lane, NULL, NULL);
    return status;
}

int ge_lane_open(struct ge_lane *lane, const struct ge_device *device, struct ge_error *err)
{
    *lane = (struct ge_lane){.device = device};
    int status = device->backend->lane_open(lane, err);
    if (status)
        lane->device = NULL;
    else if (device->backend->kind != GE_CPU && (status = open_pulse(lane, err)))
        ge_lane_close(lane);
    return status;
}

static void forget(struct ge_lane *lane, struct ge_kept *kept)
{
    if (!kept->value)
        return;
    struct ge_error ignored; /* a failed lane reports itself at its next use */
    lane->device->backend->wait(lane, &ignored);
    kept->destroy(kept->value);
    kept->value = NULL;
}

void ge_lane_close(struct ge_lane *lane)
{
    if (!lane->device)
        return;
    for (int i = 0; i < GE_LANE_KEEPS; i++)
        forget(lane, &lane->kept[i]);
    lane->device->backend->lane_close(lane);
    if (lane->pulse)
        lane->device->backend->free_pinned(lane->device, (void *)lane->pulse, sizeof *lane->pulse);
    lane->device = NULL;
}

void ge_lane_watch(struct ge_lane *lane, ge_watcher *watcher, void *context)
{
    lane->watcher = watcher;
    lane->context = context;
    lane->heard = 0;
    if (lane->pulse)
        *lane->pulse = (struct ge_pulse){0};
}

static bool is_wanted(const struct ge_lane *lane)
{
    return !lane->watcher || lane->watcher(lane->context);
}

int ge_lane_beat(struct ge_lane *lane, struct ge_error *err)
{
    return is_wanted(lane) ? 0 : ge_fail(err, GE_ERR_CANCELLED, "cancelled");
}

void ge_lane_tend(struct ge_lane *lane)
{
    if (!lane->pulse || lane->pulse->beat == lane->heard)
        return;
    lane->heard = lane->pulse->beat;
    if (!is_wanted(lane))
        lane->pulse->stop = 1;
}

int ge_lane_verdict(struct ge_lane *lane, struct ge_error *err)
{
    const volatile struct ge_pulse *pulse = lane->pulse;
    if (pulse && pulse->fault)
        return lane->explain(pulse->culprit, pulse->fault, err);
    return pulse && pulse->stop ? ge_fail(err, GE_ERR_CANCELLED, "cancelled") : 0;
}

static void move_to_front(struct ge_lane *lane, int index)
{
    struct ge_kept kept = lane->kept[index];
    memmove(lane->kept + 1, lane->kept, (size_t)index * sizeof kept);
    lane->kept[0] = kept;
}

void *ge_lane_find(struct ge_lane *lane, const char *key)
{
    for (int i = 0; i < GE_LANE_KEEPS && lane->kept[i].value; i++) {
        if (strcmp(lane->kept[i].key, key) == 0) {
            move_to_front(lane, i);
            return lane->kept[0].value;
        }
    }
    return NULL;
}

void ge_lane_keep(struct ge_lane *lane, const char *key, void *value, void (*destroy)(void *))
{
    struct ge_kept *last = &lane->kept[GE_LANE_KEEPS - 1];
    forget(lane, last);
    *last = (struct ge_kept){.value = value, .destroy = destroy};
    snprintf(last->key, sizeof last->key, "%s", key);
    move_to_front(lane, GE_LANE_KEEPS - 1);
}
