#include <stdio.h>
#include <string.h>

#include "kernels/backend/backend.h"

int ge_lane_open(struct ge_lane *lane, const struct ge_device *device, struct ge_error *err)
{
    *lane = (struct ge_lane){.device = device};
    int status = device->backend->lane_open(lane, err);
    if (status)
        lane->device = NULL;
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
    lane->device = NULL;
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
