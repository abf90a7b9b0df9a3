#include "tests/support/simulator.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/system.h"
#include "kernels/decode/decode.h"
#include "kernels/survey/extremes.h"

#define CLAIMED_MEMORY (4 * GE_GIB)
#define HEADER 256 /* holds an allocation's size */

struct simulator simulator;
static struct ge_backend backend;

struct queue {
    double marks[GE_MAX_MARKS]; /* first, where the CPU's own calls look for them */
    double done_at;
    enum simulator_fault fault;
};

static int count_devices(struct ge_error *err)
{
    return simulator.count ? simulator.count : (ge_error_set(err, GE_ERR_DEVICE, "unplugged"), 0);
}

static size_t free_memory(const struct ge_device *device)
{
    size_t spare = simulator.device[device->ordinal].free_memory;
    return spare ? spare : CLAIMED_MEMORY;
}

static int open_device(struct ge_device *device, int ordinal, struct ge_error *err)
{
    (void)err;
    *device = (struct ge_device){
        .backend = &backend, .ordinal = ordinal, .name = "simulated", .memory = CLAIMED_MEMORY};
    device->free_memory = free_memory(device);
    snprintf(device->uuid, sizeof device->uuid, "SIM-%d", ordinal);
    return 0;
}

static int take(struct simulator_meter *meter, size_t room, size_t size, void **memory,
                struct ge_error *err)
{
    size_t now = atomic_fetch_add(&meter->now, size) + size;
    char *data =
        room && now > room ? NULL : aligned_alloc(HEADER, HEADER + GE_ROUND_UP(size, HEADER));
    if (!data) {
        meter->now -= size;
        return ge_fail(err, GE_ERR_DEVICE_MEMORY, "the simulated GPU is out of memory");
    }
    for (size_t peak = meter->peak; peak < now;)
        if (atomic_compare_exchange_weak(&meter->peak, &peak, now))
            break;
    memcpy(data, &size, sizeof size);
    *memory = data + HEADER;
    return 0;
}

static void give(struct simulator_meter *meter, void *memory)
{
    char *data = (char *)memory - HEADER;
    size_t size;
    memcpy(&size, data, sizeof size);
    meter->now -= size;
    free(data);
}

static int alloc_device(const struct ge_device *device, size_t size, void **memory,
                        struct ge_error *err)
{
    struct simulator_device *backend_data = &simulator.device[device->ordinal];
    return take(&backend_data->memory, backend_data->room, size, memory, err);
}

static void free_device(const struct ge_device *device, void *memory)
{
    give(&simulator.device[device->ordinal].memory, memory);
}

static int alloc_pinned(const struct ge_device *device, size_t size, void **memory,
                        struct ge_error *err)
{
    const struct simulator_device *backend_data = &simulator.device[device->ordinal];
    if (backend_data->fault == SIMULATOR_BREAKS && backend_data->tiles >= backend_data->fault_after)
        return ge_fail(err, GE_ERR_DEVICE, "the simulated GPU cannot pin memory");
    return take(&simulator.pinned, 0, size, memory, err);
}

static void free_pinned(const struct ge_device *device, void *memory, size_t size)
{
    (void)device, (void)size;
    give(&simulator.pinned, memory);
}

static int open_lane(struct ge_lane *lane, struct ge_error *err)
{
    if (simulator.device[lane->device->ordinal].has_no_lanes)
        return ge_fail(err, GE_ERR_DEVICE, "the simulated GPU makes no stream");
    lane->backend_data = calloc(1, sizeof(struct queue));
    return lane->backend_data ? 0 : ge_fail_memory(err);
}

/* Every tile starts here, so this is where it is given its time, or its fault. */
static int unpack(struct ge_lane *lane, const struct ge_unpack *job, struct ge_error *err)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    struct simulator_device *device = &simulator.device[lane->device->ordinal];
    struct queue *queue = lane->backend_data;
    enum simulator_fault fault = device->tiles++ < device->fault_after ? 0 : device->fault;
    if (fault == SIMULATOR_REFUSES)
        return ge_fail(err, GE_ERR_DEVICE, "the simulated launch failed");
    if (fault == SIMULATOR_LACKS_LIBRARY)
        return ge_fail(err, GE_ERR_SETTING, "the simulated library cannot be loaded");
    queue->fault = fault;
    double now = ge_now();
    pthread_mutex_lock(&lock);
    queue->done_at = device->busy_until = GE_MAX(now, device->busy_until) + device->seconds;
    pthread_mutex_unlock(&lock);
    return fault ? 0 : ge_backend_cpu.unpack(lane, job, err);
}

static size_t decode_scratch(const struct ge_device *device, const struct ge_chunk_coding *coding,
                             int count)
{
    (void)device, (void)coding;
    return (size_t)count;
}

