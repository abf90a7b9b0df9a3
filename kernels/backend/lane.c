/* The parts of a lane that every back end shares: its heartbeat and its cache. */
#include <stdio.h>
#include <string.h>

#include "kernels/backend/backend.h"

static int open_heartbeat(struct ge_lane *lane, struct ge_error *err)
{
    void *memory = NULL;
    int status =
        lane->device->backend->alloc_pinned(lane->device, sizeof *lane->heartbeat, &memory, err);
    lane->heartbeat = memory;
    ge_lane_watch(lane, NULL, NULL);
    return status;
}

int ge_lane_open(struct ge_lane *lane, const struct ge_device *device, struct ge_error *err)
{
    *lane = (struct ge_lane){.device = device};
    int status = device->backend->lane_open(lane, err);
    if (status)
        lane->device = NULL;
    else if (device->backend->kind != GE_CPU && (status = open_heartbeat(lane, err)))
        ge_lane_close(lane);
    return status;
}

static void evict(struct ge_lane *lane, struct ge_lane_cache_entry *entry)
{
    if (!entry->value)
        return;
    struct ge_error ignored; /* a failed lane reports itself at its next use */
    lane->device->backend->wait(lane, &ignored);
    entry->destroy(entry->value);
    entry->value = NULL;
}

void ge_lane_close(struct ge_lane *lane)
{
    if (!lane->device)
        return;
    for (int i = 0; i < GE_LANE_CACHE_SIZE; i++)
        evict(lane, &lane->cache[i]);
    lane->device->backend->lane_close(lane);
    if (lane->heartbeat)
        lane->device->backend->free_pinned(lane->device, (void *)lane->heartbeat,
                                           sizeof *lane->heartbeat);
    lane->device = NULL;
}

void ge_lane_watch(struct ge_lane *lane, ge_watcher *watcher, void *context)
{
    lane->watcher = watcher;
    lane->context = context;
    lane->last_beat = 0;
    if (lane->heartbeat)
        *lane->heartbeat = (struct ge_heartbeat){0};
}

static bool is_wanted(const struct ge_lane *lane)
{
    return !lane->watcher || lane->watcher(lane->context);
}

int ge_lane_beat(struct ge_lane *lane, struct ge_error *err)
{
    return is_wanted(lane) ? 0 : ge_fail_cancelled(err);
}

void ge_lane_relay_beats(struct ge_lane *lane)
{
    if (!lane->heartbeat || lane->heartbeat->beat == lane->last_beat)
        return;
    lane->last_beat = lane->heartbeat->beat;
    if (!is_wanted(lane))
        lane->heartbeat->stop = 1;
}

int ge_lane_status(struct ge_lane *lane, struct ge_error *err)
{
    const volatile struct ge_heartbeat *heartbeat = lane->heartbeat;
    if (heartbeat && heartbeat->fault)
        return lane->explain_fault(heartbeat->faulty_step, heartbeat->fault, err);
    return heartbeat && heartbeat->stop ? ge_fail_cancelled(err) : 0;
}

static void move_to_front(struct ge_lane *lane, int index)
{
    struct ge_lane_cache_entry entry = lane->cache[index];
    memmove(lane->cache + 1, lane->cache, (size_t)index * sizeof entry);
    lane->cache[0] = entry;
}

void *ge_lane_cache_get(struct ge_lane *lane, const char *key)
{
    for (int i = 0; i < GE_LANE_CACHE_SIZE && lane->cache[i].value; i++) {
        if (strcmp(lane->cache[i].key, key) == 0) {
            move_to_front(lane, i);
            return lane->cache[0].value;
        }
    }
    return NULL;
}

void ge_lane_cache_put(struct ge_lane *lane, const char *key, void *value, void (*destroy)(void *))
{
    struct ge_lane_cache_entry *last = &lane->cache[GE_LANE_CACHE_SIZE - 1];
    evict(lane, last);
    *last = (struct ge_lane_cache_entry){.value = value, .destroy = destroy};
    snprintf(last->key, sizeof last->key, "%s", key);
    move_to_front(lane, GE_LANE_CACHE_SIZE - 1);
}