/* A rejected chunk leaves rubbish behind. */
static void copy_chunk(const struct ge_decode *call, const struct ge_coded_chunk *chunk,
                       bool rejected)
{
    size_t size = (size_t)call->coding.sample_bytes;
    for (size_t plane = 0; plane < (size_t)call->planes; plane++) {
        for (size_t y = 0; y < (size_t)chunk->rows; y++) {
            char *to = (char *)chunk->to + size * (plane * call->plane_stride + y * call->pitch);
            const char *from = (const char *)chunk->data + y * ge_coded_row_bytes(&call->coding) +
                               size * (size_t)call->plane_samples[plane];
            memset(to, 0x5a, size * (size_t)chunk->columns);
            for (size_t x = 0; !rejected && x < (size_t)chunk->columns; x++)
                memcpy(to + x * size, from + x * size * (size_t)call->coding.samples, size);
        }
    }
}

static int decode(struct ge_lane *lane, const struct ge_decode *call, struct ge_error *err)
{
    struct simulator_device *device = &simulator.device[lane->device->ordinal];
    enum simulator_fault fault = device->faults_in_decoding ? device->fault : 0;
    if (fault == SIMULATOR_REFUSES)
        return ge_fail(err, GE_ERR_DEVICE, "the simulated launch failed");
    ((struct queue *)lane->backend_data)->fault = fault;
    for (int i = 0; i < call->count; i++) {
        call->failed[i] = call->coding.compress != GE_UNCOMPRESSED ||
                          (simulator.rejects_every && i % simulator.rejects_every == 0);
        copy_chunk(call, &call->chunks[i], call->failed[i] || fault);
    }
    device->chunks += call->count;
    return 0;
}

static struct ge_square square_at(const struct ge_extremes *call, int plane, int left, int top)
{
    struct ge_square square = {ge_no_bounds(), false};
    for (int y = top; y < GE_MIN(top + GE_SQUARE_SIDE, call->height); y++) {
        for (int x = left; x < GE_MIN(left + GE_SQUARE_SIDE, call->width); x++) {
            float value =
                ge_sample_at(call->samples, call->type,
                             (size_t)plane * call->stride + (size_t)y * call->pitch + (size_t)x);
            if (isfinite(value) && value != call->nodata[plane])
                square.valid = ge_bounds_join(square.valid, (struct ge_bounds){value, value});
            else
                square.has_invalid = true;
        }
    }
    return square;
}

static int extremes(struct ge_lane *lane, const struct ge_extremes *call, struct ge_error *err)
{
    (void)lane, (void)err;
    struct ge_square *square = call->squares;
    for (int plane = 0; plane < call->planes; plane++)
        for (int y = 0; y < call->height; y += GE_SQUARE_SIDE)
            for (int x = 0; x < call->width; x += GE_SQUARE_SIDE)
                *square++ = square_at(call, plane, x, y);
    return 0;
}

static int copy_rows(struct ge_lane *lane, void *to, size_t to_pitch, const void *from,
                     size_t from_pitch, size_t row_bytes, int rows, struct ge_error *err)
{
    (void)err;
    simulator.device[lane->device->ordinal].copied += row_bytes * (size_t)rows;
    for (size_t y = 0; y < (size_t)rows; y++)
        memcpy((char *)to + y * to_pitch, (const char *)from + y * from_pitch, row_bytes);
    return 0;
}

static int poll_lane(struct ge_lane *lane, bool *idle, struct ge_error *err)
{
    const struct queue *queue = lane->backend_data;
    *idle = ge_now() >= queue->done_at;
    if (queue->fault == SIMULATOR_BREAKS)
        return ge_fail(err, GE_ERR_DEVICE, "the simulated GPU fell off the bus");
    if (queue->fault == SIMULATOR_POISONS)
        return ge_fail(err, GE_ERR_RESTART, "the simulated context is poisoned");
    return 0;
}

static int wait_lane(struct ge_lane *lane, struct ge_error *err)
{
    bool idle;
    ge_sleep(((const struct queue *)lane->backend_data)->done_at - ge_now());
    return poll_lane(lane, &idle, err);
}

const struct ge_backend *simulator_start(int count)
{
    memset(&simulator, 0, sizeof simulator);
    simulator.count = count;
    backend = ge_backend_cpu;
    backend.name = "simulated";
    backend.is_host = false;
    backend.count = count_devices;
    backend.describe = backend.open = open_device;
    backend.free_memory = free_memory;
    backend.alloc = alloc_device;
    backend.free = free_device;
    backend.alloc_pinned = alloc_pinned;
    backend.free_pinned = free_pinned;
    backend.lane_open = open_lane;
    backend.poll = poll_lane;
    backend.wait = wait_lane;
    backend.unpack = unpack;
    backend.decode_scratch = decode_scratch;
    backend.decode = decode;
    backend.extremes = extremes;
    backend.copy_rows = copy_rows;
    return &backend;
}
